"""The benchmark's cache of model replies, shared between runs and processes."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import platformdirs


def cache_folder() -> Path:
    folder = Path(os.environ.get("XMEM_CACHE") or platformdirs.user_cache_path("xmem"))
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()


class Entry(NamedTuple):
    """`seconds` is what the value took to compute, so that a hit can be charged the same."""

    value: bytes
    seconds: float


class Cache:
    def __init__(self) -> None:
        self._db = sqlite3.connect(cache_folder() / "replies.sqlite", timeout=300)
        self._db.execute("PRAGMA synchronous = OFF")
        self._db.execute("CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value, seconds)")

    def get(self, key: str) -> Entry | None:
        query = "SELECT value, seconds FROM entries WHERE key = ?"
        row = self._db.execute(query, (key,)).fetchone()
        return Entry(*row) if row else None

    def put(self, entries: Iterable[tuple[str, Entry]]) -> None:
        with self._db:
            rows = [(key, *entry) for key, entry in entries]
            self._db.executemany("INSERT OR IGNORE INTO entries VALUES (?, ?, ?)", rows)
