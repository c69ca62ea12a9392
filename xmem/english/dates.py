"""English dates: resolving relative ones, and finding those that a query names.

A phrase is replaced by a date only as exact as itself: "last week" is "the week before 9 March
2021". Phrases that may point either way, such as "on Friday", stay as they are.
"""

import re
from datetime import date, timedelta
from typing import NamedTuple

from xmem.english.wording import UNITS

# Not from `calendar`, whose names follow the locale.
MONTHS = (
    "January February March April May June July August September October November December"
).split()
WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
_WEEKDAYS = {day[:3]: day for day in WEEKDAYS}
_COUNTS = {"a": 1, "an": 1} | {word: count for count, word in enumerate(UNITS[1:13], 1)}
_MONTH = "|".join(MONTHS)

_RELATIVE = re.compile(
    rf"""\b(?:
      (?P<day>(?:the\ )?day\ before\ yesterday|(?:the\ )?day\ after\ tomorrow|yesterday|tomorrow
        |today|tonight|last\ night|this\ (?:morning|afternoon|evening))
        (?:\ (?P<part>morning|afternoon|evening|night))?
      | (?P<side>last|this\ past|this\ coming|this|next)\ (?P<unit>weekend|week|month|year|summer
        |winter|spring|autumn|{_MONTH}|{"|".join(_WEEKDAYS.values())}|mon|tues?|wed|thurs?|fri|sat)
      | (?P<count>(?:a\ )?(?:few|couple(?:\ of)?)|several|\d{{1,3}}|{"|".join(_COUNTS)})
        \ (?P<step>day|weekend|week|month|year)s?(?P<ago>\ ago(?:\ today)?)
      | (?P<vague>the\ other\ day)
    )\b""",
    re.IGNORECASE | re.VERBOSE | re.ASCII,
)
# "My last week at work", "the next month" and "we last sat" don't count from the time of speaking.
_DETERMINER = re.compile(
    r"(?:\b(?:the|a|my|your|his|our|their|its|very|i|we|they|he|she"
    r"|(?:spent|in|on|during|was|is) her)|\w['’]s) $",
    re.I,
)
# "Twenty-two years ago", "1.5 years ago", "half a year ago", "two or three days ago".
_LONGER_COUNT = re.compile(r"(?:[\w][-–.,/]|\b(?:\w+ty|hundred|thousand|half|or|to|and) )$", re.I)
_ROUGHLY = re.compile(r"\b(?:about|around|almost|nearly|over|than|like|roughly) $", re.I)
_PREPOSITION = re.compile(
    r"\b(?:since|from|until|till|by|for|of|before|after|than|on|in|at|during|is|was) $", re.I
)
_DAY_OFFSETS = {"before": -2, "after": 2, "yesterday": -1, "last": -1, "tomorrow": 1}

_NAMED = re.compile(
    rf"""\b(?:(?P<iso>\d{{4}}-\d\d-\d\d)
      | (?:(?P<day>\d\d?)(?:st|nd|rd|th)?\ (?:of\ )?)?(?P<month>{_MONTH})
        (?:\ (?P<day_after>\d\d?)(?:st|nd|rd|th)?\b)?(?:,?\ ?(?P<year>\d{{4}})(?!-))?
      | (?P<only_year>(?:19|20)\d\d))\b""",
    re.IGNORECASE | re.VERBOSE | re.ASCII,
)

_NAMED_AFTER_A_PREPOSITION = re.compile(rf"\ (?:in|on|during)\ {_NAMED.pattern}", _NAMED.flags)

# Every match has one of these in it, and they are far quicker to look for.
_RELATIVE_HINTS = ("day", "this ", "last ", "next ", " ago", "tomorrow", "tonight")
_MONTH_HINTS = tuple(month.lower() for month in MONTHS)
_YEAR_HINT = re.compile(r"[0-9][0-9]{3}")


class Period(NamedTuple):
    """A year, a month or a day. Without a year it comes round every year."""

    year: int | None
    month: int | None = None
    day: int | None = None

    def days_from(self, when: date) -> int:
        if self.month is None:
            return 0 if when.year == self.year else 366
        years = [self.year] if self.year else [when.year - 1, when.year, when.year + 1]
        starts = [date(year, self.month, 1).toordinal() for year in years if 1 <= year <= 9999]
        first, last = (self.day - 1, self.day - 1) if self.day else (0, 30)
        today = when.toordinal()
        return min(max(start + first - today, today - start - last, 0) for start in starts)


def written(day: date) -> str:
    return f"{day.day} {MONTHS[day.month - 1]} {day.year}"


def resolve(text: str, said: date) -> str:
    """Replace relative dates by what they meant on the day that the text was said."""

    def replacement(match: re.Match[str]) -> str:
        before = text[max(match.start() - 16, 0) : match.start()]
        after = text[match.end() : match.end() + 4]
        is_title = match[0][0].isupper() and re.search(r"\w $|[\"“]$", before)
        try:
            meant = None if is_title else _meaning(match, said, before, after)
        except (OverflowError, ValueError):  # the date lies outside the calendar
            meant = None
        if meant is None:
            return match[0]
        if _PREPOSITION.search(before) or re.match(r"['’]s| (?:is|was)\b", after):
            meant = re.sub(r"^(?:on|in) ", "", meant)
        return meant[0].upper() + meant[1:] if match[0][0].isupper() else meant

    return _RELATIVE.sub(replacement, text) if _has_any(text, _RELATIVE_HINTS) else text


def named_periods(text: str) -> list[Period]:
    if not (_has_any(text, _MONTH_HINTS) or _YEAR_HINT.search(text)):
        return []
    periods = []
    for match in _NAMED.finditer(text):
        if match["iso"]:
            period = Period(*map(int, match["iso"].split("-")))
        elif match["only_year"]:
            period = Period(int(match["only_year"]))
        else:
            day = int(match["day"] or match["day_after"] or 0) or None
            month = MONTHS.index(match["month"].capitalize()) + 1
            period = Period(int(match["year"] or 0) or None, month, day)
            is_verb = match[0].lower() in ("may", "march")
            if is_verb and not _PREPOSITION.search(
                text[max(match.start() - 16, 0) : match.start()]
            ):
                continue
        if period.month is None or 1 <= period.month <= 12:
            periods.append(period)
    return periods


def without_periods(question: str) -> str:
    """As "Where did I live?" is to "Where did I live in May?"."""
    question = re.sub(r" (?:before|earlier|previously)(?=\W*$)", "", question)
    if not mentions_time(question):
        return question
    return _NAMED_AFTER_A_PREPOSITION.sub("", _RELATIVE.sub("", question))


def meant_periods(query: str, asked: date) -> list[Period]:
    """The periods that a query names, where "two weeks ago" is the day that lies so far back."""

    def counted_back(match: re.Match[str]) -> str:
        count, unit = (match["count"] or "").lower(), (match["step"] or match["unit"] or "").lower()
        is_last = (match["side"] or "").lower() in ("last", "this past")
        if unit.startswith("week") and (count or is_last):
            days = 7 * (int(count) if count.isdigit() else _COUNTS.get(count, 2 if count else 1))
        elif unit[:3] in _WEEKDAYS and unit != "month" and is_last:
            days = (asked.weekday() - list(_WEEKDAYS).index(unit[:3])) % 7 or 7
        else:
            return match[0]
        return written(asked - timedelta(days=days))

    return named_periods(resolve(_RELATIVE.sub(counted_back, query), asked))


def mentions_time(text: str) -> bool:
    return bool((_has_any(text, _RELATIVE_HINTS) and _RELATIVE.search(text)) or named_periods(text))


def _has_any(text: str, hints: tuple[str, ...]) -> bool:
    return any(map(text.lower().__contains__, hints))


def _meaning(match: re.Match[str], said: date, before: str, after: str) -> str | None:
    if match["vague"]:
        return f"a few days before {written(said)}"
    if match["count"]:
        amount = match[0].removesuffix(match["ago"])
        return _ago(match["count"].lower(), match["step"].lower(), amount, said, before)
    counts_from_now = not _DETERMINER.search(before) and after != " of "
    if match["side"]:
        unit = match["unit"].lower()
        return _shifted(match["side"].lower(), unit, said) if counts_from_now else None
    phrase = match["day"].lower().split()
    if phrase[0] == "last" and not counts_from_now:
        return None
    offset = next((days for word, days in _DAY_OFFSETS.items() if word in phrase), 0)
    day = written(said + timedelta(days=offset))
    part = match["part"] or (phrase[1] if phrase[0] == "this" else None)
    return f"on the {part.lower()} of {day}" if part else f"on {day}"


def _ago(count: str, step: str, amount: str, said: date, before: str) -> str | None:
    number = int(count) if count.isdigit() else _COUNTS.get(count)
    is_exact = number and not _LONGER_COUNT.search(before) and not _ROUGHLY.search(before)
    if number and is_exact and step == "day":
        return f"on {written(said - timedelta(days=number))}"
    if number and is_exact and step in ("month", "year"):
        return _months_away(said, -number, step)
    return f"{amount.lower()} before {written(said)}"


def _shifted(side: str, unit: str, said: date) -> str | None:
    direction = {"last": -1, "this past": -1, "this": 0, "this coming": 1, "next": 1}[side]
    if unit in ("month", "year"):
        # "This past year" is the twelve months up to now, not the calendar's last year.
        return None if " " in side else _months_away(said, direction, unit)
    if unit.capitalize() in MONTHS:
        if direction == 0:
            return None  # "this may ..."
        ahead = (MONTHS.index(unit.capitalize()) + 1 - said.month) * direction % 12 or 12
        return _months_away(said, ahead * direction, "month")
    if direction == 0:
        return f"the week of {written(said)}" if unit == "week" else None
    name = _WEEKDAYS[unit[:3]].capitalize() if unit[:3] in _WEEKDAYS else unit
    return f"the {name} {'before' if direction < 0 else 'after'} {written(said)}"


def _months_away(said: date, count: int, unit: str) -> str:
    if unit == "year":
        return f"in {said.year + count}"
    year, month = divmod(said.year * 12 + said.month - 1 + count, 12)
    return f"in {MONTHS[month]} {year}"
