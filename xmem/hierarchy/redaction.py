"""Taking words out of metadata and tool calls, which keep their shape."""

import json
import re
from collections.abc import Callable
from typing import Any

from xmem.calls import STRUCTURE, parsed
from xmem.text import GAP, Range, replaced

Finder = Callable[[str], list[Range]]

# In JSON's own text: a string, with the colon that makes it a key, or a number.
_SCALAR = re.compile(r'("(?:[^"\\]|\\.)*+")(\s*:)?|-?\d[\d.eE+-]*')


def redacted(value: Any, find: Finder) -> Any:
    """A JSON value without what is found in its texts and numbers. JSON in a text stays JSON."""
    if isinstance(value, dict):
        return {key: redacted(each, find) for key, each in value.items()}
    if isinstance(value, list):
        return [redacted(each, find) for each in value]
    if isinstance(value, str) and parsed(value) is not None:
        return _SCALAR.sub(lambda match: _redacted_scalar(match, find), value)
    if value is None or isinstance(value, bool) or not (found := find(str(value))):
        return value
    return replaced(str(value), found, lambda _: GAP)


def redacted_call(call: dict[str, Any], find: Finder) -> dict[str, Any]:
    """It stays a call of the same tool, which its result can name."""
    kept = {
        key: value if key in STRUCTURE else redacted(value, find) for key, value in call.items()
    }
    if isinstance(function := call.get("function"), dict) and "name" in function:
        kept["function"]["name"] = function["name"]
    return kept


def _redacted_scalar(match: re.Match[str], find: Finder) -> str:
    text = json.loads(match[1]) if match[1] else match[0]
    if match[2] or (left := redacted(text, find)) == text:
        return match[0]
    # Half of a surrogate pair must stay an escape.
    return json.dumps(left, ensure_ascii=False).encode(errors="backslashreplace").decode()
