"""How facts and passages stand in a context, each with the words that it leans on.

What no longer holds is marked wherever it is quoted, and what the view hides is cut out.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np

from xmem.english import dates
from xmem.english.wording import substance
from xmem.nodes import Semantic, Span
from xmem.results import Item
from xmem.retrieval.context import Evidence
from xmem.retrieval.excerpts import EXCERPT_CHARS, best_excerpts
from xmem.retrieval.filters import FilteredTree
from xmem.retrieval.positions import burst, rows_in
from xmem.retrieval.query import ParsedQuery
from xmem.retrieval.ranking import ByKey, Ranking
from xmem.text import GAP, blank
from xmem.tree import items
from xmem.tree.by_key import marked
from xmem.tree.message_log import TIME
from xmem.tree.small_talk import is_small_talk
from xmem.tree.table import SPAN
from xmem.tree.tree import Tree

_MOST_BESIDE = 3
_TO_PEOPLE = 500  # characters
_CLOSE_GAP = 1.5
_LATER = "Update: "


@dataclass
class Quote:
    """All that a quote takes from the tree. Few are ever tried, so the rest of the work waits."""

    item: Callable[[], Item]
    span: Span
    said: str
    edited: str
    resolve_dates: bool
    line: int
    space: str

    @cached_property
    def evidence(self) -> Evidence:
        item = self.item()
        text = dates.resolve(self.edited, item.time.date()) if self.resolve_dates else self.edited
        text, terms = f"{item.speaker}: {text}", frozenset(substance(self.said))
        return Evidence(item, text, self.line, self.span, terms, space=self.space)


class LazyEvidence(NamedTuple):
    """A quote with what it needs. Finishing it touches no tree."""

    quote: Quote
    leans_on: list[Quote]
    beside: tuple[Evidence, ...]
    score_gap: float

    def finished(self) -> Evidence:
        needs = (*(each.evidence for each in self.leans_on), *self.beside)
        return replace(self.quote.evidence, needs=needs, score_gap=self.score_gap)


@dataclass(frozen=True)
class Quotes:
    view: FilteredTree
    query: ParsedQuery
    ranking: Ranking
    resolve_dates: bool
    behind: float

    @property
    def tree(self) -> Tree:
        return self.view.tree

    @cached_property
    def _linked(self) -> Callable[[int], dict[str, list[int]]]:
        """Once for each semantic, as one may have thousands of wordings."""
        return cache(partial(items.linked, self.tree))

    @cached_property
    def _quotes(self) -> dict[Span, Quote]:
        """The fragments of a burst all lean on each other, and are quoted once."""
        return {}

    @cached_property
    def _best_parts(self) -> dict[int, Span]:
        """By passage. All the passages of a long reply lean on one request."""
        return {}

    @cached_property
    def _with_left_out(self) -> np.ndarray:
        """By key, whether a message states something that the ranking has left out."""
        graph, keys = self.tree.semantics, list(self.ranking.left_out)
        keys += [key for first in keys for *_, key in graph.later_wordings[first]]
        return marked(graph.array(SPAN)[keys, 0], len(self.tree.log.messages.array(TIME)))

    def fact(self, canonical: int) -> Evidence:
        key = self.ranking.wordings.get(canonical) or self.view.seen_wording(canonical) or canonical
        row, score_gap = (
            self.tree.semantics[key],
            self._score_gap(self.ranking.semantics, canonical),
        )
        message = row.span.message
        # A fact drawn from a fragment of a burst is itself a fragment.
        is_written = self.tree.log.episodes[self.tree.log.episode_of[message]].written
        if not is_written and burst(self.tree, self.tree.log.passages_of[message][0]):
            return (
                self.passage(self.tree.log.passages_of[message][0])
                ._replace(score_gap=score_gap)
                .finished()
            )
        # Its text has its question's words, which could not be marked there.
        lead = None if row.label == "correction" else row.question
        if lead and any(map(self._mark, rows_in(self.tree, lead))):
            asked = [self._quote(lead)]
            return LazyEvidence(
                self._quote(row.span), asked, self._beside([row], score_gap), score_gap
            ).finished()
        return replace(self._stated(row), needs=self._beside([row], score_gap), score_gap=score_gap)

    def passage(self, key: int, span: Span | None = None) -> LazyEvidence:
        """All of it, or that part."""
        score_gap = self._score_gap(self.ranking.passages, key)
        span = span or self.tree.log.passages[key].span
        rows = rows_in(self.tree, span)
        spans = [row.question for row in rows if row.question and not span.holds(row.question)]
        spans += [
            self.tree.log.passages[k].span for k in burst(self.tree, key) if self.is_wanted(k)
        ]
        if not rows and (request := self._request(span.message)):
            spans.append(request)
        leans_on = [self._quote(each) for each in spans if self.view.sees_span(each)]
        return LazyEvidence(self._quote(span), leans_on, self._beside(rows, score_gap), score_gap)

    def excerpts(self, keys: Sequence[int]) -> list[tuple[int, Span]]:
        """The parts of these passages, best first. One that isn't long is a part of its own."""
        scores = {key: self.ranking.passages.get(key, 0.0) for key in keys}
        facts = list(filter(None, map(self._best_fact, keys)))
        parts = (
            (key, span if self.is_long(key) else self.tree.log.passages[key].span)
            for key, span, _ in best_excerpts(self.tree, scores, self.query.terms, facts)
        )
        return list(dict.fromkeys(parts))

    def excerpt(self, key: int) -> LazyEvidence:
        return self.passage(key, self._best_part(key) if self.is_long(key) else None)

    def is_long(self, passage: int) -> bool:
        """Between people, the rest of a message explains its facts, so more of it is given."""
        _, start, end = self.tree.log.passages.array(SPAN)[passage].tolist()
        size = end - start
        return size > _TO_PEOPLE or (size > EXCERPT_CHARS and not self.is_to_people(passage))

    def is_to_people(self, passage: int) -> bool:
        return self.tree.log.is_to_people(self.tree.log.message_of(passage))

    def _best_part(self, passage: int) -> Span:
        if passage not in self._best_parts:
            self._best_parts[passage] = self.excerpts([passage])[0][1]
        return self._best_parts[passage]

    def _best_fact(self, passage: int) -> Span | None:
        scores, graph = self.ranking.semantics, self.tree.semantics
        span = self.tree.log.passages[passage].span
        own = (row.key for row in rows_in(self.tree, span) if row.span.start >= span.start)
        rows = [key for key in own if graph.canonical(key) in scores]
        best = max(rows, key=lambda key: scores[graph.canonical(key)], default=None)
        return graph[best].span if best else None

    def _request(self, message: int) -> Span | None:
        """The words that an assistant's prose answers, or the call that a tool does."""
        log = self.tree.log
        said, asked = log.messages[message], log.messages.get(log.before.get(message, 0))
        if not asked or not (passages := log.passages_of[asked.key]):
            return None
        if (asked.role, said.role) != ("user", "assistant") and not (
            said.tool_call_id and asked.call_ids == (said.tool_call_id,)
        ):
            return None
        best = max(reversed(passages), key=lambda key: self.ranking.passages.get(key, -math.inf))
        return self._best_part(best) if self.is_wanted(best) else None

    def summary(self, episode: int) -> Evidence | None:
        """None if it may tell what is hidden or no longer holds: a summary can't be marked."""
        messages = self.tree.log.episodes[episode].messages
        rows = [
            self.tree.semantics[k]
            for each in messages
            for k in self.tree.semantics.by_message[each]
        ]
        if any(self._mark(row) or not self.view.sees_row(row.key) for row in rows):
            return None
        summary = self.view.item("episode", episode)
        return Evidence(summary, summary.text, episode, space=self.view.prefix)

    def is_wanted(self, passage: int) -> bool:
        """False if it says nothing but what the ranking has left out, or what is to be skipped."""
        message = self.tree.log.passages.array(SPAN).item(passage, 0)
        if self.view.given.skips_small_talk and is_small_talk(self.tree, message):
            return False
        if not self._with_left_out.item(message):
            return True
        rows = rows_in(self.tree, span := self.tree.log.passages[passage].span)
        if not rows or not all(map(self._is_left_out, rows)):
            return True
        cuts = [(max(row.span.start - span.start, 0), row.span.end - span.start) for row in rows]
        return bool(substance(blank(self.tree.log.quote(span), cuts)))

    def _is_left_out(self, row: Semantic) -> bool:
        return (row.same_as or row.key) in self.ranking.left_out and not self._is_of_then(row)

    def _is_of_then(self, row: Semantic) -> bool:
        """To a question about the past, a passing state under its date tells how things were."""
        is_about_then = self.query.asks.past or self.query.asks.time
        return is_about_then and self.view.status(row.key) == "lapsed"

    def _mark(self, row: Semantic) -> str:
        status = self.view.status(row.key)
        if status == "current" or self._is_of_then(row):
            return ""
        until = self.tree.semantics.end(row.key)
        # Of the wordings tried, a small reader is misled least by this one.
        return f"In the past, until {dates.written(until)}: " if until else "Archived: "

    def _stated(self, row: Semantic) -> Evidence:
        # On a shared line the mark would seem to cover all that follows.
        mark = self._mark(row) or (_LATER if self._may_update_a_hit(row) else "")
        return Evidence(
            self.view.item("semantic", row.key),
            mark + row.text,
            -row.key if mark else self._line(row.span.message),
            row.span,
            frozenset(substance(f"{row.text} {self.tree.log.quote(row.span)}")),
            question=row.question,
            space=self.view.prefix,
        )

    def _may_update_a_hit(self, row: Semantic) -> bool:
        scores = self.ranking.semantics
        earlier = map(self.tree.semantics.canonical, self._holding(row, "may_supersede"))
        return any(k in scores and self._score_gap(scores, k) <= 2 * _CLOSE_GAP for k in earlier)

    def _beside(self, rows: Iterable[Semantic], score_gap: float) -> tuple[Evidence, ...]:
        """What must stand beside the statements: their latest exceptions, what they are exceptions
        to, and what may have updated them, if they are close to the best match."""
        names = ["exceptions", "exception_to"]
        names += ["maybe_superseded_by"] if score_gap <= _CLOSE_GAP else []
        found = sorted({key for row in rows for key in self._holding(row, *names)})
        return tuple(self._stated(self.tree.semantics[key]) for key in found[-_MOST_BESIDE:])

    def _holding(self, row: Semantic, *names: str) -> list[int]:
        """A wording of each current semantic that a current one has these links to."""
        graph, view = self.tree.semantics, self.view
        is_linked = (
            row.links or row.same_as or graph.later[row.key] or graph.later_wordings[row.key]
        )
        if not (is_linked and view.sees_row(row.key) and view.holds(row.key)):
            return []
        links = self._linked(row.same_as or row.key)
        others = (key for name in names for key in links.get(name, ()) if view.holds(key))
        return list(filter(None, map(view.seen_wording, others)))

    def _quote(self, span: Span) -> Quote:
        if span not in self._quotes:
            item, line = self.view.message(span.message), self._line(span.message)
            words = self.tree.log.quote(span), self._edited(span), self.resolve_dates
            self._quotes[span] = Quote(item, span, *words, line, self.view.prefix)
        return self._quotes[span]

    def _edited(self, span: Span) -> str:
        content, rows = self.tree.log.text(span.message), rows_in(self.tree, span)
        seen = [row for row in rows if self.view.sees_row(row.key)]
        if len(seen) == len(rows) and not any(map(self._mark, rows)):
            return content[span.start : span.end]
        parts, at = [], span.start
        for row in sorted(rows, key=lambda row: row.span):
            start, end = max(row.span.start, at), min(row.span.end, span.end)
            is_hidden = not any(each.span.overlaps(row.span) for each in seen)
            if start < end and ((mark := self._mark(row)) or is_hidden):
                edited = GAP if is_hidden else f"({mark}{content[start:end]})"
                parts += [content[at:start], edited]
                at = end
        return "".join([*parts, content[at : span.end]])

    def _line(self, message: int) -> int:
        """A line keeps the order of speaking, so a decision needs its own to come first."""
        decision = self.ranking.decision
        row = decision and self.tree.semantics[self.ranking.wordings[decision]]
        return 0 if row and row.span.message == message else self.tree.log.episode_of[message]

    def _score_gap(self, scores: ByKey, key: int) -> float:
        """What was no candidate has no score, and comes only with something that has."""
        return self.behind + (next(iter(scores.values())) - scores[key] if key in scores else 0.0)
