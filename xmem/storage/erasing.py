"""Deleting from a SQLite file so that no byte stays, at a cost that doesn't grow with the file.

`secure_delete` zeroes a deleted row, but not the copies that were left in the unused part of a page
when rows moved between pages. So nodes never move. An insert goes to the end of its table, which
starts a new page and leaves the full one alone (`balance_quick` in SQLite's btree.c). In place of a
DELETE, which would merge pages, every column is set to NULL: an update that shrinks a row never
rebalances. Only the log then has the old bytes.

Where rows must really go, the file is rewritten afterwards.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import sqlalchemy as sql

from xmem.storage import rows, schema

_FLOOR = 10_000
"""So many empty rows are always put up with."""

# What is owed is noted in the deletion's own transaction, so that a crash can't skip it. Each
# `_due` counts up, and its `_done` follows once the log was emptied or the file rewritten.
ledger = sql.Table(
    "ledger",
    sql.MetaData(),
    *(
        sql.Column(name, sql.Integer, nullable=False, default=0)
        for name in ("live", "empty", "log_due", "log_done", "file_due", "file_done")
    ),
)


class PendingScrub(NamedTuple):
    log: int
    file: int
    needs_rewrite: bool


@cache
def emptying(table: sql.Table) -> sql.Update:
    return rows.matching(_nulling(table))


def empty_spaces(db: sql.Connection, spaces: Sequence[dict[str, int]]) -> int:
    """Empty all rows that hold their text or their names. Returns the number of nodes."""
    db.execute(_emptying_space(schema.addresses), spaces)
    return sum(db.execute(_emptying_space(t), spaces).rowcount for t in schema.TABLES.values())


def rewrite_tokens(db: sql.Connection) -> None:
    """Their rows do move, but they are few. A DELETE of all rows zeroes all of a table's pages."""
    if kept := db.execute(schema.tokens.select()).mappings().all():
        db.execute(schema.tokens.delete())
        db.execute(schema.tokens.insert(), list(map(dict, kept)))
        tally(db, 0, 0, erases=True)


def tally(db: sql.Connection, added: int, emptied: int, erases: bool) -> bool:
    """Note a commit. Returns whether empty rows have come to outnumber the others."""
    return db.exec_driver_sql(
        "UPDATE ledger SET live = live + ?, empty = empty + ?, log_due = log_due + ?"
        " RETURNING empty > max(live, ?)",
        (added - emptied, emptied, erases, _FLOOR),
    ).scalar_one()


def purge(db: sql.Connection) -> None:
    """Delete the empty rows. As after any DELETE, a rewrite is then due."""
    live = 0
    db.execute(schema.addresses.delete().where(schema.addresses.c.space.is_(None)))
    for table in schema.TABLES.values():
        db.execute(table.delete().where(table.c.space.is_(None), table.c.key.is_(None)))
        live += db.execute(sql.select(sql.func.count()).select_from(table)).scalar_one()
    db.execute(ledger.update().values(live=live, empty=0, file_due=ledger.c.file_due + 1))


def pending(db: sql.Connection) -> PendingScrub | None:
    found = db.exec_driver_sql(
        "SELECT log_due, file_due, file_due > file_done FROM ledger"
        " WHERE log_due > log_done OR file_due > file_done"
    ).first()
    if found is None:
        return None
    log, file, has_moved = found
    return PendingScrub(log, file, has_moved or _pragma(db, "user") != _pragma(db, "schema"))


def note_done(db: sql.Connection, pending: PendingScrub) -> None:
    db.exec_driver_sql(
        "UPDATE ledger SET log_done = max(log_done, ?), file_done = max(file_done, ?)",
        (pending.log, pending.file),
    )
    if pending.needs_rewrite:
        vouch(db)


def vouch(db: sql.Connection) -> None:
    """Note that the pages are as xmem laid them out.

    Another program's VACUUM, without `secure_delete`, leaves copies of each table's first rows. It
    also moves the schema version on, so the next deletion knows to rewrite the file.
    """
    db.exec_driver_sql(f"PRAGMA user_version = {_pragma(db, 'schema')}")


def _nulling(table: sql.Table) -> sql.Update:
    return table.update().values(dict.fromkeys(table.c, sql.null()))


@cache
def _emptying_space(table: sql.Table) -> sql.Update:
    return _nulling(table).where(table.c.space == sql.bindparam("of"))


def _pragma(db: sql.Connection, version: str) -> int:
    return db.exec_driver_sql(f"PRAGMA {version}_version").scalar_one()
