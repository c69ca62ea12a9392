"""Messages as baselines show them to the reader: each with its speaker and date."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import TypeVar

from xmem.bench.metered import Models
from xmem.bench.systems import Retrieved
from xmem.data.benchmark import Query
from xmem.english import dates
from xmem.nodes import Message
from xmem.retrieval.prompt import AnswerPrompt, Prompt, dated
from xmem.text import one_line, sentences, words

T = TypeVar("T")

EXCERPT_WORDS = 4


@dataclass(frozen=True)
class Block:
    """One line of a context: consecutive messages of one session and day."""

    messages: tuple[Message, ...]
    body: str

    @classmethod
    def of(cls, messages: Sequence[Message], resolve_dates: bool = False) -> "Block":
        def said(message: Message) -> str:
            text = one_line(message.content)
            return dates.resolve(text, message.time.date()) if resolve_dates else text

        return cls(tuple(messages), " ".join(f"{each.speaker}: {said(each)}" for each in messages))

    @property
    def line(self) -> str:
        return dated(self.messages[0].time, self.body)


def days(messages: Iterable[Message]) -> list[list[Message]]:
    """The runs of messages of one session and day."""
    return [list(day) for _, day in groupby(messages, lambda m: (m.session, m.time.date()))]


def runs(parts: Iterable[T], limit: int, size: Callable[[T], int]) -> list[list[T]]:
    """Consecutive parts whose sizes add up to at most `limit`. A larger part stands alone."""
    found: list[list[T]] = []
    room = 0
    for part in parts:
        if (needed := size(part)) > room or not found:
            found.append([])
            room = limit
        found[-1].append(part)
        room -= needed
    return found


def short_sentences(text: str, limit: int, size: Callable[[str], int]) -> list[str]:
    """The sentences, with one that is larger than `limit` cut between words."""
    found = []
    for start, end in sentences(text):
        if size(said := one_line(text[start:end])) <= limit:
            found.append(said)
        else:
            found += map(" ".join, runs(said.split(), limit, size))
    return found


def is_excerpted(message: Message, text: str) -> bool:
    """Whether the text holds four of the message's words in a row, or all of fewer."""
    said = words(message.content)
    length = min(EXCERPT_WORDS, len(said))
    if not length:
        return bool(whole := one_line(message.content)) and whole in text
    return not _ngrams(text, length).isdisjoint(_in_a_row(said, length))


@lru_cache(EXCERPT_WORDS)  # one text is held against many messages
def _ngrams(text: str, length: int) -> frozenset[tuple[str, ...]]:
    return frozenset(_in_a_row(words(text), length))


def _in_a_row(said: list[str], length: int) -> Iterable[tuple[str, ...]]:
    return zip(*(said[start:] for start in range(length)), strict=False)


def prompt_for(query: Query, template: AnswerPrompt) -> Prompt:
    return Prompt(query.text, query.now, query.speaker, template)


class Window:
    """What the reader takes beside a question. `room` is that or the budget, whichever is less."""

    def __init__(self, query: Query, models: Models, budget: int | None) -> None:
        self._prompt = prompt_for(query, models.answer_prompt)
        self._count = models.reader.count_tokens
        self._spare = self._prompt.room(models.reader)
        self._bare = self._count(self._prompt.around(""))
        self.room = min(budget or self._spare, self._spare)
        self._truncates = self.room != budget

    def tokens(self, block: Block) -> int:
        """What it takes of the `room`."""
        return self._count(f"{block.line}\n")

    def takes(self, block: Block) -> bool:
        """Whether it still fits as the prompt writes it, which may be in more tokens."""
        written = self._count(self._prompt.around(f"{block.line}\n")) - self._bare
        if fits := written <= self._spare:
            self._spare -= written
        return fits

    def retrieved(self, kept: Sequence[Block], offered: int) -> Retrieved:
        return Retrieved(
            "\n".join(block.line for block in kept),
            [message.id for block in kept for message in block.messages],
            dropped=offered - len(kept) if self._truncates else 0,
        )


def fitted(
    blocks: Sequence[Block],
    query: Query,
    models: Models,
    budget: int | None = None,
    newest_first: bool = False,
) -> Retrieved:
    """Fill the budget, or else the reader's window, passing over blocks that are too long.

    Blocks that come `newest_first` end at the first that is too long, and are shown oldest first.
    """
    window = Window(query, models, budget)
    room, kept = window.room, []
    for block in blocks:
        if (tokens := window.tokens(block)) <= room and window.takes(block):
            kept.append(block)
            room -= tokens
        elif newest_first:
            break
    return window.retrieved(kept[::-1] if newest_first else kept, len(blocks))
