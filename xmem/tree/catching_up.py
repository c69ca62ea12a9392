"""Bringing a tree to a stored version, node by node. That also undoes what was never committed."""

from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import replace
from operator import attrgetter
from typing import Any

from xmem.nodes import (
    Branch,
    Category,
    Episode,
    Message,
    Passage,
    Policy,
    Semantic,
    Theme,
    Tombstone,
)
from xmem.storage.rows import Record, Stored
from xmem.tree.tree import Tree, records_of

Records = dict[int, Record]
_WORDS = attrgetter("text", "span")
_IDENTITY = attrgetter("id", "time", "role", "name", "session", "branch", "kind")


def catch_up(tree: Tree, stored: Stored) -> None:
    """Each key that was asked for gets its stored node, or loses the one that it has.

    Whoever changed a node also changed all that depend on it, so nothing is derived here.
    """
    asked = defaultdict(tuple, stored.asked or {})
    new: dict[type, Records] = defaultdict(dict)
    for kind, columns in stored.nodes.items():
        new[kind] = {record.node.key: record for record in records_of(kind, columns)}
    _take_out(tree, asked, new)
    last_message = tree.log.messages.last_key
    for key in [key for key in new[Message] if key <= last_message]:
        if key in tree.log.messages:
            tree.log.put_message(new[Message].pop(key).node)
        else:
            tree.log.restore_message(new[Message].pop(key).node)
    for key in [key for key in new[Semantic] if key in tree.semantics]:
        tree.semantics.put(new[Semantic].pop(key).node)
    tree.apply({kind: records.values() for kind, records in new.items()})
    tree.set_state(stored.state)
    tree.rest()


def _take_out(tree: Tree, asked: dict[type, Collection[int]], new: dict[type, Records]) -> None:
    """From the top down, all that is gone or must be indexed again."""
    log, graph, themes = tree.log, tree.semantics, tree.themes

    def held(kind: type) -> list[Any]:
        return list(filter(None, map(tree.nodes(kind).get, sorted(asked[kind]))))

    def stays(node: Any, fields: Callable[[Any], object]) -> bool:
        """Its key may now be another node's, as two writers give out the same keys."""
        record = new[type(node)].get(node.key)
        return record is not None and fields(record.node) == fields(node)

    for theme in held(Theme):
        for semantic in theme.semantics:
            themes.theme_of.pop(semantic, None)
        if theme.key not in new[Theme]:
            themes.put(replace(theme, semantics=()))
    for row in held(Semantic):
        if not stays(row, _WORDS):
            graph.drop(row.key)
    # A message's passages come and go together.
    for message in {passage.span.message for passage in held(Passage)}:
        log.remove_passages(message)
    for episode in held(Episode):
        if episode.key not in new[Episode]:
            log.put_episode(replace(episode, messages=()))
    for message in held(Message):
        if not stays(message, _IDENTITY):
            log.drop_message(message.key)
    for tombstone in held(Tombstone):
        del log.tombstones[tombstone.key], log.forgotten[tombstone.id]
    for record in (*held(Category), *held(Policy), *held(Branch)):
        if record.key not in new[type(record)]:
            tree.remove(record)
            if isinstance(record, Category):
                tree.category_vectors.remove(record.key)
