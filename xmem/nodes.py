"""What a vault stores, as plain frozen data: the four levels, and the records beside them.

Inside a space a node is known by its `key`, which counts up and is never used again.
"""

import re
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple
from urllib.parse import quote

Level = Literal["message", "episode", "semantic", "theme"]
Role = Literal["user", "assistant", "system", "tool"]
Kind = Literal["fact", "preference", "state", "procedure", "summary"]
Label = Literal[
    "fact",
    "change",
    "taste",
    "rule",
    "state",
    "correction",
    "retraction",
    "not_own",
    "small_talk",
    "command",
    "personal_question",
    "general_question",
]
"""What the classifier takes a clause for: see docs/method.md#clauses."""
DERIVED_ID = re.compile(r"(episode|semantic|theme):([0-9]{1,18})")
KEY_BITS = 27
"""A key is an index into arrays, and shares 63 bits with a keyword's id."""
SCOPE_PREFIX = re.compile(r"@(?:agent|session|pool):[^/]+/")


class Span(NamedTuple):
    """Characters `start` to `end` of the message with the key `message`.

    Only a passage's may lie past the content, in the tool calls: see xmem/calls.py.
    """

    message: int
    start: int
    end: int

    def holds(self, other: "Span") -> bool:
        return self.message == other.message and self.start <= other.start <= other.end <= self.end

    def overlaps(self, other: "Span") -> bool:
        return self.message == other.message and self.start < other.end and other.start < self.end


@dataclass(frozen=True, slots=True)
class Message:
    """One raw turn. `erased` lists the ranges of `content` that were forgotten and blanked.

    A message with a `kind` was not said in a chat: all of it is one semantic of that kind. If it
    is a correction, `corrects` has the keys of the messages whose words it replaced. Without
    `extract`, it is stored and searched but states nothing.
    """

    key: int
    id: str
    content: str
    time: datetime
    role: Role = "user"
    name: str | None = None
    session: str | None = None
    branch: str | None = None
    parent: str | None = None
    tool_call_id: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    erased: tuple[tuple[int, int], ...] = ()
    tool_calls: tuple[dict[str, Any], ...] = ()
    kind: Kind | None = None
    corrects: tuple[int, ...] = ()
    extract: bool = True

    @property
    def speaker(self) -> str:
        return self.name or self.role.capitalize()

    @property
    def call_ids(self) -> tuple[str, ...]:
        return tuple(call["id"] for call in self.tool_calls)


@dataclass(frozen=True, slots=True)
class Tombstone:
    """Keeps a forgotten message from coming back when its file is added again."""

    key: int
    id: str
    length: int


@dataclass(frozen=True, slots=True)
class Passage:
    """What is indexed and quoted: a whole content, a few sentences of a long one, or tool calls."""

    key: int
    span: Span


@dataclass(frozen=True, slots=True)
class Episode:
    """Contiguous messages on one topic. Episodes with no pause between share a `sitting`.

    Episodes that an LLM saw in one call share a `reading`. A `written` summary is the LLM's.
    """

    key: int
    messages: tuple[int, ...]
    sitting: int
    summary: str = ""
    written: bool = False
    reading: int | None = None


class Link(NamedTuple):
    """How a statement was judged to bear on an `earlier` one."""

    relation: Literal["update", "maybe_update", "paraphrase", "exception"]
    earlier: int


@dataclass(frozen=True, slots=True)
class Marks:
    """What users did to a semantic. All of its wordings carry the same marks."""

    weight: float | None = None
    pinned: bool = False
    uses: int = 0
    last_used: datetime | None = None
    category: int | None = None
    """Set by hand, with 0 for none."""
    archived: bool = False
    restored: datetime | None = None
    spared: int = 0
    """A retirement was undone: no message up to this key can retire it."""
    apart: tuple[int, ...] = ()
    """A merge was undone: what these messages say is no wording of anything earlier."""
    summary: int | None = None
    replaces: tuple[int, ...] = ()
    """The semantics that it retires, whatever the judge thinks."""

    @property
    def are_deliberate(self) -> bool:
        """Whether a user chose any of them. Uses are recorded by every prompt."""
        return self != Marks(uses=self.uses, last_used=self.last_used, summary=self.summary)


NO_MARKS = Marks()


@dataclass(frozen=True, slots=True)
class Semantic:
    """A fact. It states `span`, and leans on `question`: the one that it answers, the speaker's
    words before it, or those that it corrects.

    `label` is the classifier's. What is remembered has none, and nor has a fact of format 1.
    `moved` tells whether a split or merge has ever put it in another theme. `also` are the
    further sentences that an LLM's fact stands on. `same_as`, `superseded_by` and `valid_to`
    follow from the `links`: see xmem/hierarchy/consolidation.py.
    """

    key: int
    text: str
    span: Span
    question: Span | None
    valid_from: datetime
    valid_to: datetime | None = None
    moved: bool = False
    also: tuple[Span, ...] = ()
    kind: Kind = "fact"
    lapses: datetime | None = None
    links: tuple[Link, ...] = ()
    same_as: int | None = None
    superseded_by: int | None = None
    category: int | None = None
    reviewed: bool = False
    marks: Marks = NO_MARKS
    label: Label | None = None

    @property
    def order(self) -> tuple[float, Span, int]:
        """Sorts statements by when they were said."""
        return self.valid_from.timestamp(), self.span, self.key

    @property
    def spans(self) -> tuple[Span, ...]:
        return (*filter(None, [self.question]), self.span, *self.also)


class Naming(NamedTuple):
    """An LLM was asked for a label when a theme had these `semantics`.

    `written` tells that the label is its own, and `seen` are the messages behind the whole prompt.
    """

    written: bool
    semantics: tuple[int, ...]
    seen: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Theme:
    key: int
    semantics: tuple[int, ...]
    label: str = ""
    naming: Naming | None = None
    district: int = 0


@dataclass(frozen=True, slots=True)
class Growth:
    """The themes at one size of the memory: f, its two terms, and the share of moved semantics."""

    semantics: int
    themes: int
    f: float
    sparsity: float
    sem: float
    reassigned: float


Action = Literal["archive", "delete_small_talk", "close"]


class Address(NamedTuple):
    """Which space. No name is empty, so a part that doesn't apply is."""

    actor: str = ""
    agent: str = ""
    session: str = ""
    pool: str = ""

    @property
    def prefix(self) -> str:
        """What the ids of its items start with. An actor's own memory has nothing there."""
        parts = [
            f"{part}:{quote(name, safe='')}"
            for part, name in self._asdict().items()
            if name and part != "actor"
        ]
        return f"@{','.join(parts)}/" if parts else ""


@dataclass(frozen=True, slots=True)
class Category:
    """`baseline` is its mean cosine to statements on any topic."""

    key: int
    name: str
    description: str
    baseline: float = 0.0


@dataclass(frozen=True, slots=True)
class Policy:
    """What a review does to a category or session, or to all, once untouched for `days`."""

    key: int
    action: Action
    days: float
    category: str | None = None
    session: str | None = None


@dataclass(frozen=True, slots=True)
class Branch:
    """It shares the messages of its `parent` branch, or of the trunk, up to the key `start`."""

    key: int
    session: str
    name: str
    parent: str | None
    start: int


class Operation(NamedTuple):
    """A row of the audit trail. Messages are only counted, as their ids are the user's words."""

    time: datetime
    name: str
    number: int
    ids: tuple[str, ...]
