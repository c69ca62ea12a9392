"""Whether a memory bears on a query at all. There is always a best match, however poor.

A question that anyone might ask must be matched well:

    closeness of the nearest hit + greatest share of the query's terms in one hit >= need

or a hit must hold all of its terms, or a rare one such as a name, or it must name a speaker. Any
other query needs no match, since a task may turn on a fact that shares nothing with its words, as a
dinner does on an allergy.
"""

from itertools import compress, islice
from typing import NamedTuple

import numpy as np

from xmem.models.classifier import Classifier, Utterance
from xmem.retrieval.query import ParsedQuery, Trees, is_pool
from xmem.retrieval.ranking import Ranking
from xmem.retrieval.request import ReadRequest
from xmem.retrieval.speakers import named_speakers, proper
from xmem.text import stem, words
from xmem.tree.tree import Tree

# The need rises between these chances that a query is a general question or small talk.
_CHANCES, _NEEDS = (0.15, 0.5), (0.0, 1.45)
_READ_CHARS = 500
_LEAD_TURNS, _LEAD_CHARS = 2, 200
_HITS = 10
_RARE = 5e-6  # of all words in English


class Intent(NamedTuple):
    """How well a memory must match a query, and the turns that it leans on if it is a follow-up."""

    need: float = 0.0
    lead: str = ""


def intent_of(request: ReadRequest, trees: Trees, classifier: Classifier) -> Intent:
    """An empty memory loads no model."""
    if not any(tree.log.passages for tree in trees.values()):
        return Intent()
    (clauses,) = classifier([Utterance(request.query[:_READ_CHARS])])
    chance = min((each.chance("general_question", "small_talk") for each in clauses), default=0.0)
    asking = (each for each in clauses if each.chance("small_talk") < 0.5)
    lead = ""
    if not request.as_of and any(each.leans for each in islice(asking, 1)):
        recent = _last_turns(trees) if request.recent is None else request.recent
        lead = " ".join(turn[:_LEAD_CHARS] for turn in recent[-_LEAD_TURNS:])
    return Intent(0.0 if lead else float(np.interp(chance, _CHANCES, _NEEDS)), lead)


def bears_on(tree: Tree, ranking: Ranking, query: ParsedQuery, need: float) -> bool:
    if not need or not (passages := list(islice(ranking.passages, _HITS))):
        return not need
    if proper(named_speakers(tree, query.question)):
        return True
    cosines = [*tree.log.vectors.vectors(passages) @ query.vector]
    if semantics := list(islice(ranking.semantics, _HITS)):
        cosines += [*tree.semantics.vectors.vectors(semantics) @ query.vector]
    held = tree.log.keywords.scores(query.terms, passages) > 0
    share = held.sum(axis=0).max() / max(len(query.terms), 1)
    if share == 1 or tree.scale.closeness(max(cosines)) + share >= need:
        return True
    found = set(compress(query.terms, held.sum(axis=1)))
    return any(_is_rare(word) for word in words(query.question) if stem(word) in found)


def _is_rare(word: str) -> bool:
    from wordfreq import get_frequency_dict  # slow to import, and seldom needed

    # Its other lookups keep the words that they were asked for.
    return get_frequency_dict("en", "small").get(word, 0.0) < _RARE


def _last_turns(trees: Trees) -> list[str]:
    """The last two of the actor's own, less a tool's."""
    logs = [tree.log for prefix, tree in trees.items() if not is_pool(prefix) and tree.log.last_of]
    ends = [(log, max(log.last_of.values())) for log in logs]
    if not ends:
        return []
    log, last = max(ends, key=lambda end: end[0].messages[end[1]].time)
    turns = [log.messages[key] for key in (log.before.get(last), last) if key]
    return [turn.content for turn in turns if turn.role != "tool"]
