"""What the store needs of a database, beyond the SQL that all of them speak."""

import re
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Protocol

import sqlalchemy as sql

from xmem.errors import InputError, VaultError
from xmem.nodes import Address

Transaction = AbstractContextManager[sql.Connection]

# Stricter than libpq, which would take part of a password with a bare @ or / for the host.
_HOST = r"(?:\[[^]@=]*]|[^][:@/?,=]*)(?::\d*)?"
_URL = re.compile(
    rf"(postgres(?:ql)?://)(?:([^:@/?]*)(?::[^@/?]*)?(@))?({_HOST}(?:,{_HOST})*(?:/[^@?=]*)?)"
    r"(?:\?[^@]*)?"
)


class AbsentError(VaultError):
    """There is no vault where one was to be taken as it is."""

    def __init__(self, name: str) -> None:
        super().__init__(f"There is no vault at {name}.")


def is_url(location: str) -> bool:
    return "://" in location


def shown(location: str) -> str:
    """A location without its password, or the options that may hold one."""
    if not is_url(location):
        return location
    if found := _URL.fullmatch(location):
        return "".join(found.groups(""))
    if (scheme := re.split("[^a-zA-Z+]", location)[0]) not in ("postgres", "postgresql"):
        raise VaultError(f"A vault is a file, ':memory:' or postgresql://, and not {scheme}://.")
    raise InputError(
        "The URL must be like postgresql://user:password@host:5432/database, with any @, / or ? "
        "inside a part percent-encoded."
    )


class WriteLocks(Protocol):
    """These only order writers. It is the revision that keeps a commit safe."""

    def claim(self, address: Address) -> AbstractContextManager[object]:
        """Hold back others' commits to a space. A thread may claim what it holds already."""


class Database(Protocol):
    """Its failures are all raised as `VaultError`."""

    name: str
    """How messages name it, which is without any password."""
    file: Path | None

    @property
    def locks(self) -> WriteLocks: ...

    def close(self) -> None: ...

    def transaction(self, write: bool = False) -> Transaction:
        """A reader sees one snapshot, and a writer is the only one in the vault."""

    def changing(self, address: Address | None = None) -> Transaction:
        """For a writer that locks the spaces that it changes. It respects this one's turn."""

    def look_up(self, statement: sql.Select, digest: str) -> Sequence[Any] | None:
        """The row with this `digest`, at the least cost. Its columns are numbers or plain text."""

    def inspecting(self) -> Transaction:
        """For a look that leaves another program's database as it is."""

    def creating(self) -> Transaction: ...

    def migrating(self) -> Transaction:
        """For a writer that changes the schema, and moves rows."""

    def is_blank(self, db: sql.Connection) -> bool: ...

    def furnish(self, db: sql.Connection) -> None:
        """Make what a new vault needs here, before its tables."""

    def removing(self, table: sql.Table) -> sql.Executable:
        """The statement that takes out a node, as in `rows.matching`."""

    def note_commit(self, db: sql.Connection, added: int, removed: int, erases: bool) -> None: ...

    def note_drop(self, db: sql.Connection, spaces: Sequence[dict[str, int]]) -> None:
        """The spaces with these ids, each under `of`, are about to be deleted."""

    def note_tokens(self, db: sql.Connection) -> None:
        """No token names some actor or pool any more."""

    def note_purge(self, db: sql.Connection) -> None:
        """Rows were deleted otherwise than by `removing`."""

    def scrub(self) -> None:
        """Clear away what any process has deleted and not yet cleared, as far as it can be."""

    def tidy(self) -> None:
        """Give back unused room, if the latest commit made that worth while."""

    def damage(self, db: sql.Connection) -> list[str]: ...

    def copy(self, to: Path) -> None: ...
