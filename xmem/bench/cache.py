"""The benchmark's cache of model replies and built memories, shared between runs and processes."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from filelock import FileLock

from xmem.data.files import cache_folder


class Entry(NamedTuple):
    """`seconds` is what the value took to compute, so that a hit can be charged the same."""

    value: bytes
    seconds: float


_CLAIM = """INSERT OR IGNORE INTO claims
    SELECT :key, :owner WHERE NOT EXISTS (SELECT 1 FROM entries WHERE key = :key)"""


class Cache:
    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or cache_folder()

    @cached_property
    def _db(self) -> sqlite3.Connection:
        db = sqlite3.connect(self.folder / "replies.sqlite", timeout=300)
        db.execute("PRAGMA synchronous = OFF")
        db.execute("CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value, seconds)")
        db.execute("CREATE TABLE IF NOT EXISTS claims (key TEXT PRIMARY KEY, owner)")
        return db

    def get(self, key: str) -> Entry | None:
        query = "SELECT value, seconds FROM entries WHERE key = ?"
        row = self._db.execute(query, (key,)).fetchone()
        return Entry(*row) if row else None

    def fill(
        self, keys: Sequence[str], compute: Callable[[list[str]], list[Entry]]
    ) -> dict[str, Entry]:
        """The entries of distinct keys, each computed by only one of the processes that want it.

        A process claims the keys that nobody else has, computes them in one call, and then waits
        for the rest. It holds no claim while it waits, so two can't wait for each other.
        """
        found: dict[str, Entry] = {}
        while missing := [key for key in keys if key not in found]:
            with self._holding(me := uuid4().hex):
                owners = self._claim(missing, me)
                if mine := [key for key in missing if owners.get(key) == me]:
                    found |= self._put(dict(zip(mine, compute(mine), strict=True)))
            for owner in set(owners.values()) - {me}:
                with self._holding(owner):  # it is free once the owner has finished, or has died
                    pass
            found |= {key: each for key in missing if key not in found and (each := self.get(key))}
        return found

    def vault(self, key: str) -> Path:
        """Where the memory with this key is built. It has its folder to itself."""
        return self.folder / "memories" / key / "vault.db"

    def close(self) -> None:
        self._db.close()

    def _claim(self, keys: Sequence[str], owner: str) -> dict[str, str]:
        """Gives the owner of each of the keys that has no entry yet."""
        query = "SELECT key, owner FROM claims WHERE key = ?"
        with self._db:
            self._db.executemany(_CLAIM, [{"key": key, "owner": owner} for key in keys])
            return dict(row for key in keys for row in self._db.execute(query, (key,)))

    def _put(self, entries: dict[str, Entry]) -> dict[str, Entry]:
        with self._db:
            rows = [(key, *entry) for key, entry in entries.items()]
            self._db.executemany("INSERT OR IGNORE INTO entries VALUES (?, ?, ?)", rows)
        return entries

    @contextmanager
    def _holding(self, owner: str) -> Iterator[None]:
        """An owner's lock. Its claims end with the block, and its name is never used again."""
        path = self.folder / "claims" / owner
        try:
            with FileLock(path):
                try:
                    yield
                finally:
                    with self._db:
                        self._db.execute("DELETE FROM claims WHERE owner = ?", (owner,))
        finally:
            with suppress(FileNotFoundError, PermissionError):  # another process removes it
                path.unlink()
