"""The data behind the page's view of each question, which `templates/questions.js` draws."""

import math

from xmem.bench.folder import Row
from xmem.bench.metrics import Metric
from xmem.bench.metrics.answers import judge
from xmem.bench.report.measures import categories, cost_metric, is_retrieval_only, main_metric
from xmem.bench.report.runs import Run
from xmem.bench.report.table import without_folders
from xmem.bench.summary import FAULTS, question_of, values

# For each of `FAULTS`, its choice under Show and its mark on an answer.
_WORDS = {
    "failed": ("Failures", "failed"),
    "truncated": ("Truncated contexts", "context truncated"),
    "cut": ("Cut answers", "cut at the length limit"),
    "unprobed": ("Out of probe tokens", "out of probe tokens"),
    "empty": ("Empty contexts", "empty context"),
    "unjudged": ("No verdict", "no verdict"),
}


def questions_data(run: Run) -> Row:
    """Contexts and traces repeat themselves across systems, so they are places in `texts`."""
    summary, texts = run.summary, dict[str, int]()
    systems, metrics = list(summary["systems"]), _metrics(summary)

    def place(text: str | None) -> int:
        return texts.setdefault(text or "", len(texts))

    def lines(text: str | None) -> list[int]:
        return [place(line) for line in (text or "").splitlines()]

    def step(decision: Row) -> list[object]:
        ids = " ".join(decision["ids"])
        words = (decision["action"], ids, decision["answer"], decision["reason"])
        numbers = (decision["before"], decision["after"], decision["tokens"])
        offered = lines(decision.get("text"))  # older runs did not record it
        return [*map(place, words), *map(_rounded, numbers), offered]

    questions: dict[tuple[str, str], Row] = {}
    for record in run.records:
        question = questions.setdefault(
            question_of(record),
            {
                "id": record["question_id"],
                "conversation": record["conversation"],
                "category": str(record["category"]),
                "text": record["question"],
                "gold": record["gold"],
                "results": [None] * len(systems),
            },
        )
        numbers = values(record)
        question["results"][systems.index(record["system"])] = {
            "answer": record["prediction"],
            "scores": [_rounded(numbers.get(metric.name)) for metric in metrics],
            "faults": [name for name, applies in FAULTS.items() if applies(record)],
            "error": record["error"] and without_folders(record["error"]),
            "dropped": record["dropped"],
            "context": lines(record["context"]),
            "trace": [step(decision) for decision in record["trace"]],
        }
    is_ragged = any(None in question["results"] for question in questions.values())
    return {
        "systems": systems,
        "pair": _first_pair(summary),
        "answers": not is_retrieval_only(summary),
        "metrics": [_column(metric) for metric in metrics],
        "choices": _choices(summary) + [("unasked", "Not asked of all")] * is_ragged,
        "marks": {name: mark for name, (_, mark) in _WORDS.items()},
        "categories": list(categories(summary).items()),
        "conversations": list(dict.fromkeys(conversation for conversation, _ in questions)),
        "questions": list(questions.values()),
        "texts": list(texts),
    }


def _metrics(summary: Row) -> list[Metric]:
    """The first is the one that systems are compared by."""
    judged = [judge] if summary["config"].get("judge") else []
    chosen = [main_metric(summary), *judged, cost_metric(summary)]
    return list({each.name: each for each in chosen}.values())


def _column(metric: Metric) -> Row:
    return {
        "heading": metric.heading,
        "scale": metric.scale,
        "decimals": max(metric.decimals - (metric.scale == 100), 0),
        "better": metric.better,
        "most": metric.most if metric.better == "higher" else None,
    }


def _choices(summary: Row) -> list[tuple[str, str]]:
    """The faults of the table of failures, and any other that the run has."""
    usual = ("failed", "truncated", *(() if is_retrieval_only(summary) else ["cut"]))
    return [
        (name, _WORDS[name][0])
        for name in FAULTS
        if name in usual or any(system[name] for system in summary["systems"].values())
    ]


def _first_pair(summary: Row) -> list[str]:
    """The two systems that the filter for losses starts with."""
    pairs = ([each["system"], each["baseline"]] for each in summary["comparisons"])
    return next(pairs, list(summary["systems"])[:2])


def _rounded(value: float | None) -> float | None:
    """JSON has no NaN, and one would stop the whole view."""
    return round(value, 4) if value is not None and math.isfinite(value) else None
