"""From format 1 to format 2, for a vault and for an export.

Format 2 gives every time an offset, links a correction to the messages that it corrects, gives a
token a level of access, and records the vault's settings and the size of its vectors. A
semantic has a label, which those of format 1 get when their space is rebuilt. So that a space
opens, catches up and is dropped quickly, format 2 also stores keywords, logs changes and keeps
names apart.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
from datetime import UTC, datetime, timedelta, timezone
from itertools import cycle
from typing import Any

import sqlalchemy as sql

from xmem.nodes import Address, Message, Passage, Semantic
from xmem.storage import rows, salvage, schema
from xmem.text import keyword_ids
from xmem.times import with_offset

Nodes = dict[type, dict[int, Any]]
Fix = Callable[[datetime], datetime]


def migrate(db: sql.Connection) -> None:
    """All within the caller's transaction. A damaged row stays as it is, for a check to find."""
    vault, messages = schema.vault.c, schema.TABLES[Message]
    for column in (
        *vault["settings", "dimensions"],
        *messages.c["corrects", "extract"],
        *schema.TABLES[Semantic].c["label", "keywords"],
        schema.TABLES[Passage].c.keywords,
    ):
        added = sql.schema.CreateColumn(column).compile(db)
        db.exec_driver_sql(f"ALTER TABLE {column.table.name} ADD COLUMN {added}")
    db.execute(messages.update().where(messages.c.key.is_not(None)).values(extract=True))
    for table in (schema.TABLES[Passage], schema.TABLES[Semantic]):
        db.execute(table.update().where(table.c.key.is_not(None)).values(keywords=b""))
    # A process of format 1 that still runs then fails, where it would store times with no offset.
    db.exec_driver_sql("ALTER TABLE spaces RENAME COLUMN erased TO erased_at")
    schema.revisions.create(db)
    schema.addresses.create(db)
    names = ", ".join(Address._fields)
    db.exec_driver_sql(f"INSERT INTO addresses (space, {names}) SELECT id, {names} FROM spaces")
    for name in Address._fields:
        db.exec_driver_sql(f"ALTER TABLE spaces DROP COLUMN {name}")
    sizes: Counter[int] = Counter()
    for version in map(rows.Version._make, db.execute(rows.VERSIONS).all()):
        remains = salvage.read(db, version)
        nodes: Nodes = {kind: remains.nodes(kind) for kind in (Message, Semantic)}
        for kind, own in upgraded(nodes).items():
            _update(db, version.space, kind, [n for k, n in own.items() if n != nodes[kind][k]])
        _add_keywords(db, remains)
        stored = (cells for own in remains.rows.values() for cells in own.values())
        sizes.update(len(cells["vector"]) for cells in stored if "vector" in cells)
    tokens = schema.tokens
    for name, grants in db.execute(sql.select(tokens.c.name, tokens.c.grants)).all():
        grants["access"] = "admin" if grants["everything"] else "write"
        db.execute(tokens.update().where(tokens.c.name == name).values(grants=grants))
    size = max(sizes, key=sizes.__getitem__, default=None)
    db.execute(schema.vault.update().values(format=2, dimensions=size))


def upgraded(nodes: Nodes) -> Nodes:
    """One space's messages and semantics of format 1, as format 2 has them."""
    messages = dict(nodes[Message])
    for key, corrected in _corrections(messages, nodes[Semantic]):
        messages[key] = replace(messages[key], corrects=(corrected,))
    return with_offsets({Message: messages, Semantic: nodes[Semantic]})


def with_offsets(nodes: Nodes) -> Nodes:
    fix = _writers_zone(nodes[Semantic])
    return {
        kind: {key: _fixed(node, fix) for key, node in nodes[kind].items()}
        for kind in (Message, Semantic)
    }


def _writers_zone(semantics: Mapping[int, Semantic]) -> Fix:
    """Format 1 didn't record it. It is taken to be this machine's, unless that would put a
    statement before one that it follows. Then it is the nearest offset that doesn't.
    """
    pairs = [
        (semantics[earlier], row)
        for row in semantics.values()
        for earlier in (row.same_as or 0, *(link.earlier for link in row.links))
        if earlier in semantics
        and bool(row.valid_from.tzinfo) != bool(semantics[earlier].valid_from.tzinfo)
    ]
    local = datetime.now(UTC).astimezone().utcoffset() or timedelta()
    offsets = [timedelta(minutes=15 * quarters) for quarters in range(-12 * 4, 14 * 4 + 1)]
    for fix in (with_offset, *map(_at, sorted(offsets, key=lambda each: abs(each - local)))):
        if all(_fixed(first, fix).order < _fixed(later, fix).order for first, later in pairs):
            return fix
    return with_offset


def _at(offset: timedelta) -> Fix:
    return lambda time: time if time.tzinfo else time.replace(tzinfo=timezone(offset))


def _fixed(node: Any, fix: Fix) -> Any:
    values = ((each.name, getattr(node, each.name)) for each in fields(node))
    changes = {
        name: fix(value) if isinstance(value, datetime) else _fixed(value, fix)
        for name, value in values
        if isinstance(value, datetime) or is_dataclass(value)
    }
    return replace(node, **changes)


def _corrections(
    messages: Mapping[int, Message], semantics: Mapping[int, Semantic]
) -> Iterator[tuple[int, int]]:
    """Each correction and its message, whose time, speaker and session it took.

    Where several such messages have lost words, they are paired in the order of the semantics'
    keys, which corrections kept. That holds only if nothing else was erased there, and a wrong link
    would have `forget` erase another fact. So in doubt there is none.
    """

    def origin(message: Message) -> tuple[object, ...]:
        return message.time, message.name, message.role, message.session

    blanks: dict[object, list[int]] = defaultdict(list)
    stated = defaultdict(list)
    for key, message in sorted(messages.items()):
        blanks[origin(message)] += [key] * len(message.erased)
    for _, row in sorted(semantics.items()):
        if (said := messages.get(row.span.message)) and said.kind not in (None, "summary"):
            stated[origin(said)].append(said.key)
    for shared, corrections in stated.items():
        keys = blanks[shared]
        if len(set(keys)) == 1 or len(keys) == len(corrections):
            pairs = zip(corrections, cycle(keys), strict=False)
            yield from ((later, key) for later, key in pairs if key < later)


def _add_keywords(db: sql.Connection, remains: salvage.Remains) -> None:
    said = {key: cells.get("content", "") for key, cells in remains.rows.get(Message, {}).items()}
    spans = {key: passage.span for key, passage in remains.nodes(Passage).items()}
    texts = {
        Passage: {key: said.get(at.message, "")[at.start : at.end] for key, at in spans.items()},
        Semantic: {key: row.text for key, row in remains.nodes(Semantic).items()},
    }
    for kind, own in texts.items():
        space, encode = remains.version.space, schema.KEYWORDS.encode
        values = [{"keywords": encode(keyword_ids(own[k])), "of": space, "old": k} for k in own]
        if values:
            db.execute(rows.matching(schema.TABLES[kind].update()), values)


def _update(db: sql.Connection, space: int, kind: type, nodes: list[Any]) -> None:
    table = schema.TABLES[kind]
    names = (
        ("time", "corrects") if kind is Message else ("valid_from", "valid_to", "lapses", "marks")
    )
    values = [
        {name: table.info[name].encode(getattr(node, name)) for name in names}
        | {"of": space, "old": node.key}
        for node in nodes
    ]
    if values:
        db.execute(rows.matching(table.update()), values)
