"""The SQL store: it reads a space or its changes, and commits each write against its revision."""

import logging
import os
import uuid
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import sqlalchemy as sql

from xmem.errors import InputError, ModelError, VaultError, extra
from xmem.nodes import Address, Operation
from xmem.storage import migration, rows, salvage, schema
from xmem.storage.database import AbsentError, Database, Transaction, is_url, shown
from xmem.storage.files import drafted
from xmem.storage.rows import Change, Keys, StaleError, Stored, Version
from xmem.storage.sqlite import SIDE_FILES, SQLite

_log = logging.getLogger(__name__)
_vault = schema.vault.c
_EMBEDDER = sql.select(_vault.embedder, _vault.dimensions)


class Store:
    def __init__(self, location: str, embedder: str | None) -> None:
        """Open or make a vault. With no `embedder`, take an existing vault as it is.

        One of an earlier format can only be copied and checked for damage, until `migrate`.
        """
        self._format = schema.FORMAT_VERSION
        self.dimensions: int | None = None
        self._unrecorded: dict[str, Any] | None = None
        self._database = database = _database(location, may_be_new=embedder is not None)
        self.location, self.file, self.locks = database.name, database.file, database.locks
        self.look_up = database.look_up
        try:
            self.embedder = self._identify(embedder) or self._create(embedder)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._database.close()

    def migrate(self) -> None:
        """Bring the vault to today's format, in one transaction."""
        if self._format < schema.FORMAT_VERSION:
            with self._database.migrating() as db:
                if db.scalar(sql.select(_vault.format)) == 1:  # another process may have been first
                    migration.migrate(db)
            self._format = schema.FORMAT_VERSION
        with self.transaction() as db:
            self._check(db, self.embedder)

    def settings(self) -> dict[str, Any]:
        with self.transaction() as db:
            return db.scalar(sql.select(_vault.settings)) or {}

    def write_with(self, settings: dict[str, Any]) -> None:
        """Have the next commit record these. Only to read with others changes nothing."""
        self._unrecorded = settings

    def check_size(self, size: int) -> None:
        if self.dimensions not in (None, size):
            raise ModelError(
                f"{self.location} holds vectors of {self.dimensions} dimensions, and the embedder "
                f"{self.embedder} now gives {size}. Open it with the embedder that made them, or "
                "move it to this one with xmem.reembed."
            )

    def transaction(self, write: bool = False) -> Transaction:
        """A reader sees one snapshot, and a writer is the only one in the vault."""
        return self._database.transaction(write)

    def addresses(self) -> list[Address]:
        with self.transaction() as db:
            return rows.addresses(db)

    def identity(self) -> str:
        """Tells this vault from any other, to an index or a cache that several share."""
        with self.transaction() as db:
            return db.execute(sql.select(_vault.identity)).scalar_one()

    def versions(self) -> list[Version]:
        with self.transaction() as db:
            return list(map(Version._make, db.execute(rows.VERSIONS)))

    def version(self, address: Address) -> Version | None:
        row = self.look_up(rows.VERSION, rows.digest(address))
        return Version(*row) if row else None

    def load(self, address: Address) -> Stored:
        with self.transaction() as db:
            self._check(db, self.embedder)
            version = rows.version_of(db, address)
            return rows.read(db, version) if version else Stored()

    def since(self, address: Address, seen: Version, also: Keys) -> Stored | None:
        """The nodes that changed after a version, and `also` these. None if only a load tells."""
        with self.transaction() as db:
            version = rows.version_of(db, address)
            if not version or (keys := rows.changed(db, seen, version)) is None:
                return None
            if self.dimensions is None:
                self._check(db, self.embedder)
            keys = {kind: own.union(also.get(kind, ())) for kind, own in keys.items()}
            return rows.read(db, version, keys) if rows.is_few(keys) else None

    def salvage(self, address: Address) -> salvage.Remains | None:
        """What can be read of a space, even if it won't load."""
        with self.transaction() as db:
            version = rows.version_of(db, address)
            return salvage.read(db, version) if version else None

    def damage(self) -> list[str]:
        with self.transaction() as db:
            return self._database.damage(db)

    def audit(self, address: Address) -> list[Operation]:
        with self.transaction() as db:
            if (version := rows.version_of(db, address)) is None:
                return []
            audit = schema.audit.c
            trail = sql.select(*audit[Operation._fields]).where(audit.space == version.space)
            return list(map(Operation._make, db.execute(trail.order_by(audit.id))))

    def commit(self, address: Address, seen: Version | None, change: Change) -> Version:
        with self._database.changing(address) as db:
            if seen is None:  # in any other space, a change of embedder has moved the revision
                self._check(db, self.embedder)
            if size := change.dimensions:
                if self.dimensions is None:
                    first = sql.func.coalesce(_vault.dimensions, size)
                    setting = schema.vault.update().values(dimensions=first)
                    self.dimensions = db.scalar(setting.returning(_vault.dimensions))
                self.check_size(size)
            version = self._write(db, address, seen, change, change.records)
        self._unrecorded = None
        _attempt(self._database.tidy)
        return version

    def replace_derived(self, address: Address, seen: Version, change: Change) -> None:
        """Commit a change in place of all the derived rows of a space."""
        with self.transaction(write=True) as db:
            self._check(db, self.embedder)
            for table in (schema.TABLES[kind] for kind in schema.DERIVED):
                table.create(db, checkfirst=True)
                db.execute(table.delete().where(table.c.space == seen.space))
            self._write(db, address, seen, change)
            self._database.note_purge(db)

    def switch_embedder(
        self, embedder: str, changes: Mapping[Address, tuple[Version | None, Change]]
    ) -> None:
        """Commit every space's new vectors and the embedder's name, all or nothing."""
        with self.transaction(write=True) as db:
            if set(rows.addresses(db)) != set(changes):
                raise StaleError
            for address, (seen, change) in changes.items():
                self._write(db, address, seen, change)
            size = next(filter(None, (change.dimensions for _, change in changes.values())), None)
            db.execute(schema.vault.update().values(embedder=embedder, dimensions=size))
            self._database.note_purge(db)
        self.embedder, self.dimensions = embedder, size
        self.recover()

    def drop(self, **parts: str) -> bool:
        """Erase every space whose address has these parts. An actor's or pool's tokens lose it."""
        spaces, named = schema.spaces, sql.select(schema.addresses.c.space).filter_by(**parts)
        # Locked in one order, so that two drops can't deadlock.
        ids = (
            sql.select(spaces.c.id)
            .where(spaces.c.id.in_(named))
            .order_by(spaces.c.id)
            .with_for_update()
        )
        with self._database.changing() as db:
            if dropped := [{"of": each} for each in db.scalars(ids)]:
                self._database.note_drop(db, dropped)
                db.execute(spaces.delete().where(spaces.c.id == sql.bindparam("of")), dropped)
            if len(parts) == 1:
                _end_reach(db, *parts.popitem())
                self._database.note_tokens(db)
        _attempt(self._database.tidy)
        self.scrub()
        return bool(dropped)

    def scrub(self) -> None:
        """Clear out of the vault's files whatever any process has deleted and not yet cleared."""
        self._database.scrub()

    def recover(self) -> None:
        """Finish a scrub that was cut short. A vault on a full disk must still open."""
        _attempt(self.scrub)

    def backup(self, target: Path) -> None:
        """Copy the vault, which may be in use."""
        # Another vault's log beside the copy would be played into it.
        for taken in (f"{target}{side}" for side in ("", *SIDE_FILES)):
            if os.path.lexists(taken):
                raise InputError(f"{taken} exists, and a backup overwrites nothing.")
        with drafted(target) as draft:
            self._database.copy(draft)

    def _write(
        self,
        db: sql.Connection,
        address: Address,
        seen: Version | None,
        change: Change,
        logged: Keys | None = None,
    ) -> Version:
        version, old = rows.advance(db, address, seen, change)
        if seen:
            rows.log(db, version, logged)
        removed = 0
        for kind, keys in old.items():
            each = [{"of": version.space, "old": key} for key in keys]
            removed += db.execute(self._database.removing(schema.TABLES[kind]), each).rowcount
        added = rows.insert(db, version.space, change)
        self._database.note_commit(db, added, removed, change.erases)
        if self._unrecorded is not None:
            db.execute(schema.vault.update().values(settings=self._unrecorded))
        return version

    def _identify(self, embedder: str | None) -> str | None:
        """The vault's embedder, or None if a vault is yet to be made here."""
        with self._database.inspecting() as db:
            if not self._database.is_blank(db):
                return self._recognise(db, embedder)
        if embedder is None:
            raise AbsentError(self.location)
        return None

    def _recognise(self, db: sql.Connection, embedder: str | None) -> str:
        is_ours = sql.inspect(db).has_table(schema.vault.name)
        found = db.execute(sql.select(*_vault["format", "embedder"])).all() if is_ours else []
        if len(found) != 1:
            raise VaultError(f"{self.location} is not an xmem vault.")
        self._format = found[0].format
        if self._format not in range(1, schema.FORMAT_VERSION + 1):
            raise VaultError(
                f"{self.location} has format {self._format}, and this version of xmem reads up to "
                f"format {schema.FORMAT_VERSION}. Upgrade xmem."
            )
        return self._same(found[0].embedder, embedder)

    def _create(self, embedder: str | None) -> str:
        with self._database.creating() as db:
            if self._database.is_blank(db):  # another process may have been first
                self._database.furnish(db)
                schema.metadata.create_all(db, checkfirst=False)
                row = {
                    "format": schema.FORMAT_VERSION,
                    "embedder": embedder,
                    "identity": uuid.uuid4().hex,
                }
                db.execute(schema.vault.insert(), row)
            return self._recognise(db, embedder)

    def _check(self, db: sql.Connection, embedder: str) -> None:
        """Another process may have moved the vault to another embedder."""
        stored, self.dimensions = db.execute(_EMBEDDER).one()
        self._same(stored, embedder)

    def _same(self, stored: str, embedder: str | None) -> str:
        if embedder not in (None, stored):
            raise VaultError(
                f"{self.location} was embedded with {stored}, not {embedder}. Open it with that "
                f"embedder, or run: xmem reembed --vault {self.location} --embedder {embedder}"
            )
        return stored


def _database(location: str, may_be_new: bool) -> Database:
    if not is_url(location):
        return SQLite(location, may_be_new)
    shown(location)  # refuses another kind of URL, for which no extra would help
    with extra("postgres"):
        from xmem.storage.postgres import PostgreSQL
    return PostgreSQL(location)


def _end_reach(db: sql.Connection, owner: str, name: str) -> None:
    """Take an actor or a pool out of all tokens, as its name may be given to another."""
    tokens, key = schema.tokens, f"{owner}s"
    held = sql.select(tokens.c.name, tokens.c.grants).order_by(tokens.c.name).with_for_update()
    for token, grants in db.execute(held).all():
        if name in grants[key]:
            grants[key].remove(name)
            db.execute(tokens.update().where(tokens.c.name == token).values(grants=grants))


def _attempt(upkeep: Callable[[], None]) -> None:
    """For work that can wait: its failure must not pass for that of the call which set it off."""
    try:
        upkeep()
    except VaultError as error:
        _log.warning("Upkeep of the vault is put off: %s", error)
