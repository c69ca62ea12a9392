"""One space in memory: the four levels, and what users declared about them."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, MutableMapping
from dataclasses import fields
from operator import attrgetter
from types import MappingProxyType
from typing import Any

import numpy as np

from xmem.nodes import (
    KEY_BITS,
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
from xmem.storage.columns import Columns
from xmem.storage.rows import Change, Record, Stored
from xmem.storage.schema import TABLES
from xmem.text import keyword_ids
from xmem.tree.changes import Changes, LastKeys
from xmem.tree.memo import Memo
from xmem.tree.message_log import TIME, MessageLog
from xmem.tree.positions import Positions
from xmem.tree.scale import SimilarityScale
from xmem.tree.semantic_graph import SemanticGraph
from xmem.tree.table import SPAN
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
        self.changes, self.last_keys = Changes(), LastKeys()
        self.log = MessageLog(self.changes, self.last_keys)
        self.semantics = SemanticGraph(self.changes)
        self.topics = Topics(self.log, self.semantics, SimilarityScale())
        self.themes = ThemeIndex(self.semantics, self.topics, self.changes, self.last_keys)
        self.positions = Positions(self.log, self.semantics)
        self.categories: dict[int, Category] = {}
        self.category_vectors = VectorIndex()
        self.policies: dict[int, Policy] = {}
        self.counts: Counter[str] = Counter()
        """The LLM builder's calls, tokens and failures."""
        self.memo = Memo()
        self.outside: Callable[[Tree, type, np.ndarray, int], list[int] | None] | None = None
        """An outside index's k nearest passages or semantics, if it can tell them."""
        self.set_state(state)

    @classmethod
    def of(cls, stored: Stored) -> "Tree":
        """The tree that was stored so. It takes the columns for its own."""
        tree = cls(stored.state)
        own = {kind: stored.nodes.get(kind) or Columns(kind) for kind in TABLES}
        if any(each.keys.max(initial=0) >> KEY_BITS for each in own.values()):
            raise OverflowError("A key is too large.")
        tree.log.load(own.pop(Message), own.pop(Passage), own.pop(Episode))
        tree.semantics.load_with_indexes(own.pop(Semantic))
        tree.themes.load(own.pop(Theme))
        tree.apply({kind: records_of(kind, columns) for kind, columns in own.items()})
        tree.changes.clear()
        tree._check_references()
        return tree

    def set_state(self, state: Mapping[str, Any]) -> None:
        self.last_keys.clear()
        self.last_keys.update(state.get("last_keys", {}))
        self.topics.scale = SimilarityScale(*state.get("spread", ()))
        self.themes.growth = [Growth(*row) for row in state.get("growth", [])]
        self.counts = Counter(state.get("counts", {}))

    @property
    def scale(self) -> SimilarityScale:
        return self.topics.scale

    def nodes(self, kind: type) -> MutableMapping[int, Any]:
        name = TABLES[kind].name
        return getattr(self if hasattr(self, name) else self.log, name)

    def vectors(self, kind: type) -> VectorIndex | None:
        indexes = self.log.vectors, self.semantics.vectors, self.category_vectors
        return dict(zip((Passage, Semantic, Category), indexes, strict=True)).get(kind)

    def indexed(self, node: Any) -> str:
        """The text by whose keywords a node is found."""
        return self.log.quote(node.span) if type(node) is Passage else getattr(node, "text", "")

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

    def take_change(self) -> Change:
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
        change = Change(state, records, changes.operations, changes.erases)
        self.rest()
        return change

    def rest(self) -> None:
        """End a change: drop what it has outdated, and forget that it was made."""
        self.memo.expire(self.changes.removes)
        self.themes.rest(self.changes.removes)
        self.positions.note(self.changes)
        self.changes.clear()

    def _records(self, kind: type, keys: set[int]) -> dict[int, Record | None]:
        nodes, index = self.nodes(kind), self.vectors(kind)

        def record(node: Any) -> Record:
            vector = index.stored(node.key) if index else None
            return Record(node, vector, keyword_ids(self.indexed(node)))

        return {key: record(nodes[key]) if key in nodes else None for key in sorted(keys)}

    def _check_references(self) -> None:
        """What a read would trip over. `xmem check` looks at all the rest."""
        is_message = self.log.messages.array(TIME) > -np.inf
        log, graph = self.log, self.semantics
        for table, index in ((log.passages, log.vectors), (graph, graph.vectors)):
            messages = table.array(SPAN)[index.keys, 0]
            if not (is_message[messages].all() and self.log.episode_of.at(messages).all()):
                raise LookupError("A span is of a message that isn't there, or has no episode.")
        self.semantics.vectors.rows(self.themes.theme_of.all_keys)


def records_of(kind: type, columns: Columns) -> list[Record]:
    nodes = list(map(columns.node, columns.keys.tolist()))
    vectors = columns.take_vectors() if "vector" in TABLES[kind].c else [None] * len(nodes)
    return list(map(Record, nodes, vectors))


def as_records(nodes: Nodes, *kinds: type) -> Records:
    """For `Tree.apply`: the nodes of these classes, which have no vectors, in the order of keys."""
    return {kind: [Record(node) for _, node in sorted(nodes[kind].items())] for kind in kinds}
