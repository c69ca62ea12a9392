"""When the LLM reads which episodes, within its share of calls.

No reply has a say in this. So the calls of one add are independent of each other, and a bulk add
plans the calls that single adds would have made.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from xmem.nodes import Episode, Message
from xmem.settings import EpisodeSettings
from xmem.tree.order import Thread, thread
from xmem.tree.tree import Tree

# Messages earn calls: 1/4 + 1/20 = 0.3 each. A call is made only once it has been earned.
MESSAGES_PER_READING = 4
MESSAGES_PER_LABELLING = 20
# Closed episodes wait for this many messages, so that there are boundaries to decide.
_ENOUGH = 12
_PACKED = 24
# A session is over once this many messages have gone to others.
_QUIET = 24


class Window(NamedTuple):
    """Adjacent closed episodes of one sitting, ready since the message `due` came."""

    due: int
    episodes: tuple[Episode, ...]

    @property
    def messages(self) -> list[int]:
        return [key for episode in self.episodes for key in episode.messages]


def plan(
    tree: Tree, added: Sequence[int], settings: EpisodeSettings, fill: Callable[[Message], float]
) -> list[list[Window]]:
    """The windows of each call. `fill` is the share of a prompt that a message takes."""

    def filled(window: Window) -> float:
        return sum(fill(tree.log.messages[key]) for key in window.messages)

    waiting = deque(sorted(_windows(tree, added[-1], settings, filled), key=lambda s: s.due))
    made = tree.counts["calls"] - tree.counts["label_calls"]
    calls: list[list[Window]] = []
    for earned, now in enumerate(added, tree.counts["messages"] + 1):
        while waiting and waiting[0].due <= now:
            if (made + len(calls) + 1) * MESSAGES_PER_READING > earned:
                break
            call = [waiting.popleft()]
            # Short sessions share a call, or they would fall ever further behind.
            while waiting and waiting[0].due <= now:
                grown = [*call, waiting[0]]
                if sum(len(s.messages) for s in grown) > _PACKED or sum(map(filled, grown)) > 1:
                    break
                call.append(waiting.popleft())
            calls.append(call)
    return calls


def _windows(
    tree: Tree, newest: int, settings: EpisodeSettings, filled: Callable[[Window], float]
) -> Iterator[Window]:
    unread = [episode for episode in tree.log.episodes.values() if episode.reading is None]
    runs: dict[Thread, tuple[Episode, ...]] = defaultdict(tuple)
    for episode in sorted(unread, key=lambda each: each.messages[0]):
        last = tree.log.messages[episode.messages[-1]]
        due = _closed_by(tree, last, newest, settings)
        if due is None:
            continue
        window = Window(due, (*runs[thread(last)], episode))
        following = tree.log.episodes[tree.log.episode_of[due]]
        goes_on = following.sitting == episode.sitting and following.reading is None
        if goes_on and len(window.messages) < _ENOUGH and filled(window) < 0.5:
            runs[thread(last)] = window.episodes
        else:
            runs[thread(last)] = ()
            yield window


def _closed_by(tree: Tree, last: Message, newest: int, settings: EpisodeSettings) -> int | None:
    """The first message to show that an episode is over: the next of its session, or another's."""
    following = tree.log.after.get(last.key)
    for key in range(last.key + 1, newest + 1):
        if key in tree.log.messages:
            gap = abs(tree.log.messages[key].time.timestamp() - last.time.timestamp())
            if key == following or gap > settings.pause_minutes * 60 or key - last.key >= _QUIET:
                return key
    return None
