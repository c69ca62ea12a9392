"""Tool calls as text to search and quote: `book_flight(to: Lisbon, seats: [2A, 2B])`.

Stored passages count into this text, so a change to its form needs a rebuild of every vault.
"""

import json
from contextlib import suppress
from typing import Any

from xmem.nodes import Message

STRUCTURE = ("id", "type", "name")
"""The keys of a call that are no arguments."""
# Deeper JSON stays as written. Python's own limit moves with the stack, and the text must not.
_DEEPEST = 20


def indexed_text(message: Message) -> str:
    """What spans count into: the content, and then each call on a new line."""
    return "\n".join([message.content, *map(_readable, message.tool_calls)])


def parsed(text: str) -> Any:
    """The object or array that a text holds as JSON, with its numbers as written. Or None."""
    if not text.lstrip().startswith(("{", "[")):
        return None
    try:
        return json.loads(text, parse_int=str, parse_float=str)
    except (ValueError, RecursionError):
        return None


def _readable(call: dict[str, Any]) -> str:
    body = call["function"] if isinstance(call.get("function"), dict) else call
    given = body.get("arguments", {key: body[key] for key in body if key not in STRUCTURE})
    if not isinstance(given, str):
        given = "" if given is None else json.dumps(given, ensure_ascii=False)
    arguments = _written(given, _DEEPEST)
    if arguments.startswith("{") and arguments.endswith("}"):
        arguments = arguments[1:-1]
    # An escape may stand for half of a surrogate pair, which no tokenizer takes.
    return f"{body.get('name') or 'tool'}({arguments})".encode(errors="replace").decode()


def _written(value: Any, levels: int) -> str:
    """JSON without its quotes and escapes, also where a text holds more JSON."""
    if isinstance(value, str):
        with suppress(RecursionError):
            return value if (inner := parsed(value)) is None else _written(inner, levels)
        return value
    if not isinstance(value, dict | list):
        return json.dumps(value)
    if not levels:
        raise RecursionError
    if isinstance(value, list):
        return "[" + ", ".join(_written(each, levels - 1) for each in value) + "]"
    return "{" + ", ".join(f"{key}: {_written(value[key], levels - 1)}" for key in value) + "}"
