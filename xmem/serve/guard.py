"""What every request passes: the checks that keep other sites out, and one line in the log."""

import ipaddress
import logging
import re
import time
from collections.abc import Collection

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from xmem.errors import InputError
from xmem.serve import failures

_log = logging.getLogger(__name__)
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d{1,5})?", re.ASCII)
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_RAW_HEADERS = Headers(_HEADERS).raw


def public_host(given: str) -> str:
    if not _HOST.fullmatch(host := given.lower()):
        raise InputError("Write a public host as memory.example.com, with a port if it has one.")
    return host


class Guard:
    def __init__(self, app: ASGIApp, public_hosts: Collection[str]) -> None:
        self._app, self._public = app, public_hosts
        self._names = {"localhost", *map(_name, public_hosts)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, status = time.perf_counter(), 0

        async def marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], *_RAW_HEADERS]
            await send(message)

        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        try:
            self._check(Headers(scope=scope))
            await self._app(scope, receive, marked)
        except Exception as error:  # uvicorn would log its message, which may hold users' text
            reply = failures.reply(error)
            if not status:
                await reply(scope, receive, marked)
        # Only our own words are logged: a path that has no route may hold anything.
        route, token = scope.get("route"), scope.get("state", {}).get("token")
        if route is None or route.path.startswith("/v1/") or status != 200:
            path, name = route.path if route else "-", token.name if token else "-"
            _log.info("%s %s %d %.0f ms", name, path, status, (time.perf_counter() - began) * 1e3)

    def _check(self, headers: Headers) -> None:
        host = headers.get("host", "").lower()
        # A site can point its own name at this machine, but no page of its has our address.
        if (name := _name(host)) not in self._names and not _is_address(name):
            raise HTTPException(421, "Unknown Host. Start the server with --public-host for it.")
        origin = headers.get("origin")
        if origin is not None and origin.lower().partition("://")[2] not in (host, *self._public):
            raise HTTPException(403, "Requests from another site's page are refused.")


def _name(host: str) -> str:
    return (found[1] or found[2]) if (found := _HOST.fullmatch(host)) else ""


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
