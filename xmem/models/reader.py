"""Readers answer a prompt and tell how uncertain they were."""

import logging
import math
import os
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from numbers import Integral, Real
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Protocol

import numpy as np
from pydantic import Field, PositiveInt, validate_call

from xmem.errors import InputError, ModelError
from xmem.models.batches import SharedBatches
from xmem.models.loading import HubModel, loading, once
from xmem.text import one_line

DEFAULT_READER = "google/flan-t5-base"
DEFAULT_WINDOW = 2048
"""For a model that has no hard window."""
ALTERNATIVES = 5
"""The most alternatives that a reply lists for a token."""
_BATCH_TOKENS = 8192
_SHARED_PROMPTS = 16
_seeding = threading.Lock()  # CTranslate2 has one seed for the whole process
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reply:
    """A reader's answer, with its cost and how uncertain each token was.

    `entropies`, `logprobs` and `alternatives` have an entry for each token of the answer, with the
    end token and without any thinking. They describe the model's own distribution, before any
    temperature. They are empty if the model only answers, or if a server's answer is empty.

    Attributes:
        text: The answer, without any thinking.
        entropies: The entropy of the distribution that each token came from, in nats.
        logprobs: The natural logarithm of each token's probability.
        prompt_tokens: All that the model took in, with its chat template.
        answer_tokens: All that it generated, with its thinking. If not given, one for each entropy.
        cached_tokens: The part of `prompt_tokens` that the model didn't have to read again. It is
            never subtracted from a cost.
        cut: Whether the length limit ended the answer.
        top_k: Set if the entropies are estimates from the k likeliest tokens, as a server's are.
        leftover: The probability outside those k, as a mean over the tokens.
        alternatives: For each token, up to five pairs of a token's text and its log-probability,
            likeliest first. A sampled token need not be among them.
    """

    text: str
    entropies: tuple[float, ...]
    logprobs: tuple[float, ...]
    prompt_tokens: int
    answer_tokens: int = 0
    cached_tokens: int = 0
    cut: bool = False
    top_k: int | None = None
    leftover: float | None = None
    alternatives: tuple[tuple[tuple[str, float], ...], ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "answer_tokens", self.answer_tokens or len(self.entropies))

    @property
    def tokens(self) -> int:
        """All that the reader took in and gave out."""
        return self.prompt_tokens + self.answer_tokens


class Reader(Protocol):
    """A model that answers a prompt and tells how uncertain it was.

    Three more methods are optional: `generate_all`, `for_question` and `sample`. Callers reach them
    through the functions of the same names in this module.
    """

    @property
    def name(self) -> str:
        """Identifies the model in errors, costs and caches."""

    @property
    def window(self) -> int:
        """The most tokens that a prompt may have."""

    def count_tokens(self, text: str) -> int:
        """Must be cheap: ungated recall counts tokens and never generates."""

    def generate(self, prompt: str) -> Reply:
        """The greedy answer to a prompt."""


def generate_all(reader: Reader, prompts: Sequence[str]) -> list[Reply]:
    """A reply to each prompt, in order: by the reader's own `generate_all`, if it has one."""
    if hasattr(reader, "generate_all"):
        return reader.generate_all(prompts)
    return [reader.generate(prompt) for prompt in prompts]


def for_question(reader: Reader) -> Reader:
    """A reader for one question's probes: the reader's own `for_question()`, if it has one.

    It may hold what it has read, so keep it in one thread and drop it with the question.
    """
    return reader.for_question() if hasattr(reader, "for_question") else reader


def sample(
    reader: Reader, prompt: str, count: int, temperature: float = 1.0, seed: int = 0
) -> list[Reply]:
    """Draw several answers to one prompt, as a measure such as semantic entropy needs.

    Args:
        reader: A reader that has a `sample` method, as all the built-in ones do.
        prompt: The prompt. Every reply counts it in full in its `prompt_tokens`.
        count: How many independent answers to draw.
        temperature: Divides the logits. At 1, answers come from the model's own distribution.
        seed: From 0 to 2**31 - 1. The same call gives the same replies, if the runtime allows.

    Raises:
        ModelError: If the reader can't sample.
    """
    check_sampling(count, temperature, seed)
    if not hasattr(reader, "sample"):
        raise ModelError(
            f"{reader.name} can't sample. Give its class a method "
            "sample(prompt, count, temperature, seed) that returns a list of Reply."
        )
    return reader.sample(prompt, count, temperature, seed)


def check_sampling(count: int, temperature: float, seed: int) -> None:
    if not isinstance(count, Integral) or count < 1:
        raise InputError(f"count must be a whole number from 1 up, not {count!r}.")
    if not isinstance(temperature, Real) or not 0 < temperature < math.inf:
        raise InputError(f"temperature must be a number above 0, not {temperature!r}.")
    if not isinstance(seed, Integral) or not 0 <= seed < 2**31:
        raise InputError(f"seed must be a whole number from 0 to 2**31 - 1, not {seed!r}.")


def log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def token_entropies(logits: np.ndarray) -> np.ndarray:
    """H_t = -sum_v p_tv ln p_tv for each row t of logits, in nats."""
    logs = log_softmax(logits)
    # A masked token has a logit near minus infinity, and 0 * ln 0 counts as 0.
    return -(np.exp(logs) * np.maximum(logs, -1e4)).sum(axis=-1)


def token_scores(
    logits: np.ndarray, chosen: Sequence[int], decode: Callable[[list[int]], str]
) -> dict[str, Any]:
    """The fields of a `Reply` that have an entry per token, from a row of logits for each."""

    def text(token: int) -> str:
        # Some tokenizers drop the space before a first token, so take the text of a second.
        return decode([token, token])[len(decode([token])) :]

    def likeliest(row: np.ndarray) -> tuple[tuple[str, float], ...]:
        top = np.argpartition(-row, min(ALTERNATIVES, len(row)) - 1)[:ALTERNATIVES]
        ranked = sorted(top.tolist(), key=lambda token: (-row[token], token))
        return tuple((text(token), float(row[token])) for token in ranked if row[token] > -np.inf)

    logs = log_softmax(logits)
    return {
        "entropies": tuple(token_entropies(logits).tolist()),
        "logprobs": tuple(float(row[token]) for row, token in zip(logs, chosen, strict=True)),
        "alternatives": tuple(map(likeliest, logs)),
    }


def check_length(reader: Reader, tokens: int) -> None:
    """A prompt is refused, never cut: its end holds the question."""
    if tokens > reader.window:
        raise InputError(
            f"The prompt has {tokens} tokens, and {reader.name} takes {reader.window}."
        )


class Seq2SeqReader(HubModel):
    """A reader for T5-like models, which runs on CTranslate2.

    It converts the model at first use, and keeps the result beside the hub's cache.

    Args:
        model: A name on the Hugging Face hub, or a folder.
        precision: A compute type of CTranslate2, such as "int8" or "float32".
        window: The most tokens that a prompt may have. T5 has no hard limit, so this only keeps
            time and memory in bounds.
        max_answer_tokens: The length limit of an answer.
        device: "cpu", "cuda" or "cuda:N". "auto" takes a GPU if one works, and otherwise the CPU.
    """

    @validate_call
    def __init__(
        self,
        model: str = DEFAULT_READER,
        precision: str = "int8",
        window: PositiveInt = DEFAULT_WINDOW,
        max_answer_tokens: PositiveInt = 32,
        device: Annotated[str, Field(pattern=r"^[a-z]+(:\d+)?$")] = "auto",
    ) -> None:
        super().__init__(model)
        self.precision = precision
        self.window = window
        self.max_answer_tokens = max_answer_tokens
        self.device = device

    @property
    def on_gpu(self) -> bool:
        return self._translator().device != "cpu"

    def generate(self, prompt: str) -> Reply:
        """Calls from several threads share batches, whose padding changes int8 replies a little."""
        source = self._source(prompt)
        result = self._batches()(source)
        return self._reply(source, result.hypotheses[0], result.logits[0])

    def generate_all(self, prompts: Sequence[str]) -> list[Reply]:
        """On a CPU one at a time, as padding changes int8 replies a little."""
        return self.generate_batch(prompts) if self.on_gpu else list(map(self.generate, prompts))

    def generate_batch(self, prompts: Sequence[str]) -> list[Reply]:
        sources = [self._source(prompt) for prompt in prompts]
        results = self._translate(sources)
        return [
            self._reply(source, result.hypotheses[0], result.logits[0])
            for source, result in zip(sources, results, strict=True)
        ]

    def sample(
        self, prompt: str, count: int, temperature: float = 1.0, seed: int = 0
    ) -> list[Reply]:
        """Draw `count` answers. The prompt is encoded once, so the later ones count it as cached.

        This sets CTranslate2's seed, which the whole process shares.
        """
        import ctranslate2

        check_sampling(count, temperature, seed)
        source = self._source(prompt)
        with _seeding:
            ctranslate2.set_random_seed(seed)
            # A sampling_topk of 0 is the whole vocabulary. The default, 1, is greedy.
            (result,) = self._translate(
                [source], num_hypotheses=count, sampling_topk=0, sampling_temperature=temperature
            )
        # They come sorted by score, so the first few would not be a fair sample.
        order = np.random.default_rng(seed).permutation(count)
        first, *rest = (self._reply(source, result.hypotheses[i], result.logits[i]) for i in order)
        return [first, *(replace(reply, cached_tokens=len(source)) for reply in rest)]

    @once
    def _batches(self) -> SharedBatches[list[str], Any]:
        return SharedBatches(self._translate, _SHARED_PROMPTS)

    def _translate(self, sources: list[list[str]], **sampling: float) -> list[Any]:
        return self._translator().translate_batch(
            sources,
            max_batch_size=_BATCH_TOKENS,
            batch_type="tokens",
            beam_size=1,
            max_input_length=0,  # the default cuts at 1,024 tokens
            min_decoding_length=0,  # the default masks the end token, which changes the entropy
            max_decoding_length=self.max_answer_tokens,
            return_logits_vocab=True,
            return_end_token=True,
            **sampling,
        )

    def _source(self, prompt: str) -> list[str]:
        tokenizer = self._tokenizer()
        ids = tokenizer.encode(self._as_text()(prompt)).ids
        check_length(self, len(ids))
        return [tokenizer.id_to_token(token) for token in ids]

    def _reply(self, source: list[str], tokens: list[str], steps: list[Any]) -> Reply:
        tokenizer = self._tokenizer()
        logits = np.stack([_on_cpu(step) for step in steps])
        answer = [tokenizer.token_to_id(token) for token in tokens]
        return Reply(
            text=tokenizer.decode(answer).strip(),
            prompt_tokens=len(source),
            cut=answer[-1] != self._config()["eos_token_id"],
            **token_scores(logits, answer, partial(tokenizer.decode, skip_special_tokens=False)),
        )

    @once
    def _translator(self) -> Any:
        with loading(self.name):
            folder = self._converted()
            try:
                return self._load(folder, self.device)
            except (RuntimeError, ValueError) as error:
                if self.device != "auto":
                    raise
                translator = self._load(folder, "cpu")
                _log.warning(
                    "%s runs on the CPU, as the GPU failed: %s", self.name, one_line(str(error))
                )
                return translator

    def _load(self, folder: Path, device: str) -> Any:
        import ctranslate2

        kind, _, index = device.partition(":")
        translator = ctranslate2.Translator(
            str(folder), device=kind, device_index=int(index or 0), compute_type=self.precision
        )
        if translator.device != "cpu":
            # cuBLAS is loaded at first use, so only an answer shows that the GPU works.
            translator.translate_batch([["</s>"]], beam_size=1, max_decoding_length=1)
        return translator

    def _converted(self) -> Path:
        import ctranslate2
        from filelock import FileLock
        from huggingface_hub import cached_assets_path

        shelf = cached_assets_path("xmem", self.name, self.revision())
        # Both libraries shape a conversion, so an upgrade that mends one must convert again.
        converter = f"ctranslate2-{ctranslate2.__version__}-transformers-{version('transformers')}"
        folder = shelf / f"{self.precision}-{converter}"
        with FileLock(shelf / "lock"):
            if not folder.exists():
                from ctranslate2.converters import TransformersConverter  # it imports torch

                # Renaming at the end means that an interrupted conversion is never used.
                with TemporaryDirectory(dir=shelf) as scratch:
                    convert = TransformersConverter(self.name).convert
                    os.rename(convert(f"{scratch}/model", None, self.precision), folder)
        return folder


def _on_cpu(logits: Any) -> np.ndarray:
    import ctranslate2

    on_host = logits.to_device(ctranslate2.Device.cpu).to(ctranslate2.DataType.float32)
    return np.array(on_host)
