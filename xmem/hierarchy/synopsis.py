"""An episode in up to three sentences: who spoke of what, and the points that matter, as said."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from xmem.english.phrases import is_command, noun_phrases, standing_alone
from xmem.english.wording import speaks_of_self, substance
from xmem.hierarchy.labels import KeyPhrase, beginning, key_phrases, once_each, rarity, unattributed
from xmem.nodes import Message
from xmem.pasted import pasted
from xmem.text import blank, clauses, is_question, one_line, sentences

_CHARS = 300
_POINT_CHARS = 180
_POINTS = 2
_READ_CHARS = 700  # of a message
_READ = 12  # facts or messages
_NAMED = 3
_NAME_CHARS = 40
_WORTH_NAMING = 1.5


class _Point(NamedTuple):
    """`question` is the words that lead up to an answer, with who said them."""

    speaker: str | None
    said: str
    question: str = ""

    def sentence(self, verb: str = "said") -> str:
        closed = _shortened(self.said)
        closed += "." if closed[-1].isalnum() or closed[-1] in ")%" else ""
        return f'{self.question}{self.speaker} {verb}, "{closed}"' if self.speaker else closed


def synopsis(messages: Sequence[Message], facts: Sequence[str]) -> str:
    """Only current facts and plain questions are quoted, as other words may be pasted or outdated.

    The `facts` come with the most central first.
    """
    speakers = list(dict.fromkeys(message.speaker for message in messages))
    facts = [beginning(fact, _READ_CHARS) for fact in once_each(facts[: 2 * _READ])[:_READ]]
    told = [unattributed(fact, speakers) for fact in facts]
    head = _request(messages, told, speakers) or _subject(messages, told, speakers)
    points = [point for fact in facts if (point := _point(fact, speakers))]
    chosen = _chosen(points, head)
    if len(chosen) > 1:
        spoken = one_line(" ".join(message.content for message in messages))
        chosen.sort(key=lambda point: _place(point.said, spoken))
    lines, last = [head], None
    for point in chosen:
        lines.append(point.sentence("added" if point.speaker == last else "said"))
        last = point.speaker
    return " ".join(lines)


def _request(messages: Sequence[Message], told: list[str], speakers: list[str]) -> str | None:
    """What a lone user asked. A question is quoted only if it is all that its message says."""
    said = [message for message in messages if message.role == "user"]
    if len({message.speaker for message in said}) != 1:
        return None
    requests: list[str] = []
    for message in said[:_READ]:
        asked = list(_requests(message))
        is_whole = not requests and asked == [message.content.strip()] and is_question(asked[0])
        if is_whole and len(clauses(asked[0])) == 1 and len(substance(asked[0])) > 1:
            return f'{_shortened(message.speaker, _NAME_CHARS)} asked, "{_shortened(asked[0])}"'
        requests += asked
    topics = key_phrases([*requests, *told], speakers) if requests else []
    topic = next((each for each in topics if each.first < len(requests)), None)
    if not topic or topic.score < _WORTH_NAMING:
        return None
    return f"{_shortened(said[0].speaker, _NAME_CHARS)} asked about {_named(topic)}."


def _requests(message: Message) -> Iterator[str]:
    """What follows a colon or the first line may be pasted, and so may a late command."""
    own = _own(message).strip().partition("\n")[0].partition(": ")[0]
    for at, (start, end) in enumerate(sentences(own)):
        if is_question(own[start:end]) or (at < 2 and is_command(own[start:end])):
            yield own[start:end].strip()


def _subject(messages: Sequence[Message], told: list[str], speakers: list[str]) -> str:
    talking = [each for each in messages if each.role in ("user", "assistant")] or messages
    names = [*dict.fromkeys(message.speaker for message in talking)]
    names = names if len(names) <= _NAMED else [*names[: _NAMED - 1], "others"]
    *others, last = (_shortened(name, _NAME_CHARS) for name in names)
    who = f"{', '.join(others)} and {last}" if others else last
    topics = key_phrases(told, speakers) or key_phrases([*map(_own, talking[:_READ])], speakers)
    return f"{who} talked about {_named(topics[0])}." if topics else f"{who} talked."


def _point(fact: str, speakers: list[str]) -> _Point | None:
    """None if it is a fragment. What was remembered, or written by an LLM, has no speaker."""
    names = [name.strip() for name in speakers]
    speaker = next((name for name in names if fact.startswith(f"{name}: ")), None)
    said = fact.removeprefix(f"{speaker}: ") if speaker else fact
    for other in names if speaker else ():
        asked, _, answer = said.partition(f" {other}: ")
        if answer and is_question(asked):
            return _Point(other, answer, f'{speaker} asked, "{asked}" and ')
    return _Point(speaker, whole) if (whole := standing_alone(said)) else None


def _chosen(points: list[_Point], head: str) -> list[_Point]:
    """The weightiest that fit, unless one repeats another or says far less."""
    topic = set(substance(head))
    weights = [_weight(point, topic) / (_READ + rank) for rank, point in enumerate(points)]
    chosen: list[_Point] = []
    room, seen, least = _CHARS - len(head), set[str](), 0.0
    for weight, point in sorted(zip(weights, points, strict=True), key=lambda each: -each[0]):
        if len(chosen) == _POINTS or weight < least:
            break
        terms, size = set(substance(point.said)), len(point.sentence("added")) + 1
        if 2 * len(terms & seen) <= len(terms) and size <= room:
            chosen.append(point)
            room, seen, least = room - size, seen | terms, weight / 3
    return chosen


def _weight(point: _Point, topic: set[str]) -> float:
    """More for naming specific things, the topic or the speaker, and less for an aside."""
    said = point.said
    things = sorted(rarity(phrase.words[-1]) for phrase in noun_phrases(said))
    weight = 0.5 + sum(things[-2:]) + 1.5 * speaks_of_self(said)
    weight += 1.5 * (not topic.isdisjoint(substance(said)))
    return weight / (1 + bool(point.question) / 2 + 5 * said.startswith("["))


def _place(said: str, spoken: str) -> int:
    """A fact's dates were resolved, so only a part of it may be found."""
    parts = (said, said[:40], said[-40:], said[:15], said[-15:])
    return next((at for part in parts if (at := spoken.find(part)) >= 0), len(spoken))


def _own(message: Message) -> str:
    return beginning(blank(message.content, pasted(message.content)), _READ_CHARS)


def _named(topic: KeyPhrase) -> str:
    return f"the {topic.text}" if topic.is_counted else topic.text


def _shortened(text: str, chars: int = _POINT_CHARS) -> str:
    if len(text) <= chars:
        return text
    ends = [end for _, end in sentences(text) if chars // 2 < end <= chars]
    return text[: ends[-1]].rstrip() if ends else f"{beginning(text, chars - 2)} …"
