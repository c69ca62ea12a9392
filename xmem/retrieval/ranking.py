"""From a ranker's scores to the best nodes of every level.

A hit counts for the statement that the query means, and importance is added. That is 0 for a fact
of weight 1 that was just said, and was never used or pinned.
"""

import math
from collections.abc import Set
from dataclasses import dataclass, field, replace
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from xmem.curation.importance import FLOORS, HALF_LIFE_DAYS, faded, importance
from xmem.english.questions import is_decision
from xmem.nodes import Level, Semantic
from xmem.retrieval import history
from xmem.retrieval.features import Candidates
from xmem.retrieval.filters import FilteredTree
from xmem.retrieval.query import ParsedQuery
from xmem.retrieval.ranker import Ranker, checked_scores
from xmem.settings import RankingSettings
from xmem.tree.items import days_since
from xmem.tree.memo import until_change
from xmem.tree.message_log import TIME
from xmem.tree.semantic_graph import IS_MARKED, KIND, KINDS, SAME_AS
from xmem.tree.table import SPAN
from xmem.tree.tree import Tree

ByKey = dict[int, float]
"""Scores by key, best first."""

OF_PASSAGES = ("message", "episode")
_NUDGE = 0.05
# A good match leads an unrelated one by 8 or more, so none of these can put that first.
_DOUBLED = 1.0
_MOST_BY_WEIGHT = 4.0
_PINNED = 1.5
_MOST_BY_USE = 1.5
_DECISION = 4.0
_LATEST = 3.0


@dataclass(frozen=True)
class Ranking:
    """Scores by key, best first. Semantics are known by their canonical wordings.

    `wordings` gives the row to show for each. The `left_out` don't hold or weren't meant, and of
    those the `outdated` are offered after the first context. `decision` is the one asked for.
    """

    passages: ByKey = field(default_factory=dict)
    semantics: ByKey = field(default_factory=dict)
    wordings: dict[int, int] = field(default_factory=dict)
    left_out: Set[int] = frozenset()
    outdated: ByKey = field(default_factory=dict)
    decision: int | None = None

    @property
    def best(self) -> float:
        return next(iter(self.passages.values()), -math.inf)

    def at(self, level: Level, tree: Tree, most: int | None = None) -> ByKey:
        """The best of a level. A message, episode or theme scores as the best thing in it."""

        def parent(key: int) -> int | None:
            if level in ("semantic", "theme"):  # what no longer holds has no theme
                return key if level == "semantic" else tree.themes.theme_of.get(key)
            message = tree.log.passages.array(SPAN).item(key, 0)
            return message if level == "message" else tree.log.episode_of[message]

        best: ByKey = {}
        for key, score in (self.passages if level in OF_PASSAGES else self.semantics).items():
            if len(best) == most:
                break
            if (node := parent(key)) is not None:
                best.setdefault(node, score)
        return best


def rank(
    view: FilteredTree,
    query: ParsedQuery,
    found: Candidates | None,
    ranker: Ranker,
    settings: RankingSettings,
) -> Ranking:
    """The ranker's scores, handed on to the statements that the query means, plus importance."""
    if not found:
        return Ranking()
    tree, (passages, rows) = view.tree, checked_scores(ranker, query, found)
    order = _best_first(rows)
    keys, firsts = np.unique(tree.semantics.canonicals(found.semantics[order]), return_index=True)
    keys, best = keys[np.argsort(firsts)], order[np.sort(firsts)]
    wordings = _wordings(view, query, keys, found.semantics[best])
    order = _best_first(passages)
    ranking = Ranking(
        _by_key(found.turns.passages[order], passages[order]),
        _by_key(keys, rows[best]),
        _by_key(keys, wordings),
    )
    verdict = history.judge(view, query, keys[history.in_doubt(tree, keys)].tolist())
    if verdict.heirs or verdict.left_out:
        ranking = _as_meant(view, query, ranking, verdict)
    return _with_priors(view, query, ranking, settings)


def _with_priors(
    view: FilteredTree, query: ParsedQuery, ranking: Ranking, settings: RankingSettings
) -> Ranking:
    """A passage matters as much as the fact in it that matters most."""
    tree, passages = view.tree, ranking.passages
    keys = np.fromiter(ranking.semantics, int)
    rows = np.fromiter(map(ranking.wordings.__getitem__, ranking.semantics), int)
    boosts = np.zeros(len(keys))
    special = tree.semantics.array(IS_MARKED)[rows] | query.asks.decision
    boosts[special] = [_boost(view, query, row, settings) for row in rows[special].tolist()]
    if boosts.any():
        order = np.argsort(boosts)
        lifts = _by_key(tree.positions.arrays.home[rows[order]], boosts[order])  # the last stays
        lifted = {key: passages[key] + lift for key, lift in lifts.items() if key in passages}
        passages = _sorted(passages | lifted)
    scores = np.fromiter(ranking.semantics.values(), float) + boosts
    scores += _fades(view, query, keys, settings)
    order = np.argsort(-scores, kind="stable")
    ranking = replace(ranking, passages=passages, semantics=_by_key(keys[order], scores[order]))
    first = next(iter(ranking.semantics), None)
    if first and query.asks.decision and _states_decision(tree, ranking.wordings[first]):
        return replace(ranking, decision=first)
    return ranking


def _wordings(
    view: FilteredTree, query: ParsedQuery, firsts: np.ndarray, best: np.ndarray
) -> np.ndarray:
    """The first wordings, unless the query is about the words or the date of the best ones."""
    if query.periods or (firsts == best).all():
        return best
    scores = partial(view.tree.semantics.keywords.scores, query.terms)
    is_better = ((scores(best) > 0) & (scores(firsts) == 0)).any(axis=0)
    return np.where(is_better if view.sees_all else is_better | ~view.rows[firsts], best, firsts)


def _as_meant(
    view: FilteredTree, query: ParsedQuery, ranking: Ranking, verdict: history.Verdict
) -> Ranking:
    """Hand each hit's score on to the statement that the query means."""
    passages, semantics, wordings = ranking.passages, ranking.semantics, ranking.wordings
    # With no time named, a hit that stays in the ranking is the very thing that was asked about.
    nudge = _NUDGE if query.periods or query.asks.former else -_NUDGE
    for heir, hit in verdict.heirs.items():
        wordings.setdefault(heir, view.seen_wording(heir) or heir)
        home, source = (view.tree.positions.arrays.home.item(wordings[k]) for k in (heir, hit))
        told = view.tree.semantics.by_message[view.tree.semantics[wordings[hit]].span.message]
        is_past = all(view.tree.semantics.canonical(key) in verdict.left_out for key in told)
        lead = _NUDGE if is_past else nudge
        semantics[heir] = max(semantics.get(heir, -math.inf), semantics[hit] + nudge)
        if source in passages:  # a hit's first wording may lie outside the candidates
            passages[home] = max(passages.get(home, -math.inf), passages[source] + lead)
    kept = {key: score for key, score in semantics.items() if key not in verdict.left_out}
    outdated = {key: semantics[key] for key in verdict.outdated}
    return Ranking(_sorted(passages), _sorted(kept), wordings, verdict.left_out, outdated)


def _sorted(scores: ByKey) -> ByKey:
    return dict(sorted(scores.items(), key=itemgetter(1), reverse=True))


def _best_first(scores: np.ndarray) -> np.ndarray:
    """Their positions. Among equals the later node comes first."""
    return np.argsort(scores, kind="stable")[::-1]


def _by_key(keys: np.ndarray, values: np.ndarray) -> dict[int, Any]:
    return dict(zip(keys.tolist(), values.tolist(), strict=True))


def _boost(view: FilteredTree, query: ParsedQuery, key: int, settings: RankingSettings) -> float:
    """Uses level off and wear off, or else what was recalled once would always be."""
    row = view.tree.semantics[key]
    marks, marked = row.marks, by_choice(row)
    if marks.last_used:
        idle = days_since(marks.last_used, view.now)
        marked += _MOST_BY_USE * marks.uses / (marks.uses + 1) * 2 ** (-idle / HALF_LIFE_DAYS)
    decides = query.asks.decision and _states_decision(view.tree, key)
    return settings.importance * marked + _DECISION * decides


def by_choice(row: Semantic) -> float:
    """What a semantic's weight and pin add to its score."""
    weight = 1.0 if row.marks.weight is None else row.marks.weight
    by_weight = _DOUBLED * math.log2(weight) if weight else -math.inf
    return min(max(by_weight, -_MOST_BY_WEIGHT), _MOST_BY_WEIGHT) + _PINNED * row.marks.pinned


def _fades(
    view: FilteredTree, query: ParsedQuery, keys: np.ndarray, settings: RankingSettings
) -> np.ndarray:
    """A question about the past wants old events as much as new ones."""
    if query.periods or query.asks.time or query.asks.past or query.asks.former:
        return np.zeros(len(keys))
    graph, floors = view.tree.semantics, np.array([FLOORS[kind] for kind in KINDS])
    idle = (view.now.timestamp() - _last_said(view.tree, None)[keys]) / 86400
    left = faded(floors[graph.array(KIND)[keys]], idle.clip(0))
    for at in np.flatnonzero(graph.array(IS_MARKED)[keys]).tolist():
        row = graph[keys.item(at)]
        left[at] = importance(row.kind, graph.idle_days(row.key, view.now), pinned=row.marks.pinned)
    return (_LATEST if query.asks.latest else settings.fading) * (left - 1)


@until_change
def _last_said(tree: Tree, _: None) -> np.ndarray:
    """By a canonical wording, the time of the last."""
    times = tree.log.messages.array(TIME)[tree.semantics.array(SPAN)[:, 0]]
    later = np.flatnonzero(same_as := tree.semantics.array(SAME_AS))
    np.maximum.at(times, same_as[later], times[later])
    return times


def _states_decision(tree: Tree, key: int) -> bool:
    return is_decision(tree.log.quote(tree.semantics[key].span))
