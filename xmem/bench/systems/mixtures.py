"""RAPTOR's soft clusters: Gaussian mixtures on reduced vectors, their sizes chosen by BIC."""

import warnings

import numpy as np
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

DIMENSIONS = 10
THRESHOLD = 0.1
"""A row is in every cluster that it belongs to with more than this probability."""
# The authors try every count below 50, which takes several times as long.
_COUNTS = (1, 2, 3, 4, 6, 8, 11, 16, 23, 32, 49)


def soft_clusters(vectors: np.ndarray, sizes: np.ndarray, limit: int, seed: int) -> list[list[int]]:
    """The rows of each cluster: global ones, then local ones within each.

    A cluster whose `sizes` add up to more than `limit` is divided again.
    """

    def divided(rows: np.ndarray, least: int = 1) -> list[np.ndarray]:
        return [rows[members] for members in _components(vectors[rows], least, seed)]

    waiting = [local for rows in divided(np.arange(len(vectors))) for local in divided(rows)]
    found = set()
    while waiting:
        rows = waiting.pop()
        if len(rows) == 1 or sizes[rows].sum() <= limit:
            found.add(tuple(rows.tolist()))
        else:
            parts = divided(rows, least=2)
            waiting += parts if max(map(len, parts)) < len(rows) else np.array_split(rows, 2)
    return [list(rows) for rows in sorted(found)]


def _components(vectors: np.ndarray, least: int, seed: int) -> list[np.ndarray]:
    # With fewer points than this to a component its covariance is singular, and BIC prefers that.
    most = len(np.unique(vectors, axis=0)) // (DIMENSIONS + 1)
    if most < 2:
        return [np.arange(len(vectors))]
    reducer = PCA(min(DIMENSIONS, vectors.shape[1]), random_state=seed)
    points = reducer.fit_transform(vectors.astype(np.float64))
    counts = [count for count in _COUNTS if least <= count <= most]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fits = [GaussianMixture(count, random_state=seed).fit(points) for count in counts]
    chances = min(fits, key=lambda fit: fit.bic(points)).predict_proba(points)
    belongs = (chances > THRESHOLD) | (chances == chances.max(axis=1, keepdims=True))
    return [np.flatnonzero(column) for column in belongs.T if column.any()]
