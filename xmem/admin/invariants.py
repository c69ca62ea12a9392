"""The invariants of a space's nodes. An import and a check both hold them to these."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from xmem.hierarchy.consolidation import replay
from xmem.nodes import Branch, Category, Episode, Message, Semantic, Span, Theme, Tombstone
from xmem.tree.order import Thread, thread
from xmem.tree.tree import Nodes, Tree

Faults = Iterator[tuple[Any, str]]
"""Each node that is at fault, and why. No cause holds any of a user's text."""


def of_primary(nodes: Nodes) -> Faults:
    ids = Counter(each.id for kind in (Message, Tombstone) for each in nodes[kind].values())
    for message in nodes[Message].values():
        if ids[message.id] > 1 or message.key in nodes[Tombstone]:
            yield message, "its id or key is used twice"
        bounds = [0, *(at for each in message.erased for at in each), len(message.content)]
        if bounds != sorted(bounds) or any(
            message.content[start:end].strip("\n") for start, end in message.erased
        ):
            yield message, "what it lists as erased is not blank"
        if not all(0 < key < message.key for key in message.corrects):
            yield message, "a correction must be later than what it corrects"
    keys = {(each.session, each.name): each.key for each in nodes[Branch].values()}
    for branch in nodes[Branch].values():
        if keys.get((branch.session, branch.parent), 0) >= branch.key:
            yield branch, "a branch must be later than its parent"


def of_derived(nodes: Nodes) -> Faults:
    yield from of_episodes(nodes)
    stating = Counter(row.span.message for row in nodes[Semantic].values())
    for row in nodes[Semantic].values():
        yield from ((row, cause) for cause in _of_semantic(row, nodes))
    for message in nodes[Message].values():
        if message.kind and stating[message.key] != 1:
            yield message, "what is remembered must have exactly one semantic"
    themed = Counter(key for each in nodes[Theme].values() for key in each.semantics)
    for theme in nodes[Theme].values():
        if not all(key in nodes[Semantic] and themed[key] == 1 for key in theme.semantics):
            yield theme, "it names a semantic that isn't there, or is in another theme"
        elif not theme.semantics:
            yield theme, "it has no semantics"


def of_episodes(nodes: Nodes) -> Faults:
    messages = nodes[Message]
    homes = Counter(key for each in nodes[Episode].values() for key in each.messages)
    threads: dict[Thread, list[int]] = defaultdict(list)
    for key in sorted(messages):
        if homes[key] != 1:
            yield messages[key], "a message must be in exactly one episode"
        if not messages[key].kind:
            threads[thread(messages[key])].append(key)
    steps = {step for keys in threads.values() for step in pairwise(keys)}
    for episode in nodes[Episode].values():
        if not all(key in messages and homes[key] == 1 for key in episode.messages):
            yield episode, "it names a message that isn't there, or is in another episode"
        elif not steps.issuperset(pairwise(episode.messages)):
            yield episode, "its messages don't follow each other in one session and branch"
        elif not episode.messages:
            yield episode, "it has no messages"


def of_status(tree: Tree) -> Faults:
    """For a tree whose nodes have none of the other faults. It may change one that has these."""
    stored, now = dict(tree.semantics), tree.log.now()
    for row in stored.values():
        if tree.semantics.is_listed(row.key, now) != (row.key in tree.themes.theme_of):
            yield row, "a semantic is in a theme if it is current, and only then"
    tree.changes.to_replay.update(stored)
    replay(tree)
    for row in stored.values():
        if tree.semantics[row.key] != row:
            yield row, "its status or its marks don't follow from its links"


def are_words(spans: Sequence[Span], messages: Mapping[int, Message]) -> bool:
    return all(
        key in messages and 0 <= start <= end <= len(messages[key].content)
        for key, start, end in spans
    )


def _of_semantic(row: Semantic, nodes: Nodes) -> Iterator[str]:
    messages, semantics = nodes[Message], nodes[Semantic]
    if not are_words(row.spans, messages):
        yield "it cites words that aren't there"
    elif row.valid_from != messages[row.span.message].time:
        yield "it doesn't have the time of its message"
    earlier = [*filter(None, [row.same_as]), *(link.earlier for link in row.links)]
    if not all(key in semantics for key in (*earlier, row.superseded_by or row.key)):
        yield "it names a semantic that isn't there"
    elif any(semantics[key].order >= row.order for key in earlier):
        yield "it can be linked only to what was said before it"
    elif row.same_as and semantics[row.same_as].same_as:
        yield "same_as must name a first wording"
    if not all(key in nodes[Category] for key in (row.category, row.marks.category) if key):
        yield "it names a category that isn't there"
