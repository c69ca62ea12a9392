"""The tables of a vault. A node's table has a column for each field of its class, in order."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sql
from pydantic import TypeAdapter
from pydantic_core import from_json, to_json

from xmem.nodes import (
    NO_MARKS,
    Address,
    Branch,
    Category,
    Episode,
    Link,
    Marks,
    Message,
    Naming,
    Passage,
    Policy,
    Semantic,
    Span,
    Theme,
    Tombstone,
)

FORMAT_VERSION = 2


def as_is(value: Any) -> Any:
    return value


class Codec(NamedTuple):
    """How a field is stored in a cell. Unless its cells may repeat, none of them is NULL."""

    type: Any
    encode: Callable[[Any], Any] = as_is
    decode: Callable[[Any], Any] = as_is
    repeats: bool = True


def as_json(value: Any) -> str:
    return to_json(value).decode()


def _frozen(make: Callable[[Any], Any], empty: Any = None, dump: Any = as_json) -> Codec:
    """JSON, with NULL for the `empty` value."""
    return Codec(
        sql.Text,
        lambda value: None if value == empty else dump(value),
        lambda cell: empty if cell is None else make(from_json(cell)),
    )


def _mutable(make: Callable[..., Any]) -> Codec:
    return Codec(
        sql.Text,
        lambda value: as_json(value) if value else None,
        lambda cell: make() if cell is None else make(from_json(cell)),
    )


def _array(dtype: str) -> Codec:
    return Codec(
        sql.LargeBinary,
        lambda values: np.asarray(values, dtype).tobytes(),
        lambda cell: np.frombuffer(cell, dtype),
        repeats=False,
    )


_MARKS = TypeAdapter(Marks)

INTEGER = Codec(sql.BigInteger)
FLOAT = Codec(sql.Double)
FLAG = Codec(sql.Boolean, decode=lambda cell: None if cell is None else bool(cell))
TEXT = Codec(sql.Text, repeats=False)
LABEL = Codec(sql.Text)
"""Text that many rows repeat, or leave out."""
# ISO text keeps the speaker's own offset.
SAID = Codec(sql.Text, datetime.isoformat, datetime.fromisoformat, repeats=False)
TIME = Codec(
    sql.Text,
    lambda time: time and time.isoformat(),
    lambda cell: None if cell is None else datetime.fromisoformat(cell),
)
VECTOR = _array("<f2")
KEYWORDS = _array("<i8")
"""The `keyword_ids` of a text. To find them takes longer than all else in opening a space."""
METADATA = _mutable(dict)
CALLS = _mutable(tuple)
KEYS = _frozen(tuple, ())
RANGES = _frozen(lambda ranges: tuple(map(tuple, ranges)), ())
SPAN = _frozen(Span._make)
OWN_SPAN = SPAN._replace(repeats=False)
MEMBERS = KEYS._replace(repeats=False)
SPANS = _frozen(lambda spans: tuple(map(Span._make, spans)), ())
LINKS = _frozen(lambda links: tuple(map(Link._make, links)), ())
NAMING = _frozen(lambda row: Naming(row[0], tuple(row[1]), tuple(row[2])))
MARKS = _frozen(
    _MARKS.validate_python,
    NO_MARKS,
    lambda marks: _MARKS.dump_json(marks, exclude_defaults=True).decode(),
)
ARRAYS = ("vector", "keywords")
"""The columns that are no fields of a node."""


metadata = sql.MetaData()


def _text(encode: Callable[[Any], str], decode: Callable[[str], Any]) -> Any:
    class Coded(sql.TypeDecorator):
        impl = sql.Text
        cache_ok = True

        def process_bind_param(self, value: Any, dialect: Any) -> Any:
            return None if value is None else encode(value)

        def process_result_value(self, value: Any, dialect: Any) -> Any:
            return None if value is None else decode(value)

    return Coded


_Time = _text(datetime.isoformat, datetime.fromisoformat)
_Json = _text(as_json, from_json)
_Ids = _text(as_json, lambda text: tuple(from_json(text)))
_Serial = sql.BigInteger().with_variant(sql.Integer, "sqlite")

vault = sql.Table(
    "xmem",
    metadata,
    sql.Column("format", sql.Integer, nullable=False),
    sql.Column("embedder", sql.Text, nullable=False),
    sql.Column("identity", sql.Text, nullable=False),
    # The settings for writing that users chose, and the size of the vectors once there are any.
    sql.Column("settings", _Json),
    sql.Column("dimensions", sql.Integer),
)

spaces = sql.Table(
    "spaces",
    metadata,
    sql.Column("id", _Serial, primary_key=True),
    # Of the address, which may be too long for a b-tree of PostgreSQL's.
    sql.Column("digest", sql.Text, nullable=False, unique=True),
    sql.Column("revision", sql.BigInteger, nullable=False),
    sql.Column("erased_at", sql.BigInteger, nullable=False),
    sql.Column("state", _Json, nullable=False),
    # An id that came back after a drop would make a stale view look current.
    sqlite_autoincrement=True,
)

# Names are users' text, so they lie in rows that never change: see xmem/storage/erasing.py.
addresses = sql.Table(
    "addresses",
    metadata,
    sql.Column("space", sql.ForeignKey(spaces.c.id, ondelete="CASCADE"), unique=True),
    *(sql.Column(name, sql.Text) for name in Address._fields),
)

# The keys that each of a space's latest revisions changed, by table. NULL stands for any.
revisions = sql.Table(
    "revisions",
    metadata,
    sql.Column("space", sql.ForeignKey(spaces.c.id, ondelete="CASCADE"), primary_key=True),
    sql.Column("revision", sql.BigInteger, primary_key=True),
    sql.Column("changed", _Json),
    sqlite_with_rowid=False,
)

audit = sql.Table(
    "audit",
    metadata,
    sql.Column("id", _Serial, primary_key=True),
    sql.Column("space", sql.ForeignKey(spaces.c.id, ondelete="CASCADE"), index=True),
    sql.Column("time", _Time),
    sql.Column("name", sql.Text),
    sql.Column("number", sql.Integer),
    sql.Column("ids", _Ids),
)

tokens = sql.Table(
    "tokens",
    metadata,
    sql.Column("name", sql.Text, primary_key=True),
    sql.Column("digest", sql.Text, nullable=False, unique=True),
    sql.Column("grants", _Json, nullable=False),
    sql.Column("made", _Time, nullable=False),
)


def _nodes(table: str, /, **codecs: Codec) -> sql.Table:
    # SQLite lets this key be NULL, as it is in an emptied row. No other index may be added, since
    # it would keep deleted values: see xmem/storage/erasing.py.
    key: dict[str, Any] = {"primary_key": True, "nullable": True}
    return sql.Table(
        table,
        metadata,
        sql.Column("space", sql.ForeignKey(spaces.c.id, ondelete="CASCADE"), **key),
        sql.Column("key", sql.BigInteger, **key),
        *(sql.Column(name, codec.type) for name, codec in codecs.items()),
        info={"key": INTEGER, **codecs},
    )


TABLES: dict[type, sql.Table] = {
    Message: _nodes(
        "messages",
        id=TEXT,
        content=TEXT,
        time=SAID,
        role=LABEL,
        name=LABEL,
        session=LABEL,
        branch=LABEL,
        parent=LABEL,
        tool_call_id=LABEL,
        metadata=METADATA,
        erased=RANGES,
        tool_calls=CALLS,
        kind=LABEL,
        corrects=KEYS,
        extract=FLAG,
    ),
    Tombstone: _nodes("tombstones", id=TEXT, length=INTEGER),
    Passage: _nodes("passages", span=OWN_SPAN, vector=VECTOR, keywords=KEYWORDS),
    Episode: _nodes(
        "episodes", messages=MEMBERS, sitting=INTEGER, summary=TEXT, written=FLAG, reading=INTEGER
    ),
    Semantic: _nodes(
        "semantics",
        text=TEXT,
        span=OWN_SPAN,
        question=SPAN,
        valid_from=SAID,
        valid_to=TIME,
        moved=FLAG,
        also=SPANS,
        kind=LABEL,
        lapses=TIME,
        links=LINKS,
        same_as=INTEGER,
        superseded_by=INTEGER,
        category=INTEGER,
        reviewed=FLAG,
        marks=MARKS,
        label=LABEL,
        vector=VECTOR,
        keywords=KEYWORDS,
    ),
    Theme: _nodes("themes", semantics=MEMBERS, label=TEXT, naming=NAMING, district=INTEGER),
    Category: _nodes("categories", name=TEXT, description=TEXT, baseline=FLOAT, vector=VECTOR),
    Policy: _nodes("policies", action=TEXT, days=FLOAT, category=LABEL, session=LABEL),
    Branch: _nodes("branches", session=TEXT, name=TEXT, parent=LABEL, start=INTEGER),
}
"""A table's `info` has the codec of each column but `space`."""
DERIVED = (Passage, Episode, Semantic, Theme)
"""All but the `marks` of a semantic can be made again from the other tables."""
