"""Which statements a query means, where some no longer hold.

Statements that retired each other form a line. A hit on any counts for the one that is meant: the
current one, the one that held at the time named, the one before, or all. The others are shown,
marked, only if the query is plainly about them, since the judge can be wrong.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from itertools import chain

import numpy as np

from xmem.english import dates
from xmem.retrieval.filters import FilteredTree
from xmem.retrieval.query import ParsedQuery
from xmem.text import terms
from xmem.tree.by_key import marked
from xmem.tree.memo import until_change, until_removal
from xmem.tree.semantic_graph import MAY_END, SUPERSEDED_BY
from xmem.tree.tree import Tree

_PLAIN_TERMS = 2


@dataclass
class Verdict:
    """By canonical wording. `heirs` gives the hit whose score each takes. What is `outdated` is
    also `left_out` of the ranking, and is offered after the first context."""

    heirs: dict[int, int] = field(default_factory=dict)
    left_out: set[int] = field(default_factory=set)
    outdated: list[int] = field(default_factory=list)


def in_doubt(tree: Tree, rows: np.ndarray) -> np.ndarray:
    """Whether each may have ended, or may have ended another. The rest need no verdict."""
    graph = tree.semantics
    has_ended = graph.array(MAY_END)[rows] | (graph.array(SUPERSEDED_BY)[rows] > 0)
    return has_ended | _successors(tree, None)[graph.canonicals(rows)]


@until_change
def _successors(tree: Tree, _: None) -> np.ndarray:
    later = tree.semantics.array(SUPERSEDED_BY)
    return marked(tree.semantics.canonicals(later[later > 0]), len(later))


def judge(view: FilteredTree, query: ParsedQuery, hits: Iterable[int]) -> Verdict:
    """`hits` are canonical wordings, best first."""
    verdict, ends, lines = Verdict(), dict[int, int](), defaultdict(list)
    for key in hits:
        lines[_end_of_line(view, key, ends)].append(key)
    looks_back = query.periods or query.asks.former or query.asks.ever
    for last, found in lines.items():
        line = _line(view, last) if looks_back else [last]
        if found == line == [last] and view.holds(last):
            continue
        meant = _meant(view, query, line)
        if not meant and view.request.is_of_part:
            continue  # what followed lies outside the part that was asked for
        verdict.heirs |= {key: found[0] for key in meant if key != found[0]}
        for key in found:
            if key in meant:
                continue
            if own := _matched(view, query, [key]):
                own -= _matched(view, query, meant)
            if not _is_plain(view, query, key, own):
                verdict.left_out.add(key)
                is_hidden = view.status(key) in ("archived", "lapsed")
                if not is_hidden and (own or view.holds(key) or not meant):
                    verdict.outdated.append(key)
    return verdict


def _end_of_line(view: FilteredTree, key: int, ends: dict[int, int]) -> int:
    """`ends` keeps what is known, so that a long line is walked once."""
    path: set[int] = set()
    while key not in ends and key not in path and view.status(key) == "superseded":
        path.add(key)
        key = view.tree.semantics.canonical(view.tree.semantics[key].superseded_by or key)
    last = ends.get(key, key)
    ends.update(dict.fromkeys(path, last))
    return last


def _line(view: FilteredTree, last: int) -> list[int]:
    """From the latest back."""
    line = [last]
    for key in line:
        line += [each for each in _retired_by(view, key) if each != last]
    return line


def _retired_by(view: FilteredTree, key: int) -> list[int]:
    tree = view.tree
    earlier = {
        tree.semantics.canonical(link.earlier)
        for row in tree.semantics.wordings(key)
        for link in row.links
        if tree.semantics[link.earlier].superseded_by == row.key
    }
    return sorted(each for each in earlier if view.status(each) == "superseded")


def _meant(view: FilteredTree, query: ParsedQuery, line: list[int]) -> list[int]:
    meant = []
    if len(line) == 1 and view.holds(line[0]):
        meant = line
    elif query.periods:
        meant = [key for key in line if _held_then(view, query, key)]
    elif query.asks.former:
        named = (key for key in line if _matched(view, query, [key]) & _names(view, key))
        anchor = next((key for key in named if _retired_by(view, key)), line[0])
        meant = _retired_by(view, anchor) or [key for key in line if _matched(view, query, [key])]
    elif query.asks.ever:
        meant = [key for key in line if view.status(key) in ("current", "superseded")]
    if not meant and view.holds(line[0]):
        meant = line[:1]
    return [key for key in meant if view.seen_wording(key)]


def _held_then(view: FilteredTree, query: ParsedQuery, key: int) -> bool:
    """News is told late, so a statement that names the time counts too."""
    row, today = view.tree.semantics[key], view.now.date()
    until = None if view.holds(key) else view.tree.semantics.end(key)
    held = [(row.valid_from.date(), until.date() if until else date.max)]
    held += [_bounds(period, today) for period in dates.named_periods(row.text)]
    asked = [_bounds(period, today) for period in query.periods]
    return any(start <= last and first <= end for start, end in held for first, last in asked)


def _bounds(period: dates.Period, today: date) -> tuple[date, date]:
    """The first and last day. Without a year it is the latest that has begun."""
    year = period.year or today.year - ((period.month or 1) > today.month)
    year = min(max(year, 1), 9998)
    if period.month is None:
        return date(year, 1, 1), date(year, 12, 31)
    first = date(year, period.month, 1).toordinal()
    last = date(year + period.month // 12, period.month % 12 + 1, 1).toordinal() - 1
    if period.day:
        first = last = min(first + period.day - 1, last)
    return date.fromordinal(first), date.fromordinal(last)


def _is_plain(view: FilteredTree, query: ParsedQuery, key: int, own: set[str]) -> bool:
    """`own` are the query's terms that only this statement has."""
    status = view.status(key)
    if status == "archived":  # the user's choice, and no judge's
        return False
    is_all = status == "lapsed" and bool(own) and own == set(query.terms)
    return len(own) >= _PLAIN_TERMS or is_all or bool(own and own & _names(view, key))


def _matched(view: FilteredTree, query: ParsedQuery, keys: Iterable[int]) -> set[str]:
    rows = (row for key in keys for row in view.tree.semantics.wordings(key))
    return set(query.terms).intersection(chain(*[terms_of(view.tree, row.key) for row in rows]))


@until_removal
def terms_of(tree: Tree, row: int) -> tuple[str, ...]:
    return tuple(terms(tree.semantics.field(row, "text")))


def _names(view: FilteredTree, key: int) -> set[str]:
    words = view.tree.log.quote(view.tree.semantics[key].span).split()[1:]
    return set(terms(" ".join(word for word in words if word[0].isupper() or word[0].isdigit())))
