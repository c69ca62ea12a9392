"""Flat retrieval. Its settings give dense, keyword, hybrid, reranked, chunked and gated RAG."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
from pydantic import NonNegativeInt, PositiveInt, SkipValidation, validate_call

from xmem.bench.metered import Models
from xmem.bench.systems import Retrieved
from xmem.bench.systems.blocks import Block, days, fitted, prompt_for, runs, short_sentences
from xmem.data.benchmark import Query
from xmem.hierarchy.embedding import passage_text
from xmem.inputs import parse_messages
from xmem.models.embedder import unit_vectors
from xmem.models.reader import for_question
from xmem.nodes import Message
from xmem.results import Item
from xmem.retrieval.context import Context, Evidence, Step
from xmem.retrieval.gate import UncertaintyGate
from xmem.retrieval.probe import MEASURES, Probe
from xmem.retrieval.prompt import trimmed
from xmem.retrieval.query import attributed
from xmem.settings import GateSettings, Share
from xmem.text import passages, sentences, terms
from xmem.tree.keywords import KeywordIndex
from xmem.tree.vectors import top_k


class Rag:
    """The best `k` chunks of `chunk` messages, by `dense` * z(cosine) + `keyword` * z(BM25).

    `rerank` is how many of the best go through the cross-encoder. `keep` prunes the context to
    that share of its sentences. With `gate`, the first `first` chunks are the first context, and
    each further chunk is a step. `uncertainty` replaces the gate's measure. `chars` first cuts each
    message into runs of whole sentences of at most that length, which then count as messages.
    """

    batches = True

    @validate_call(config={"arbitrary_types_allowed": True})
    def __init__(
        self,
        models: SkipValidation[Models],
        k: PositiveInt,
        dense: float = 1,
        keyword: float = 0,
        chunk: PositiveInt = 1,
        rerank: NonNegativeInt = 0,
        resolve_dates: bool = False,
        budget: PositiveInt | None = None,
        keep: Share | None = None,
        gate: GateSettings | None = None,
        first: PositiveInt = 1,
        uncertainty: Callable[..., float] | None = None,
        chars: PositiveInt | None = None,
    ) -> None:
        self._models, self._k, self._budget = models, k, budget
        self._dense, self._keyword, self._rerank = dense, keyword, rerank
        self._chunk, self._resolve_dates, self._keep = chunk, resolve_dates, keep
        self._gate, self._first, self._uncertainty = gate, first, uncertainty
        self._chars = chars
        self.needs_logprobs = uncertainty is None
        self.probes = bool(gate and gate.enabled and not models.retrieval_only)

    def remember(self, messages: list[dict[str, Any]]) -> None:
        said = parse_messages(messages, None)
        if self._chars:
            said = [part for message in said for part in _cut(message, self._chars)]
        chunks = _chunks(said, self._chunk)
        self._blocks = [Block.of(chunk, self._resolve_dates) for chunk in chunks]
        self._words = KeywordIndex()
        if self._keyword:
            for row, block in enumerate(self._blocks):
                self._words.add(row, terms(block.line if self._resolve_dates else block.body))
        if self._dense:
            pieces = [(row, text) for row, chunk in enumerate(chunks) for text in _embedded(chunk)]
            self._owners = [row for row, _ in pieces]
            self._vectors = unit_vectors(self._models.embedder, [t for _, t in pieces], "passage")

    def rank(self, query: Query, k: int) -> list[str]:
        best = self._best(query, len(self._blocks) if self._chars else k)
        return list(dict.fromkeys(message.id for block in best for message in block.messages))[:k]

    def retrieve(self, query: Query) -> Retrieved:
        blocks = self._best(query, self._k)
        if self._keep is not None:
            blocks = self._pruned(blocks, query, self._keep)
        if self._gate and self.probes:
            return self._gated(blocks, query, self._gate)
        return fitted(blocks, query, self._models, self._budget)

    def _best(self, query: Query, k: int) -> list[Block]:
        scores = np.zeros(len(self._blocks))
        if self._dense and self._owners:
            cosines = self._vectors @ self._query_vector(query)
            best = np.full(len(scores), cosines.min())
            np.maximum.at(best, self._owners, cosines)
            scores += self._dense * standard(best)
        if self._keyword:
            scores += self._keyword * standard(keyword_scores(self._words, query, len(scores)))
        blocks = [self._blocks[row] for row in top_k(scores, max(k, self._rerank))]
        if head := blocks[: self._rerank]:
            second = self._models.reranker.score(query_text(query), [block.line for block in head])
            blocks[: len(head)] = [head[at] for at in top_k(second, len(head))]
        return blocks[:k]

    def _query_vector(self, query: Query) -> np.ndarray:
        return unit_vectors(self._models.embedder, [query_text(query)], "query")[0]

    def _pruned(self, blocks: list[Block], query: Query, keep: float) -> list[Block]:
        """Keep the sentences that are nearest to the query, each under its speaker and date."""
        cut = [
            (message, message.content[start:end])
            for block in blocks
            for message in block.messages
            for start, end in sentences(message.content)
        ]
        if not cut:
            return []
        texts = [passage_text(message.speaker, said) for message, said in cut]
        cosines = unit_vectors(self._models.embedder, texts, "passage") @ self._query_vector(query)
        kept = [cut[at] for at in sorted(top_k(cosines, round(len(cut) * keep)))]
        return [
            Block.of([replace(message, content=" ".join(s for _, s in own))], self._resolve_dates)
            for message, own in groupby(kept, key=lambda pair: pair[0])
        ]

    def _gated(self, blocks: list[Block], query: Query, settings: GateSettings) -> Retrieved:
        reader, prober = self._models.reader, self._models.prober
        prompt = prompt_for(query, self._models.answer_prompt)
        pieces = [_evidence(block, line) for line, block in enumerate(blocks)]
        room = min(prompt.room(reader), prompt.room(prober))
        empty = Context(self._budget or room, reader.count_tokens)
        steps = [Step("message", each.item.sources, (each,)) for each in pieces[self._first :]]
        first = empty.filled(pieces[: self._first])
        probe = Probe(for_question(prober), prompt, self._uncertainty or MEASURES[settings.measure])
        context, reply, trace = UncertaintyGate(settings)(first, steps, probe)
        sources = [source for item in context.items for source in item.sources]
        dropped = sum(not empty.plus([piece]).fits for piece in pieces[: self._first])
        if reply is None or prober is not reader:
            return Retrieved(context.text, sources, None, trace, dropped)
        return Retrieved(context.text, sources, trimmed(reply.text), trace, dropped, cut=reply.cut)


def query_text(query: Query) -> str:
    return attributed(query.text, query.speaker)


def keyword_scores(index: KeywordIndex, query: Query, rows: int) -> np.ndarray:
    return index.scores(list(dict.fromkeys(terms(query_text(query)))), range(rows)).sum(0)


def _cut(message: Message, chars: int) -> list[Message]:
    def spaced(text: str) -> int:
        return len(text) + 1

    parts = runs(short_sentences(message.content, chars + 1, spaced), chars + 1, spaced)
    return [replace(message, content=" ".join(part)) for part in parts]


def _chunks(messages: Sequence[Message], size: int) -> list[list[Message]]:
    return [
        day[start : start + size] for day in days(messages) for start in range(0, len(day), size)
    ]


def _embedded(chunk: list[Message]) -> list[str]:
    """A long message is indexed by its passages, as in xmem, and scores as the best of them."""
    if len(chunk) > 1:
        return [Block.of(chunk).body]
    said = chunk[0].content
    return [passage_text(chunk[0].speaker, said[start:end]) for start, end in passages(said)]


def standard(scores: np.ndarray) -> np.ndarray:
    return (scores - scores.mean()) / (scores.std() or 1)


def _evidence(block: Block, line: int) -> Evidence:
    ids = tuple(message.id for message in block.messages)
    return Evidence(
        Item(ids[0], "message", block.body, block.messages[0].time, ids), block.body, line
    )
