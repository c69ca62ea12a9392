"""The two lower levels: messages in the order said, their passages, and their episodes."""

import json
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from time import time
from typing import Any, get_args

import numpy as np

from xmem.calls import indexed_text
from xmem.errors import InputError
from xmem.nodes import Branch, Episode, Message, Passage, Role, Span, Tombstone
from xmem.pasted import without_recalled
from xmem.storage.columns import Columns
from xmem.text import GAP, blank, keywords, one_line
from xmem.tree.by_key import KeyMap, homes, marked, put_or_delete
from xmem.tree.changes import Changes, LastKeys
from xmem.tree.keywords import KeywordIndex
from xmem.tree.order import Runs, Thread, Threads
from xmem.tree.table import SPAN, Column, Table
from xmem.tree.vectors import VectorIndex, Vectors
from xmem.where import Conditions

UNNAMED = "User"
_CLOCK_SKEW = 86400
_LATELY = 6

# A name stands as its hash, so no list of names outlives a forgotten one.
SPEAKER = Column(("name", "role"), lambda name, role: hash(name or role.capitalize()), np.int64)
SESSION = Column(("session",), hash, np.int64)
ROLE = Column(("role",), hash, np.int64)
TIME = Column(("time",), datetime.timestamp, np.float64, -np.inf)
DAY = Column(("time",), datetime.toordinal)
_USER = Column(
    ("name", "role"),
    lambda name, role: hash(folded(name)) if name and role == "user" else 0,
    np.int64,
)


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


def gap(first: Message, second: Message) -> float:
    """In seconds."""
    return abs(first.time.timestamp() - second.time.timestamp())


class MessageLog:
    """A map that follows from the nodes is made at its first use. So a change looks it up before it
    touches the nodes, or it would be made from a state that is half changed.
    """

    def __init__(self, changes: Changes, last_keys: LastKeys) -> None:
        self._changes, self._last_keys = changes, last_keys
        self.messages, self.passages = Table(Message, changes), Table(Passage, changes)
        self.episodes = Table(Episode, changes)
        self.tombstones: dict[int, Tombstone] = {}
        self.forgotten: dict[str, Tombstone] = {}  # by id
        self.branches: dict[int, Branch] = {}
        self.vectors, self.keywords = VectorIndex(), KeywordIndex()  # of the passages
        self._with_calls: dict[int, str] = {}  # kept, as each passage of a long call reads it

    def load(self, messages: Columns, passages: Columns, episodes: Columns) -> None:
        self.messages.load(messages)
        self.passages.load(passages)
        self.episodes.load(episodes)
        self.vectors = VectorIndex(passages.keys, passages.take_vectors())
        self.keywords = KeywordIndex(passages.keys, *passages.take_keywords())

    @cached_property
    def key_of(self) -> dict[str, int]:
        """By id."""
        keys, ids = self.messages.mapped(str.__str__, "id")
        return dict(zip(ids, keys.tolist(), strict=True))

    @cached_property
    def speakers(self) -> Counter[tuple[str, str]]:
        """By name and role, in the order in which they first spoke."""
        keys, who = self.messages.mapped(_who, "name", "role", "kind")
        return Counter(filter(None, map(who.__getitem__, np.argsort(keys, kind="stable").tolist())))

    @cached_property
    def passages_of(self) -> Runs:
        return Runs(self.passages)

    @cached_property
    def episode_of(self) -> KeyMap:
        return homes(*self.episodes.mapped(tuple, "messages"))

    @cached_property
    def _threads(self) -> Threads:
        return Threads(self.messages)

    @property
    def before(self) -> KeyMap:
        return self._threads.before

    @property
    def after(self) -> KeyMap:
        return self._threads.after

    @property
    def last_of(self) -> dict[Thread, int]:
        return self._threads.last_of

    def text(self, message: int) -> str:
        """What spans count into."""
        if message not in self._with_calls and self.messages.field(message, "tool_calls"):
            self._with_calls[message] = indexed_text(self.messages[message])
        return self._with_calls.get(message) or self.messages.field(message, "content")

    def quote(self, span: Span) -> str:
        return self.text(span.message)[span.start : span.end]

    def passage_text(self, passage: int) -> str:
        return self.quote(Span(*self.passages.array(SPAN)[passage].tolist()))

    def message_of(self, passage: int) -> Message:
        return self.messages[self.passages.array(SPAN).item(passage, 0)]

    def passages_in(self, span: Span) -> range:
        own, spans = self.passages_of[span.message], self.passages.array(SPAN)
        first = bisect_right(own, span.start, key=lambda key: spans.item(key, 2))
        return own[first : bisect_left(own, span.end, key=lambda key: spans.item(key, 1))]

    def has_forgotten(self, id: str) -> bool:
        """Whether all or some of the text of the message with this id was forgotten."""
        key = self.key_of.get(id)
        return bool(self.messages[key].erased) if key else id in self.forgotten

    def latest(self) -> Message | None:
        return self.messages.get(self._latest)

    def now(self) -> datetime:
        """When a read takes place, unless it says otherwise: at the latest message's time.

        A time that hasn't come is taken for a mistake, unless all messages have one.
        """
        if not (latest := self.latest()):
            return datetime.now(UTC)
        if latest.time.timestamp() <= (limit := time() + _CLOCK_SKEW):
            return latest.time
        times = self.messages.array(TIME)
        return self.messages.get(
            _last_highest(np.where(times <= limit, times, -np.inf)), latest
        ).time

    def only_user(self) -> str | None:
        return only_user(self.speakers)

    def person(self, message: Message) -> str:
        """Who speaks, whatever the case of the name. A user with no name is the only one."""
        is_unnamed = message.role == "user" and not message.name
        return folded((is_unnamed and self.only_user()) or message.speaker)

    def meeting(self, where: Conditions) -> np.ndarray:
        """By key, whether a message meets the conditions."""
        found = self.messages.array(TIME) > -np.inf
        names = None if where.speaker is None else self._spellings(where.speaker)
        for column, allowed in ((SESSION, where.session), (ROLE, where.role), (SPEAKER, names)):
            if allowed is not None:
                found &= np.isin(self.messages.array(column), list(map(hash, allowed)))
        for entry in _entries(where.metadata):
            found &= marked(self._by_metadata.get(entry, ()), len(found))
        return found

    def is_to_people(self, message: Message) -> bool:
        """Whether another named user has spoken lately, in any session. It looks back only, so
        single and bulk adds agree."""
        users, lately = (
            self.messages.array(_USER),
            slice(max(message.key - _LATELY, 0), message.key),
        )
        return bool(message.name and {*users[lately].tolist()} - {0, hash(folded(message.name))})

    def append(self, messages: Sequence[Message]) -> list[Message]:
        """Add those whose ids are new, and return them with their keys."""
        new = [replace(m, key=self._last_keys.new(Message)) for m in _unseen(self, messages)]
        for message in new:
            self.add_message(message)
        return new

    def add_message(self, message: Message) -> None:
        self.key_of[message.id] = message.key
        if who := _who(message.name, message.role, message.kind):
            self.speakers[who] += 1
        if not message.kind:  # what is remembered must not come between a question and its reply
            self._threads.append(message)
        if "_by_metadata" in vars(self):
            for entry in _entries(message.metadata):
                self._by_metadata.setdefault(entry, []).append(message.key)
        self._unmake("_latest")
        self.messages[message.key] = message

    def put_message(self, message: Message) -> None:
        """Before its content or calls change, remove its passages: their keywords are found
        from the old text."""
        self._unmake("_by_metadata")
        self._with_calls.pop(message.key, None)
        self.messages[message.key] = message

    def remove_message(self, key: int) -> None:
        """It leaves a tombstone. Its semantics must be gone."""
        message, episode = self.messages[key], self.episodes[self.episode_of[key]]
        self.remove_passages(key)
        self.put_episode(replace(episode, messages=tuple(k for k in episode.messages if k != key)))
        self.drop_message(key)
        self.add_tombstone(Tombstone(key, message.id, len(message.content)))

    def drop_message(self, key: int) -> None:
        """Only the message itself, whatever still names it."""
        message = self.messages[key]
        del self.key_of[message.id]
        self.episode_of.pop(key, None)
        if who := _who(message.name, message.role, message.kind):
            put_or_delete(self.speakers, who, self.speakers[who] - 1 or None)
        if not message.kind:
            self._threads.remove(message)
        self._unmake("_latest", "_by_metadata")
        self._with_calls.pop(key, None)
        self._changes.removes = True
        del self.messages[key]

    def restore_message(self, message: Message) -> None:
        """Put one back that was removed, among later ones."""
        self._unmake("key_of", "speakers", "_threads", "_latest")
        self._changes.removes = True
        self.put_message(message)

    def add_tombstone(self, tombstone: Tombstone) -> None:
        self.tombstones[tombstone.key] = self.forgotten[tombstone.id] = tombstone
        self._changes.touched[Tombstone].add(tombstone.key)

    def add_passages(self, passages: Sequence[Passage], vectors: Vectors) -> None:
        for passage in passages:
            self.passages_of.add(passage.span.message, passage.key)
            self.keywords.add(passage.key, keywords(self.quote(passage.span)))
            self.passages[passage.key] = passage
        self.vectors.put([passage.key for passage in passages], vectors)

    def remove_passages(self, message: int) -> None:
        self._changes.removes = True
        for key in self.passages_of.pop(message):
            self.keywords.remove(key, keywords(self.quote(self.passages.pop(key).span)))
            self.vectors.remove(key)

    def put_episode(self, episode: Episode) -> None:
        """An episode with no messages is removed."""
        self.episode_of.put(episode.messages, episode.key)
        put_or_delete(self.episodes, episode.key, episode if episode.messages else None)

    def touch_episode(self, message: int) -> None:
        """Have the summary of the message's episode written again."""
        if (key := self.episode_of[message]) not in self._changes.touched[Episode]:
            self.episodes[key] = self.episodes[key]

    @cached_property
    def _latest(self) -> int:
        return _last_highest(self.messages.array(TIME))

    @cached_property
    def _by_metadata(self) -> dict[int, list[int]]:
        found: dict[int, list[int]] = {}
        for key in self.messages.having("metadata"):
            for entry in _entries(self.messages.field(key, "metadata")):
                found.setdefault(entry, []).append(key)
        return found

    def _spellings(self, names: Iterable[str]) -> set[str]:
        """How these people's messages name them. A user with no name is the only one."""
        wanted = set(map(folded, names))
        known = [*(name for name, _ in self.speakers), *map(str.capitalize, get_args(Role))]
        unnamed = {UNNAMED} if folded(self.only_user() or "") in wanted else set()
        return {name for name in known if folded(name) in wanted} | unnamed

    def _unmake(self, *maps: str) -> None:
        for name in maps:
            vars(self).pop(name, None)


def _who(name: str | None, role: str, kind: str | None) -> tuple[str, str] | None:
    return (name or role.capitalize(), role) if name or not kind else None


def _last_highest(times: np.ndarray) -> int:
    """The key, or 0 if there is none."""
    key = len(times) - 1 - int(times[::-1].argmax())
    return key if times[key] > -np.inf else 0


def _entries(metadata: Mapping[str, Any]) -> list[int]:
    """A hash of each key with its value. As in JSON, 1.0 is 1 and true is not."""
    values = (int(v) if isinstance(v, float) and v.is_integer() else v for v in metadata.values())
    return [hash(json.dumps(each, sort_keys=True)) for each in zip(metadata, values, strict=True)]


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
