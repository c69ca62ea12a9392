"""The shape that every data set is loaded into. Labels are kept apart from what systems see."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any


@dataclass(frozen=True)
class Query:
    """All that a system is told of a question: its words, when it is asked, and by whom."""

    text: str
    now: datetime | None = None
    speaker: str | None = None


@dataclass(frozen=True)
class Question:
    """A query with its labels. `evidence` holds message ids, and is empty if none is usable."""

    id: str
    query: Query
    gold: str
    category: int | str
    evidence: tuple[str, ...] = ()
    answerable: bool = True


@dataclass(frozen=True)
class Conversation:
    """`messages` are as `Memory.add` takes them, each with an id, a session and a time."""

    id: str
    messages: list[dict[str, Any]]
    questions: list[Question] = field(default_factory=list)
