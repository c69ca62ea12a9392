"""Telling when a piece of evidence would be the third to say much the same.

Cosines can't: "bought pears" and "bought figs" lie closer than two ways of praising tea.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

from xmem.hierarchy.statements import substance
from xmem.text import STOP_WORDS

if TYPE_CHECKING:
    from xmem.retrieval.context import Evidence

_REMARK_WORDS = 14
_CROWD = 10
_WORDS_BEFORE = 3
_CONTRARY = re.compile(
    r"n['’]t\b|\b(?:not|no|except|unless|stopped|quit|anymore|(?:hate|dislike)[sd]?)\b", re.I
)


@dataclass(frozen=True)
class Repeats:
    """`wanted` are the query's terms."""

    wanted: frozenset[str]
    refrains: frozenset[str]

    def crowd_out(self, piece: "Evidence", kept: Sequence["Evidence"]) -> bool:
        twins = [old for old in kept if self._is_twin(piece, old)]
        # A number, or a term of the query, may be just what sets it apart.
        new = piece.terms.difference(*(twin.terms for twin in twins))
        return len(twins) >= 2 and not any(t in self.wanted or t[0].isdigit() for t in new)

    def _is_twin(self, piece: "Evidence", old: "Evidence") -> bool:
        """A twin has all of the piece's terms, or is a short remark on a refrain, as it is."""
        if bool(_CONTRARY.search(piece.text)) != bool(_CONTRARY.search(old.text)):
            return False
        on_refrain = all(_is_remark(s.text) and s.terms & self.refrains for s in (piece, old))
        has_terms = bool(piece.terms) and piece.terms <= old.terms and not piece.asked
        return piece.item.speaker == old.item.speaker and (on_refrain or has_terms)


def refrains(texts: Iterable[str], wanted: Collection[str]) -> frozenset[str]:
    """The things that a crowd of short remarks keeps coming back to, besides names and the query.

    A list keeps its frame and changes the thing, and a crowd keeps the thing and changes the word
    before it: "love tea", "drink tea".
    """
    leading, uses = defaultdict(set), Counter[str]()
    for remark in filter(_is_remark, texts):
        for before, word in pairwise(remark.split()):
            for term in substance(word) if word.islower() else ():
                uses[term] += 1
                if before not in STOP_WORDS and not before.endswith("ly"):
                    leading[term].add(before)
    found = {
        term
        for term, count in uses.items()
        if count >= _CROWD / 2 and len(leading[term]) >= _WORDS_BEFORE and term not in wanted
    }
    return frozenset(found if sum(uses[term] for term in found) >= _CROWD else ())


def _is_remark(text: str) -> bool:
    return text.count(" ") < _REMARK_WORDS
