"""Stored nodes of one class, held by column. A cell is decoded only when it is asked for."""

from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property
from itertools import accumulate, count, pairwise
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


class _Packed:
    """Cells that are never NULL, one after another. Text is in UTF-8."""

    def __init__(self) -> None:
        self.data, self.bounds = bytearray(), array("q", [0])

    def extend(self, cells: Sequence[Any]) -> None:
        cells = list(map(str.encode, cells)) if isinstance(cells[0], str) else cells
        self.bounds.fromlist(list(accumulate(map(len, cells), initial=self.bounds.pop())))
        self.data += b"".join(cells)

    def __getitem__(self, row: int) -> str:
        return self.data[self.bounds[row] : self.bounds[row + 1]].decode()

    def at(self, rows: np.ndarray) -> list[str]:
        text: Any = self.data.decode() if (is_ascii := self.data.isascii()) else self.data
        cells = [text[start:end] for start, end in pairwise(self.bounds)]
        cells = cells if len(rows) == len(cells) else [cells[row] for row in rows.tolist()]
        return cells if is_ascii else [cell.decode() for cell in cells]

    def release(self, row: int) -> None:
        start, end = self.bounds[row], self.bounds[row + 1]
        self.data[start:end] = bytes(end - start)


class _Repeated:
    """Each distinct cell once, and for each row the number of its own."""

    def __init__(self) -> None:
        self._known: dict[Any, int] = defaultdict(count().__next__)
        self.numbers = array("i")

    def extend(self, cells: Sequence[Any]) -> None:
        if cells[0] == cells[-1] and cells.count(cells[0]) == len(cells):
            self.numbers += array("i", [self._known[cells[0]]]) * len(cells)
        else:
            self.numbers.fromlist(list(map(self._known.__getitem__, cells)))

    @cached_property
    def distinct(self) -> list[Any]:
        return list(vars(self).pop("_known"))

    def __getitem__(self, row: int) -> Any:
        return self.distinct[self.numbers[row]]

    def release(self, row: int) -> None:
        self._uses[number := self.numbers[row]] -= 1
        if not self._uses[number]:
            self.distinct[number] = None

    @cached_property
    def _uses(self) -> list[int]:
        return np.bincount(self.numbers).tolist()


class Columns:
    """Rows come in batches, in the order of their keys."""

    def __init__(self, kind: type, batches: Iterable[Sequence[Sequence[Any]]] = ()) -> None:
        self._kind, codecs = kind, schema.TABLES[kind].info
        names = [name for name in codecs if name != "key"]
        self._decoders = {name: codecs[name].decode for name in names if name not in schema.ARRAYS}
        self._keys = array("q")
        self._columns: dict[str, Any] = {
            name: _Repeated() if codecs[name].repeats else _Packed() for name in names
        }
        for batch in batches:
            columns = self._keys, *self._columns.values()
            for column, cells in zip(columns, zip(*batch, strict=True), strict=True):
                column.extend(cells)
        self._is_held = bytearray(b"\1" * len(self._keys))
        self._count = len(self._keys)

    def __len__(self) -> int:
        return self._count

    def __contains__(self, key: Any) -> bool:
        return self._row(key) is not None

    @property
    def keys(self) -> np.ndarray:
        """Of the nodes that are held. The arrays and lists below are in this order."""
        return np.asarray(self._keys)[self._rows]

    def node(self, key: int) -> Any:
        return self._kind(key, *self._fields(key, self._decoders))

    def field(self, key: int, name: str) -> Any:
        return self._fields(key, [name])[0]

    def mapped(self, function: Callable[..., Any], *names: str) -> Sequence[Any]:
        """What a function gives for these fields of each node."""
        columns, decoders = ([of[name] for name in names] for of in (self._columns, self._decoders))
        with decoding():
            if isinstance(columns[0], _Packed):
                (column,), (decode,) = columns, decoders
                return list(map(function, map(decode, column.at(self._rows))))
            # Only once for each distinct combination of cells.
            sizes = [max(len(each.distinct), 1) for each in columns]
            numbers = np.ravel_multi_index(
                [np.asarray(c.numbers)[self._rows] for c in columns], sizes
            )
            distinct, of = np.unique(numbers, return_inverse=True)
            values = (
                map(cache(decode), map(column.distinct.__getitem__, own.tolist()))
                for decode, column, own in zip(
                    decoders, columns, np.unravel_index(distinct, sizes), strict=True
                )
            )
            return np.fromiter(map(function, *values), object)[of].tolist()

    def having(self, name: str) -> list[int]:
        """The keys of the nodes whose field is not empty."""
        column = self._columns[name]
        is_set = np.array(list(map(bool, column.distinct)), bool)
        return self.keys[is_set[np.asarray(column.numbers)[self._rows]]].tolist()

    def spans(self) -> np.ndarray:
        """A row for each node. They are read as one list, which is ten times as fast."""
        numbers = self._columns["span"].data.replace(b"]", b",").translate(None, b"[\0")
        with decoding():
            return np.array(from_json(b"[%b0]" % numbers)[:-1], np.int32).reshape(len(self), 3)

    def take_vectors(self) -> np.ndarray:
        """They are handed over, and so can be taken only once."""
        values, sizes = self._take("vector", np.float16)
        if (sizes != sizes[:1]).any():
            raise ValueError("vectors differ in size")
        return values.reshape(len(sizes), sizes.max(initial=0))

    def take_keywords(self) -> tuple[np.ndarray, np.ndarray]:
        """The ids of all nodes' keywords, one after another, and how many each node has."""
        return self._take("keywords", np.int64)

    def release(self, key: int) -> None:
        """Let go of a node that has changed or is gone, as its text may be forgotten."""
        if (row := self._row(key)) is not None:
            self._is_held[row] = False
            self._count -= 1
            for column in self._columns.values():
                column.release(row)

    @property
    def _rows(self) -> np.ndarray:
        return np.flatnonzero(np.frombuffer(self._is_held, bool))

    def _row(self, key: int) -> int | None:
        row = bisect_left(self._keys, key)
        is_there = row < len(self._keys) and self._keys[row] == key and self._is_held[row]
        return row if is_there else None

    def _fields(self, key: int, names: Iterable[str]) -> list[Any]:
        if (row := self._row(key)) is None:
            raise KeyError(key)
        try:
            return [self._decoders[name](self._columns[name][row]) for name in names]
        except UNDECODABLE as error:
            raise UndecodableError from error

    def _take(self, name: str, kind: type) -> tuple[np.ndarray, np.ndarray]:
        column, dtype = self._columns.pop(name), np.dtype(kind).newbyteorder("<")
        sizes = np.diff(column.bounds) // dtype.itemsize
        return np.frombuffer(column.data, dtype).reshape(sizes.sum()), sizes
