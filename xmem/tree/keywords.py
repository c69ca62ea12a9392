"""A BM25 index that takes adds and deletes one at a time."""

import math
from array import array
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby, islice

import numpy as np

from xmem.text import keyword_id
from xmem.tree.by_key import Groups, Keys, with_room
from xmem.tree.vectors import top_k

K1 = 1.2
B = 0.75


def idf(holders: int, total: int) -> float:
    return math.log(1 + (total - holders + 0.5) / (holders + 0.5))


class _Postings(Groups):
    """By a term's id, a key for each time that it occurs."""

    def _listed(self, keys: np.ndarray) -> "array[int]":
        return array("i", keys.astype(np.intc).tobytes())


class KeywordIndex:
    """Lucene's BM25: idf * tf / (tf + K1 * (1 - B + B * length / mean length)) for each term.

    It starts with these `keys`, of which each has so many of the term `ids`, one after another.
    """

    def __init__(self, keys: Keys = (), ids: Keys = (), lengths: Keys = ()) -> None:
        keys, lengths = np.asarray(keys, np.int32), np.asarray(lengths, int)
        self._unsorted = ids, keys, lengths
        self._count, self._total_length = len(keys), len(ids)
        self._lengths = np.zeros(keys.max(initial=0) + 1, np.int32)
        self._lengths[keys] = lengths
        self._firsts = np.zeros(0, int)  # counted with the postings
        self._counted: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def add(self, key: int, terms: Sequence[str]) -> None:
        self.add_ids(key, list(map(keyword_id, terms)))

    def add_ids(self, key: int, ids: Sequence[int]) -> None:
        postings = self._postings
        self._lengths, self._firsts = (with_room(c, key + 1) for c in (self._lengths, self._firsts))
        for term in ids:
            if not (posting := postings[term]) or key < posting[0]:
                self._firsts[posting[:1]] -= 1
                self._firsts[key] += 1
            postings.add(term, key)
        self._lengths[key] = len(ids)
        self._count += 1
        self._total_length += len(ids)
        self._counted.clear()

    def remove(self, key: int, terms: Sequence[str]) -> None:
        """`terms` are those that the key was added with."""
        postings = self._postings
        for term in set(map(keyword_id, terms)):
            was_first = key in postings[term][:1]
            postings.discard(term, key)
            if was_first:
                self._firsts[postings[term][:1]] += 1
        self._count -= 1
        self._total_length -= self._lengths.item(key)
        self._lengths[key] = self._firsts[key] = 0
        self._counted.clear()

    def count(self, term: str) -> int:
        """How many keys hold a term."""
        return len(self._held(term)[0])

    def idf(self, term: str) -> float:
        return idf(self.count(term), self._count)

    def firsts(self, keys: Keys) -> np.ndarray:
        """How many terms each key is the first to hold."""
        _ = self._postings
        return self._firsts[keys]

    def holders(self, term: str, most: int | None = None) -> list[int]:
        """The first keys that hold a term."""
        if most is None:
            return self._held(term)[0].tolist()
        keys = (key for key, _ in groupby(self._postings[keyword_id(term)]))
        return list(islice(filter(self._lengths.item, keys), most))

    def scores(self, terms: Sequence[str], keys: Keys) -> np.ndarray:
        """What each term (row) gives to each key (column)."""
        keys = np.asarray(keys, np.intc)
        scores = np.zeros((len(terms), len(keys)))
        for row, (holders, worth) in enumerate(map(self._held, terms)):
            if len(holders):
                at = holders[:-1].searchsorted(keys)
                scores[row] = worth[at] * (holders[at] == keys)
        return scores

    def shares(self, terms: Sequence[str], keys: Keys) -> np.ndarray:
        """`scores`, as shares of the most that the known terms could give together."""
        most = sum(idf(count, self._count) for count in map(self.count, terms) if count)
        return self.scores(terms, keys) / (most or 1)

    def search(self, terms: Sequence[str], k: int, among: np.ndarray | None = None) -> np.ndarray:
        """Up to k keys that hold any of the terms, best first. `among` marks those that may."""
        totals = np.zeros(len(self._lengths))
        for holders, worth in map(self._held, terms):
            totals[holders] += worth
        keys = np.flatnonzero(totals > 0)
        keys = keys if among is None else keys[among[keys]]
        return keys[top_k(totals[keys], k)]

    @cached_property
    def _postings(self) -> _Postings:
        ids, keys, lengths = vars(self).pop("_unsorted")
        postings = _Postings(ids, np.repeat(keys, lengths))
        self._firsts = np.bincount(postings.leading(), minlength=len(self._lengths))
        return postings

    def _held(self, term: str) -> tuple[np.ndarray, np.ndarray]:
        """The keys that hold a term, and what it gives to each. They are kept until a change."""
        if found := self._counted.get(number := keyword_id(term)):
            return found
        # A copy, as an array can't grow while a view of it lives.
        if not len(posting := np.array(self._postings[number], np.intc)):
            return posting, np.zeros(0)
        # A later stemmer may not give all the terms that a removed key was stored with.
        posting = posting[self._lengths[posting] > 0]
        starts = np.flatnonzero(np.diff(posting, prepend=-1))
        keys, counts = posting[starts], np.diff(starts, append=len(posting))
        relative = self._lengths[keys] * (self._count / max(self._total_length, 1))
        found = keys, idf(len(keys), self._count) * counts / (counts + K1 * (1 - B + B * relative))
        self._counted[number] = found
        return found
