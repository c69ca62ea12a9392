"""An exact index of unit vectors that takes adds and deletes one at a time."""

from collections.abc import Iterable, Sequence

import numpy as np

# Below this many comparisons a matrix product is faster, and faiss needn't be imported.
_FAISS_FROM = 2_000_000


def top_k(scores: np.ndarray, k: int) -> np.ndarray:
    """The positions of the k highest scores along the last axis, best first."""
    if k >= scores.shape[-1]:
        return np.argsort(-scores, axis=-1, kind="stable")
    best = np.sort(np.argpartition(-scores, k, axis=-1)[..., :k], axis=-1)
    order = np.argsort(-np.take_along_axis(scores, best, -1), axis=-1, kind="stable")
    return np.take_along_axis(best, order, -1)


class VectorIndex:
    def __init__(self) -> None:
        self._rows: dict[int, int] = {}
        # Parallel arrays with spare room at the end. A subclass may add its own.
        self._columns: dict[str, np.ndarray] = {
            "key": np.empty(0, np.int64),
            "vector": np.empty((0, 0), np.float32),
        }

    def __len__(self) -> int:
        return len(self._rows)

    def __contains__(self, key: int) -> bool:
        return key in self._rows

    @property
    def keys(self) -> np.ndarray:
        return self.column("key")

    @property
    def matrix(self) -> np.ndarray:
        return self.column("vector")

    def column(self, name: str) -> np.ndarray:
        return self._columns[name][: len(self)]

    def rows(self, keys: Iterable[int]) -> list[int]:
        return [self._rows[key] for key in keys]

    def vectors(self, keys: Iterable[int]) -> np.ndarray:
        return self.matrix[self.rows(keys)]

    def put(self, keys: Sequence[int], vectors: np.ndarray) -> None:
        """Add the keys, or give them new vectors."""
        if not len(keys):
            return
        if not self._rows:
            self._columns["vector"] = np.zeros((len(self._columns["key"]), vectors.shape[1]), "f4")
        rows = [self._rows.setdefault(key, len(self._rows)) for key in keys]
        if len(self) > len(self._columns["key"]):
            for name, old in self._columns.items():
                self._columns[name] = np.zeros((len(self) * 5 // 4, *old.shape[1:]), old.dtype)
                self._columns[name][: len(old)] = old
        self._columns["key"][rows] = keys
        self._columns["vector"][rows] = vectors

    def remove(self, key: int) -> None:
        row = self._rows.pop(key)
        last = len(self)
        if row != last:
            self._rows[int(self._columns["key"][last])] = row
        for column in self._columns.values():
            column[row] = column[last]
            column[last] = 0

    def search(self, queries: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """For each query the keys and cosines of up to k nearest vectors, best first."""
        k = min(k, len(self))
        if k == 0:
            return np.empty((len(queries), 0), np.int64), np.empty((len(queries), 0), np.float32)
        if len(queries) * len(self) >= _FAISS_FROM:
            import faiss  # late: its OpenMP runtime clashes with torch's on macOS

            cosines, rows = faiss.knn(queries, self.matrix, k, faiss.METRIC_INNER_PRODUCT)
            return self.keys[rows], cosines
        cosines = queries @ self.matrix.T
        rows = top_k(cosines, k)
        return self.keys[rows], np.take_along_axis(cosines, rows, -1)
