"""An embedder's own scale of similarity, so that thresholds carry over between embedders."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from xmem.models.embedder import Embedder, unit_vectors

# Each pair shares a topic. One name runs through all, as a speaker's does through a chat.
_PAIRS = (
    ("Ivo repaired the gutter before the storm.", "Ivo's roof leaks when it rains hard."),
    ("Ivo paid the invoice two days late.", "Ivo owes the bank a fee for a missed payment."),
    ("Ivo is allergic to shellfish.", "Ivo got a rash after eating prawns."),
    ("Ivo's train to the coast leaves at noon.", "Ivo booked a rail ticket with a window seat."),
    ("Ivo's compiler rejects the library.", "Ivo spent the morning debugging a build error."),
    ("Ivo has started violin lessons.", "Ivo practises scales for the string orchestra."),
    ("Ivo saved two penalties in the final.", "Ivo plays in goal for the football club."),
    ("Ivo's lentil soup needs more cumin.", "Ivo cooks a spicy stew with beans."),
    ("Ivo is reading a novel about whalers.", "Ivo borrowed a book of sea stories."),
    ("Ivo's cat sleeps on the radiator.", "Ivo took the kitten to the vet."),
)
SAMPLES = [text for pair in _PAIRS for text in pair]


class SimilarityScale(NamedTuple):
    """The mean cosine of unrelated statements and of those on one topic, and their mean vector."""

    unrelated: float = 0.0
    related: float = 0.5
    centre: Sequence[float] = ()

    def cosine(self, closeness: float) -> float:
        """The cosine at a closeness: 0 is unrelated, 1 the same topic and 2 the same text."""
        return float(np.interp(closeness, (0, 1, 2), (self.unrelated, self.related, 1)))

    def centred(self, closeness: float) -> float:
        """As `cosine`, between vectors from which the common part has been taken."""
        return (self.cosine(closeness) - self.unrelated) / max(1 - self.unrelated, 1e-6)

    def closeness(self, cosine: float) -> float:
        return float(np.interp(cosine, (self.unrelated, self.related, 1), (0, 1, 2)))


def measure_scale(embedder: Embedder) -> SimilarityScale:
    vectors = unit_vectors(embedder, SAMPLES, "passage")
    cosines = vectors[::2] @ vectors[1::2].T
    paired = np.eye(len(_PAIRS), dtype=bool)
    centre = vectors.mean(axis=0, dtype=float).round(4).tolist()
    return SimilarityScale(float(cosines[~paired].mean()), float(cosines[paired].mean()), centre)
