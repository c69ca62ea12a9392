"""From a ranker's scores to the best nodes of every level.

A hit counts for the statement that the query means, and importance is added. That is 0 for a fact
of weight 1 that was just said, and was never used or pinned.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Set
from dataclasses import dataclass, field, replace
from datetime import datetime
from operator import itemgetter

import numpy as np

from xmem.curation.importance import HALF_LIFE_DAYS, importance
from xmem.english.questions import is_decision
from xmem.nodes import Level, Semantic
from xmem.retrieval import history
from xmem.retrieval.features import Candidates
from xmem.retrieval.filters import FilteredTree
from xmem.retrieval.query import ParsedQuery
from xmem.retrieval.ranker import Ranker, checked_scores
from xmem.settings import RankingSettings
from xmem.tree.items import days_since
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
            message = tree.log.passages[key].span.message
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
    semantics: ByKey = {}
    wordings: dict[int, int] = {}
    for row, score in _best_first(found.semantics, rows).items():
        if row in found.plain:
            semantics[row], wordings[row] = score, row
        elif (key := tree.semantics.canonical(row)) not in semantics:
            semantics[key], wordings[key] = score, _wording(view, query, key, row)
    ranking = Ranking(_best_first(found.turns.passages, passages), semantics, wordings)
    verdict = history.judge(view, query, [key for key in semantics if key not in found.plain])
    if verdict.heirs or verdict.left_out:
        ranking = _as_meant(view, query, ranking, verdict)
    return _with_priors(view, query, ranking, found.plain, settings)


def _with_priors(
    view: FilteredTree,
    query: ParsedQuery,
    ranking: Ranking,
    plain: Set[int],
    settings: RankingSettings,
) -> Ranking:
    """A passage matters as much as the fact in it that matters most."""
    semantics, passages, lifts = dict(ranking.semantics), ranking.passages, defaultdict(list)
    rows = {key: ranking.wordings[key] for key in semantics if key not in plain}
    boosts = {key: _boost(view, query, row, settings) for key, row in rows.items()}
    if any(boosts.values()):
        for key, boost in boosts.items():
            semantics[key] += boost
            lifts[_home(view.tree, rows[key])].append(boost)
        lifted = {key: passages[key] + max(lifts[key]) for key in lifts if key in passages}
        passages = _sorted(passages | lifted)
    for key, fade in _fades(view, query, semantics, settings).items():
        semantics[key] += fade
    ranking = replace(ranking, passages=passages, semantics=_sorted(semantics))
    first = next(iter(ranking.semantics), None)
    if first and query.asks.decision and _states_decision(view.tree, ranking.wordings[first]):
        return replace(ranking, decision=first)
    return ranking


def _wording(view: FilteredTree, query: ParsedQuery, key: int, best: int) -> int:
    """The first wording, unless the query is about the words or the date of the best one."""
    if best == key or not view.sees_row(key):
        return best
    new_terms = set(history.terms_of(view.tree, best)).difference(history.terms_of(view.tree, key))
    return best if query.periods or new_terms.intersection(query.terms) else key


def _as_meant(
    view: FilteredTree, query: ParsedQuery, ranking: Ranking, verdict: history.Verdict
) -> Ranking:
    """Hand each hit's score on to the statement that the query means."""
    passages, semantics, wordings = ranking.passages, ranking.semantics, ranking.wordings
    # With no time named, a hit that stays in the ranking is the very thing that was asked about.
    nudge = _NUDGE if query.periods or query.asks.former else -_NUDGE
    for heir, hit in verdict.heirs.items():
        wordings.setdefault(heir, view.seen_wording(heir) or heir)
        home, source = _home(view.tree, wordings[heir]), _home(view.tree, wordings[hit])
        told = view.tree.semantics.by_message[view.tree.log.passages[source].span.message]
        is_past = all(view.tree.semantics.canonical(key) in verdict.left_out for key in told)
        lead = _NUDGE if is_past else nudge
        semantics[heir] = max(semantics.get(heir, -math.inf), semantics[hit] + nudge)
        if source in passages:  # a hit's first wording may lie outside the candidates
            passages[home] = max(passages.get(home, -math.inf), passages[source] + lead)
    kept = {key: score for key, score in semantics.items() if key not in verdict.left_out}
    outdated = {key: semantics[key] for key in verdict.outdated}
    return Ranking(_sorted(passages), _sorted(kept), wordings, verdict.left_out, outdated)


def _home(tree: Tree, row: int) -> int:
    span = tree.semantics[row].span
    own = tree.log.passages_of[span.message]
    return own[0] if len(own) == 1 else next(iter(tree.log.passages_in(span)), own[-1])


def _sorted(scores: ByKey) -> ByKey:
    return dict(sorted(scores.items(), key=itemgetter(1), reverse=True))


def _best_first(keys: list[int], scores: np.ndarray) -> ByKey:
    """Among equals the later node comes first."""
    order = np.argsort(scores, kind="stable")[::-1]
    return dict(zip(np.array(keys)[order].tolist(), scores[order].tolist(), strict=True))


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
    view: FilteredTree, query: ParsedQuery, keys: Iterable[int], settings: RankingSettings
) -> dict[int, float]:
    """A question about the past wants old events as much as new ones."""
    if query.periods or query.asks.time or query.asks.past or query.asks.former:
        return {}
    scale = _LATEST if query.asks.latest else settings.fading
    return {key: scale * (_left(view.tree, key, view.now) - 1) for key in keys}


def _left(tree: Tree, key: int, now: datetime) -> float:
    row = tree.semantics[key]
    return importance(row.kind, tree.semantics.idle_days(key, now), pinned=row.marks.pinned)


def _states_decision(tree: Tree, key: int) -> bool:
    return is_decision(tree.log.quote(tree.semantics[key].span))
