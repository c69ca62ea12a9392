"""The shape that every data set is loaded into. Labels are kept apart from what systems see."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

# How the official F1 reads a gold answer: whole, as a comma-separated list, up to its first
# semicolon, or not at all because the right answer is to abstain. A pattern is no text to compare
# with: an answer is right if it has a `match`.
Rule = Literal["plain", "list", "first_clause", "abstain", "pattern"]


def match(pattern: str, text: str) -> re.Match[str] | None:
    return re.search(pattern, text, re.IGNORECASE)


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
    rule: Rule = "plain"
    rubric: tuple[str, ...] = ()  # the points that a judge scores in place of `gold`


@dataclass(frozen=True)
class Dataset:
    """`questions` are by conversation id, and `messages` loads one conversation at a time.

    Messages are as `Memory.add` takes them, each with an id, a session and a time, and no label.
    `categories` names each `str(category)`. `notes` counts repaired and unusable labels by cause.
    `topics` has, by conversation, the topic of each message id. Themes are scored against it.
    """

    name: str
    sha256: str
    questions: Mapping[str, list[Question]]
    messages: Callable[[str], list[dict[str, Any]]]
    categories: Mapping[str, str] = field(default_factory=dict)
    notes: Mapping[str, int] = field(default_factory=dict)
    topics: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
