"""Entailment models tell whether one text follows from another or contradicts it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from pydantic import validate_call

from xmem.models import int8
from xmem.models.loading import HubModel, loading, once
from xmem.models.reader import log_softmax

DEFAULT_ENTAILMENT = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
ADAPTER = Path(__file__).with_name("entailment.safetensors")
LABELS = ("contradiction", "entailment", "neutral")

_BATCH = 64
_TOKENS = 192


class Reading(NamedTuple):
    """What an entailment model makes of one premise and hypothesis."""

    log_probabilities: np.ndarray
    """Of `LABELS`, in that order."""
    state: np.ndarray
    """The vector that the labels are read from. The judge also reads exceptions from it."""


class Entailment(Protocol):
    """A model that tells whether a hypothesis follows from a premise or contradicts it."""

    @property
    def name(self) -> str:
        """Identifies the states: weights that were fitted to one model's fit no other's."""

    def read(self, pairs: Sequence[tuple[str, str]]) -> list[Reading]:
        """One reading per premise and hypothesis."""


class CrossEncoderEntailment(HubModel):
    """A sequence classifier that was trained on natural language inference. It loads at first use.

    The default model gets an adapter, which experiments/training/judge.py fits. Without it, the
    model takes "I like hiking" for a contradiction of "I like jazz".

    Args:
        model: A name on the Hugging Face hub, or a folder.
        precision: With "auto", the default model runs in int8 unless there is a CUDA card. With
            "float32", it runs on torch, as all other models do.
    """

    @validate_call
    def __init__(self, model: str = DEFAULT_ENTAILMENT, precision: int8.Precision = "auto") -> None:
        super().__init__(model)
        self.precision = precision

    def read(self, pairs: Sequence[tuple[str, str]]) -> list[Reading]:
        # Like lengths go in one batch.
        distinct = sorted(dict.fromkeys(pairs), key=lambda pair: len(pair[0]) + len(pair[1]))
        found: dict[tuple[str, str], Reading] = {}
        for start in range(0, len(distinct), _BATCH):
            batch, as_text = distinct[start : start + _BATCH], self._as_text()
            run = self._in_int8 if self._is_int8() else self._by_torch
            logits, states = run([(as_text(first), as_text(second)) for first, second in batch])
            readings = map(Reading, log_softmax(logits)[:, self._columns()], states)
            found.update(zip(batch, readings, strict=True))
        return [found[pair] for pair in pairs]

    def _in_int8(self, batch: list[tuple[str, str]]) -> list[np.ndarray]:
        tokenizer, model = self._int8_model()
        rows = int8.by_length(model, [tokenizer.encode(*pair).ids for pair in batch])
        return np.hsplit(np.stack(rows), [len(LABELS)])

    def _by_torch(self, batch: list[tuple[str, str]]) -> list[np.ndarray]:
        tokenizer, model = self._torch_model()
        import torch

        with self._turn(), torch.inference_mode():
            inputs = tokenizer(
                batch, padding=True, truncation=True, max_length=_TOKENS, return_tensors="pt"
            ).to(model.device)
            output = model(**inputs, output_hidden_states=True)
            states = output.hidden_states[-1]
            states = model.pooler(states) if self.name == DEFAULT_ENTAILMENT else states[:, 0]
        return [output.logits.cpu().numpy(), states.cpu().numpy()]

    def _added_tokens(self) -> dict[int, Any]:
        if self._is_int8():
            return super()._added_tokens()
        return self._torch_model()[0].added_tokens_decoder

    @once
    def _is_int8(self) -> bool:
        return self.name == DEFAULT_ENTAILMENT and int8.is_wanted(self.precision)

    @once
    def _columns(self) -> list[int]:
        config = self._config()
        with loading(self.name):
            column = {label.lower(): int(index) for index, label in config["id2label"].items()}
            return [column[label] for label in LABELS]

    @once
    def _int8_model(self) -> tuple[Any, int8.Deberta]:
        tokenizer, config = self._tokenizer(), self._config()
        tokenizer.enable_truncation(_TOKENS)

        def head(states: list[str]) -> str:
            (pooled,) = graph.linear(graph.op("Gather", states[-1], 0, axis=1), "pooler.dense")
            state = graph.op("Gelu", pooled)
            return graph.op("Concat", *graph.linear(state, "classifier"), state, axis=1)

        with loading(self.name):
            graph = int8.Graph(self._file("model.safetensors"), config, ADAPTER)
            return tokenizer, int8.Deberta(graph, head)

    @once
    def _torch_model(self) -> tuple[Any, Any]:
        with loading(self.name):
            import torch
            from transformers import AutoModelForSequenceClassification, AutoTokenizer

            model = AutoModelForSequenceClassification.from_pretrained(self.name, dtype="float32")
            adapter = int8.read_adapter(ADAPTER) if self.name == DEFAULT_ENTAILMENT else {}
            for name, weight in model.named_parameters():
                weight.data = torch.from_numpy(int8.adapted(name, weight.data.numpy(), adapter))
            device = "cuda" if torch.cuda.is_available() else "cpu"
            return AutoTokenizer.from_pretrained(self.name), model.to(device).eval()
