"""The `where` of a read: which messages it may see, and with them which facts."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import ConfigDict, JsonValue, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict  # before Python 3.12, pydantic takes no other

from xmem.errors import InputError, explain
from xmem.inputs import Name, measured
from xmem.nodes import Role


@with_config(ConfigDict(extra="forbid"))
class Where(TypedDict, total=False):
    """Keeps the messages that meet every condition, and what derives from them.

    Attributes:
        session: A session, or a list of which any will do.
        role: A role, or a list of them.
        speaker: A speaker's name in any case, or a list of them.
        metadata: Keys that a message's metadata must have, each with this very value.
    """

    session: Name | list[Name]
    role: Role | list[Role]
    speaker: Name | list[Name]
    metadata: dict[str, JsonValue]


_WHERE = TypeAdapter(Where)


@dataclass(frozen=True)
class Conditions:
    """A `Where`, checked. None allows any value."""

    session: frozenset[str] | None = None
    role: frozenset[str] | None = None
    speaker: frozenset[str] | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict, hash=False)


def parse_where(given: Where | None) -> Conditions | None:
    """None if it sets no condition."""
    if given is None:
        return None
    measured(given, "where")
    try:
        where: dict[str, Any] = dict(_WHERE.validate_python(given))
    except ValidationError as error:
        keys = ", ".join(Where.__annotations__)
        raise InputError(f"where: {explain(error)}. Its keys are {keys}.") from None
    metadata = where.pop("metadata", {})
    choices = {key: frozenset(v if isinstance(v, list) else [v]) for key, v in where.items()}
    return Conditions(**choices, metadata=metadata) if choices or metadata else None
