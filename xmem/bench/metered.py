"""The models as systems get them: cached, and with every call counted.

Costs come from here and not from what a system says about itself.
"""

import json
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from xmem.bench.batching import Batcher, Call
from xmem.bench.cache import Cache, Entry
from xmem.errors import InputError
from xmem.fingerprint import digest, model_fingerprint
from xmem.models.classifier import Clause, ClauseClassifier, Utterance
from xmem.models.embedder import Embedder, Kind
from xmem.models.entailment import LABELS, Entailment, Reading
from xmem.models.llm import Completion
from xmem.models.reader import Reader, Reply, for_question, generate_all, sample
from xmem.models.reranker import Reranker, score_pairs
from xmem.retrieval.prompt import AnswerPrompt, short_answer


@dataclass
class Cost:
    """`tokens` are by model. The other counts are of the language models, whichever they were."""

    seconds: float = 0.0
    tokens: dict[str, int] = field(default_factory=dict)
    reader_calls: int = 0
    reader_tokens: int = 0
    cached_tokens: int = 0


_COUNTS = ("reader_calls", "reader_tokens", "cached_tokens")


class Meter:
    """Running totals, and a clock on which a cache hit takes as long as the call it replaces."""

    def __init__(self) -> None:
        self.tokens = Counter[str]()
        self.saved_seconds = 0.0
        self._counts = Counter[str]()

    def clock(self) -> float:
        return time.perf_counter() + self.saved_seconds

    @contextmanager
    def measuring(self) -> Iterator[Cost]:
        """The cost is filled in when the block ends, also by an error."""
        cost = Cost()
        tokens, counts, start = self.tokens.copy(), self._counts.copy(), self.clock()
        try:
            yield cost
        finally:
            cost.seconds = self.clock() - start
            cost.tokens = dict(self.tokens - tokens)
            vars(cost).update(self._counts - counts)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Count nothing of the block, such as the turns of other questions."""
        tokens, counts, start = self.tokens.copy(), self._counts.copy(), self.clock()
        try:
            yield
        finally:
            self.tokens, self._counts = tokens, counts
            self.saved_seconds -= self.clock() - start

    def charge(self, cost: Cost) -> None:
        """Its seconds are for work that a cache has saved."""
        self.tokens.update(cost.tokens)
        self._counts.update({name: getattr(cost, name) for name in _COUNTS})
        self.saved_seconds += cost.seconds

    def count_call(self, model: str, tokens: int, cached_tokens: int = 0) -> None:
        self.charge(Cost(0.0, {model: tokens}, 1, tokens, cached_tokens))


WARM_UP = "Hello."
_REPLY = TypeAdapter(Reply)
Compute = Callable[[list[str]], list[bytes]]


class _Metered:
    def __init__(self, model: Any, meter: Meter, cache: Cache, batcher: Batcher) -> None:
        self.name: str = model.name
        self.model = model
        self._meter = meter
        self._cache = cache
        self._batcher = batcher
        # Shared with the copies that `for_question` makes.
        self._state: dict[str, Any] = {}
        model_fingerprint(model)

    @property
    def identity(self) -> dict[str, Any]:
        """All that decides the model's replies: its code, arguments, runtime and revision."""
        if "identity" not in self._state:
            revision = self.model.revision() if hasattr(self.model, "revision") else None
            self._state["identity"] = model_fingerprint(self.model) | {"revision": revision}
        return self._state["identity"]

    def fingerprint(self) -> dict[str, Any]:
        """For a part that holds this model."""
        return self.identity

    @property
    def used(self) -> bool:
        """Every call and every cached build asks for the identity."""
        return "identity" in self._state

    def _cached(
        self,
        call: Any,
        inputs: Sequence[str],
        compute: Compute,
        warm_up: Compute | None = None,
        together: Compute | None = None,
    ) -> list[bytes]:
        """`together` computes the inputs of several questions at once."""
        found = self._found(call, inputs)
        if missing := [text for text in dict.fromkeys(inputs) if text not in found]:
            self._warm_up(warm_up or compute)
            # Waiting for other questions or jobs costs nothing: each entry tells its own seconds.
            with self._meter.paused():
                if together and self._batcher.takes(self.model):
                    fill = partial(self._computed, call, together)
                    self._batcher.wait(Call((id(self.model), call), missing, fill))
                found |= self._computed(call, compute, missing)
        self._meter.saved_seconds += sum(entry.seconds for entry in found.values())
        return [found[text].value for text in inputs]

    def _key(self, call: Any, text: str) -> str:
        # A batch's replies differ a little, so those of a forced one never serve a plain run.
        return digest(self.identity, call, text, self._batcher.forces(self.model))

    def _found(self, call: Any, texts: Sequence[str]) -> dict[str, Entry]:
        return {text: entry for text in texts if (entry := self._cache.get(self._key(call, text)))}

    def _computed(self, call: Any, compute: Compute, texts: list[str]) -> dict[str, Entry]:
        """Only what no other question or job has computed meanwhile goes to the model."""
        text_of = {self._key(call, text): text for text in texts}

        def timed(keys: list[str]) -> list[Entry]:
            sizes, start = [len(text_of[key]) + 1 for key in keys], time.perf_counter()
            values = compute([text_of[key] for key in keys])
            per_char = (time.perf_counter() - start) / sum(sizes)
            return [Entry(each, per_char * size) for each, size in zip(values, sizes, strict=True)]

        return {text_of[key]: each for key, each in self._cache.fill(list(text_of), timed).items()}

    def _warm_up(self, compute: Compute) -> None:
        """Keep the model's loading out of the first question's latency."""
        if "warm" not in self._state:
            start = time.perf_counter()
            compute([WARM_UP])
            self._meter.saved_seconds -= time.perf_counter() - start
            self._state["warm"] = True


class MeteredEmbedder(_Metered):
    model: Embedder

    def embed(self, texts: Sequence[str], kind: Kind) -> np.ndarray:
        def compute(missing: list[str]) -> list[bytes]:
            return [row.astype(np.float32).tobytes() for row in self.model.embed(missing, kind)]

        rows = self._cached(kind, texts, compute, together=compute)
        self._meter.tokens[self.name] += _tokens(self.model, texts)
        return np.stack([np.frombuffer(row, np.float32) for row in rows])


class MeteredReranker(_Metered):
    model: Reranker

    def score(self, query: str, texts: Sequence[str]) -> np.ndarray:
        def compute(missing: list[str]) -> list[bytes]:
            scores = score_pairs(self.model, [tuple(json.loads(each)) for each in missing])
            return [score.tobytes() for score in scores.astype(np.float32)]

        pairs = [json.dumps([query, text]) for text in texts]
        scores = self._cached("score", pairs, compute, _on_pairs(compute), compute)
        self._meter.tokens[self.name] += _tokens(self.model, [f"{query} {t}" for t in texts])
        return np.frombuffer(b"".join(scores), np.float32)


class MeteredEntailment(_Metered):
    model: Entailment

    def read(self, pairs: Sequence[tuple[str, str]]) -> list[Reading]:
        def compute(missing: list[str]) -> list[bytes]:
            readings = self.model.read([tuple(json.loads(each)) for each in missing])
            return [np.concatenate(reading, dtype=np.float32).tobytes() for reading in readings]

        saved = self._cached("read", list(map(json.dumps, pairs)), compute, _on_pairs(compute))
        self._meter.tokens[self.name] += _tokens(self.model, [" ".join(pair) for pair in pairs])
        rows = (np.frombuffer(each, np.float32) for each in saved)
        return [Reading(row[: len(LABELS)], row[len(LABELS) :]) for row in rows]


class MeteredClassifier(_Metered):
    model: ClauseClassifier

    def __call__(self, utterances: Sequence[Utterance]) -> list[list[Clause]]:
        def compute(missing: list[str]) -> list[bytes]:
            found = self.model([Utterance(*json.loads(each)) for each in missing])
            return [json.dumps(clauses).encode() for clauses in found]

        def warm_up(texts: list[str]) -> list[bytes]:
            return compute([json.dumps([text]) for text in texts])

        saved = self._cached("classify", list(map(json.dumps, utterances)), compute, warm_up)
        self._meter.tokens[self.name] += _tokens(self.model, [each.text for each in utterances])
        return [[Clause(*clause) for clause in json.loads(each)] for each in saved]


class MeteredReader(_Metered):
    """A language model in any role. `complete` needs a model that has it."""

    _session: Reader | None = None

    @property
    def window(self) -> int:
        return self.model.window

    def count_tokens(self, text: str) -> int:
        return self.model.count_tokens(text)

    def generate(self, prompt: str) -> Reply:
        return self.generate_all([prompt])[0]

    def generate_all(self, prompts: Sequence[str]) -> list[Reply]:
        def by(generate: Callable[[list[str]], list[Reply]]) -> Compute:
            return lambda missing: [_saved(reply) for reply in generate(missing)]

        # The warm-up and other questions stay out of a question's prefix cache.
        own, plain = (partial(generate_all, r) for r in (self._session or self.model, self.model))
        together = getattr(self.model, "generate_batch", plain)
        saved = self._cached("generate", prompts, by(own), by(plain), by(together))
        return self._counted(map(json.loads, saved))

    def sample(
        self, prompt: str, count: int, temperature: float = 1.0, seed: int = 0
    ) -> list[Reply]:
        """Each sample counts as a call. They are a batch already, and wait for no other."""
        reader = self._session if self._session and hasattr(self._session, "sample") else self.model

        def drawn(missing: list[str]) -> list[bytes]:
            groups = (sample(reader, each, count, temperature, seed) for each in missing)
            return [b"[%b]" % b",".join(map(_saved, group)) for group in groups]

        def warm_up(texts: list[str]) -> list[bytes]:
            return [_saved(self.model.generate(text)) for text in texts]

        (saved,) = self._cached(("sample", count, temperature, seed), [prompt], drawn, warm_up)
        return self._counted(json.loads(saved))

    def _counted(self, saved: Iterable[dict[str, Any]]) -> list[Reply]:
        replies = [_REPLY.validate_python(each) for each in saved]
        for reply in replies:
            self._meter.count_call(self.name, reply.tokens, reply.cached_tokens)
        return replies

    def for_question(self) -> "MeteredReader":
        """The same meter and cache keys, over the model's own reader for one question."""
        view = copy(self)
        view._session = for_question(self.model)
        return view

    def require_free_text(self, role: str) -> None:
        if not hasattr(self.model, "complete"):
            raise InputError(
                f"Config: {self.name} gives only short answers. Name a model that writes free "
                f"text, as in {role}=smollm2_360m."
            )

    def complete(self, prompt: str, max_tokens: int) -> Completion:
        def up_to(limit: int) -> Compute:
            return lambda missing: [_saved(self.model.complete(each, limit)) for each in missing]

        (saved,) = self._cached(("complete", max_tokens), [prompt], up_to(max_tokens), up_to(1))
        reply = Completion(**json.loads(saved))
        self._meter.count_call(self.name, reply.prompt_tokens + reply.answer_tokens)
        return reply


def _on_pairs(compute: Compute) -> Compute:
    return lambda texts: compute([json.dumps([text, text]) for text in texts])


def _saved(reply: Reply | Completion) -> bytes:
    return json.dumps(asdict(reply), default=float).encode()


def _tokens(model: Any, texts: Sequence[str]) -> int:
    return sum(map(model.count_tokens, texts)) if hasattr(model, "count_tokens") else 0


@dataclass(frozen=True)
class Models:
    """What a system is given. With `retrieval_only`, it may not call the reader or the prober.

    `prober` is the reader itself unless another was named, and so is `llm`, the builder's model.
    In a `dry_run` the models are stubs, and a system may call no model of its own.
    """

    embedder: MeteredEmbedder
    reader: MeteredReader
    reranker: MeteredReranker
    prober: MeteredReader
    llm: MeteredReader
    entailment: MeteredEntailment
    classifier: MeteredClassifier
    meter: Meter
    cache: Cache
    retrieval_only: bool = False
    dry_run: bool = False
    answer_prompt: AnswerPrompt = short_answer

    def fingerprint(self) -> list[Any]:
        """For a subclass of a system that keeps them, and may build with any."""
        return [
            model_fingerprint(each.model)
            for each in vars(self).values()
            if isinstance(each, _Metered)
        ]

    @property
    def other_prober(self) -> MeteredReader | None:
        """The prober, if its replies are not the reader's answers."""
        return None if self.prober is self.reader else self.prober
