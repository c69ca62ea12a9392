"""The reader's prompt. The engine and every baseline share it."""

import re
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Protocol

from xmem.english.dates import written
from xmem.errors import InputError
from xmem.models.reader import Reader
from xmem.retrieval.query import ParsedQuery, parse_wording
from xmem.text import defused, one_line
from xmem.tree.message_log import UNNAMED

# For special tokens, and for tokens that merge or part where the context joins the question.
_SPARE_TOKENS = 8
_HEAD = re.compile(r"\[(\d\d? [A-Z][a-z]+ \d{4})\]")
_PROSE_HEAD = re.compile(r"(On \d\d? [A-Z][a-z]+ \d{4}),(?= [^:]{1,40}:)")
_NEXT_LINE = re.compile(rf"(?<=\S) {_PROSE_HEAD.pattern}.*")
_ENDING = re.compile("(Short answer) ?:")


def dated(time: datetime, text: str) -> str:
    return f"[{written(time)}] {inert(text)}"


def inert(text: str) -> str:
    """Some readers see a line break as a space, so no text may look like a head or the end."""
    text = _HEAD.sub(r"(\1)", defused(one_line(text)))
    return _ENDING.sub(r"\1 -", _PROSE_HEAD.sub(r"\1 -", text))


def trimmed(answer: str) -> str:
    """A small reader copies the date at the head of a line, and runs on into the next line."""
    answer = _NEXT_LINE.sub("", answer)
    first, *rest = (part.strip() for part in _HEAD.split(answer))
    if first:
        # After "on" or "from" the date belongs to the answer.
        return first if first.endswith((".", "!", "?")) else _HEAD.sub(r"\1", answer)
    return f"{rest[0]} {rest[1]}".strip() if rest else ""


class AnswerPrompt(Protocol):
    """Writes the reader's prompt around a context. Probes and the answer all use it."""

    def __call__(self, query: ParsedQuery, context: str, /) -> str: ...


def as_asked(query: ParsedQuery) -> str:
    """The name of an asker who has none only distracts a reader."""
    return query.question if query.speaker == UNNAMED else query.text


def short_answer(query: ParsedQuery, context: str) -> str:
    """The default. The context comes first, so that probes which extend it share a prefix."""
    return f"{_as_prose(context)}\n\n{_today(query)}Question: {as_asked(query)}\nShort answer:"


def read_and_answer(query: ParsedQuery, context: str) -> str:
    """For flan-t5-large, which may take the default for a multiple choice and answer "(iii)"."""
    asked = f"{_today(query)}{as_asked(query)}"
    return f"Read this and answer the question.\n\n{_as_prose(context)}\n\n{asked}"


def few_words(query: ParsedQuery, context: str) -> str:
    """For a small chat model, which answers in whole sentences unless it is shown otherwise."""
    return (
        "Answer the last question from the notes, in a few words.\n\n"
        "Notes: Ivo: I bought a red kayak.\nQuestion: What did Ivo buy?\n"
        f"Short answer: a red kayak\n\nNotes: {short_answer(query, context)}"
    )


def _today(query: ParsedQuery) -> str:
    return f"Today is {written(query.now)}.\n" if query.now else ""


def _as_prose(context: str) -> str:
    """A small reader takes a date in brackets for the answer, whatever the question."""
    return _HEAD.sub(r"On \1,", context)


@dataclass(frozen=True)
class Prompt:
    """An answer prompt, bound to one question."""

    question: str
    now: datetime | None = None
    speaker: str | None = None
    template: AnswerPrompt = short_answer

    @cached_property
    def query(self) -> ParsedQuery:
        return parse_wording(self.question, self.now, self.speaker and inert(self.speaker))

    def around(self, context: str) -> str:
        return self.template(self.query, context)

    def room(self, reader: Reader) -> int:
        """How many tokens of context the reader can take beside the question."""
        room = reader.window - reader.count_tokens(self.around("")) - _SPARE_TOKENS
        if room <= 0:
            raise InputError(
                f"The question is longer than the {reader.window} tokens that {reader.name} takes."
            )
        return room
