"""How much a question asks for: one thing, a list, or an overview.

A logistic model tells it from the words and their parts of speech, so it needs no encoder.
experiments/training/breadth.py fits it.
"""

import json
from functools import cache
from importlib.resources import files
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from xmem.english.phrases import is_name, noun_phrases, tagged, tokens
from xmem.text import STOP_WORDS, word_set

BREADTHS = ("one", "list", "broad")

_READ_CHARS = 400
_OPENING = 5
_SUBJECTS = ("i", "we", "you", "he", "she", "they")
# These name the overview that is asked for, or all of the conversation, and so no topic.
_OF_OVERVIEWS = word_set(
    """summary overview recap rundown timeline profile picture story history background life person
    conversation conversations chat chats discussions topics themes things facts details everything
    anything information memory"""
)


class Breadth(NamedTuple):
    """The probability of each."""

    one: float
    list: float
    broad: float


def breadth(question: str) -> Breadth:
    """The features make a vector of unit length, so that wordiness alone decides nothing."""
    weights, bias = _model()
    found = features(question)
    total = np.sum([weights[each] for each in found if each in weights], axis=0)
    odds = np.exp(total / len(found) ** 0.5 + np.array(bias))
    return Breadth(*(odds / odds.sum()).tolist())


def topic(question: str) -> list[str]:
    """The nouns of a broad question, less those that only ask for an overview."""
    found = noun_phrases(question[:_READ_CHARS])
    nouns = (word for phrase in found for word in phrase.words[phrase.first_noun :])
    # The lexicon takes the verb of "Sum it up" for a noun.
    verb = next(iter(tokens(question[:_READ_CHARS].lower())), "")
    left_out = _OF_OVERVIEWS | ({verb} if verb and not is_name(verb) else set())
    return [word for word in nouns if word.lower() not in left_out]


def features(question: str) -> list[str]:
    """Words, pairs of words and of shapes, and the shapes that it opens with."""
    said = [each for each in tokens(question[:_READ_CHARS]) if each[0].isalnum()]
    shapes = ["^", *map(_shape, said, tagged(said)), "$"]
    lower = ["^", *(word.lower() for word in said), "$"]
    found = [word for word, shape in zip(lower[1:-1], shapes[1:], strict=False) if shape != "NAME"]
    for row in (shapes, [s if s == "NAME" else w for w, s in zip(lower, shapes, strict=True)]):
        found += map(" ".join, pairwise(row))
    found += map(" ".join, zip(shapes, shapes[1:], shapes[2:], strict=False))
    found += (" ".join(shapes[:end]) for end in range(4, _OPENING + 2))
    return list(dict.fromkeys(found))


def _shape(word: str, tag: str) -> str:
    """A function word itself, and else its part of speech."""
    lower = word.lower()
    if lower in _SUBJECTS or (tag == "NN" and word.istitle()):
        return "NAME"
    if lower in STOP_WORDS and tag != "PRP$":
        return lower
    is_plural = tag == "NN" and lower.endswith("s") and not lower.endswith(("ss", "us", "is"))
    return "NNS" if is_plural else tag


@cache
def _model() -> tuple[dict[str, list[float]], list[float]]:
    """The weights by feature, and the bias, in the order of `BREADTHS`."""
    stored = json.loads((files(__package__) / "breadth.json").read_bytes())
    return stored["weights"], stored["bias"]
