"""Builders write the derived text: facts, episode summaries and theme labels."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from xmem.curation.clauses import STATEMENTS, Exchange, Labelled, labelled
from xmem.english import dates
from xmem.hierarchy import labels
from xmem.hierarchy.synopsis import synopsis
from xmem.models.classifier import Classifier
from xmem.nodes import Label, Message, Span
from xmem.pasted import pasted
from xmem.settings import SemanticSettings
from xmem.text import one_line

_LEAD_CHARS = 280


class Fact(NamedTuple):
    """A statement that a builder found.

    Attributes:
        text: The statement, in words that stand alone.
        span: The characters of the message that it stands on. `forget` blanks them.
        question: The characters of the question that it answers, or of the words that it leans on.
        also: Further characters that it stands on.
        label: What kind of clause it is. If none is given, the classifier tells.
    """

    text: str
    span: Span
    question: Span | None = None
    also: tuple[Span, ...] = ()
    label: Label | None = None


class Builder(Protocol):
    """Writes a memory's derived text: facts, episode summaries and theme labels."""

    def facts(self, message: Message, previous: Message | None) -> list[Fact]:
        """What a message states. `previous` is the turn just before it, if it may be replying."""

    def summary(self, messages: Sequence[Message], facts: Sequence[str]) -> str:
        """An episode in short. Its facts come with the most central first."""

    def label(self, facts: Sequence[str], speakers: Sequence[str]) -> str:
        """A few words that name a theme."""


class ClauseBuilder:
    """The default builder. It needs no LLM: a fact is a clause as it was said."""

    def __init__(self, settings: SemanticSettings, classifier: Classifier) -> None:
        self._settings, self._classifier = settings, classifier

    def facts(self, message: Message, previous: Message | None) -> list[Fact]:
        return self.facts_of_each([Exchange(message, previous)])[0]

    def facts_of_each(self, exchanges: Sequence[Exchange]) -> list[list[Fact]]:
        """As `facts`, with the classifier called once. Retractions are among them."""
        stating = [each for each in exchanges if self.may_state(each.message)]
        found = zip(stating, labelled(stating, self._classifier), strict=True)
        facts = {each.message.key: list(self._facts(each, clauses)) for each, clauses in found}
        return [facts.get(each.message.key, []) for each in exchanges]

    def may_state(self, message: Message) -> bool:
        is_brief = len(message.content) <= self._settings.assistant_chars
        is_speech = message.role == "user" or (message.role == "assistant" and is_brief)
        return is_speech and message.extract

    def summary(self, messages: Sequence[Message], facts: Sequence[str]) -> str:
        return synopsis(messages, facts)

    def label(self, facts: Sequence[str], speakers: Sequence[str]) -> str:
        return labels.label(facts, speakers)

    def _facts(self, exchange: Exchange, clauses: Sequence[Labelled]) -> Iterator[Fact]:
        message, previous, settings = exchange.message, exchange.previous, self._settings
        for at, (span, label, leans) in enumerate(clauses):
            if label not in STATEMENTS and label != "retraction":
                continue
            leans = leans and label not in ("correction", "retraction")
            lead = _lead(clauses, at) if leans else None
            start = (lead or span).start
            text = attributed(message, message.content[start : span.end], settings)
            is_reply = leans and all(each.label == "small_talk" for each in clauses[:at])
            is_reply = is_reply and not pasted(message.content[: span.end])
            if is_reply and previous and (question := exchange.question):
                asked = attributed(previous, previous.content[slice(*question[1:])], settings)
                said = attributed(message, message.content[: span.end], settings)
                text, lead = f"{asked} {said}", question
                span = span._replace(start=clauses[0].span.start)
            yield Fact(text, span, lead, label=label)


def attributed(message: Message, said: str, settings: SemanticSettings) -> str:
    """Words of a message under its speaker's name, with their relative dates resolved."""
    said = one_line(said).rstrip(",;，、")
    dated = dates.resolve(said, message.time.date()) if settings.resolve_dates else said
    return f"{message.speaker.strip()}: {dated}"


def _lead(clauses: Sequence[Labelled], at: int) -> Span | None:
    """The clause before, and those that it leans on in turn. Never another's words."""
    first, span = at, clauses[at].span
    while first and clauses[first].leans:
        before = clauses[first - 1]
        is_far = span.start - before.span.start > _LEAD_CHARS
        if is_far or before.label == "not_own" or before.span.end + 3 < clauses[first].span.start:
            break
        first -= 1
    start, end = clauses[first].span.start, clauses[at - 1].span.end
    return Span(span.message, start, end) if first < at else None
