"""What changed lately: new facts, new standing rules, and what they retired."""

import heapq
from collections.abc import Iterator, Mapping
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from xmem.nodes import Semantic
from xmem.results import ChangeKind, Item, RecentChange
from xmem.tree import items
from xmem.tree.semantic_graph import SemanticGraph
from xmem.tree.tree import Tree


class _Found(NamedTuple):
    time: datetime
    kind: ChangeKind
    prefix: str
    key: int


def changes(
    trees: Mapping[str, Tree], kind: ChangeKind | None, offset: int, limit: int
) -> list[RecentChange]:
    """It reads back from the latest message only as far as it must."""
    each_space = (_latest_first(tree, prefix) for prefix, tree in trees.items())
    found = heapq.merge(*each_space, key=lambda each: each.time, reverse=True)
    wanted = islice((each for each in found if kind in (None, each.kind)), offset, None)
    return [_built(trees[each.prefix], each) for each in islice(wanted, limit)]


def _latest_first(tree: Tree, prefix: str) -> Iterator[_Found]:
    """In the order stored, as an old chat that was added today is a recent change."""
    graph = tree.semantics
    for message in reversed(items.in_order(tree, "message")):
        for row in map(graph.__getitem__, reversed(graph.by_message[message])):
            # A retirement comes with whichever of its two statements was stored last.
            later = graph[row.superseded_by] if row.superseded_by and not row.same_as else None
            if later and later.span.message < message:
                yield _Found(later.valid_from, "retirement", prefix, row.key)
            if not row.same_as:
                kind: ChangeKind = "rule" if _is_rule(graph, row.key) else "fact"
                yield _Found(row.valid_from, kind, prefix, row.key)
            for key in _retired_by(graph, row):
                if graph[key].span.message <= message:
                    yield _Found(row.valid_from, "retirement", prefix, key)


def _retired_by(graph: SemanticGraph, row: Semantic) -> list[int]:
    retired = (key for _, key in row.links if graph[key].superseded_by == row.key)
    return sorted(set(map(graph.canonical, retired)))


def _is_rule(graph: SemanticGraph, key: int) -> bool:
    """A taste is a preference too, but it orders nothing."""
    return any(
        row.kind in ("procedure", "preference") and row.label != "taste"
        for row in graph.wordings(key)
    )


def _built(tree: Tree, found: _Found) -> RecentChange:
    def item(key: int) -> Item:
        return items.item(tree, "semantic", key).within(found.prefix)

    link = "superseded_by" if found.kind == "retirement" else "supersedes"
    others = items.linked(tree, found.key).get(link, [])
    return RecentChange(found.kind, found.time, item(found.key), list(map(item, others)))
