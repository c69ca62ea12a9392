"""Who someone is: their current, lasting facts, ranked with no query and given by theme."""

import heapq
import math
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from xmem.english.dates import mentions_time
from xmem.english.wording import speaks_of_self
from xmem.models.embedder import Embedder
from xmem.nodes import NO_MARKS, Kind, Semantic
from xmem.results import Decision, Item, Recall
from xmem.retrieval.context import run_on
from xmem.retrieval.filters import FilteredTree
from xmem.retrieval.merging import Selection
from xmem.retrieval.overview import covering
from xmem.retrieval.prompt import inert
from xmem.retrieval.query import ParsedQuery, Trees, is_pool, latest
from xmem.retrieval.ranking import Ranking, marked
from xmem.retrieval.request import ReadRequest
from xmem.retrieval.salience import salience
from xmem.retrieval.speakers import speakers_of
from xmem.text import terms
from xmem.tree.message_log import folded

_LASTING: tuple[Kind, ...] = ("fact", "preference")
_POOL = 400
_SALIENCE = 5.0
_OWN, _DATED, _REPEATED, _MARKED = 1.0, 1.0, 1.0, 10.0
_OFF_TOPIC = 6.0
_MISSES = 8


class _Point(NamedTuple):
    score: float
    theme: str
    label: str
    item: Item


def by_importance(
    view: FilteredTree, speakers: Collection[str], embedder: Embedder, kinds: Collection[Kind]
) -> Ranking:
    """The current facts of these speakers, or of all users. The scores are on a ranker's scale."""
    tree, index = view.tree, view.tree.semantics.vectors
    people = set(map(folded, speakers))

    def is_wanted(key: int) -> bool:
        row = tree.semantics[key]
        said = tree.log.messages[row.span.message]
        is_own = not people or tree.log.person(said) in people or not said.name
        is_of_kind = row.kind in kinds or (row.marks.pinned and row.kind == "state")
        is_current = not row.same_as and view.holds(key) and view.sees_row(key)
        return is_own and is_of_kind and is_current and said.role == "user"

    if not len(index):
        return Ranking()
    salient = salience(index, embedder)
    best = index.keys[np.argsort(-salient, kind="stable")].tolist()
    keys = set(islice(filter(is_wanted, best), _POOL))
    keys.update(k for k, row in tree.semantics.items() if row.marks != NO_MARKS and is_wanted(k))
    scores = {
        key: _SALIENCE * float(salient[at]) + _weight(view, tree.semantics[key])
        for key, at in zip(sorted(keys), index.rows(sorted(keys)), strict=True)
    }
    ordered = dict(sorted(scores.items(), key=lambda each: -each[1]))
    return Ranking(semantics=ordered, wordings={key: key for key in ordered})


def overview(
    view: FilteredTree, query: ParsedQuery, ranking: Ranking, embedder: Embedder
) -> Selection:
    """Stage I for a broad question. One that names no topic asks who someone is."""
    if query.topic:
        floor = next(iter(ranking.semantics.values()), 0) - _OFF_TOPIC
        near = {key: score for key, score in ranking.semantics.items() if score >= floor}
        ranking = replace(ranking, semantics=near)
    else:
        ranking = replace(
            by_importance(view, query.speakers, embedder, (*_LASTING, "state")),
            passages=ranking.passages,
        )
    semantics = [key for key, _ in covering(view.tree, ranking)]
    themes = filter(None, map(view.tree.themes.theme_of.get, semantics))
    return Selection(view, ranking, list(dict.fromkeys(themes)), semantics)


def points(trees: Trees, request: ReadRequest, actor: str, embedder: Embedder) -> list[_Point]:
    """Of all the actor's spaces, the most important first. A pool tells of others."""
    own = {prefix: tree for prefix, tree in trees.items() if not is_pool(prefix)} or trees
    is_speaker = any(folded(actor) in speakers_of(tree).spellings for tree in own.values())
    speakers = [request.speaker] if request.speaker else [actor] if is_speaker else []
    now = request.now or latest(own)
    views = [FilteredTree(tree, prefix, request, now) for prefix, tree in own.items()]

    def of(view: FilteredTree) -> Iterable[_Point]:
        themes = view.tree.themes
        for key, score in covering(view.tree, by_importance(view, speakers, embedder, _LASTING)):
            if theme := themes.get(themes.theme_of.get(key, 0)):
                name = f"{view.prefix}theme:{theme.key}"
                yield _Point(score, name, theme.label, view.item("semantic", key))

    return list(heapq.merge(*map(of, views), key=lambda point: -point.score))


def profile(offered: list[_Point], budget: int, count_tokens: Callable[[str], int]) -> Recall:
    """A line for each theme, with the points that fit."""
    kept: dict[str, list[_Point]] = {}
    misses = 0
    for point in offered:
        grown = kept | {point.theme: [*kept.get(point.theme, ()), point]}
        if count_tokens(_written(grown.values())) <= budget:
            kept = grown
        elif (misses := misses + 1) == _MISSES:
            break
    text, items = _written(kept.values()), [each.item for own in kept.values() for each in own]
    reason = "they matter most and cover the themes"
    ids = tuple(item.id for item in items)
    trace = [
        Decision("select", reason, "theme", tuple(kept)),
        Decision("select", reason, "semantic", ids),
    ]
    return Recall(text, items, count_tokens(text) if text else 0, 0, trace if kept else [])


def _written(themes: Iterable[list[_Point]]) -> str:
    return "\n".join(map(_line, themes))


def _line(points: list[_Point]) -> str:
    """A label that names none of the points given would mislead, and is left out."""
    said, label = run_on((each.item.speaker, each.item.text) for each in points), points[0].label
    return inert(said if set(terms(label)).isdisjoint(terms(said)) else f"[{label}] {said}")


def _weight(view: FilteredTree, row: Semantic) -> float:
    """A fact about oneself or that is told again counts more, and a dated event less."""
    tree = view.tree
    said, support = tree.log.quote(row.span), len(tree.semantics.wordings(row.key))
    is_remembered = bool(tree.log.messages[row.span.message].kind)
    own = _OWN * (is_remembered or speaks_of_self(said)) - _DATED * mentions_time(said)
    return own + _REPEATED * math.log(support) + _MARKED * marked(view, row.key)
