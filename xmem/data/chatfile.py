"""Reading the chat files that `xmem add` takes."""

import json
from pathlib import Path
from typing import Any

from xmem.errors import InputError


def read_chat(path: Path) -> list[Any]:
    """The messages of a JSON list, of an object with a "messages" list, or of JSON Lines."""
    try:
        values = _json_values(path.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not JSON ({error.msg}).") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply.") from None
    messages = []
    for value in values:
        found = value.get("messages", [value]) if isinstance(value, dict) else value
        if not isinstance(found, list):
            raise InputError(f"{path} holds something other than messages: {json.dumps(found):.40}")
        messages += found
    return messages


def _json_values(text: str) -> list[Any]:
    """One value is a JSON file, and several in a row are JSON Lines."""
    decoder, values = json.JSONDecoder(), []
    at = len(text) - len(text.lstrip())
    while at < len(text):
        value, at = decoder.raw_decode(text, at)
        values.append(value)
        while text[at : at + 1].isspace():
            at += 1
    return values
