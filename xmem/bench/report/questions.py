"""The data behind the page's view of each question. `templates/questions.js` reads it."""

import math

from xmem.bench.folder import Row
from xmem.bench.report.escape import without_folders
from xmem.bench.report.measures import MEASURES, categories, cost_metric
from xmem.bench.report.run import Run
from xmem.bench.summary import values


def questions_data(run: Run) -> Row:
    """Contexts and traces repeat themselves across systems, so they are places in `texts`."""
    summary, texts = run.summary, dict[str, int]()
    systems = list(summary["systems"])
    metric, cost = summary["metric"], cost_metric(summary)

    def place(text: str | None) -> int:
        return texts.setdefault(text or "", len(texts))

    def step(decision: Row) -> list[float | None]:
        words = (
            decision["action"],
            " ".join(decision["ids"]),
            decision["answer"],
            decision["reason"],
        )
        numbers = (decision["before"], decision["after"], decision["tokens"])
        return [*map(place, words), *map(_rounded, numbers)]

    questions: dict[tuple[str, str], Row] = {}
    for record in run.records:
        question = questions.setdefault(
            (record["conversation"], record["question_id"]),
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
            "score": _rounded(numbers.get(metric)),
            "tokens": numbers.get(cost),
            "error": record["error"] and without_folders(record["error"]),
            "dropped": record["dropped"],
            "context": [place(line) for line in record["context"].splitlines()],
            "trace": [step(decision) for decision in record["trace"]],
        }
    return {
        "systems": systems,
        "headings": [MEASURES[metric].heading, MEASURES[cost].heading],
        "categories": list(categories(summary).items()),
        "questions": list(questions.values()),
        "texts": list(texts),
    }


def _rounded(value: float | None) -> float | None:
    """JSON has no NaN, and one would stop the whole view."""
    return round(value, 4) if value is not None and math.isfinite(value) else None
