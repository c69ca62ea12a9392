"""A space as JSON Lines: a header, then a line for each record, with the fields of its class.

An import checks all of the file before anything is stored.
"""

import json
import os
import sys
from collections import Counter
from dataclasses import asdict, dataclass, fields
from datetime import datetime
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, NonNegativeInt, TypeAdapter, ValidationError

from xmem.admin import invariants
from xmem.errors import InputError, explain
from xmem.hierarchy.embedding import calibrate, embed
from xmem.hierarchy.parts import WriteParts
from xmem.inputs import measured, parse_messages, parse_path, parse_time
from xmem.nodes import (
    KEY_BITS,
    Branch,
    Category,
    Episode,
    Growth,
    Marks,
    Message,
    Policy,
    Semantic,
    Theme,
    Tombstone,
)
from xmem.storage.files import drafted, is_part_of_database
from xmem.storage.migration import upgraded, with_offsets
from xmem.storage.schema import FORMAT_VERSION
from xmem.tree import categories
from xmem.tree.tree import Tree, as_records

TYPES: dict[str, type] = {
    kind.__name__.lower(): kind
    for kind in (Category, Policy, Branch, Message, Tombstone, Episode, Semantic, Theme)
}


class Header(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format: Literal["xmem"]
    version: int
    records: NonNegativeInt
    """How many lines follow, so that a file that was cut short is known."""
    last_keys: dict[str, NonNegativeInt]
    counts: dict[str, int]
    growth: list[Growth]


def write_export(tree: Tree, path: str | os.PathLike[str], overwrite: bool) -> None:
    target = Path(parse_path(path)).resolve()
    if is_part_of_database(target):
        raise InputError(f"{path} is a vault or another database, which no export replaces.")
    if target.is_dir():
        raise InputError(f"{path} is a folder.")
    if target.exists() and not overwrite:
        raise InputError(
            f"{path} is there already. Give overwrite=True or --overwrite to replace it."
        )
    header = Header(
        format="xmem",
        version=FORMAT_VERSION,
        records=sum(len(tree.nodes(kind)) for kind in TYPES.values()),
        last_keys={kind.__name__: tree.last_keys[kind.__name__] for kind in TYPES.values()},
        counts=dict(sorted(tree.counts.items())),
        growth=tree.themes.growth,
    )
    with (
        drafted(target, overwrite) as draft,
        draft.open("w", encoding="utf-8", newline="\n") as file,
    ):
        file.write(_line(header.model_dump()))
        for name, kind in TYPES.items():
            for _, record in sorted(tree.nodes(kind).items()):
                fields = {"type": name, **asdict(record)}
                fields.pop("baseline", None)  # it belongs to the embedder
                file.write(_line(fields))


def _line(fields: dict[str, Any]) -> str:
    return json.dumps(fields, default=datetime.isoformat, ensure_ascii=False) + "\n"


_BITS = 53  # all that JSON carries exactly, and with room to count on in a column


@dataclass
class Export:
    path: str
    header: Header
    records: dict[type, dict[int, Any]]
    lines: dict[tuple[type, int], int]

    def error(self, record: Any, cause: str) -> InputError:
        return InputError(f"{self.path}, line {self.lines[type(record), record.key]}: {cause}.")


def read_export(path: str | os.PathLike[str]) -> Export:
    number = 1
    with Path(parse_path(path)).open("rb") as file:
        try:
            header = _header(file.readline())
            export = Export(os.fspath(path), header, {kind: {} for kind in TYPES.values()}, {})
            for number, line in enumerate(file, 2):
                if line.strip():
                    _take(export, json.loads(line), number)
            if len(export.lines) != header.records:
                raise ValueError(f"{len(export.lines)} records, not the header's {header.records}")
        except ValidationError as error:
            raise InputError(f"{path}, line {number}: {explain(error)}.") from None
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, line {number}: not JSON ({error.msg}).") from None
        except RecursionError:
            raise InputError(f"{path}, line {number}: it is nested too deep.") from None
        except ValueError as error:
            raise InputError(f"{path}, line {number}: {str(error).rstrip('.')}.") from None
    # An export that was edited may lack offsets too.
    export.records |= (upgraded if header.version == 1 else with_offsets)(export.records)
    faults = chain(invariants.of_primary(export.records), invariants.of_derived(export.records))
    for record, cause in faults:
        raise export.error(record, cause)
    return export


def fill(tree: Tree, parts: WriteParts, export: Export) -> None:
    if any(tree.nodes(kind) for kind in TYPES.values()):
        raise InputError("An export keeps its ids, so it can go only into an empty memory.")
    nodes = {kind: [rows[key] for key in sorted(rows)] for kind, rows in export.records.items()}
    calibrate(tree, parts.embedder)
    tree.last_keys |= Counter(export.header.last_keys)
    tree.counts, tree.themes.growth = Counter(export.header.counts), list(export.header.growth)
    categories.embed(tree, parts.embedder, nodes[Category])
    tree.apply(as_records(export.records, Policy, Branch, Message, Tombstone, Episode))
    embed(tree, parts.embedder, nodes[Message], nodes[Semantic])
    tree.apply(as_records(export.records, Theme))
    for row, cause in invariants.of_status(tree):
        raise export.error(row, cause)
    tree.changes.clear_work()
    tree.changes.note("import", len(nodes[Message]))


def _header(line: bytes) -> Header:
    given = json.loads(line)
    if not isinstance(given, dict) or given.get("format") != "xmem":
        raise ValueError("this is no xmem export")
    if (version := given.get("version")) not in range(1, FORMAT_VERSION + 1):
        raise ValueError(f"version {version}, and this xmem reads up to version {FORMAT_VERSION}")
    measured(given, "the header", _BITS)
    header = Header.model_validate(given)
    if max(header.last_keys.values(), default=0) >> KEY_BITS:
        raise ValueError(f"a key is at most {2**KEY_BITS - 1:,}")
    return header


@cache
def _adapter(name: str) -> TypeAdapter[Any]:
    return TypeAdapter(TYPES[name])


def _take(export: Export, given: Any, number: int) -> None:
    name = given.pop("type", None) if isinstance(given, dict) else None
    if name not in list(TYPES):
        raise ValueError(f"a record is an object whose type is one of {', '.join(TYPES)}")
    kind = TYPES[name]
    if unknown := given.keys() - {each.name for each in fields(kind)}:
        raise ValueError(f"{min(unknown)}: no such key")
    record = _adapter(name).validate_python(given)
    if kind is Message:  # it must be one that `add` would take
        ours = ("key", "erased", "kind", "corrects", "extract")
        parse_messages({k: v for k, v in given.items() if k not in ours}, None)
    else:
        measured(given, name, _BITS)
    _check_ranges(record)
    counter = Message if kind is Tombstone else kind
    last = export.header.last_keys.get(counter.__name__, 0)
    if record.key in export.records[kind] or not 0 < record.key <= last:
        raise ValueError(f"the key {record.key} is used twice, or is past the header's last")
    export.records[kind][record.key], export.lines[kind, record.key] = record, number


def _check_ranges(record: Any) -> None:
    for each in fields(record):
        value = getattr(record, each.name)
        if isinstance(value, Marks):
            _check_ranges(value)
        elif isinstance(value, datetime):
            parse_time(value, each.name)
        elif isinstance(value, int | float) and not 0 <= value <= sys.float_info.max:
            raise ValueError(f"{each.name}: it must be a number, 0 or more")
