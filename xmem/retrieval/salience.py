"""Ranking facts with no query, by how much each tells of who its speaker is.

    score = 5 * salience + about oneself - dated + ln(times said) + 10 * (weight and pin)

Salience is about 2 for a job or an allergy, and 0 for an errand. It is a ridge regression from a
fact's vector to the model-written examples in salience.txt. That is fitted at first use, with the
vault's own embedder, and so works with any.
"""

import math
from collections.abc import Collection
from importlib.resources import files
from itertools import islice

import numpy as np

from xmem.english.dates import mentions_time
from xmem.english.wording import speaks_of_self
from xmem.models.embedder import Embedder, unit_vectors
from xmem.nodes import Kind, Semantic
from xmem.retrieval.filters import FilteredTree
from xmem.retrieval.positions import rows_in
from xmem.retrieval.ranking import Ranking, by_choice
from xmem.tree.message_log import UNNAMED, folded
from xmem.tree.semantic_graph import IS_MARKED
from xmem.tree.vectors import VectorIndex

LASTING: tuple[Kind, ...] = ("fact", "preference")

_POOL = 400
_SALIENCE, _CHOSEN = 5.0, 10.0
_PENALTY = 2.0  # times the examples' variance, since embedders spread differently
_fitted: dict[tuple[str, int], tuple[np.ndarray, float]] = {}


def by_salience(
    view: FilteredTree, speakers: Collection[str], embedder: Embedder, kinds: Collection[Kind]
) -> Ranking:
    """The current facts of these speakers, or of all users. The scores are on a ranker's scale."""
    graph, log, people = view.tree.semantics, view.tree.log, set(map(folded, speakers))

    def is_wanted(key: int) -> bool:
        row = graph[key]
        if row.same_as or not view.holds(key) or not view.seen_wording(key):
            return False
        said = log.messages[row.span.message]
        is_own = said.role == "user" and (not people or log.person(said) in people)
        is_of_kind = row.kind in kinds or (row.marks.pinned and row.kind == "state")
        # Its text has the words that it leans on.
        lead = (
            rows_in(view.tree, row.question) if row.question and row.label != "correction" else ()
        )
        return is_own and is_of_kind and all(view.holds(each.key) for each in lead)

    if not len(index := graph.vectors):
        return Ranking()
    salient = _salience(index, embedder)
    best = index.keys[np.argsort(-salient, kind="stable")].tolist()
    chosen = (
        key for key in np.flatnonzero(graph.array(IS_MARKED)).tolist() if by_choice(graph[key])
    )
    keys = sorted({*islice(filter(is_wanted, best), _POOL), *filter(is_wanted, chosen)})
    scores = {
        key: _SALIENCE * float(salient[at]) + _rest_of_score(view, graph[key])
        for key, at in zip(keys, index.rows(keys), strict=True)
    }
    ordered = dict(sorted(scores.items(), key=lambda each: -each[1]))
    return Ranking(semantics=ordered, wordings={k: view.seen_wording(k) or k for k in ordered})


def _rest_of_score(view: FilteredTree, row: Semantic) -> float:
    log, support = view.tree.log, len(view.tree.semantics.wordings(row.key))
    said = log.quote(row.span)
    is_of_self = bool(log.messages[row.span.message].kind) or speaks_of_self(said)
    return is_of_self - mentions_time(said) + math.log(support) + _CHOSEN * by_choice(row)


def _salience(index: VectorIndex, embedder: Embedder) -> np.ndarray:
    """For each of the keys of an index that isn't empty."""
    key = embedder.name, index.dimensions or 0
    if key not in _fitted:
        _fitted[key] = _fit(embedder)
    weights, bias = _fitted[key]
    length = np.linalg.norm(weights) or 1
    return index.cosines(weights[None] / length)[0] * length + bias


def _fit(embedder: Embedder) -> tuple[np.ndarray, float]:
    lines = (files(__package__) / "salience.txt").read_text("utf-8").splitlines()
    scores = np.array([int(line[0]) for line in lines])
    vectors = unit_vectors(embedder, [f"{UNNAMED}: {line[2:]}" for line in lines], "passage")
    centred = vectors - (centre := vectors.mean(axis=0))
    products = centred @ centred.T
    ridge = (_PENALTY * products.diagonal().mean() or 1) * np.eye(len(lines))
    weights = centred.T @ np.linalg.solve(products + ridge, scores - scores.mean())
    return weights.astype(np.float32), float(scores.mean() - centre @ weights)
