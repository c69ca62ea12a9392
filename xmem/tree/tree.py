"""One space in memory: the four levels, and what users declared about them."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields
from operator import attrgetter
from types import MappingProxyType
from typing import Any

import numpy as np

from xmem.nodes import (
    Branch,
    Category,
    Episode,
    Growth,
    Message,
    Passage,
    Policy,
    Semantic,
    Theme,
    Tombstone,
)
from xmem.storage.rows import Contents, Record
from xmem.storage.schema import TABLES
from xmem.tree.changes import Changes, LastKeys
from xmem.tree.memo import Memo
from xmem.tree.message_log import MessageLog
from xmem.tree.scale import SimilarityScale
from xmem.tree.semantic_graph import SemanticGraph
from xmem.tree.theme_index import ThemeIndex
from xmem.tree.topics import Topics
from xmem.tree.vectors import VectorIndex

Records = Mapping[type, Iterable[Record]]
Nodes = Mapping[type, Mapping[int, Any]]
"""By class and key."""

_AS_ROW = attrgetter(*(each.name for each in fields(Growth)))


class Tree:
    """`state` is what the store keeps of a space beside its nodes."""

    def __init__(self, state: Mapping[str, Any] = MappingProxyType({})) -> None:
        self.changes, self.last_keys = Changes(), LastKeys(state.get("last_keys", {}))
        self.log = MessageLog(self.changes, self.last_keys)
        self.semantics = SemanticGraph(self.changes)
        self.topics = Topics(self.log, self.semantics, SimilarityScale(*state.get("spread", ())))
        self.themes = ThemeIndex(self.semantics, self.topics, self.changes, self.last_keys)
        self.themes.growth = [Growth(*row) for row in state.get("growth", [])]
        self.categories: dict[int, Category] = {}
        self.category_vectors = VectorIndex()
        self.policies: dict[int, Policy] = {}
        self.counts: Counter[str] = Counter(state.get("counts", {}))
        """The LLM builder's calls, tokens and failures."""
        self.memo = Memo()
        self.outside: Callable[[Tree, type, np.ndarray, int], list[int] | None] | None = None
        """An outside index's k nearest passages or semantics, if it can tell them."""

    @classmethod
    def of(cls, stored: Contents) -> "Tree":
        """The tree that was stored so."""
        tree = cls(stored.state)
        tree.apply({kind: records.values() for kind, records in stored.records.items()})
        if not tree.themes.theme_of.keys() <= tree.semantics.keys():
            raise LookupError("A theme names a semantic that isn't there.")
        tree.changes.clear()
        tree.themes.districts.rest()
        return tree

    @property
    def scale(self) -> SimilarityScale:
        return self.topics.scale

    def nodes(self, kind: type) -> dict[int, Any]:
        name = TABLES[kind].name
        return getattr(self if hasattr(self, name) else self.log, name)

    def vectors(self, kind: type) -> VectorIndex | None:
        indexes = self.log.vectors, self.semantics.vectors, self.category_vectors
        return dict(zip((Passage, Semantic, Category), indexes, strict=True)).get(kind)

    def apply(self, records: Records) -> None:
        """Add nodes as they are, each after those that it names."""
        listed = {kind: list(records.get(kind, ())) for kind in TABLES}
        nodes = {kind: [record.node for record in own] for kind, own in listed.items()}

        def vectors(kind: type) -> list[Any]:
            return [record.vector for record in listed[kind]]

        for message in nodes[Message]:
            self.log.add_message(message)
        for tombstone in nodes[Tombstone]:
            self.log.add_tombstone(tombstone)
        self.log.add_passages(nodes[Passage], vectors(Passage))
        for episode in nodes[Episode]:
            self.log.put_episode(episode)
        self.semantics.add(nodes[Semantic], vectors(Semantic))
        for theme in nodes[Theme]:
            self.themes.put(theme)
        for record in (*nodes[Category], *nodes[Policy], *nodes[Branch]):
            self.put(record)
        self.category_vectors.put([each.key for each in nodes[Category]], vectors(Category))

    def put(self, record: Category | Policy | Branch) -> None:
        self.nodes(type(record))[record.key] = record
        self.changes.touched[type(record)].add(record.key)

    def remove(self, record: Category | Policy | Branch) -> None:
        del self.nodes(type(record))[record.key]
        self.changes.erases = True
        self.changes.touched[type(record)].add(record.key)

    def remove_semantic(self, key: int) -> None:
        self.log.touch_episode(self.semantics.remove(key).span.message)
        self.themes.detach(key)

    def take_change(self) -> Contents:
        """All that has changed since the tree was loaded or this was last called."""
        changes = self.changes
        state = {
            "spread": list(self.scale),
            "growth": list(map(_AS_ROW, self.themes.growth)),
            "counts": dict(self.counts),
            "last_keys": dict(self.last_keys),
        }
        records = {
            kind: self._records(kind, keys) for kind, keys in changes.touched.items() if keys
        }
        change = Contents(state, records, changes.operations, changes.erases)
        self.memo.expire(changes.removes)
        self.themes.districts.rest(changes.removes)
        self.topics.clear()
        changes.clear()
        return change

    def _records(self, kind: type, keys: set[int]) -> dict[int, Record | None]:
        nodes, index = self.nodes(kind), self.vectors(kind)
        return {
            key: Record(nodes[key], index.stored(key) if index else None) if key in nodes else None
            for key in sorted(keys)
        }


def as_records(nodes: Nodes, *kinds: type) -> Records:
    """For `Tree.apply`: the nodes of these classes, which have no vectors, in the order of keys."""
    return {kind: [Record(node) for _, node in sorted(nodes[kind].items())] for kind in kinds}
