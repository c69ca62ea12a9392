"""How a later statement bears on an earlier one.

A pair passes three steps, each dearer than the last: the guards, a logistic screen on its words,
and an entailment model with an adapter. experiments/training/judge.py fits the last two. The model
reads in one direction only: a merge keeps the earlier words, so what matters is whether they hold
all that the later ones say.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from importlib import resources
from typing import NamedTuple

import numpy as np

from xmem.curation.guards import Relation, Statement, Wording, possible
from xmem.errors import ModelError
from xmem.models import int8
from xmem.models.entailment import ADAPTER, DEFAULT_ENTAILMENT, Entailment
from xmem.models.reader import log_softmax

RELATIONS: tuple[Relation, ...] = ("update", "paraphrase", "exception", "unrelated")
"""In the order of the adapter's head."""
SCREEN = -3.0
"""The least log-odds of a relation, by the words alone, at which the model is asked."""
MOST_PER_STATEMENT = 4
SHORT = 14
"""A statement's nearest pair needs no screen if it has no more words. It costs little to read."""
SURE: dict[Relation, float] = {"update": 0.985, "paraphrase": 0.75, "exception": 0.6}
"""The least chance at which each relation is taken."""
MAYBE = 0.4
"""An update that is likelier than this, but not sure, retires nothing and is only linked."""
_SURE_IN_A_SERIES = 0.6
_RIVALS = 1.5  # in log-odds
AMONG_PEOPLE = {"screen": -5.0, "model": -1.0}
"""Added to the log-odds of a relation. Friends return to their topics, and seldom revise them."""


class Pair(NamedTuple):
    earlier: Statement
    later: Statement
    closeness: float
    """Of the two facts' vectors: 0 is unrelated, 1 the same topic and 2 the same text."""


class Candidate(NamedTuple):
    """A pair that the guards leave open: its `row`, and what the screen sees of it."""

    row: int
    allowed: set[Relation]
    features: dict[str, float]
    old: Wording
    new: Wording


def relate(pairs: Sequence[Pair], model: Entailment) -> list[Relation]:
    """Each pair's relation. The model is called once, and only if a pair passes the screen."""
    found, candidates = sift(pairs)
    if not (passed := screened(candidates, _screen())):
        return found
    if model.name != DEFAULT_ENTAILMENT:
        raise ModelError(
            f"The weights that judge statements were fitted to {DEFAULT_ENTAILMENT}, not to "
            f"{model.name}. To use another model, give a judge of your own."
        )
    readings = model.read([(each.old.text, each.new.text) for each in passed])
    weight, bias = _head()
    logits = np.stack([each.state for each in readings]) @ weight.T + bias
    logits[:, RELATIONS.index("unrelated")] -= [_prior(each, "model") for each in passed]
    chances = np.exp(log_softmax(logits))
    for candidate, row in zip(passed, chances.tolist(), strict=True):
        found[candidate.row] = _decided(dict(zip(RELATIONS, row, strict=True)), candidate)
    odds = logits[:, 0] - np.logaddexp.reduce(logits[:, 1:], axis=1)
    updates = [each for each in zip(odds, passed, strict=True) if found[each[1].row] == "update"]
    for candidate in _outdone(updates):
        found[candidate.row] = "maybe_update"
    return found


def sift(pairs: Sequence[Pair]) -> tuple[list[Relation], list[list[Candidate]]]:
    """What the words alone settle, and for each later statement the pairs that stay open."""
    wording = cache(Wording)  # for this call only, so no text outlives it
    found: list[Relation] = ["unrelated"] * len(pairs)
    rivals: dict[Statement, list[Candidate]] = defaultdict(list)
    nearest: dict[Statement, list[float]] = defaultdict(list)
    for row in sorted(range(len(pairs)), key=lambda row: -pairs[row].closeness):
        earlier, later, closeness = pairs[row]
        old, new = wording(earlier), wording(later)
        nearest[later].append(closeness)
        allowed = possible(old, new)
        if old.words == new.words:
            found[row] = "paraphrase" if "paraphrase" in allowed else "unrelated"
        elif allowed and old.is_readable and new.is_readable:
            features = dict(_features(old, new, nearest[later]))
            rivals[later].append(Candidate(row, allowed, features, old, new))
    return found, list(rivals.values())


def screened(
    candidates: Sequence[Sequence[Candidate]], weights: Mapping[str, float]
) -> list[Candidate]:
    """Those that are worth the model's time: the likeliest few of each later statement."""

    @cache
    def of_words(side: str, wording: Wording) -> float:
        return sum(weights.get(name, 0) for name in word_features(side, wording))

    def odds(each: Candidate) -> float:
        own = sum(weights.get(name, 0) * value for name, value in each.features.items())
        return own + _prior(each, "screen") + of_words("old", each.old) + of_words("new", each.new)

    passed = []
    for rivals in candidates:
        scored = sorted(((odds(each), each) for each in rivals), key=lambda pair: -pair[0])
        nearest = rivals[0]
        is_short = len(nearest.old.words) + len(nearest.new.words) <= SHORT
        passed += [
            each
            for score, each in scored[:MOST_PER_STATEMENT]
            if score > SCREEN or (is_short and each is nearest)
        ]
    return passed


def word_features(side: str, wording: Wording) -> list[str]:
    return [f"{side}:{word}" for word in sorted(set(wording.words))]


def _features(old: Wording, new: Wording, nearest: list[float]) -> Iterator[tuple[str, float]]:
    """`nearest` is the closeness of each of the later statement's pairs, up to this one."""
    shared, closeness, rank = old.terms & new.terms, nearest[-1], min(len(nearest), 5)
    labels = old.statement.label or "fact", new.statement.label or "change"
    yield "bias", 1
    yield f"labels {labels[0]} {labels[1]}", 1
    yield f"rank {rank} {labels[1]}", 1
    yield f"shared {min(len(shared), 3)}", 1
    yield "closeness", 4 * (closeness - 1)
    yield "gap", 4 * (nearest[0] - closeness)
    yield "kept", 3 * len(shared) / max(len(old.terms), 1)
    yield "known", 3 * len(shared) / max(len(new.terms), 1)
    yield "other numbers", bool(old.numbers and new.numbers - old.numbers)
    yield "shared name", bool(shared & (old.names | new.names))


def _outdone(updates: list[tuple[float, Candidate]]) -> Iterator[Candidate]:
    """A change mostly ends one thing. "The roof is fixed" is less sure to end a damp cellar if it
    has a leak to end. A clause that leans on the likeliest goes with it."""
    best: dict[Wording, tuple[float, str]] = {}
    for odds, each in sorted(updates, key=lambda update: -update[0]):
        most, text = best.setdefault(each.new, (odds, each.old.text))
        is_same = text in each.old.text or each.old.text in text
        if odds < most - _RIVALS and not (is_same or _is_series(each)):
            yield each


def _prior(candidate: Candidate, step: str) -> float:
    return AMONG_PEOPLE[step] * candidate.new.statement.is_to_people


def _is_series(candidate: Candidate) -> bool:
    """Whether the two differ in their numbers alone."""
    old, new = (
        [w for w in side.words if not w.isdigit()] for side in (candidate.old, candidate.new)
    )
    return old == new


def _decided(chances: Mapping[Relation, float], candidate: Candidate) -> Relation:
    allowed = candidate.allowed
    if "update" in allowed and chances["update"] > _SURE_IN_A_SERIES and _is_series(candidate):
        return "update"
    sure = (name for name in SURE if name in allowed and chances[name] > SURE[name])
    is_maybe = "maybe_update" in allowed and chances["update"] > MAYBE
    return next(sure, "maybe_update" if is_maybe else "unrelated")


@cache
def _screen() -> dict[str, float]:
    return json.loads(resources.files(__package__).joinpath("weights.json").read_text("utf-8"))


@cache
def _head() -> tuple[np.ndarray, np.ndarray]:
    adapter = int8.read_adapter(ADAPTER)
    return adapter["relations.weight"], adapter["relations.bias"]
