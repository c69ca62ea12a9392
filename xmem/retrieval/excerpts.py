"""The sentences of a long passage that bear on a query."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from xmem.nodes import Span
from xmem.text import keywords, sentences
from xmem.tree.memo import until_removal
from xmem.tree.tree import Tree

# Fewer characters are a heading or a bullet's number, and need the sentence that follows.
_LEAST_CHARS = 40
_RUN_ON = 200  # characters
_WHOLE = re.compile(r".+", re.DOTALL)
_PART = re.compile(r"\S.{60,}?[,;，；](?= \D|[^ -~])(?=.{30})|\S.*", re.DOTALL)


class _Sentence(NamedTuple):
    span: Span
    terms: frozenset[str]


def excerpt(
    tree: Tree, passage: int, terms: Sequence[str], chars: int, fact: Span | None = None
) -> Span:
    """The best sentence, grown by those beside it while it stays within `chars`.

    A sentence scores the idf of the query's terms in it. A term counts less the more sentences
    have it, as it is then the passage's topic. Where none has a term, the `fact` tells.
    """
    own = _sentences(tree, passage)
    holders = Counter(term for each in own for term in each.terms.intersection(terms))
    worth = {term: tree.log.keywords.idf(term) / count**0.5 for term, count in holders.items()}
    scores = np.array([sum(worth[term] for term in each.terms & worth.keys()) for each in own])
    if fact:
        scores = scores + (scores.max() / 2 or 1) * np.array([e.span.overlaps(fact) for e in own])

    def run(first: int, last: int) -> Span:
        return own[first].span._replace(end=own[last].span.end)

    first = last = int(scores.argmax())
    while True:
        # What follows a match tends to answer it, so that comes first among equals.
        sides = [(scores[last + 1], first, last + 1)] if last + 1 < len(own) else []
        sides += [(scores[first - 1], first - 1, last)] if first else []
        limit = chars if _size(run(first, last)) >= _LEAST_CHARS else np.inf
        fitting = [side for side in sides if _size(run(*side[1:])) <= limit]
        if not fitting:
            return run(first, last)
        _, first, last = max(fitting)


def _size(span: Span) -> int:
    return span.end - span.start


@until_removal
def _sentences(tree: Tree, passage: int) -> list[_Sentence]:
    """One that runs on is cut at its commas."""
    message, start, _ = span = tree.log.passages[passage].span
    said = tree.log.quote(span)
    parts = (
        part.span()
        for first, end in sentences(said)
        for part in (_PART if end - first > _RUN_ON else _WHOLE).finditer(said, first, end)
    )
    return [
        _Sentence(Span(message, start + first, start + end), frozenset(keywords(said[first:end])))
        for first, end in list(parts) or [(0, len(said))]
    ]
