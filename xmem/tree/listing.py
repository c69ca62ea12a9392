"""What a listing holds, and in which order. Only the items of the page asked for are built."""

from dataclasses import dataclass
from datetime import datetime
from itertools import compress

import numpy as np

from xmem.nodes import Level
from xmem.results import Item
from xmem.tree import items
from xmem.tree.items import within
from xmem.tree.semantic_graph import MAY_END, SAME_AS, SUPERSEDED_BY
from xmem.tree.tree import Tree
from xmem.where import Conditions


@dataclass(frozen=True)
class Listing:
    level: Level
    history: bool = False
    as_of: datetime | None = None
    now: datetime | None = None
    where: Conditions | None = None

    def keys(self, tree: Tree, of: str | None = None) -> list[int]:
        """In the order stored. Semantics are those that are current, or that held at `as_of`."""
        keys = items.in_order(tree, self.level)
        if of is not None:
            keys = list(filter(self._related(tree, of).__contains__, keys))
        if where := self.where:
            said = np.flatnonzero(tree.log.meeting(where)).tolist()
            keys = list(filter(self._holding(tree, said).__contains__, keys))
        if self.level != "semantic":
            return keys
        graph, now = tree.semantics, self._now(tree)
        keys = list(compress(keys, graph.array(SAME_AS)[keys] == 0))
        if self.as_of:
            return [key for key in keys if graph.held_at(key, self.as_of)]
        if self.history:
            return keys
        holds = (graph.array(SUPERSEDED_BY) == 0) & ~graph.array(MAY_END)
        return [key for key in keys if holds[key] or graph.is_listed(key, now)]

    def built(self, tree: Tree, keys: list[int]) -> list[Item]:
        now = self._now(tree)
        return [items.item(tree, self.level, key, now) for key in keys]

    def _now(self, tree: Tree) -> datetime:
        return self.now or self.as_of or tree.log.now()

    def _related(self, tree: Tree, item_id: str) -> set[int | None]:
        if self.level in ("semantic", "theme"):
            facts = within(tree, item_id)
            return set(map(tree.themes.theme_of.get, facts) if self.level == "theme" else facts)
        said = [
            tree.log.key_of[id] for id in items.item(tree, *items.locate(tree, item_id)).sources
        ]
        return self._holding(tree, said)

    def _holding(self, tree: Tree, said: list[int]) -> set[int | None]:
        """The nodes that stand on any of these messages."""
        if self.level in ("message", "episode"):
            return set(map(tree.log.episode_of.get, said) if self.level == "episode" else said)
        graph = tree.semantics
        facts = [graph.canonical(key) for each in said for key in graph.by_message[each]]
        return set(map(tree.themes.theme_of.get, facts) if self.level == "theme" else facts)
