"""Overviews: semantics that cover the themes and the time span, with each point once."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from xmem.english.phrases import noun_phrases, standing_alone
from xmem.nodes import Semantic
from xmem.retrieval.history import terms_of
from xmem.retrieval.ranking import Ranking
from xmem.tree.tree import Tree

_POOL = 200
_MOST = 100
_PERIODS = 6
# What a semantic's score loses for each one that is taken already from its group.
_THEME, _PERIOD, _MESSAGE = 1.0, 0.3, 2.0
_FRAGMENT = 2.0
_SAME_POINT = 1.6  # a closeness


def covering(tree: Tree, ranking: Ranking) -> Iterator[tuple[int, float]]:
    """Semantics in the order in which to add them, each with what is left of its score."""
    if not (keys := list(islice(ranking.semantics, _POOL))):
        return
    rows = [tree.semantics[ranking.wordings[key]] for key in keys]
    times = np.array([row.valid_from.timestamp() for row in rows])
    messages = np.array([row.span.message for row in rows])
    groups = (
        (_THEME, np.array([tree.themes.theme_of.get(key, -key) for key in keys])),
        (_PERIOD, (times - times.min()) * _PERIODS // (np.ptp(times) + 1)),
        (_MESSAGE, messages),
    )
    scores = np.array([ranking.semantics[key] for key in keys])
    scores -= _FRAGMENT * np.array([_is_fragment(tree, row) for row in rows])
    vectors = tree.semantics.vectors.vectors(keys)
    for _ in range(_MOST):
        if scores[at := int(scores.argmax())] == -np.inf:
            return
        yield keys[at], float(scores[at])
        for loss, group in groups:
            scores -= loss * (group == group[at])
        is_close = vectors @ vectors[at] >= tree.scale.cosine(_SAME_POINT)
        for other in np.flatnonzero(is_close | (messages == messages[at])).tolist():
            if other == at or _repeats(tree, rows[other], rows[at]):
                scores[other] = -np.inf


def _is_fragment(tree: Tree, row: Semantic) -> bool:
    """Whether it names nothing, or hangs on the words before it and comes without them."""
    said = tree.log.quote(row.span)
    return not any(noun_phrases(said)) or not (row.question or standing_alone(said))


def _repeats(tree: Tree, row: Semantic, taken: Semantic) -> bool:
    """A clause comes with those that it leans on. A new value reads much like the old one."""
    if row.span.message == taken.span.message:
        return any(own.overlaps(other) for own in row.spans for other in taken.spans)
    own = set(terms_of(tree, row.key))
    new = own.difference(terms_of(tree, taken.key))
    is_change = row.superseded_by or taken.superseded_by or any(term[0].isdigit() for term in new)
    return not is_change and 4 * len(new) < len(own)
