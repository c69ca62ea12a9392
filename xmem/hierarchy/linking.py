"""Finding the statements that another may bear on, and having each pair judged."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import compress
from typing import NamedTuple, Protocol

import numpy as np

from xmem.curation.guards import Relation, Statement
from xmem.curation.relations import Pair
from xmem.hierarchy.corrections import declared_ended
from xmem.nodes import Link, Semantic
from xmem.progress import track
from xmem.settings import CurationSettings
from xmem.text import terms
from xmem.tree.tree import Tree
from xmem.tree.vectors import TIE, top_k


class Judge(Protocol):
    """Tells how the later statement of each pair bears on the earlier.

    It gives one of "update", "paraphrase", "exception" and "unrelated" for each pair, or
    "maybe_update" where it is unsure. Then both stay current, and are recalled together.
    """

    def __call__(self, pairs: Sequence[Pair], /) -> Sequence[Relation]: ...


Near = Iterator[tuple[int, dict[int, float]]]
"""Statements, each with its cosines to those that it may bear on, the nearest first."""
_Links = list[tuple[int, Link]]

_UNRELATED_KINDS = ("procedure", "summary")
_PAIRS_PER_CALL = 10_000  # the more, the fewer statements are parsed twice
_RARE = 12


class Relations(NamedTuple):
    """By new statement: the others that are `near` it, and the `links` that it brings."""

    near: dict[int, tuple[int, ...]]
    links: dict[int, _Links]
    is_complete: bool
    """Every kind of relation was looked for."""


def relate(
    tree: Tree, statements: Sequence[int], judge: Judge | None, settings: CurationSettings
) -> Relations:
    """Have the judge compare each statement with its nearest, in batches."""
    near: dict[int, tuple[int, ...]] = {}

    def noted() -> Near:
        everything = np.ones(len(tree.semantics), bool)
        for key, others in nearest(tree, statements, everything, settings.neighbours):
            near[key] = tuple(others)
            yield key, others

    links: dict[int, _Links] = {}
    if judge and (settings.supersede or settings.consolidate):
        links = find_links(tree, noted(), judge, settings)
    else:
        deque(noted(), 0)  # the themes need the neighbours, even if no judge does
    for key in statements:
        if ended := declared_ended(tree, tree.semantics[key]):  # first, as a pair keeps one link
            links[key] = [*((key, Link("update", each)) for each in ended), *links.get(key, ())]
    return Relations(near, links, bool(judge) and settings.supersede and settings.consolidate)


def find_links(
    tree: Tree, near: Near, judge: Judge, settings: CurationSettings
) -> dict[int, _Links]:
    """By key the links that it brings, each with the later statement that is to hold it."""
    found: dict[int, _Links] = {}
    wanted = {"update", "maybe_update"} if settings.supersede else set()
    wanted |= {"paraphrase", "exception"} if settings.consolidate else set()
    batch: list[tuple[int, Semantic, Semantic, Pair]] = []
    judged: set[Statement] = set()
    first: dict[int, int] = {}
    successors: dict[int, int] = {}
    said = cache(partial(_statement, tree))

    def flush() -> None:
        relations = judge([pair for *_, pair in batch]) if batch else []
        proposed: dict[int, _Links] = defaultdict(list)
        for (key, earlier, later, _), relation in zip(batch, relations, strict=True):
            if relation != "unrelated" and relation in wanted and _may(earlier, later, relation):
                proposed[key].append((later.key, Link(relation, earlier.key)))
        for key, links in proposed.items():
            found[key] = _anchored(tree, key, links, first, judge)
            found[key][:0] = _with_latest(tree, key, links, successors, judge)  # the first stays
        batch.clear()
        judged.clear()

    for key, others in near:
        own = [(key, *each) for each in _pairs(tree, key, others, said)]
        # A judge may weigh the pairs of one later statement against each other.
        later = {pair.later for *_, pair in own}
        if len(batch) >= _PAIRS_PER_CALL or not judged.isdisjoint(later):
            flush()
        batch += own
        judged |= later
    flush()
    return found


def _anchored(tree: Tree, key: int, links: _Links, first: dict[int, int], judge: Judge) -> _Links:
    """Keep a paraphrase of a later wording only if it is one of the first too, or chains drift.

    `first` collects the first wordings of the new keys, which have no links in the tree yet.
    """

    def earliest(keys: Iterable[int]) -> int:
        return min(keys, key=lambda each: tree.semantics[each].order)

    def first_of(other: int) -> int:
        return first.get(other) or earliest([other, *_repeated(tree.semantics[other].links)])

    own = [link for later, link in links if later == key]
    anchors = {other: first_of(other) for other in _repeated(own)}
    for anchor in sorted({*anchors.values()} - {link.earlier for link in own}):
        for *_, pair in _pairs(tree, key, _cosines(tree, key, [anchor])):
            if judge([pair])[0] == "paraphrase":
                own.append(Link("paraphrase", anchor))
    same = _repeated(own)
    own = [link for link in own if link.earlier not in anchors or anchors[link.earlier] in same]
    first[key] = earliest([key, *_repeated(own)])
    return [(key, link) for link in own] + [each for each in links if each[0] != key]


def _with_latest(
    tree: Tree, key: int, links: _Links, successors: dict[int, int], judge: Judge
) -> _Links:
    """In a long series of values the nearest are old ones. So a statement that bears on one of
    those is also compared with the one that has followed it.

    `successors` collects the updates by the new keys, which have no links in the tree yet.
    """
    graph, own = tree.semantics, {link.earlier: link for later, link in links if later == key}

    def latest(other: int) -> int:
        passed = []
        while later := successors.get(other) or graph[other].superseded_by:
            # One that was just retracted is gone, though its mark stays until the replay.
            if later not in graph or graph[later].order >= graph[key].order:
                break
            passed.append(other)
            other = later
        successors.update(dict.fromkeys(passed, other))
        return other

    ends = {
        latest(other)
        for other, link in own.items()
        if link.relation != "exception" and latest(other) != other
    }
    ends -= {other for other, link in own.items() if link.relation != "maybe_update"}
    new = [
        Link("update", earlier.key)
        for earlier, later, pair in _pairs(tree, key, _cosines(tree, key, sorted(ends)))
        if _may(earlier, later, "update") and judge([pair])[0] == "update"
    ]
    for link in (*own.values(), *new):
        if link.relation == "update":
            successors.setdefault(link.earlier, key)
    return [(key, link) for link in new]


def _repeated(links: Iterable[Link]) -> list[int]:
    return [link.earlier for link in links if link.relation == "paraphrase"]


def nearest(tree: Tree, keys: Sequence[int], among: np.ndarray, count: int) -> Near:
    """A key is compared with the rows of the semantic index that `among` marks, and with the keys
    before it. So many keys at once get what they would have got one at a time.
    """
    index, seen = tree.semantics.vectors, among.copy()
    seen[index.rows(keys)] = False
    shortlists = index.shortlists(keys, among, count)
    for key, (rows, cosines) in zip(track(keys, "Comparing statements"), shortlists, strict=True):
        close = cosines >= tree.scale.unrelated
        others, cosines = index.keys[rows[close]], _rounded(cosines[close])
        # Ties go to the latest added.
        best = top_k(cosines + TIE * others / (others.max(initial=0) + 1), count)
        near = dict(zip(others[best].tolist(), cosines[best].tolist(), strict=True))
        sharing = [other for other in _sharing(tree, key, seen)[: count // 2] if other not in near]
        yield key, near | _cosines(tree, key, sharing)
        seen[index.rows([key])] = True


def _cosines(tree: Tree, key: int, others: list[int]) -> dict[int, float]:
    vectors = tree.semantics.vectors.vectors([key, *others])
    return dict(zip(others, _rounded(vectors[1:] @ vectors[0]).tolist(), strict=True))


def _rounded(cosines: np.ndarray) -> np.ndarray:
    return np.rint(cosines.astype(np.float64) / TIE) * TIE


def _sharing(tree: Tree, key: int, among: np.ndarray) -> list[int]:
    """Those that share the rarest terms with a statement. News often shares only a name."""
    scores: dict[int, float] = defaultdict(float)
    for term in sorted(set(terms(tree.semantics[key].text))):
        # Not BM25, whose counts would include the statements that come later in a bulk add.
        first = tree.semantics.keywords.holders(term, _RARE + 1)
        holders = list(compress(first, among[tree.semantics.vectors.rows(first)]))
        for other in holders if len(holders) <= _RARE else ():
            scores[other] += 1 / len(holders)
    return sorted(scores, key=lambda other: (-scores[other], -other))


def _pairs(
    tree: Tree, key: int, near: dict[int, float], said: Callable[[int], Statement] | None = None
) -> Iterator[tuple[Semantic, Semantic, Pair]]:
    said = said or partial(_statement, tree)
    for other, cosine in near.items():
        earlier, later = sorted((tree.semantics[key], tree.semantics[other]), key=lambda s: s.order)
        is_exempt = earlier.kind in _UNRELATED_KINDS or later.kind in _UNRELATED_KINDS
        if not (is_exempt or any(map(earlier.span.overlaps, later.spans))):
            sides = said(earlier.key), said(later.key)
            yield earlier, later, Pair(*sides, tree.scale.closeness(cosine))


def _statement(tree: Tree, key: int) -> Statement:
    row, log = tree.semantics[key], tree.log
    message, asked = log.messages[row.span.message], row.question
    # An LLM may draw several facts from one sentence, or one from several.
    beside = tree.semantics.by_message[message.key] if tree.counts["facts_kept"] else ()
    is_part = row.also or sum(tree.semantics[each].span.overlaps(row.span) for each in beside) > 1
    speaker, said = log.person(message), log.quote(row.span)
    if is_part or message.kind or row.label == "correction":
        said, asked = _in_first_person(said if message.kind else row.text, speaker), None
    return Statement(
        speaker,
        said,
        message.time.date(),
        is_reply=bool(asked and asked.message != message.key),
        lead=log.quote(asked) if asked else "",
        label=row.label,
        is_to_people=log.is_to_people(message),
    )


def _in_first_person(text: str, name: str) -> str:
    """The judge is given no names of speakers, so "Ana has moved" must read as Ana's own words."""
    own = re.compile(rf"^{re.escape(name)}: |\b{re.escape(name)}(['’]s)?\b", re.IGNORECASE)
    return own.sub(lambda named: "" if ":" in named[0] else "my" if named[1] else "I", text)


def _may(earlier: Semantic, later: Semantic, relation: Relation) -> bool:
    """What no judge can override. Another's words bear on nothing, and a passing state neither
    ends nor repeats what lasts."""
    if "not_own" in (earlier.label, later.label):
        return False
    if relation in ("update", "maybe_update"):
        return later.kind != "state" or earlier.kind == "state"
    return relation == "exception" or (earlier.kind == "state") == (later.kind == "state")
