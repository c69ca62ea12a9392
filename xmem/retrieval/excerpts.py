"""The sentences of long passages that bear on a query."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from xmem.nodes import Span
from xmem.text import Range, keywords, sentences
from xmem.tree.memo import until_removal
from xmem.tree.tree import Tree

EXCERPT_CHARS = 220
# Fewer characters are a heading or a bullet's number, and need the sentence that follows.
_LEAST_CHARS = 60
# Up to a comma that lies in no number, and leaves more than a few words.
_PART = re.compile(rf"\S.{{{_LEAST_CHARS},}}?[,;，；](?= \D|[^ -~])(?=.{{30}})|\S.*", re.DOTALL)
_OF_PASSAGE = 0.3
_OF_FACT = 1.0


class Excerpt(NamedTuple):
    """A sentence or a few short ones. Those of one passage don't overlap."""

    passage: int
    span: Span
    terms: frozenset[str]


def best_excerpts(
    tree: Tree, passages: Mapping[int, float], terms: Sequence[str], facts: Collection[Span] = ()
) -> list[Excerpt]:
    """Of passages with their scores, best first. Those that hold one of the `facts` gain.

    An excerpt scores the idf of the query's terms in it. A term counts less the more excerpts have
    it, as it is then their common topic, and not what is asked about.
    """
    found = [each for key in passages for each in _excerpts(tree, key)]
    holders = Counter(term for each in found for term in each.terms.intersection(terms))
    worth = {term: tree.log.keywords.idf(term) / count**0.5 for term, count in holders.items()}
    match = np.array([sum(worth[term] for term in each.terms & worth.keys()) for each in found])
    scores = match / (match.std() or 1) + [
        _OF_PASSAGE * passages[each.passage] + _OF_FACT * any(map(each.span.overlaps, facts))
        for each in found
    ]
    return [found[at] for at in np.argsort(-scores.round(6), kind="stable")]


@until_removal
def _excerpts(tree: Tree, passage: int) -> list[Excerpt]:
    message, start, _ = span = tree.log.passages[passage].span
    said = tree.log.quote(span)
    runs: list[Range] = []
    for first, end in _sentences(said):
        if runs and _goes_on(said, runs[-1], (first, end)):
            first = runs.pop()[0]
        runs.append((first, end))
    return [
        Excerpt(passage, Span(message, start + a, start + b), frozenset(keywords(said[a:b])))
        for a, b in runs or [(0, len(said))]
    ]


def _goes_on(said: str, run: Range, sentence: Range) -> bool:
    is_same_line = "\n" not in said[run[1] : sentence[0]]
    fits = sentence[1] - run[0] <= EXCERPT_CHARS
    return run[1] - run[0] < _LEAST_CHARS or (is_same_line and fits)


def _sentences(said: str) -> Iterator[Range]:
    """One that runs on is cut at its commas."""
    for first, end in sentences(said):
        if end - first > EXCERPT_CHARS:
            yield from (part.span() for part in _PART.finditer(said, first, end))
        else:
            yield first, end
