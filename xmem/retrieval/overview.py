"""Stage I for a broad question: semantics that cover the themes and the time span, each point once.

next = argmax_i  score(i) - sum over its theme, period and message of loss * those taken from it
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from xmem.english.phrases import noun_phrases, standing_alone
from xmem.models.embedder import Embedder
from xmem.nodes import Semantic
from xmem.retrieval.filters import FilteredTree
from xmem.retrieval.history import terms_of
from xmem.retrieval.merging import Selection
from xmem.retrieval.query import ParsedQuery, is_pool
from xmem.retrieval.ranking import Ranking
from xmem.retrieval.salience import LASTING, by_salience
from xmem.retrieval.speakers import named_speakers
from xmem.text import terms
from xmem.tree.tree import Tree

_POOL = 300
_OFFERED = 100
_PERIODS = 6
# These are on a ranker's scale.
_THEME, _PERIOD, _MESSAGE = 1.0, 0.3, 2.0
_FRAGMENT = 2.0
_OFF_TOPIC = 6.0
_SAME_POINT = 1.6  # a closeness


def overview(
    view: FilteredTree, query: ParsedQuery, ranking: Ranking, embedder: Embedder, is_alone: bool
) -> Selection | None:
    """None if facts can't answer: there are none, or the assistant's words are asked for.

    A question that names no topic asks who someone is. A pool tells of the asker only if it
    `is_alone`, with no other space read beside it.
    """
    tree = view.tree
    if not query.asks.broad or query.asks.reply:
        return None
    if query.topic:
        floor = next(iter(ranking.semantics.values()), 0) - _OFF_TOPIC
        near = {key: score for key, score in ranking.semantics.items() if score >= floor}
        ranking = replace(ranking, semantics=near)
    else:
        named = set(named_speakers(tree, query.question).values())
        if is_pool(view.prefix) and not (named or is_alone):
            return Selection(view, Ranking(), [], [])
        salient = by_salience(view, named or query.speakers, embedder, (*LASTING, "state"))
        ranking = replace(salient, passages=ranking.passages)
    if not (semantics := [key for key, _ in islice(covering(tree, ranking), _OFFERED)]):
        return None
    themes = dict.fromkeys(filter(None, map(tree.themes.theme_of.get, semantics)))
    return Selection(view, ranking, list(themes), semantics, is_overview=True)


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
    while scores[at := int(scores.argmax())] > -np.inf:
        yield keys[at], float(scores[at])
        for loss, group in groups:
            scores -= loss * (group == group[at])
        scores[at] = -np.inf
        is_close = vectors @ vectors[at] >= tree.scale.cosine(_SAME_POINT)
        for other in np.flatnonzero((is_close | (messages == messages[at])) & (scores > -np.inf)):
            if _repeats(tree, rows[other], rows[at]):
                scores[other] = -np.inf


def _is_fragment(tree: Tree, row: Semantic) -> bool:
    """Whether it names nothing, or hangs on the words before it and comes without them."""
    said = tree.log.quote(row.span)
    return not any(noun_phrases(said)) or not (row.question or standing_alone(said))


def _repeats(tree: Tree, row: Semantic, taken: Semantic) -> bool:
    """A clause comes with those that it leans on. Another point has a noun or number of its own."""
    if row.span.message == taken.span.message:
        return any(own.overlaps(other) for own in row.spans for other in taken.spans)
    own = set(terms_of(tree, row.key))
    new = own.difference(terms_of(tree, taken.key))
    if row.superseded_by or taken.superseded_by or 4 * len(new) >= len(own):
        return False
    nouns = terms(" ".join(word for each in noun_phrases(row.text) for word in each.words))
    return new.isdisjoint(nouns) and not any(term[0].isdigit() for term in new)
