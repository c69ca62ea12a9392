"""One plan for Stage II from Stage I's selections in several spaces, merged by score."""

import heapq
import math
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple

from xmem.nodes import Level
from xmem.results import Decision
from xmem.retrieval.context import Context, Evidence, Repeats, Step, refrains
from xmem.retrieval.evidence import SpaceEvidence
from xmem.retrieval.filters import FilteredTree
from xmem.retrieval.prompt import Prompt
from xmem.retrieval.query import ParsedQuery
from xmem.retrieval.ranking import Ranking
from xmem.retrieval.widening import Scope
from xmem.settings import Settings


class Selection(NamedTuple):
    """What Stage I picked in one space."""

    view: FilteredTree
    ranking: Ranking
    themes: list[int]
    semantics: list[int]
    is_overview: bool = False


@dataclass(frozen=True)
class Plan:
    """All that Stage II needs. It holds nothing of a tree, so no lock is kept for it.

    The `first` context is taken from the selected semantics. The `steps` are finer evidence:
    further semantics, episodes, and their messages. What is `outdated` matches the query, but for
    another time than the one that it asks about. Unless the memory `is_related` to the query, all
    of these are only the nearest that there is.
    """

    prompt: Prompt
    themes: tuple[str, ...] = ()
    first: list[Evidence] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    outdated: list[Step] = field(default_factory=list)
    repeats: Repeats | None = None
    category: str | None = None
    widened: bool = False
    is_related: bool = False
    is_overview: bool = False
    """The first context is an overview: it fills the budget, and goes by time."""

    def has_enough(self, settings: Settings) -> bool:
        """Whether it can fill the first context. If not, a filter held too little."""
        return len({piece.item.id for piece in self.first}) >= max(settings.selection.semantics, 1)


def with_evidence(
    plan: Plan, selections: list[Selection], query: ParsedQuery, scope: Scope, settings: Settings
) -> Plan:
    """What the plan has from a narrower scope stays first."""
    selections = [each for each in selections if each.ranking.passages]
    best = max((each.ranking.best for each in selections), default=0)
    spaces = [
        SpaceEvidence(view, query, ranking, settings, best - ranking.best, is_overview)
        for view, ranking, _, _, is_overview in selections
    ]
    firsts, steps = [], []
    for space, selection in zip(spaces, selections, strict=True):
        firsts.append(space.first(selection.semantics))
        steps.append(space.steps(selection.semantics[: settings.selection.semantics]))
    # Merging keeps each space's own order, which isn't by score alone.
    first = list(heapq.merge(*firsts, key=_score_gap))
    parts = heapq.merge(*steps, key=lambda step: min(map(_score_gap, step.evidence), default=0))
    is_overview = any(each.is_overview for each in selections)
    more = [] if is_overview else _more_facts(spaces, first, settings)
    return replace(
        plan,
        themes=tuple(f"{s.view.prefix}theme:{key}" for s in selections for key in s.themes),
        first=[*plan.first, *first],
        steps=[*more, *islice(parts, settings.steps.count)],
        outdated=[step for space in spaces for step in space.outdated()],
        repeats=_repeats(spaces, query, settings),
        category=scope.category,
        widened=scope.is_widened,
        is_overview=is_overview,
    )


def first_context(
    plan: Plan, empty: Context, steps: list[Step], settings: Settings
) -> tuple[Context, list[Step], list[Decision]]:
    """The selected semantics that fit. With none, the best step that fits takes their place."""
    context = empty.filled(plan.first, None if plan.is_overview else settings.selection.semantics)
    chosen: dict[Level, list[str]] = {"theme": list(plan.themes)}
    for each in context.items:
        chosen.setdefault(each.level, []).append(each.id)
    reason = "they are relevant and cover the candidates"
    trace = [Decision("select", reason, level, tuple(ids)) for level, ids in chosen.items() if ids]
    free = settings.steps.first
    while steps and (free > 0 or not context.evidence):
        step = steps[0]
        steps = [*step.finer, *steps[1:]]
        free -= 1
        if (grown := context.filled(step.evidence)) is not context:
            context = grown
            trace.append(Decision("select", "it starts the context", step.level, step.ids))
    return context, steps, trace


def _more_facts(
    spaces: list[SpaceEvidence], first: list[Evidence], settings: Settings
) -> list[Step]:
    """The next best semantics, as one step before any episode."""
    if settings.steps.unit != "part":
        return []
    taken = {(each.space, each.span) for each in first[: settings.selection.semantics]}
    facts = heapq.merge(*(space.facts() for space in spaces), key=_score_gap)
    new = (each for each in facts if (each.space, each.span) not in taken)
    more = tuple(islice(new, settings.steps.semantics))
    ids = tuple(each.item.id for each in more)
    return [Step("semantic", ids, more, relevance=math.inf)] if more else []


def _repeats(spaces: list[SpaceEvidence], query: ParsedQuery, settings: Settings) -> Repeats | None:
    if not settings.steps.thin_repeats or query.asks.count:
        return None
    texts = (
        row.text
        for space in spaces
        for key in islice(space.ranking.semantics, settings.ranking.pool)
        for row in space.tree.semantics.wordings(key)
    )
    return Repeats(frozenset(query.terms), refrains(texts, query.terms))


def _score_gap(piece: Evidence) -> float:
    return piece.score_gap
