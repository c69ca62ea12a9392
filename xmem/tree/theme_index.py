"""The top level: themes, and the partition of the semantics that they are or would become."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from xmem.nodes import Growth, Theme
from xmem.tree.by_key import KeyMap, homes
from xmem.tree.changes import Changes, LastKeys
from xmem.tree.districts import Districts, centres
from xmem.tree.semantic_graph import SemanticGraph
from xmem.tree.table import Column, Table
from xmem.tree.topics import Topics

_MOVED = Column(("moved",), bool, bool)


class Move(NamedTuple):
    """A split or a merge: the semantics of the `old` themes are regrouped into `parts`."""

    old: tuple[int, ...]
    parts: tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class Partition:
    """Themes as an objective sees them. Each array has a row for each theme.

    Attributes:
        sizes: How many semantics it has.
        cohesions: The mean cosine of its semantics' topic vectors to its centroid.
        nearest: The cosine of its centroid to the nearest other, or -inf if it is the only one.
    """

    sizes: np.ndarray
    cohesions: np.ndarray
    nearest: np.ndarray
    _centroids: Callable[[], np.ndarray] = field(repr=False)

    @cached_property
    def centroids(self) -> np.ndarray:
        """As unit vectors."""
        return self._centroids()


class ThemeIndex(Table[Theme]):
    """Each theme by its key. Change it only through its own methods."""

    def __init__(
        self, semantics: SemanticGraph, topics: Topics, changes: Changes, last_keys: LastKeys
    ) -> None:
        super().__init__(Theme, changes)
        self._semantics, self._last_keys = semantics, last_keys
        self.topics = topics
        self.grown: list[int] = []
        """The themes that have gained semantics, and are yet to be held to the cap."""
        self.growth: list[Growth] = []

    @cached_property
    def theme_of(self) -> KeyMap:
        """Of each current semantic."""
        return homes(*self.mapped(tuple, "semantics"))

    @cached_property
    def districts(self) -> Districts:
        keys, sizes = self.mapped(len, "semantics")
        numbers = self.mapped(int, "district")[1]
        return Districts(self, self.topics, zip(keys.tolist(), numbers, sizes, strict=True))

    def rest(self, after_removal: bool) -> None:
        """At the end of a write."""
        self.topics.clear()
        self.grown.clear()
        if "districts" in vars(self):
            self.districts.rest(after_removal)

    def put(self, theme: Theme) -> None:
        """A theme with no semantics is removed. Its label stays until the write describes it."""
        self.districts.note(self.get(theme.key), theme if theme.semantics else None)
        self.theme_of.put(theme.semantics, theme.key)
        if theme.semantics:
            self[theme.key] = theme
        else:
            del self[theme.key]

    def attach(self, semantic: int, key: int | None, district: int) -> None:
        """Add a semantic to the theme with this key, or to a new one in the district."""
        theme = self[key] if key else Theme(self._last_keys.new(Theme), (), district=district)
        self.put(replace(theme, semantics=(*theme.semantics, semantic)))
        self.grown.append(theme.key)

    def detach(self, semantic: int) -> None:
        """Take a semantic out of its theme, if it has one."""
        if key := self.theme_of.pop(semantic, None):
            theme, row = self[key], self._semantics.get(semantic)
            kept = tuple(each for each in theme.semantics if each != semantic)
            # An LLM's label may say what no longer holds.
            naming = None if row and row.superseded_by else theme.naming
            self.put(replace(theme, semantics=kept, naming=naming))

    def remove_all(self) -> None:
        for theme in list(self.values()):
            self.put(replace(theme, semantics=()))
        self.theme_of = KeyMap()
        self.growth = []

    def unname(self, messages: set[int]) -> None:
        """Take back the labels that an LLM wrote with any of these messages in sight."""
        for theme in map(self.__getitem__, self.having("naming")):
            if theme.naming and not messages.isdisjoint(theme.naming.seen):
                self.put(replace(theme, naming=None))

    def partition(self) -> Partition:
        """All themes as they are. A theme's nearest is that of its district."""
        districts = list(self.districts)
        columns = zip(*((d.sizes, d.cohesions, d.nearest) for d in districts), strict=True)
        sizes, cohesions, nearest = map(np.concatenate, columns)
        return Partition(
            sizes, cohesions, nearest, lambda: np.vstack([d.centroids for d in districts])
        )

    def after(self, move: Move) -> Partition:
        """The move's district as it would be afterwards. Only the new centroids are compared."""
        district = self.districts[self[move.old[0]].district]
        old = [district.rows[key] for key in move.old]
        kept = np.ones(len(district.rows), bool)
        kept[old] = False
        vectors = map(self.topics.vectors, move.parts)
        new, cohesions = centres(np.array([each.sum(axis=0) / len(each) for each in vectors]))
        across = np.array([district.centroids @ each for each in new])[:, kept]
        among = new @ new.T
        among.flat[:: len(new) + 1] = -np.inf
        staying = district.nearest.copy()
        lost = district.cosines[old].max(axis=0) >= staying
        staying[lost] = np.where(kept, district.cosines[lost], -np.inf).max(axis=1)
        nearest = (
            np.maximum(staying[kept], across.max(axis=0)),
            np.concatenate([across, among], axis=1).max(axis=1),
        )
        return Partition(
            np.concatenate([district.sizes[kept], [len(part) for part in move.parts]]),
            np.concatenate([district.cohesions[kept], cohesions]),
            np.concatenate(nearest),
            lambda: np.vstack([district.centroids[kept], new]),
        )

    def apply(self, move: Move) -> None:
        """The largest part keeps the first old theme's key, so that few semantics change theme."""
        parts, first = sorted(move.parts, key=len, reverse=True), self[move.old[0]]
        new = (Theme(self._last_keys.new(Theme), (), district=first.district) for _ in parts[1:])
        themes = [first, *new]
        for theme, part in zip(themes, parts, strict=True):
            for row in map(self._semantics.__getitem__, part):
                if self.theme_of[row.key] != theme.key and not row.moved:
                    self._semantics.put(replace(row, moved=True))
            self.put(replace(theme, semantics=part))
        for key in move.old[1:]:
            self.put(Theme(key, ()))
        self.grown += [theme.key for theme in reversed(themes)]

    def reassigned(self) -> float:
        """The share of the semantics that a split or merge has put in another theme."""
        return float(self._semantics.array(_MOVED)[self.theme_of.all_keys].mean())
