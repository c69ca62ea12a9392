"""What is particular to PostgreSQL: pools, advisory locks, reconnecting, and NUL in text."""

import re
import threading
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import psycopg
import sqlalchemy as sql
from psycopg.adapt import Dumper, Loader
from psycopg.conninfo import conninfo_to_dict

from xmem.errors import DamageError, InputError, UnavailableError, VaultError
from xmem.nodes import Address
from xmem.storage import rows, schema
from xmem.storage.database import Transaction, shown
from xmem.text import one_line

_CONNECTIONS = 10
_WAIT_SECONDS = 60
# A machine that vanishes is noticed within a minute, at either end. A URL may set the client's.
_DEFAULTS = {
    "application_name": "xmem",
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 25_000,
}
_SESSION = """
    SET search_path = xmem;
    SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3;
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'
"""

_READ = sql.text("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
# Each statement sees all that was committed while it waited for a lock.
_WRITE = sql.text("BEGIN ISOLATION LEVEL READ COMMITTED")
# Advisory locks are named by two numbers. The first spells "xmem", and 0 is the whole vault.
_OURS = 0x786D656D
_LOCK = sql.text(f"SELECT pg_advisory_xact_lock({_OURS}, CAST(:number AS integer))")
_SHARE = sql.text(
    f"SELECT pg_advisory_xact_lock_shared({_OURS}, 0),"
    f" pg_try_advisory_xact_lock_shared({_OURS}, CAST(:number AS integer))"
)
_ESCAPED = re.compile("\1([01])")


class PostgreSQL:
    """A `Database` in the schema xmem, and its `WriteLocks`."""

    file: Path | None = None

    def __init__(self, url: str) -> None:
        self.name, self.locks = shown(url), self
        try:
            options = _DEFAULTS | conninfo_to_dict(url, client_encoding="utf8")
        except (psycopg.Error, UnicodeError):  # its message may quote the password
            raise InputError(f"The URL of {self.name} has a part that libpq can't read.") from None
        self._work = _engine(options, pool_size=_CONNECTIONS, pool_timeout=_WAIT_SECONDS)
        # WriteLocks have a pool of their own. So whoever holds one can always get on with its work.
        self._waiting = _engine(options, pool_size=1, pool_timeout=None)
        self._held: set[tuple[int, int]] = set()
        self._closed = False

    def close(self) -> None:
        self._closed = True
        self._work.dispose()
        self._waiting.dispose()

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[sql.Connection]:
        with self._transaction(_WRITE if write else _READ) as db:
            if write:
                db.execute(_LOCK, {"number": 0})
            yield db

    inspecting = transaction

    def creating(self) -> Transaction:
        return self.transaction(write=True)

    migrating = creating

    @contextmanager
    def changing(self, address: Address | None = None) -> Iterator[sql.Connection]:
        turn = address and _turn(address)
        needed = turn if turn and (threading.get_ident(), turn) not in self._held else 0
        with self._transaction(_WRITE) as db:
            # To wait here would keep a connection from others, for a write that is stale by then.
            if not db.execute(_SHARE, {"number": needed}).one()[1]:
                raise rows.StaleError
            yield db

    @contextmanager
    def claim(self, address: Address) -> Iterator[None]:
        """The server frees the lock if the connection ends, which at worst costs another try."""
        held = threading.get_ident(), _turn(address)
        with ExitStack() as stack:
            if held not in self._held:
                with self._guarded():
                    db = self._waiting.connect()
                    stack.callback(_release, db)
                    _first(db, _WRITE)
                    db.execute(_LOCK, {"number": held[1]})
                self._held.add(held)
                stack.callback(self._held.remove, held)
            yield

    def look_up(self, statement: sql.Select, digest: str) -> Sequence[Any] | None:
        with self._guarded(), self._work.connect() as db:
            return _first(db, statement, digest=digest).first()

    def is_blank(self, db: sql.Connection) -> bool:
        return not db.exec_driver_sql(
            "SELECT 1 FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace"
            " WHERE nspname = 'xmem' LIMIT 1"
        ).first()

    def furnish(self, db: sql.Connection) -> None:
        if (encoding := db.scalar(sql.text("SHOW server_encoding"))) not in ("UTF8", "SQL_ASCII"):
            raise VaultError(f"{self.name} has the encoding {encoding}, and a vault needs UTF8.")
        # IF NOT EXISTS would ask for the right to make schemas even where one was made for us.
        if not sql.inspect(db).has_schema("xmem"):
            db.exec_driver_sql("CREATE SCHEMA xmem")

    def removing(self, table: sql.Table) -> sql.Executable:
        return _deleting(table)

    # Dead rows are the business of the server's own vacuum.
    def note_commit(self, db: sql.Connection, added: int, removed: int, erases: bool) -> None: ...

    def note_drop(self, db: sql.Connection, spaces: Sequence[dict[str, int]]) -> None: ...

    def note_tokens(self, db: sql.Connection) -> None: ...

    def note_purge(self, db: sql.Connection) -> None: ...

    def scrub(self) -> None: ...

    def tidy(self) -> None: ...

    def damage(self, db: sql.Connection) -> list[str]:
        """The server keeps the foreign keys, and its pages are for pg_amcheck to verify."""
        return []

    def copy(self, to: Path) -> None:
        raise InputError(f"Back up a vault in PostgreSQL with: pg_dump -Fc -n xmem {self.name}")

    @contextmanager
    def _transaction(self, begin: sql.TextClause) -> Iterator[sql.Connection]:
        with self._guarded(), self._work.connect() as db:
            _first(db, begin)
            yield db
            # COMMIT would roll back without a word.
            driver: Any = db.connection.dbapi_connection
            if driver.info.transaction_status == psycopg.pq.TransactionStatus.INERROR:
                raise VaultError(f"{self.name}: a statement failed, and nothing was changed.")
            try:
                db.commit()
            except sql.exc.DBAPIError as error:
                if begin is _WRITE and error.connection_invalidated:
                    raise UnavailableError(
                        f"The connection to {self.name} was lost in a commit. The write is there "
                        "whole or not at all."
                    ) from None
                raise

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        if self._closed:
            raise VaultError(f"The vault {self.name} is closed.")
        # The causes are left out, as the driver's errors can hold rows and the password.
        try:
            yield
        except sql.exc.DBAPIError as error:
            raise _explained(self.name, error.orig, error.connection_invalidated) from None
        except sql.exc.PendingRollbackError:
            raise UnavailableError(f"The connection to {self.name} was lost.") from None
        except sql.exc.TimeoutError:
            raise UnavailableError(f"All connections to {self.name} stayed busy.") from None


class _TextDumper(Dumper):
    """The server's text can't hold NUL, so U+0001 escapes it, and itself."""

    def dump(self, text: str) -> bytes:
        return text.replace("\1", "\x011").replace("\0", "\x010").encode()


class _TextLoader(Loader):
    def load(self, data: Any) -> str:
        text = str(data, "utf-8")
        return _ESCAPED.sub(lambda found: chr(int(found[1])), text) if "\1" in text else text


def _connect(options: dict[str, Any]) -> psycopg.Connection:
    # The driver leaves BEGIN to us, so that a single read is a single round trip.
    db = psycopg.connect(autocommit=True, **options)
    try:
        db.adapters.register_dumper(str, _TextDumper)
        db.adapters.register_loader("text", _TextLoader)
        db.execute(_SESSION)
    except BaseException:
        db.close()
        raise
    return db


def _engine(options: dict[str, Any], pool_size: int, pool_timeout: float | None) -> sql.Engine:
    return sql.create_engine(
        "postgresql+psycopg://",
        creator=partial(_connect, options),
        pool_size=pool_size,
        max_overflow=_CONNECTIONS - pool_size,
        pool_timeout=pool_timeout,
        pool_use_lifo=True,
        hide_parameters=True,
        use_native_hstore=False,
    )


def _first(db: sql.Connection, statement: sql.Executable, **values: str) -> sql.CursorResult:
    """A pooled connection may have died since its last use. Nothing has changed yet, so retry."""
    try:
        return db.execute(statement, values)
    except sql.exc.DBAPIError as error:
        if not error.connection_invalidated:
            raise
    db.rollback()  # SQLAlchemy now replaces all of the pool's connections
    return db.execute(statement, values)


def _release(db: sql.Connection) -> None:
    # A lost connection holds no lock, and must not fail a write that another has committed.
    with suppress(sql.exc.DBAPIError):
        db.rollback()
    db.close()


def _turn(address: Address) -> int:
    return zlib.crc32(rows.digest(address).encode()) >> 1 or 1


@cache
def _deleting(table: sql.Table) -> sql.Delete:
    return rows.matching(table.delete())


def _explained(name: str, error: Any, is_lost: bool) -> VaultError:
    code = error.sqlstate or ""
    if code.startswith(("22", "23")) or isinstance(error, psycopg.DataError):
        return VaultError(f"{name} refused a value: {type(error).__name__}.")  # it may quote it
    cause = one_line(error.diag.message_primary or str(error))
    if code in ("XX001", "XX002"):
        return DamageError(f"{name} is damaged ({cause}). Restore it from a backup.")
    if is_lost or isinstance(error, psycopg.OperationalError):
        return UnavailableError(f"{name} is unavailable: {cause}")
    return VaultError(f"{name}: {cause}")


@sql.event.listens_for(sql.Table, "after_create")
def _adjust(table: sql.Table, db: sql.Connection, **_: Any) -> None:
    if table.metadata is not schema.metadata or db.dialect.name != "postgresql":
        return
    # ANALYZE would copy samples of users' text into pg_statistic, where they outlive a deletion.
    columns = [each.name for each in table.c if not (each.primary_key or each.foreign_keys)]
    unsampled = ", ".join(f'ALTER "{name}" SET STATISTICS 0' for name in columns)
    db.exec_driver_sql(f"ALTER TABLE {table.name} {unsampled}")
    if table is schema.addresses:  # for `drop`. A hash index takes names of any length.
        db.exec_driver_sql("CREATE INDEX addresses_actor ON addresses USING hash (actor)")
