"""Reading a space that may be damaged, cell by cell where a row can't be read whole."""

from dataclasses import dataclass, fields
from functools import cache
from typing import Any, get_type_hints

import numpy as np
import sqlalchemy as sql
from pydantic import InstanceOf, TypeAdapter

from xmem.nodes import Growth
from xmem.storage import schema
from xmem.storage.columns import UNDECODABLE
from xmem.storage.rows import Version

Cells = dict[str, Any]
"""By column, the values that could be read and are of the right type."""

_UNREADABLE = (*UNDECODABLE, sql.exc.DBAPIError)
_STATE: dict[str, TypeAdapter[Any]] = {
    "spread": TypeAdapter(tuple[float, float] | tuple[float, float, list[float]]),
    "growth": TypeAdapter(list[tuple[*(each.type for each in fields(Growth))]]),  # type: ignore
    "counts": TypeAdapter(dict[str, int]),
    "last_keys": TypeAdapter(dict[str, int]),
}
STATE_PARTS = frozenset(_STATE)


@dataclass
class Remains:
    version: Version
    state: dict[str, Any]
    rows: dict[type, dict[Any, Cells]]
    """A class is missing if its table is."""
    dimensions: int | None
    """The size that the vault's vectors have."""

    def damaged(self, kind: type, key: Any) -> list[str]:
        return [name for name in _types(kind) if name not in self.rows[kind][key]]

    def nodes(self, kind: type) -> dict[int, Any]:
        """Those whose own fields are whole, whatever became of their vectors."""
        names = [each.name for each in fields(kind)]
        return {
            key: kind(*(cells[name] for name in names))
            for key, cells in self.rows.get(kind, {}).items()
            if all(name in cells for name in names)
        }


def read(db: sql.Connection, version: Version) -> Remains:
    spaces, present = schema.spaces.c, sql.inspect(db).get_table_names()
    try:
        stored = db.scalar(sql.select(spaces.state).where(spaces.id == version.space))
    except _UNREADABLE:
        stored = None
    state = _valid(stored if isinstance(stored, dict) else {}, _STATE, strict=False)
    kinds = [kind for kind, table in schema.TABLES.items() if table.name in present]
    rows = {kind: _rows(db, version.space, kind) for kind in kinds}
    return Remains(version, state, rows, db.scalar(sql.select(schema.vault.c.dimensions)))


def _rows(db: sql.Connection, space: int, kind: type) -> dict[Any, Cells]:
    table, types = schema.TABLES[kind], _types(kind)
    names, own = list(types), table.c.space == space
    try:
        rows = {cells["key"]: cells for cells in _select(db, table, names, own)}
    except _UNREADABLE:
        keys = db.scalars(sql.select(table.c.key).where(own).order_by(table.c.key)).all()
        rows = {key: _cells(db, table, names, own & (table.c.key == key)) for key in keys}
    return {key: _valid(cells, types, strict=True) for key, cells in rows.items()}


def _select(db: sql.Connection, table: sql.Table, names: list[str], where: Any) -> list[Cells]:
    found = db.execute(sql.select(*table.c[*names]).where(where).order_by(table.c.key)).all()
    return [
        {name: table.info[name].decode(cell) for name, cell in zip(names, row, strict=True)}
        for row in found
    ]


def _cells(db: sql.Connection, table: sql.Table, names: list[str], where: Any) -> Cells:
    try:
        return _select(db, table, names, where)[0]
    except _UNREADABLE:
        singly = [_cells(db, table, [each], where) for each in names] if len(names) > 1 else []
        return {name: value for cells in singly for name, value in cells.items()}


def _valid(cells: Cells, types: dict[str, TypeAdapter[Any]], strict: bool) -> Cells:
    kept = {}
    for name in cells.keys() & types.keys():
        try:
            kept[name] = types[name].validate_python(cells[name], strict=strict)
        except ValueError:
            continue  # its absence is what tells of the damage
    return kept


@cache
def _types(kind: type) -> dict[str, TypeAdapter[Any]]:
    arrays = [name for name in schema.ARRAYS if name in schema.TABLES[kind].c]
    types = {name: TypeAdapter(hint) for name, hint in get_type_hints(kind).items()}
    return types | dict.fromkeys(arrays, TypeAdapter(InstanceOf[np.ndarray]))
