"""The nodes of one class. Those that were loaded stay in columns, and are built when asked for."""

from collections.abc import Callable, Iterator, MutableMapping
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np

from xmem.storage.columns import Columns
from xmem.tree.by_key import with_room
from xmem.tree.changes import Changes

T = TypeVar("T")
_KEPT_BUILT = 20_000


@dataclass(frozen=True, eq=False)
class Column:
    """A number for each node: what a function gives for some of its fields."""

    fields: tuple[str, ...]
    of: Callable[..., Any]
    dtype: Any = np.int32
    empty: Any = 0
    """Where a key has no node."""

    def value(self, node: Any) -> Any:
        return self.of(*[getattr(node, name) for name in self.fields])


SPAN = Column(("span",), tuple, (np.int32, 3))


class Table(MutableMapping[int, T]):
    """By key, and in the order of the keys. It notes each change in `changes`."""

    def __init__(self, kind: type[T], changes: Changes) -> None:
        self._kind, self._changes = kind, changes
        self.load(Columns(kind))

    def load(self, stored: Columns) -> None:
        """Into a table that was never used."""
        self._stored = stored
        self._built: dict[int, T] = {}
        self._own: dict[int, T] = {}  # put since the load
        self._arrays: dict[Column, np.ndarray] = {}
        self._size = int(stored.keys.max(initial=0)) + 1

    def __len__(self) -> int:
        return len(self._stored) + len(self._own)

    def __iter__(self) -> Iterator[int]:
        return iter(sorted([*self._stored.keys.tolist(), *self._own]))

    def __contains__(self, key: Any) -> bool:
        return key in self._own or key in self._stored

    def __getitem__(self, key: int) -> T:
        if (node := self._own.get(key) or self._built.get(key)) is None:
            if len(self._built) == _KEPT_BUILT:
                self._built.clear()
            node = self._built[key] = self._stored.node(int(key))
        return node

    def __setitem__(self, key: int, node: T) -> None:
        self._release(key)
        self._own[key] = node
        if key >= self._size:
            self._size = key * 5 // 4 + 1
            self._arrays = {c: self._sized(c, values) for c, values in self._arrays.items()}
        for column, values in self._arrays.items():
            values[key] = column.value(node)

    def __delitem__(self, key: int) -> None:
        self._release(key)
        self._own.pop(key, None)
        for column, values in self._arrays.items():
            values[key] = column.empty

    @property
    def last_key(self) -> int:
        """Or 0 if it is empty."""
        return max(int(self._stored.keys.max(initial=0)), max(self._own, default=0))

    def field(self, key: int, name: str) -> Any:
        """A node's field, for which the node isn't built."""
        node = self._own.get(key) or self._built.get(key)
        return getattr(node, name) if node else self._stored.field(key, name)

    def having(self, name: str) -> list[int]:
        """The keys of the nodes whose field is set, and perhaps of a few whose field is empty."""
        is_set = attrgetter(name)
        return sorted([*self._stored.having(name), *(k for k, n in self._own.items() if is_set(n))])

    def mapped(self, function: Callable[..., Any], *names: str) -> tuple[np.ndarray, list[Any]]:
        """All keys in some order, and what a function gives for these fields of each node."""
        column = Column(names, function)
        keys = np.concatenate([self._stored.keys, np.fromiter(self._own, int)])
        own = map(column.value, self._own.values())
        return keys, [*self._stored.mapped(function, *names), *own]

    def array(self, column: Column) -> np.ndarray:
        """By key. All of a table's arrays have one length, and follow its changes."""
        if column not in self._arrays:
            values = self._sized(column, np.empty(0, column.dtype))
            if len(stored := self._stored):
                values[stored.keys] = (
                    stored.spans() if column is SPAN else stored.mapped(column.of, *column.fields)
                )
            if self._own:
                values[list(self._own)] = list(map(column.value, self._own.values()))
            self._arrays[column] = values
        return self._arrays[column]

    def _sized(self, column: Column, values: np.ndarray) -> np.ndarray:
        return with_room(values, self._size, column.empty)[: self._size]

    def _release(self, key: int) -> None:
        if key not in (touched := self._changes.touched[self._kind]):
            touched.add(key)
            if key in self:
                self._changes.former[self._kind][key] = self[key]
        if key not in self._own:
            self._stored.release(key)
            self._built.pop(key, None)
