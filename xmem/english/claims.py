"""Comparing what two texts claim, such as an LLM's fact and its message, word by word."""

import re
from collections.abc import Collection, Sequence
from datetime import date

from xmem.english import dates
from xmem.english.wording import UNITS
from xmem.text import STOP_WORDS, Range, stem, terms, word_set, words

_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
_VALUES = {word: value for value, word in enumerate(UNITS)} | {
    word: 10 * tens for tens, word in enumerate(_TENS, 2)
}
_NUMBER = re.compile(
    rf"\d+(?:,\d\d\d)*(?:\.\d+)?|\b(?:(?P<tens>{'|'.join(_TENS)})[- ](?={'|'.join(UNITS[1:10])}))?"
    rf"(?P<word>{'|'.join(_VALUES)})\b"
)
_VALUE = re.compile(
    rf"(?P<number>\d(?:[.,:]?\w)*|\b(?i:{'|'.join(list(_VALUES)[2:])})\b)"
    rf"|\b(?P<weekday>(?i:{'|'.join(dates.WEEKDAYS)})s?)\b"
    r"|(?<=[\w,] )(?P<name>[A-Z][a-z]+(?: [A-Z][a-z]+)*)"
)
REPORTING = word_set("said says told tells mentioned mentions stated states noted notes asked asks")
# A third-person sentence needs these, and they claim nothing of their own.
_FRAME = frozenset(
    map(stem, REPORTING | word_set("named called currently cannot never user assistant"))
)
_MONTHS = frozenset(terms(" ".join(dates.MONTHS)))
_COUNTS = frozenset(map(stem, _VALUES))
_CLAUSE = re.compile(
    r"[,;:.!?()–—]|\b(?:but|because|so|though|although|while|when|and(?= i\b| \w+s\b))\b", re.I
)
_NEGATION = re.compile(
    r"(?:\b(?:not|no|never|nobody|nothing|none|neither|cannot|without|unable|dont|cant|didnt)"
    r"|n['’]t)\b(?! (?:only|wait|believe)\b)",
    re.IGNORECASE,
)
_DOUBT = re.compile(r"\b(?:probably|maybe|perhaps|possibly|might|if)\b", re.IGNORECASE)
_HEDGE = re.compile(r"\b(?:may|would|could|likely|consider|think|wonder|guess|unsure)", re.I)


def content(text: str, speakers: Collection[str]) -> frozenset[str]:
    """The terms that say what happened, without who, when and how many."""
    left_out = _FRAME | _MONTHS | _COUNTS | STOP_WORDS | frozenset(terms(" ".join(speakers)))
    return frozenset(t for t in terms(text) if t not in left_out and not t.isdigit())


def particulars(text: str) -> frozenset[str]:
    """The capitalised words, as terms, and the numbers."""
    names = (word for word in re.findall(r"[^\W\d_]+", text) if word[0].isupper())
    return frozenset(terms(" ".join(names))) | numbers(text)


def values(text: str) -> list[tuple[str | None, Range]]:
    """Where each number, weekday and name stands, and which of the three it is."""
    return [(match.lastgroup, match.span()) for match in _VALUE.finditer(text)]


def numbers(text: str) -> frozenset[str]:
    """In digits. A bare "one" is mostly a pronoun, and the 00 of 4:00 says nothing."""
    found = set()
    for match in _NUMBER.finditer(text.lower()):
        if match["word"]:
            found.add(str(_VALUES[match["word"]] + _VALUES.get(match["tens"], 0)))
        else:
            found.add(match[0].replace(",", "").lstrip("0"))
    return frozenset(found - {"", "0"} - (set() if re.search(r"\b1\b", text) else {"1"}))


def invents(text: str, said: str, speakers: Collection[str], days: Sequence[date]) -> bool:
    """Whether a text has a name, number or date that is not in `said`, nor one of the `days`."""
    known = {*terms(" ".join([said, *speakers])), *numbers(said), *_FRAME}
    known |= {"1"} if "one" in words(said) else set()
    stated = [*dates.named_periods(said), *(dates.Period(d.year, d.month, d.day) for d in days)]
    for period in dates.named_periods(text):
        if not any(_follows(period, each) for each in stated):
            return True
        # A year may be added to a date that lacked one, so long as it is a year of the talk.
        years = {each.year for each in stated}
        known |= {str(period.day), str(period.month)}
        known |= {str(period.year)} if period.year in years else set()
        known |= {stem(dates.MONTHS[period.month - 1].lower())} if period.month else set()
    return not particulars(text) <= known


def flips(text: str, said: str, refused: frozenset[str]) -> bool:
    """Whether one denies what the other affirms. `refused` is a question that was answered no."""
    shared = frozenset(terms(text)) & (frozenset(terms(said)) | refused)
    denied, affirmed = _polarity(text)
    said_denied, said_affirmed = _polarity(said)
    said_denied |= refused
    only_denied = (said_denied - said_affirmed) & shared
    if only_denied and not only_denied & denied:
        return True
    return bool((denied - affirmed) & shared) and not denied & said_denied


def drops_doubt(text: str, said: str) -> bool:
    """Whether a guess or a condition has become a certainty."""
    shared = frozenset(terms(text))
    clauses = re.split(r"[;.!?]|\bbut\b", said)
    nearest = max(clauses, key=lambda clause: len(shared.intersection(terms(clause))))
    return bool(_DOUBT.search(nearest)) and not (_DOUBT.search(text) or _HEDGE.search(text))


def _polarity(text: str) -> tuple[set[str], set[str]]:
    """The terms that follow a negation within their clause, and the others."""
    denied, affirmed = set(), set()
    for clause in _CLAUSE.split(text):
        before, *after = _NEGATION.split(clause)
        affirmed.update(terms(before))
        denied.update(terms(" ".join(after)))
    return denied - STOP_WORDS, affirmed


def _follows(period: dates.Period, stated: dates.Period) -> bool:
    """A date may be less exact than the one stated, and never more."""
    is_year_open = period.year is None or (stated.year is None and period.month is not None)
    return (
        (is_year_open or period.year == stated.year)
        and period.month in (None, stated.month)
        and period.day in (None, stated.day)
    )
