"""The themes' centroids. Upkeep works within one *district*, so its cost doesn't grow with a space.

A small space is one district. Everything here follows from the themes, and is made when needed.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain

import numpy as np

from xmem.nodes import Theme
from xmem.tree.by_key import with_room
from xmem.tree.topics import Topics
from xmem.tree.vectors import run_sums

_KEPT_BUILT = 64  # about 1 MB each


class District:
    """All that the objective needs, as arrays with a row for each theme."""

    def __init__(self, keys: Sequence[int], sizes: np.ndarray, means: np.ndarray) -> None:
        self.rows = {key: row for row, key in enumerate(keys)}
        self._keys, self._sizes = np.array(keys, np.int64), sizes
        self._centroids, self._cohesions = centres(means)
        self._cosines = self._centroids @ self._centroids.T
        np.fill_diagonal(self._cosines, -np.inf)
        self._nearest: np.ndarray | None = None
        self._cut()

    @property
    def nearest(self) -> np.ndarray:
        """Each theme's cosine to the nearest other."""
        if self._nearest is None:
            self._nearest = self.cosines.max(axis=1)
        return self._nearest

    def put(self, key: int, size: int, mean: np.ndarray) -> None:
        row = self.rows.setdefault(key, len(self.rows))
        if row == len(self._keys):
            self._keys, self._sizes, self._centroids, self._cohesions = (
                with_room(each, row + 1) for each in self._columns
            )
            self._cosines = np.pad(self._cosines, (0, len(self._keys) - row))
        self._keys[row], self._sizes[row] = key, size
        self._centroids[row], self._cohesions[row] = centres(mean)
        self._cut()
        self._relate(row, self.centroids @ self.centroids[row])

    def remove(self, key: int) -> None:
        row = self.rows.pop(key)
        last = len(self.rows)
        for column in self._columns:
            column[row] = column[last]
            column[last] = 0
        self._cut()
        if row != last:
            self.rows[int(self.keys[row])] = row
            self._relate(row, self._cosines[last, :last])

    @property
    def _columns(self) -> tuple[np.ndarray, ...]:
        return self._keys, self._sizes, self._centroids, self._cohesions

    def _cut(self) -> None:
        """The arrays have spare room at their ends."""
        count = len(self.rows)
        self.keys, self.sizes, self.centroids, self.cohesions = (c[:count] for c in self._columns)
        self.cosines = self._cosines[:count, :count]
        self._nearest = None

    def _relate(self, row: int, cosines: np.ndarray) -> None:
        self.cosines[row] = self.cosines[:, row] = cosines
        self.cosines[row, row] = -np.inf


class Districts:
    def __init__(
        self, themes: Mapping[int, Theme], topics: Topics, held: Iterable[tuple[int, int, int]]
    ) -> None:
        """`held` has the key, the district and the size of each of the themes."""
        self._themes, self._topics = themes, topics
        self.members: dict[int, set[int]] = {}
        """The themes of each district."""
        self.semantics = Counter[int]()
        """How many each district has."""
        self.singles = Counter[int]()
        """How many of each district's themes have one semantic."""
        self.changed: set[int] = set()
        """Districts whose bounds are yet to be checked."""
        self._built: dict[int, District] = {}
        # The themes that these are behind on.
        self._behind: dict[int, set[int]] = defaultdict(set)
        for each in held:
            self._enter(*each)

    def note(self, old: Theme | None, new: Theme | None) -> None:
        if old and new and (old.semantics, old.district) == (new.semantics, new.district):
            return
        if old:
            self.members[old.district].remove(old.key)
            self.semantics[old.district] -= len(old.semantics)
            self.singles[old.district] -= len(old.semantics) == 1
        if new:
            self._enter(new.key, new.district, len(new.semantics))
        for theme in filter(None, (old, new)):
            self.changed.add(theme.district)
            if theme.district in self._built:
                self._behind[theme.district].add(theme.key)
        if old and not self.members[old.district]:
            del self.members[old.district]
            self._unbuild(old.district)

    def __getitem__(self, number: int) -> District:
        district = self._built.pop(number) if number in self._built else self._build(number)
        self._built[number] = district  # the last one used comes last
        for key in sorted(self._behind.pop(number, ())):
            if key in self.members[number]:
                vectors = self._topics.vectors(self._themes[key].semantics)
                district.put(key, len(vectors), vectors.sum(axis=0) / len(vectors))
            elif key in district.rows:
                district.remove(key)
        return district

    def __iter__(self) -> Iterator[District]:
        for number in sorted(self.members):
            yield self[number] if number in self._built else self._build(number)

    def rest(self, after_removal: bool = False) -> None:
        """Between writes only the districts that were used last stay in memory.

        What was removed has had a part in other semantics' topic vectors, so then none does.
        """
        self.changed.clear()
        built = list(self._built)
        for number in built if after_removal else built[:-_KEPT_BUILT]:
            self._unbuild(number)

    def _enter(self, key: int, number: int, size: int) -> None:
        self.semantics[number] += size
        self.singles[number] += size == 1
        self.members.setdefault(number, set()).add(key)

    def _build(self, number: int) -> District:
        keys = sorted(self.members[number])
        return District(keys, *self._means(keys))

    def _unbuild(self, number: int) -> None:
        self._built.pop(number, None)
        self._behind.pop(number, None)

    def _means(self, keys: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """Each theme's size, and the mean of its vectors."""
        groups = [self._themes[key].semantics for key in keys]
        sizes = np.array([len(group) for group in groups])
        vectors = self._topics.vectors(chain.from_iterable(groups))
        return sizes, run_sums(vectors, sizes) / sizes[:, None].astype(np.float32)


def centres(means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From themes' mean vectors, the unit centroids and the members' mean cosines to those."""
    lengths = np.sqrt(np.vecdot(means, means))
    return means / np.maximum(lengths, 1e-12)[..., None], lengths
