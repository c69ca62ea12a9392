"""Where a passage stands: in its talk, its episode and its day, and which facts lie in it."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from xmem.nodes import NO_MARKS, Message, Semantic, Span
from xmem.text import PASSAGE_CHARS
from xmem.tree.memo import until_change
from xmem.tree.message_log import gap
from xmem.tree.tree import Tree

# People answer a text the next morning.
_REPLY_SECONDS = 16 * 3600
_BURST_SECONDS = 5 * 60
_FRAGMENT_CHARS = 100
_FEW_ROWS = 16
_START = attrgetter("span.start")


class Position(NamedTuple):
    span: Span
    key: int
    size: int
    before: int
    """The passage just before in the same talk, or 0."""
    goes_on: bool
    """It was said in one go with that passage."""
    speaker: str
    is_users: bool
    episode: int
    day: tuple[str | None, date]
    rows: list[int]
    """The wordings that start in it."""
    is_plain: bool
    """No fact in it has a link, a mark, an end or another wording, so each simply holds."""


@until_change
def position(tree: Tree, key: int) -> Position:
    span = tree.log.passages[key].span
    message = tree.log.messages[span.message]
    before, goes_on = key - 1, True  # a message's passages have consecutive keys
    if key == tree.log.passages_of[span.message][0]:
        before, goes_on = _link(tree, message)
    rows, is_plain = [], True
    for row in rows_in(tree, span):
        if span.start <= row.span.start:
            rows.append(row.key)
        is_bound = (
            row.links
            or row.same_as
            or row.superseded_by
            or tree.semantics.later.get(row.key)
            or row.key in tree.semantics.later_wordings
        )
        is_marked = row.marks is not NO_MARKS and row.marks != NO_MARKS
        if is_bound or is_marked or row.valid_to or row.lapses:
            is_plain = False
    size, day = span.end - span.start, (message.session, message.time.date())
    episode = tree.log.episode_of[span.message]
    who = message.speaker, message.role == "user"
    return Position(span, key, size, before, goes_on, *who, episode, day, rows, is_plain)


@until_change
def after(tree: Tree, key: int) -> int:
    """The passage just after in the same talk, or 0."""
    message = tree.log.passages[key].span.message
    if key != tree.log.passages_of[message][-1]:
        return key + 1
    later = tree.log.passages_of.get(tree.log.after.get(message, 0))
    return later[0] if later and position(tree, later[0]).before else 0


def rows_in(tree: Tree, span: Span) -> list[Semantic]:
    """The wordings that overlap a span, by key."""
    message, start, end = span
    keys = tree.semantics.by_message[message]
    if len(keys) > _FEW_ROWS:  # a long message has thousands
        ordered, longest = _by_start(tree, message)
        first, last = (bisect_left(ordered, at, key=_START) for at in (start - longest, end))
        keys = sorted(row.key for row in ordered[first:last])
    return [row for key in keys if (row := tree.semantics[key]).span.overlaps(span)]


def is_fragment(message: Message) -> bool:
    """A few words, not written as a sentence."""
    said = message.content
    is_brief = len(said) <= _FRAGMENT_CHARS and not message.tool_calls
    return is_brief and not said.rstrip().endswith((".", "!", "。"))


def _link(tree: Tree, message: Message) -> tuple[int, bool]:
    """One speaker's notes, whole sentences with no reply near, don't explain each other."""
    last = tree.log.messages.get(tree.log.before.get(message.key, 0))
    if (
        not last
        or not tree.log.passages_of[last.key]
        or (pause := gap(last, message)) > _REPLY_SECONDS
    ):
        return 0, False
    before = tree.log.passages_of[last.key][-1]
    if last.speaker != message.speaker:
        return before, False
    goes_on = pause <= _BURST_SECONDS
    is_linked = (
        (goes_on and (is_fragment(last) or is_fragment(message)))
        or _is_dialogue(tree, tree.log.episode_of[last.key])
        or _is_dialogue(tree, tree.log.episode_of[message.key])
    )
    return (before, goes_on) if is_linked else (0, False)


@until_change
def _is_dialogue(tree: Tree, episode: int) -> bool:
    return len({tree.log.messages[key].speaker for key in tree.log.episodes[episode].messages}) > 1


@until_change
def _by_start(tree: Tree, message: int) -> tuple[list[Semantic], int]:
    """A message's wordings, and the length of the longest."""
    rows = sorted((tree.semantics[key] for key in tree.semantics.by_message[message]), key=_START)
    return rows, max(row.span.end - row.span.start for row in rows)


_BURST_MESSAGES = 12
_FRAGMENTS_BESIDE = 2


@dataclass(frozen=True)
class Turns:
    """`of` gives each passage's turn. `before` and `after` give each turn's neighbours, or -1."""

    passages: list[int]
    positions: list[Position]
    of: np.ndarray
    before: np.ndarray
    after: np.ndarray

    def __len__(self) -> int:
        return len(self.before)


def beside(tree: Tree, hits: set[int]) -> set[int]:
    """The passage on each side of each hit."""
    return {step(tree, key) for step in (_before, after) for key in hits} - {0}


def around(tree: Tree, hits: Iterable[int], chars: int) -> set[int]:
    """On each side of each hit, the passages that start within `chars`."""
    found, least = set(), chars // _BURST_MESSAGES
    for hit in hits:
        for step in (_before, after):
            key, passed = hit, 0
            while passed <= chars and (key := step(tree, key)):
                found.add(key)
                passed += max(position(tree, key).size, least)
    return found


def burst(tree: Tree, passage: int) -> list[int]:
    """If the passage is a fragment, those that its speaker sent just before and after it."""

    def is_of_fragment(key: int) -> bool:
        return bool(key) and is_fragment(tree.log.message_of(key))

    found = []
    for step in (_before, after) if is_of_fragment(passage) else ():
        key = passage
        for _ in range(_FRAGMENTS_BESIDE):
            last, key = key, step(tree, key)
            if not (is_of_fragment(key) and position(tree, key if step is after else last).goes_on):
                break
            found.append(key)
    return found


def in_turns(tree: Tree, passages: set[int]) -> Turns:
    positions = sorted([position(tree, key) for key in passages])
    turn_of: dict[int, int] = {}
    before: list[int] = []
    sizes: list[int] = []
    for at in positions:
        turn = turn_of.get(at.before, -1)
        if turn >= 0 and at.goes_on and sizes[turn] + at.size <= PASSAGE_CHARS:
            sizes[turn] += at.size
            turn_of[at.key] = turn
        else:
            turn_of[at.key] = len(before)
            before.append(turn)
            sizes.append(at.size)
    following = np.full(len(before) + 1, -1)
    following[before] = np.arange(len(before))
    of = np.array(list(turn_of.values()))
    return Turns(list(turn_of), positions, of, np.array(before), following[:-1])


def _before(tree: Tree, passage: int) -> int:
    return position(tree, passage).before
