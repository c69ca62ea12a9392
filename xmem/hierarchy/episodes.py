"""Cutting the stream into episodes. A cut looks back only, so single and bulk adds agree."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from xmem.english.wording import substance
from xmem.nodes import Episode, Message
from xmem.settings import EpisodeSettings
from xmem.tree.message_log import gap
from xmem.tree.tree import Tree

# Fewer terms than this can't tell a topic.
_TOPIC_TERMS = 3
_LOOK_BACK = 16
# A message starts a new topic if it is less close than `_SHIFT` to all of the episode, or less
# close by `_DIP` than the episode's own messages are to each other.
_SHIFT = 0.4
_DIP = 0.3
_MESSAGES_BEFORE_A_SHIFT = 3


def segment(tree: Tree, messages: Iterable[Message], settings: EpisodeSettings) -> None:
    """Put each message in an episode, which ends at a pause, at its full size or with its topic."""
    for message in messages:
        place(tree, message, settings)


def preceding(tree: Tree, message: Message, settings: EpisodeSettings) -> Message | None:
    """The message just before in the same session and branch, unless a pause lies between."""
    if message.key not in tree.log.before:
        return None
    previous = tree.log.messages[tree.log.before[message.key]]
    return previous if gap(previous, message) <= settings.pause_minutes * 60 else None


def place(tree: Tree, message: Message, settings: EpisodeSettings, key: int | None = None) -> None:
    """Add a message to the open episode of its session and branch, or start one, under `key`."""
    previous = preceding(tree, message, settings)
    episode = tree.log.episodes[tree.log.episode_of[previous.key]] if previous else None
    if episode and episode.reading is None and not _ends_before(tree, episode, message, settings):
        tree.log.put_episode(replace(episode, messages=(*episode.messages, message.key)))
    else:
        key = key or tree.last_keys.new(Episode)
        sitting = episode.sitting if episode else key
        # What is remembered counts as read, so that no LLM rewords it.
        reading = message.key if message.kind else None
        tree.log.put_episode(Episode(key, (message.key,), sitting, reading=reading))


def _ends_before(tree: Tree, episode: Episode, message: Message, settings: EpisodeSettings) -> bool:
    if len(episode.messages) >= settings.max_messages:
        return True
    last = tree.log.messages[episode.messages[-1]]
    is_reply = message.role == "tool" or (
        last.speaker != message.speaker and last.content.rstrip().endswith("?")
    )
    if len(episode.messages) < _MESSAGES_BEFORE_A_SHIFT or is_reply:
        return False
    earlier = [key for each in episode.messages for key in tree.log.passages_of[each]]
    if not earlier or len(substance(message.content[:500])) < _TOPIC_TERMS:
        return False
    vectors = tree.log.vectors.vectors(
        [*earlier[-_LOOK_BACK:], tree.log.passages_of[message.key][0]]
    )
    # Each passage's link is its cosine to the nearest one before it.
    *links, link = [(vectors[:at] @ vectors[at]).max() for at in range(1, len(vectors))]
    scale = tree.scale
    dips = links and link < np.median(links) - _DIP * (scale.related - scale.unrelated)
    return bool(dips or link < scale.cosine(_SHIFT))
