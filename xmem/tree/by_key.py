"""Mappings from keys that are backed by arrays, so that many keys are looked up at once."""

from bisect import bisect_left, insort
from collections.abc import Iterator, MutableMapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from xmem.nodes import KEY_BITS

Keys = Sequence[int] | np.ndarray
_KEY_MASK = (1 << KEY_BITS) - 1


def with_room(rows: np.ndarray, count: int, empty: Any = 0) -> np.ndarray:
    """The array, or a longer copy if it has fewer than `count` rows."""
    if count <= len(rows):
        return rows
    longer = np.zeros((count * 5 // 4, *rows.shape[1:]), rows.dtype)
    longer[: len(rows)] = rows
    if empty:  # zeros take no memory until they are written
        longer[len(rows) :] = empty
    return longer


def marked(keys: Keys, size: int) -> np.ndarray:
    """A mask that is true at these keys."""
    mask = np.zeros(size, bool)
    mask[np.asarray(keys, int)] = True
    return mask


class KeyMap(MutableMapping[int, int]):
    """From keys to whole numbers other than 0. It goes through them in the order of the keys."""

    def __init__(self, keys: Keys = (), values: Keys = ()) -> None:
        self._values, self._count = np.zeros(1, np.int32), 0  # the last is always 0
        self.put(keys, values)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[int]:
        return iter(self.all_keys.tolist())

    def __contains__(self, key: Any) -> bool:
        return self.get(key) is not None

    def __getitem__(self, key: int) -> int:
        if (value := self.get(key)) is None:
            raise KeyError(key)
        return value

    def __setitem__(self, key: int, value: int) -> None:
        self._values = with_room(self._values, key + 2)
        self._count += not self._values.item(key)
        self._values[key] = value

    def __delitem__(self, key: int) -> None:
        self._count -= bool(self[key])
        self._values[key] = 0

    def get(self, key: int, default: Any = None) -> Any:
        return (0 <= key < len(self._values) and self._values.item(key)) or default

    @property
    def all_keys(self) -> np.ndarray:
        return np.flatnonzero(self._values)

    def at(self, keys: Keys) -> np.ndarray:
        """The value of each key, or 0 if it has none."""
        return self._values.take(np.asarray(keys, int), mode="clip")

    def put(self, keys: Keys, values: Keys | int) -> None:
        """The keys are distinct."""
        keys = np.asarray(keys, int)
        self._values = with_room(self._values, keys.max(initial=0) + 2)
        self._count += len(keys) - int(np.count_nonzero(self._values[keys]))
        self._values[keys] = values


class Groups(dict[int, Any]):
    """From numbers to sorted keys, of which any number has none at first.

    It starts as one sorted array, and a group becomes a list when it is first looked up. An
    array of 64-bit `numbers` is used up for that.
    """

    def __init__(self, numbers: Keys = (), keys: Keys = ()) -> None:
        self._pairs = np.asarray(numbers, np.int64)
        self._pairs <<= KEY_BITS
        self._pairs |= np.asarray(keys, np.int32)
        self._pairs.sort()

    # What was never looked up is not in the dict, so these would be wrong.
    get = __contains__ = __iter__ = None  # type: ignore[assignment]

    def __missing__(self, number: int) -> Any:
        bounds = self._pairs.searchsorted((number << KEY_BITS, (number << KEY_BITS) + _KEY_MASK))
        keys = self._listed(self._pairs[slice(*bounds.tolist())] & _KEY_MASK)
        return self.setdefault(number, keys) if keys else keys

    def add(self, number: int, key: Any) -> None:
        insort(self.setdefault(number, self[number]), key)

    def discard(self, number: int, key: int) -> None:
        keys = self[number]
        del keys[bisect_left(keys, key) : bisect_left(keys, key + 1)]

    def leading(self) -> np.ndarray:
        """The first key of each group that it started with."""
        pairs = self._pairs
        is_first = np.ones(len(pairs), bool)
        is_first[1:] = pairs[1:] ^ pairs[:-1] > _KEY_MASK
        return pairs[is_first] & _KEY_MASK

    def _listed(self, keys: np.ndarray) -> Any:
        return keys.tolist()


def homes(keys: np.ndarray, members: Sequence[Sequence[int]]) -> KeyMap:
    """From each member to the key of the node that has it."""
    return KeyMap(np.fromiter(chain.from_iterable(members), int), keys.repeat([*map(len, members)]))


def put_or_delete(links: MutableMapping[Any, Any], key: Any, value: Any) -> None:
    if value is None:
        del links[key]
    else:
        links[key] = value
