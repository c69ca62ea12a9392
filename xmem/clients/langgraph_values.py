"""A LangGraph store's values: as JSON, as text to search, and under a filter."""

import math
import operator
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, Literal

from xmem.errors import InputError, extra

with extra("langgraph"):
    from langgraph.store.base import get_text_at_path

Index = Literal[False] | list[str] | None
Test = Callable[[Any], bool]

# These names say only that a field holds text. Before a sentence, one would read as its speaker.
_PLAIN_FIELDS = ("text", "content", "memory", "data")
_EQUALITIES = {"$eq": operator.eq, "$ne": operator.ne}
_ORDERS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


def as_json(value: Any) -> Any:
    """A copy with lists for tuples. What else JSON would change is refused."""
    if isinstance(value, Mapping):
        if not all(isinstance(key, str) for key in value):
            raise InputError("The keys in a value must be strings.")
        return {key: as_json(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(as_json, value))
    if isinstance(value, float) and not math.isfinite(value):
        raise InputError(f"JSON has no number {value}.")
    if not isinstance(value, str | int | float | None):
        raise InputError(f"A value holds only what JSON can, and so no {type(value).__name__}.")
    return value


def checked_index(index: Index) -> Index:
    is_paths = isinstance(index, list | tuple) and all(isinstance(each, str) for each in index)
    if not (is_paths or index is None or index is False):
        raise InputError(
            'index takes False, None or a list of paths, such as ["text"]. '
            "The embedder is the vault's own."
        )
    return index


def text_of(value: dict[str, Any], index: Index) -> str:
    """A line for each text at the paths, or else for each field."""
    lines: list[str] = []
    for path in ["$"] if index is None else index or []:
        lines += _lines(value) if path == "$" else get_text_at_path(value, path)
    return "\n".join(lines)


def _lines(value: Any, *names: str) -> Iterator[str]:
    if isinstance(value, dict):
        for name, each in value.items():
            yield from _lines(each, *names, *([] if name in _PLAIN_FIELDS else [name]))
    elif isinstance(value, list):
        for each in value:
            yield from _lines(each, *names)
    elif value is not None:
        yield f"{' '.join(names)}: {value}" if names else str(value)


def parse_filter(given: Mapping[str, Any]) -> Test:
    """Whether a value has all these fields as they are wanted. A missing field counts as None."""
    tests = {name: _test(wanted) for name, wanted in given.items()}
    return lambda value: (
        isinstance(value, dict) and all(test(value.get(name)) for name, test in tests.items())
    )


def _test(wanted: Any) -> Test:
    if isinstance(wanted, list | tuple):
        tests = list(map(_test, wanted))
        return lambda found: (
            isinstance(found, list)
            and len(found) == len(tests)
            and all(map(operator.call, tests, found))
        )
    if not isinstance(wanted, Mapping):
        return _comparison("$eq", wanted)
    if not any(str(name).startswith("$") for name in wanted):
        return parse_filter(wanted)
    tests = [_comparison(*each) for each in wanted.items()]
    return lambda found: all(test(found) for test in tests)


def _comparison(name: str, operand: Any) -> Test:
    if name in _EQUALITIES:
        return partial(_EQUALITIES[name], as_json(operand))
    if name not in _ORDERS:
        known = ", ".join(_EQUALITIES | _ORDERS)
        raise InputError(f"A filter has no operator {name!r}. It has {known}.")
    if not isinstance(operand, str | int | float):
        raise InputError(f"{name} takes a number or a string, not {type(operand).__name__}.")
    return partial(_is_in_order, _ORDERS[name], operand)


def _is_in_order(order: Callable[[Any, Any], bool], bound: str | float, found: Any) -> bool:
    """Digits count as their number, as in LangGraph. Other strings, such as dates, go by letter."""
    try:
        return order(*(float(each) if isinstance(each, str) else each for each in (found, bound)))
    except (TypeError, ValueError):
        return isinstance(found, str) and isinstance(bound, str) and order(found, bound)
