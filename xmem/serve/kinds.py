"""The `kind` in the body of a failure, by which a client raises the library's own error."""

from typing import Literal

from xmem import errors

Kind = Literal[
    "access", "input", "not_found", "refused", "unavailable", "damage", "load", "model", "vault"
]
UNSURE = "A write may or may not have been stored."


class RefusedError(errors.UnavailableError):
    """A call that a server did not begin, as it was busy or out of reach. Nothing has changed."""


KINDS: dict[Kind, type[errors.XmemError]] = {
    "access": errors.AccessError,
    "input": errors.InputError,
    "not_found": errors.NotFoundError,
    "refused": RefusedError,
    "unavailable": errors.UnavailableError,
    "damage": errors.DamageError,
    "load": errors.LoadError,
    "model": errors.ModelError,
    "vault": errors.VaultError,
}
"""Each class comes before those that it derives from."""

OF_STATUS: dict[int, Kind] = {
    400: "input",
    401: "access",
    403: "access",
    413: "input",
    415: "input",
    421: "access",
    429: "refused",
}
"""What a status means when it doesn't come from the library, but from a check or a proxy."""
