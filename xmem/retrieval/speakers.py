"""Which speakers a query names, also where the chat knows them by a handle or a nickname."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import islice
from typing import get_args

from xmem.english.phrases import addresses, is_name
from xmem.english.questions import introduces
from xmem.nodes import Role
from xmem.text import terms, words
from xmem.tree.memo import until_removal
from xmem.tree.message_log import folded
from xmem.tree.tree import Tree

_LOOKED_AT = 40
_MOST_NAMES = 8
_WORD = re.compile(r"(\w+)(['’]s\b)?")
_LETTERS = re.compile(r"[^\W\d_]+")
_CAPITALISED = re.compile(r"\b[A-Z][a-z]{2,}\b")


@dataclass
class Speakers:
    """A tree's speakers, in the shapes that a query looks them up by."""

    count: int = 0
    names: set[str] = field(default_factory=set)
    by_word: dict[str, str] = field(default_factory=dict)
    """By the first word of the name."""
    starts: set[str] = field(default_factory=set)
    """The first letter of each name, and the first three."""
    assistants: set[str] = field(default_factory=set)
    spellings: dict[str, set[str]] = field(default_factory=dict)
    """By the name in one case."""


def speakers_of(tree: Tree) -> Speakers:
    """Until something is removed, speakers only come, and at the end."""
    known = _speakers_so_far(tree, None)
    for name, role in islice(reversed(tree.log.speakers), len(tree.log.speakers) - known.count):
        known.names.add(name)
        known.starts.update((name[:1], name[:3]))
        for word in words(name)[:1]:
            known.by_word[word] = max(name, known.by_word.get(word, name))
        if role == "assistant":
            known.assistants.add(name)
        known.spellings.setdefault(folded(name), set()).add(name)
        known.count += 1
    return known


@until_removal
def _speakers_so_far(_tree: Tree, _key: None) -> Speakers:
    return Speakers()


def named_speakers(tree: Tree, query: str) -> dict[str, str]:
    """The speakers, by the word of the query that names each."""
    known = speakers_of(tree)
    found = {word: known.by_word[word] for word in words(query) if word in known.by_word}
    for word in _CAPITALISED.findall(query)[:_MOST_NAMES]:
        if (word := word.lower()) not in found and (name := _called(tree, word, known.names)):
            found[word] = name
    return found


def proper(names: Collection[str]) -> set[str]:
    """Without those such as "user", which speakers with no name go by and are common words too."""
    return set(names).difference(get_args(Role))


def as_put_to(query: str, names: Collection[str]) -> str:
    """The query as one would put it to the speaker that it names.

    By vector, a name matches all that its bearer said or was told, which drowns out the topic.
    """

    def pronoun(found: re.Match[str]) -> str:
        return ("your" if found[2] else "you") if found[1].casefold() in names else found[0]

    return _WORD.sub(pronoun, query)


def _called(tree: Tree, word: str, speakers: set[str]) -> str | None:
    """Whose handle is "kate92", who says "I'm Kate", or, of two speakers, who is mostly meant when
    the name is said: it is then said to them, and not of someone else."""
    handles = [name for name in speakers if word in _LETTERS.findall(name.lower())]
    if len(handles) == 1:
        return handles[0]
    votes = Counter[str]()
    holders = [key for term in terms(word) for key in tree.log.keywords.holders(term, _LOOKED_AT)]
    for key in holders:
        is_introduced, is_addressed = _use_of_name(tree, (key, word))
        if is_introduced:
            votes[tree.log.message_of(key).speaker] += len(holders) + 1
        elif is_addressed and len(speakers) == 2:
            votes.update(speakers - {tree.log.message_of(key).speaker})
    least = max(2, 2 / 3 * votes.total(), len(holders) / 3)
    return next((name for name, count in votes.items() if count >= least), None)


@until_removal
def _use_of_name(tree: Tree, place: tuple[int, str]) -> tuple[bool, bool]:
    """Whether a passage's speaker goes by a word, and whether they call another so."""
    said, word = tree.log.passage_text(place[0]).lower(), place[1]
    return introduces(said, word), is_name(word) and addresses(said, word)
