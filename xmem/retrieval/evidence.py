"""The evidence that Stage I starts from, and the steps that Stage II may add."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Any

from xmem.english.wording import is_conclusion
from xmem.retrieval.context import Evidence, Step
from xmem.retrieval.filters import FilteredTree
from xmem.retrieval.query import ParsedQuery
from xmem.retrieval.quotes import LazyEvidence, Quotes
from xmem.retrieval.ranking import Ranking
from xmem.settings import Settings
from xmem.tree.table import SPAN
from xmem.tree.tree import Tree

_DECISION_TURNS = 3
_LEADING = 2
_TO_PEOPLE = 3
_UNSPOKEN = 4
_PROSE_PASSAGES, _PROSE_EXCERPTS = 6, 4
_OUTDATED = 2
_OUTDATED_GAP = 2
_PART_PASSAGES = 3
_PART_GAP = 2
_FINER_PASSAGES = 12
_REST_GAP = 4


class _LazyPieces(Sequence[Evidence]):
    """Evidence that is finished at the first look. That needs no tree, and so no lock."""

    def __init__(self, pieces: list[LazyEvidence]) -> None:
        self._lazy = pieces

    @cached_property
    def _pieces(self) -> list[Evidence]:
        return [piece.finished() for piece in self._lazy]

    def __getitem__(self, at: Any) -> Any:
        return self._pieces[at]

    def __iter__(self) -> Iterator[Evidence]:
        return iter(self._pieces)

    def __len__(self) -> int:
        return len(self._lazy)


@dataclass(frozen=True)
class SpaceEvidence:
    """`behind` is how far this space's best passage lies behind that of all spaces."""

    view: FilteredTree
    query: ParsedQuery
    ranking: Ranking
    settings: Settings
    behind: float = 0.0
    is_overview: bool = False

    @property
    def tree(self) -> Tree:
        return self.view.tree

    @cached_property
    def quotes(self) -> Quotes:
        resolve_dates = self.settings.semantics.resolve_dates
        return Quotes(self.view, self.query, self.ranking, resolve_dates, self.behind)

    @cached_property
    def passages(self) -> list[int]:
        wanted = filter(self.quotes.is_wanted, self.ranking.passages)
        if self.is_overview:
            # The overview has the facts, each once. Prose can only add to a topic.
            return list(filter(self._has_no_facts, wanted)) if self.query.topic else []
        return list(wanted)

    def first(self, picked: Sequence[int]) -> list[Evidence]:
        """What the first context is taken from, in order. `picked` are Stage I's semantics."""
        if self.settings.steps.unit != "part" or self.is_overview:
            return [self.quotes.fact(key) for key in picked]
        facts = [self.quotes.fact(key) for key in self._with_decision(picked)]
        # Prose and tool results have no facts to speak for them.
        if any(map(self._is_prose, self.passages[: _LEADING if self.query.asks.reply else 1])):
            parts = self.quotes.excerpts(self.passages[:_PROSE_PASSAGES])[:_PROSE_EXCERPTS]
            return [*(self.quotes.passage(*part).finished() for part in parts), *facts]
        leading = list(takewhile(self._has_no_facts, self.passages[:_LEADING]))
        # Between people, the rest of a message explains its facts. To an assistant it is mostly
        # requests and pasted text, which mislead a reader.
        leading += filter(self.quotes.is_to_people, self.passages[len(leading) : _TO_PEOPLE])
        unspoken = [
            k for k in self.passages[:_UNSPOKEN] if self._has_no_facts(k) and k not in leading
        ]
        unspoken = [*self._conclusions(picked), *unspoken]
        return [
            *self._evidence(leading),
            *facts[:_LEADING],
            *self._evidence(unspoken),
            *facts[_LEADING:],
        ]

    def steps(self, chosen: Sequence[int]) -> list[Step]:
        """`chosen` are Stage I's semantics, which lend support to their episodes."""
        settings = self.settings.steps
        if settings.unit == "message":
            return [self._message_step([key]) for key in self.passages[: settings.count]]
        by_episode = defaultdict(list)
        messages = self.tree.log.passages.array(SPAN)[self.passages, 0]
        for key, episode in zip(
            self.passages, self.tree.log.episode_of.at(messages).tolist(), strict=True
        ):
            by_episode[episode].append(key)
        support = Counter(
            self.tree.log.episode_of[self.tree.semantics[k].span.message] for k in chosen
        )

        def score(episode: int) -> float:
            best = self.ranking.passages[by_episode[episode][0]]
            return best + settings.support * support[episode] / (len(chosen) or 1)

        offer = self._summary_step if settings.unit == "summary" else self._part_step
        best = sorted(by_episode, key=score, reverse=True)[: settings.count]
        return [offer(episode, by_episode[episode]) for episode in best]

    def facts(self) -> Iterator[Evidence]:
        """All that were ranked, best first."""
        return map(self.quotes.fact, self.ranking.semantics)

    def outdated(self) -> list[Step]:
        """Good hits that the query doesn't seem to mean, in case it does."""
        floor = next(iter(self.ranking.semantics.values()), -math.inf) - _OUTDATED_GAP
        keys = [key for key, score in self.ranking.outdated.items() if score >= floor][:_OUTDATED]
        pieces = map(self.quotes.fact, keys)
        best = self.ranking.best
        return [Step("semantic", (each.item.id,), (each,), relevance=best) for each in pieces]

    def _has_no_facts(self, passage: int) -> bool:
        return not self.tree.semantics.by_message[self.tree.log.passages[passage].span.message]

    def _is_prose(self, passage: int) -> bool:
        return self._has_no_facts(passage) and self.quotes.is_long(passage)

    def _with_decision(self, picked: Sequence[int]) -> list[int]:
        """If the best fact lies in a few turns that end in a conclusion, they come first, whole.

        A conclusion rarely repeats the words of its topic, so no score would bring it.
        """
        if not picked:
            return []
        best = self.tree.semantics[picked[0]].span.message
        turns = self.tree.log.episodes[self.tree.log.episode_of[best]].messages
        at = turns.index(best)
        for end in range(at, min(at + _DECISION_TURNS, len(turns))):
            span = turns[max(end + 1 - _DECISION_TURNS, 0) : end + 1]
            for key in self._holding(turns[end]):
                if is_conclusion(self.tree.log.quote(self.tree.semantics[key].span)):
                    reasons = [each for turn in span[:-1] for each in self._holding(turn)[-1:]]
                    whole = [
                        self.tree.semantics.canonical(each) for each in (picked[0], key, *reasons)
                    ]
                    return list(dict.fromkeys([*whole, *picked]))
        return list(picked)

    def _conclusions(self, picked: Sequence[int]) -> list[int]:
        """The turns just after the best fact that conclude in too few words to make a fact."""
        log, found = self.tree.log, list[int]()
        message = self.tree.semantics[picked[0]].span.message if picked else 0
        for _ in range(_DECISION_TURNS - 1):
            message = log.after.get(message, 0)
            found += log.passages_of[message][:1]
        seen = (key for key in found if self.view.sees_passage(key) and self._has_no_facts(key))
        return [key for key in seen if is_conclusion(log.quote(log.passages[key].span))]

    def _holding(self, message: int) -> list[int]:
        rows = self.tree.semantics.by_message[message]
        return [key for key in rows if self.view.sees_row(key) and self.view.holds(key)]

    def _part_step(self, episode: int, passages: list[int]) -> Step:
        """The episode's best few passages, which open into the next best, one after another.

        A long passage comes alone and as an excerpt, which opens into all of it.
        """
        scores, (best, *_) = self.ranking.passages, passages
        floor = scores[best] - _PART_GAP
        part = [key for key in passages[:_PART_PASSAGES] if scores[key] >= floor]
        part = [best] if self.quotes.is_long(best) else part
        finer: tuple[Step, ...] = ()
        for key in reversed(passages[len(part) :][:_FINER_PASSAGES]):
            finer = (self._message_step([key], finer, self._relevance(key, best)),)
        if self.quotes.is_long(best):
            finer = (self._message_step([best], (), scores[best] - _REST_GAP, whole=True), *finer)
        ids = (f"{self.view.prefix}episode:{episode}",)
        return Step("episode", ids, self._evidence(part), finer, scores[best])

    def _relevance(self, passage: int, quoted: int) -> float:
        """More of a message that is quoted already tells less than another message does."""
        is_same = self.tree.log.message_of(passage).key == self.tree.log.message_of(quoted).key
        return self.ranking.passages[passage] - _REST_GAP * is_same

    def _summary_step(self, key: int, passages: list[int]) -> Step:
        """As in the paper: the summary, which opens into all of the messages."""
        whole = [
            p
            for each in self.tree.log.episodes[key].messages
            for p in self.tree.log.passages_of[each]
        ]
        seen = list(filter(self.view.sees_passage, whole))
        messages = self._message_step(list(filter(self.quotes.is_wanted, seen)), whole=True)
        if len(seen) < len(whole) or not (summary := self.quotes.summary(key)):
            return messages
        return Step("episode", (summary.item.id,), (summary,), (messages,))

    def _message_step(
        self,
        passages: list[int],
        finer: tuple[Step, ...] = (),
        relevance: float = 0.0,
        whole: bool = False,
    ) -> Step:
        said = [self.tree.log.message_of(key) for key in passages]
        ids = tuple(dict.fromkeys([self.view.prefix + each.id for each in said]))
        return Step("message", ids, self._evidence(passages, whole), finer, relevance)

    def _evidence(self, passages: Iterable[int], whole: bool = False) -> Sequence[Evidence]:
        return _LazyPieces(
            list(map(self.quotes.passage if whole else self.quotes.excerpt, passages))
        )
