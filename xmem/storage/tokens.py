"""The tokens that a vault's servers accept. Only a digest of each secret is stored."""

import hashlib
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal, get_args

import sqlalchemy as sql
from pydantic_core import from_json

from xmem.errors import InputError, NotFoundError
from xmem.inputs import check_choice, parse_name
from xmem.nodes import Address
from xmem.storage.schema import tokens
from xmem.storage.store import Store

Access = Literal["read", "write", "admin"]
"""Each allows all that those before it do. Only "admin" drops a pool or sets its policies."""

FIRST = "admin"
_MAX_NAME = 100
_REVOKED = ""
"""The name of a row that reaches nothing, and only shows that there has been a token."""
_ALL = sql.select(*(sql.type_coerce(each, sql.Text) for each in tokens.c["name", "made", "grants"]))
_BY_DIGEST = _ALL.where(tokens.c.digest == sql.bindparam("digest"))


@dataclass(frozen=True)
class Token:
    """What a token may do.

    Attributes:
        name: The name that it is listed, logged and revoked by.
        made: When it was made.
        actors: It reaches all scopes of these actors.
        pools: It reaches these pools.
        everything: It reaches all actors and pools.
        access: "read", "write" or "admin": see docs/serving.md#tokens.
    """

    name: str
    made: datetime
    actors: tuple[str, ...] = ()
    pools: tuple[str, ...] = ()
    everything: bool = False
    access: Access = "write"

    def allows(self, needed: Access) -> bool:
        return get_args(Access).index(self.access) >= get_args(Access).index(needed)

    def reaches(self, space: Address) -> bool:
        return self.everything or space.actor in self.actors or space.pool in self.pools


@dataclass(frozen=True)
class Tokens:
    """A vault's tokens, as `Vault.tokens` gives them. A change holds at once for every server."""

    _store: Store

    def create(
        self,
        name: str,
        actors: Iterable[str] = (),
        pools: Iterable[str] = (),
        everything: bool = False,
        access: Access | None = None,
    ) -> str:
        """Make a token, and return its secret, which can't be had again.

        Args:
            name: A name that no other token has.
            actors: The actors that it reaches.
            pools: The pools that it reaches.
            everything: It reaches all, and then takes no `actors` or `pools`.
            access: By default "admin" for `everything`, and otherwise "write".

        Examples:
            >>> secret = vault.tokens.create("helpdesk", actors=["ana"], access="read")
            >>> vault.tokens.find(secret).actors
            ('ana',)
        """
        _check_name(name)
        if access is None:
            access = "admin" if everything else "write"
        check_choice("access", access, get_args(Access))
        grants = {"actors": _names(actors, "actor"), "pools": _names(pools, "pool")}
        if everything == any(grants.values()):
            raise InputError("A token is either for some actors and pools, or for all.")
        with self._store.transaction(write=True) as db:
            secret = _insert(db, name, grants | {"everything": everything, "access": access})
        if secret is None:
            raise InputError(f"There is a token named {name!r} already.")
        return secret

    def create_first(self) -> str | None:
        """Make a token for everything if there never was one. Of several callers one gets it."""
        with self._store.transaction(write=True) as db:
            has_one = db.execute(sql.select(tokens.c.name).limit(1)).first()
            return None if has_one else _insert(db, FIRST, {"everything": True, "access": "admin"})

    def find(self, secret: str) -> Token | None:
        """The token with this secret, or None if it is unknown or revoked."""
        row = self._store.look_up(_BY_DIGEST, _digest(secret))
        return _token(row) if row else None

    def all(self) -> list[Token]:
        """All tokens, in the order of their names."""
        with self._store.transaction() as db:
            return [_token(row) for row in sorted(db.execute(_ALL)) if row[0] != _REVOKED]

    def revoke(self, name: str) -> None:
        """Refuse the token with this name from its next request on."""
        _check_name(name)
        with self._store.transaction(write=True) as db:
            if not db.execute(tokens.delete().where(tokens.c.name == name)).rowcount:
                raise NotFoundError(f"There is no token named {name!r}.")
            _insert(db, _REVOKED, {"everything": False, "access": "read"})


def _token(row: Sequence[Any]) -> Token:
    name, made, grants = row
    to = from_json(grants)
    reach = {key: tuple(to[key]) for key in ("actors", "pools")}
    return Token(name, datetime.fromisoformat(made), **to | reach)


def _insert(db: sql.Connection, name: str, grants: dict[str, object]) -> str | None:
    """The new secret, or None if the name is taken. The caller is the vault's only writer."""
    if db.execute(sql.select(tokens.c.name).where(tokens.c.name == name)).first():
        return None
    secret = f"xmem_{secrets.token_urlsafe(32)}"
    row = {"name": name, "digest": _digest(secret), "made": datetime.now(UTC)}
    db.execute(tokens.insert(), row | {"grants": {"actors": [], "pools": []} | grants})
    return secret


def _digest(secret: str) -> str:
    # 256 random bits can't be guessed, so they need no salt and no slow hash.
    return hashlib.sha256(secret.encode()).hexdigest()


def _names(given: Iterable[str], what: str) -> list[str]:
    return sorted(
        {parse_name(name, what) for name in ([given] if isinstance(given, str) else given)}
    )


def _check_name(name: str) -> None:
    if not 0 < len(name) <= _MAX_NAME or not name.isprintable():
        raise InputError(f"A token's name has 1 to {_MAX_NAME} printable characters.")
