"""All that the commands print goes through here."""

import json
import os
import re
import sys
from collections.abc import Iterable
from dataclasses import asdict
from datetime import datetime
from typing import Any, get_args

from xmem.english.dates import written
from xmem.memory import Memory
from xmem.nodes import Address, Level
from xmem.results import Item
from xmem.retrieval.prompt import dated
from xmem.serve.shown import whole_text
from xmem.text import one_line

# Stored text must not be able to drive the terminal, or to turn a line round.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202d\u202e]")


def write(text: str) -> None:
    encoding = sys.stdout.encoding  # a pipe on Windows can't take every character
    safe = _CONTROL.sub("\ufffd", text).encode(encoding, "backslashreplace").decode(encoding)
    try:
        print(safe, flush=True)
    except BrokenPipeError:  # as with `| head`, which has all that it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def note(text: str) -> None:
    print(f"xmem: {_CONTROL.sub(' ', one_line(text))}", file=sys.stderr)


def as_json(value: Any) -> str:
    def plain(each: Any) -> Any:
        return each.isoformat() if isinstance(each, datetime) else asdict(each)

    return json.dumps(value, default=plain, indent=2)


def rows(items: Iterable[Item], empty: str = "") -> str:
    return "\n".join(map(row, items)) or empty


def row(item: Item) -> str:
    """One line, whatever the item holds, so that no text can pass for another row."""
    line = f"{one_line(item.id)}  {dated(item.time, whole_text(item))}"
    tags = one_line(", ".join(filter(None, _tags(item))))
    return f"{line}  ({tags})" if tags else line


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def holdings(memory: Memory) -> str:
    *first, last = (counted(memory.page(each, limit=0).total, each) for each in get_args(Level))
    return f"The memory holds {', '.join(first)} and {last}."


def scope_name(address: Address) -> str:
    parts = zip(("actor", "agent", "scratch", "pool"), address, strict=True)
    return "the " + ", ".join(f"{flag} {name!r}" for flag, name in parts if name)


def _tags(item: Item) -> list[str | None]:
    end = f" {written(item.valid_to)}" if item.valid_to and item.status != "archived" else ""
    return [
        item.kind if item.kind != "fact" else None,
        f"{item.status}{end}" if item.status not in (None, "current") else None,
        item.category,
        "pinned" if item.pinned else None,
        f"weight {item.weight:g}" if item.weight != 1 else None,
        f"said {item.support} times" if item.support > 1 else None,
        counted(item.uses, "use") if item.uses else None,
        counted(len(item.tool_calls), "tool call") if item.tool_calls else None,
    ]
