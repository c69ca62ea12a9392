"""What one read may see of one space, and what holds at the time of request."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property, partial

from xmem.nodes import Level, Message, Semantic, Span
from xmem.results import Item
from xmem.retrieval.positions import rows_in
from xmem.retrieval.request import ReadRequest
from xmem.tree import items
from xmem.tree.categories import category_of
from xmem.tree.memo import until_change
from xmem.tree.semantic_graph import Status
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
    def messages(self) -> list[int]:
        """Those in the range of time that have a fact in the category. No other can be seen."""
        if self.request.category is None:
            return self.tree.log.between(*self._window)
        inside = _in_category(self.tree, self.request.category)
        if self._window == _ALL_TIME:
            return list(inside)
        return list(inside.intersection(self.tree.log.between(*self._window)))

    def in_time(self, time: datetime) -> bool:
        window = self._window
        return window == _ALL_TIME or window[0] <= time.timestamp() <= window[1]

    def sees_message(self, said: Message) -> bool:
        where = self.request.where
        return self.in_time(said.time) and (not where or self.tree.log.meets(said, where))

    def sees_span(self, span: Span) -> bool:
        if self.sees_all:
            return True
        said = self.tree.log.messages[span.message]
        shown = self.given.chars.get(self.prefix + said.id, 0)
        return self.sees_message(said) and span.start >= shown

    def sees_row(self, key: int) -> bool:
        if self.sees_all:
            return True
        row = self.tree.semantics[key]
        canonical, category = row.same_as or key, self.request.category
        return (
            self.sees_span(row.span)
            and f"{self.prefix}semantic:{canonical}" not in self.given.semantics
            and (category is None or category_of(self.tree, canonical) == category)
        )

    def sees_passage(self, key: int) -> bool:
        """A passage is in a category if one of its facts is."""
        if self.sees_all:
            return True
        span = self.tree.log.passages[key].span
        if not self.sees_span(span):
            return False
        if self.request.category is None and not self.given.semantics:
            return True
        rows = rows_in(self.tree, span)
        return any(self.sees_row(row.key) for row in rows) if rows else not self.request.category

    def seen_wording(self, key: int) -> int | None:
        return next(
            (r.key for r in self.tree.semantics.wordings(key) if self.sees_row(r.key)), None
        )

    def status(self, key: int) -> Status:
        """As of a time in the past, what held then is current."""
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
        log, rows = self.tree.log, self.tree.semantics.wordings(row.key)
        rows = [each for each in rows if self.sees_message(log.messages[each.span.message])]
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


@until_change
def _in_category(tree: Tree, name: str) -> set[int]:
    """The messages that have a fact in it."""
    rows = tree.semantics.values()
    return {row.span.message for row in rows if category_of(tree, row.same_as or row.key) == name}
