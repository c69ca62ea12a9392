"""The JSON of requests and replies. Fields are named as the library's arguments."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, model_validator

from xmem.inputs import MAX_MESSAGE_CHARS, MAX_QUERY_CHARS, Name
from xmem.nodes import Action, Address, Level, Policy, Role
from xmem.results import Finding, Item, Mention, Page
from xmem.serve.scheduler import Workload
from xmem.settings import Settings
from xmem.vault import scoped

MAX_BODY_BYTES = 8 * 2**20
MAX_MESSAGES = 10_000
MAX_ITEMS = 1_000
MAX_POOLS = 20
_MAX_KEYS = 50

T = TypeVar("T")
Text = Annotated[str, Field(min_length=1, max_length=MAX_QUERY_CHARS)]
Id = Annotated[str, Field(min_length=1, max_length=30_000)]  # with two names, percent-encoded
Count = Annotated[int, Field(ge=0, le=MAX_ITEMS)]
Whole = Annotated[int, Field(ge=0, le=10**9)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
When = Annotated[
    Annotated[str, Field(min_length=1)] | int | float,  # the library takes "" for now
    Field(description="ISO 8601, an epoch number or a written date", examples=["2024-03-09T10:00"]),
]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    @model_validator(mode="before")
    @classmethod
    def _has_few_keys(cls, given: Any) -> Any:
        # Each unknown key is an error of its own, and a million of those take seconds.
        if isinstance(given, dict) and len(given) > _MAX_KEYS:
            raise ValueError("it has too many keys")
        return given


class Body(Strict):
    def spaces(self) -> list[Address]:
        """All that it may read, and first the one it writes to. The token must reach each."""
        return []

    def workload(self, settings: Settings) -> Workload:
        return "other"

    def arguments(self, *but: str) -> dict[str, Any]:
        return self.model_dump(exclude={"scope", *but})


class Actor(Body):
    actor: Name

    def spaces(self) -> list[Address]:
        return [Address(self.actor)]


class Agent(Actor):
    agent: Name


class Session(Actor):
    session: Name


class ActorScope(Actor):
    """An actor's memory. It writes to the narrowest scope named, unless `write` names another."""

    agent: Name | None = Field(None, description="Also what is private to this agent")
    session: Name | None = Field(None, description="Also what lasts only for this session")
    pools: list[Name] = Field([], max_length=MAX_POOLS, fail_fast=True)
    write: Literal["actor", "agent", "session"] | None = None

    def spaces(self) -> list[Address]:
        readable, own = scoped(**self.arguments())
        return [own, *readable]


class Pool(Body):
    """A shared pool, which belongs to no actor."""

    pool: Name

    def spaces(self) -> list[Address]:
        return [Address(pool=self.pool)]


class Scoped(Body):
    scope: ActorScope | Pool

    def spaces(self) -> list[Address]:
        return self.scope.spaces()


class Writing(Scoped):
    def workload(self, settings: Settings) -> Workload:
        return "writer"


class Message(Strict):
    model_config = ConfigDict(
        json_schema_extra={"anyOf": [{"required": ["content"]}, {"required": ["tool_calls"]}]}
    )

    content: Annotated[str, Field(max_length=MAX_MESSAGE_CHARS)] | None = Field(
        None, description="Required, unless there are `tool_calls`"
    )
    role: Role = "user"
    name: Name | None = None
    time: When | None = None
    id: Name | None = Field(None, description="With an id, a message is safe to send again")
    session: Name | None = None
    branch: Name | None = None
    parent: Name | None = None
    tool_call_id: Name | None = None
    tool_calls: Annotated[list[dict[str, Any]], Field(fail_fast=True)] | None = None
    metadata: dict[str, Any] | None = None


class Thread(Scoped):
    session: Name | None = Field(None, description="A label on messages, not a scope")
    branch: Name | None = None


class Add(Thread, Writing):
    messages: list[Message] = Field(max_length=MAX_MESSAGES, fail_fast=True)
    extract: bool = Field(True, description="If false, they are searched but make no semantics")


class Remember(Writing):
    text: Text
    kind: Literal["fact", "preference", "state", "procedure"] = "fact"
    speaker: Name | None = None
    time: When | None = None
    session: Name | None = None
    category: Name | None = None
    weight: Amount | None = None
    pinned: bool = False
    metadata: dict[str, Any] | None = None
    replaces: Id | None = Field(None, description="A semantic that this one retires")


class Fork(Scoped):
    session: Name
    branch: Name
    parent: Name | None = None


class Working(Thread):
    turns: Count = 10


class Query(Scoped):
    query: Text


class Filtered(Scoped):
    now: When | None = None
    speaker: Name | None = Field(None, description='Who "I" is')
    as_of: When | None = None
    since: When | None = None
    until: When | None = None
    category: Name | None = Field(None, description='A category, or "auto" for the query\'s own')
    widen: bool | None = None


class Search(Query, Filtered):
    level: Level = "message"
    k: Count = 20


class Budgeted(Scoped):
    budget: Whole | None = Field(None, description="In the reader's tokens")
    gate: bool | None = None

    def _workload_if_gated(self, default: bool) -> Workload:
        return "reader" if (default if self.gate is None else self.gate) else "other"


class Recalling(Query, Budgeted, Filtered):
    def workload(self, settings: Settings) -> Workload:
        return self._workload_if_gated(settings.gate.enabled)


class Ask(Budgeted, Filtered):
    question: Text
    decline: bool = Field(True, description="If false, `text` is always the reader's `guess`")

    def workload(self, settings: Settings) -> Workload:
        return "reader"


class Profile(Scoped):
    budget: Whole | None = Field(None, description="In the reader's tokens")
    speaker: Name | None = Field(None, description="Whose facts to give")
    now: When | None = None


class Prompt(Working, Budgeted):
    query: Text | None = None
    record_use: bool = True
    now: When | None = None
    speaker: Name | None = None

    def workload(self, settings: Settings) -> Workload:
        return self._workload_if_gated(settings.prompt.gate)


class Paged(Body):
    offset: Whole = 0
    limit: Count = 100

    def part(self, listing: list[T]) -> Page[T]:
        return Page(listing[self.offset : self.offset + self.limit], len(listing))


class Audit(Scoped, Paged):
    pass


class Listing(Scoped, Paged):
    of: Id | None = Field(None, description="Only what holds this item, or lies in it")
    reverse: bool = Field(False, description="The last stored first")


class Semantics(Listing):
    history: bool = False
    as_of: When | None = None
    now: When | None = None


class One(Scoped):
    id: Id


class Correct(One, Writing):
    text: Text


class Ids(Scoped):
    ids: list[Id] = Field(max_length=MAX_ITEMS, fail_fast=True)


class Forget(Ids):
    dry_run: bool = Field(False, description="Give the items that would go, and erase nothing")


class TimedIds(Ids):
    now: When | None = None


class Weigh(Ids):
    weight: Amount


class Categorise(Ids):
    category: Name | None


class Category(Scoped):
    name: Name


class NewCategory(Category, Writing):
    description: Name


class NewPolicy(Scoped):
    action: Action
    days: Amount | None = None
    category: Name | None = None
    session: Name | None = None


class PolicyKey(Scoped):
    key: Whole


class Review(Writing):
    apply: bool = False
    now: When | None = None


@dataclass(frozen=True)
class Stored:
    """The `known` ones were stored before, and the `forgotten` ones stay forgotten."""

    ids: list[str]
    known: list[str]
    forgotten: list[str]


@dataclass(frozen=True)
class Stated:
    id: str


@dataclass(frozen=True)
class Items:
    items: list[Item]


@dataclass(frozen=True)
class Forgotten:
    """How many ids were named, what went, which messages lost words, and where words remain."""

    forgotten: int
    erased: list[str]
    blanked: list[str]
    remaining: list[Mention]


@dataclass(frozen=True)
class Preview:
    items: list[Item]
    blanked: list[str]
    remaining: list[Mention]


@dataclass(frozen=True)
class Dropped:
    dropped: bool


@dataclass(frozen=True)
class Categories:
    categories: dict[str, str]


@dataclass(frozen=True)
class Classified:
    category: str | None


@dataclass(frozen=True)
class Policies:
    policies: list[Policy]


@dataclass(frozen=True)
class Findings:
    findings: list[Finding]


@dataclass(frozen=True)
class Change:
    """A row of the audit trail."""

    time: datetime
    name: str
    number: int
    ids: tuple[str, ...]
