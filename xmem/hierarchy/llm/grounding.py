"""Finding the sentences that an LLM's fact stands on, or finding that none support it."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from xmem.english import claims, dates
from xmem.english.wording import is_yes_or_no, says_i
from xmem.hierarchy.builder import Fact
from xmem.nodes import Message, Span
from xmem.text import is_question, one_line, sentences, stem, terms, word_set, words

# The share of a fact's terms that must have been said. Half would let "sold her violin" through
# for "sold my cello".
_SUPPORT = 0.6
_FACT_CHARS = 400
_SELF = word_set("i im ive me my mine myself")
_OTHER = word_set("you u your ur yours yourself")
_BOTH = word_set("we us our")


@dataclass(frozen=True)
class Sentence:
    """`text` has its relative dates resolved, where the settings ask for that."""

    message: Message
    span: Span
    text: str

    @cached_property
    def terms(self) -> frozenset[str]:
        said = self.message.content[self.span.start : self.span.end]
        return frozenset(terms(f"{said} {self.text}")) | claims.numbers(self.text)


@dataclass(frozen=True)
class Turn:
    """Characters `start` to `end` of a message are shown. Only one that `states` gives facts."""

    message: Message
    start: int
    end: int
    states: bool
    resolves_dates: bool

    @cached_property
    def sentences(self) -> list[Sentence]:
        shown = self.message.content[self.start : self.end]
        spans = [
            Span(self.message.key, self.start + a, self.start + b) for a, b in sentences(shown)
        ]
        return [
            Sentence(self.message, span, self.dated(self.message.content[span.start : span.end]))
            for span in spans
        ]

    @property
    def text(self) -> str:
        return " ".join(sentence.text for sentence in self.sentences)

    def dated(self, text: str) -> str:
        text = one_line(text)
        return dates.resolve(text, self.message.time.date()) if self.resolves_dates else text


def ground(text: str, cited: Sequence[int], turns: Sequence[Turn]) -> Fact | None:
    """The fact with its spans, if the `cited` among the turns of one sitting support it."""
    speakers = {turn.message.speaker for turn in turns}
    wanted = claims.content(text, speakers)
    if not wanted or len(text) > _FACT_CHARS or is_question(text):
        return None
    options = [
        (at, sentence, _question(turns, at, sentence, wanted))
        for at in cited
        for sentence in turns[at].sentences
        if turns[at].states and not is_question(sentence.text)
    ]

    def rank(option: tuple[int, Sentence, Sentence | None]) -> tuple[int, bool]:
        _, sentence, asked = option
        shared = wanted & (sentence.terms | (asked.terms if asked else frozenset()))
        return len(shared), _is_about(text, sentence, wanted, speakers)

    if not options:
        return None
    at, main, question = best = max(options, key=rank)
    if not all(rank(best)):
        return None
    text = turns[at].dated(_voiced(text, main.message.speaker))
    wanted = claims.content(text, speakers)
    others = [s for each in cited for s in _supporting(turns[each], text, wanted, main)]
    others = [s for s in others if not is_question(s.text) or _answers(main, s, wanted)]
    support = [main, *others, *([question] if question else [])]
    if len(wanted & frozenset().union(*(s.terms for s in support))) < _SUPPORT * len(wanted):
        return None
    if _distorts(text, main, question, support, speakers):
        return None
    spans = _joined([main, *(s for s in others if s != question)])
    span = next(each for each in spans if each.holds(main.span))
    also = tuple(each for each in spans if each != span)
    return Fact(text, span, question.span if question else None, also)


def _question(
    turns: Sequence[Turn], at: int, reply: Sentence, wanted: frozenset[str]
) -> Sentence | None:
    """The question that a turn's first sentence answers, if the fact needs its words."""
    if not at or reply != turns[at].sentences[0]:
        return None
    previous = turns[at - 1]
    asked = [each for each in previous.sentences[-3:] if is_question(each.text)]
    if not asked or previous.message.speaker == reply.message.speaker:
        return None
    is_needed = (wanted & asked[-1].terms) - reply.terms
    return asked[-1] if is_needed and _answers(reply, asked[-1], wanted) else None


def _answers(reply: Sentence, question: Sentence, wanted: frozenset[str]) -> bool:
    """The fact must hold the answer: "I like rock" is no yes to "Do you like jazz?"."""
    return is_yes_or_no(reply.text) or bool((wanted & reply.terms) - question.terms)


def _supporting(turn: Turn, text: str, wanted: frozenset[str], main: Sentence) -> list[Sentence]:
    """Enough of a turn's sentences to hold all that it shares with the fact.

    Each one with a name or number of the fact is among them, so that forgetting takes it along.
    """
    speakers = frozenset(terms(turn.message.speaker))
    marks = (claims.particulars(text) & wanted | claims.numbers(text)) - speakers
    found = [each for each in turn.sentences if each == main or each.terms & marks]
    missing = wanted.difference(*(each.terms for each in found))
    for each in sorted(turn.sentences, key=lambda each: -len(each.terms & wanted)):
        if each.terms & missing:
            found.append(each)
            missing -= each.terms
    return [each for each in found if each != main]


def _distorts(
    text: str,
    main: Sentence,
    question: Sentence | None,
    support: Sequence[Sentence],
    speakers: Collection[str],
) -> bool:
    said = " ".join(each.text for each in support)
    # The day of speaking dates a statement only if it names no time of its own.
    days = [] if dates.mentions_time(main.text) else [main.message.time.date()]
    if dates.named_periods(text) and not days and not _has_year(said):
        said += f" {main.message.time.year}"
    is_no = question and re.match(r"(?:no|nope|nah|never|not)\b", main.text, re.IGNORECASE)
    refused = question.terms - main.terms if question and is_no else frozenset()
    stated = " ".join(each.text for each in support if each != question)
    return (
        claims.invents(text, said, speakers, days)
        or claims.flips(text, stated if refused else said, refused)
        or claims.drops_doubt(text, main.text)
    )


def _has_year(text: str) -> bool:
    return any(period.year for period in dates.named_periods(text))


def _is_about(
    text: str, sentence: Sentence, wanted: frozenset[str], speakers: Collection[str]
) -> bool:
    """Whether the first speaker whom a fact names is the one whom the sentence tells of."""
    names = {name: each for each in sorted(speakers) for name in words(each)[:1]}
    written = words(text)
    at = next((at for at, word in enumerate(written) if word in names), None)
    if at is None:
        return True
    speaker = sentence.message.speaker
    if written[at] in words(speaker)[:1] and claims.REPORTING.intersection(
        written[at + 1 : at + 2]
    ):
        return True
    owners = {speaker}
    # A name before a comma is a form of address.
    for word in words(re.sub(r"\w+[,!]", lambda m: _unless_name(m[0], names), sentence.text)):
        if stem(word) in wanted:
            break
        if word in _OTHER:
            # What an assistant says of the user is its guess, or an echo.
            owners = set() if sentence.message.role == "assistant" else {*speakers} - {speaker}
        elif word in _BOTH:
            owners = {*speakers}
        elif word in _SELF or word in names:
            owners = {names.get(word, speaker)}
    return any(words(owner)[:1] == [written[at]] for owner in owners)


def _unless_name(word: str, names: Collection[str]) -> str:
    return "" if word[:-1].casefold() in names else word


def _voiced(text: str, speaker: str) -> str:
    """Small models copy a message, and its "I" then needs the speaker's name."""
    return f"{speaker}: {text}" if says_i(text) and not text.startswith(f"{speaker}: ") else text


def _joined(support: Sequence[Sentence]) -> list[Span]:
    """Sentences with only spaces between them make one span."""
    spans: list[Span] = []
    for each in sorted(support, key=lambda each: each.span):
        last = spans[-1] if spans and spans[-1].message == each.span.message else None
        if last and not each.message.content[last.end : each.span.start].strip(" "):
            spans[-1] = last._replace(end=each.span.end)
        else:
            spans.append(each.span)
    return spans
