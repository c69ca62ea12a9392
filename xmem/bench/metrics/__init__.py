"""Scores of one question. Each metric has its formula in its docstring."""

from collections.abc import Iterable, Mapping
from typing import Any

from xmem.bench.folder import Row
from xmem.bench.metrics import answers, costs, evidence, themes
from xmem.bench.metrics.base import Metric, Result, as_metric, metric
from xmem.errors import InputError

__all__ = ["BUILT_IN", "Metric", "Result", "metric"]

BUILT_IN = {each.name: each for kind in (answers, evidence, themes, costs) for each in kind.METRICS}
"""In the order of their columns."""
Given = Iterable[Any] | Mapping[str, Any]
# The other columns of scores.csv.
KEYS = ("run", "system", "conversation", "question_id", "category")
ENTROPIES = ("first_entropy", "final_entropy")


def own_metrics(given: Given) -> dict[str, Metric]:
    """A list of functions, or functions by name. None may take the place of a published score."""
    if callable(given):
        given = [given]
    pairs: Any = given.items() if isinstance(given, Mapping) else ((None, each) for each in given)
    found: dict[str, Metric] = {}
    for each in (as_metric(function, name) for name, function in pairs):
        if each.name in (*BUILT_IN, *KEYS, *ENTROPIES, *found):
            raise InputError(f"The name {each.name} is taken. Give your metric another.")
        found[each.name] = each
    return found


def metrics_of(about: Row) -> dict[str, Metric]:
    """Those of a run, from its `run.json` or summary. Its own read the recorded scores."""

    def recorded(name: str, described: Row) -> Metric:
        return Metric(lambda result: result.record["scores"].get(name), name, **described)

    return BUILT_IN | {name: recorded(name, own) for name, own in about.get("metrics", {}).items()}


def main_metric(name: str, metrics: Mapping[str, Metric], retrieval_only: bool) -> Metric:
    """What systems are compared by. With no answers, `recall_cited` takes the place of an answer's
    score: `recall_in_context` would punish a system for restating its evidence."""
    if name not in metrics:
        raise InputError(f"No metric is named {name}; there are {', '.join(metrics)}.")
    if retrieval_only and metrics[name] in answers.METRICS:
        return evidence.recall_cited
    if metrics[name].better is None:
        raise InputError(f"Neither more nor less {name} is better, so it can't compare systems.")
    return metrics[name]
