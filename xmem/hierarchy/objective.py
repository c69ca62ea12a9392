"""The objective f that ranks splits and merges.

f        = Sparsity + Sem
Sparsity = N^2 / (K * sum_k n_k^2)
Sem      = mean_k cohesion_k * g(s_k)
g(s)     = exp(-(s - m)^2 / (2 sigma^2)),  m = median(s),  sigma = median|s - m| + eps
"""

from typing import NamedTuple

import numpy as np

EPS = 1e-6


class Score(NamedTuple):
    sparsity: float
    sem: float

    @property
    def f(self) -> float:
        return self.sparsity + self.sem


def objective(sizes: np.ndarray, cohesions: np.ndarray, nearest: np.ndarray) -> Score:
    """From each theme's size n_k, its cohesion, and its cosine s_k to the nearest theme."""
    sparsity = sizes.sum() ** 2 / (len(sizes) * (sizes**2).sum())
    return Score(float(sparsity), float((cohesions * bell(nearest)).mean()))


def bell(nearest: np.ndarray) -> np.ndarray:
    """g: near 1 for a theme that is as far from its neighbour as themes usually are."""
    if len(nearest) == 1:
        return np.ones(1)
    deviations = nearest.astype(np.float64) - np.median(nearest)
    sigma = np.median(np.abs(deviations)) + EPS
    return np.exp(-(deviations**2) / (2 * sigma**2))


def centre(members: np.ndarray) -> tuple[np.ndarray, float]:
    """A theme's unit centroid, and its cohesion: the members' mean cosine to that centroid."""
    mean = members.mean(axis=0)
    length = float(np.linalg.norm(mean))
    return mean / max(length, 1e-12), length
