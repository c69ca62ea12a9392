"""The reader's prompt. The engine and every baseline share it."""

from dataclasses import dataclass
from datetime import datetime

from xmem.errors import InputError
from xmem.hierarchy.dates import written
from xmem.models.reader import Reader
from xmem.retrieval.query import reworded
from xmem.text import one_line

# For special tokens, and for tokens that merge or part where the context joins the question.
_SPARE_TOKENS = 8


def dated(time: datetime, text: str) -> str:
    return f"[{written(time)}] {one_line(text)}"


@dataclass(frozen=True)
class Prompt:
    question: str
    now: datetime | None = None
    speaker: str | None = None

    def around(self, context: str) -> str:
        today = f"Today is {written(self.now)}.\n" if self.now else ""
        return (
            f"{context}\n\n{today}Question: {reworded(self.question, self.speaker)}\nShort answer:"
        )

    def room(self, reader: Reader) -> int:
        """How many tokens of context the reader can take beside the question."""
        room = reader.window - reader.count_tokens(self.around("")) - _SPARE_TOKENS
        if room <= 0:
            raise InputError(
                f"The question is longer than the {reader.window} tokens that {reader.name} takes."
            )
        return room
