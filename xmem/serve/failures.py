"""What a client is told of each failure, and what the log is. Users' text never reaches the log."""

import logging
import traceback
from dataclasses import asdict, dataclass

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

from xmem.errors import (
    AccessError,
    DamageError,
    InputError,
    LoadError,
    ModelError,
    NotFoundError,
    VaultError,
)
from xmem.serve.kinds import KINDS, OF_STATUS, UNSURE, Kind

_log = logging.getLogger(__name__)
_MAX_CHARS = 1000

STATUSES = {
    400: "The body is no JSON, or is nested too deep",
    401: "The token is missing, unknown or revoked",
    403: "The token or the scope doesn't allow this, or another site's page sent the request",
    404: "No such item, category, policy or branch",
    413: "The body is too large",
    415: "The body is not application/json",
    421: "The Host is not one of this server's",
    422: "A value can't be used. Nothing has changed.",
    500: "The vault is damaged",
    502: "A model failed. Nothing has changed.",
    503: "The database is out of reach, a model won't load, or the server is too busy",
}
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    413: {"Connection": "close"},  # or the rest of the body would still be read
    503: {"Retry-After": "1"},
}


@dataclass(frozen=True)
class Failure:
    """`kind` names the library's error. With "refused" the call was not begun."""

    error: str
    kind: Kind


def reply(error: Exception) -> JSONResponse:
    status, text = _told(error)
    headers = _HEADERS.get(status, {}) | dict(getattr(error, "headers", None) or {})
    return JSONResponse(asdict(Failure(text[:_MAX_CHARS], _kind(error))), status, headers)


def log(error: Exception) -> None:
    """For one that names paths and hosts, which are not the client's affair."""
    _log.error("%s", error)


def _kind(error: Exception) -> Kind:
    if isinstance(error, HTTPException):  # these are all raised before any work
        return "refused" if error.status_code == 503 else OF_STATUS.get(error.status_code, "vault")
    return next((kind for kind in KINDS if isinstance(error, KINDS[kind])), "vault")


def _told(error: Exception) -> tuple[int, str]:
    match error:
        case HTTPException():
            return error.status_code, error.detail
        case AccessError():
            return 403, str(error)
        case InputError():
            return 422, str(error)
        case NotFoundError():
            return 404, str(error)
        case VaultError() | LoadError():
            log(error)
            return _of_server(error)
        case ModelError():
            _log.error("A model failed.")  # its server's words may quote the prompt
            return 502, str(error)
    frames = "".join(traceback.format_tb(error.__traceback__))
    _log.error("%s, whose message is left out:\n%s", type(error).__name__, frames)
    return 500, "The server failed. Its log says where."


def _of_server(error: Exception) -> tuple[int, str]:
    if isinstance(error, DamageError):
        return 500, "The vault is damaged. The server's log says more."
    if isinstance(error, LoadError):
        return 503, "A model can't be loaded. The server's log says why."
    return 503, f"The vault can't be used now. {UNSURE}"
