"""Candidates from dense and keyword search, and the features by which scores flow to them.

A passage takes score from the turns beside it, from its facts, and from its episode and day.
A semantic takes score from its passage.
"""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from xmem.english.dates import mentions_time
from xmem.models.embedder import normalised
from xmem.retrieval.candidates import gather
from xmem.retrieval.filters import FilteredTree
from xmem.retrieval.positions import Position, Turns, in_turns
from xmem.retrieval.query import ParsedQuery
from xmem.retrieval.speakers import speakers_of
from xmem.tree.keywords import KeywordIndex
from xmem.tree.memo import until_removal
from xmem.tree.tree import Tree
from xmem.tree.vectors import run_sums

Features = dict[str, np.ndarray]

_MANY = 100
# It starts with a letter and looks behind it afterwards, so that the search skips ahead.
_NAME = re.compile(r'[A-Z](?<=[a-z,] .)[a-z]{2}|"')


@dataclass(frozen=True)
class Candidates:
    """The passages and the semantics that a ranker scores.

    Attributes:
        passage_features: By name, an array with a value for each passage. `dense` is the z-score of
            its cosine to the query, and `keyword` its share of the best possible BM25 score.
        semantic_features: The same for each semantic.
        homes: For each semantic, the position of its passage.
        semantics: Their keys. They are wordings of any status.
        plain: Those that simply hold: neither history nor marks bear on them or their passages.
    """

    tree: Tree
    turns: Turns
    passage_features: Features
    semantics: list[int]
    semantic_features: Features
    homes: np.ndarray
    plain: set[int]

    @property
    def passage_texts(self) -> list[str]:
        return [self.tree.log.quote(at.span) for at in self.turns.positions]

    @property
    def semantic_texts(self) -> list[str]:
        return [self.tree.semantics[key].text for key in self.semantics]


def find_candidates(
    view: FilteredTree, query: ParsedQuery, pool: int, for_passages: bool = False
) -> Candidates | None:
    """None if the view lets nothing through. `for_passages` leaves the plain semantics out."""
    tree = view.tree
    if not (passages := gather(view, query, pool)):
        return None
    turns = in_turns(tree, passages)
    rows = [at.rows for at in turns.positions]
    if not view.sees_all:
        rows = [list(filter(view.sees_row, keys)) for keys in rows]
    semantics = list(chain.from_iterable(rows))
    homes = np.repeat(np.arange(len(rows)), list(map(len, rows)))
    # Any fact may be the decision that is asked for.
    is_plain = np.array([at.is_plain for at in turns.positions])[homes] & (not query.asks.decision)
    unplain = np.flatnonzero(~is_plain)
    in_doubt = [semantics[at] for at in unplain.tolist()]
    # A retired statement may stand in for its successor, so it counts like a current one.
    counts = is_plain.copy()
    counts[unplain] = [view.status(key) in ("current", "superseded") for key in in_doubt]

    sizes = np.array([at.size for at in turns.positions])
    features = _matches(tree, query, turns, sizes) | _traits(tree, query, turns, sizes)
    # An assistant's words have no facts to lift them, so their own match must where they're meant.
    is_reply = features["assistant"] & query.asks.reply
    features |= {f"reply_{name}": is_reply * features[name] for name in ("dense", "keyword")}
    own = _semantic_matches(tree, query, semantics)
    features["fact_dense"] = _best_by_group(own["dense"][counts], homes[counts], len(rows))
    features["has_fact"] = np.bincount(homes[counts], minlength=len(rows)) > 0
    # Asked how things are, a fact that tells of a change is likelier to be the answer.
    own["change"] = _if_asked(not query.asks.past, _is_change, tree, semantics)
    features["fact_change"] = _best_by_group(own["change"][counts], homes[counts], len(rows))
    # A reply's fact has the words of its question too.
    own["literal"] = _literal(tree.semantics.keywords, query, semantics)
    of_facts = _best_by_group(own["literal"][counts], homes[counts], len(rows))
    features["literal"] = np.maximum(_literal(tree.log.keywords, query, turns.passages), of_facts)
    if for_passages:
        own = {name: values[unplain] for name, values in own.items()}
        semantics, homes = in_doubt, homes[unplain]
    own |= _semantic_traits(tree, query, semantics)
    return Candidates(
        tree, turns, features, semantics, own, homes, set(semantics).difference(in_doubt)
    )


def _matches(tree: Tree, query: ParsedQuery, turns: Turns, sizes: np.ndarray) -> Features:
    """How well the query is met by a passage, its turn, the turns nearby, its episode and day."""
    vectors = tree.log.vectors.vectors(turns.passages)
    dense = _standard(vectors @ query.vector, tree, query)
    by_term = _shares(tree.log.keywords, query, turns.passages)

    # The mean vector of a burst stands for the thought that runs through it.
    by_length = vectors * np.sqrt(sizes, dtype=np.float32)[:, None]
    sums = run_sums(by_length[np.argsort(turns.of, kind="stable")], np.bincount(turns.of))
    whole = _standard(normalised(sums) @ query.vector, tree, query)
    best = _best_by_group(dense, turns.of, len(turns))
    own = _best_by_group(by_term, turns.of, len(turns))
    before, after = _at(own, turns.before), _at(own, turns.after)
    near = np.maximum.reduce([own, before, after])
    wide = np.maximum.reduce([near, _at(near, turns.before), _at(near, turns.after)])
    of_turns = {
        "turn_dense": whole,
        "before_dense": _at(best, turns.before),
        "back_keyword": np.maximum.reduce([own, before, _at(before, turns.before)]).sum(1),
        "wide_keyword": wide.sum(1),
    }
    # A passage that is near all the others, as a stock phrase is, is near any query too.
    typical = vectors @ normalised(vectors.mean(axis=0))
    typical = (typical - typical.mean()) / max(typical.std(), _least_spread(tree))
    typical *= min(len(typical) / _MANY, 1)  # a few say nothing of what is typical
    features = {"dense": dense, "keyword": by_term.sum(1), "typical": typical}
    features |= {name: values[turns.of] for name, values in of_turns.items()}
    for name, groups in (
        ("episode", [at.episode for at in turns.positions]),
        ("day", [at.day for at in turns.positions]),
    ):
        group, count = _numbered(groups)
        features[f"{name}_keyword"] = _best_by_group(by_term, group, count).sum(1)[group]
        features[f"{name}_dense"] = _best_by_group(dense, group, count)[group]
    return features


def _traits(tree: Tree, query: ParsedQuery, turns: Turns, sizes: np.ndarray) -> Features:
    """Who said a passage and when, and how likely it is to tell news."""
    positions = turns.positions
    timed = _if_asked(query.asks.time, _is_timed, tree, turns.passages)
    return {
        "opens": _in_any(np.array([not at.before for at in positions]), turns)[turns.of],
        "length": _log_length(sizes),
        "turn_length": _log_length(np.bincount(turns.of, sizes))[turns.of],
        "message_length": np.log([len(tree.log.passages_of[at.span.message]) for at in positions]),
        "new_words": np.log1p(np.minimum(tree.log.keywords.firsts(turns.passages), 10)),
        "speaker": np.array([at.speaker in query.speakers for at in positions]),
        "assistant": np.array([not at.is_users for at in positions]),
        "period": _in_period(query, positions),
        "timed": timed,
        "turn_timed": _in_any(timed, turns)[turns.of],
    }


def _semantic_matches(tree: Tree, query: ParsedQuery, semantics: list[int]) -> Features:
    if not semantics:
        return dict.fromkeys(("dense", "keyword"), np.empty(0))
    by_term = _shares(tree.semantics.keywords, query, semantics)
    cosines = tree.semantics.vectors.vectors(semantics) @ query.vector
    # History and repeats would shift the scale for what is current.
    listed = cosines[[key in tree.themes.theme_of for key in semantics]]
    dense = _standard(cosines, tree, query, listed if len(listed) > 1 else None)
    return {"dense": dense, "keyword": by_term.sum(1)}


def _semantic_traits(tree: Tree, query: ParsedQuery, semantics: list[int]) -> Features:
    spans = [tree.semantics[key].span for key in semantics]
    speakers = speakers_of(tree).starts

    def names_more(tree: Tree, key: int) -> bool:
        """Whether it holds a name or title besides the speakers' own."""
        return not speakers.issuperset(_name_starts(tree, key))

    return {
        "length": _log_length(np.array([span.end - span.start for span in spans])),
        "siblings": np.log([len(tree.semantics.by_message[span.message]) for span in spans]),
        "named": _if_asked(query.asks.name, names_more, tree, semantics),
        "timed": _if_asked(query.asks.time, _is_fact_timed, tree, semantics),
    }


@until_removal
def _is_timed(tree: Tree, passage: int) -> bool:
    return mentions_time(tree.log.quote(tree.log.passages[passage].span))


@until_removal
def _is_fact_timed(tree: Tree, key: int) -> bool:
    return mentions_time(tree.semantics[key].text)


def _is_change(tree: Tree, key: int) -> bool:
    return tree.semantics[key].label == "change"


@until_removal
def _name_starts(tree: Tree, key: int) -> tuple[str, ...]:
    return tuple(_NAME.findall(tree.log.quote(tree.semantics[key].span)))


def _if_asked(
    is_asked: bool, test: Callable[[Tree, int], bool], tree: Tree, keys: list[int]
) -> np.ndarray:
    return np.array([test(tree, key) for key in keys]) if is_asked else np.zeros(len(keys), bool)


def _in_any(flags: np.ndarray, turns: Turns) -> np.ndarray:
    """For each turn, whether any of its passages has the flag."""
    return np.bincount(turns.of, flags) > 0


def _log_length(chars: np.ndarray) -> np.ndarray:
    return np.log(np.minimum(chars, 400) + 20)


def _numbered(groups: Sequence[Hashable]) -> tuple[np.ndarray, int]:
    numbers = {group: number for number, group in enumerate(dict.fromkeys(groups))}
    return np.fromiter(map(numbers.__getitem__, groups), int), len(numbers)


def _shares(index: KeywordIndex, query: ParsedQuery, keys: list[int]) -> np.ndarray:
    """What each term (column) gives to each key (row)."""
    if query.normaliser:
        return query.normaliser.shares(index, query.terms, keys).T
    return index.shares(query.terms, keys).T


def _literal(index: KeywordIndex, query: ParsedQuery, keys: list[int]) -> np.ndarray:
    """The share of the query that each holds to the letter, which no vector or stem can tell."""
    if not query.literals:
        return np.zeros(len(keys))
    return np.array(list(query.literals.values())) @ (index.scores(list(query.literals), keys) > 0)


def _standard(
    cosines: np.ndarray, tree: Tree, query: ParsedQuery, among: np.ndarray | None = None
) -> np.ndarray:
    """Z-scores."""
    among = query.normaliser.cosines if query.normaliser else cosines if among is None else among
    return (cosines - among.mean()) / max(among.std(), _least_spread(tree))


def _least_spread(tree: Tree) -> float:
    """It keeps a few near-equal cosines from being blown apart."""
    return max((tree.scale.related - tree.scale.unrelated) / 5, 1e-6)


def _at(values: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """The rows at the positions, and zeros at -1."""
    return np.concatenate([values, np.zeros((1, *values.shape[1:]))])[positions]


def _best_by_group(values: np.ndarray, group: np.ndarray, count: int) -> np.ndarray:
    """The highest value in each group, or 0 if that is higher."""
    best = np.zeros((count, *values.shape[1:]))
    for column, own in zip(np.atleast_2d(best.T), np.atleast_2d(values.T), strict=True):
        np.maximum.at(column, group, own.astype(float))  # quick only if flat and of one type
    return best


def _in_period(query: ParsedQuery, positions: list[Position]) -> np.ndarray:
    """1 inside a period that the query names, and fading by the week, as news is told late."""
    if not query.periods:
        return np.zeros(len(positions))
    days = [at.day[1] for at in positions]
    gaps = {day: min(period.days_from(day) for period in query.periods) for day in set(days)}
    return np.exp(-np.array([gaps[day] for day in days]) / 7)
