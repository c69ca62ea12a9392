"""Candidates from dense and keyword search, and the features by which scores flow to them.

A passage takes score from the turns beside it, from its facts, from its episode and sitting, and
from its facts' themes. A semantic takes score from its passage.
"""

from dataclasses import dataclass

import numpy as np

from xmem.hierarchy.dates import mentions_time
from xmem.hierarchy.tree import Tree
from xmem.retrieval.query import Cue

Features = dict[str, np.ndarray]


@dataclass(frozen=True)
class Candidates:
    """`homes` gives, for each semantic, the position in `passages` of the one where it starts."""

    passages: list[int]
    passage_features: Features
    semantics: list[int]
    semantic_features: Features
    homes: np.ndarray


def find_candidates(tree: Tree, cue: Cue, pool: int) -> Candidates:
    passages = _gather(tree, cue, pool)
    spans = [tree.passages[key].span for key in passages]
    found = [
        (key, home)
        for home, span in enumerate(spans)
        for key in tree.semantics_of[span.message]
        if span.start <= tree.semantics[key].span.start < span.end
    ]
    semantics = [key for key, _ in found]
    homes = np.array([home for _, home in found], int)
    own = _semantic_features(tree, cue, semantics)
    features = _passage_features(tree, cue, passages)
    for name in ("dense", "keyword", "theme"):
        features[f"fact_{name}"] = _best_by_group(own[name], homes, len(passages))
    features["has_fact"] = np.bincount(homes, minlength=len(passages)) > 0
    return Candidates(passages, features, semantics, own, homes)


def _gather(tree: Tree, cue: Cue, pool: int) -> list[int]:
    """The best passages by each index, those of the best semantics, and their neighbours."""
    hits = {
        *tree.passage_vectors.search(cue.vector[None], pool)[0][0].tolist(),
        *tree.passage_words.search(cue.terms, pool),
    }
    for key in tree.semantic_graph.search(cue.vector[None], pool // 2)[0][0].tolist():
        span = tree.semantics[key].span
        hits.update(
            p for p in tree.passages_of[span.message] if tree.passages[p].span.overlaps(span)
        )
    beside = {_beside(tree, key, step) for key in hits for step in (-1, 1)}
    return sorted((hits | beside) - {0})


def _beside(tree: Tree, passage: int, step: int) -> int:
    """The passage just before or after in the same sitting, or 0."""
    message = tree.passages[passage].span.message
    own = tree.passages_of[message]
    if own[0] <= passage + step <= own[-1]:  # a message's passages have consecutive keys
        return passage + step
    other = (tree.after if step > 0 else tree.before).get(message)
    if not other or not tree.passages_of[other] or tree.sitting(other) != tree.sitting(message):
        return 0
    return tree.passages_of[other][0 if step > 0 else -1]


def _passage_features(tree: Tree, cue: Cue, passages: list[int]) -> Features:
    spans = [tree.passages[key].span for key in passages]
    messages = [tree.messages[span.message] for span in spans]
    texts = [tree.quote(span) for span in spans]
    position = {key: at for at, key in enumerate(passages)}
    # -1 points at the zero that `_at` appends.
    before = np.array([position.get(_beside(tree, key, -1), -1) for key in passages])
    after = np.array([position.get(_beside(tree, key, 1), -1) for key in passages])

    dense = _standard(tree.passage_vectors.vectors(passages) @ cue.vector, tree)
    by_term = tree.passage_words.shares(cue.terms, passages)
    keyword = by_term.sum(axis=0)
    asks = np.array([text.count("?") > 0 for text in texts], float)
    near = np.maximum.reduce([by_term, _at(by_term, before), _at(by_term, after)])
    wide = np.maximum.reduce([near, _at(near, before), _at(near, after)])
    features = {
        "dense": dense,
        "keyword": keyword,
        "before_dense": _at(dense, before),
        "before_keyword": _at(keyword, before),
        "asked_dense": _at(dense * asks, before),
        "asked_keyword": _at(keyword * asks, before),
        "after_dense": _at(dense, after),
        "after_keyword": _at(keyword, after),
        "near_keyword": near.sum(axis=0),
        "wide_keyword": wide.sum(axis=0),
        "asks": asks,
        "opens": np.array([_beside(tree, key, -1) == 0 for key in passages]),
        "length": np.log([min(len(text), 400) + 20 for text in texts]),
        "speaker": np.array([message.speaker in cue.speakers for message in messages]),
        "period": _in_period(cue, [message.time.date() for message in messages]),
        "timed": np.array([cue.asks_time and mentions_time(text) for text in texts]),
    }
    for name, groups in (
        ("episode", [tree.episode_of[span.message] for span in spans]),
        ("sitting", [tree.sitting(span.message) for span in spans]),
    ):
        distinct, group = np.unique(groups, return_inverse=True)
        features[f"{name}_keyword"] = _best_by_group(by_term.T, group, len(distinct)).sum(1)[group]
        features[f"{name}_dense"] = _best_by_group(dense, group, len(distinct))[group]
    return features


def _semantic_features(tree: Tree, cue: Cue, semantics: list[int]) -> Features:
    facts = [tree.semantics[key] for key in semantics]
    if not facts:
        return dict.fromkeys(("dense", "keyword", "theme", "length", "reply", "timed"), np.empty(0))
    centroids = tree.theme_graph.vectors(tree.theme_of[key] for key in semantics)
    return {
        "dense": _standard(tree.semantic_graph.vectors(semantics) @ cue.vector, tree),
        "keyword": tree.semantic_words.shares(cue.terms, semantics).sum(axis=0),
        "theme": _standard(centroids @ cue.vector, tree),
        "length": np.log([min(fact.span.end - fact.span.start, 400) + 20 for fact in facts]),
        "reply": np.array([fact.question is not None for fact in facts]),
        "timed": np.array([cue.asks_time and mentions_time(fact.text) for fact in facts]),
    }


def _standard(cosines: np.ndarray, tree: Tree) -> np.ndarray:
    """Z-scores. The floor keeps a few near-equal cosines from being blown apart."""
    floor = max((tree.spread.related - tree.spread.unrelated) / 5, 1e-6)
    return (cosines - cosines.mean()) / max(cosines.std(), floor)


def _at(values: np.ndarray, positions: np.ndarray) -> np.ndarray:
    return np.concatenate([values, np.zeros((*values.shape[:-1], 1))], axis=-1)[..., positions]


def _best_by_group(values: np.ndarray, group: np.ndarray, count: int) -> np.ndarray:
    """The highest value in each group, or 0 if that is higher."""
    best = np.zeros((count, *values.shape[1:]))
    np.maximum.at(best, group, values)
    return best


def _in_period(cue: Cue, days: list) -> np.ndarray:
    """1 inside a period that the query names, and fading by the week, as news is told late."""
    if not cue.periods:
        return np.zeros(len(days))
    gaps = {day: min(period.days_from(day) for period in cue.periods) for day in set(days)}
    return np.exp(-np.array([gaps[day] for day in days]) / 7)
