"""An index of unit vectors, in half precision, that takes adds and deletes one at a time."""

import sys
from collections.abc import Iterable, Iterator, Sequence

import numkong
import numpy as np

from xmem.cores import on_cores
from xmem.tree.approximate import ApproximateIndex, is_possible
from xmem.tree.by_key import KeyMap, Keys, with_room

Vectors = Sequence[np.ndarray] | np.ndarray
Shortlist = tuple[np.ndarray, np.ndarray]
"""Rows of an index, and their cosines to one vector."""

TIE = 1e-4
"""Cosines this close count as equal, as a product's last digits depend on its shape."""
# Below this many comparisons a matrix product is faster, and faiss needn't be imported.
_FAISS_FROM = 4_000_000
_QUERIES = 1024
_ROWS = 16384
_SPARE = 8
APPROXIMATE_FROM = 8192
# To build the approximate index costs many scans, which a single command would never win back.
_EXACT_SCANS = 16
_SAMPLE = 1024


def top_k(scores: np.ndarray, k: int) -> np.ndarray:
    """The positions of the k highest scores along the last axis, best first."""
    if k >= scores.shape[-1]:
        return np.argsort(-scores, axis=-1, kind="stable")
    best = np.sort(np.argpartition(-scores, k, axis=-1)[..., :k], axis=-1)
    order = np.argsort(-np.take_along_axis(scores, best, -1), axis=-1, kind="stable")
    return np.take_along_axis(best, order, -1)


def run_sums(vectors: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The sum of each run of rows, none of them empty. Several times faster than `reduceat`."""
    starts = sizes.cumsum() - sizes
    sums = vectors[starts]
    for nth in range(1, sizes.max()):
        longer = np.flatnonzero(sizes > nth)
        sums[longer] += vectors[starts[longer] + nth]
    return sums


class VectorIndex:
    """It may start with these keys and their vectors, which it then owns."""

    def __init__(self, keys: Keys = (), vectors: np.ndarray | None = None) -> None:
        self._keys = np.array(keys, np.int64)
        self._rows = KeyMap(self._keys, np.arange(len(keys)) + 1)  # counted from 1
        self._vectors = np.empty((0, 0), np.float16) if vectors is None else vectors
        self._approximate: ApproximateIndex | None = None
        self._scans = 0

    def __len__(self) -> int:
        return len(self._rows)

    def __contains__(self, key: int) -> bool:
        return key in self._rows

    @property
    def keys(self) -> np.ndarray:
        return self._keys[: len(self)]

    @property
    def dimensions(self) -> int | None:
        return self._vectors.shape[1] if self._rows else None

    def rows(self, keys: Iterable[int]) -> np.ndarray:
        keys = keys if isinstance(keys, np.ndarray) else list(keys)
        if not (rows := self._rows.at(keys)).all():
            raise KeyError(keys[rows.argmin()])
        return rows - 1

    def stored(self, key: int) -> np.ndarray:
        """A vector as it is held. It is a view, which the next change may overwrite."""
        return self._vectors[self._rows[key] - 1]

    def vectors(self, keys: Iterable[int]) -> np.ndarray:
        return _widened(self._vectors.take(self.rows(keys), axis=0))

    def put(self, keys: Keys, vectors: Vectors) -> None:
        """Add the keys, which are distinct, or give them new vectors."""
        if not len(keys := np.asarray(keys, int)):
            return
        if not self._rows:
            self._vectors = np.empty((0, len(vectors[0])), np.float16)
        if len(new := keys[self._rows.at(keys) == 0]) < len(keys):
            self._approximate = None
        self._rows.put(new, np.arange(len(self), len(self) + len(new)) + 1)
        self._keys = with_room(self._keys, len(self))
        self._vectors = with_room(self._vectors, len(self))
        self._keys[rows := self.rows(keys)] = keys
        for at in range(0, len(rows), _ROWS):  # so that a list is never stacked whole
            self._vectors[rows[at : at + _ROWS]] = vectors[at : at + _ROWS]
        self._quantise(new)

    def remove(self, key: int) -> None:
        row = self._rows.pop(key) - 1
        last = len(self)
        if row != last:
            self._rows[self._keys.item(last)] = row + 1
        for column in (self._keys, self._vectors):
            column[row] = column[last]
            column[last] = 0
        if self._approximate:
            self._approximate.remove(key)
            if self._approximate.is_worn:
                self._approximate, self._scans = None, 0

    def cosines(self, queries: np.ndarray) -> np.ndarray:
        """Of each query (row) to each key (column)."""
        return _products(queries, self._vectors[: len(self)])

    def search(self, queries: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """For each query the keys and cosines of up to k nearest vectors, best first."""
        cosines = self.cosines(queries)
        rows = top_k(cosines, k)
        return self.keys[rows], np.take_along_axis(cosines, rows, -1)

    def nearest(self, query: np.ndarray, k: int, among: np.ndarray | None = None) -> np.ndarray:
        """Up to k keys, best first. `among` marks, by key, those that may be given.

        A large index that is searched often scores only an approximate shortlist exactly.
        """
        keys = self.keys if among is None else self.keys[among[self.keys]]
        if len(keys) >= max(APPROXIMATE_FROM, len(self) * 0.8) and (index := self._quantised()):
            shortlist = index.shortlist(query, k)
            shortlist = shortlist if among is None else shortlist[among[shortlist]]
            keys = np.sort(shortlist) if 2 * k <= len(shortlist) < len(self) else keys
        if 4 * len(keys) < len(self):
            cosines = _products(query[None], self._vectors.take(self.rows(keys), axis=0))[0]
        else:
            cosines = self.cosines(query[None])[0]
            cosines = cosines if len(keys) == len(self) else cosines[self.rows(keys)]
        return keys[top_k(cosines, k)]

    def edges(self, keys: Sequence[int], k: int) -> np.ndarray:
        """The kNN graph among the keys: [i, u] is their cosine if u is one of i's k nearest."""
        if not len(keys):
            return np.empty((0, 0))
        cosines, rows = self.cosines(self.vectors(keys)), self.rows(keys)
        cosines[range(len(rows)), rows] = -np.inf
        among, cut = cosines[:, rows], max(len(self) - k, 0)
        cosines.partition(cut)
        return np.where(among >= cosines[:, [cut]], among.clip(0), 0)

    def shortlists(self, keys: Sequence[int], among: np.ndarray, k: int) -> Iterator[Shortlist]:
        """For each key its k nearest, and all that tie with those.

        They come from the rows that `among` marks, and from the keys before it.
        """
        among = among.copy()
        among[self.rows(keys)] = False
        for start in range(0, len(keys), _QUERIES):
            own = self.rows(keys[start : start + _QUERIES])
            queries, older = _widened(self._vectors[own]), np.flatnonzero(among)
            inner = queries @ queries.T
            for at, (rows, cosines) in enumerate(self._nearest(queries, older, k)):
                rows, cosines = np.append(rows, own[:at]), np.append(cosines, inner[at, :at])
                least = np.partition(cosines, -k)[-k] - TIE if len(rows) > k else -np.inf
                kept = np.flatnonzero(cosines >= least)
                yield rows[kept], cosines[kept]
            among[own] = True

    def _quantised(self) -> ApproximateIndex | None:
        self._scans += 1
        is_due = self._scans > _EXACT_SCANS and is_possible(self._vectors.shape[1])
        if is_due and not self._approximate:
            sample = self._vectors[: len(self) : len(self) // _SAMPLE + 1]
            self._approximate = ApproximateIndex(sample.astype(np.float32))
            self._quantise(self.keys)
        return self._approximate

    def _quantise(self, keys: np.ndarray) -> None:
        if self._approximate:
            for some in np.array_split(keys, len(keys) // _QUERIES + 1):
                self._approximate.add(some, self.vectors(some))

    def _nearest(self, queries: np.ndarray, rows: np.ndarray, k: int) -> Iterator[Shortlist]:
        comparisons = len(queries) * len(self)
        if len(rows) <= k + _SPARE:
            yield from ((rows, cosines) for cosines in _products(queries, self._vectors[rows]))
        # On macOS faiss and torch each bring an OpenMP runtime, and a process with both crashes.
        elif comparisons < _FAISS_FROM or sys.platform == "darwin":
            for some in np.array_split(queries, comparisons // _FAISS_FROM + 1):
                yield from ((rows, cosines[rows]) for cosines in self.cosines(some))
        else:
            for query, (near, cosines) in zip(queries, self._knn(queries, rows, k), strict=True):
                may_tie = cosines[-1] >= cosines[k - 1] - TIE
                yield (rows, self.cosines(query[None])[0, rows]) if may_tie else (near, cosines)

    def _knn(self, queries: np.ndarray, rows: np.ndarray, k: int) -> Iterator[Shortlist]:
        import faiss

        best = faiss.ResultHeap(len(queries), k + _SPARE, keep_max=True)
        for part in np.array_split(rows, len(rows) // _ROWS + 1):
            vectors = _widened(self._vectors[part])
            cosines, found = faiss.knn(queries, vectors, k + _SPARE, faiss.METRIC_INNER_PRODUCT)
            best.add_result(cosines, part[found])
        best.finalize()
        return zip(best.I, best.D, strict=True)


def _products(queries: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    products = np.empty((len(queries), len(vectors)), np.float32)
    if not products.size:
        return products
    packed = numkong.dots_pack(np.ascontiguousarray(queries, np.float16))

    def fill(start: int) -> None:
        rows = slice(start, start + _ROWS)
        products[:, rows] = np.asarray(numkong.dots_packed(vectors[rows], packed)).T

    on_cores(fill, range(0, len(vectors), _ROWS))
    return products


def _widened(vectors: np.ndarray) -> np.ndarray:
    """Several times faster than numpy's own cast."""
    return np.asarray(numkong.astype(vectors, "float32")) if vectors.size else vectors.astype("f4")
