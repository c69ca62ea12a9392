"""One request for a verb: its token, its body, and its turn in a thread."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from typing import Any

from fastapi import Request, Response
from fastapi.security import HTTPBearer
from pydantic import ValidationError
from pydantic_core import from_json, to_json
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from xmem.errors import AccessError, DamageError, InputError, VaultError, explain
from xmem.nodes import Address
from xmem.serve import failures
from xmem.serve.bodies import MAX_BODY_BYTES, Body, Pool, Scope
from xmem.serve.forms import Arguments, Call
from xmem.serve.scheduler import Scheduler
from xmem.serve.verb import Verb
from xmem.storage.tokens import Token
from xmem.vault import Vault

BEARER = HTTPBearer(auto_error=False, description="From `xmem token create`")
_JSON = "application/json"
_ANYONE = Token("-", datetime.now(UTC), everything=True, access="admin")


class Calls:
    """Every request looks its token up in the vault, so that a revocation holds at once.

    A stranger's is looked up before the body is read. One that was good the last time is looked
    up in the thread that does the work, which saves the request a turn in another.
    """

    def __init__(self, vault: Vault, scheduler: Scheduler, needs_token: bool) -> None:
        self.vault, self.scheduler, self._needs_token = vault, scheduler, needs_token
        self._last_seen: dict[str, Token] = {}

    async def serve(self, verb: Verb[..., Any], request: Request) -> Response:
        secret = await self._secret(request)
        look_up = partial(self._look_up, secret)
        token = self._last_seen.get(secret) if self._needs_token else _ANYONE
        request.state.token = token = token or await self.scheduler.check(look_up)
        try:
            given = _validated(verb.body, await _body(request))
            scope = getattr(given, "scope", None)
            arguments = verb.form.allowed(given.model_dump(exclude={"scope"}), token)
            spaces = scope.spaces() if scope else _named(arguments)
            _authorise(token, verb, arguments, spaces)
        except (HTTPException, InputError):
            await self.scheduler.check(look_up)  # one that was revoked is told only that
            raise

        def work() -> bytes | None:
            _authorise(current := look_up(), verb, arguments, spaces)
            target = self._target(scope)
            reply = verb.form.serve(Call(target, partial(verb.apply, target), arguments, current))
            return verb.reply and verb.codec.dump_json(reply)

        kind = verb.workload
        kind = kind(arguments, self.vault.settings) if callable(kind) else kind
        reply = await self.scheduler.call(work, kind, spaces)
        return Response(reply, media_type=_JSON) if reply else Response(status_code=204)

    async def gate(self, request: Request) -> Response:
        """The settings are no verb of the library's, but the inspector shows these."""
        look_up = partial(self._look_up, await self._secret(request))
        request.state.token = await self.scheduler.check(look_up)
        _validated(Body, await _body(request))
        return Response(self.vault.settings.gate.model_dump_json(), media_type=_JSON)

    async def _secret(self, request: Request) -> str:
        if not self._needs_token:
            return ""
        if not (given := await BEARER(request)):
            raise HTTPException(401, "Send a token, as Authorization: Bearer TOKEN.")
        return given.credentials

    def _look_up(self, secret: str) -> Token:
        if not self._needs_token:
            return _ANYONE
        with _before_any_work():
            token = self.vault.tokens.find(secret)
        if token is None:
            self._last_seen.pop(secret, None)
            raise HTTPException(401, "The token is unknown, or was revoked.")
        self._last_seen[secret] = token
        return token

    def _target(self, scope: Scope | None) -> Any:
        if isinstance(scope, Pool):
            return self.vault.pool(scope.pool)
        return self.vault.memory(**vars(scope)) if scope else self.vault


@contextmanager
def _before_any_work() -> Iterator[None]:
    try:
        yield
    except DamageError:
        raise
    except VaultError as error:
        failures.log(error)
        raise HTTPException(503, "The vault can't be used now. Nothing has changed.") from None


def _authorise(
    token: Token, verb: Verb[..., Any], arguments: Arguments, spaces: list[Address]
) -> None:
    if not all(map(token.reaches, spaces)):
        raise AccessError("This token doesn't reach that actor or pool.")
    if not token.allows(needed := verb.access(arguments, spaces)):
        raise AccessError(f"This takes a token with {needed} access.")


def _named(arguments: Arguments) -> list[Address]:
    """The actor or the pool that a verb of the vault acts on."""
    return [Address(**{part: arguments[part]}) for part in ("actor", "pool") if part in arguments]


async def _body(request: Request) -> bytes:
    if request.headers.get("content-type", "").split(";")[0].strip().lower() != _JSON:
        raise HTTPException(415, f"Send the body with Content-Type: {_JSON}.")
    _check_size(int(request.headers.get("content-length", 0)))
    read = bytearray()
    try:
        async for chunk in request.stream():
            read += chunk
            _check_size(len(read))
    except ClientDisconnect:
        raise HTTPException(400, "The body was cut short.") from None
    return bytes(read)


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise HTTPException(413, f"A body has at most {MAX_BODY_BYTES:,} bytes.")


def _validated(model: type[Body], body: bytes) -> Body:
    if not body:
        raise InputError("The body is empty.")
    # Unlike `json.loads`, this refuses NaN, half a surrogate pair and more than 200 levels.
    try:
        plain = from_json(body, allow_inf_nan=False, cache_strings="keys")
    except ValueError as error:
        raise HTTPException(400, f"The body is no usable JSON: {error}.") from None
    # It does take 1e999 for infinity, which a reply would give as null.
    if to_json(plain) != to_json(plain, inf_nan_mode="null"):
        raise InputError("The body has a number that is too large for a float.")
    try:
        return model.model_validate_json(body, strict=True)
    except ValidationError as error:
        raise InputError(f"{explain(error)}.") from None
