"""What is particular to SQLite: connecting, locking, copying, and clearing deleted bytes."""

import os
import sqlite3
import stat
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from functools import cache
from pathlib import Path
from typing import Any

import sqlalchemy as sql

from xmem.errors import DamageError, VaultError
from xmem.nodes import Address
from xmem.storage import erasing
from xmem.storage.database import AbsentError
from xmem.storage.locks import FileLocks
from xmem.text import one_line

SIDE_FILES = ("-wal", "-shm", "-journal")
_WAIT_SECONDS = 60


class SQLite:
    """A `Database` in a file or in memory, on one connection that threads take in turn."""

    def __init__(self, location: str, may_be_new: bool) -> None:
        self.name = location
        self.file = None if location == ":memory:" else Path(location).resolve()
        if not (may_be_new or (self.file and self.file.exists())):
            raise AbsentError(location)
        self.locks = FileLocks(self.file)
        self._engine = _engine(self.file, "rwc")
        dialect = self._engine.dialect
        self._compiled = cache(lambda statement: str(statement.compile(dialect=dialect)))
        self._connection: sql.Connection | None = None
        self._lock = threading.RLock()
        self._closed = self._is_sparse = False

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._connection:
                self._connection.close()
            self._engine.dispose()

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[sql.Connection]:
        with self._guarded(), (db := self._connected()).begin():
            # A writer locks at once: a reader that later asks for the lock fails without waiting.
            self._driver().execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield db

    @contextmanager
    def changing(self, address: Address | None = None) -> Iterator[sql.Connection]:
        turn = self.locks.respect(address) if address else nullcontext()
        with turn, self.transaction(write=True) as db:
            yield db

    def look_up(self, statement: sql.Select, digest: str) -> Sequence[Any] | None:
        with self._guarded():
            return self._driver().execute(self._compiled(statement), [digest]).fetchone()

    @contextmanager
    def inspecting(self) -> Iterator[sql.Connection]:
        # A connection that may write would fold a log that was left behind into the file.
        is_left_open = self.file and self.file.exists() and _has_log(self.file)
        engine = _engine(self.file, "ro") if is_left_open else None
        try:
            with self._guarded(), engine.begin() if engine else self.transaction() as db:
                yield db
        finally:
            if engine:
                engine.dispose()

    @contextmanager
    def creating(self) -> Iterator[sql.Connection]:
        with self._guarded():
            _to_write_ahead_log(self._driver())
        with self.transaction(write=True) as db:
            yield db
            erasing.vouch(db)

    @contextmanager
    def migrating(self) -> Iterator[sql.Connection]:
        """A file that can't be written is left as it is, and read from a copy in memory."""
        is_read_only = self.file and not os.access(self.file, os.W_OK)
        with self._guarded():
            if is_read_only:
                with closing(self._connected()) as source:
                    engine, self._engine = self._engine, _engine(None, "rwc")
                    self._connection = None
                    source.connection.backup(self._driver())
                engine.dispose()
            with self.transaction(write=True) as db:
                yield db
                erasing.purge(db)
            if is_read_only:
                self.scrub()
                self._driver().execute("PRAGMA query_only = ON")

    def is_blank(self, db: sql.Connection) -> bool:
        # SQLite takes a file of one byte for an empty database.
        is_one_byte = self.file and self.file.stat().st_size == 1
        return not (is_one_byte or db.exec_driver_sql("SELECT 1 FROM sqlite_master").first())

    def furnish(self, db: sql.Connection) -> None:
        erasing.ledger.create(db)
        db.execute(erasing.ledger.insert())

    def removing(self, table: sql.Table) -> sql.Executable:
        return erasing.emptying(table)

    def note_commit(self, db: sql.Connection, added: int, removed: int, erases: bool) -> None:
        self._is_sparse = erasing.tally(db, added, removed, erases)

    def note_drop(self, db: sql.Connection, spaces: Sequence[dict[str, int]]) -> None:
        self.note_commit(db, 0, erasing.empty_spaces(db, spaces), erases=True)

    def note_tokens(self, db: sql.Connection) -> None:
        erasing.rewrite_tokens(db)

    def note_purge(self, db: sql.Connection) -> None:
        erasing.purge(db)

    def scrub(self) -> None:
        with self.transaction() as db:
            pending = erasing.pending(db)
        try:
            self._finish(pending)
        except VaultError as error:
            raise VaultError(
                f"{error}. The deletion is committed, but its text may stay in the vault's files "
                "until the vault is next opened or deleted from."
            ) from error

    def tidy(self) -> None:
        with self._lock:
            if self._is_sparse:
                self._is_sparse = False
                with self.transaction(write=True) as db:
                    erasing.purge(db)
                    pending = erasing.pending(db)
                self._finish(pending)

    def damage(self, db: sql.Connection) -> list[str]:
        """What SQLite finds wrong with the file's pages and indexes."""
        found = db.exec_driver_sql("PRAGMA integrity_check(10)").scalars().all()
        orphans = {row[0] for row in db.exec_driver_sql("PRAGMA foreign_key_check")}
        return [
            *(one_line(cause) for cause in found if cause != "ok"),
            *(f"the table {table} has rows that belong to no space" for table in sorted(orphans)),
        ]

    def copy(self, to: Path) -> None:
        """One moment of the vault, row by row, so that no deleted bytes come along."""
        with self._guarded():
            self._driver().execute("VACUUM INTO ?", [to.as_uri()])
        with closing(SQLite(str(to), may_be_new=False)) as made, made.creating():
            pass  # which gives it a log, and vouches for its pages

    def _finish(self, pending: erasing.PendingScrub | None) -> None:
        if pending:
            with self._guarded():
                _clear(self._driver(), pending.needs_rewrite)
            with self.transaction(write=True) as db:
                erasing.note_done(db, pending)

    def _connected(self) -> sql.Connection:
        self._connection = self._connection or self._engine.connect()
        return self._connection

    def _driver(self) -> Any:
        return self._connected().connection.dbapi_connection

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        with self._lock:
            if self._closed:
                raise VaultError(f"The vault {self.name} is closed.")
            try:
                yield
            except sql.exc.DBAPIError as error:
                raise _explained(self.name, error.orig) from error
            except sqlite3.Error as error:
                raise _explained(self.name, error) from error


def is_database(file: Path) -> bool:
    """Asked of SQLite itself: to close a plain handle would drop this process's locks on it."""
    if not (file.is_file() and file.stat().st_size > 1):
        return False
    try:
        with closing(sqlite3.connect(f"{file.as_uri()}?immutable=1", uri=True)) as db:
            db.execute("PRAGMA schema_version")
    except sqlite3.Error as error:
        return error.sqlite_errorcode != sqlite3.SQLITE_NOTADB
    return True


def _engine(file: Path | None, mode: str) -> sql.Engine:
    """The `mode` is "ro", or "rwc" to make a file that isn't there."""

    def connect() -> sqlite3.Connection:
        is_new = file and not file.exists()
        if file:
            _free_side_files(file)
        # With no isolation level the driver leaves BEGIN to us, so reads get a snapshot too.
        db = sqlite3.connect(
            f"{file.as_uri()}?mode={mode}" if file else ":memory:",
            _WAIT_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            uri=True,
        )
        try:
            if file and is_new:
                file.chmod(0o600)  # SQLite gives the side files the same
            db.executescript(
                "PRAGMA secure_delete = ON; PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL"
            )
        except BaseException:
            db.close()
            raise
        return db

    # Hidden parameters keep users' text out of error messages.
    made = sql.create_engine(
        "sqlite://", creator=connect, poolclass=sql.StaticPool, hide_parameters=True
    )
    sql.event.listen(made, "handle_error", _keep_connection)
    return made


def _free_side_files(file: Path) -> None:
    """Those that a reader left while the vault was read-only have the mode that it had then."""
    for side in (Path(f"{file}{each}") for each in SIDE_FILES):
        with suppress(FileNotFoundError):
            if (mode := file.stat().st_mode) & ~side.stat().st_mode & stat.S_IWUSR:
                side.chmod(stat.S_IMODE(mode))


def _explained(location: str, error: BaseException | None) -> VaultError:
    code = getattr(error, "sqlite_errorcode", 0)
    if code == sqlite3.SQLITE_READONLY_ROLLBACK:  # it has a journal, which no vault ever has
        return VaultError(f"{location} is not an xmem vault.")
    if code & 0xFF == sqlite3.SQLITE_CORRUPT:
        return DamageError(f"{location} is damaged ({error}). Restore it from a backup.")
    return VaultError(f"{location}: {error}")


def _has_log(file: Path) -> bool:
    return any(Path(f"{file}{side}").exists() for side in ("-wal", "-journal"))


def _clear(db: sqlite3.Connection, rewrite: bool) -> None:
    if rewrite:
        db.execute("VACUUM")
    _insist(lambda: not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0])


def _keep_connection(failure: Any) -> None:
    # On Ctrl-C SQLAlchemy would drop the connection, and with it all of a vault in ":memory:".
    failure.is_disconnect = False


def _to_write_ahead_log(db: sqlite3.Connection) -> None:
    def switched() -> bool:
        try:
            if db.execute("PRAGMA journal_mode").fetchone() != ("wal",):
                # By way of MEMORY, so that a kill can't leave a journal file.
                db.executescript("PRAGMA journal_mode = MEMORY; PRAGMA journal_mode = WAL")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            return False
        return True

    _insist(switched)


def _insist(attempt: Callable[[], bool]) -> None:
    """SQLite waits for most locks, but not for another's checkpoint or change of journal mode."""
    deadline = time.monotonic() + _WAIT_SECONDS
    while not attempt():
        if time.monotonic() > deadline:
            raise sqlite3.OperationalError("another program is holding the vault")
        time.sleep(0.01)
