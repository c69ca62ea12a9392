"""Who someone is: their current, lasting facts, given by theme."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from xmem.models.embedder import Embedder
from xmem.results import Decision, Item, Recall
from xmem.retrieval.context import run_on
from xmem.retrieval.filters import FilteredTree
from xmem.retrieval.overview import covering
from xmem.retrieval.prompt import inert
from xmem.retrieval.query import Trees, is_pool, latest
from xmem.retrieval.request import ReadRequest
from xmem.retrieval.salience import LASTING, by_salience
from xmem.retrieval.speakers import speakers_of
from xmem.text import terms
from xmem.tree.message_log import UNNAMED, folded

_MISSES = 8  # so many points that don't fit end the search for one that does


class Point(NamedTuple):
    """A fact, with the id and the label of its theme."""

    score: float
    theme: str
    label: str
    item: Item


def points(trees: Trees, request: ReadRequest, actor: str, embedder: Embedder) -> list[Point]:
    """Of all the actor's spaces, the most important first. A pool tells of others."""
    own = {prefix: tree for prefix, tree in trees.items() if not is_pool(prefix)} or trees
    speakers = [request.speaker] if request.speaker else []
    if not speakers and any(folded(actor) in speakers_of(tree).spellings for tree in own.values()):
        speakers = [actor, UNNAMED]
    now = request.now or latest(own)

    def of(prefix: str) -> Iterator[Point]:
        view, themes = FilteredTree(own[prefix], prefix, request, now), own[prefix].themes
        for key, score in covering(view.tree, by_salience(view, speakers, embedder, LASTING)):
            if theme := themes.get(themes.theme_of.get(key, 0)):
                name = f"{prefix}theme:{theme.key}"
                yield Point(score, name, theme.label, view.item("semantic", key))

    return list(heapq.merge(*map(of, own), key=lambda point: -point.score))


def profile(offered: list[Point], budget: int, count_tokens: Callable[[str], int]) -> Recall:
    """A line for each theme, with the points that fit."""
    kept: dict[str, list[Point]] = {}
    misses = 0
    for point in offered:
        grown = kept | {point.theme: [*kept.get(point.theme, ()), point]}
        if count_tokens(_written(grown.values())) <= budget:
            kept = grown
        elif (misses := misses + 1) == _MISSES:
            break
    if not kept:
        return Recall("", [], 0, 0, [Decision("stop", "no lasting fact fits the budget")])
    text, items = _written(kept.values()), [each.item for own in kept.values() for each in own]
    reason = "they matter most and cover the themes"
    trace = [
        Decision("select", reason, "theme", tuple(kept)),
        Decision("select", reason, "semantic", tuple(item.id for item in items)),
    ]
    return Recall(text, items, count_tokens(text), 0, trace)


def _written(themes: Iterable[list[Point]]) -> str:
    return "\n".join(map(_line, themes))


def _line(points: list[Point]) -> str:
    """A label with words of facts that are not given would mislead, and may be another's."""
    said, label = run_on((each.item.speaker, each.item.text) for each in points), points[0].label
    return inert(f"[{label}] {said}" if set(terms(label)) <= set(terms(said)) else said)
