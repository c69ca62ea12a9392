"""The two lower levels: messages in the order said, their passages, and their episodes."""

from bisect import bisect_left, bisect_right, insort
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from operator import itemgetter
from time import time
from typing import Any

from xmem.calls import indexed_text
from xmem.errors import InputError
from xmem.nodes import Branch, Episode, Message, Passage, Span, Tombstone
from xmem.pasted import without_recalled
from xmem.text import GAP, blank, keywords, keywords_of_each, one_line
from xmem.tree.changes import Changes, LastKeys
from xmem.tree.keywords import KeywordIndex
from xmem.tree.vectors import VectorIndex, Vectors
from xmem.where import Conditions

Thread = tuple[str | None, str | None]
"""A session and a branch."""
UNNAMED = "User"
_CLOCK_SKEW = 86400
_LATELY = 6


def folded(name: str) -> str:
    return one_line(name).casefold()


def only_user(speakers: Iterable[tuple[str, str]]) -> str | None:
    """Among names and roles, the one named user, as first spelt, or else "User"."""
    found: dict[str, str] = {}
    for name, role in speakers:
        if role == "user" and len(found := {folded(name): name.strip()} | found) > 2:
            return None
    if len(found) > 1:
        found.pop(folded(UNNAMED), None)
    return next(iter(found.values())) if len(found) == 1 else None


def thread(message: Message) -> Thread:
    return message.session, message.branch


def gap(first: Message, second: Message) -> float:
    """In seconds."""
    return abs(first.time.timestamp() - second.time.timestamp())


class MessageLog:
    def __init__(self, changes: Changes, last_keys: LastKeys) -> None:
        self._changes, self._last_keys = changes, last_keys
        self.messages: dict[int, Message] = {}
        self.tombstones: dict[int, Tombstone] = {}
        self.passages: dict[int, Passage] = {}
        self.episodes: dict[int, Episode] = {}
        self.branches: dict[int, Branch] = {}
        self.vectors, self.keywords = VectorIndex(), KeywordIndex()  # of the passages

        self.key_of: dict[str, int] = {}  # by id
        self.forgotten: dict[str, Tombstone] = {}  # by id
        self.speakers: Counter[tuple[str, str]] = Counter()  # by name and role
        self.last_of: dict[Thread, int] = {}
        # By message key.
        self.passages_of: dict[int, list[int]] = {}
        self.episode_of: dict[int, int] = {}
        self.before: dict[int, int] = {}
        self.after: dict[int, int] = {}
        self._with_calls: dict[int, str] = {}  # kept, as each passage of a long call reads it
        self._by_time: list[tuple[float, int]] = []

    def text(self, message: int) -> str:
        """What spans count into."""
        return self._with_calls.get(message) or self.messages[message].content

    def quote(self, span: Span) -> str:
        return self.text(span.message)[span.start : span.end]

    def message_of(self, passage: int) -> Message:
        return self.messages[self.passages[passage].span.message]

    def passages_in(self, span: Span) -> list[int]:
        own = self.passages_of[span.message]
        first = bisect_right(own, span.start, key=lambda key: self.passages[key].span.end)
        return own[first : bisect_left(own, span.end, key=lambda k: self.passages[k].span.start)]

    def has_forgotten(self, id: str) -> bool:
        """Whether all or some of the text of the message with this id was forgotten."""
        key = self.key_of.get(id)
        return bool(self.messages[key].erased) if key else id in self.forgotten

    def latest(self) -> Message | None:
        return self.messages[self._by_time[-1][1]] if self._by_time else None

    def between(self, first: float, last: float) -> list[int]:
        """The messages with a timestamp in the range, ends included."""
        start = bisect_left(self._by_time, first, key=itemgetter(0))
        end = bisect_right(self._by_time, last, key=itemgetter(0))
        return [key for _, key in self._by_time[start:end]]

    def now(self) -> datetime:
        """When a read takes place, unless it says otherwise: at the latest message's time.

        A time that hasn't come is taken for a mistake, unless all messages have one.
        """
        if not self._by_time:
            return datetime.now(UTC)
        passed = bisect_right(self._by_time, time() + _CLOCK_SKEW, key=itemgetter(0))
        return self.messages[self._by_time[passed - 1][1]].time

    def only_user(self) -> str | None:
        return only_user(self.speakers)

    def person(self, message: Message) -> str:
        """Who speaks, whatever the case of the name. A user with no name is the only one."""
        is_unnamed = message.role == "user" and not message.name
        return folded((is_unnamed and self.only_user()) or message.speaker)

    def meets(self, message: Message, where: Conditions) -> bool:
        names = {self.person(message), folded(message.speaker)}
        return (
            (where.session is None or message.session in where.session)
            and (where.role is None or message.role in where.role)
            and (where.speaker is None or not names.isdisjoint(map(folded, where.speaker)))
            and where.allows_metadata(message.metadata)
        )

    def is_to_people(self, message: Message) -> bool:
        """Whether another named user has spoken lately, in any session. It looks back only, so
        single and bulk adds agree."""
        lately = filter(None, map(self.messages.get, range(message.key - _LATELY, message.key)))
        others = (each.name for each in lately if each.role == "user" and each.name)
        return any(folded(name) != folded(message.name or name) for name in others)

    def append(self, messages: Sequence[Message]) -> list[Message]:
        """Add those whose ids are new, and return them with their keys."""
        new = [replace(m, key=self._last_keys.new(Message)) for m in _unseen(self, messages)]
        for message in new:
            self.add_message(message)
        return new

    def add_message(self, message: Message) -> None:
        key = message.key
        self.put_message(message)
        self.key_of[message.id], self.passages_of[key] = key, []
        if message.name or not message.kind:
            self.speakers[message.speaker, message.role] += 1
        if not message.kind:  # what is remembered must not come between a question and its reply
            if last := self.last_of.get(thread(message)):
                self.before[key], self.after[last] = last, key
            self.last_of[thread(message)] = key
        insort(self._by_time, (message.time.timestamp(), key))

    def put_message(self, message: Message) -> None:
        """Before its content or calls change, remove its passages: their keywords are found
        from the old text."""
        self.messages[message.key] = message
        if message.tool_calls:
            self._with_calls[message.key] = indexed_text(message)
        self._changes.touched[Message].add(message.key)

    def remove_message(self, key: int) -> None:
        """It leaves a tombstone. Its semantics must be gone."""
        self.remove_passages(key)
        episode = self.episodes[self.episode_of[key]]
        self.put_episode(replace(episode, messages=tuple(k for k in episode.messages if k != key)))
        message = self.messages.pop(key)
        self._with_calls.pop(key, None)
        del self.key_of[message.id], self.passages_of[key], self.episode_of[key]
        if message.name or not message.kind:
            who = message.speaker, message.role
            _set(self.speakers, who, self.speakers[who] - 1 or None)
        before, after = self.before.pop(key, None), self.after.pop(key, None)
        if after:
            _set(self.before, after, before)
        elif not message.kind:
            _set(self.last_of, thread(message), before)
        if before:
            _set(self.after, before, after)
        del self._by_time[bisect_left(self._by_time, (message.time.timestamp(), key))]
        self._changes.touched[Message].add(key)
        self.add_tombstone(Tombstone(key, message.id, len(message.content)))

    def add_tombstone(self, tombstone: Tombstone) -> None:
        self.tombstones[tombstone.key] = self.forgotten[tombstone.id] = tombstone
        self._changes.touched[Tombstone].add(tombstone.key)

    def add_passages(self, passages: Sequence[Passage], vectors: Vectors) -> None:
        said = keywords_of_each(self.quote(passage.span) for passage in passages)
        for passage, own in zip(passages, said, strict=True):
            self.passages[passage.key] = passage
            self.passages_of[passage.span.message].append(passage.key)
            self.keywords.add(passage.key, own)
        self._changes.touched[Passage].update(keys := [passage.key for passage in passages])
        self.vectors.put(keys, vectors)

    def remove_passages(self, message: int) -> None:
        self._changes.removes = True
        for key in self.passages_of[message]:
            self.keywords.remove(key, keywords(self.quote(self.passages.pop(key).span)))
            self.vectors.remove(key)
            self._changes.touched[Passage].add(key)
        self.passages_of[message] = []

    def put_episode(self, episode: Episode) -> None:
        """An episode with no messages is removed."""
        _set(self.episodes, episode.key, episode if episode.messages else None)
        self.episode_of.update(dict.fromkeys(episode.messages, episode.key))
        self._changes.touched[Episode].add(episode.key)

    def touch_episode(self, message: int) -> None:
        """Have the summary of the message's episode written again."""
        self._changes.touched[Episode].add(self.episode_of[message])


def _unseen(log: MessageLog, messages: Sequence[Message]) -> list[Message]:
    new: dict[str, Message] = {}
    for message in messages:
        if message.id in log.forgotten:
            is_same = len(message.content) == log.forgotten[message.id].length
            other = None if is_same else "other text"
        else:
            key = log.key_of.get(message.id)
            first = log.messages[key] if key else new.setdefault(message.id, message)
            other = _difference(first, message)
        if other:
            raise InputError(
                f"The id {message.id!r} was given to a message with {other}. To keep that one "
                "and add the rest of a chat file, give --unsure skip."
            )
    return list(new.values())


def _difference(stored: Message, given: Message) -> str | None:
    """Forgotten words can't be compared."""
    if blank(given.content, stored.erased) != without_recalled(stored.content):
        return "other text"
    if given.tool_calls != stored.tool_calls and not (
        GAP in repr(stored.tool_calls) and given.call_ids == stored.call_ids
    ):
        return "other text in its tool calls"
    if given.role != stored.role:
        return "another role"
    return "another speaker" if given.speaker != stored.speaker else None


def _set(links: dict[Any, Any], key: Any, value: Any) -> None:
    if value is None:
        del links[key]
    else:
        links[key] = value
