"""Giving links their effect: a paraphrase joins a semantic, and an update retires one.

Statements take effect in the order said, so the order of adding has no say.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from xmem.hierarchy.linking import Relations
from xmem.nodes import Message, Semantic
from xmem.progress import track
from xmem.tree.semantic_graph import SemanticGraph, joint
from xmem.tree.tree import Tree

_CROWDED = 1 / 3
# Where a statement bears on a semantic's wordings in several ways, a tie goes to the first.
_CAUTION = ("exception", "update", "paraphrase")


class Turnover(NamedTuple):
    """The semantics that have become `current`, and those that no longer are."""

    current: list[int]
    retired: list[int]


def consolidate(
    tree: Tree, relations: Relations, added: Sequence[Message], before: Message | None
) -> Iterator[Turnover]:
    """What each new message changes, and at last what changes in the past do.

    `before` is the latest message from before the `added` ones came. The themes must follow each
    turnover before the next is taken.
    """
    graph, changes, by_message = tree.semantics, tree.changes, defaultdict(list)
    for key in relations.near:
        by_message[graph[key].span.message].append(key)
    changes.to_sort.difference_update(relations.near)
    passing = tree.themes.theme_of.keys() & graph.states.keys() if added else _unlapsed(tree)
    fresh, now = {message.key for message in added}, before.time if before else None
    present = tree.log.now()  # a message that is dated in the future lets nothing lapse
    for message in track(sorted({*fresh, *by_message}), "Sorting into themes"):
        said = tree.log.messages[message].time
        is_latest = message in fresh and (now is None or said >= now)
        now = said if is_latest else now
        for key in by_message[message]:
            for later, link in relations.links.get(key, ()):
                graph.link(later, link)
            if is_latest and not changes.to_replay:
                _take_effect(tree, key)
            elif graph.neighbours(key):
                changes.to_replay.add(key)
            changes.to_sort.add(key)
        if now and not changes.to_replay:
            yield _turnover(tree, passing, min(now, present))
        if relations.is_complete:
            _spare_review(tree, by_message[message], relations)
    replay(tree)
    yield _turnover(tree, passing, present)


def replay(tree: Tree) -> None:
    """Work out anew the status of statements whose past changed, and of all that links reach."""
    graph, changes = tree.semantics, tree.changes
    reached = set(changes.to_replay)
    waiting = list(reached)
    while waiting:
        found = {other for _, other in graph.neighbours(waiting.pop())} - reached
        reached |= found
        waiting += found
    rows = sorted((graph[key] for key in reached), key=lambda row: row.order)
    to_sort, stored = set(changes.to_sort), reached - changes.touched[Semantic]
    for row in rows:
        graph.put(replace(row, same_as=None, superseded_by=None, valid_to=None))
    for row in rows:
        _take_effect(tree, row.key)
    # Most wordings of a much repeated statement stay as they were, and so do their episodes.
    same = {row.key for row in rows if row.same_as and graph[row.key] == row}
    changes.to_sort = to_sort | (reached - same)
    changes.touched[Semantic] -= same & stored
    changes.to_replay.clear()


def _take_effect(tree: Tree, key: int) -> None:
    """No statement that was said later may have taken effect yet."""
    graph, row = tree.semantics, tree.semantics[key]
    votes: dict[int, Counter[str]] = defaultdict(Counter)
    for relation, earlier in row.links:
        last = graph.last_wording(earlier)
        has_ended = last.superseded_by or (last.lapses and last.lapses <= row.valid_from)
        if relation in _CAUTION and not has_ended:
            votes[graph.canonical(earlier)][relation] += 1
    bears = {first: max(_CAUTION, key=count.__getitem__) for first, count in votes.items()}
    # It joins one only: "I like oranges and figs" must not make one semantic of the two tastes.
    same = [first for first in bears if bears[first] == "paraphrase"]
    if same and row.span.message not in row.marks.apart:
        best = min(same, key=lambda k: (-votes[k]["paraphrase"], graph[k].order))
        _join(graph, best, key)
        tree.changes.to_sort.add(best)
    for first in bears:
        if bears[first] == "update" and not _spares(graph, key, first):
            graph.put_wordings(first, superseded_by=key, valid_to=row.valid_from)


def _join(graph: SemanticGraph, first: int, other: int) -> None:
    marks = joint([graph[first].marks, graph[other].marks])
    if marks != graph[first].marks:
        graph.put_wordings(first, marks=marks)
    graph.put_wordings(other, same_as=first, marks=marks)


def _spares(graph: SemanticGraph, later: int, first: int) -> bool:
    """A user's word against one retirement holds for the other wordings of its cause too."""
    spared = graph[first].marks.spared
    return bool(spared) and any(row.span.message <= spared for row in graph.wordings(later))


def _turnover(tree: Tree, passing: set[int], now: datetime) -> Turnover:
    """`passing` are the states that may lapse."""
    graph = tree.semantics
    changed, tree.changes.to_sort = tree.changes.to_sort, set()
    passing |= graph.states.keys() & changed
    listed = {key: graph.is_listed(key, now) for key in sorted(changed | passing)}
    passing -= {key for key in passing if not listed[key]}
    moving = [key for key in listed if listed[key] != (key in tree.themes.theme_of)]
    changed.update(row.key for k in moving if not graph[k].same_as for row in graph.wordings(k))
    for key in changed:
        tree.log.touch_episode(graph[key].span.message)
    return Turnover([k for k in moving if listed[k]], [k for k in moving if not listed[k]])


def _spare_review(tree: Tree, keys: Sequence[int], relations: Relations) -> None:
    """A review compares a statement again only if history crowded out what is current."""
    for key in keys:
        near = relations.near[key]
        if sum(each not in tree.themes.theme_of for each in near) <= len(near) * _CROWDED:
            tree.semantics.put(replace(tree.semantics[key], reviewed=True))


def _unlapsed(tree: Tree) -> set[int]:
    """The states that are in themes, or may return as the latest messages are forgotten."""
    now, graph = tree.log.now().timestamp(), tree.semantics
    returning = {graph.canonical(key) for key, lapses in graph.states.items() if lapses > now}
    # A canonical wording may have just gone. The others are then replayed, and sorted anyway.
    return (tree.themes.theme_of.keys() & graph.states.keys()) | (graph.keys() & returning)
