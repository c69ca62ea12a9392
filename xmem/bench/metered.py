"""The models as systems get them: cached, and with every call counted.

Costs come from here and not from what a system says about itself.
"""

import json
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from xmem.bench.cache import Cache, Entry, digest
from xmem.bench.identity import as_made, identity
from xmem.models.embedder import Embedder, Kind
from xmem.models.reader import Reader, Reply
from xmem.models.reranker import Reranker


@dataclass
class Meter:
    """Tokens by model, and a clock on which a cache hit takes as long as the call it replaces."""

    tokens: Counter[str] = field(default_factory=Counter)
    reader_calls: int = 0
    saved_seconds: float = 0.0

    def clock(self) -> float:
        return time.perf_counter() + self.saved_seconds

    @contextmanager
    def measuring(self) -> Iterator["Cost"]:
        """The cost is filled in when the block ends, also by an error."""
        cost = Cost()
        tokens, calls, start = self.tokens.copy(), self.reader_calls, self.clock()
        try:
            yield cost
        finally:
            cost.seconds = self.clock() - start
            cost.tokens = dict(self.tokens - tokens)
            cost.reader_calls = self.reader_calls - calls

    def charge(self, cost: "Cost") -> None:
        """Count work that a cache has saved."""
        self.tokens.update(cost.tokens)
        self.reader_calls += cost.reader_calls
        self.saved_seconds += cost.seconds


@dataclass
class Cost:
    seconds: float = 0.0
    tokens: dict[str, int] = field(default_factory=dict)
    reader_calls: int = 0


class _Metered:
    def __init__(self, model: Any, meter: Meter, cache: Cache) -> None:
        self.name: str = model.name
        self.model = model
        self._meter = meter
        self._cache = cache
        self._warm = False
        as_made(model)

    @cached_property
    def identity(self) -> dict[str, Any]:
        return identity(self.model)

    def _cached(
        self, call: Any, inputs: Sequence[str], compute: Callable[[list[str]], list[bytes]]
    ) -> list[bytes]:
        keys = {text: digest(self.identity, call, text) for text in inputs}
        found = {text: entry for text, key in keys.items() if (entry := self._cache.get(key))}
        self._meter.saved_seconds += sum(entry.seconds for entry in found.values())
        if missing := [text for text in keys if text not in found]:
            self._warm_up(compute)
            start = time.perf_counter()
            values = compute(missing)
            per_char = (time.perf_counter() - start) / sum(len(text) + 1 for text in missing)
            for text, value in zip(missing, values, strict=True):
                found[text] = Entry(value, per_char * (len(text) + 1))
            self._cache.put((keys[text], found[text]) for text in missing)
        return [found[text].value for text in inputs]

    def _warm_up(self, compute: Callable[[list[str]], list[bytes]]) -> None:
        """Keep the model's loading out of the first question's latency."""
        if not self._warm:
            start = time.perf_counter()
            compute(["Hello."])
            self._meter.saved_seconds -= time.perf_counter() - start
            self._warm = True


class MeteredEmbedder(_Metered):
    model: Embedder

    def embed(self, texts: Sequence[str], kind: Kind) -> np.ndarray:
        def compute(missing: list[str]) -> list[bytes]:
            return [row.astype(np.float32).tobytes() for row in self.model.embed(missing, kind)]

        rows = self._cached(kind, texts, compute)
        self._meter.tokens[self.name] += _tokens(self.model, texts)
        return np.stack([np.frombuffer(row, np.float32) for row in rows])


class MeteredReranker(_Metered):
    model: Reranker

    def score(self, query: str, texts: Sequence[str]) -> np.ndarray:
        def compute(missing: list[str]) -> list[bytes]:
            return [s.tobytes() for s in self.model.score(query, missing).astype(np.float32)]

        scores = self._cached(query, texts, compute)
        self._meter.tokens[self.name] += _tokens(self.model, [f"{query} {t}" for t in texts])
        return np.frombuffer(b"".join(scores), np.float32)


class MeteredReader(_Metered):
    model: Reader

    @property
    def window(self) -> int:
        return self.model.window

    def count_tokens(self, text: str) -> int:
        return self.model.count_tokens(text)

    def generate(self, prompt: str) -> Reply:
        def compute(prompts: list[str]) -> list[bytes]:
            return [json.dumps(asdict(self.model.generate(p))).encode() for p in prompts]

        saved = json.loads(self._cached("generate", [prompt], compute)[0])
        reply = Reply(**saved | {key: tuple(saved[key]) for key in ("entropies", "logprobs")})
        self._meter.tokens[self.name] += reply.tokens
        self._meter.reader_calls += 1
        return reply


def _tokens(model: Any, texts: Sequence[str]) -> int:
    return sum(map(model.count_tokens, texts)) if hasattr(model, "count_tokens") else 0


@dataclass(frozen=True)
class Models:
    """What every system of a run is given. With `retrieval_only`, none may call the reader."""

    embedder: MeteredEmbedder
    reader: MeteredReader
    reranker: MeteredReranker
    meter: Meter
    retrieval_only: bool

    @classmethod
    def metering(
        cls, embedder: Embedder, reader: Reader, reranker: Reranker, retrieval_only: bool = False
    ) -> "Models":
        meter, cache = Meter(), Cache()
        return cls(
            MeteredEmbedder(embedder, meter, cache),
            MeteredReader(reader, meter, cache),
            MeteredReranker(reranker, meter, cache),
            meter,
            retrieval_only,
        )

    def identities(self) -> list[dict[str, Any]]:
        """Those of the models that have been used."""
        models = (self.embedder, self.reader, self.reranker)
        return [model.identity for model in models if model.name in self.meter.tokens]
