"""What the write in hand has changed, so that it commits just that, and what it has yet to do."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from xmem.errors import InputError
from xmem.nodes import KEY_BITS, Operation


class LastKeys(Counter[str]):
    """The last key that was given out, by the name of the node class."""

    def new(self, kind: type) -> int:
        if (self[kind.__name__] + 1) >> KEY_BITS:
            raise InputError(f"A memory can number {2**KEY_BITS - 1:,} items of a level.")
        self[kind.__name__] += 1
        return self[kind.__name__]


class Changes:
    """The parts of a tree share one. It is empty between writes."""

    def __init__(self) -> None:
        self.clear()

    def __bool__(self) -> bool:
        return any(self.touched.values()) or bool(self.operations)

    def clear(self) -> None:
        self.touched: dict[type, set[int]] = defaultdict(set)
        """By node class, the keys that were added, changed or removed."""
        self.former: dict[type, dict[int, Any]] = defaultdict(dict)
        """What the messages, episodes, semantics and themes among those were before."""
        self.operations: list[Operation] = []
        self.erases = False
        """Users' text was deleted, and must leave the vault's files too."""
        self.removes = False
        """A passage or a semantic was removed."""
        self.clear_work()

    def clear_work(self) -> None:
        """Say that nothing is left to derive, as in a tree that was stored whole."""
        self.to_relate: set[int] = set()
        """New statements, not yet compared with any other."""
        self.to_replay: set[int] = set()
        """Statements whose links changed in the past, so their status must be worked out again."""
        self.to_sort: set[int] = set()
        """Statements that may have become current, or ceased to be."""
        self.to_summarise: set[int] = set()
        """Summaries whose details have changed."""

    def note(self, name: str, number: int = 1, ids: Sequence[str] = ()) -> None:
        """Add to the audit trail. No argument may hold anything that a user chose."""
        self.operations.append(Operation(datetime.now(UTC), name, number, tuple(ids)))
