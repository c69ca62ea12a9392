"""A space's records as rows, read and written within a transaction."""

import hashlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sql

from xmem.errors import VaultError
from xmem.nodes import Address, Operation
from xmem.storage import schema
from xmem.storage.columns import Columns
from xmem.storage.schema import as_json

Keys = Mapping[type, Collection[int]]
"""By node class."""

_BATCH = 500  # so that their cells stay in the processor's cache
_LOGGED_REVISIONS = 1000
_LOGGED_KEYS = 20_000  # for more, a load is about as quick


class Version(NamedTuple):
    """`erased` is the latest revision that deleted users' text, or 0."""

    space: int
    revision: int
    erased: int = 0


class Record(NamedTuple):
    """A node, with what is indexed of it."""

    node: Any
    vector: np.ndarray | None = None
    keywords: Sequence[int] = ()


@dataclass
class Change:
    """A change to a space: records by node class and key. None deletes a key."""

    state: dict[str, Any] = field(default_factory=dict)
    records: dict[type, dict[int, Any]] = field(default_factory=dict)
    operations: list[Operation] = field(default_factory=list)
    """What a change adds to the audit trail, which is not loaded with the space."""
    erases: bool = False
    """The change deletes users' text, which must then leave the vault's files too."""

    @property
    def dimensions(self) -> int | None:
        """The size of its vectors, if it has any."""
        kinds = (kind for kind in self.records if "vector" in schema.TABLES[kind].c)
        records = (each for kind in kinds for each in self.records[kind].values() if each)
        return next((len(each.vector) for each in records), None)


class Stored(NamedTuple):
    """A space as it is at one version: all of it, or else what is left of the keys `asked` for."""

    version: Version | None = None
    state: Mapping[str, Any] = {}
    nodes: Mapping[type, Columns] = {}
    asked: Keys | None = None


class StaleError(VaultError):
    """Another writer committed first."""

    def __init__(self, message: str = "The vault was written to meanwhile. Try again.") -> None:
        super().__init__(message)


# Statements are built once, as building one costs more than running it.
_spaces, _SPACE = schema.spaces.c, sql.bindparam("of", type_=sql.BigInteger)
VERSIONS = sql.select(*_spaces["id", "revision", "erased_at"])
VERSION = VERSIONS.where(_spaces.digest == sql.bindparam("digest"))
_LAST_KEYS = [
    sql.select(sql.func.max(table.c.key)).where(table.c.space == _SPACE).scalar_subquery()
    for table in schema.TABLES.values()
]
_OUTLINE = sql.select(_spaces.state, *_LAST_KEYS).where(_spaces.id == _SPACE)
_ADVANCE = (
    schema.spaces.update()
    .where(_spaces.id == _SPACE, _spaces.revision == sql.bindparam("seen"))
    .returning(*_LAST_KEYS)
)
_revisions = schema.revisions.c
_LOG = sql.select(_revisions.changed).where(
    _revisions.space == _SPACE, _revisions.revision > sql.bindparam("seen")
)
_TRIM = schema.revisions.delete().where(
    _revisions.space == _SPACE, _revisions.revision <= sql.bindparam("old")
)
_inserting = cache(sql.insert)


def digest(address: Address) -> str:
    return hashlib.sha256(as_json(address).encode()).hexdigest()


def addresses(db: sql.Connection) -> list[Address]:
    named = schema.addresses.c
    found = db.execute(sql.select(*named[Address._fields]).where(named.space.is_not(None)))
    return sorted(map(Address._make, found))


def version_of(db: sql.Connection, address: Address) -> Version | None:
    row = db.execute(VERSION, {"digest": digest(address)}).first()
    return Version(*row) if row else None


def read(db: sql.Connection, version: Version, asked: Keys | None = None) -> Stored:
    state, *last_keys = db.execute(_OUTLINE, {"of": version.space}).one()
    nodes = {}
    for (kind, table), last in zip(schema.TABLES.items(), last_keys, strict=True):
        if last is not None and asked is None:
            nodes[kind] = Columns(kind, _all(db, table, version.space, last))
        elif asked and asked.get(kind):
            nodes[kind] = Columns(kind, _some(db, table, version.space, sorted(asked[kind])))
    return Stored(version, state, nodes, asked)


def changed(db: sql.Connection, seen: Version, now: Version) -> dict[type, set[int]] | None:
    """The keys that were written between two versions, or None if the log doesn't tell."""
    logged = db.scalars(_LOG, {"of": seen.space, "seen": seen.revision}).all()
    if now.space != seen.space or len(logged) != now.revision - seen.revision or None in logged:
        return None
    keys = {
        kind: {key for each in logged for key in each.get(table.name, ())}
        for kind, table in schema.TABLES.items()
    }
    return keys if is_few(keys) else None


def is_few(keys: Keys) -> bool:
    return sum(map(len, keys.values())) <= _LOGGED_KEYS


def log(db: sql.Connection, version: Version, keys: Keys | None) -> None:
    """Note which keys a revision changed. With None, all who hold the space load it again."""
    named = None
    if keys is not None and is_few(keys):
        named = {schema.TABLES[kind].name: list(own) for kind, own in keys.items()}
    row = {"space": version.space, "revision": version.revision, "changed": named}
    db.execute(_inserting(schema.revisions), row)
    if version.revision % (_LOGGED_REVISIONS // 10) == 0:
        db.execute(_TRIM, {"of": version.space, "old": version.revision - _LOGGED_REVISIONS})


def advance(
    db: sql.Connection, address: Address, seen: Version | None, change: Change
) -> tuple[Version, dict[type, list[int]]]:
    """Move the revision on from `seen`, which locks the space until the transaction ends.

    Also returns the change's keys that may have a row already.
    """
    if seen is None:
        row = {"digest": digest(address), "revision": 1, "erased_at": 0, "state": change.state}
        try:
            made = db.execute(_inserting(schema.spaces), row)
        except sql.exc.IntegrityError:
            raise StaleError from None
        (space,) = made.inserted_primary_key  # type: ignore[misc]
        db.execute(_inserting(schema.addresses), {"space": space, **address._asdict()})
        return Version(space, 1), {}
    revision = seen.revision + 1
    version = Version(seen.space, revision, revision if change.erases else seen.erased)
    row = {"revision": revision, "erased_at": version.erased, "state": change.state}
    found = db.execute(_ADVANCE, row | {"of": seen.space, "seen": seen.revision}).first()
    if found is None:
        raise StaleError
    return version, {
        kind: old
        for kind, last in zip(schema.TABLES, found, strict=True)
        if last is not None and (old := [k for k in change.records.get(kind, ()) if k <= last])
    }


def matching(statement: Any) -> Any:
    """Narrow an update or a delete of nodes to the space `of` and the key `old`."""
    columns = statement.table.c
    return statement.where(columns.space == _SPACE, columns.key == sql.bindparam("old"))


def insert(db: sql.Connection, space: int, change: Change) -> int:
    """Returns the number of nodes."""
    count = 0
    for kind, records in change.records.items():
        table = schema.TABLES[kind]
        new = (_row(table, space, record) for record in records.values() if record)
        while batch := list(islice(new, _BATCH)):
            db.execute(_inserting(table), batch)
            count += len(batch)
    if trail := [{"space": space, **each._asdict()} for each in change.operations]:
        db.execute(_inserting(schema.audit), trail)
    return count


def _all(db: sql.Connection, table: sql.Table, space: int, last: int) -> Iterator[Sequence[Any]]:
    after = -1
    while after < last and (batch := _cells(db, _from_key(table), of=space, after=after)):
        yield batch
        after = batch[-1][0]


def _some(
    db: sql.Connection, table: sql.Table, space: int, keys: list[int]
) -> Iterator[Sequence[Any]]:
    for at in range(0, len(keys), _BATCH):
        if batch := _cells(db, _with_keys(table), of=space, keys=keys[at : at + _BATCH]):
            yield batch


def _cells(db: sql.Connection, statement: sql.Select, **values: Any) -> Sequence[Any]:
    """The driver's own rows. SQLAlchemy's would take a third longer."""
    with db.execute(statement, values) as found:
        return found.cursor.fetchall()


def _selecting(table: sql.Table) -> sql.Select:
    return sql.select(*table.c[*table.info]).where(table.c.space == _SPACE).order_by(table.c.key)


@cache
def _from_key(table: sql.Table) -> sql.Select:
    return _selecting(table).where(table.c.key > sql.bindparam("after")).limit(_BATCH)


@cache
def _with_keys(table: sql.Table) -> sql.Select:
    return _selecting(table).where(table.c.key.in_(sql.bindparam("keys", expanding=True)))


def _row(table: sql.Table, space: int, record: Record) -> dict[str, Any]:
    return {"space": space} | {
        name: codec.encode(getattr(record if name in schema.ARRAYS else record.node, name))
        for name, codec in table.info.items()
    }
