"""An approximate index of many vectors, which names the few that are worth an exact cosine."""

import sys

import numpy as np

from xmem.tree.by_key import KeyMap, Keys, with_room

_DEEPER = 6


def is_possible(dimensions: int) -> bool:
    # On macOS faiss and torch each bring an OpenMP runtime, and a process with both crashes.
    return dimensions % 2 == 0 and sys.platform != "darwin"


class ApproximateIndex:
    """FAISS's product quantiser with fast scan, at 4 bits for each pair of dimensions.

    It needs no graph and no clusters, so an add is one more code. FAISS would move all codes for a
    delete, so a deleted one only loses its key.
    """

    def __init__(self, sample: np.ndarray) -> None:
        import faiss

        size = sample.shape[1]
        self._centre = sample.mean(axis=0)  # it adds the same to all of a query's products
        self._index = faiss.IndexPQFastScan(size, size // 2, 4, faiss.METRIC_INNER_PRODUCT)
        self._index.pq.cp.min_points_per_centroid = 1  # or it prints a warning
        self._index.train(sample - self._centre)
        self._keys, self._places = np.zeros(0, np.int64), KeyMap()

    @property
    def is_worn(self) -> bool:
        """Whether so many codes were deleted that they crowd out the others."""
        return len(self._places) < 0.8 * self._index.ntotal

    def add(self, keys: Keys, vectors: np.ndarray) -> None:
        start = self._index.ntotal
        self._index.add(vectors - self._centre)
        self._keys = with_room(self._keys, self._index.ntotal)
        self._keys[start : self._index.ntotal] = keys
        self._places.put(keys, np.arange(start, self._index.ntotal) + 1)

    def remove(self, key: int) -> None:
        self._keys[self._places.pop(key) - 1] = -1

    def shortlist(self, query: np.ndarray, k: int) -> np.ndarray:
        """Keys among which nearly all of the k nearest are."""
        places = self._index.search(query[None].astype(np.float32), _DEEPER * k)[1][0]
        keys = self._keys[places[places >= 0]]
        return keys[keys >= 0]
