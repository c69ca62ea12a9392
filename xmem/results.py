"""What callers get: items, recalls, answers and the outcomes of edits."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from xmem.nodes import Address, Kind, Level, Role


@dataclass(frozen=True, slots=True)
class Added:
    """What `add_conversations` did.

    Attributes:
        ids: The ids of the messages given.
        new: How many of them were stored by this call.
        forgotten: How many were forgotten earlier, and stay so.
        skipped: How many were left out by `unsure="skip"`.
    """

    ids: list[str]
    new: int
    forgotten: int
    skipped: int


@dataclass(frozen=True, slots=True)
class Item:
    """A message, episode, semantic or theme.

    Attributes:
        id: A message keeps the id that you gave it. Others look like `semantic:12`, and stay the
            same as the tree changes. An id outside the actor's own scope names its space.
        level: "message", "episode", "semantic" or "theme".
        text: A message's content, an episode's summary, a fact or a theme's label.
        time: When it was said, with an offset.
        sources: The ids of the messages that it stands on.
        children: A theme's semantics, an episode's messages, or the details of a review's summary.
        speaker: Who said it.
        session: The session in which it was said.
        metadata: What was stored with the message.
        score: How well it matched. Only `search` sets it.
        age_days: The days since it was last said.
        kind: A semantic's kind: see docs/curation.md#kinds.
        role: A message's role.
        branch: A message's branch.
        tool_calls: An assistant's calls, in OpenAI's shape.
        tool_call_id: The call that a tool's message answers.
        status: Whether a semantic is "current", "superseded", "lapsed" or "archived". A message
            that is searched for or recalled has one too, if none of its facts holds any more.
        valid_to: When a semantic ended, or will lapse.
        support: How many times a semantic was said.
        category: A semantic's category.
        weight: As set by `weigh`.
        pinned: As set by `pin`.
        uses: How many uses `use` and `prompt` have recorded.
        last_used: The time of the last of them.
        importance: How much a semantic matters: see docs/curation.md#importance.
        links: The ids of related semantics, under `supersedes`, `superseded_by`, `exceptions`,
            `exception_to` and `summary`, and where the judge was unsure, `may_supersede` and
            `maybe_superseded_by`.
        widened: Whether a search found it outside the filter, which held too little.
        is_correction: Whether a message holds the text that was given to `correct`. Nobody said it.
    """

    id: str
    level: Level
    text: str
    time: datetime
    sources: tuple[str, ...]
    children: tuple[str, ...] = ()
    speaker: str | None = None
    session: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict, hash=False)
    score: float | None = None
    age_days: float = field(default=0.0, compare=False)
    kind: Kind | None = None
    role: Role | None = None
    branch: str | None = None
    tool_calls: tuple[dict[str, Any], ...] = field(default=(), hash=False)
    tool_call_id: str | None = None
    status: Literal["current", "superseded", "lapsed", "archived"] | None = None
    valid_to: datetime | None = None
    support: int = 0
    category: str | None = None
    weight: float = 1.0
    pinned: bool = False
    uses: int = 0
    last_used: datetime | None = None
    importance: float | None = field(default=None, compare=False)
    links: dict[str, tuple[str, ...]] = field(default_factory=dict, hash=False)
    widened: bool = False
    is_correction: bool = False

    def within(self, prefix: str) -> "Item":
        """The item with ids that name their space."""

        def named(ids: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(prefix + each for each in ids)

        if not prefix:
            return self
        return replace(
            self,
            id=prefix + self.id,
            sources=named(self.sources),
            children=named(self.children),
            links={name: named(ids) for name, ids in self.links.items()},
        )

    @property
    def attributed(self) -> str:
        """The text, and before a message's its speaker. Derived text names its speakers itself."""
        return f"{self.speaker}: {self.text}" if self.level == "message" else self.text

    @property
    def chat(self) -> dict[str, Any]:
        """A message in the shape that OpenAI's chat API takes."""
        chat: dict[str, Any] = {"role": self.role, "content": self.text}
        if self.tool_calls:
            chat |= {"content": self.text or None, "tool_calls": list(self.tool_calls)}
        return chat | ({"tool_call_id": self.tool_call_id} if self.tool_call_id else {})


@dataclass(frozen=True, slots=True)
class Decision:
    """One entry in a recall's trace.

    Attributes:
        action: "select" for Stage I, "start" for the first probe, "admit" or "refuse" for a step,
            "skip" for one that was left out with no probe, "stop", and "check" for the probe of
            whether the context answers the question.
        reason: Why, in words.
        level: The level of the items in question.
        ids: Their ids.
        before: The uncertainty without them, if a probe ran. By default it is an entropy in nats.
        after: The uncertainty with them.
        tokens: All that the probe took in and gave out.
        answer: The probe's answer.
        cached_tokens: The part of `tokens` that a prefix cache spared the model.
        cut: Whether the length limit ended the probe's answer.
        text: What was offered, in the context's dated lines. For a step, it is all that the step
            would add to the context as it then was. For "start", it is the first context, and in a
            list it is the one piece that was probed. Other actions have None.
    """

    action: Literal["select", "start", "admit", "refuse", "skip", "stop", "check"]
    reason: str
    level: Level | None = None
    ids: tuple[str, ...] = ()
    before: float | None = None
    after: float | None = None
    tokens: int = 0
    answer: str | None = None
    cached_tokens: int = 0
    cut: bool = False
    text: str | None = None


@dataclass(frozen=True, slots=True)
class Recall:
    """A context that is ready for a prompt, with the items in it and how they were chosen.

    Attributes:
        text: The context, in dated lines. It never exceeds the budget.
        items: What it holds.
        tokens: The length of `text`.
        probe_tokens: All that the gate's probes took in and gave out.
        trace: What was tried, and why it was admitted or refused.
        cached_tokens: The part of `probe_tokens` that a prefix cache spared the model.
        category: The category that was asked for, or that "auto" chose.
        widened: Whether the context also draws on what lies outside the filter.
    """

    text: str
    items: list[Item]
    tokens: int
    probe_tokens: int
    trace: list[Decision]
    cached_tokens: int = 0
    category: str | None = None
    widened: bool = False


@dataclass(frozen=True, slots=True)
class AgentPrompt:
    """An agent's chat messages, and what went into them.

    Attributes:
        messages: The messages, in OpenAI's shape.
        tokens: Their length, plus 4 for each message.
        procedures: The procedures in the system message.
        preferences: The preferences in the system message.
        recall: The recalled memory in the first user message.
        working: The last turns, as they were stored.
        trimmed: The ids of the preferences and turns that the budget left out or cut short.
    """

    messages: list[dict[str, Any]]
    tokens: int
    procedures: list[Item]
    preferences: list[Item]
    recall: Recall
    working: list[Item]
    trimmed: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Answer:
    """What `ask` returns.

    Attributes:
        text: The answer. If the context has none, it starts with "No information available".
        recall: The context that it came from.
        cut: Whether the length limit ended the answer.
        confidence: exp(-mean token entropy), from 0 to 1, if the reader or prober gave entropies.
        guess: The reader's best answer, also when `text` declines. An empty context gives none.
    """

    text: str
    recall: Recall
    cut: bool = False
    confidence: float | None = None
    guess: str | None = None


@dataclass(frozen=True, slots=True)
class Finding:
    """One line of a review's plan.

    Attributes:
        action: What is due: see docs/curation.md#retention.
        reason: Why, in words.
        ids: The items in question.
        text: The summary, where one is written.
    """

    action: Literal["consolidate", "supersede", "summarise", "stale", "archive", "delete", "close"]
    reason: str
    ids: tuple[str, ...]
    text: str | None = None


@dataclass(frozen=True, slots=True)
class Mention:
    """A place that still holds distinctive words of forgotten text.

    Attributes:
        id: The message or category.
        field: "text", "tool_calls", "metadata", "labels" (a message's id, session, branch and
            parent) or a category's "description".
    """

    id: str
    field: Literal["text", "tool_calls", "metadata", "labels", "description"]


class Forgotten(int):
    """What `forget` returns: the number of items that were named, with three lists.

    Attributes:
        erased: The ids of all items that went.
        blanked: The ids of messages that stay, but lost words of their text, calls or metadata.
        remaining: Where some of the words still stand, in any scope that the memory reads. The
            places with the most words come first.
    """

    erased: list[str]
    blanked: list[str]
    remaining: list[Mention]

    __str__ = int.__repr__

    def __repr__(self) -> str:
        return f"Forgotten({self}, {vars(self)})"


class Preview(list[Item]):
    """The list of the items that a `forget` would erase.

    Attributes:
        blanked: As in `Forgotten`.
        remaining: As in `Forgotten`.
    """

    blanked: list[str]
    remaining: list[Mention]


class Ids(list[str]):
    """The list of the ids of the messages given to `add`. It also tells which were passed over.

    Attributes:
        known: Those that were stored before. They keep their time, session and metadata.
        forgotten: Those that were forgotten, wholly or in part. They stay so.
    """

    known: list[str]
    forgotten: list[str]


@dataclass(frozen=True, slots=True)
class Fault:
    """Something that `check` found wrong.

    Attributes:
        space: Where it is, or None for the file as a whole.
        cause: What is wrong. It holds no stored text.
        rebuildable: Whether a rebuild can repair it.
    """

    space: Address | None
    cause: str
    rebuildable: bool


@dataclass(frozen=True, slots=True)
class Story:
    """What `show` returns.

    Attributes:
        item: The item.
        sources: The messages that it stands on.
        wordings: Each way in which a semantic was said.
        history: The semantics in its line of updates, in order.
    """

    item: Item
    sources: list[Item]
    wordings: list[str]
    history: list[Item]


ChangeKind = Literal["fact", "rule", "retirement"]


@dataclass(frozen=True, slots=True)
class RecentChange:
    """One line of `recent_changes`.

    Attributes:
        kind: "fact" for a new semantic, "rule" for a new procedure or standing instruction, and
            "retirement" for a semantic that a later one superseded.
        time: When the words that caused it were said.
        item: The semantic, as it is now.
        others: The semantics that a new one superseded, or the one that superseded a retired one.
    """

    kind: ChangeKind
    time: datetime
    item: Item
    others: list[Item]


@dataclass(frozen=True, slots=True)
class MappedTheme:
    """A theme with its cell in `theme_map`.

    Attributes:
        id: The theme's id.
        label: Its label.
        size: How many semantics it has.
        x: Its column, from 0. In a row that is shifted by half a cell, it is 0.5, 1.5 and so on.
        y: Its row, from 0.
        nearest: The id of the most similar theme on the map, unless it is the only one.
        holds: The ids of those of the given items that have a semantic in it.
    """

    id: str
    label: str
    size: int
    x: float
    y: int
    nearest: str | None
    holds: tuple[str, ...]


T = TypeVar("T")


@dataclass(frozen=True)
class Page(Generic[T]):
    """A part of a listing.

    Attributes:
        items: The items of this part.
        total: How many the whole listing has.
    """

    items: list[T]
    total: int
