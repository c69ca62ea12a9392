"""Rules that no score overrides: which relations a pair of statements may have at all."""

from datetime import date
from functools import cached_property
from typing import Literal, NamedTuple

from xmem.english import claims, dates
from xmem.english.wording import is_foreign, says_i, says_you, substance
from xmem.nodes import Label
from xmem.text import identifiers, one_line, terms, words

Relation = Literal["update", "maybe_update", "paraphrase", "exception", "unrelated"]

_MOST_CHARS = 500


class Statement(NamedTuple):
    speaker: str
    said: str
    """The words as said: in the first person, and with no date resolved."""
    day: date | None = None
    is_reply: bool = False
    """It answers a question, without which it may mean nothing."""
    lead: str = ""
    """That question, or the speaker's own words that it leans on."""
    label: Label | None = None
    """The classifier's, unless it was remembered."""
    is_to_people: bool = False
    """It was said in a chat between people, and not to an assistant."""


class Wording:
    """What the guards and the screen need of a statement, each worked out once."""

    def __init__(self, statement: Statement) -> None:
        self.statement = statement
        self.text = one_line(f"{statement.lead} {statement.said}")
        self.words = words(self.text)

    @cached_property
    def terms(self) -> frozenset[str]:
        return frozenset(substance(self.text))

    @cached_property
    def numbers(self) -> frozenset[str]:
        """With those of its resolved dates, so that "today" on two days differs."""
        day = self.statement.day
        return claims.numbers(dates.resolve(self.text, day) if day else self.text)

    @cached_property
    def names(self) -> frozenset[str]:
        named = (self.text[slice(*at)] for kind, at in claims.values(self.text) if kind != "number")
        return frozenset(terms(" ".join(named)))

    @cached_property
    def key(self) -> str | None:
        """The identifier that it opens with, as db.pool.size or --max-retries."""
        first = self.text.partition(" ")[0].casefold()
        is_word = first[-1:].isalnum() and not first[0].isdigit()
        return first if is_word and ("-" in first or any(identifiers(first))) else None

    def has(self, key: str) -> bool:
        return key in (word.strip("`\"'(),.:;!?") for word in self.text.casefold().split())

    @cached_property
    def is_private(self) -> bool:
        """Whether it would mean something else from another speaker."""
        is_own = self.statement.label in ("rule", "taste", "state") or self.statement.is_reply
        return is_own or says_i(self.text) or says_you(self.text)

    @cached_property
    def is_readable(self) -> bool:
        """The entailment model knows English alone."""
        return len(self.text) <= _MOST_CHARS and not is_foreign(self.text)


def possible(old: Wording, new: Wording) -> set[Relation]:
    found: set[Relation] = {"update", "maybe_update", "paraphrase", "exception"}
    # Chat often leaves out the "I", so two speakers must also name the same thing.
    is_others = old.statement.speaker != new.statement.speaker
    if is_others and (old.is_private or new.is_private or not old.terms & new.terms):
        return set()
    if is_others and old.words == new.words:  # each may say it of themselves
        return set()
    # An identifier names one thing, however many of its parts another name has.
    if old.key and not new.has(old.key):
        found -= {"update", "paraphrase"}
    # A merge keeps the earlier words, so the later may bring no number, day or name.
    if new.numbers - old.numbers or (new.names and new.names.difference(terms(old.text))):
        found.discard("paraphrase")
    return found
