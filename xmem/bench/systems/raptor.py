"""RAPTOR (Sarthi et al., ICLR 2024): recursive clusters and summaries, searched as one tree."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby, islice
from typing import Any, Literal

import numpy as np
from pydantic import NonNegativeInt, PositiveInt, SkipValidation, validate_call

from xmem.bench.metered import Models
from xmem.bench.systems import Retrieved
from xmem.bench.systems.blocks import Block, Window, days, is_excerpted, runs, short_sentences
from xmem.bench.systems.mixtures import DIMENSIONS, soft_clusters
from xmem.bench.systems.rag import keyword_scores, query_text, standard
from xmem.data.benchmark import Query
from xmem.inputs import parse_messages
from xmem.models.embedder import unit_vectors
from xmem.nodes import Message
from xmem.text import terms
from xmem.tree.keywords import KeywordIndex
from xmem.tree.vectors import top_k

PROMPT = """\
{lines}

Summarise these parts of a conversation in at most {words} words. Keep as many key details as you \
can, such as names, numbers and dates. Reply with the summary alone."""
# For the instruction, the chat template and the line breaks.
_SPARE_TOKENS = 150


@dataclass(frozen=True, eq=False)
class Sentence:
    """A part of a message, or all of a summary that an LLM wrote. `cites` are whole messages."""

    said: Message
    tokens: int
    cites: tuple[Message, ...]


Node = list[Sentence]


class Raptor:
    """Leaves of `leaf` tokens, under at most `layers` layers of summaries of `summary` tokens.

    A summary stands for a cluster of at most `cluster` tokens. Nodes of all layers are ranked
    together, by `dense` * z(cosine) + `keyword` * z(BM25), and the best `k` fill the budget.
    """

    batches = True

    @validate_call(config={"arbitrary_types_allowed": True})
    def __init__(
        self,
        models: SkipValidation[Models],
        k: PositiveInt,
        budget: PositiveInt,
        dense: float = 1,
        keyword: float = 0,
        summaries: Literal["extractive", "llm"] = "extractive",
        leaf: PositiveInt = 100,
        summary: PositiveInt = 100,
        cluster: PositiveInt = 3500,
        layers: NonNegativeInt = 5,
        seed: NonNegativeInt = 0,
    ) -> None:
        self._models, self._k, self._budget = models, k, budget
        self._dense, self._keyword = dense, keyword
        self._leaf, self._summary, self._cluster = leaf, summary, cluster
        self._layers, self._seed = layers, seed
        self.uses_llm = summaries == "llm"
        if self.uses_llm:
            models.llm.require_free_text("llm")

    def remember(self, messages: list[dict[str, Any]]) -> None:
        layer = self._leaves(parse_messages(messages, None))
        self._nodes, self._words = list(layer), KeywordIndex()
        if not layer:
            return
        holding = Counter(term for node in layer for term in _terms(node))
        self._idf = {term: math.log(len(layer) / count) for term, count in holding.items()}
        vectors = [self._embedded(layer)]
        while len(vectors) <= self._layers and len(layer) > DIMENSIONS + 1:
            clusters = self._clusters(layer, vectors[-1])
            if len(clusters) >= len(layer):
                break
            layer = [self._summarised([layer[row] for row in rows]) for rows in clusters]
            self._nodes += layer
            vectors.append(self._embedded(layer))
        self._vectors = np.concatenate(vectors)
        for row, node in enumerate(self._nodes):
            self._words.add(row, terms(_body(node)))

    def rank(self, query: Query, k: int) -> list[str]:
        best = self._best(query, len(self._nodes))
        return _cited(sentence for node in best for sentence in node)[:k]

    def retrieve(self, query: Query) -> Retrieved:
        window = Window(query, self._models, self._budget)
        room = window.room
        offered: list[Node] = []
        for node in self._best(query, self._k):
            # An extract repeats its children, and no sentence is worth its tokens twice.
            seen = set(chain.from_iterable(offered))
            added = _by_day([sentence for sentence in node if sentence not in seen])
            if (tokens := sum(window.tokens(_block(day)) for day in added)) <= room:
                offered += added
                room -= tokens
        kept = [day for day in offered if window.takes(_block(day))]
        found = window.retrieved(list(map(_block, kept)), len(offered))
        return replace(found, sources=_cited(chain.from_iterable(kept)))

    def _best(self, query: Query, k: int) -> list[Node]:
        if not self._nodes:
            return []
        asked = unit_vectors(self._models.embedder, [query_text(query)], "query")[0]
        scores = self._dense * standard(self._vectors @ asked)
        scores += self._keyword * standard(keyword_scores(self._words, query, len(scores)))
        return [self._nodes[row] for row in top_k(scores, k)]

    def _leaves(self, messages: Sequence[Message]) -> list[Node]:
        """Short messages share a leaf. A long one starts a leaf, and goes on in the next."""
        count, leaves = self._models.reader.count_tokens, []
        for day in days(messages):
            parts: list[Node] = []
            for message in day:
                texts = short_sentences(message.content, self._leaf, count)
                cut = [Sentence(replace(message, content=t), count(t), (message,)) for t in texts]
                parts += runs(cut, self._leaf, lambda sentence: sentence.tokens)
            for run in runs(parts, self._leaf, lambda part: sum(each.tokens for each in part)):
                leaves.append([sentence for part in run for sentence in part])
        return leaves

    def _embedded(self, nodes: list[Node]) -> np.ndarray:
        return unit_vectors(self._models.embedder, [_body(node) for node in nodes], "passage")

    def _clusters(self, nodes: list[Node], vectors: np.ndarray) -> list[list[int]]:
        limit, sizes = self._cluster, [sum(each.tokens for each in node) for node in nodes]
        if self.uses_llm:
            llm = self._models.llm
            limit = min(limit, llm.window - self._summary - _SPARE_TOKENS)
            sizes = [llm.count_tokens(_lines(node)) for node in nodes]
        return soft_clusters(vectors, np.array(sizes), limit, self._seed)

    def _summarised(self, children: list[Node]) -> Node:
        sentences = list(dict.fromkeys(sentence for child in children for sentence in child))
        sentences.sort(key=lambda sentence: sentence.said.time)
        written = self._written(sentences) if self.uses_llm else []
        return written or self._extract(children, sentences)

    def _written(self, sentences: Node) -> Node:
        """It has the date of its earliest source. An empty reply gives no summary."""
        prompt = PROMPT.format(lines=_lines(sentences), words=self._summary * 2 // 3)
        text = self._models.llm.complete(prompt, self._summary).text.strip()
        below = {message.id: message for each in sentences for message in each.cites}
        cites = tuple(message for message in below.values() if is_excerpted(message, text))
        said = replace(sentences[0].said, name="Summary", content=text)
        return [Sentence(said, self._models.reader.count_tokens(text), cites)] if text else []

    def _extract(self, children: list[Node], sentences: Node) -> Node:
        """Greedy coverage of the cluster's terms, each worth its idf for every child that has it.

        A sentence's gain is divided by the root of its length, which favours neither extreme.
        """
        holding = Counter(term for child in children for term in _terms(child))
        worth = {term: count * self._idf.get(term, 0) for term, count in holding.items()}
        left = {sentence: _terms([sentence]) for sentence in sentences}

        def gain(sentence: Sentence) -> float:
            new = math.fsum(worth.get(term, 0) for term in left[sentence])
            return new / math.sqrt(sentence.tokens or 1)

        room, chosen = self._summary, set[Sentence]()
        while left and (gain(best := max(left, key=gain)) or not chosen):
            chosen.add(best)
            room -= best.tokens
            for term in left.pop(best):
                worth.pop(term, None)
            left = {sentence: held for sentence, held in left.items() if sentence.tokens <= room}
        return [sentence for sentence in sentences if sentence in chosen]


def _terms(node: Node) -> set[str]:
    return {term for sentence in node for term in terms(sentence.said.content)}


def _cited(sentences: Iterable[Sentence]) -> list[str]:
    return list(dict.fromkeys(message.id for each in sentences for message in each.cites))


def _by_day(node: Node) -> list[Node]:
    """Each gets a line, so that every sentence stands under its own date and speaker."""
    parts = iter(node)
    return [list(islice(parts, len(day))) for day in days(each.said for each in node)]


def _block(day: Node) -> Block:
    parts = (each.said for each in day)
    turns = (list(own) for _, own in groupby(parts, lambda said: (said.id, said.speaker)))
    return Block.of([replace(own[0], content=" ".join(s.content for s in own)) for own in turns])


def _body(node: Node) -> str:
    return " ".join(_block(day).body for day in _by_day(node))


def _lines(node: Node) -> str:
    return "\n".join(_block(day).line for day in _by_day(node))
