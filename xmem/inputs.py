"""Checking the messages that callers add."""

import os
import re
import sys
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import datetime
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
)

from xmem.errors import InputError, explain
from xmem.nodes import DERIVED_ID, SCOPE_PREFIX, Message, Role
from xmem.pasted import without_recalled
from xmem.times import read_time, with_offset

MAX_BATCH = 100_000
MAX_BATCH_CHARS = 500_000_000
MAX_MESSAGE_CHARS = 5_000_000
MAX_EXTRA_CHARS = 10_000_000
"""Of a message's metadata, and of its tool calls. Each value counts as `_VALUE_CHARS` more."""
MAX_DEPTH = 100
MAX_QUERY_CHARS = 100_000
_VALUE_CHARS = 10
_SURROGATE = re.compile("[\ud800-\udfff]")


def _not_empty(time: Any) -> Any:
    if time == "":
        raise ValueError("it is empty")
    return time


Name = Annotated[str, Field(min_length=1, max_length=1000, coerce_numbers_to_str=True)]
Time = Annotated[datetime, BeforeValidator(lambda value: read_time(value))]
When = Annotated[
    Any,
    AfterValidator(_not_empty),
    WithJsonSchema({"anyOf": [{"type": "string", "minLength": 1}, {"type": "number"}]}),
]
"""A time that `parse_time` has yet to read. That can be slow, so no server's event loop does it."""
Given = str | Mapping[str, Any]

_TIME: TypeAdapter[datetime] = TypeAdapter(Time)
_NAME: TypeAdapter[str] = TypeAdapter(Name)


class NewMessage(BaseModel):
    """One turn of a conversation."""

    # Other keys are refused: a "timestamp" that was passed over would date the message today.
    model_config = ConfigDict(extra="forbid")

    content: Annotated[str, Field(max_length=MAX_MESSAGE_CHARS)] | None = Field(
        None, description="Required, unless there are tool_calls."
    )
    role: Role = "user"
    name: Name | None = Field(None, description="The speaker's name.")
    time: When | None = Field(None, description="When it was said, in ISO 8601. By default now.")
    id: Name | None = Field(None, description="With one, a repeat is stored once.")
    session: Name | None = None
    branch: Name | None = None
    parent: Name | None = None
    tool_call_id: Name | None = None
    tool_calls: Annotated[list[dict[str, JsonValue]], Field(fail_fast=True)] | None = None
    metadata: dict[str, JsonValue] | None = None

    @field_validator("tool_calls")
    @classmethod
    def _can_be_answered(cls, calls: Any, given: ValidationInfo) -> Any:
        if calls and given.data.get("role") != "assistant":
            raise ValueError("only a message with the role assistant has them")
        if not all(isinstance(call.get("id"), str) and call["id"] for call in calls or ()):
            raise ValueError("each call needs an id, which its result names as tool_call_id")
        return calls

    @field_validator("id")
    @classmethod
    def _is_not_derived(cls, value: str | None) -> str | None:
        if DERIVED_ID.fullmatch(value or ""):
            raise ValueError("this form is kept for the ids of episodes, semantics and themes")
        if SCOPE_PREFIX.match(value or ""):
            raise ValueError("this form is kept for the ids of other scopes")
        return value


def check_messages(given: Given | Iterable[Given], **defaults: Any) -> Iterator[dict[str, Any]]:
    """The fields that each message states, with its time read."""
    if not isinstance(given, Iterable):
        raise InputError(f"Messages must be a list of dicts, not {type(given).__name__}.")
    batch = _within_limits([given] if isinstance(given, str | Mapping) else given)
    for number, fields in enumerate(batch, 1):
        stated = {key: value for key, value in fields.items() if value not in (None, "")}
        if fields.get("content") == "" or fields.get("tool_calls"):
            stated.setdefault("content", "")
        try:
            new = vars(NewMessage.model_validate(defaults | stated))
        except ValidationError as error:
            known = ", ".join(NewMessage.model_fields)
            hint = f". The keys are {known}" if stated.keys() - NewMessage.model_fields else ""
            raise InputError(f"Message {number}: {explain(error)}{hint}.") from None
        if new["content"] is None:
            raise InputError(f"Message {number}: content is required.")
        new["time"] = parse_time(new["time"], f"Message {number}: time")
        yield {key: value for key, value in new.items() if value is not None}


def parse_messages(
    given: Given | Iterable[Given],
    session: str | None,
    branch: str | None = None,
    extract: bool = True,
) -> list[Message]:
    """Messages with an id and a time, and with the key 0 until a tree takes them."""
    now = datetime.now().astimezone()
    messages = []
    for new in check_messages(given, session=session, branch=branch):
        new["id"] = new.get("id") or new_id()
        new["content"] = without_recalled(new["content"])
        new["tool_calls"] = tuple(new.get("tool_calls", ()))
        new.setdefault("time", now)
        messages.append(Message(key=0, extract=bool(extract), **new))
    return messages


def new_id() -> str:
    return uuid.uuid4().hex


def parse_time(value: datetime | str | None, what: str = "now") -> datetime | None:
    return None if value is None else with_offset(_parsed(_TIME, value, what))


def parse_name(value: str, what: str) -> str:
    return _parsed(_NAME, value, what)


def parse_path(given: str | os.PathLike[str]) -> str:
    if not (path := os.path.expanduser(given)):
        # SQLite would take it for a temporary file, and all that was added would be lost.
        raise InputError("The path is empty.")
    try:
        is_valid = b"\0" not in os.fsencode(path)
    except UnicodeEncodeError:
        is_valid = False
    if not is_valid:
        what = "That URL" if "://" in path else f"The name {path!r}"  # it may hold a password
        raise InputError(f"{what} has a character that no file or database can have in its name.")
    if re.match("postgres(ql)?:/[^/]", path):  # what `Path` makes of a URL
        raise InputError("A postgresql:// URL is no path. It can name a vault, as plain text.")
    return path


def check_query(query: str) -> None:
    if not isinstance(query, str) or not query.strip():
        raise InputError("The query must be text, and not empty.")
    if len(query) > MAX_QUERY_CHARS:
        raise InputError(f"A query has at most {MAX_QUERY_CHARS:,} characters.")
    if not _is_unicode(query):
        raise InputError("The query holds half of a surrogate pair, which is no character.")


def check_count(name: str, value: int) -> None:
    if not hasattr(value, "__index__") or not 0 <= value <= sys.maxsize:
        raise InputError(f"{name} must be a whole number, 0 or more, not {value!r}.")


def check_choice(name: str, value: str, choices: Collection[str]) -> None:
    if value not in list(choices):
        raise InputError(f"The {name} must be one of {', '.join(choices)}.")


def measured(value: Any, what: str, bits: int = 1024) -> int:
    """The size of a JSON value. It stops at the limits, so one that holds itself is refused too."""
    size, level = 0, [value]
    for _ in range(MAX_DEPTH + 1):
        inner: list[Any] = []
        for each in level:
            if isinstance(each, str | Mapping | list | tuple):
                size += len(each) * (1 if isinstance(each, str) else _VALUE_CHARS)
            if size > MAX_EXTRA_CHARS:
                raise InputError(f"{what}: it may hold {MAX_EXTRA_CHARS:,} characters.")
            if isinstance(each, Mapping | list | tuple):
                inner += [*each, *each.values()] if isinstance(each, Mapping) else each
            elif isinstance(each, str) and not _is_unicode(each):
                raise InputError(f"{what}: half of a surrogate pair is no character.")
            elif isinstance(each, int) and each.bit_length() > bits:
                raise InputError(f"{what}: a number may have {bits:,} bits.")
        if not (level := inner):
            return size
    raise InputError(f"{what}: it may be nested {MAX_DEPTH} deep.")


def _within_limits(given: Iterable[Given]) -> list[Mapping[str, Any]]:
    """Sizes are checked as the messages come, before anything is copied."""
    batch, total = [], 0
    for number, each in enumerate(given, 1):
        if number > MAX_BATCH:
            raise InputError(f"One call takes at most {MAX_BATCH:,} messages.")
        if not isinstance(each, str | Mapping):
            raise InputError(f"Message {number} must be a dict or text, not {type(each).__name__}.")
        batch.append(fields := {"content": each} if isinstance(each, str) else each)
        total += len(content) if isinstance(content := fields.get("content"), str) else 0
        for key in filter(fields.__contains__, ("metadata", "tool_calls")):
            total += measured(fields[key], f"Message {number}: {key}")
        if total > MAX_BATCH_CHARS:
            raise InputError(f"One call takes at most {MAX_BATCH_CHARS:,} characters.")
    return batch


def _is_unicode(text: str) -> bool:
    return text.isascii() or not _SURROGATE.search(text)


def _parsed(adapter: TypeAdapter[Any], value: Any, what: str) -> Any:
    try:
        return adapter.validate_python(value)
    except ValidationError as error:
        raise InputError(f"{what}: {explain(error)}.") from None
