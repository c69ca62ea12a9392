"""How a verb's result travels as JSON. Each form has the server's half beside the client's."""

import sys
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple, get_args

from typing_extensions import TypedDict  # before Python 3.12, pydantic takes no other

from xmem.inputs import check_count, new_id
from xmem.nodes import Address, Level, Operation
from xmem.results import Forgotten, Ids, Item, Mention, Page, Preview
from xmem.serve.bodies import MAX_ITEMS, TYPES, ActorScope, Count, Id, Pool, Scope, Whole
from xmem.storage.tokens import Token

Arguments = dict[str, Any]
Keys = dict[str, tuple[Any, Any]]
"""The type and the default of each key of a body. The default of a required one is `...`."""
Post = Callable[[Arguments], Any]
"""Sends a body, and gives the reply."""

_PAGED: Keys = {"offset": (Whole, 0), "limit": (Count, 100)}


class Call(NamedTuple):
    """A request that the token allows. The `method` is that of the `target`, a memory or vault."""

    target: Any
    method: Callable[..., Any]
    arguments: Arguments
    token: Token

    def run(self) -> Any:
        return self.method(**self.arguments)


class Form:
    """The reply is the result, as it is."""

    def keys(self, own: Keys) -> Keys:
        return own

    def reply(self, result: Any) -> Any:
        """The reply's type, from the result's."""
        return result

    def allowed(self, arguments: Arguments, token: Token) -> Arguments:
        """What is made of the arguments before the token's access is checked."""
        return arguments

    def serve(self, call: Call) -> Any:
        return call.run()

    def fetch(self, post: Post, arguments: Arguments) -> Any:
        return post(arguments)


@dataclass(frozen=True)
class Under(Form):
    """The reply is an object with the result under one key."""

    key: str

    @cache  # noqa: B019 - verbs with the same reply share its schema
    def reply(self, result: Any) -> Any:
        return TypedDict(f"{self.key.title()}Reply", {self.key: result})  # type: ignore[operator]

    def serve(self, call: Call) -> Any:
        return {self.key: call.run()}

    def fetch(self, post: Post, arguments: Arguments) -> Any:
        return post(arguments)[self.key]


class Several(Form):
    """The library gets one item, and a request any number. An id that is repeated counts once."""

    def keys(self, own: Keys) -> Keys:
        return {"ids": (TYPES["ids"], ...)}

    def reply(self, result: Any) -> Any:
        return Under("items").reply(list[Item])

    def serve(self, call: Call) -> Any:
        return {"items": list(map(call.target.get, dict.fromkeys(call.arguments["ids"])))}

    def fetch(self, post: Post, arguments: Arguments) -> Any:
        return post({"ids": [arguments["id"]]})["items"][0]


class AnyIds(Form):
    """For a verb that does something without ids too, so that a body needs none."""

    def keys(self, own: Keys) -> Keys:
        return own | {"ids": (TYPES["ids"], [])}


class Stored(TypedDict):
    """The `known` ones were stored before, and the `forgotten` ones stay forgotten."""

    ids: list[str]
    known: list[str]
    forgotten: list[str]


class Adding(Form):
    def reply(self, result: Any) -> Any:
        return Stored

    def serve(self, call: Call) -> Stored:
        ids = call.run()
        return {"ids": list(ids), "known": ids.known, "forgotten": ids.forgotten}

    def fetch(self, post: Post, arguments: Arguments) -> Ids:
        """Each message gets an id before the first attempt, so that no other stores it again."""
        given = arguments["messages"]
        reply = post(arguments | {"messages": [{"id": new_id()} | each for each in given]})
        named = {id for id, each in zip(reply["ids"], given, strict=True) if "id" in each}
        ids = Ids(reply["ids"])
        ids.known, ids.forgotten = [id for id in reply["known"] if id in named], reply["forgotten"]
        return ids


class Erased(TypedDict):
    """How many ids were named, what went, which messages lost words, and where words remain."""

    forgotten: int
    erased: list[str]
    blanked: list[str]
    remaining: list[Mention]


class Planned(TypedDict):
    items: list[Item]
    blanked: list[str]
    remaining: list[Mention]


class Forgetting(Form):
    def reply(self, result: Any) -> Any:
        return Erased | Planned

    def serve(self, call: Call) -> Any:
        done = call.run()
        own = {"items": list(done)} if isinstance(done, Preview) else {"forgotten": int(done)}
        return own | vars(done)

    def fetch(self, post: Post, arguments: Arguments) -> Forgotten | Preview:
        reply = post(arguments)
        done = (
            Preview(reply.pop("items")) if "items" in reply else Forgotten(reply.pop("forgotten"))
        )
        vars(done).update(reply)
        return done


class Prompting(Form):
    """A token that only reads gets its prompt, and records no use."""

    def allowed(self, arguments: Arguments, token: Token) -> Arguments:
        return arguments if token.allows("write") else arguments | {"record_use": False}


class Paging(Form):
    """`Memory.page`, of which a reply holds up to `MAX_ITEMS`."""

    def keys(self, own: Keys) -> Keys:
        return own | _PAGED

    def reply(self, result: Any) -> Any:
        return Page[Item]

    def fetch(self, post: Post, arguments: Arguments) -> Any:
        return _gathered(post, arguments, lambda item, _: item.id)


@dataclass(frozen=True)
class Listing(Paging):
    """All items of a level, of which a request gets a page."""

    level: Level

    def keys(self, own: Keys) -> Keys:
        return own | _PAGED | {"of": (Id | None, None), "reverse": (bool, False)}

    def serve(self, call: Call) -> Any:
        return call.target.page(self.level, **call.arguments)

    def fetch(self, post: Post, arguments: Arguments) -> Any:
        return super().fetch(post, arguments).items


class Sliced(Form):
    """A list that the library makes whole, of which a request gets a page."""

    def keys(self, own: Keys) -> Keys:
        return own | _PAGED

    def reply(self, result: Any) -> Any:
        return Page[get_args(result)[0]]  # type: ignore[misc]

    def serve(self, call: Call) -> Any:
        offset, limit = map(call.arguments.pop, _PAGED)
        whole = self.shown(call.run(), call.token)
        return Page(whole[offset : offset + limit], len(whole))

    def shown(self, whole: list[Any], token: Token) -> list[Any]:
        return whole

    def fetch(self, post: Post, arguments: Arguments) -> Any:
        return _gathered(post, arguments, lambda _, position: position).items


@dataclass(frozen=True)
class Names(Sliced):
    """The actors or the pools that the token reaches."""

    part: str

    def shown(self, whole: list[str], token: Token) -> list[str]:
        return [name for name in whole if token.reaches(Address(**{self.part: name}))]

    def fetch(self, post: Post, arguments: Arguments) -> list[str]:
        return _gathered(post, arguments, lambda name, _: name).items


class Scopes(Sliced):
    """The spaces that the token reaches, each as a request would name it."""

    def reply(self, result: Any) -> Any:
        return Page[Scope]

    def shown(self, whole: list[Address], token: Token) -> list[Scope]:
        return [
            (Pool if each.pool else ActorScope)(**{k: v for k, v in each._asdict().items() if v})
            for each in sorted(filter(token.reaches, whole))
        ]

    def fetch(self, post: Post, arguments: Arguments) -> list[Address]:
        scopes = _gathered(post, arguments, lambda scope, _: scope.spaces()[0]).items
        return [scope.spaces()[0] for scope in scopes]


class Change(TypedDict):
    """A row of the audit trail."""

    time: datetime
    name: str
    number: int
    ids: tuple[str, ...]


class Trail(Sliced):
    def reply(self, result: Any) -> Any:
        return Page[Change]

    def serve(self, call: Call) -> Any:
        page = super().serve(call)
        return Page([each._asdict() for each in page.items], page.total)

    def fetch(self, post: Post, arguments: Arguments) -> list[Operation]:
        return [Operation(**each) for each in super().fetch(post, arguments)]


def _gathered(post: Post, arguments: Arguments, key: Callable[[Any, int], Hashable]) -> Page[Any]:
    """As many pages as the `limit` takes. The `key` of an entry is made of it and its position.

    Pages overlap, so that an entry is neither lost nor repeated when others come or go meanwhile.
    """
    offset, limit = arguments.get("offset", 0), arguments.get("limit", sys.maxsize)
    check_count("limit", limit)
    found: dict[Hashable, Any] = {}
    start = offset
    while True:
        page = post(arguments | {"offset": start, "limit": min(limit, MAX_ITEMS)})
        new = {key(each, position): each for position, each in enumerate(page.items, start)}
        if start > offset and next(iter(new), None) not in found:
            start = max(offset, start - MAX_ITEMS // 2)  # the rest has moved up
            continue
        found |= new
        if len(found) >= limit or start + len(new) >= page.total:
            return Page(list(found.values())[:limit], page.total)
        start += len(new) - 1
