"""Where a semantic attaches, and which splits and merges are due.

The size bounds say that a move is due, as the objective alone would favour themes of one. They hold
within each district.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from xmem.hierarchy.objective import sem, sparsity
from xmem.nodes import Growth, Theme
from xmem.settings import ThemeSettings
from xmem.tree.theme_index import Move, ThemeIndex

_MERGE_CHOICES = 3
_SINGLES = 0.1  # of a district's themes


def attach(themes: ThemeIndex, semantic: int, near: Iterable[int], settings: ThemeSettings) -> None:
    """Put a semantic in the nearest theme if that is close enough, or else in one of its own.

    The statements `near` it, best first, and the one said before it lead to the districts to try.
    """
    if not themes:
        return themes.attach(semantic, None, 0)
    (vector,) = themes.topics.vectors([semantic])

    def nearest_in(number: int) -> tuple[float, int, int]:
        district = themes.districts[number]
        cosines = district.centroids @ vector
        return cosines.max(), int(district.keys[cosines.argmax()]), number

    cosine, key, number = max(map(nearest_in, _districts_for(themes, semantic, near, settings)))
    is_close = cosine >= themes.topics.scale.centred(settings.attach)
    themes.attach(semantic, key if is_close else None, number)


def splits(themes: ThemeIndex, settings: ThemeSettings) -> list[Move]:
    """The ways to split the next theme that has grown past the cap, if there is one."""
    while themes.grown:
        theme = themes[themes.grown.pop()]
        if settings.split and len(theme.semantics) > settings.cap:
            return splits_of(themes, theme)
    return []


def merges(themes: ThemeIndex, settings: ThemeSettings) -> list[Move]:
    """The ways to merge in the next district whose themes are too small, or too often single."""
    districts = themes.districts
    while districts.changed:
        districts.changed.remove(number := min(districts.changed))
        if number in districts.members and not _redraw(themes, number, settings) and settings.merge:
            most = max(districts.semantics[number] / settings.min_mean_size, 1)
            count = len(districts.members[number])
            # A new topic must be able to start a theme, so one single is always allowed.
            if count > most or districts.singles[number] > max(count * _SINGLES, 1):
                return merges_in(themes, number, settings)
    return []


def splits_of(themes: ThemeIndex, theme: Theme) -> list[Move]:
    """The distinct outcomes of clustering a theme in two, in three ways."""
    members = np.array(theme.semantics)
    partitions = {
        tuple(sorted(tuple(members[labels == label].tolist()) for label in set(labels)))
        for labels in _clusterings(themes.topics.vectors(theme.semantics))
    }
    return [Move((theme.key,), parts) for parts in sorted(partitions)]


def merges_in(themes: ThemeIndex, number: int, settings: ThemeSettings) -> list[Move]:
    """A district's smallest theme, joined to each of its nearest neighbours that has room.

    Among equally small themes the one that is closest to another goes first.
    """
    district = themes.districts[number]
    sizes = district.sizes
    small = np.flatnonzero(sizes == sizes.min())
    row = small[np.lexsort((district.keys[small], -district.nearest[small]))[0]]
    cosines = np.where(sizes + sizes[row] <= settings.cap, district.cosines[row], -np.inf)
    nearest = np.argsort(-cosines, kind="stable")[:_MERGE_CHOICES]
    tiny = themes[int(district.keys[row])]
    return [
        Move((key, tiny.key), (tuple(sorted(themes[key].semantics + tiny.semantics)),))
        for key in district.keys[nearest[cosines[nearest] > -np.inf]].tolist()
    ]


def measure(themes: ThemeIndex) -> Growth:
    """By the paper's f, whichever objective chose the moves."""
    now = themes.partition()
    terms = sparsity(now), sem(now)
    shares = (round(each, 6) for each in (sum(terms), *terms, themes.reassigned()))
    return Growth(len(themes.theme_of), len(themes), *shares)


def record_growth(themes: ThemeIndex) -> None:
    """Points a tenth apart show the whole curve, and their number grows only with log N."""
    if not themes.growth or len(themes.theme_of) >= themes.growth[-1].semantics * 1.1:
        themes.growth.append(measure(themes))


def _districts_for(
    themes: ThemeIndex, semantic: int, near: Iterable[int], settings: ThemeSettings
) -> set[int]:
    nearest = next(filter(None, map(themes.theme_of.get, near)), None)
    keys = [key for key in (nearest, themes.theme_of.get(semantic - 1)) if key] or [themes.last_key]
    while any(_redraw(themes, themes[key].district, settings) for key in keys):
        pass
    return {themes[key].district for key in keys}


def _redraw(themes: ThemeIndex, number: int, settings: ThemeSettings) -> bool:
    """Halve a district that is too large, or join one that has dwindled to another."""
    members = themes.districts.members
    if len(members[number]) > settings.district:
        district = themes.districts[number]
        rows = np.argsort(district.keys)
        leaving = district.keys[rows][_halves(district.centroids[rows])].tolist()
        to = max(members) + 1
    elif len(members[number]) < settings.district // 8 and len(members) > 1:
        leaving = sorted(members[number])
        to = min(members.keys() - {number}, key=lambda other: (len(members[other]), other))
    else:
        return False
    for key in leaving:
        themes.put(replace(themes[key], district=to))
    return True


def _clusterings(vectors: np.ndarray) -> list[np.ndarray]:
    """A cut into equal halves is the last resort: f would choose it, however it mixes topics."""
    from scipy.cluster.hierarchy import fcluster, linkage  # slow to import, and reads never split
    from scipy.spatial.distance import pdist

    distances = pdist(vectors)
    dendrograms = (linkage(distances, method) for method in ("ward", "complete", "average"))
    found = (fcluster(each, 2, "maxclust") for each in dendrograms)
    return [labels for labels in found if labels.max() > 1] or [_halves(vectors)]


def _halves(vectors: np.ndarray) -> np.ndarray:
    """Cut across the main axis, which parts even identical vectors."""
    centred = vectors - vectors.mean(axis=0)
    if len(centred) <= centred.shape[1]:
        along = np.linalg.eigh(centred @ centred.T).eigenvectors[:, -1]
    else:
        along = centred @ np.linalg.eigh(centred.T @ centred).eigenvectors[:, -1]
    return np.argsort(np.argsort(along, kind="stable")) < len(vectors) // 2
