"""The HTTP application: the verbs behind a token, the health check and the inspector."""

import inspect
import json
from collections.abc import Callable, Coroutine, Iterable
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from fastapi import APIRouter, FastAPI, Request, Response, Security
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException

from xmem.serve import failures
from xmem.serve.bodies import MAX_WAIT_SECONDS, Body
from xmem.serve.calls import BEARER, Calls
from xmem.serve.guard import Guard, public_host
from xmem.serve.scheduler import Scheduler
from xmem.serve.verbs import VERBS
from xmem.settings import GateSettings
from xmem.vault import Vault

_INSPECTOR = Path(__file__).with_name("inspector")
# Not from `mimetypes`, which on Windows takes a script for plain text.
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
Handler = Callable[[Request], Coroutine[Any, Any, Response]]


@dataclass(frozen=True)
class Health:
    status: Literal["ok"]


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        def loosened(schema: dict[str, Any]) -> dict[str, Any]:
            # That format demands an offset, and a generated client would refuse a time without.
            if schema.get("format") == "date-time":
                return {"type": "string", "description": "ISO 8601, with any offset that was given"}
            return schema

        return json.loads(json.dumps(super().openapi()), object_hook=loosened)


def make_app(
    vault: Vault,
    *,
    readers: int,
    max_wait: float = MAX_WAIT_SECONDS,
    public_hosts: Iterable[str] = (),
    needs_token: bool = True,
) -> FastAPI:
    """An ASGI application. At most `readers` requests run the reader at once, and one that can't
    begin within `max_wait` seconds is refused."""
    app = _App(
        title="xmem",
        summary="Long-term memory for LLM agents",
        version=version("xmem"),
        docs_url=None,  # both pages load scripts from other sites
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={HTTPException: _refuse},
    )
    app.add_middleware(Guard, public_hosts=[public_host(each) for each in public_hosts])
    app.state.calls = calls = Calls(vault, Scheduler(readers, max_wait), needs_token)
    for name, verb in VERBS.items():
        if not verb.local:
            text = inspect.cleandoc(verb.method.__doc__ or "").partition("\n\nExamples:")[0]
            _add_route(app.router, name, text, verb.body, verb.reply, partial(calls.serve, verb))
    text = "The thresholds behind the decisions in a trace."
    _add_route(app.router, "gate", text, Body, GateSettings, calls.gate)
    app.get("/health", responses=_documented(403, 421, 503))(health)
    for file in _INSPECTOR.iterdir():
        if file.suffix in _TYPES:
            path = "/" if file.name == "index.html" else f"/{file.name}"
            app.add_route(path, _sender(file), include_in_schema=False)
    return app


async def health(request: Request) -> Health:
    """Whether the server and its database answer. It needs no token."""
    calls = request.app.state.calls
    await calls.scheduler.check(partial(calls.vault.tokens.find, ""))
    return Health("ok")


def _add_route(
    router: APIRouter, name: str, text: str, body: Any, reply: Any, handle: Handler
) -> None:
    """FastAPI only describes it. Its own handler would read a stranger's body."""

    class Route(APIRoute):
        def get_route_handler(self) -> Handler:
            return handle

    def described(given: body) -> None: ...

    router.add_api_route(
        f"/v1/{name}",
        described,
        methods=["POST"],
        name=name,
        description=text,
        response_model=reply,
        status_code=200 if reply else 204,
        responses=_documented(*failures.STATUSES),
        dependencies=[Security(BEARER)],
        route_class_override=Route,
    )


def _sender(file: Path) -> Handler:
    content = file.read_bytes()

    async def send(_: Request) -> Response:
        return Response(content, media_type=_TYPES[file.suffix])

    return send


async def _refuse(_: Request, error: Exception) -> Response:
    return failures.reply(error)


def _documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {
        status: {"model": failures.Failure, "description": failures.STATUSES[status]}
        for status in statuses
    }
