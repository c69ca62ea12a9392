"""Candidates from dense and keyword search, and the features by which scores flow to them.

A passage takes score from the turns beside it, from its facts, and from its episode and day.
A semantic takes score from its passage.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date

import numpy as np

from xmem.english.dates import mentions_time
from xmem.models.embedder import normalised
from xmem.retrieval.candidates import gather
from xmem.retrieval.filters import FilteredTree
from xmem.retrieval.history import in_doubt
from xmem.retrieval.positions import Turns, in_turns
from xmem.retrieval.query import ParsedQuery
from xmem.retrieval.speakers import speakers_of
from xmem.tree.by_key import marked
from xmem.tree.keywords import KeywordIndex
from xmem.tree.memo import until_removal
from xmem.tree.message_log import DAY, ROLE, SESSION, SPEAKER
from xmem.tree.semantic_graph import IS_MARKED, MAY_END
from xmem.tree.table import SPAN, Column
from xmem.tree.tree import Tree
from xmem.tree.vectors import run_sums

Features = dict[str, np.ndarray]

_MANY = 100
_IS_CHANGE = Column(("label",), lambda label: label == "change", bool)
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
    """

    tree: Tree
    turns: Turns
    passage_features: Features
    semantics: np.ndarray
    semantic_features: Features
    homes: np.ndarray

    @property
    def passage_texts(self) -> list[str]:
        return list(map(self.tree.log.passage_text, self.turns.passages.tolist()))

    @property
    def semantic_texts(self) -> list[str]:
        return [self.tree.semantics.field(key, "text") for key in self.semantics.tolist()]


def find_candidates(
    view: FilteredTree, query: ParsedQuery, pool: int, for_passages: bool = False
) -> Candidates | None:
    """None if the view lets nothing through.

    `for_passages` leaves out the semantics that can't move a passage in the ranking.
    """
    tree, graph = view.tree, view.tree.semantics
    if not len(passages := gather(view, query, pool)):
        return None
    turns = in_turns(tree, passages)
    semantics, homes = _facts_in(view, turns)
    # A retired statement may stand in for its successor, so it counts like a current one.
    counts = ~graph.array(MAY_END)[semantics]
    ending = semantics[~counts].tolist()
    counts[~counts] = [view.status(key) in ("current", "superseded") for key in ending]

    features = _matches(tree, query, turns) | _traits(tree, query, turns)
    # An assistant's words have no facts to lift them, so their own match must where they're meant.
    is_reply = features["assistant"] & query.asks.reply
    features |= {f"reply_{name}": is_reply * features[name] for name in ("dense", "keyword")}
    own = _semantic_matches(tree, query, semantics)
    # Asked how things are, a fact that tells of a change is likelier to be the answer.
    own["change"] = graph.array(_IS_CHANGE)[semantics] & (not query.asks.past)
    own["literal"] = _literal(graph.keywords, query, semantics)
    best = {
        name: _best_by_group(own[name][counts], homes[counts], len(passages))
        for name in ("dense", "change", "literal")
    }
    features |= {"fact_dense": best["dense"], "fact_change": best["change"]}
    features["has_fact"] = marked(homes[counts], len(passages))
    # A reply's fact has the words of its question too.
    literal = _literal(tree.log.keywords, query, turns.passages)
    features["literal"] = np.maximum(literal, best["literal"])
    if for_passages and not query.asks.decision:  # any fact may be the decision that is asked for
        moving = in_doubt(tree, semantics) | graph.array(IS_MARKED)[semantics]
        kept = marked(homes[moving], len(passages))[homes]
        own = {name: values[kept] for name, values in own.items()}
        semantics, homes = semantics[kept], homes[kept]
    own |= _semantic_traits(tree, query, semantics)
    return Candidates(tree, turns, features, semantics, own, homes)


def _facts_in(view: FilteredTree, turns: Turns) -> tuple[np.ndarray, np.ndarray]:
    """The wordings that start in the passages, and for each the position of its passage."""
    positions = view.tree.positions.arrays
    keys = np.flatnonzero(marked(turns.passages, len(positions.before)).take(positions.home))
    keys = keys if view.sees_all else keys[view.rows[keys]]
    by_key = np.argsort(turns.passages)
    homes = by_key[turns.passages[by_key].searchsorted(positions.home[keys])]
    order = np.argsort(homes, kind="stable")
    return keys[order], homes[order]


def _matches(tree: Tree, query: ParsedQuery, turns: Turns) -> Features:
    """How well the query is met by a passage, its turn, the turns nearby, its episode and day."""
    vectors = tree.log.vectors.vectors(turns.passages)
    dense = _standard(cosines := vectors @ query.vector, tree, query)
    by_term = _shares(tree.log.keywords, query, turns.passages)

    # The mean vector of a burst stands for the thought that runs through it.
    whole = _standard(_turn_cosines(vectors, cosines, turns, query), tree, query)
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
    typical = vectors @ normalised(np.ones(len(vectors), np.float32) @ vectors)
    typical = (typical - typical.mean()) / max(typical.std(), _least_spread(tree))
    typical *= min(len(typical) / _MANY, 1)  # a few say nothing of what is typical
    features = {"dense": dense, "keyword": by_term.sum(1), "typical": typical}
    features |= {name: values[turns.of] for name, values in of_turns.items()}
    days = sum(tree.log.messages.array(each)[turns.messages] for each in (SESSION, DAY))
    for name, groups in (("episode", tree.log.episode_of.at(turns.messages)), ("day", days)):
        distinct, group = np.unique(groups, return_inverse=True)
        count = len(distinct)
        features[f"{name}_keyword"] = _best_by_group(by_term, group, count).sum(1)[group]
        features[f"{name}_dense"] = _best_by_group(dense, group, count)[group]
    return features


def _turn_cosines(
    vectors: np.ndarray, cosines: np.ndarray, turns: Turns, query: ParsedQuery
) -> np.ndarray:
    """Of each turn's mean vector, in which a longer passage weighs more."""
    counts, found = np.bincount(turns.of), np.zeros(len(turns), np.float32)
    found[turns.of] = cosines
    if len(shared := np.flatnonzero(counts[turns.of] > 1)):
        shared = shared[np.argsort(turns.of[shared], kind="stable")]
        by_length = vectors[shared] * np.sqrt(turns.sizes[shared], dtype=np.float32)[:, None]
        found[counts > 1] = normalised(run_sums(by_length, counts[counts > 1])) @ query.vector
    return found


def _traits(tree: Tree, query: ParsedQuery, turns: Turns) -> Features:
    """Who said a passage and when, and how likely it is to tell news."""
    positions, keys = tree.positions.arrays, turns.passages
    speakers, roles, days = (
        tree.log.messages.array(c)[turns.messages] for c in (SPEAKER, ROLE, DAY)
    )
    timed = _if_asked(query.asks.time, _is_timed, tree, keys)
    return {
        "opens": _in_any(positions.before[keys] == 0, turns)[turns.of],
        "length": _log_length(turns.sizes),
        "turn_length": _log_length(np.bincount(turns.of, turns.sizes))[turns.of],
        "message_length": np.log(positions.siblings[keys]),
        "new_words": np.log1p(np.minimum(tree.log.keywords.firsts(keys), 10)),
        "speaker": np.isin(speakers, list(map(hash, query.speakers))),
        "assistant": roles != hash("user"),
        "period": _in_period(query, days),
        "timed": timed,
        "turn_timed": _in_any(timed, turns)[turns.of],
    }


def _semantic_matches(tree: Tree, query: ParsedQuery, semantics: np.ndarray) -> Features:
    if not len(semantics):
        return dict.fromkeys(("dense", "keyword"), np.empty(0))
    by_term = _shares(tree.semantics.keywords, query, semantics)
    cosines = tree.semantics.vectors.vectors(semantics) @ query.vector
    # History and repeats would shift the scale for what is current.
    listed = cosines[tree.themes.theme_of.at(semantics) > 0]
    dense = _standard(cosines, tree, query, listed if len(listed) > 1 else None)
    return {"dense": dense, "keyword": by_term.sum(1)}


def _semantic_traits(tree: Tree, query: ParsedQuery, semantics: np.ndarray) -> Features:
    messages, starts, ends = tree.semantics.array(SPAN)[semantics].T
    speakers = speakers_of(tree).starts

    def names_more(tree: Tree, key: int) -> bool:
        """Whether it holds a name or title besides the speakers' own."""
        return not speakers.issuperset(_name_starts(tree, key))

    return {
        "length": _log_length(ends - starts),
        "siblings": np.log([len(tree.semantics.by_message[key]) for key in messages.tolist()]),
        "named": _if_asked(query.asks.name, names_more, tree, semantics),
        "timed": _if_asked(query.asks.time, _is_fact_timed, tree, semantics),
    }


@until_removal
def _is_timed(tree: Tree, passage: int) -> bool:
    return mentions_time(tree.log.passage_text(passage))


@until_removal
def _is_fact_timed(tree: Tree, key: int) -> bool:
    return mentions_time(tree.semantics.field(key, "text"))


@until_removal
def _name_starts(tree: Tree, key: int) -> tuple[str, ...]:
    return tuple(_NAME.findall(tree.log.quote(tree.semantics.field(key, "span"))))


def _if_asked(
    is_asked: bool, test: Callable[[Tree, int], bool], tree: Tree, keys: np.ndarray
) -> np.ndarray:
    if not is_asked:
        return np.zeros(len(keys), bool)
    return np.array([test(tree, key) for key in keys.tolist()], bool)


def _in_any(flags: np.ndarray, turns: Turns) -> np.ndarray:
    """For each turn, whether any of its passages has the flag."""
    return np.bincount(turns.of, flags) > 0


def _log_length(chars: np.ndarray) -> np.ndarray:
    return np.log(np.minimum(chars, 400) + 20)


def _shares(index: KeywordIndex, query: ParsedQuery, keys: np.ndarray) -> np.ndarray:
    """What each term (column) gives to each key (row)."""
    if query.normaliser:
        return query.normaliser.shares(index, query.terms, keys).T
    return index.shares(query.terms, keys).T


def _literal(index: KeywordIndex, query: ParsedQuery, keys: np.ndarray) -> np.ndarray:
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


def _in_period(query: ParsedQuery, days: np.ndarray) -> np.ndarray:
    """1 inside a period that the query names, and fading by the week, as news is told late."""
    if not query.periods:
        return np.zeros(len(days))
    distinct, of = np.unique(days, return_inverse=True)
    dates = map(date.fromordinal, distinct.tolist())
    gaps = [min(period.days_from(day) for period in query.periods) for day in dates]
    return np.exp(-np.array(gaps) / 7)[of]
