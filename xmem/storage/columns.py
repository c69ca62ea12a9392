"""Stored nodes of one class, held by column. A cell is decoded only when it is asked for."""

from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import compress, repeat
from typing import Any

import numpy as np
from pydantic_core import from_json

from xmem.errors import DamageError
from xmem.storage import schema

UNDECODABLE = (ValueError, TypeError, LookupError, AttributeError, OverflowError)
"""What a damaged value raises when it is decoded or put in a tree."""


class UndecodableError(DamageError):
    """Whoever knows the vault's name tells the user."""


@contextmanager
def decoding() -> Iterator[None]:
    try:
        yield
    except UNDECODABLE as error:
        raise UndecodableError from error


class Columns:
    """Rows come in batches, in the order of their keys. `keys` keeps those that were released."""

    def __init__(self, kind: type, batches: Iterable[Sequence[Sequence[Any]]] = ()) -> None:
        self._kind, codecs = kind, schema.TABLES[kind].info
        self._codecs = {n: c for n, c in codecs.items() if n not in ("key", *schema.ARRAYS)}
        self._keys = array("q")
        self._cells: dict[str, list[Any]] = {name: [] for name in self._codecs}
        self._bytes = {name: bytearray() for name in schema.ARRAYS}
        self._sizes = {name: array("q") for name in schema.ARRAYS}
        for batch in batches:
            for name, cells in zip(codecs, zip(*batch, strict=True), strict=True):
                self._extend(name, cells)
        self._is_held = bytearray(b"\1" * len(self._keys))
        self._count = len(self._keys)

    def __len__(self) -> int:
        return self._count

    def __contains__(self, key: Any) -> bool:
        return self._row(key) is not None

    @property
    def keys(self) -> np.ndarray:
        """Of the nodes that are held. The arrays and columns below are in this order."""
        return np.frombuffer(self._keys, np.int64)[np.frombuffer(self._is_held, bool)]

    def node(self, key: int) -> Any:
        if (row := self._row(key)) is None:
            raise KeyError(key)
        try:
            return self._kind(key, *[self._value(name, row) for name in self._codecs])
        except UNDECODABLE as error:
            raise UndecodableError from error

    def field(self, key: int, name: str) -> Any:
        if (row := self._row(key)) is None:
            raise KeyError(key)
        try:
            return self._value(name, row)
        except UNDECODABLE as error:
            raise UndecodableError from error

    def mapped(self, function: Callable[..., Any], *names: str) -> list[Any]:
        """What a function gives for these fields of each node."""
        codecs, columns = [self._codecs[name] for name in names], list(map(self._column, names))

        def of_cells(*cells: Any) -> Any:
            return function(*(c.decode(cell) for c, cell in zip(codecs, cells, strict=True)))

        with decoding():
            if all(each.repeats for each in codecs):
                return list(map(cache(of_cells), *columns))
            values = (
                cells if each.decode is schema.as_is else map(each.decode, cells)
                for each, cells in zip(codecs, columns, strict=True)
            )
            return list(map(function, *values))

    def having(self, name: str) -> list[int]:
        """The keys of the nodes whose field is not empty."""
        return list(compress(self._keys, self._cells[name]))

    def spans(self) -> np.ndarray:
        """A row for each node. They are read as one list, which is ten times as fast."""
        with decoding():
            numbers = ",".join(self._column("span")).replace("[", "").replace("]", "")
            return np.array(from_json(f"[{numbers}]"), np.int32).reshape(len(self), 3)

    def take_vectors(self) -> np.ndarray:
        """They are handed over, and so can be taken only once."""
        if len(sizes := set(self._sizes.pop("vector"))) > 1:
            raise ValueError("vectors differ in size")
        vectors = np.frombuffer(self._bytes.pop("vector"), "<f2")
        return vectors.reshape(len(self._keys), max(sizes, default=0) // 2)

    def take_keywords(self) -> tuple[np.ndarray, np.ndarray]:
        """The ids of all nodes' keywords, one after another, and how many each node has."""
        counts = np.frombuffer(self._sizes.pop("keywords"), np.int64) // 8
        return np.frombuffer(self._bytes.pop("keywords"), "<i8").reshape(counts.sum()), counts

    def release(self, key: int) -> None:
        """Let go of a node that has changed or is gone, as its text may be forgotten."""
        if (row := self._row(key)) is not None:
            self._is_held[row] = False
            self._count -= 1
            for cells in self._cells.values():
                if row < len(cells):
                    cells[row] = None

    def _extend(self, name: str, cells: Sequence[Any]) -> None:
        if name == "key":
            self._keys.extend(cells)
        elif name in schema.ARRAYS:
            self._sizes[name].extend(map(len, cells))
            self._bytes[name] += b"".join(cells)
        elif cells[0] is not None or cells.count(None) < len(cells):
            # Many columns are seldom set, so each ends with its last batch that holds anything.
            column, known = self._cells[name], dict[Any, Any]()
            column.extend(repeat(None, len(self._keys) - len(cells) - len(column)))
            column.extend(
                map(known.setdefault, cells, cells) if self._codecs[name].repeats else cells
            )

    def _row(self, key: int) -> int | None:
        row = bisect_left(self._keys, key)
        return (
            row if row < len(self._keys) and self._keys[row] == key and self._is_held[row] else None
        )

    def _value(self, name: str, row: int) -> Any:
        cells = self._cells[name]
        return self._codecs[name].decode(cells[row] if row < len(cells) else None)

    def _column(self, name: str) -> list[Any]:
        cells = self._cells[name]
        whole = cells + [None] * (len(self._keys) - len(cells))
        return whole if len(self) == len(whole) else list(compress(whole, self._is_held))
