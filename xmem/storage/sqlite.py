"""What is particular to SQLite: connecting, locking, and clearing deleted bytes."""

import sqlite3
from contextlib import closing

import sqlalchemy as sql

from xmem.errors import VaultError

Error = sqlite3.Error
_WAIT_SECONDS = 60


def engine(location: str) -> sql.Engine:
    if "://" in location:
        # Only the scheme is shown, as the rest may hold a password.
        raise VaultError(
            f"A vault is a file or ':memory:'; {location.split(':')[0]}:// is neither."
        )

    def connect() -> sqlite3.Connection:
        # With no isolation level the driver leaves BEGIN to us, so reads get a snapshot too.
        db = sqlite3.connect(location, _WAIT_SECONDS, isolation_level=None, check_same_thread=False)
        db.executescript(
            "PRAGMA secure_delete = ON; PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL"
        )
        return db

    # Hidden parameters keep users' text out of error messages.
    return sql.create_engine(
        "sqlite://", creator=connect, poolclass=sql.StaticPool, hide_parameters=True
    )


def begin(db: sql.Connection, write: bool) -> None:
    # A writer locks at once: a reader that later asks for the lock fails without waiting.
    db.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")


def use_write_ahead_log(engine: sql.Engine) -> None:
    with closing(engine.raw_connection()) as db:
        db.cursor().execute("PRAGMA journal_mode = WAL").fetchone()


def scrub(engine: sql.Engine) -> None:
    """Rewrite the file and empty the log.

    `secure_delete` zeroes a deleted row, but not the copies that were left in the unused part of a
    page when rows moved between pages. Only a rewrite clears those.
    """
    with closing(engine.raw_connection()) as db:
        db.cursor().execute("VACUUM")
        busy, _, _ = db.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    if busy:
        raise VaultError(
            "The deletion is committed, but another program is holding the vault open for reading, "
            "so the text stays in the vault's -wal file until all programs have closed it."
        )
