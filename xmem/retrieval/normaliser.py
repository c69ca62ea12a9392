"""One scale for the scores of several spaces.

Cosines count as z-scores and terms by their rarity. Within a space of one note both would mean
nothing, so they are taken over all the spaces together, as if those were one memory.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from xmem.tree.keywords import KeywordIndex, idf
from xmem.tree.tree import Tree


@dataclass(frozen=True)
class Normaliser:
    """`cosines` are the best of all spaces, and `rarity` is each query term's share of the idf."""

    cosines: np.ndarray
    rarity: np.ndarray

    def shares(self, index: KeywordIndex, terms: Sequence[str], keys: np.ndarray) -> np.ndarray:
        own = np.array([index.idf(term) for term in terms])
        return index.scores(terms, keys) * (self.rarity / own)[:, None]


def joint_normaliser(
    trees: Sequence[Tree], vector: np.ndarray, terms: list[str], pool: int
) -> Normaliser:
    cosines = np.concatenate([t.log.vectors.search(vector[None], pool)[1][0] for t in trees])
    total = sum(len(tree.log.passages) for tree in trees)
    holders = (sum(_holders(tree, term) for tree in trees) for term in terms)
    rarity = np.array([idf(count, total) if count else 0.0 for count in holders])
    return Normaliser(np.sort(cosines)[-pool:], rarity / (rarity.sum() or 1))


def _holders(tree: Tree, term: str) -> int:
    """A speaker's name, or a resolved date, may stand only in facts."""
    return min(
        tree.log.keywords.count(term) or tree.semantics.keywords.count(term), len(tree.log.passages)
    )
