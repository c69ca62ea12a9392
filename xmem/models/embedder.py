"""Embedders turn text into unit vectors."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, Protocol, get_args

import numpy as np
from pydantic import validate_call

from xmem.errors import ModelError
from xmem.models import int8
from xmem.models.batches import SharedBatches
from xmem.models.loading import HubModel, loading, once
from xmem.progress import track

DEFAULT_EMBEDDER = "intfloat/e5-small-v2"
Kind = Literal["query", "passage"]
SPARE_TOKENS = 16
"""Left free in a window, for the special tokens and a short prompt."""
INT8_WINDOWS = {
    DEFAULT_EMBEDDER: 512,
    "sentence-transformers/all-MiniLM-L6-v2": 256,
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": 128,
}
"""The mean-pooled BERT models whose vectors were measured to hold in int8. Not every model's do."""

_PER_CALL = 16_384  # as an embedder holds several copies of its vectors
_BATCH = 32
_FEW, _FEW_CHARS = 8, 2000
_INT8_BATCH = 512  # which is divided again, by length and among the cores
# The e5 family needs these prefixes, but its configs don't declare them.
_E5 = re.compile(r"(^|[/-])e5-(small|base|large)(?!.*instruct)")


class Embedder(Protocol):
    """A model that turns texts into vectors. xmem normalises them, and compares them by cosine."""

    @property
    def name(self) -> str:
        """Identifies the vectors: a vault refuses an embedder with another name."""

    def embed(self, texts: Sequence[str], kind: Kind) -> np.ndarray:
        """One row per text."""


def unit_vectors(
    embedder: Embedder, texts: Sequence[str], kind: Kind, dtype: type = np.float32
) -> np.ndarray:
    """Check and normalise an embedder's reply, embedding each distinct text once."""
    distinct = {text: row for row, text in enumerate(dict.fromkeys(texts))}
    if not distinct:
        return np.empty((0, 0), dtype)
    listed = list(distinct)
    vectors = np.concatenate(
        [
            normalised(checked_vectors(embedder, listed[at : at + _PER_CALL], kind)).astype(dtype)
            for at in track(range(0, len(listed), _PER_CALL), "Embedding in parts")
        ]
    )
    return vectors[[distinct[text] for text in texts]]


def checked_vectors(embedder: Embedder, texts: Sequence[str], kind: Kind) -> np.ndarray:
    vectors = np.asarray(embedder.embed(texts, kind), np.float32)
    if vectors.ndim != 2 or len(vectors) != len(texts) or not np.isfinite(vectors).all():
        raise ModelError(f"The embedder {embedder.name} didn't give one finite vector per text.")
    return vectors


def normalised(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def undeclared_prompts(model: str) -> dict[str, str] | None:
    return {"query": "query: ", "document": "passage: "} if _E5.search(model) else None


@dataclass(frozen=True)
class SizedEmbedder:
    """Holds an embedder to the size of a vault's vectors, which shows only once it has run."""

    model: Embedder
    check_size: Callable[[int], None]

    @property
    def name(self) -> str:
        return self.model.name

    def embed(self, texts: Sequence[str], kind: Kind) -> np.ndarray:
        vectors = checked_vectors(self.model, texts, kind)
        self.check_size(vectors.shape[1])
        return vectors


class SentenceEmbedder(HubModel):
    """An embedder for any sentence-transformers model. It loads at first use.

    Args:
        model: A name on the Hugging Face hub, or a folder.
        precision: With "auto", the models in `INT8_WINDOWS` run in int8 unless there is a CUDA
            card. With "float32", every model runs on torch.
    """

    @validate_call
    def __init__(self, model: str = DEFAULT_EMBEDDER, precision: int8.Precision = "auto") -> None:
        super().__init__(model)
        self.precision = precision

    @property
    def on_gpu(self) -> bool:
        runtime = self._runtime()
        return isinstance(runtime, _TorchEmbedder) and runtime._model().device.type != "cpu"

    def embed(self, texts: Sequence[str], kind: Kind) -> np.ndarray:
        """A text past the model's window is embedded in pieces, which are averaged by length."""
        if 0 < len(texts) <= _FEW and sum(map(len, texts)) <= _FEW_CHARS:
            return self._batches()[kind](texts)
        return self._runtime().embed(texts, kind)

    @once
    def _batches(self) -> dict[Kind, SharedBatches[Sequence[str], np.ndarray]]:
        """For the small calls of several threads. A large one would hold them up."""

        def embed(kind: Kind, calls: list[Sequence[str]]) -> list[np.ndarray]:
            vectors = self._runtime().embed([text for own in calls for text in own], kind)
            return np.split(vectors, np.cumsum(list(map(len, calls[:-1])), dtype=int))

        return {kind: SharedBatches(partial(embed, kind), _BATCH) for kind in get_args(Kind)}

    @once
    def _runtime(self) -> Embedder:
        is_int8 = self.name in INT8_WINDOWS and int8.is_wanted(self.precision)
        return (_Int8Embedder if is_int8 else _TorchEmbedder)(self.name)


def split(text: str, room: float, count_tokens: Callable[[str], int]) -> list[str]:
    """Halve a text, at spaces if possible, until each piece has at most `room` tokens."""
    if len(text) < 2 or len(text.encode()) <= room or count_tokens(text) <= room:
        return [text]
    middle = len(text) // 2
    cut = max(text.rfind(" ", middle // 2, middle), 0) or middle
    return split(text[:cut], room, count_tokens) + split(text[cut:], room, count_tokens)


def summed(
    texts: Sequence[list[str]], size: int, embed: Callable[[list[list[str]]], list[np.ndarray]]
) -> np.ndarray:
    """For each text's pieces, the sum of their vectors weighted by length.

    `embed` gets batches of at most `size` pieces, and gives the unit vectors of each batch.
    """
    pieces = [(row, piece) for row, text in enumerate(texts) for piece in text]
    pieces.sort(key=lambda pair: len(pair[1]))  # little padding within a batch
    rows, parts = [row for row, _ in pieces], [piece for _, piece in pieces]
    vectors = np.concatenate(embed([parts[at : at + size] for at in range(0, len(parts), size)]))
    sums = np.zeros((len(texts), vectors.shape[1]), np.float32)
    np.add.at(sums, rows, vectors * np.array([[len(part) or 1] for part in parts], np.float32))
    return sums


def _pieces(
    texts: Iterable[str], prompt: str, window: float, count: Callable[[str], int]
) -> list[list[str]]:
    if window < math.inf:
        window -= max(SPARE_TOKENS, count(prompt) + SPARE_TOKENS // 2)
    return [split(text, window, count) for text in texts]


def _averaged(
    pieces: list[list[str]], size: int, vectors: Callable[[list[str]], np.ndarray]
) -> np.ndarray:
    def embed_all(batches: list[list[str]]) -> list[np.ndarray]:
        return [vectors(batch) for batch in track(batches, "Embedding")]

    return normalised(summed(pieces, size, embed_all))


class _Int8Embedder(HubModel):
    def embed(self, texts: Sequence[str], kind: Kind) -> np.ndarray:
        prompts = undeclared_prompts(self.name) or {}
        prompt = prompts.get("query" if kind == "query" else "document", "")
        model, tokenizer = self._model(), self._tokenizer()

        def vectors(batch: list[str]) -> np.ndarray:
            ids = [tokenizer.encode((prompt + text).strip()).ids for text in batch]
            return normalised(np.stack(int8.by_length(lambda rows: model(rows).mean(1), ids)))

        as_text, window = self._as_text(), INT8_WINDOWS[self.name]
        pieces = _pieces(map(as_text, texts), prompt, window, self.count_tokens)
        return _averaged(pieces, _INT8_BATCH, vectors)

    @once
    def _model(self) -> int8.Bert:
        config = self._config()
        with loading(self.name):
            return int8.Bert(int8.Graph(self._file("model.safetensors"), config))


class _TorchEmbedder(HubModel):
    @once
    def _model(self) -> Any:
        with loading(self.name):
            from sentence_transformers import SentenceTransformer

            return SentenceTransformer(self.name, prompts=undeclared_prompts(self.name))

    def embed(self, texts: Sequence[str], kind: Kind) -> np.ndarray:
        model, prompt = self._model(), self._prompt(kind)
        texts = list(map(self._as_text(), texts))
        encode = model.encode_query if kind == "query" else model.encode_document

        def vectors(batch: list[str]) -> np.ndarray:
            with self._turn():
                return encode(
                    batch, prompt=prompt, normalize_embeddings=True, show_progress_bar=False
                )

        def count(text: str) -> int:
            return len(model.tokenizer.tokenize(text, verbose=False))

        with self._turn():
            pieces = _pieces(texts, prompt, model.max_seq_length or math.inf, count)
        return _averaged(pieces, _BATCH, vectors)

    def _added_tokens(self) -> dict[int, Any]:
        # A static model has a bare tokenizer.
        return getattr(self._model().tokenizer, "added_tokens_decoder", {})

    def _prompt(self, kind: Kind) -> str:
        """The library's own choice is an empty "document" prompt over a declared "passage" one."""
        model = self._model()
        query = model.prompts.get("query")
        passage = next(filter(None, map(model.prompts.get, ("document", "passage", "corpus"))), "")
        if query or passage:
            return (query if kind == "query" else passage) or ""
        return model.prompts.get(model.default_prompt_name) or ""
