"""Which passage follows which in a talk, and which passage each statement lies in."""

from typing import NamedTuple

import numpy as np

from xmem.nodes import Episode, Message, Passage, Semantic, Span
from xmem.tree.by_key import marked, with_room
from xmem.tree.changes import Changes
from xmem.tree.message_log import SPEAKER, TIME, MessageLog
from xmem.tree.semantic_graph import SemanticGraph
from xmem.tree.table import SPAN

# People answer a text the next morning.
_REPLY_SECONDS = 16 * 3600
_BURST_SECONDS = 5 * 60
_FRAGMENT_CHARS = 100
_MOST_BEHIND = 10_000


class Arrays(NamedTuple):
    """By the key of a passage, and the last two by that of a semantic. 0 stands for none."""

    before: np.ndarray
    after: np.ndarray
    goes_on: np.ndarray
    """It was said in one go with the passage before."""
    siblings: np.ndarray
    """How many passages its message has."""
    home: np.ndarray
    """The passage in which a statement starts."""
    end: np.ndarray


class Positions:
    """They are worked out when a read needs them, and after an add only around what is new."""

    def __init__(self, log: MessageLog, semantics: SemanticGraph) -> None:
        self._log, self._semantics = log, semantics
        self._arrays: Arrays | None = None
        self._behind: set[int] = set()  # messages

    def note(self, changes: Changes) -> None:
        if changes.removes or len(self._behind) > _MOST_BEHIND:
            self._arrays = None
        if self._arrays is None:
            return self._behind.clear()
        log, touched = self._log, changes.touched
        episodes = filter(None, map(log.episodes.get, touched[Episode]))
        self._behind.update(touched[Message], *(each.messages for each in episodes))
        for kind, table in ((Passage, log.passages), (Semantic, self._semantics)):
            new = touched[kind] - changes.former[kind].keys()
            self._behind.update(table.array(SPAN)[list(new), 0].tolist())

    @property
    def arrays(self) -> Arrays:
        if self._arrays is None or self._behind:
            old, self._arrays = self._arrays, None  # so that Ctrl-C leaves none half made
            self._arrays = self._updated(old)
            self._behind.clear()
        return self._arrays

    def _updated(self, old: Arrays | None) -> Arrays:
        log = self._log
        passages, rows = log.passages.array(SPAN), self._semantics.array(SPAN)
        due = log.messages.array(TIME) > -np.inf
        if old:
            # A message's neighbours link to it.
            keys = np.array(list(self._behind))
            due &= marked([*keys, *log.before.at(keys), *log.after.at(keys)], len(due))
        empty = [np.zeros(0, kind) for kind in ("i4", "i4", bool, "i4", "i4", "i4")]
        sizes = [len(passages)] * 4 + [len(rows)] * 2
        made = Arrays(*(with_room(a, n)[:n] for a, n in zip(old or empty, sizes, strict=True)))
        self._link(made, np.flatnonzero(due[passages[:, 0]]))
        self._place(made, due)
        return made

    def _link(self, made: Arrays, keys: np.ndarray) -> None:
        first, last = self._log.passages_of.first.at, self._log.passages_of.last.at
        own = self._log.passages.array(SPAN)[keys, 0]
        made.before[keys], made.after[keys], made.goes_on[keys] = keys - 1, keys + 1, True
        made.siblings[keys] = last(own) - first(own) + 1
        messages = own[keys == first(own)]
        earlier, later = self._log.before.at(messages), self._log.after.at(messages)
        follows, goes_on = self._follows(earlier, messages)
        made.before[first(messages)] = before = last(earlier) * follows
        made.goes_on[first(messages)] = goes_on & (before > 0)
        made.after[last(messages)] = first(later) * self._follows(messages, later)[0]

    def _follows(self, earlier: np.ndarray, later: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Whether each pair is of one talk, and whether it was said in one go.

        One speaker's notes, whole sentences with no reply near, don't explain each other.
        """
        times, speakers = self._log.messages.array(TIME), self._log.messages.array(SPEAKER)
        with np.errstate(invalid="ignore"):  # the key 0 has no time
            pause = np.abs(times[later] - times[earlier])
        is_same = speakers[earlier] == speakers[later]
        follows, goes_on = pause <= _REPLY_SECONDS, is_same & (pause <= _BURST_SECONDS)
        if len(doubt := np.flatnonzero(follows & is_same)):
            pairs = np.stack([earlier[doubt], later[doubt]])
            follows[doubt] = self._in_dialogue(pairs).any(axis=0)
            for at in np.flatnonzero(goes_on & ~follows).tolist():
                follows[at] = any(self.is_fragment(each.item(at)) for each in (earlier, later))
        return follows, goes_on

    def _in_dialogue(self, messages: np.ndarray) -> np.ndarray:
        """Whether each one's episode has more than one speaker."""
        log, speakers = self._log, self._log.messages.array(SPEAKER)
        episodes = log.episode_of.at(np.arange(len(speakers)))
        any_one = np.zeros(episodes.max() + 1, speakers.dtype)
        any_one[episodes] = speakers
        return marked(episodes[speakers != any_one[episodes]], len(any_one))[episodes[messages]]

    def is_fragment(self, message: int) -> bool:
        """A few words, not written as a sentence."""
        said = self._log.messages.field(message, "content")
        if len(said) > _FRAGMENT_CHARS or said.rstrip().endswith((".", "!", "。")):
            return False
        return not self._log.messages.field(message, "tool_calls")

    def _place(self, made: Arrays, due: np.ndarray) -> None:
        log, spans = self._log, self._semantics.array(SPAN)
        rows = np.flatnonzero(due[spans[:, 0]])
        made.home[rows] = made.end[rows] = last = log.passages_of.last.at(spans[rows, 0])
        for row in rows[made.siblings[last] > 1].tolist():
            if inside := log.passages_in(Span(*spans[row].tolist())):
                made.home[row], made.end[row] = inside[0], inside[-1]
