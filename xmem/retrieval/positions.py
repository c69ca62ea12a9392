"""What stands around a passage: its neighbours in the talk, its turn, and the facts in it."""

from bisect import bisect_left
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from xmem.nodes import Semantic, Span
from xmem.text import PASSAGE_CHARS
from xmem.tree.by_key import marked
from xmem.tree.memo import until_change
from xmem.tree.table import SPAN
from xmem.tree.tree import Tree

_FEW_ROWS = 16
_START = attrgetter("span.start")
_BURST_MESSAGES = 12
_FRAGMENTS_BESIDE = 2


@dataclass(frozen=True)
class Turns:
    """Passages in the order said, with their `messages` and `sizes`.

    `of` gives each passage's turn. `before` and `after` give each turn's neighbours, or -1.
    """

    passages: np.ndarray
    messages: np.ndarray
    sizes: np.ndarray
    of: np.ndarray
    before: np.ndarray
    after: np.ndarray

    def __len__(self) -> int:
        return len(self.before)


def in_turns(tree: Tree, keys: np.ndarray) -> Turns:
    """A turn is what one speaker said in one go, up to the size of a passage."""
    positions, spans = tree.positions.arrays, tree.log.passages.array(SPAN)
    keys = keys[np.lexsort((keys, spans[keys, 0]))]
    (messages, starts, ends), place = spans[keys].T, np.zeros(len(spans), np.int32)
    place[keys] = np.arange(len(keys)) + 1
    before, sizes = place[positions.before[keys]] - 1, ends - starts
    opener, totals = list(range(len(keys))), sizes.tolist()
    joining = np.flatnonzero((before >= 0) & positions.goes_on[keys])
    for at, last in zip(joining.tolist(), before[joining].tolist(), strict=True):
        if totals[opener[last]] + totals[at] <= PASSAGE_CHARS:
            opener[at] = opener[last]
            totals[opener[at]] += totals[at]
    openers, of = np.unique(opener, return_inverse=True)
    earlier = np.append(of, -1)[before[openers]]
    later = np.full(len(openers) + 1, -1)
    later[earlier] = np.arange(len(openers))
    return Turns(keys, messages, sizes, of, earlier, later[:-1])


def around(tree: Tree, hits: np.ndarray, chars: int) -> np.ndarray:
    """On each side of each hit, the passages that start within `chars`. A key may repeat."""
    positions, spans = tree.positions.arrays, tree.log.passages.array(SPAN)
    found = []
    for step in (positions.before, positions.after):
        keys, passed = hits, np.zeros(len(hits), int)
        while len(keys):
            found.append(keys := step[keys])
            passed += np.maximum(spans[keys, 2] - spans[keys, 1], chars // _BURST_MESSAGES)
            goes_on = (keys > 0) & (passed <= chars)
            keys, passed = keys[goes_on], passed[goes_on]
    return (keys := np.concatenate([hits[:0], *found]))[keys > 0]


def burst(tree: Tree, passage: int) -> list[int]:
    """If the passage is a fragment, those that its speaker sent just before and after it."""
    positions, spans = tree.positions.arrays, tree.log.passages.array(SPAN)

    def is_of_fragment(key: int) -> bool:
        return bool(key) and tree.positions.is_fragment(spans.item(key, 0))

    if not is_of_fragment(passage):
        return []
    found = []
    for step in (positions.before, positions.after):
        key = passage
        for _ in range(_FRAGMENTS_BESIDE):
            last, key = key, step.item(key)
            if not (
                is_of_fragment(key) and positions.goes_on[key if step is positions.after else last]
            ):
                break
            found.append(key)
    return found


def holding(tree: Tree, rows: np.ndarray) -> np.ndarray:
    """By key, whether a passage holds some of a wording that `rows` marks."""
    positions = tree.positions.arrays
    homes, ends = positions.home[rows], positions.end[rows]
    found = marked(homes, len(positions.before))
    for at in np.flatnonzero(ends > homes).tolist():
        found[homes[at] : ends[at] + 1] = True
    return found


def rows_in(tree: Tree, span: Span) -> list[Semantic]:
    """The wordings that overlap a span, by key."""
    message, start, end = span
    keys = tree.semantics.by_message[message]
    if len(keys) > _FEW_ROWS:  # a long message has thousands
        ordered, longest = _by_start(tree, message)
        first, last = (bisect_left(ordered, at, key=_START) for at in (start - longest, end))
        keys = sorted(row.key for row in ordered[first:last])
    return [row for key in keys if (row := tree.semantics[key]).span.overlaps(span)]


@until_change
def _by_start(tree: Tree, message: int) -> tuple[list[Semantic], int]:
    """A message's wordings, and the length of the longest."""
    rows = sorted((tree.semantics[key] for key in tree.semantics.by_message[message]), key=_START)
    return rows, max(row.span.end - row.span.start for row in rows)
