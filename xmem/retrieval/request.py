"""A read's query and filters, checked."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import TypedDict

from xmem.errors import InputError
from xmem.inputs import check_query, parse_name, parse_time
from xmem.where import Conditions, Where, parse_where

When = datetime | str | None
AUTO = "auto"
_CLOCK_OR_EPOCH = re.compile(r":|\d{9}|\dT\d")


class Options(TypedDict, total=False):
    """What `search`, `recall` and `ask` take beside the query: see docs/curation.md#filters.

    Attributes:
        now: When the question is asked. By default `as_of`, or else the latest message's time.
        speaker: Who "I" is. By default the memory's user, if it has only one.
        as_of: Read the memory as it stood at this moment. A bare date is the start of its day.
        since: Keep only what was said at this time or later.
        until: Keep only what was said at this time or earlier. A bare date is its whole day.
        category: Keep only what is in this category, or with "auto" in the query's own.
        where: Keep only what was said in a session, in a role, by a speaker or with some
            metadata: see `Where`. It is never widened.
        widen: If too little is found, drop the category and then the range. By default only an
            "auto" category is dropped.
    """

    now: When
    speaker: str | None
    as_of: When
    since: When
    until: When
    category: str | None
    where: Where | None
    widen: bool | None


@dataclass(frozen=True)
class ReadRequest:
    query: str
    now: datetime | None = None
    speaker: str | None = None
    as_of: datetime | None = None
    since: datetime | None = None
    until: datetime | None = None
    category: str | None = None
    widen: bool | None = None
    where: Conditions | None = None
    recent: tuple[str, ...] | None = None
    """The turns before the query, if they are not the last that the memory holds."""

    @property
    def is_of_part(self) -> bool:
        """Whether it asks about a part of what was said, whatever has followed elsewhere."""
        return bool(self.since or self.until or self.where)

    def wider(self, is_guessed: bool) -> Iterator["ReadRequest"]:
        """What may be asked instead, in order. `as_of` and `where` are never given up."""
        if self.category and (self.widen or (is_guessed and self.widen is None)):
            yield replace(self, category=None)
        if self.widen and (self.since or self.until):
            yield replace(self, category=None, since=None, until=None)


def parse_request(query: str, options: Options) -> ReadRequest:
    check_query(query)
    if unknown := sorted(set(options) - set(Options.__annotations__)):
        known = ", ".join(Options.__annotations__)
        raise InputError(f"A read takes no {unknown[0]!r}. It takes {known}.")
    as_of, category = parse_time(options.get("as_of"), "as_of"), options.get("category")
    speaker = options.get("speaker")
    since, until = parse_time(options.get("since"), "since"), _end(options.get("until"))
    if since and until and since.timestamp() > until.timestamp():
        raise InputError(f"since ({since}) is later than until ({until}).")
    return ReadRequest(
        query,
        parse_time(options.get("now")) or as_of,
        None if speaker is None else parse_name(speaker, "speaker"),
        as_of,
        since,
        until,
        None if category is None else parse_name(category, "category"),
        options.get("widen"),
        parse_where(options.get("where")),
    )


def _end(given: When) -> datetime | None:
    time = parse_time(given, "until")
    is_day = time and not (time.hour or time.minute or _CLOCK_OR_EPOCH.search(str(given)))
    return time + timedelta(days=1, microseconds=-1) if time and is_day else time
