"""What a query asks for: its vector and terms, and the speakers and dates that it names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

import numpy as np

from xmem.english import dates
from xmem.english.breadth import topic
from xmem.english.questions import Asks, asks, words_of_deciding
from xmem.english.wording import says_i
from xmem.models.embedder import Embedder, unit_vectors
from xmem.retrieval.normaliser import Normaliser, joint_normaliser
from xmem.retrieval.request import ReadRequest
from xmem.retrieval.speakers import as_put_to, named_speakers, proper, speakers_of
from xmem.text import STOP_WORDS, is_question, literals, terms, words
from xmem.tree.message_log import UNNAMED, folded
from xmem.tree.tree import Tree

_KEYWORDS = 5
_OF_KEYWORDS = 0.2  # of an identifier's weight

Trees = Mapping[str, Tree]
"""The spaces of one read, by the prefix of their ids, the widest scope first."""


@dataclass(frozen=True)
class ParsedQuery:
    """A query as a ranker and an answer prompt get it.

    An answer prompt is shared with systems that have no tree, so it gets only the first five.

    Attributes:
        question: As it was asked.
        text: After the asker's name if it says "I", as semantics are.
        now: When it was asked, if the caller said so.
        speaker: Who "I" is, if that is known.
        asks: What its wording asks for, such as a time, a list or a former value.
        vector: The unit vector of `text`, with "you" for a speaker whom the question names.
        terms: Its stemmed words, less stop words and speakers' names, and its `literals`.
        topic: The nouns that a broad question is about, besides the speakers.
        literals: Its identifiers, emoji and bare keywords, each with its share of the query.
        speakers: Those whose words it asks about.
        periods: The dates that it names.
        normaliser: Puts the scores of several spaces on one scale.
    """

    question: str
    text: str
    now: datetime | None
    speaker: str | None
    asks: Asks
    vector: np.ndarray = field(default_factory=lambda: np.empty(0))
    terms: list[str] = field(default_factory=list)
    topic: list[str] = field(default_factory=list)
    literals: dict[str, float] = field(default_factory=dict)
    speakers: frozenset[str] = frozenset()
    periods: list[dates.Period] = field(default_factory=list)
    normaliser: Normaliser | None = None

    def __str__(self) -> str:
        return self.text


def parse_wording(question: str, now: datetime | None, speaker: str | None) -> ParsedQuery:
    """As much as needs no memory and no model."""
    return ParsedQuery(question, attributed(question, speaker), now, speaker, asks(question))


def parse(
    request: ReadRequest, trees: Trees, embedder: Embedder, pool: int, lead: str = ""
) -> ParsedQuery:
    """`lead` is what a follow-up leans on. Empty spaces need no vector, and so load no model."""
    query = parse_wording(request.query, request.now, who_asks(trees, request.speaker))
    if not (filled := [tree for tree in trees.values() if tree.log.passages]):
        return query
    text = f"{query.text} {lead}" if lead else query.text
    named = {word: name for tree in filled for word, name in named_speakers(tree, text).items()}
    # A speaker's name mostly stands in the other speaker's turns, so it misleads as a keyword.
    # "Decide" would match the decisions on every other topic.
    deciding = words_of_deciding(text) if query.asks.decision else []
    misleading = set(terms(" ".join([*named, *named.values(), *deciding])))
    nouns = topic(text) if query.asks.broad else []
    all_terms = list(dict.fromkeys(terms(text)))
    telling = [term for term in all_terms if term not in misleading]
    exact = list(dict.fromkeys(literals(query.question)))
    size = len(exact) + len(set(telling).difference(terms(" ".join(exact))))
    asked = as_put_to(f"{query.question} {lead}".strip(), proper(named))
    asked = attributed(asked, query.speaker) if query.text != query.question else asked
    vector = unit_vectors(embedder, [asked], "query")[0]
    wanted = [*(telling or all_terms), *exact]
    return replace(
        query,
        vector=vector,
        terms=wanted,
        topic=[word for word in nouns if not misleading.issuperset(terms(word))],
        literals=_as_keywords(query.question, telling) | dict.fromkeys(exact, 1 / max(size, 1)),
        speakers=_asked_about(query, filled, set(named.values())),
        periods=dates.meant_periods(text, (request.now or latest(trees)).date()),
        normaliser=joint_normaliser(filled, vector, wanted, pool) if len(filled) > 1 else None,
    )


def _as_keywords(question: str, wanted: list[str]) -> dict[str, float]:
    """A few bare words are a search for those words, whatever the embedder makes of them."""
    said = words(question)
    is_bare = len(said) <= _KEYWORDS and STOP_WORDS.isdisjoint(said) and not is_question(question)
    return dict.fromkeys(wanted, _OF_KEYWORDS / len(wanted)) if is_bare and wanted else {}


def attributed(query: str, speaker: str | None) -> str:
    return f"{speaker}: {query}" if speaker and says_i(query) else query


def latest(trees: Trees) -> datetime:
    """Others' messages in a pool don't age an actor's facts."""
    filled = {prefix: tree for prefix, tree in trees.items() if tree.log.messages}
    own = [tree for prefix, tree in filled.items() if not is_pool(prefix)] or filled.values()
    return max((tree.log.now() for tree in own), default=datetime.now(UTC))


def who_asks(trees: Trees, speaker: str | None) -> str | None:
    """Whoever wrote in a pool is not "I", unless the pool is all that is read."""
    own = [tree for prefix, tree in trees.items() if not is_pool(prefix) or len(trees) == 1]
    return speaker or next((tree.log.only_user() for tree in own if tree.log.speakers), None)


def is_pool(prefix: str) -> bool:
    return prefix.startswith("@pool:")


def _asked_about(query: ParsedQuery, trees: Sequence[Tree], named: set[str]) -> frozenset[str]:
    replying = trees if query.asks.reply else ()
    assistants = {name for tree in replying for name in speakers_of(tree).assistants}
    people = set(map(folded, named))
    if folded(query.speaker or "") in people:  # in some turns the asker may have no name
        people.add(folded(UNNAMED))
    spellings = (speakers_of(tree).spellings.get(each, ()) for tree in trees for each in people)
    return frozenset(assistants or named.union(*spellings))
