"""The third level: statements, the links between them, and which of them hold.

Each statement is a `Semantic` row, with links to the earlier ones that it bears on. Statements that
say the same are the *wordings* of one semantic. The first is *canonical*: it gives the semantic its
id and text, and only it is in a theme.
"""

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np

from xmem.nodes import NO_MARKS, Kind, Link, Marks, Semantic, Span
from xmem.storage.columns import Columns
from xmem.text import keywords
from xmem.tree.by_key import Groups
from xmem.tree.changes import Changes
from xmem.tree.keywords import KeywordIndex
from xmem.tree.table import SPAN, Column, Table
from xmem.tree.vectors import VectorIndex, Vectors

Status = Literal["current", "superseded", "lapsed", "archived"]
KINDS: tuple[Kind, ...] = get_args(Kind)
_DIRECTIVES: tuple[Kind, ...] = ("procedure", "preference")

KIND = Column(("kind",), KINDS.index, np.int8, -1)
SAME_AS = Column(("same_as",), lambda key: key or 0)
SUPERSEDED_BY = Column(("superseded_by",), lambda key: key or 0)
IS_MARKED = Column(("marks",), lambda marks: marks is not NO_MARKS and marks != NO_MARKS, bool)
MAY_END = Column(("lapses", "marks"), lambda lapses, marks: bool(lapses or marks.archived), bool)
"""Otherwise than by being superseded."""


class SemanticGraph(Table[Semantic]):
    """Each statement by its key. Change it only through its own methods.

    Its maps are made at their first use, as those of `MessageLog` are.
    """

    def __init__(self, changes: Changes) -> None:
        super().__init__(Semantic, changes)
        self.vectors, self.keywords = VectorIndex(), KeywordIndex()

    def load_with_indexes(self, stored: Columns) -> None:
        self.load(stored)
        self.vectors = VectorIndex(stored.keys, stored.take_vectors())
        self.keywords = KeywordIndex(stored.keys, *stored.take_keywords())

    @cached_property
    def by_message(self) -> Groups:
        messages = self.array(SPAN)[:, 0]
        return Groups(messages[keys := np.flatnonzero(messages)], keys)

    @cached_property
    def later_wordings(self) -> "_Wordings":
        return _Wordings(self)

    @cached_property
    def later(self) -> Groups:
        """The statements that link to each."""
        keys = self.having("links")
        pairs = [(link.earlier, key) for key in keys for link in self.field(key, "links")]
        return Groups(*zip(*pairs, strict=True))

    @cached_property
    def states(self) -> dict[int, float]:
        """When each passing state lapses."""
        return {key: _timestamp(self.field(key, "lapses")) for key in self._of_kinds("state")}

    @cached_property
    def directives(self) -> set[int]:
        """Procedures and preferences, which every prompt of an agent needs."""
        return set(self._of_kinds(*_DIRECTIVES))

    @cached_property
    def _details(self) -> Groups:
        keys = np.flatnonzero(self.array(IS_MARKED)).tolist()
        return Groups([self.field(key, "marks").summary or 0 for key in keys], keys)

    def canonicals(self, keys: np.ndarray) -> np.ndarray:
        same_as = self.array(SAME_AS)[keys]
        return np.where(same_as, same_as, keys)

    def canonical(self, key: int) -> int:
        return self.field(key, "same_as") or key

    def wordings(self, key: int) -> list[Semantic]:
        """All that say the same as a statement, in the order said."""
        first = self.canonical(key)
        later = (each for *_, each in self.later_wordings[first])
        return [self[each] for each in (first, *later)]

    def last_wording(self, key: int) -> Semantic:
        later = self.later_wordings[self.canonical(key)]
        return self[later[-1][-1] if later else key]

    def kind(self, key: int) -> Kind:
        """The classifier may miss a preference in some of its wordings, so one is enough."""
        kinds = {row.kind for row in self.wordings(key)}
        return "preference" if "preference" in kinds else kinds.pop()

    def end(self, key: int) -> datetime | None:
        """When it was superseded, or when it lapses."""
        row = self[key]
        return row.valid_to or (None if row.marks.pinned else self.last_wording(key).lapses)

    def held_at(self, key: int, time: datetime) -> bool:
        until, start = self.end(key), self[self.canonical(key)].valid_from
        return start <= time and not (until and until <= time)

    def status(self, key: int, now: datetime) -> Status:
        row = self[key]
        if row.superseded_by:
            return "superseded"
        if row.marks.archived:
            return "archived"
        return "lapsed" if (until := self.end(key)) and until <= now else "current"

    def is_listed(self, key: int, now: datetime) -> bool:
        return not self[key].same_as and self.status(key, now) == "current"

    def idle_days(self, key: int, now: datetime) -> float:
        """Since it was last said, used or restored."""
        row = self.last_wording(key)
        times = filter(None, (row.valid_from, row.marks.last_used, row.marks.restored))
        return (now.timestamp() - max(time.timestamp() for time in times)) / 86400

    def neighbours(self, key: int) -> list[tuple[str, int]]:
        """The relation and the other end of each link from or to a statement."""
        return [*self[key].links, *self.bearing_on(key)]

    def bearing_on(self, key: int) -> list[tuple[str, int]]:
        return [
            (relation, later)
            for later in self.later[key]
            for relation, earlier in self[later].links
            if earlier == key
        ]

    def details_of(self, summary: int) -> list[int]:
        """The semantics that a summary stands for, in the order said."""
        details = set(map(self.canonical, self._details[summary]))
        return sorted(details, key=lambda key: self[key].order)

    def add(self, semantics: Sequence[Semantic], vectors: Vectors) -> None:
        for semantic in semantics:
            self.by_message.add(semantic.span.message, semantic.key)
            self.keywords.add(semantic.key, keywords(semantic.text))
            self.put(semantic)
        self._changes.to_relate.update(keys := [semantic.key for semantic in semantics])
        self.vectors.put(keys, vectors)

    def put(self, row: Semantic) -> None:
        """For changes that leave its text and span as they are."""
        if old := self.get(row.key):
            self._unindex(old)
        self._index(row)
        if old is None or _status_fields(old) != _status_fields(row):
            self._changes.to_sort.add(row.key)
        self[row.key] = row

    def put_wordings(self, key: int, **fields: Any) -> None:
        for row in self.wordings(key):
            self.put(replace(row, **fields))

    def mark(self, key: int, **marks: Any) -> None:
        self.put_wordings(key, marks=replace(self[key].marks, **marks))

    def link(self, later: int, new: Link) -> None:
        """Two statements have one link at most. It takes effect when `later` is consolidated."""
        row = self[later]
        if all(each.earlier != new.earlier for each in row.links):
            self.put(replace(row, links=(*row.links, new)))

    def remove(self, key: int) -> Semantic:
        """`Tree.remove_semantic` also tells its theme and its episode."""
        changes = self._changes
        for later in [self[each] for each in self.later[key]]:
            kept = tuple(link for link in later.links if link.earlier != key)
            self.put(replace(later, links=kept))
            changes.to_replay.add(later.key)
        row = self.drop(key)
        for work in (changes.to_relate, changes.to_sort, changes.to_replay):
            work.discard(key)
        changes.to_replay.update(link.earlier for link in row.links)
        return row

    def drop(self, key: int) -> Semantic:
        """Only the statement itself, whatever still names it."""
        self._unindex(row := self[key])
        self.by_message.discard(row.span.message, key)
        self.keywords.remove(key, keywords(row.text))
        self.vectors.remove(key)
        self._changes.removes = True
        del self[key]
        return row

    def _of_kinds(self, *kinds: Kind) -> list[int]:
        return np.flatnonzero(np.isin(self.array(KIND), list(map(KINDS.index, kinds)))).tolist()

    def _index(self, row: Semantic) -> None:
        if row.same_as:
            self.later_wordings.add(row.same_as, row.order)
        for link in row.links:
            self.later.add(link.earlier, row.key)
        if row.marks.summary:
            self._details.add(row.marks.summary, row.key)
            self._changes.to_summarise.add(row.marks.summary)
        if row.kind == "state":
            self.states[row.key] = _timestamp(row.lapses)
        elif row.kind in _DIRECTIVES:
            self.directives.add(row.key)

    def _unindex(self, row: Semantic) -> None:
        if row.same_as:
            wordings = self.later_wordings[row.same_as]
            del wordings[bisect_left(wordings, row.order)]
        for link in row.links:
            self.later.discard(link.earlier, row.key)
        if row.marks.summary:
            self._details.discard(row.marks.summary, row.key)
            self._changes.to_summarise.add(row.marks.summary)
        if row.kind == "state":
            del self.states[row.key]
        elif row.kind in _DIRECTIVES:
            self.directives.remove(row.key)


class _Wordings(Groups):
    """By a canonical wording, the `order` of each other one, sorted."""

    def __init__(self, graph: SemanticGraph) -> None:
        same_as, self._field = graph.array(SAME_AS), graph.field
        super().__init__(same_as[keys := np.flatnonzero(same_as)], keys)

    def _listed(self, keys: np.ndarray) -> list[tuple[float, Span, int]]:
        field = self._field
        return sorted(
            (field(k, "valid_from").timestamp(), field(k, "span"), k) for k in keys.tolist()
        )


def _timestamp(lapses: datetime | None) -> float:
    return lapses.timestamp() if lapses else math.inf


def joint(marks: Iterable[Marks]) -> Marks:
    """The marks of semantics that become one. A new wording brings one back from the archive."""
    all_ = list(marks)
    if len(set(all_)) <= 1:
        return all_[0] if all_ else NO_MARKS

    def given(name: str) -> list[Any]:
        return [value for each in all_ if (value := getattr(each, name)) is not None]

    return Marks(
        weight=max(given("weight"), default=None),
        pinned=any(given("pinned")),
        uses=max(given("uses")),
        last_used=max(given("last_used"), default=None),
        category=next(iter(given("category")), None),
        archived=all(given("archived")),
        restored=max(given("restored"), default=None),
        spared=max(given("spared")),
        apart=tuple(sorted({key for each in all_ for key in each.apart})),
        summary=max(given("summary"), default=None),
        replaces=tuple(sorted({key for each in all_ for key in each.replaces})),
    )


def _status_fields(row: Semantic) -> tuple[object, ...]:
    return row.same_as, row.superseded_by, row.lapses, row.marks.archived, row.marks.pinned
