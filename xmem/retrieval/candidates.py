"""The passages that the indexes give for a query, filtered before the best are taken."""

import numpy as np

from xmem.nodes import Passage, Semantic
from xmem.retrieval.filters import FilteredTree
from xmem.retrieval.positions import around
from xmem.retrieval.query import ParsedQuery

_REACH_CHARS = 400


def gather(view: FilteredTree, query: ParsedQuery, pool: int) -> np.ndarray:
    """The best passages by each index and those of the best semantics, with what is around them."""
    tree, positions = view.tree, view.tree.positions.arrays
    facts = _nearest(view, query, Semantic, pool // 2)
    homes, ends = positions.home[facts].tolist(), positions.end[facts].tolist()
    rankings = [
        _nearest(view, query, Passage, pool),
        tree.log.keywords.search(query.terms, pool, None if view.sees_all else view.passages),
        np.array([k for a, b in zip(homes, ends, strict=True) for k in range(a, b + 1)], int),
    ]
    hits, best = np.concatenate(rankings), np.concatenate([each[: pool // 4] for each in rankings])
    beside = positions.before[hits], positions.after[hits]
    found = np.unique(np.concatenate([hits, *beside, around(tree, best, _REACH_CHARS)]))
    found = found[found > 0]
    return found if view.sees_all else found[view.passages[found]]


def _nearest(view: FilteredTree, query: ParsedQuery, kind: type, k: int) -> np.ndarray:
    tree = view.tree
    index = tree.log.vectors if kind is Passage else tree.semantics.vectors
    if not view.sees_all:
        return index.nearest(query.vector, k, view.passages if kind is Passage else view.rows)
    found = tree.outside(tree, kind, query.vector, k) if tree.outside else None
    return np.array(found) if found else index.nearest(query.vector, k)
