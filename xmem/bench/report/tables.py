"""The tables of a report, each built from a run's summary. Means are per question."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import PurePath

from xmem.bench.folder import Row
from xmem.bench.metrics import Metric, metrics_of
from xmem.bench.metrics.answers import judge
from xmem.bench.metrics.costs import context_tokens, seconds
from xmem.bench.report.measures import (
    categories,
    cost_metric,
    difference,
    headline,
    is_retrieval_only,
    main_metric,
    may_decline,
    measured,
    shown_in,
    with_interval,
)
from xmem.bench.report.table import Cell, Number, Table, without_folders

RETRIEVAL_ONLY = "Retrieval only: no reader was called, so there are no answers."
COMPARED = ["Difference", "Ratio", "Token ratio", "p (Holm)", "Verdict"]
_LLM_COUNTS = {
    "calls": ("Calls", ",.0f"),
    "calls_per_message": ("Calls a message", ".2f"),
    "unusable": ("Unusable replies", ",.0f"),
    "cut": ("Cut replies", ",.0f"),
    "facts_kept": ("Facts kept", ",.0f"),
    "facts_dropped": ("Facts dropped", ",.0f"),
}


def everything(summary: Row) -> list[Table]:
    tables = [
        scores(summary),
        *comparisons(summary),
        *by_category(summary),
        *recall(summary),
        density(summary),
        themes(summary),
        *costs(summary),
        llm_builds(summary),
        abstention(summary),
        failures(summary),
        judging(summary),
        data_notes(summary),
        provenance(summary),
    ]
    return [table for table in tables if table]


def scores(summary: Row, metrics: Iterable[str] = ()) -> Table:
    """The usual metrics, or those that are named."""
    usual = shown_in(summary, "retrieval" if is_retrieval_only(summary) else "scores")
    every = [main_metric(summary), *usual, cost_metric(summary)]
    names, known = dict.fromkeys(metrics or (each.name for each in every)), metrics_of(summary)
    labels = [
        f"{name}: {system['label']}."
        for name, system in summary["systems"].items()
        if system["label"] != name
    ]
    return _of_metrics(summary, "Scores", [known[name] for name in names], " ".join(labels))


def comparisons(summary: Row) -> list[Table]:
    """A table for each baseline."""
    metric, rows = main_metric(summary), defaultdict(list)
    for pair in summary["comparisons"]:
        rows[pair["baseline"]].append([pair["system"], Number(pair["n"]), *compared(pair, metric)])
    return [
        Table(f"{metric.heading} against {name}", ["System", "Pairs", *COMPARED], own).trimmed()
        for name, own in rows.items()
    ]


def compared(pair: Row, metric: Metric) -> list[Cell]:
    """The cells under `COMPARED`. A ratio means nothing for a metric that can be negative."""
    has_ratio = metric.least is not None and metric.least >= 0
    ratios = (pair["ratio"] if has_ratio else None, pair["token_ratio"])
    return [
        difference(pair, metric),
        *(with_interval(ratio, ".2f", 1, 0) if ratio else None for ratio in ratios),
        Number(pair["p_holm"], ".3f" if pair["p_holm"] >= 0.001 else ".0e"),
        pair["verdict"],
    ]


def by_category(summary: Row) -> list[Table]:
    """A table for each headline metric."""
    names, described = categories(summary), summary["systems"]
    sizes = {key: part["n"] for s in described.values() for key, part in s["categories"].items()}
    note = f"Questions: {', '.join(f'{name} {sizes[key]:,}' for key, name in names.items())}."
    tables = [
        Table(
            f"{metric.heading} by category",
            ["System", *names.values()],
            [
                [name, *(measured(system["categories"].get(key), metric) for key in names)]
                for name, system in described.items()
            ],
            note if metric.name == summary["metric"] else "",
        ).trimmed()
        for metric in headline(summary)
    ]
    return [table for table in tables if table]


def recall(summary: Row) -> list[Table]:
    return [
        _of_metrics(
            summary,
            "Evidence in the context",
            shown_in(summary, "context"),
            "In context: a message's whole text is there. Cited: that, or a fact, summary or "
            "excerpt there stands on it.",
        ),
        _of_metrics(summary, "Evidence messages in the ranking", shown_in(summary, "ranking")),
        _of_metrics(summary, "Evidence sessions in the ranking", shown_in(summary, "sessions")),
    ]


def density(summary: Row) -> Table:
    return _of_metrics(
        summary,
        "Density and coverage cost",
        shown_in(summary, "density"),
        "The share of blocks that hold 1, 2 or more of the answer's content words; how often the "
        "context holds them all; and in those cases, how much of it that takes.",
    )


def themes(summary: Row) -> Table:
    """Only of the systems that have themes."""
    table = _of_metrics(summary, "Themes", shown_in(summary, "themes"), "Means over conversations.")
    return replace(table, rows=[row for row in table.rows if any(row[1:])])


def costs(summary: Row) -> list[Table]:
    described = summary["systems"]
    builds = {name: system["build"] for name, system in described.items()}
    return [
        _question_cost(summary),
        Table(
            "Seconds",
            ["System", "A question, mean", "A question, median", "Building a memory"],
            [
                [
                    name,
                    measured(system, seconds),
                    _plain(system["median_seconds"], ".2f"),
                    _plain(system["build"]["seconds"], ",.1f"),
                ]
                for name, system in described.items()
            ],
        ).trimmed(),
        _by_model("Tokens of a question, by model", described),
        _by_model("Tokens to build a memory, by model", builds),
    ]


def _question_cost(summary: Row) -> Table:
    title = "Cost of a question"
    if is_retrieval_only(summary):
        return _of_metrics(summary, title, [context_tokens])
    return _of_metrics(
        summary,
        title,
        shown_in(summary, "cost"),
        "Tokens are all that the reader and the prober took in and gave out, every probe in "
        "full. A prefix cache spared the model a part of them.",
    )


def llm_builds(summary: Row) -> Table:
    rows: list[list[Cell]] = [
        [name, *(Number(counts[key], spec) for key, (_, spec) in _LLM_COUNTS.items())]
        for name, system in summary["systems"].items()
        if (counts := system["build"].get("llm"))
    ]
    columns = ["System", *(heading for heading, _ in _LLM_COUNTS.values())]
    return Table("The LLM builder, over all conversations", columns, rows)


def abstention(summary: Row) -> Table:
    how = (
        "Every system's context was put to the same check, whose tokens are counted."
        if may_decline(summary)
        else "No check let a system decline."
    )
    return _of_metrics(
        summary,
        "Abstention",
        shown_in(summary, "abstention"),
        "Rightly is a share of the questions that have no answer, wrongly of those that have one. "
        f"{how}",
    )


def data_notes(summary: Row) -> Table:
    return Table(
        "Repaired and unusable labels",
        ["Cause", "Count"],
        [[cause, Number(count)] for cause, count in summary["data"]["notes"].items()],
        "Counted over the data set as it was loaded, before any sample was drawn.",
    )


def provenance(summary: Row) -> Table:
    config, data = summary["config"], summary["data"]
    facts = [
        ("Data set", data["name"]),
        ("Split", _split(config["dataset"])),
        ("Retrieval only", "yes" if is_retrieval_only(summary) else None),
        ("Data SHA-256", data["sha256"]),
        ("Commit", summary["commit"] or "unknown"),
        ("Source digest", summary["source"]),
        ("Seed", config["seed"]),
        ("Limit", config["limit"]),
        ("Share of history", config["history"]),
        *((model["class"], _listed(model, but="class")) for model in summary["models"]),
        ("Versions", _listed(summary["versions"])),
        ("Machine", _listed(summary["machine"])),
    ]
    rows: list[list[Cell]] = [[key, str(value)] for key, value in facts if value is not None]
    return Table("Provenance", ["Item", "Value"], rows)


def scope(summary: Row) -> str:
    questions = max((system["n"] for system in summary["systems"].values()), default=0)
    conversations = summary["conversations"]
    data = " ".join(filter(None, [summary["data"]["name"], _split(summary["config"]["dataset"])]))
    text = f"{data}: {_count(questions, 'question')} on {_count(conversations, 'conversation')}."
    if is_retrieval_only(summary):
        text = f"{text} {RETRIEVAL_ONLY}"
    if questions == 1:
        return f"{text} One question gives no interval."
    if conversations == 1:
        return f"{text} The 95% intervals speak for that conversation alone."
    return f"{text} Intervals are 95%." if questions else text


def _split(dataset: Row) -> str | None:
    """A copy of a data set has its source's."""
    source = dataset.get("source")
    return dataset.get("split") or (_split(source) if isinstance(source, dict) else None)


def _of_metrics(summary: Row, title: str, metrics: list[Metric], note: str = "") -> Table:
    return Table(
        title,
        ["System", *(metric.heading for metric in metrics)],
        [
            [name, *(measured(system, metric) for metric in metrics)]
            for name, system in summary["systems"].items()
        ],
        note,
    ).trimmed()


def _by_model(title: str, described: dict[str, Row]) -> Table:
    counts = {name: each["tokens_by_model"] for name, each in described.items()}
    models = sorted({model for own in counts.values() for model in own})
    return Table(
        title,
        ["System", *map(_short, models)],
        [[name, *(_plain(own.get(model)) for model in models)] for name, own in counts.items()],
    )


def _plain(value: float | None, spec: str = ",.0f") -> Number | None:
    return None if value is None else Number(value, spec)


def _listed(facts: Row, but: str = "") -> str:
    return ", ".join(f"{k} {_short(v)}" for k, v in facts.items() if k != but and v is not None)


def _short(value: object) -> str:
    """A model may be named by its folder."""
    path = PurePath(str(value))
    return path.name if path.is_absolute() else without_folders(str(value))


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


_CAUSES = {
    "failed": "failed",
    "truncated": "truncated",
    "cut": "cut at the length limit",
    "unprobed": "out of gate.probe_tokens before any step",
    "empty": "given an empty context",
    "unjudged": "without a verdict",
}


def failures(summary: Row) -> Table:
    columns = {"n": "Questions", "failed": "Failed", "truncated": "Truncated"}
    note = "A truncated question lost context to the reader's window."
    if is_retrieval_only(summary):
        note += " A failed one is scored as an empty context."
    else:
        columns["cut"] = "Cut answers"
        note += (
            " A failed one is scored as an empty answer. A cut answer ran into the length limit."
        )
    return Table(
        "Failures and truncation",
        ["System", "Label", *columns.values()],
        [
            [name, system["label"], *(_plain(system.get(key)) for key in columns)]
            for name, system in summary["systems"].items()
        ],
        note,
    ).trimmed()


def judging(summary: Row) -> Table:
    rows: list[list[Cell]] = [
        [
            name,
            measured(system, judge),
            Number(system["n"] - system["unjudged"]),
            Number(system["unjudged"]),
            Number(system["judge_tokens"]),
        ]
        for name, system in summary["systems"].items()
        if system.get("judge_tokens") is not None
    ]
    return Table(
        "The judge",
        ["System", "Passed", "Verdicts", "No verdict", "Judge's tokens"],
        rows,
        "An answer with no verdict is left out of the score. The judge's tokens are a total, and "
        "are in no other count. An answer that is scored by a rubric may pass in part.",
    )


def warnings(summary: Row) -> list[str]:
    """What a reader must know before trusting the scores."""
    described = summary["systems"]
    most = max((system["n"] for system in described.values()), default=0)
    found = []
    for name in summary["config"]["systems"]:
        system = described.get(name, {"n": 0})
        causes = [
            f"{system[key]:,} of {system['n']:,} {cause}"
            for key, cause in _CAUSES.items()
            if system.get(key)
        ]
        if not system["n"] or system["n"] < most:
            causes.append(f"only {system['n']:,} of {most:,} asked" if most else "none asked")
        if causes:
            found.append(f"{name}: {', '.join(causes)}")
    return found
