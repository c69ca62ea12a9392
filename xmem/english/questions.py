"""What a question asks for, and what tells of a decision or of a speaker's name."""

import re
from dataclasses import dataclass, field
from functools import cached_property

from xmem.english.breadth import Breadth, breadth
from xmem.english.wording import is_conclusion

_READ_CHARS = 1000
_LIST, _BROAD = 0.5, 0.6  # the least probabilities
_ASKS_TIME = re.compile(r"^when\b|\bhow long\b|\b(?:what|which) (?:date|day|month|year)\b", re.I)
_ASKS_NAME = re.compile(r"where|who|which|what .{0,80}\b(?:name|call|title)", re.I)
_AUXILIARY = r"(?:is|was|are|were|do|does|did|has|have|had)\b"
_ASKS_COUNT = re.compile(r"\bhow (?:many|often)\b|\b(?:list|all|every)\b", re.I)
# "You told me", "did you suggest": the asker wants the assistant's words, not their own.
_ASKS_REPLY = re.compile(
    r"\b(?:did you (?!know)|you (?:\w{2,}ed|said|told|gave|wrote|made|sent)\b"
    r"|(?:of|was|were|in|from) your\b|your (?:\w+ )?(?:answer|reply|advice|suggestion|list))",
    re.IGNORECASE,
)
_ASKS_FORMER = re.compile(
    r"\b(?:used? to (?!make|get)|previous|formerly|former\b|originally|in the past\b(?! \w)"
    r"|(?:my|our|['’]s) old\b)|\b(?:did|was|were)\b.*\b(?:before|earlier|prior to)\b",
    re.IGNORECASE,
)
# "Which cities has she lived in?", "What jobs have I had?"
_ASKS_EVER = re.compile(
    rf"(?:(?!{_AUXILIARY})\S+ ){{1,6}}ha(?:s|ve) (?:\S+ ){{1,3}}(?:\w\w+ed|had|held)\b", re.I
)
_ASKS_PAST = re.compile(r"\b(?:did|was|were|had|happened|made)\b", re.I)
_ASKS_LATEST = re.compile(r"\b(?:now|current(?:ly)?|latest|these days|at the moment)\b", re.I)
_DECIDING = r"\b(?:decid\w+|decisions?|agreed?|plain?|conclu\w+)\b"
_ASKS_DECISION = re.compile(rf"\b(?:what|which|where|have we|did we)\b.*{_DECIDING}(?! to )", re.I)
_DECIDED = re.compile(
    r"\b(?:decision|final(?:ly|i[sz]ed)?|in the end|chose|picked|went with|locked in|signed off"
    r"|approved)\b",
    re.IGNORECASE,
)
_UNDECIDED = re.compile(
    r"(?:n['’]t|\b(?:not|no|never|yet to|need|needs|pending))\b.{0,20}deci", re.I
)
_INTRODUCING = re.compile(r"\b(?:i['’]?m|i am|my name(?: is|['’]s)|call me) (?=(\w++)(?!['’]))")


@dataclass(frozen=True)
class Asks:
    """What a question asks for, by its wording."""

    time: bool
    name: bool
    count: bool
    reply: bool
    """The assistant's words, and not the asker's own."""
    former: bool
    """The value before the current one."""
    past: bool
    latest: bool
    decision: bool
    _question: str = field(repr=False)

    @property
    def list(self) -> bool:
        """Several items, which may have been told at different times."""
        return self._breadth.list > _LIST

    @property
    def broad(self) -> bool:
        """An overview of a person, a topic or the whole conversation."""
        return self._breadth.broad > _BROAD

    @property
    def ever(self) -> bool:
        """Every value that there has been."""
        return self.broad or (self.list and bool(_ASKS_EVER.match(self._question.strip())))

    @cached_property
    def _breadth(self) -> Breadth:
        return breadth(self._question)


def asks(question: str) -> Asks:
    return Asks(
        time=bool(_ASKS_TIME.search(question)),
        name=bool(_ASKS_NAME.match(question)),
        count=bool(_ASKS_COUNT.search(question)),
        reply=bool(_ASKS_REPLY.search(question)),
        former=bool(_ASKS_FORMER.search(question[:_READ_CHARS])),
        past=bool(_ASKS_PAST.search(question)),
        latest=bool(_ASKS_LATEST.search(question)),
        decision=bool(_ASKS_DECISION.search(question[:_READ_CHARS])),
        _question=question,
    )


def words_of_deciding(text: str) -> list[str]:
    return re.findall(_DECIDING, text, re.IGNORECASE)


def is_decision(said: str) -> bool:
    return bool(is_conclusion(said) or _DECIDED.search(said)) and not _UNDECIDED.search(said)


def introduces(said: str, name: str) -> bool:
    """As "i'm kate" does. Both are in lower case."""
    return name in _INTRODUCING.findall(said)
