"""Fitting the linear ranker: a softmax over each question's candidates, with its mass on the
evidence.

    loss(w) = -mean_q mean_{i in evidence(q)} ln softmax(X_q w)_i + PENALTY * |w|^2
"""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp

from xmem.bench.folder import Row
from xmem.bench.metrics import BUILT_IN
from xmem.bench.report.table import Table
from xmem.bench.single import new_file, single_system, with_parts
from xmem.bench.specs import Spec
from xmem.bench.tuning.trials import Folds, Key, Trials, before_and_after
from xmem.data.benchmark import Question, match
from xmem.errors import InputError, XmemError
from xmem.retrieval.features import Candidates, Features
from xmem.retrieval.query import ParsedQuery
from xmem.retrieval.ranker import LinearRanker, Scores, Weights, built_in_ranker, weighted
from xmem.text import terms

PENALTY = 2e-3
# A benchmark's questions are mostly answered by the turn after the one that matches. A search for
# a word or a note wants the match itself first, so its own weights may not fall lower.
FLOORS = {"dense": 0.5, "keyword": 2.5}
_FACT_FLOORS = {"keyword": 0.45}
_FROM_THE_TREE = ("fact_", "has_fact", "episode_")
_REPORTED = ("recall_at_5", "recall_at_10", "recall_at_20", "recall_cited", "context_tokens")


@dataclass(frozen=True)
class Fit:
    """The `ranker` is fitted on all questions. The `table` tells its recall on held-out ones."""

    system: str
    ranker: LinearRanker
    table: Table


class Example(NamedTuple):
    """One question's candidates, and which of them are evidence."""

    passages: Features
    right_passages: np.ndarray
    semantics: Features
    right_semantics: np.ndarray
    homes: np.ndarray


def fit_ranker(
    overrides: Sequence[str] = (), out: str | os.PathLike[str] | None = None, **parts: Any
) -> Fit:
    """Fit the ranking weights to the embedder and data that the overrides name. No reader runs.

    Args:
        overrides: As for `bench`. The first of `systems` is fitted, which is `xmem` by default.
        out: A new JSON file for the weights, which `xmem.load_ranker` reads.
        parts: Python objects for the system's parts, such as `builder=`.
    """
    target = None if out is None else new_file(out)
    trials = retrieval_trials(overrides, **parts)
    uses_tree = trials.settings.ranking.weights != "no_tree"
    labelled = examples(trials)
    folds = Folds(list(labelled))
    rankers: dict[Key, LinearRanker] = {}
    for fold in folds:
        weights = fit_weights([labelled[key] for key in folds.rest(fold)], uses_tree)
        rankers |= dict.fromkeys(fold, LinearRanker(weights))
    records = {"Before": _before(trials, labelled), "After, held out": _after(trials, rankers)}
    metrics = [BUILT_IN[name] for name in _REPORTED]
    table = before_and_after("Recall of the evidence", metrics, folds.note, records)
    weights = fit_weights(labelled.values(), uses_tree)
    if target:
        with target.open("x", encoding="utf-8") as file:
            file.write(json.dumps(weights, indent=1) + "\n")
    return Fit(trials.name, LinearRanker(weights), table)


def retrieval_trials(overrides: Sequence[str], **parts: Any) -> Trials:
    config = with_parts(single_system(overrides), parts)
    no_answers: Spec = {"retrieval_only": True, "decline": False, "judge": None, "metrics": {}}
    return Trials(config.model_copy(update=no_answers))


def examples(trials: Trials) -> dict[Key, Example]:
    """Of the questions that have evidence. The labels are laid on after the system has ranked."""
    ranker, found = _Switch(built_in_ranker("tree")), dict[Key, Example]()
    for trial in trials.each("Candidates", ranker=ranker):
        for key, question in trial.questions.items():
            if question.evidence:
                ranker.candidates = None
                trial.system.retrieve(question.query)
                if ranker.candidates:
                    found[key] = _labelled(ranker.candidates, question)
    if not found:
        raise InputError(
            "No question names its evidence, so there is nothing to fit the ranker to."
        )
    return found


def fit_weights(labelled: Iterable[Example], uses_tree: bool = True) -> Weights:
    """First the passages' weights, as a semantic's features include its passage's score."""
    labelled, usual = list(labelled), built_in_ranker("tree" if uses_tree else "no_tree").weights
    # `literal` has its own weight in the ranker.
    left_out = ("literal",) if uses_tree else ("literal", *_FROM_THE_TREE)
    lists = [(each.passages, each.right_passages) for each in labelled]
    passage = _fitted(lists, left_out, usual["passage"], FLOORS)
    lists = [
        (e.semantics | {"passage": weighted(e.passages, passage)[e.homes]}, e.right_semantics)
        for e in labelled
    ]
    return {
        "passage": passage,
        "semantic": _fitted(lists, ("literal",), usual["semantic"], _FACT_FLOORS),
    }


def _fitted(
    lists: list[tuple[Features, np.ndarray]],
    left_out: tuple[str, ...],
    usual: Mapping[str, float],
    floors: Mapping[str, float],
) -> dict[str, float]:
    """The data says nothing of a feature that never varies, so that keeps its `usual` weight."""
    names = [name for name in lists[0][0] if not name.startswith(left_out)]
    tables = [
        (np.column_stack([features[name] for name in names]), right)
        for features, right in lists
        if right.any()
    ]
    if not tables:
        raise InputError("Too few questions have evidence among their candidates. Give more.")

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        total, slope = 0.0, np.zeros_like(weights)
        for table, right in tables:
            logs = (scores := table @ weights) - logsumexp(scores)
            total -= logs[right].mean() / len(tables)
            slope += (np.exp(logs) @ table - table[right].mean(axis=0)) / len(tables)
        return total + PENALTY * weights @ weights, slope + 2 * PENALTY * weights

    varies = np.any([np.ptp(table, axis=0) > 0 for table, _ in tables], axis=0)
    bounds = [
        (floors.get(name), None) if is_free else (usual.get(name, 0.0),) * 2
        for name, is_free in zip(names, varies, strict=True)
    ]
    best = minimize(loss, np.zeros(len(names)), jac=True, method="L-BFGS-B", bounds=bounds)
    if not best.success:
        raise XmemError(f"The fit did not converge: {best.message}")
    return dict(zip(names, best.x.round(2).tolist(), strict=True))


@dataclass
class _Switch:
    """A ranker that can be changed without loading the memory again, and keeps what it last saw."""

    ranker: LinearRanker
    candidates: Candidates | None = field(default=None, repr=False)

    def __call__(self, query: ParsedQuery, found: Candidates) -> Scores:
        self.candidates = found
        return self.ranker(query, found)


def _before(trials: Trials, labelled: Mapping[Key, Example]) -> list[Row]:
    return [
        row
        for trial in trials.each("Before")
        for row in trial.records([key for key in trial.questions if key in labelled]).values()
    ]


def _after(trials: Trials, rankers: Mapping[Key, LinearRanker]) -> list[Row]:
    switch, rows = _Switch(built_in_ranker("tree")), list[Row]()
    for trial in trials.each("After", ranker=switch):
        for key in filter(rankers.__contains__, trial.questions):
            switch.ranker = rankers[key]
            rows += trial.records([key]).values()
    return rows


def _labelled(found: Candidates, question: Question) -> Example:
    """The right passages of an evidence message share the most terms with the gold answer, and
    so do the right semantics of such a passage."""
    log = found.tree.log
    messages = found.turns.messages
    passages = np.isin(messages, [log.key_of[each] for each in question.evidence])
    passages &= _share_most(messages, found.passage_texts, question)
    semantics = passages[found.homes] & _share_most(found.homes, found.semantic_texts, question)
    return Example(
        found.passage_features, passages, found.semantic_features, semantics, found.homes
    )


def _share_most(groups: np.ndarray, texts: list[str], question: Question) -> np.ndarray:
    if question.rule == "pattern":
        shared = np.array([int(bool(match(question.gold, text))) for text in texts])
    else:
        shared = np.array([len(_terms(question.gold) & _terms(text)) for text in texts])
    most = np.zeros(groups.max(initial=0) + 1)
    np.maximum.at(most, groups, shared)
    return shared == most[groups]


@lru_cache(20_000)  # the same candidates come up for question after question
def _terms(text: str) -> frozenset[str]:
    return frozenset(terms(text))
