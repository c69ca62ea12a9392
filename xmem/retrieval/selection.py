"""Stage I: representatives that are relevant and cover the candidates."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Protocol

import numpy as np

from xmem.errors import InputError
from xmem.models.embedder import normalised
from xmem.retrieval.ranking import ByKey, Ranking
from xmem.settings import Settings
from xmem.tree.tree import Tree
from xmem.tree.vectors import VectorIndex


class Selector(Protocol):
    """Stage I: picks up to `count` candidates, and gives their positions in the order picked.

    It is called for the themes, and then for those themes' semantics. The first context takes
    the first few of these that fit.

    `relevance` is the ranker's score of each candidate, and `edges` is their kNN graph.
    `edges[i, u]` is the cosine if u is a neighbour of i, 1 if u is i, and otherwise 0.
    """

    def __call__(
        self, relevance: np.ndarray, edges: np.ndarray, count: int, /
    ) -> Sequence[int]: ...


@dataclass(frozen=True)
class GreedyCoverage:
    """The paper's selector. It stops early once the share `coverage` of the candidates is covered.

        next = argmax_i  alpha * sum_{u in new(i)} w_iu / Z  +  (1 - alpha) * relevance(i)

    new(i) is i and its neighbours, less what is covered already. Relevance is scaled to [0, 1], and
    Z is the most that any one candidate covers at the start.
    """

    alpha: float
    coverage: float | None = None

    def __call__(self, relevance: np.ndarray, edges: np.ndarray, count: int) -> list[int]:
        relevance = (relevance - relevance.min()) / (np.ptp(relevance) or 1)
        z = edges.sum(axis=1).max()
        uncovered = np.ones(len(relevance), bool)
        picked: list[int] = []
        while len(picked) < min(count, len(relevance)):
            if picked and self.coverage is not None and 1 - uncovered.mean() >= self.coverage:
                break
            gains = self.alpha * (edges @ uncovered) / z + (1 - self.alpha) * relevance
            gains[picked] = -np.inf
            picked.append(int(gains.argmax()))
            uncovered &= edges[picked[-1]] == 0
        return picked


def select_themes(
    tree: Tree, ranking: Ranking, selector: Selector, settings: Settings
) -> list[int]:
    """Among the themes of the best semantics. A theme scores as the best semantic in it."""
    if not settings.selection.enabled:
        return []
    scores = Ranking({}, _pool(ranking, settings)).at("theme", tree)
    centroids, vectors = VectorIndex(), tree.semantics.vectors.vectors
    means = [normalised(vectors(tree.themes[key].semantics).mean(axis=0)) for key in scores]
    centroids.put(list(scores), means)
    return _select(selector, scores, centroids, settings.selection.themes, settings)


def select_semantics(
    tree: Tree, ranking: Ranking, themes: list[int], selector: Selector, settings: Settings
) -> list[int]:
    """The best semantics that lie in the themes, in the order picked."""
    pool = _pool(ranking, settings)
    if not settings.selection.enabled:
        return list(pool)
    # History has no theme, and is here only because the query asks for it.
    scores = {k: s for k, s in pool.items() if tree.themes.theme_of.get(k) in (*themes, None)}
    return _select(selector, scores, tree.semantics.vectors, len(scores), settings)


def _pool(ranking: Ranking, settings: Settings) -> ByKey:
    return dict(islice(ranking.semantics.items(), settings.selection.pool))


def _select(
    selector: Selector, scores: ByKey, index: VectorIndex, count: int, settings: Settings
) -> list[int]:
    if not (keys := list(scores)):
        return []
    edges = np.eye(len(keys)) + index.edges(keys, settings.themes.neighbours)
    picked = list(selector(np.array(list(scores.values())), edges, min(count, len(keys))))
    if not all(at in range(len(keys)) for at in picked):
        raise InputError(f"A selector must give positions from 0 to {len(keys) - 1}.")
    return [keys[int(at)] for at in dict.fromkeys(picked)][:count]
