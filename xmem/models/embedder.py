"""Embedders turn text into unit vectors."""

import re
from collections.abc import Sequence
from typing import Any, Literal, Protocol

import numpy as np

from xmem.errors import ModelError
from xmem.models.loading import HubModel, loading, once
from xmem.progress import track

DEFAULT_EMBEDDER = "intfloat/e5-small-v2"
Kind = Literal["query", "passage"]

_BATCH = 32
# The e5 family needs these prefixes, but its configs don't declare them.
_E5 = re.compile(r"(^|[/-])e5-(small|base|large)(?!.*instruct)")


class Embedder(Protocol):
    @property
    def name(self) -> str:
        """Identifies the vectors: a vault refuses an embedder with another name."""

    def embed(self, texts: Sequence[str], kind: Kind) -> np.ndarray:
        """One row per text."""


def unit_vectors(embedder: Embedder, texts: Sequence[str], kind: Kind) -> np.ndarray:
    """Check and normalise an embedder's reply, embedding each distinct text once."""
    distinct = {text: row for row, text in enumerate(dict.fromkeys(texts))}
    if not distinct:
        return np.empty((0, 0), np.float32)
    vectors = np.asarray(embedder.embed(list(distinct), kind), np.float32)
    if vectors.ndim != 2 or len(vectors) != len(distinct) or not np.isfinite(vectors).all():
        raise ModelError(f"The embedder {embedder.name} didn't give one finite vector per text.")
    return normalised(vectors)[[distinct[text] for text in texts]]


def normalised(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


class SentenceEmbedder(HubModel):
    """Any sentence-transformers model, by hub name or folder. It loads at first use."""

    def __init__(self, model: str = DEFAULT_EMBEDDER) -> None:
        super().__init__(model)

    @once
    def _model(self) -> Any:
        with loading(self.name):
            from sentence_transformers import SentenceTransformer

            prefixes = {"query": "query: ", "document": "passage: "}
            return SentenceTransformer(
                self.name, prompts=prefixes if _E5.search(self.name) else None
            )

    def embed(self, texts: Sequence[str], kind: Kind) -> np.ndarray:
        """A text past the model's window is embedded in pieces, which are averaged by length."""
        model = self._model()
        encode = model.encode_query if kind == "query" else model.encode_document
        with self._turn():
            pieces = [(row, part) for row, text in enumerate(texts) for part in self._pieces(text)]
        pieces.sort(key=lambda pair: len(pair[1]))  # little padding within a batch
        parts = []
        for start in track(range(0, len(pieces), _BATCH), "Embedding"):
            batch = [piece for _, piece in pieces[start : start + _BATCH]]
            with self._turn():
                vectors = encode(batch, normalize_embeddings=True, show_progress_bar=False)
            parts.append(vectors * np.array([[len(piece) or 1] for piece in batch], np.float32))
        sums = np.zeros((len(texts), parts[0].shape[1]), np.float32)
        np.add.at(sums, [row for row, _ in pieces], np.concatenate(parts))
        return normalised(sums)

    def _pieces(self, text: str) -> list[str]:
        model = self._model()
        room = model.max_seq_length - 16  # the prefix and the special tokens
        if len(text.encode()) <= room or len(model.tokenizer.tokenize(text, verbose=False)) <= room:
            return [text]
        middle = len(text) // 2
        cut = max(text.rfind(" ", middle // 2, middle), 0) or middle
        return self._pieces(text[:cut]) + self._pieces(text[cut:])
