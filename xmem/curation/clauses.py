"""A message's clauses, each with the label that its structure or the classifier gives it."""

from collections.abc import Sequence
from typing import NamedTuple

from xmem.english.wording import says_i, says_you
from xmem.models.classifier import Classifier, Clause, Utterance
from xmem.nodes import Kind, Label, Message, Span
from xmem.pasted import pasted
from xmem.text import blank, last_question

STATEMENTS: dict[Label | None, Kind] = {
    "fact": "fact",
    "change": "fact",
    "correction": "fact",
    "taste": "preference",
    "rule": "preference",
    "state": "state",
}
"""The labels of the clauses that become semantics, and the kind that each gives."""

# A statement must be likelier than the other labels, each at this weight. The classifier is seldom
# in doubt about what really was pasted, and a request often holds a fact.
_AGAINST: dict[Label, float] = {"not_own": 0.1, "small_talk": 1.0}
_AGAINST_OTHERS = 0.35
_PASSING = 0.6  # a state will lapse, so it must be surer than not
_REPORTS = 0.9
# A message that greets someone by name was pasted, if it goes to an assistant. Between people it
# seldom was, so the odds are scaled.
_PASTED_TO_PEOPLE = 0.1
# In a message of one clause, doubt means a supposition, and not a paste beside the speaker's words.
_SUPPOSED_ALONE = 4
_RETRACTS = 0.7
# The least chance at which each is taken, tried in this order. A "change" only has the judge look
# more widely.
_SURE: dict[Label, float] = {
    "rule": 0.5,
    "taste": 0.5,
    "correction": 0.6,
    "change": 0.15,
}


class Exchange(NamedTuple):
    """A message with the turn before it, and with its speaker's own `earlier` turn.

    `is_to_people` tells that another user has spoken lately.
    """

    message: Message
    previous: Message | None = None
    earlier: Message | None = None
    is_to_people: bool = False

    @property
    def question(self) -> Span | None:
        """What another speaker has just asked."""
        previous = self.previous
        if not previous or previous.role not in ("user", "assistant") or previous is self.earlier:
            return None
        asked = last_question(_own(previous)) if previous.extract else None
        is_others = previous.speaker != self.message.speaker
        return Span(previous.key, *asked) if asked and is_others else None

    @property
    def utterance(self) -> Utterance:
        message, previous, asked = self.message, self.previous, self.question
        question = previous.content[asked.start : asked.end] if previous and asked else ""
        # People seldom dictate or play roles to each other, and reading it takes time.
        is_to_assistant = previous and (previous is self.earlier or previous.role != "user")
        has_earlier = message.role == "user" and is_to_assistant
        earlier = self.earlier.content if self.earlier and has_earlier else ""
        return Utterance(_own(message), message.role == "assistant", question, earlier)


class Labelled(NamedTuple):
    span: Span
    label: Label
    leans: bool


def labelled(exchanges: Sequence[Exchange], classifier: Classifier) -> list[list[Labelled]]:
    """Code fences and block quotes give no clause."""
    found = classifier([each.utterance for each in exchanges]) if exchanges else []
    return [
        [
            Labelled(Span(said.message.key, each.start, each.end), _label(said, each), each.leans)
            for each in clauses
        ]
        for said, clauses in zip(exchanges, found, strict=True)
    ]


def label_at(span: Span, clauses: Sequence[Labelled]) -> Label:
    """That of the clause which has the most of the span's characters."""
    shared = [
        (min(span.end, each.span.end) - max(span.start, each.span.start), each.label)
        for each in clauses
        if each.span.overlaps(span)
    ]
    label = max(shared, default=(0, "not_own"))[1]
    return "fact" if label in ("correction", "retraction") else label


def label_of(clause: Clause) -> Label:
    """In doubt a clause is kept as a fact, unless it is far likelier to be another's words."""
    if clause.chance("retraction") > _RETRACTS:
        return "retraction"
    own = clause.chance(*filter(None, STATEMENTS))
    others = [label for label in clause.chances if label not in (*STATEMENTS, "retraction")]
    if own > sum(clause.chance(each) * _AGAINST.get(each, _AGAINST_OTHERS) for each in others):
        if clause.chance("state") > _PASSING * own:
            return "state" if own > _PASSING else "small_talk"
        return next((label for label in _SURE if clause.chance(label) > _SURE[label]), "fact")
    return max(others, key=clause.chance, default="small_talk")


def _own(message: Message) -> str:
    return blank(message.content, pasted(message.content))


def _label(said: Exchange, clause: Clause) -> Label:
    """An assistant may report what it did. Its advice is nobody's fact or rule."""
    if said.message.role != "user":
        return "fact" if clause.chance("fact", "change") > _REPORTS else "not_own"
    odds = dict(clause.chances)
    words = said.message.content[clause.start : clause.end]
    if said.is_to_people and (says_i(words) or not says_you(words)):  # or it may be a guess
        odds["not_own"] = clause.chance("not_own") * _PASTED_TO_PEOPLE
    elif clause.end - clause.start == len(said.message.content):
        odds["not_own"] = clause.chance("not_own") * _SUPPOSED_ALONE
    total = sum(odds.values()) or 1
    return label_of(clause._replace(chances={label: each / total for label, each in odds.items()}))
