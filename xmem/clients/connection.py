"""A request to the server, its retries, and its failures as the library's errors."""

import json
import math
import random
import re
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from email.utils import parsedate_to_datetime
from itertools import count
from numbers import Integral, Real
from typing import Any

import httpx
from pydantic import ValidationError

from xmem.errors import InputError, UnavailableError, VaultError, XmemError, explain
from xmem.inputs import check_count
from xmem.serve.bodies import MAX_BODY_BYTES
from xmem.serve.forms import Arguments
from xmem.serve.kinds import KINDS, OF_STATUS, UNSURE, RefusedError
from xmem.serve.verb import Verb
from xmem.serve.verbs import VERBS

_CONNECT_SECONDS = 10
_FIRST_PAUSE, _LONGEST_PAUSE = 0.2, 10
_UNSENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)


class Connection:
    """It uses httpx's bare transport, as the server has no cookies or redirects to handle."""

    def __init__(
        self,
        url: str,
        token: str | None,
        timeout: float | None,
        retries: int,
        transport: httpx.BaseTransport | None,
    ) -> None:
        check_count("retries", retries)
        if not (timeout is None or (isinstance(timeout, Real) and timeout > 0)):
            raise InputError(f"timeout must be a number of seconds above 0, not {timeout!r}.")
        self._timeout, self._retries = timeout or math.inf, retries
        self._url = _checked(url)
        self._urls = {name: httpx.URL(f"{self._url}/v1/{name}") for name in VERBS}
        self._headers = httpx.Headers({"Content-Type": "application/json"} | _bearing(token))
        self._transport = transport or httpx.HTTPTransport()
        self._is_closed = False

    def close(self) -> None:
        self._is_closed = True
        self._transport.close()

    def post(self, verb: Verb[..., Any], body: Arguments) -> Any:
        """A call that was refused is sent again. One that may have run is, only if that is safe."""
        if self._is_closed:
            raise VaultError("The vault is closed.")
        content, effect = _encoded(body), verb.effect_of(body)
        deadline, may_have_run = time.monotonic() + self._timeout, False
        for attempt in count():
            asked = 0.0
            try:
                reply = self._send(verb.name, content, deadline - time.monotonic())
                if reply.is_success:
                    return self._decoded(verb, reply)
                asked = _retry_after(reply.headers.get("Retry-After", ""))
                raise self._failure(reply)
            except UnavailableError as error:
                may_have_run |= not isinstance(error, RefusedError)
                pause = asked + _backoff(attempt)
                is_safe = effect in ("reads", "sets") or not may_have_run
                if not is_safe or attempt == self._retries or time.monotonic() + pause >= deadline:
                    raise _last(error, may_have_run and effect != "reads") from error.__cause__
            time.sleep(pause)

    def _send(self, name: str, content: bytes, seconds: float) -> httpx.Response:
        seconds = max(seconds, 0.001)
        limits = dict.fromkeys(("read", "write", "pool"), None if seconds == math.inf else seconds)
        timeout = {"timeout": limits | {"connect": min(seconds, _CONNECT_SECONDS)}}
        request = httpx.Request(
            "POST", self._urls[name], headers=self._headers, content=content, extensions=timeout
        )
        try:
            with closing(self._transport.handle_request(request)) as reply:
                reply.read()
        except _UNSENT as error:
            raise RefusedError(f"{self._url} can't be reached: {_cause(error)}.") from error
        except httpx.TimeoutException as error:
            raise UnavailableError(f"{self._url} didn't reply in {self._timeout:g} s.") from error
        except httpx.RequestError as error:
            raise UnavailableError(
                f"The reply of {self._url} was lost: {_cause(error)}."
            ) from error
        return reply

    def _decoded(self, verb: Verb[..., Any], reply: httpx.Response) -> Any:
        if verb.reply is None and reply.status_code == 204:
            return None
        try:
            return verb.codec.validate_json(reply.content)
        except ValidationError as error:
            raise VaultError(f"{self._url} gave no reply of xmem's: {explain(error)}.") from None

    def _failure(self, reply: httpx.Response) -> XmemError:
        status = reply.status_code
        with suppress(ValueError, LookupError, TypeError):  # a proxy's body is not ours
            told = reply.json()
            return KINDS[told["kind"]](told["error"])
        # A proxy's 503 may also come after the server has taken the request.
        kind = OF_STATUS.get(status, "unavailable" if status >= 500 else "vault")
        return KINDS[kind](f"{self._url} answered with the status {status}.")


def _last(error: UnavailableError, is_unsure: bool) -> UnavailableError:
    """A refusal says that nothing has changed, which an earlier attempt may have made untrue."""
    if not is_unsure or UNSURE in str(error):
        return error
    cause = "The server could no longer be used." if isinstance(error, RefusedError) else error
    return UnavailableError(f"{cause} {UNSURE}")


def _checked(given: str) -> str:
    """The errors don't quote it, as it may hold a token or a password."""
    with suppress(httpx.InvalidURL, TypeError):
        url = httpx.URL(given)
        if url.userinfo or url.query or url.fragment:
            raise InputError("The URL may have no user, query or fragment. Give a token as token=.")
        if url.scheme in ("http", "https") and url.host and (url.port or 0) <= 65535:
            return str(url).rstrip("/?#")
    raise InputError("Write the server's URL as http://HOST:PORT or https://HOST.")


def _bearing(token: str | None) -> dict[str, str]:
    if token is None:
        return {}
    if not isinstance(token, str) or not re.fullmatch("[!-~]+", token.strip()):
        raise InputError("The token is empty, or has a character that no token has.")
    return {"Authorization": f"Bearer {token.strip()}"}


def _encoded(body: Arguments) -> bytes:
    try:
        content = json.dumps(
            body, default=_as_json, allow_nan=False, ensure_ascii=False, separators=(",", ":")
        ).encode()
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"The arguments can't be sent as JSON: {error}.") from None
    if len(content) > MAX_BODY_BYTES:
        raise InputError(f"A request has at most {MAX_BODY_BYTES:,} bytes. Send it in parts.")
    return content


def _as_json(value: object) -> Any:
    if isinstance(value, Real):  # such as numpy's
        return int(value) if isinstance(value, Integral) else float(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"it has no {type(value).__name__}")


def _retry_after(header: str) -> float:
    """In seconds. The header has either those or a date."""
    with suppress(ValueError):
        return max(0.0, float(header))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(header).timestamp() - time.time())
    return 0.0


def _backoff(attempt: int) -> float:
    """By chance, so that clients which were refused together don't come back together."""
    longest = min(_FIRST_PAUSE * 2 ** min(attempt, 10), _LONGEST_PAUSE)
    return random.SystemRandom().uniform(longest / 2, longest)


def _cause(error: Exception) -> str:
    return str(error).rstrip(".") or type(error).__name__
