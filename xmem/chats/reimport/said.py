"""The two sides of a comparison: the messages given, and those stored."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple

from xmem.inputs import MAX_BATCH, parse_messages
from xmem.nodes import Message, Tombstone
from xmem.text import Range, blank

Conversations = Iterable[Iterable[Mapping[str, Any]]]
Threads = Mapping[int, Sequence[Message | Tombstone]]
Clock = Callable[[datetime], Hashable]

# A file that is read in another zone keeps either its instants or its wall times. A spreadsheet
# drops the seconds.
CLOCKS: tuple[Clock, ...] = (lambda time: time.timestamp() // 60, lambda t: t.timetuple()[:5])


class Said(NamedTuple):
    """A checked message, and which of its id and time the caller gave."""

    message: Message
    has_id: bool
    has_time: bool


def parse(
    conversations: Conversations, branch: str | None = None, extract: bool = True
) -> list[list[Said]]:
    given, room = [], MAX_BATCH + 1  # one more, so that too many are refused and not all read
    for each in conversations:
        given.append(list(islice(each, room)))
        if not (room := room - len(given[-1])):
            break
    parsed = iter(
        parse_messages((fields for each in given for fields in each), None, branch, extract)
    )
    return [
        [
            Said(message, fields.get("id") not in (None, ""), bool(fields.get("time")))
            for fields, message in zip(each, islice(parsed, len(each)), strict=True)
        ]
        for each in given
    ]


def words(message: Message, erased: Sequence[Range] = ()) -> Hashable:
    return message.speaker, blank(message.content, erased), message.call_ids
