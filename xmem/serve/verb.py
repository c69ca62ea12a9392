"""A row of the table of verbs, and what the interfaces work out from it."""

import inspect
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial, update_wrapper
from types import MethodType, NoneType
from typing import (
    TYPE_CHECKING,
    Any,
    Concatenate,
    Generic,
    Literal,
    ParamSpec,
    Protocol,
    Self,
    TypeVar,
    get_args,
    get_type_hints,
    overload,
)

from pydantic import Field, TypeAdapter, create_model

from xmem.nodes import Address
from xmem.serve.bodies import HINTS, TYPES, Body, Scope
from xmem.serve.forms import Arguments, Form, Keys
from xmem.settings import Settings
from xmem.storage.tokens import Access

if TYPE_CHECKING:
    from xmem.serve.scheduler import Workload

P = ParamSpec("P")
R = TypeVar("R")
Effect = Literal["reads", "sets", "writes", "erases"]
"""A verb that only `sets` can be repeated, with the same outcome and the same result."""

LOCAL_ARGUMENTS = ("count_tokens",)
"""Functions, which no request can hold."""


class _Awaiting(Protocol):
    async def _call(self, verb: "Verb[..., Any]", /, *given: Any, **named: Any) -> Any: ...


@dataclass(eq=False)
class Verb(Generic[P, R]):
    """A method of `Memory` or `Vault`. In a class with a `_call`, it is a method of the same shape.

    Attributes:
        method: The library's, which gives the arguments, the result and the description.
        effect: It decides which tokens may call it, whether a client may send it again, and how
            an MCP tool is marked.
        form: How the result travels.
        workload: Which of the server's threads run it.
        reads_with: With these arguments it only reads.
        governs: In a pool it acts on what all members stored, and so takes "admin" access.
        renamed: The key in a body, for each argument that has another name there.
        local: Why it is not served over HTTP, if it isn't.
    """

    method: Callable[Concatenate[Any, P], R]
    effect: Effect
    form: Form = field(default_factory=Form)
    workload: "Workload | Callable[[Arguments, Settings], Workload]" = "other"
    reads_with: Mapping[str, bool] | None = None
    governs: bool = False
    renamed: Mapping[str, str] = field(default_factory=lambda: {"item_id": "id"})
    local: str | None = None

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: _Awaiting, owner: type) -> Callable[P, Coroutine[Any, Any, R]]: ...
    @overload
    def __get__(self, instance: object, owner: type) -> Callable[P, R]: ...

    def __get__(self, instance: Any, owner: type) -> Any:
        if instance is None:
            return self
        return update_wrapper(partial(instance._call, self), MethodType(self.method, instance))

    @property
    def name(self) -> str:
        return self.method.__name__

    @property
    def is_scoped(self) -> bool:
        """Whether it is a memory's, so that a request names a scope."""
        return not self.method.__qualname__.startswith("Vault.")

    @cached_property
    def signature(self) -> inspect.Signature:
        whole = inspect.signature(self.method)
        return whole.replace(parameters=list(whole.parameters.values())[1:])

    @cached_property
    def keys(self) -> Keys:
        """The library's arguments, as a body holds them."""
        hints = get_type_hints(self.method)
        found: Keys = {}
        for name, each in self.signature.parameters.items():
            if each.kind is each.VAR_KEYWORD:
                options = get_type_hints(get_args(hints[name])[0], include_extras=True)
                found |= {option: (hint, None) for option, hint in options.items()}
            elif name not in LOCAL_ARGUMENTS:
                default = ... if each.default is each.empty else each.default
                found[self.renamed.get(name, name)] = hints[name], default
        return {key: (_typed(key, hint), default) for key, (hint, default) in found.items()}

    @cached_property
    def body(self) -> type[Body]:
        keys = ({"scope": (Scope, ...)} if self.is_scoped else {}) | self.form.keys(self.keys)
        fields: dict[str, Any] = {
            key: (kind, Field(default, description=HINTS.get(key)))
            for key, (kind, default) in keys.items()
        }
        return create_model(f"{self.name.title().replace('_', '')}Body", __base__=Body, **fields)

    @cached_property
    def reply(self) -> Any:
        """The type of the reply, or None if there is none."""
        result = get_type_hints(self.method)["return"]
        return None if result is NoneType else self.form.reply(result)

    @cached_property
    def codec(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.reply)

    def effect_of(self, arguments: Arguments) -> Effect:
        wanted = self.reads_with or {}
        is_met = [arguments.get(key, self.keys[key][1]) == wanted[key] for key in wanted]
        return "reads" if is_met and all(is_met) else self.effect

    def access(self, arguments: Arguments, spaces: list[Address]) -> Access:
        """What a token needs for this call, which writes to the first of the `spaces`."""
        if self.governs and spaces[0].pool:
            return "admin"
        return "read" if self.effect_of(arguments) == "reads" else "write"

    def apply(self, target: Any, /, **arguments: Any) -> Any:
        """Call the library with the keys of a body."""
        names = {key: name for name, key in self.renamed.items()}
        ids = [arguments.pop("ids")] if "ids" in arguments else []
        named = {names.get(key, key): value for key, value in arguments.items()}
        return getattr(target, self.name)(*ids, **named)


def _typed(key: str, hint: Any) -> Any:
    if key not in TYPES:
        return hint
    return TYPES[key] | None if NoneType in get_args(hint) else TYPES[key]
