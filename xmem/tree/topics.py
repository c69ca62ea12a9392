"""The vectors that themes are made of. A clause alone says too little about its topic.

    topic(s) = unit(x_s + 2 * unit(sum_p w_p x_p))

The sum runs over the passage that holds s and those before it in its episode. Every x is centred
and of unit length. w_p is a passage's closeness to the one that holds s, cut to [0, 1], so an
episode that mixes topics doesn't blur them. All of it looks back, so single and bulk adds agree.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np

from xmem.models.embedder import normalised
from xmem.nodes import Span
from xmem.tree.message_log import MessageLog
from xmem.tree.scale import SimilarityScale
from xmem.tree.semantic_graph import SemanticGraph
from xmem.tree.vectors import VectorIndex

_EPISODE_WEIGHT = 2
_PASSAGES = 12
_CENTRE_MESSAGES = 512
# The embedder's own centre counts as this many vectors, as the mean of a few is their topic.
_PRIOR_WEIGHT = 8


class Topics:
    """Nothing here is stored but the embedder's scale, and nothing is kept between writes."""

    def __init__(self, log: MessageLog, semantics: SemanticGraph, scale: SimilarityScale) -> None:
        self._log, self._semantics, self.scale = log, semantics, scale
        self.clear()

    def clear(self) -> None:
        self._known = VectorIndex()
        self._centres: dict[tuple[VectorIndex, int], np.ndarray] = {}

    def vectors(self, keys: Iterable[int]) -> np.ndarray:
        keys = list(keys)
        new = [key for key in keys if key not in self._known]
        self._known.put(new, list(map(self._topic, new)))
        return self._known.vectors(keys)

    def _topic(self, key: int) -> np.ndarray:
        span = self._semantics[key].span
        (own,) = self._centred(self._semantics.vectors, self._semantics.by_message, [key], span)
        if not (keys := list(islice(self._back_from(span), _PASSAGES))):
            return own
        passages = self._centred(self._log.vectors, self._log.passages_of, keys, span)
        weights = (passages @ passages[0] / max(self.scale.centred(1), 0.1)).clip(0, 1)
        return normalised(own + _EPISODE_WEIGHT * normalised(weights @ passages))

    def _back_from(self, span: Span) -> Iterator[int]:
        log = self._log
        if not (holding := log.passages_in(span)):
            return
        yield from range(holding[0], log.passages_of[span.message][0] - 1, -1)
        messages = log.episodes[log.episode_of[span.message]].messages
        for message in reversed(messages[: messages.index(span.message)]):
            yield from reversed(log.passages_of[message])

    def _centred(
        self, index: VectorIndex, by_message: dict[int, list[int]], keys: list[int], span: Span
    ) -> np.ndarray:
        """Less the mean over the first messages, which grows only at each power of 2.

        So later messages never change a vector, and the centroids that rest on it.
        """
        end = min(1 << (span.message.bit_length() - 1), _CENTRE_MESSAGES)
        if (index, end) not in self._centres:
            own = (by_message[message][:_PASSAGES] for message in range(end))
            first = index.vectors(chain.from_iterable(own))
            total = first.sum(axis=0) + _PRIOR_WEIGHT * np.array(self.scale.centre or 0, "f4")
            self._centres[index, end] = total / (len(first) + _PRIOR_WEIGHT)
        return normalised(index.vectors(keys) - self._centres[index, end])
