"""The JSON of a request. Its keys are a verb's arguments, and here is what each may hold."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from xmem.inputs import MAX_QUERY_CHARS, Name, NewMessage, When
from xmem.nodes import Address
from xmem.vault import scoped
from xmem.where import Where

MAX_WAIT_SECONDS = 10
MAX_BODY_BYTES = 8 * 2**20
MAX_MESSAGES = 10_000
MAX_ITEMS = 1_000
MAX_POOLS = 20
_MAX_KEYS = 50


def _is_small(given: Any) -> Any:
    # Each bad key or entry is an error of its own, and a million of those take seconds.
    if isinstance(given, dict) and len(given) > _MAX_KEYS:
        raise ValueError("it has too many keys")
    return given


def _has_short_lists(where: Any) -> Any:
    conditions = _is_small(where).values() if isinstance(where, dict) else ()
    if any(isinstance(each, list) and len(each) > MAX_ITEMS for each in conditions):
        raise ValueError(f"a list has at most {MAX_ITEMS:,} entries")
    return where


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")

    _has_few_keys = model_validator(mode="before")(_is_small)


class ActorScope(Body):
    """An actor's memory. It writes to the narrowest scope named, unless `write` names another."""

    actor: Name
    agent: Name | None = Field(None, description="Also what is private to this agent")
    session: Name | None = Field(None, description="Also what lasts only for this session")
    pools: list[Name] = Field([], max_length=MAX_POOLS, fail_fast=True)
    write: Literal["actor", "agent", "session"] | None = None

    def spaces(self) -> list[Address]:
        """All that it may read, and first the one that it writes to."""
        readable, own = scoped(**vars(self))
        return [own, *readable]


class Pool(Body):
    """A shared pool, which belongs to no actor."""

    pool: Name

    def spaces(self) -> list[Address]:
        return [Address(pool=self.pool)]


class Message(NewMessage, Body):
    model_config = ConfigDict(
        json_schema_extra={"anyOf": [{"required": ["content"]}, {"required": ["tool_calls"]}]}
    )


Scope = ActorScope | Pool
Text = Annotated[str, Field(min_length=1, max_length=MAX_QUERY_CHARS)]
Id = Annotated[str, Field(min_length=1, max_length=30_000)]  # with two names, percent-encoded
Count = Annotated[int, Field(ge=0, le=MAX_ITEMS)]
Whole = Annotated[int, Field(ge=0, le=10**9)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Messages = Annotated[list[Message], Field(max_length=MAX_MESSAGES, fail_fast=True)]

TYPES: dict[str, Any] = {
    **dict.fromkeys(("actor", "agent", "pool", "session", "branch", "parent"), Name),
    **dict.fromkeys(("speaker", "category", "name", "description"), Name),
    **dict.fromkeys(("query", "question", "text"), Text),
    **dict.fromkeys(("time", "now", "as_of", "since", "until"), When),
    **dict.fromkeys(("id", "of", "replaces"), Id),
    **dict.fromkeys(("k", "turns", "limit"), Count),
    **dict.fromkeys(("budget", "offset", "key"), Whole),
    **dict.fromkeys(("weight", "days"), Amount),
    "ids": Annotated[list[Id], Field(max_length=MAX_ITEMS, fail_fast=True)],
    "messages": Messages,
    "conversations": Annotated[list[Messages], Field(max_length=MAX_MESSAGES, fail_fast=True)],
    "where": Annotated[Where, BeforeValidator(_has_short_lists)],
}
"""A key means the same in every verb. One that isn't here has the type of its argument."""

HINTS = {
    **dict.fromkeys(
        (key for key in TYPES if TYPES[key] is When), "ISO 8601, an epoch number or a written date"
    ),
    "budget": "In the reader's tokens",
    "decline": "If false, `text` is always the reader's `guess`",
    "dry_run": "Give the items that would go, and erase nothing",
    "extract": "If false, the messages are searched but make no semantics",
    "of": "Only what holds this item, or lies in it",
    "replaces": "A semantic that this one retires",
    "reverse": "The last stored first",
}
