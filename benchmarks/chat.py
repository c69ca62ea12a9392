"""A seeded chat of any length between two friends. A longer one starts with every shorter one."""

import random
import re
from collections.abc import Collection, Iterator
from datetime import datetime, timedelta
from itertools import count as numbers
from itertools import islice
from typing import NamedTuple

from grammar import ENDINGS, STATES, STORIES, SYLLABLES, TOPICS, WORDS

SPEAKERS = ("Nadia", "Tomas")
_START = datetime(1996, 1, 8, 9)
_SLOT = re.compile(r"\{(\w+)\}")
_A_VOWEL = re.compile(r"\b([Aa]) (?=[aeio])")
# Chances, set so that the chat is as much work for the engine as LoCoMo's dev split.
_NEW_TOPIC, _NEW_NAME = 0.15, 0.3
_STORY, _THOUGHT, _QUESTION = 0.7, 0.6, 0.3
_UPDATE, _REPEAT = 0.02, 0.01


class _Told(NamedTuple):
    statement: str
    question: str


class _Chat:
    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)
        self._topic = self._random.choice(TOPICS)
        self._names: dict[str, list[str]] = {kind: [] for kind in ENDINGS}
        self._told: dict[str, list[_Told]] = {speaker: [] for speaker in SPEAKERS}
        self._said: set[str] = set()

    def turns(self) -> Iterator[tuple[dict[str, str], str | None]]:
        """Each message, with a question that it answers if it tells something."""
        day = _START
        for session in numbers(1):
            day += timedelta(days=self._random.randint(1, 4))
            time = day + timedelta(minutes=self._random.randrange(720))
            length, first = self._random.randint(20, 30), self._random.randrange(2)
            for turn in range(length):
                me, you = SPEAKERS[(first + turn) % 2], SPEAKERS[(first + turn + 1) % 2]
                if turn == 0 or self._chance(_NEW_TOPIC):
                    self._topic = self._random.choice(TOPICS)
                content, question = self._new_turn(me, you, turn < 2, turn >= length - 2)
                time += timedelta(seconds=self._random.randint(15, 150))
                place = {"id": f"m{session}-{turn}", "session": f"s{session}"}
                yield place | {"name": me, "time": time.isoformat(), "content": content}, question

    def _new_turn(self, me: str, you: str, opens: bool, closes: bool) -> tuple[str, str | None]:
        while True:
            told = self._tell(me) if not closes and self._chance(_STORY) else None
            shapes = [
                "{greeting}" if opens else "{reaction}",
                told.statement if told else "{cheer}",
            ]
            if self._chance(_THOUGHT):
                shapes.append("{thought}{tail}.")
            if closes or self._chance(_QUESTION):
                shapes.append("{farewell}" if closes else "{question}")
            content = " ".join(self._fill(shape, {"you": you}) for shape in shapes)
            if content not in self._said:
                self._said.add(content)
                self._told[me] += [told] if told else []
                return content, told.question if told else None

    def _tell(self, me: str) -> _Told:
        if self._told[me] and self._chance(_REPEAT):
            return self._random.choice(self._told[me][-200:])
        shapes = self._random.choice(STATES if self._chance(_UPDATE) else STORIES)
        bound = {"me": me}
        return _Told(*(self._fill(shape, bound) for shape in shapes))

    def _fill(self, shape: str, bound: dict[str, str]) -> str:
        """`bound` keeps each slot's words, so that a story and its question agree."""

        def words(match: re.Match[str]) -> str:
            slot = match[1].lower()
            if slot not in bound:
                bound[slot] = self._fill(self._pick(slot), bound)
            found = bound[slot]
            return found if match[1].islower() else found[0].upper() + found[1:]

        return _A_VOWEL.sub(r"\1n ", _SLOT.sub(words, shape))

    def _pick(self, slot: str) -> str:
        if slot == "number":
            return str(self._random.randint(12, 480))
        if slot in ENDINGS:
            return self._name(slot)
        return self._random.choice(self._topic.get(slot) or WORDS[slot])

    def _name(self, kind: str) -> str:
        """Names come back as often as they were used, so a few are common and most are rare."""
        used = self._names[kind]
        if used and not self._chance(_NEW_NAME):
            used.append(self._random.choice(used[-500:]))
        else:
            stem = "".join(self._random.choices(SYLLABLES, k=self._random.choice((1, 2, 2))))
            used.append((stem + self._random.choice(ENDINGS[kind])).capitalize())
        return used[-1]

    def _chance(self, share: float) -> bool:
        return self._random.random() < share


def messages(count: int, seed: int = 0) -> list[dict[str, str]]:
    """The chat's first messages, as `Memory.add` takes them. No two have the same text."""
    return [message for message, _ in islice(_Chat(seed).turns(), count)]


def questions(count: int, wanted: int, seed: int = 0) -> list[str]:
    """Up to `wanted` distinct questions on what is told in `messages(count, seed)`."""
    return sample(answers(count, seed), wanted, seed)


def sample(asked: Collection[str], wanted: int, seed: int = 0) -> list[str]:
    return random.Random(seed).sample(list(asked), min(wanted, len(asked)))


def answers(count: int, seed: int = 0) -> dict[str, list[str]]:
    """By question, the ids of the messages that answer it."""
    found: dict[str, list[str]] = {}
    for message, question in islice(_Chat(seed).turns(), count):
        if question:
            found.setdefault(question, []).append(message["id"])
    return found
