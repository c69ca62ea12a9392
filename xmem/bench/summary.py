"""From a run's records to its summary: means, intervals and paired comparisons, and no text."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean, median
from typing import Any

from xmem.bench import statistics
from xmem.bench.folder import BUILDS, COSTS, RECORDS, Row, RunFolder
from xmem.bench.metrics import Metric, main_metric, metrics_of
from xmem.errors import InputError
from xmem.retrieval.gate import OUT_OF_PROBE_TOKENS


def summarise(folder: RunFolder, baselines: Sequence[str] | None = None) -> Row:
    about = folder.about()
    records, builds = folder.read(RECORDS), folder.read(BUILDS)
    by_system = grouped(records, lambda row: row["system"])
    names = [name for name in about["config"]["systems"] if name in by_system]
    if absent := [name for name in baselines or () if name not in names]:
        raise InputError(f"The baseline {absent[0]} is not in the run {folder.path}.")
    metric = compared_by(about)
    systems = {
        name: {
            "label": about["config"]["system"][name]["label"],
            **describe(by_system[name]),
            "categories": {
                category: describe(rows)
                for category, rows in sorted(
                    grouped(by_system[name], lambda row: str(row["category"])).items()
                )
            },
            "build": _build([row for row in builds if row["system"] == name]),
        }
        for name in names
    }
    comparisons = [
        comparison
        for baseline in baselines or about["baselines"]
        for comparison in comparisons_with(
            {name: by_system[name] for name in names}, baseline, metric
        )
    ]
    models = {str(model): model for row in builds for model in row["models"]}
    return about | {
        "models": sorted(models.values(), key=str),
        "conversations": len({row["conversation"] for row in records}),
        "metric": metric.name,
        "systems": systems,
        "comparisons": comparisons,
    }


def compared_by(about: Row) -> Metric:
    """Scoring a run again may have chosen another metric than its config did."""
    name = about.get("metric", about["config"]["metric"])
    return main_metric(name, metrics_of(about), about["config"]["retrieval_only"])


def values(record: Row) -> dict[str, float]:
    """Every number of a record by name. One that doesn't apply or is unknown is absent."""
    costs = {name: record[name] for name in COSTS if record[name] is not None}
    return record["scores"] | costs


def describe(records: list[Row]) -> Row:
    columns: dict[str, list[tuple[float, str]]] = defaultdict(list)
    for record in records:
        for name, value in values(record).items():
            columns[name].append((value, record["conversation"]))
    verdicts = [record["judge"] for record in records if "judge" in record]
    metrics = {}
    for name, pairs in columns.items():
        estimate = statistics.mean([value for value, _ in pairs], [each for _, each in pairs])
        metrics[name] = {"n": len(pairs), **_interval(estimate)}
    return {
        "n": len(records),
        **{name: sum(map(applies, records)) for name, applies in FAULTS.items()},
        "judge_tokens": sum(verdict["tokens"] for verdict in verdicts) if verdicts else None,
        "metrics": metrics,
        "median_seconds": median(s for s, _ in columns["seconds"])
        if "seconds" in metrics
        else None,
        "tokens_by_model": _mean_counts([record["tokens_by_model"] for record in records]),
    }


def had_no_probe_tokens(record: Row) -> bool:
    """Whether the gate had to stop after its first probe, so that it decided nothing."""
    steps = [step for step in record["trace"] if step["action"] not in ("skip", "check")]
    is_spent = bool(steps) and steps[-1]["reason"] == OUT_OF_PROBE_TOKENS
    return is_spent and steps[-2]["action"] == "start"


FAULTS: dict[str, Callable[[Row], bool]] = {
    "failed": lambda record: record["error"] is not None,
    "truncated": lambda record: record["dropped"] > 0,
    "cut": lambda record: record.get("cut", False),
    "unprobed": had_no_probe_tokens,
    # Only a system that leaves a trace has chosen to give nothing.
    "empty": lambda record: bool(record["trace"]) and not record["context"],
    "unjudged": lambda record: "judge" in record and record["judge"]["passed"] is None,
}
"""What can go wrong with a question. A summary counts each, and the page marks and filters it."""


def _build(rows: list[Row]) -> Row:
    """The mean cost of building one conversation's memory, and what each memory was like."""
    return {
        "seconds": fmean(row["seconds"] for row in rows) if rows else None,
        "tokens_by_model": _mean_counts([row["tokens"] for row in rows]),
        "llm": _llm_counts([row["memory"] for row in rows if "llm" in row["memory"]]),
        "memories": {row["conversation"]: row["memory"] for row in rows if row["memory"]},
    }


def _llm_counts(memories: list[Row]) -> Row | None:
    """The LLM builder's counts, summed over the conversations."""
    if not memories:
        return None
    totals = {name: sum(each["llm"][name] for each in memories) for name in memories[0]["llm"]}
    messages = sum(each["messages"] for each in memories)
    return totals | {"messages": messages, "calls_per_message": totals["calls"] / max(messages, 1)}


def comparisons_with(by_system: dict[str, list[Row]], baseline: str, metric: Metric) -> list[Row]:
    """Each other system against the baseline, on the questions that both have."""
    base = {question_of(row): values(row) for row in by_system.get(baseline, ())}
    comparisons: list[Row] = []
    for name, records in by_system.items():
        shared = [(r["conversation"], values(r), base.get(question_of(r), {})) for r in records]
        conversations, own, other = _paired(shared, metric.name)
        if name == baseline or not conversations:
            continue
        gain = statistics.mean([a - b for a, b in zip(own, other, strict=True)], conversations)
        comparisons.append(
            {
                "system": name,
                "baseline": baseline,
                "metric": metric.name,
                "n": len(conversations),
                "difference": _interval(gain),
                "ratio": _ratio(conversations, own, other),
                "token_ratio": _ratio(*_paired(shared, "total_tokens")),
                "p": 1.0 if gain.p is None else gain.p,
            }
        )
    corrected = statistics.holm([row["p"] for row in comparisons])
    sign = 1 if metric.better == "higher" else -1
    return [
        row | {"p_holm": p, "verdict": statistics.verdict(sign * row["difference"]["value"], p)}
        for row, p in zip(comparisons, corrected, strict=True)
    ]


def _paired(shared: list[tuple[str, Row, Row]], name: str) -> tuple[list, list, list]:
    both = [
        (c, own[name], other[name]) for c, own, other in shared if name in own and name in other
    ]
    return [row[0] for row in both], [row[1] for row in both], [row[2] for row in both]


def _ratio(conversations: list[str], own: list[float], other: list[float]) -> Row | None:
    return _interval(statistics.ratio(own, other, conversations)) if any(other) else None


def question_of(record: Row) -> tuple[str, str]:
    return record["conversation"], record["question_id"]


def _interval(estimate: statistics.Estimate) -> Row:
    return {"value": estimate.value, "low": estimate.low, "high": estimate.high}


def _mean_counts(counts: list[dict[str, int]]) -> dict[str, float]:
    total = sum(map(Counter, counts), Counter[str]())
    return {name: count / len(counts) for name, count in sorted(total.items())}


def grouped(rows: Iterable[Row], key: Callable[[Row], Any]) -> dict[Any, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups
