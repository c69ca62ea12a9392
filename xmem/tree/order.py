"""The order of messages in their threads, and of passages in their messages."""

from functools import cached_property

import numpy as np

from xmem.nodes import Message, Passage
from xmem.tree.by_key import KeyMap, put_or_delete
from xmem.tree.table import SPAN, Column, Table

Thread = tuple[str | None, str | None]
"""A session and a branch."""
_THREAD = Column(("session", "branch", "kind"), lambda *at: 0 if at[2] else hash(at), np.int64)


def thread(message: Message) -> Thread:
    return message.session, message.branch


class Runs:
    """By message, the keys of its passages, which are consecutive. It may have none."""

    def __init__(self, passages: Table[Passage]) -> None:
        keys = np.flatnonzero(of := passages.array(SPAN)[:, 0])
        first, last = (
            keys[np.diff(of[keys], prepend=0) != 0],
            keys[np.diff(of[keys], append=0) != 0],
        )
        self.first, self.last = KeyMap(of[first], first), KeyMap(of[last], last)

    def __getitem__(self, message: int) -> range:
        return range(self.first.get(message, 1), self.last.get(message, 0) + 1)

    def add(self, message: int, passage: int) -> None:
        self.first[message], self.last[message] = self.first.get(message, passage), passage

    def pop(self, message: int) -> range:
        if keys := self[message]:
            del self.first[message], self.last[message]
        return keys


class Threads:
    """The messages that were said, each linked to its neighbours in its session and branch."""

    def __init__(self, messages: Table[Message]) -> None:
        threads = messages.array(_THREAD)
        said = np.flatnonzero(threads)
        said = said[np.argsort(threads[said], kind="stable")]
        goes_on = np.diff(threads[said]) == 0
        self.before = KeyMap(said[1:][goes_on], said[:-1][goes_on])
        self.after = KeyMap(said[:-1][goes_on], said[1:][goes_on])
        self._messages, self._ends = messages, said[self.after.at(said) == 0]

    @cached_property
    def last_of(self) -> dict[Thread, int]:
        field = self._messages.field
        return {(field(k, "session"), field(k, "branch")): k for k in sorted(self._ends.tolist())}

    def append(self, message: Message) -> None:
        if last := self.last_of.get(thread(message)):
            self.before[message.key], self.after[last] = last, message.key
        self.last_of[thread(message)] = message.key

    def remove(self, message: Message) -> None:
        last_of = self.last_of
        before, after = self.before.pop(message.key, None), self.after.pop(message.key, None)
        if after:
            put_or_delete(self.before, after, before)
        else:
            put_or_delete(last_of, thread(message), before)
        if before:
            put_or_delete(self.after, before, after)
