"""The vectors that themes are made of. A clause alone says too little about its topic.

    topic(s) = unit(x_s + 2 * unit(sum_p w_p x_p))

The sum runs over the passage that holds s and those before it in its episode. Every x is centred
and of unit length. w_p is a passage's closeness to the one that holds s, cut to [0, 1], so an
episode that mixes topics doesn't blur them. All of it looks back, so single and bulk adds agree.
"""

from collections.abc import Iterable
from itertools import chain

import numpy as np

from xmem.models.embedder import normalised
from xmem.nodes import Span
from xmem.tree.by_key import Groups
from xmem.tree.message_log import MessageLog
from xmem.tree.order import Runs
from xmem.tree.scale import SimilarityScale
from xmem.tree.semantic_graph import SemanticGraph
from xmem.tree.table import SPAN
from xmem.tree.vectors import VectorIndex

_EPISODE_WEIGHT = 2
_PASSAGES = 12
_CENTRE_MESSAGES = 512
# The embedder's own centre counts as this many vectors, as the mean of a few is their topic.
_PRIOR_WEIGHT = 8
_AT_ONCE = 256  # so that their vectors stay in the processor's cache


class Topics:
    """Nothing here is stored but the embedder's scale, and nothing is kept between writes."""

    def __init__(self, log: MessageLog, semantics: SemanticGraph, scale: SimilarityScale) -> None:
        self._log, self._semantics, self.scale = log, semantics, scale
        self.clear()

    def clear(self) -> None:
        self._known = VectorIndex()
        self._centres: dict[tuple[VectorIndex, int], np.ndarray] = {}

    def vectors(self, keys: Iterable[int]) -> np.ndarray:
        self.prepare(keys := list(keys))
        return self._known.vectors(keys)

    def prepare(self, keys: Iterable[int]) -> None:
        """Many at once take far less time, and each gets the vector that it would get alone."""
        if not (new := [key for key in keys if key not in self._known]):
            return
        spans = self._semantics.array(SPAN)[new]
        # The centre is the mean over the first messages, which grows only at each power of 2.
        # So later messages never change a vector, and the centroids that rest on it.
        ends = np.minimum(1 << (np.frexp(spans[:, 0])[1] - 1), _CENTRE_MESSAGES)
        for end in np.unique(ends).tolist():
            rows = np.flatnonzero(ends == end)
            for some in np.array_split(rows, len(rows) // _AT_ONCE + 1):
                own = np.take(new, some)
                self._known.put(own, self._topics(own, spans[some], end))

    def _topics(self, keys: np.ndarray, spans: np.ndarray, end: int) -> np.ndarray:
        log, graph = self._log, self._semantics
        own = self._centred(graph.vectors, graph.by_message, keys, end)
        passages = np.array([next(iter(log.passages_in(Span(*at))), 0) for at in spans.tolist()])
        rows, sums, holding = np.arange(len(keys)), np.zeros_like(own), np.zeros_like(own)
        least = max(self.scale.centred(1), 0.1)
        for step in range(_PASSAGES):
            if not len(rows := rows[passages > 0]):
                break
            vectors = self._centred(
                log.vectors, log.passages_of, passages := passages[passages > 0], end
            )
            if not step:
                holding[rows] = vectors
            sums[rows] += (np.vecdot(vectors, holding[rows]) / least).clip(0, 1)[:, None] * vectors
            passages = self._before(passages)
        return normalised(own + _EPISODE_WEIGHT * normalised(sums))

    def _before(self, passages: np.ndarray) -> np.ndarray:
        """The passage before each in its episode, or 0."""
        log, found = self._log, passages - 1
        messages = log.passages.array(SPAN)[passages, 0]
        rows = np.flatnonzero(log.passages_of.first.at(messages) == passages)
        messages = messages[rows]
        while len(rows):  # a blank message has no passage
            earlier = log.before.at(messages)
            earlier *= log.episode_of.at(earlier) == log.episode_of.at(messages)
            found[rows] = log.passages_of.last.at(earlier)
            is_blank = (earlier > 0) & (found[rows] == 0)
            rows, messages = rows[is_blank], earlier[is_blank]
        return found

    def _centred(
        self, index: VectorIndex, by_message: Groups | Runs, keys: np.ndarray, end: int
    ) -> np.ndarray:
        """Less the mean over the messages before the key `end`."""
        if (index, end) not in self._centres:
            own = (by_message[message][:_PASSAGES] for message in range(end))
            first = index.vectors(chain.from_iterable(own))
            total = first.sum(axis=0) + _PRIOR_WEIGHT * np.array(self.scale.centre or 0, "f4")
            self._centres[index, end] = total / (len(first) + _PRIOR_WEIGHT)
        return normalised(index.vectors(keys) - self._centres[index, end])
