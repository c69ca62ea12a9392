"""How much a fact tells of who its speaker is: about 2 for a job or an allergy, 0 for an errand.

It is a ridge regression from a fact's vector, fitted to the model-written examples in salience.txt.
The fit is made at first use, with the vault's own embedder, and so works with any.
"""

from importlib.resources import files

import numpy as np

from xmem.models.embedder import Embedder, unit_vectors
from xmem.tree.message_log import UNNAMED
from xmem.tree.vectors import VectorIndex

_PENALTY = 2.0  # times the examples' variance, since embedders spread differently
_fitted: dict[tuple[str, int], tuple[np.ndarray, float]] = {}


def salience(index: VectorIndex, embedder: Embedder) -> np.ndarray:
    """For each of the keys of an index that isn't empty."""
    key = embedder.name, len(index.stored(index.keys[0]))
    if key not in _fitted:
        _fitted[key] = _fit(embedder)
    weights, bias = _fitted[key]
    length = np.linalg.norm(weights) or 1
    return index.cosines(weights[None] / length)[0] * length + bias


def _fit(embedder: Embedder) -> tuple[np.ndarray, float]:
    lines = (files(__package__) / "salience.txt").read_text("utf-8").splitlines()
    scores = np.array([int(line[0]) for line in lines])
    vectors = unit_vectors(embedder, [f"{UNNAMED}: {line[2:]}" for line in lines], "passage")
    centred = vectors - (centre := vectors.mean(axis=0))
    products = centred @ centred.T
    ridge = (_PENALTY * products.diagonal().mean() or 1) * np.eye(len(lines))
    weights = centred.T @ np.linalg.solve(products + ridge, scores - scores.mean())
    return weights.astype(np.float32), float(scores.mean() - centre @ weights)
