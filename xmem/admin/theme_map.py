"""A map of the themes, on which similar ones lie together and each has a cell of its own.

Only the themes that are shown get a centroid, so a map costs about the same in any memory.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from xmem.errors import InputError
from xmem.inputs import check_count
from xmem.models.embedder import normalised
from xmem.results import MappedTheme
from xmem.tree import items
from xmem.tree.tree import Tree

MOST_THEMES = 200
MOST_COLUMNS = 40
# A theme may be of any size if splitting is off.
_MOST_MEMBERS = 32
# Empty cells show where one group of themes ends.
_CELLS_PER_THEME = 1.3
_PERPLEXITY = 4

_Key = tuple[str, int]
"""The prefix of a space's ids, and a theme's key there."""


class Shown(NamedTuple):
    """All that a map takes from the tree for one theme. Laying it out needs no lock."""

    id: str
    label: str
    size: int
    holds: tuple[str, ...]
    centroid: np.ndarray


def check_size(limit: int, columns: int) -> None:
    for name, value, most in (("limit", limit, MOST_THEMES), ("columns", columns, MOST_COLUMNS)):
        check_count(name, value)
        if not 1 <= value <= most:
            raise InputError(f"{name} must be from 1 to {most}, not {value}.")


def chosen(trees: Mapping[str, Tree], around: Sequence[tuple[str, str]], limit: int) -> list[Shown]:
    """The themes of the items `around`, then the nearest to those, then the largest.

    An item is given as its space's prefix and its id there.
    """
    holds: dict[_Key, list[str]] = defaultdict(list)
    for prefix, local in dict.fromkeys(around):
        tree = trees[prefix]
        for key in dict.fromkeys(map(tree.themes.theme_of.get, items.within(tree, local))):
            if key:
                holds[prefix, key].append(prefix + local)
    centres = list(islice(holds, limit))
    ranked = dict.fromkeys(chain(centres, _nearest(trees, centres, limit), _largest(trees, limit)))
    shown = []
    for prefix, key in sorted(islice(ranked, limit)):
        tree = trees[prefix]
        theme = tree.themes[key]
        centroid = normalised(tree.topics.vectors(theme.semantics[:_MOST_MEMBERS]).mean(axis=0))
        held = tuple(holds.get((prefix, key), ()))
        shown.append(
            Shown(f"{prefix}theme:{key}", theme.label, len(theme.semantics), held, centroid)
        )
    for tree in trees.values():
        tree.topics.clear()  # a write that erases must not find vectors from before
    return shown


def laid_out(themes: Sequence[Shown], columns: int) -> list[MappedTheme]:
    """In reading order: t-SNE's points, each moved to a free cell with the least total movement."""
    from scipy.optimize import linear_sum_assignment

    if not themes:
        return []
    centroids = np.array([each.centroid for each in themes], np.float64)
    cells, points = _cells(len(themes), columns), _points(centroids)
    extent = cells.max(axis=0)
    if extent[1] > extent[0]:  # the longer side takes the axis along which they differ most
        points = points[:, ::-1]
    points = (points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-9) * extent
    places = cells[linear_sum_assignment(((points[:, None] - cells) ** 2).sum(axis=2))[1]]
    rows = np.unique(places[:, 1], return_inverse=True)[1]  # no row stays empty
    cosines = centroids @ centroids.T
    np.fill_diagonal(cosines, -np.inf)
    nearest = [themes[at].id if len(themes) > 1 else None for at in cosines.argmax(axis=1)]
    mapped = [
        MappedTheme(each.id, each.label, each.size, float(x), int(y), near, each.holds)
        for each, x, y, near in zip(themes, places[:, 0], rows, nearest, strict=True)
    ]
    return sorted(mapped, key=lambda each: (each.y, each.x))


def _nearest(trees: Mapping[str, Tree], centres: Sequence[_Key], limit: int) -> Iterator[_Key]:
    """The themes of the semantics that are closest to any of these themes' own."""
    means = [
        trees[prefix].semantics.vectors.vectors(trees[prefix].themes[key].semantics).mean(axis=0)
        for prefix, key in centres
    ]
    found: list[tuple[float, str, int]] = []
    for prefix, tree in trees.items():
        if means and tree.themes:
            near = tree.semantics.vectors.search(normalised(np.array(means)), limit * 4)
            for key, cosine in zip(*(each.ravel().tolist() for each in near), strict=True):
                if theme := tree.themes.theme_of.get(key):
                    found.append((-cosine, prefix, theme))
    return ((prefix, key) for _, prefix, key in sorted(found))


def _largest(trees: Mapping[str, Tree], limit: int) -> Iterator[_Key]:
    """Of equal ones, the latest."""
    sizes = (
        (len(theme.semantics), theme.key, prefix)
        for prefix, tree in trees.items()
        for theme in tree.themes.values()
    )
    return ((prefix, key) for _, key, prefix in heapq.nlargest(limit, sizes))


def _cells(count: int, columns: int) -> np.ndarray:
    """The x and y of each cell. Every second row is shifted by half a cell, and has one fewer."""
    wanted = math.ceil(count * _CELLS_PER_THEME)
    cells: list[tuple[float, int]] = []
    while len(cells) < wanted:
        row = cells[-1][1] + 1 if cells else 0
        shift = row % 2 if columns > 1 else 0
        cells += [(column + shift / 2, row) for column in range(columns - shift)]
    return np.array(cells)


def _points(centroids: np.ndarray) -> np.ndarray:
    from sklearn.manifold import TSNE

    start = _principal(centroids)
    if len(start) < 5 or not np.ptp(centroids, axis=0).any():
        return start
    # Starting from the principal axes keeps the map much the same after a small change.
    tsne = TSNE(
        perplexity=min(_PERPLEXITY, (len(start) - 1) / 3),
        init=start / start[:, 0].std() * 1e-4,
        # The defaults suit thousands of points, and throw single ones of a few dozen far out.
        learning_rate=10,
        early_exaggeration=4,
        method="exact",
        max_iter=500,
        random_state=0,
    )
    return _principal(tsne.fit_transform(centroids))


def _principal(vectors: np.ndarray) -> np.ndarray:
    """The coordinates on the first two principal axes."""
    left, scales, _ = np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False)
    points = np.pad(left * scales, ((0, 0), (0, 2)))[:, :2]
    return points * np.where(points[0] > 0, -1, 1)  # an axis has no sign of its own
