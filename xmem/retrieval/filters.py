"""What one read may see of one space, and what holds at the time of request."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property, partial

import numpy as np

from xmem.nodes import Level, Message, Semantic, Span
from xmem.results import Item
from xmem.retrieval.positions import holding
from xmem.retrieval.request import ReadRequest
from xmem.tree import items
from xmem.tree.categories import CATEGORY
from xmem.tree.message_log import TIME
from xmem.tree.semantic_graph import MAY_END, SUPERSEDED_BY, Status
from xmem.tree.table import SPAN
from xmem.tree.tree import Tree

_ALL_TIME = (-math.inf, math.inf)


@dataclass(frozen=True)
class InPrompt:
    """What a prompt holds already: semantics, and so many characters of messages, by their ids."""

    semantics: frozenset[str] = frozenset()
    chars: Mapping[str, int] = field(default_factory=dict)
    skips_small_talk: bool = False


@dataclass(frozen=True)
class FilteredTree:
    """`prefix` names the space in ids. A row is one wording of a semantic."""

    tree: Tree
    prefix: str
    request: ReadRequest
    now: datetime
    given: InPrompt = field(default_factory=InPrompt)

    @cached_property
    def _window(self) -> tuple[float, float]:
        since, ends = self.request.since, filter(None, (self.request.until, self.request.as_of))
        last = min((end.timestamp() for end in ends), default=math.inf)
        return since.timestamp() if since else -math.inf, last

    @cached_property
    def sees_all(self) -> bool:
        is_given = self.given.semantics or self.given.chars
        is_filtered = self.request.category is not None or self.request.where
        return self._window == _ALL_TIME and not (is_filtered or is_given)

    @cached_property
    def messages(self) -> np.ndarray:
        """By key, whether one lies in the range of time and meets the conditions."""
        log, (first, last) = self.tree.log, self._window
        times = log.messages.array(TIME)
        seen = (times > -math.inf) & (times >= first) & (times <= last)
        return seen & log.meeting(self.request.where) if self.request.where else seen

    @cached_property
    def rows(self) -> np.ndarray:
        """By key, whether a wording is seen."""
        graph, category = self.tree.semantics, self.request.category
        seen = self._sees(graph.array(SPAN))
        canonical = graph.canonicals(np.arange(len(seen)))
        if self.given.semantics:
            start = f"{self.prefix}semantic:"
            keys = [
                int(id.removeprefix(start)) for id in self.given.semantics if id.startswith(start)
            ]
            seen &= ~np.isin(canonical, keys)
        if category is not None:
            keys = [each.key for each in self.tree.categories.values() if each.name == category]
            seen &= np.isin(graph.array(CATEGORY)[canonical], keys)
        return seen

    @cached_property
    def passages(self) -> np.ndarray:
        """By key, whether one is seen. It is in a category if one of its facts is."""
        seen = self._sees(self.tree.log.passages.array(SPAN))
        if self.request.category is None and not self.given.semantics:
            return seen
        is_fact = self.tree.semantics.array(SPAN)[:, 0] > 0
        is_bare = ~holding(self.tree, is_fact) if self.request.category is None else False
        return seen & (holding(self.tree, self.rows) | is_bare)

    @cached_property
    def _shown(self) -> np.ndarray:
        """By key, how many of a message's characters the prompt has."""
        shown = np.zeros(len(self.messages), np.int64)
        for id, chars in self.given.chars.items():
            if id.startswith(self.prefix):
                shown[self.tree.log.key_of.get(id.removeprefix(self.prefix), 0)] = chars
        return shown

    def _sees(self, spans: np.ndarray) -> np.ndarray:
        messages, starts = spans[..., 0], spans[..., 1]
        return self.messages[messages] & (starts >= self._shown[messages])

    def sees_span(self, span: Span) -> bool:
        return self.sees_all or bool(self._sees(np.array(span)))

    def sees_row(self, key: int) -> bool:
        return self.sees_all or self.rows.item(key)

    def sees_passage(self, key: int) -> bool:
        return self.sees_all or self.passages.item(key)

    def seen_wording(self, key: int) -> int | None:
        graph = self.tree.semantics
        if self.sees_row(first := graph.canonical(key)):
            return first
        return next((each for *_, each in graph.later_wordings[first] if self.sees_row(each)), None)

    def status(self, key: int) -> Status:
        """As of a time in the past, what held then is current."""
        graph = self.tree.semantics
        if not (graph.array(SUPERSEDED_BY).item(key) or graph.array(MAY_END).item(key)):
            return "current"
        if (as_of := self.request.as_of) is None:
            return self.tree.semantics.status(key, self.now)
        until = self.tree.semantics.end(key)
        if not until or until.timestamp() > as_of.timestamp():
            return "current"
        return "superseded" if self.tree.semantics[key].superseded_by else "lapsed"

    def holds(self, key: int) -> bool:
        return self.status(key) == "current"

    def item(self, level: Level, key: int) -> Item:
        """For a semantic give the wording whose words and date are to be shown."""
        if level == "message":
            return self.message(key)()
        found = items.item(self.tree, level, key, self.now)
        if level == "semantic":
            found = self._as_worded(found, self.tree.semantics[key])
        return found.within(self.prefix)

    def message(self, key: int) -> Callable[[], Item]:
        """What makes a message's item, and needs the tree no more."""
        rows, ended = self.tree.semantics.by_message[key], None
        if rows and not any(map(self.holds, rows)):
            ended = self.status(rows[-1]), self.tree.semantics.end(rows[-1])
        return partial(_message, self.tree.log.messages[key], self.now, self.prefix, ended)

    def _as_worded(self, found: Item, row: Semantic) -> Item:
        if row.same_as:
            said = self.tree.log.messages[row.span.message]
            found = replace(
                found, text=row.text, time=said.time, speaker=said.speaker, session=said.session
            )
        if self._window == _ALL_TIME and not self.request.where:
            return found
        rows = [r for r in self.tree.semantics.wordings(row.key) if self.messages[r.span.message]]
        messages = sorted({span.message for each in rows for span in each.spans})
        found = replace(found, sources=tuple(self.tree.log.messages[key].id for key in messages))
        if self.request.as_of is None:
            return found
        status = self.status(row.key)
        age = items.days_since(rows[-1].valid_from, self.now)
        until = None if status == "current" else found.valid_to
        return replace(found, status=status, valid_to=until, support=len(rows), age_days=age)


def _message(
    said: Message, now: datetime, prefix: str, ended: tuple[Status, datetime | None] | None
) -> Item:
    found = items.message(said, now).within(prefix)
    return replace(found, status=ended[0], valid_to=ended[1]) if ended else found
