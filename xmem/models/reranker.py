"""Rerankers score a query against each of a few texts."""

from collections.abc import Callable, Sequence
from copy import copy
from itertools import groupby
from typing import Any, Protocol

import numpy as np
from pydantic import validate_call

from xmem.models import int8
from xmem.models.loading import HubModel, loading, once

DEFAULT_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"


class Reranker(Protocol):
    """A model that scores how well each of a few texts answers a query.

    It may also have `score_pairs(pairs)`, to score the texts of several queries at once.
    """

    @property
    def name(self) -> str: ...

    def score(self, query: str, texts: Sequence[str]) -> np.ndarray:
        """One score per text; higher is better."""


def score_pairs(reranker: Reranker, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
    """A score for each query and text: by the reranker's own `score_pairs`, if it has one."""
    if hasattr(reranker, "score_pairs"):
        return reranker.score_pairs(pairs)
    runs = groupby(pairs, key=lambda pair: pair[0])
    return np.concatenate([reranker.score(query, [t for _, t in own]) for query, own in runs])


class CrossEncoderReranker(HubModel):
    """A reranker for any sentence-transformers cross-encoder. It loads at first use.

    Args:
        model: A name on the Hugging Face hub, or a folder.
        precision: With "auto", the default model runs in int8 unless there is a CUDA card. With
            "float32", it runs on torch, as all other models do.
    """

    @validate_call
    def __init__(self, model: str = DEFAULT_RERANKER, precision: int8.Precision = "auto") -> None:
        super().__init__(model)
        self.precision = precision

    @property
    def on_gpu(self) -> bool:
        return not self._is_int8() and self._torch_model().device.type != "cpu"

    def score(self, query: str, texts: Sequence[str]) -> np.ndarray:
        return self.score_pairs([(query, text) for text in texts])

    def score_pairs(self, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
        pairs = [(self._as_text()(query), self._as_text()(text)) for query, text in pairs]
        if self._is_int8():
            tokenizer, run = self._int8_model()
            return np.array(int8.by_length(run, [tokenizer.encode(*pair).ids for pair in pairs]))
        # The model sorts by length, so small batches carry little padding, which a CPU pays for.
        size = 128 if self.on_gpu else 6
        with self._turn():
            return self._torch_model().predict(pairs, batch_size=size, show_progress_bar=False)

    def _added_tokens(self) -> dict[int, Any]:
        if self._is_int8():
            return super()._added_tokens()
        return self._torch_model().tokenizer.added_tokens_decoder

    @once
    def _is_int8(self) -> bool:
        return self.name == DEFAULT_RERANKER and int8.is_wanted(self.precision)

    @once
    def _int8_model(self) -> tuple[Any, Callable[[np.ndarray], np.ndarray]]:
        # A copy, so that `count_tokens` still counts a long text whole.
        tokenizer, config = copy(self._tokenizer()), self._config()
        tokenizer.enable_truncation(config["max_position_embeddings"])
        separator = tokenizer.token_to_id("[SEP]")
        with loading(self.name):
            graph = int8.Graph(self._file("model.safetensors"), config)
            encoder = int8.Bert(graph, "bert.")
            (pooler, shift), (head, bias) = (
                (graph.weight(f"{layer}.weight"), graph.weight(f"{layer}.bias"))
                for layer in ("bert.pooler.dense", "classifier")
            )

        def run(ids: np.ndarray) -> np.ndarray:
            is_second = np.arange(ids.shape[1]) > (ids == separator).argmax(1, keepdims=True)
            first = encoder(ids, is_second.astype(int))[:, 0]
            return np.tanh(first @ pooler.T + shift) @ head[0] + bias[0]

        return tokenizer, run

    @once
    def _torch_model(self) -> Any:
        with loading(self.name):
            from sentence_transformers import CrossEncoder

            return CrossEncoder(self.name)
