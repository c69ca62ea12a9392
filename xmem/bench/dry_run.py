"""What a run would ask of each model, estimated by running a part of it on stubs."""

import random
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from xmem.bench.cache import Cache
from xmem.bench.config import Config
from xmem.bench.folder import RECORDS, RunFolder
from xmem.bench.job import Job, check_answered, sample
from xmem.bench.metered import WARM_UP
from xmem.bench.report.table import Cell, Number, Table
from xmem.bench.roles import Roles
from xmem.bench.specs import Spec
from xmem.data.benchmark import Dataset, Question
from xmem.models.classifier import Clause, Utterance
from xmem.models.embedder import Kind
from xmem.models.llm import Completion
from xmem.models.reader import Reply
from xmem.nodes import Label
from xmem.text import sentences, terms

CONVERSATIONS, QUESTIONS = 2, 20
AMOUNTS = {"calls": "Calls", "tokens_in": "Tokens in", "tokens_out": "Tokens out"}
_ROLES = ("reader", "prober", "llm", "judge", "embedder", "reranker")


class Part(NamedTuple):
    role: str
    model: str


Usage = dict[Part, Counter[str]]


def estimate(config: Config, dataset: Dataset) -> dict[Part, dict[str, tuple[int, int]]]:
    """The low and the high end of each of `AMOUNTS`, for a run that starts with an empty cache."""
    ends = [_scaled(config, dataset, costly) for costly in (False, True)]
    parts = sorted({p for end in ends for p in end if end[p]}, key=lambda p: _ROLES.index(p.role))
    return {
        part: {name: _range(*(end[part][name] for end in ends)) for name in AMOUNTS}
        for part in parts
    }


def estimate_table(estimated: dict[Part, dict[str, tuple[int, int]]]) -> Table:
    rows: list[list[Cell]] = []
    for part, amounts in estimated.items():
        for end, label in enumerate(("low", "high")):
            numbers = [Number(amounts[name][end]) for name in AMOUNTS]
            rows.append([*(("", "") if end else part), label, *numbers])
    return Table(
        "Dry run: what each model would be asked, with an empty cache",
        ["Role", "Model", "End", *AMOUNTS.values()],
        rows,
        "Low: the gate stops as early as it may, and replies are one token. High: it admits all "
        "that its budgets allow, and replies and thinking run to their limits. Token counts are "
        "approximate. An embedder's or a reranker's calls are texts. No model was called.",
    )


def _range(first: int, second: int) -> tuple[int, int]:
    return min(first, second), max(first, second)


def _scaled(config: Config, dataset: Dataset, costly: bool) -> Usage:
    """Building grows with the length of the conversations, and asking with the questions."""
    asked = sample(dataset, config.limit, config.seed)
    draw = random.Random(config.seed)
    chosen = draw.sample(list(asked), min(CONVERSATIONS, len(asked)))
    tried = {name: draw.sample(asked[name], min(QUESTIONS, len(asked[name]))) for name in chosen}
    length = {name: sum(len(m["content"]) + 1 for m in dataset.messages(name)) for name in asked}
    phases: list[tuple[dict[str, list[Question]], float]] = [
        (
            {name: [] for name in chosen},
            sum(length.values()) / (sum(length[name] for name in chosen) or 1),
        ),
        (tried, sum(map(len, asked.values())) / sum(map(len, tried.values()))),
    ]
    used: Usage = defaultdict(Counter)
    total: Usage = defaultdict(Counter)

    def stub(role: str, spec: Spec, model: Any) -> Any:
        if role == "classifier":
            return SentenceClassifier()
        usage = used[Part(role, model.name)]
        if role in ("embedder", "reranker"):
            return (WordEmbedder if role == "embedder" else IdleReranker)(model.name, usage)
        return ExtremeReader(model, usage, spec.get("window"), costly)

    with TemporaryDirectory(prefix="xmem-") as scratch, closing(Cache(Path(scratch))) as cache:
        roles, folder = Roles(config, cache, stub), RunFolder(Path(scratch))
        # The second phase finds the memories in the scratch cache, so it counts questions only.
        for questions, scale in phases:
            for name in chosen:
                Job(config, dataset, roles, folder, name, questions[name]).run()
            for part, usage in used.items():
                total[part].update({name: round(n * scale) for name, n in usage.items()})
                usage.clear()
        check_answered(folder.read(RECORDS), folder)
    return total


# Near to what BPE tokenizers make of English chat.
_TOKEN = re.compile(r"[A-Za-z]{1,9}|\d{1,2}|\S|\n")
# What a chat template puts around one turn.
_TEMPLATE_TOKENS = 20
_DIMENSIONS = 256
# For a model that states none. Its real window would have to be fetched.
_WINDOW, _ANSWER_TOKENS = 8192, 32


class Stub:
    """`usage` gains `calls`, `tokens_in` and `tokens_out`."""

    def __init__(self, name: str, usage: Counter[str]) -> None:
        self.name, self._usage = name, usage

    def count_tokens(self, text: str) -> int:
        return len(_TOKEN.findall(text))

    def _note(self, text: str, tokens_out: int = 0, around: int = 0) -> int:
        tokens_in = self.count_tokens(text) + around
        if text != WARM_UP:
            self._usage.update(calls=1, tokens_in=tokens_in, tokens_out=tokens_out)
        return tokens_in


class WordEmbedder(Stub):
    def embed(self, texts: Sequence[str], kind: Kind) -> np.ndarray:
        vectors = np.zeros((len(texts), _DIMENSIONS), np.float32)
        for row, text in enumerate(texts):
            self._note(text)
            for term in terms(text) or [""]:
                vectors[row, zlib.crc32(term.encode()) % _DIMENSIONS] += 1
        return vectors


class IdleReranker(Stub):
    def score(self, query: str, texts: Sequence[str]) -> np.ndarray:
        for text in texts:
            self._note(text, around=self.count_tokens(query))
        return np.zeros(len(texts), np.float32)


class SentenceClassifier:
    """Each sentence is a clause. The real one is local and free, so its calls are not estimated."""

    name = "sentences"

    def __call__(self, utterances: Sequence[Utterance]) -> list[list[Clause]]:
        return [
            [Clause(a, b, {self._label(said.text[a:b]): 1.0}) for a, b in sentences(said.text)]
            for said in utterances
        ]

    def _label(self, sentence: str) -> Label:
        if sentence.endswith("?"):
            return "personal_question"
        return "fact" if len(terms(sentence)) > 2 else "small_talk"


class ExtremeReader(Stub):
    """If `costly`, every reply runs to its limit and more context always lowers the uncertainty.
    If not, a reply is one token, and the reader is certain at once."""

    def __init__(self, model: Any, usage: Counter[str], window: int | None, costly: bool) -> None:
        super().__init__(model.name, usage)
        self.window = window or _WINDOW
        self._limit: int = getattr(model, "max_answer_tokens", _ANSWER_TOKENS)
        self._thinking: int = getattr(model, "thinking_tokens", 0) if costly else 0
        self._costly = costly

    def generate(self, prompt: str) -> Reply:
        length = self._limit if self._costly else 1
        tokens_in = self._note(prompt, length + self._thinking, _TEMPLATE_TOKENS)
        entropy = 1e7 - tokens_in if self._costly else 0.0
        # Answers to different prompts differ, or the cache would spare the judge its work.
        text = f"{zlib.crc32(prompt.encode()):x}" + " word" * (length - 1)
        # The runner-up is far behind if the reader is certain, and else ever further with context.
        pairs = (("word", -entropy), ("other", -entropy - (tokens_in if self._costly else 1e3)))
        scores = (entropy,) * length, (-entropy,) * length
        return Reply(text, *scores, tokens_in, alternatives=(pairs,) * length)

    def sample(self, prompt: str, count: int, temperature: float, seed: int) -> list[Reply]:
        """If `costly`, no two samples agree."""
        replies = [self.generate(prompt) for _ in range(count)]
        if not self._costly:
            return replies
        return [replace(each, text=f"{at}{each.text}") for at, each in enumerate(replies)]

    def complete(self, prompt: str, max_tokens: int) -> Completion:
        length = max_tokens if self._costly else 1
        tokens_in = self._note(prompt, length + self._thinking, _TEMPLATE_TOKENS)
        return Completion("", tokens_in, length)
