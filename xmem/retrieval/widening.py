"""The scopes that a read looks in: the filter as it was asked for, and then ever wider ones."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from xmem.errors import NotFoundError
from xmem.retrieval.features import find_candidates
from xmem.retrieval.filters import FilteredTree, InPrompt
from xmem.retrieval.parts import ReadParts
from xmem.retrieval.query import ParsedQuery, Trees, latest
from xmem.retrieval.ranking import rank
from xmem.retrieval.request import AUTO, ReadRequest
from xmem.tree.categories import classify_query

# A guessed category is given up if the best match lies this far ahead of all that is in it.
_WRONG_GUESS = 3.0


class Scope(NamedTuple):
    """Each space through one filter. `category` is the one asked for, or that "auto" chose."""

    views: list[FilteredTree]
    category: str | None
    is_widened: bool


def scopes(
    trees: Trees,
    request: ReadRequest,
    query: ParsedQuery,
    parts: ReadParts,
    given: InPrompt | None = None,
) -> Iterator[Scope]:
    """Take the next only if the last held too little. Empty spaces give none."""
    names = [each.name for tree in trees.values() for each in tree.categories.values()]
    is_guessed = request.category == AUTO and AUTO not in names
    if not is_guessed and request.category not in (None, *names):
        known = ", ".join(dict.fromkeys(names)) or "none"
        raise NotFoundError(f"No category is named {request.category!r}. This memory has: {known}.")
    if not (filled := {prefix: tree for prefix, tree in trees.items() if tree.log.passages}):
        return
    if is_guessed:
        guesses = (
            classify_query(tree, parts.embedder, request.query, parts.settings.curation)
            for tree in trees.values()
        )
        request = replace(request, category=next(filter(None, guesses), None))
    now, given = latest(trees), given or InPrompt()
    asked, *wider = (
        [
            FilteredTree(tree, prefix, each, request.now or max(now, tree.log.now()), given)
            for prefix, tree in filled.items()
        ]
        for each in (request, *request.wider(is_guessed))
    )
    if not (is_guessed and request.category and wider and _misses(asked, wider[0], query, parts)):
        yield Scope(asked, request.category, False)
    yield from (Scope(views, request.category, True) for views in wider)


def _misses(
    narrow: list[FilteredTree], wide: list[FilteredTree], query: ParsedQuery, parts: ReadParts
) -> bool:
    settings, scores = parts.settings.ranking, []
    for inner, outer in zip(narrow, wide, strict=True):
        found = find_candidates(outer, query, settings.pool, for_passages=True)
        ranking = rank(outer, query, found, parts.ranker, settings)
        scores += [(score, inner.sees_passage(key)) for key, score in ranking.passages.items()]
    best = max(scores, default=(0.0, False))[0]
    return not any(is_inside and best - score <= _WRONG_GUESS for score, is_inside in scores)
