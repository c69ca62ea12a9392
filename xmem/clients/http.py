"""The library's verbs, results and errors, from a server that `xmem serve` runs."""

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Self

from xmem.errors import InputError
from xmem.inputs import Name, When, check_messages, parse_name, parse_time
from xmem.nodes import Policy
from xmem.results import Item
from xmem.retrieval.request import parse_request
from xmem.serve.bodies import TYPES, Id
from xmem.serve.forms import Arguments
from xmem.serve.verb import LOCAL_ARGUMENTS, Verb
from xmem.serve.verbs import MemoryVerbs, VaultVerbs
from xmem.space_set import flattened
from xmem.vault import scoped
from xmem.where import Conditions, parse_where

if TYPE_CHECKING:
    import httpx

    from xmem.clients.connection import Connection


class RemoteVault(VaultVerbs):
    """A vault on a server. `xmem.connect` makes one: see docs/serving.md#call-it-from-python.

    Nothing is sent until the first verb. Threads may share it.

    Args:
        url: The server's, such as `http://127.0.0.1:8420`.
        token: One that `xmem token create` or the server's first start has printed.
        timeout: The most seconds to wait for a reply, retries included. None waits for ever.
        retries: How many more times a request may be sent, where that is safe.
        transport: An `httpx.HTTPTransport`, for a proxy or for certificates of your own.
    """

    def __init__(
        self,
        url: str,
        token: str | None = None,
        *,
        timeout: float | None = 600,
        retries: int = 4,
        transport: "httpx.BaseTransport | None" = None,
    ) -> None:
        from xmem.clients.connection import Connection  # httpx would slow every command's start

        self._connection = Connection(url, token, timeout, retries, transport)

    def memory(
        self,
        actor: str,
        *,
        agent: str | None = None,
        session: str | None = None,
        pools: Iterable[str] = (),
        write: Literal["actor", "agent", "session"] | None = None,
    ) -> "RemoteMemory":
        """As `Vault.memory`."""
        readable, _ = scoped(actor, agent, session, pools, write)
        narrowest = [each for each in readable if each.actor][-1]
        shared = [each.pool for each in readable if each.pool]
        scope = narrowest._asdict() | {"pools": shared, "write": write}
        return RemoteMemory(self._connection, {key: scope[key] for key in scope if scope[key]})

    def pool(self, name: str) -> "RemoteMemory":
        """As `Vault.pool`."""
        return RemoteMemory(self._connection, {"pool": parse_name(name, "pool")})

    def close(self) -> None:
        """Close the connections. A `with` block does this for you."""
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _call(self, verb: Verb[..., Any], /, *given: Any, **named: Any) -> object:
        post = partial(self._connection.post, verb)
        return verb.form.fetch(post, _arguments(verb, given, named))


class RemoteMemory(MemoryVerbs):
    """The verbs of `Memory`, with the same arguments, results and errors, on a server."""

    def __init__(self, connection: "Connection", scope: dict[str, Any]) -> None:
        self._connection, self._scope = connection, scope

    def _call(self, verb: Verb[..., Any], /, *given: Any, **named: Any) -> object:
        def post(body: Arguments) -> Any:
            return self._connection.post(verb, body | {"scope": self._scope})

        return verb.form.fetch(post, _arguments(verb, given, named))


def _arguments(verb: Verb[..., Any], given: tuple[Any, ...], named: dict[str, Any]) -> Arguments:
    """A call's arguments as the keys of a body."""
    if verb.local:
        raise InputError(f"{verb.name} works only where the vault is open. {verb.local}")
    bound = verb.signature.bind(*given, **named).arguments
    bound |= bound.pop("options", {})
    if "ids" in verb.keys:
        bound.setdefault("ids", ())
    body = {}
    for name, value in bound.items():
        if (key := verb.renamed.get(name, name)) in verb.keys:
            body[key] = None if value is None else _plain(key, value)
        elif name not in LOCAL_ARGUMENTS:
            raise InputError(f"{verb.name} takes no {name!r}. It takes {', '.join(verb.keys)}.")
        elif value is not None:
            raise InputError(f"{name} is a function, which can't be sent to a server.")
    return body


def _plain(key: str, value: Any) -> Any:
    """Times are read here, as one without an offset is in this machine's zone."""
    kind = TYPES.get(key)
    if key == "until":  # a bare date is its whole day
        value = parse_request(key, {"until": value}).until
    if kind is When:
        return (time := parse_time(value, key)) and time.isoformat()
    if kind is Name:
        return parse_name(value, key)
    if kind is Id:
        return value.id if isinstance(value, Item) else str(value)
    if key == "ids":
        return [_plain("id", each) for each in flattened(value)]
    if key == "messages":
        timed = ((each, each.get("time")) for each in check_messages(value))
        return [each | {"time": time.isoformat()} if time else each for each, time in timed]
    if key == "conversations":
        return [_plain("messages", each) for each in value]
    if key == "where":
        given = vars(parse_where(value) or Conditions()).items()
        return {k: v if k == "metadata" else sorted(v) for k, v in given if v is not None}
    if key == "metadata":  # JSON would turn its keys and values into others
        return _plain("messages", {"content": "", "metadata": value})[0].get("metadata")
    return value.key if isinstance(value, Policy) else value
