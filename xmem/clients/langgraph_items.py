"""A LangGraph store's items as the messages of one actor.

Each put adds a message, and then forgets the item's earlier ones. If that was cut short, the last
one counts, and `recover` forgets the rest. The messages of an item share a session, so that one
call can name many items.

`forget` may blank any string in metadata, but no key. So a namespace and a key are written into the
metadata's keys, and the time of creation into the id. Forgetting can then cost a value its words,
but never an item its place.
"""

import hashlib
import heapq
import json
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import chain, islice
from operator import attrgetter
from typing import Any, NamedTuple

from xmem.clients.http import RemoteMemory
from xmem.clients.langgraph_values import parse_filter
from xmem.errors import NotFoundError, extra
from xmem.memory import Memory
from xmem.results import Item as Message
from xmem.where import Where

with extra("langgraph"):
    from langgraph.store.base import Item, SearchItem

AnyMemory = Memory | RemoteMemory
Namespace = tuple[str, ...]

_UNDER, _KEY, _FIELD = "langgraph:", "key:", "value:"
_OVERWRITTEN, _IS_MEMORY = "overwritten", "is_memory"
# The most hits, ids or sessions that a server takes in one request.
_MOST = 1000


class Put(NamedTuple):
    """With no value, it deletes."""

    namespace: Namespace
    key: str
    is_memory: bool
    value: dict[str, Any] | None
    text: str = ""


class Selection:
    """The items under a namespace that pass a filter."""

    def __init__(self, prefix: Namespace, filter: Mapping[str, Any]) -> None:
        self.is_filtered, self._test = bool(filter), parse_filter(filter)
        self.under: dict[str, Any] = {_under(prefix): True}
        # The vault can test these itself, and so give fewer messages.
        texts = {f"{_FIELD}{name}": each for name, each in filter.items() if isinstance(each, str)}
        self.likely = self.under | texts

    def passing(self, messages: Iterable[Message]) -> list[Message]:
        return [each for each in messages if self._test(_fields(each, _FIELD))]


def get(memory: AnyMemory, namespace: Namespace, key: str) -> Item | None:
    if not (versions := _versions(memory, [_session(namespace, key)])):
        return None
    found = _item(versions[-1])
    return Item(**{name: getattr(found, name) for name in Item.__slots__})


def write(memory: AnyMemory, puts: Sequence[Put], extract: bool) -> None:
    """The puts name distinct items."""
    by_session = {_session(put.namespace, put.key): put for put in puts}
    kept = {session: put for session, put in by_session.items() if put.value is not None}
    # These may lie in the other scope, and so be listed after the new ones.
    before = _versions(memory, kept)
    if kept:
        old = _latest(before)
        memory.add([_message(put, s, old.get(s)) for s, put in kept.items()], extract=extract)
    _forget_stale(memory, by_session, kept, {each.id for each in before})


def recover(memory: AnyMemory) -> None:
    """Forget the old values that overwrites have left, if they were cut short."""
    sessions = _latest(_listed(memory, {_under(()): True, _OVERWRITTEN: True}))
    _forget_stale(memory, sessions, sessions, ())


def oldest(memory: AnyMemory, selection: Selection, count: int) -> list[SearchItem]:
    """At least the first `count` items, by creation. An overwritten one keeps its place."""
    # A page has one scope after the other, so each is asked for by itself.
    scopes = [selection.likely | {_OVERWRITTEN: False, _IS_MEMORY: each} for each in (True, False)]
    limit = count
    while True:
        pages = [memory.page("message", 0, limit, where={"metadata": each}) for each in scopes]
        # These come second, so that an item which is being overwritten is in one of the two.
        later = _latest(_listed(memory, selection.under | {_OVERWRITTEN: True}))
        firsts = [
            selection.passing(m for s, m in _latest(_own(page.items)).items() if s not in later)
            for page in pages
        ]
        if all(len(f) >= count or p.total <= limit for f, p in zip(firsts, pages, strict=True)):
            break
        limit *= 8
    moved = sorted(map(_item, selection.passing(later.values())), key=attrgetter("created_at"))
    return list(by_creation(*(map(_item, first) for first in firsts), moved))


def rankings(
    memory: AnyMemory, selection: Selection, query: str, count: int
) -> Iterator[list[SearchItem]]:
    """Lists, each best first, that hold the best `count` items of those that have text."""
    parts: list[Where] = [{"metadata": selection.under}]
    if selection.is_filtered or count > _MOST:
        passing = _latest(selection.passing(_listed(memory, selection.likely)))
        parts = [{"session": sessions} for sessions in _batches(passing)]
    for where in parts:
        k = min(count, _MOST)
        while True:
            hits = memory.search(query, "message", k, where=where)
            current = _latest(_versions(memory, _latest(hits))).values()
            ids = {each.id for each in selection.passing(current)}
            found = [each for each in hits if each.id in ids]
            if len(found) >= count or len(hits) < k or k == _MOST:
                break
            k = min(2 * k, _MOST)
        yield list(map(_item, found))


def namespaces(memory: AnyMemory, prefix: Namespace) -> set[Namespace]:
    return set(map(_namespace, _listed(memory, {_under(prefix): True})))


def by_creation(*listings: Iterable[SearchItem]) -> Iterator[SearchItem]:
    """Items that were put at once may be stored out of order. A sort would then depend on how many
    were read, and pages would overlap."""
    return heapq.merge(*listings, key=attrgetter("created_at"))


def _forget_stale(
    memory: AnyMemory, sessions: Collection[str], kept: Collection[str], replaced: Collection[str]
) -> None:
    """Only the last message of each `kept` session stays, and none that is `replaced`."""
    while True:
        with suppress(NotFoundError):  # another writer has just forgotten one, so look again
            versions = _versions(memory, sessions)
            newest = _latest(each for each in versions if each.id not in replaced)
            last = {each.id for session, each in newest.items() if session in kept}
            # Oldest first, so that no crash can bring an old value back.
            for stale in _batches(each.id for each in versions if each.id not in last):
                memory.forget(stale, echoes=False)
            return


def _message(put: Put, session: str, old: Message | None) -> dict[str, Any]:
    now, unique = datetime.now().astimezone(), uuid.uuid4().hex
    created = _created(old) if old else now.astimezone(UTC)
    metadata = {f"{_FIELD}{name}": each for name, each in (put.value or {}).items()}
    metadata |= {_under(put.namespace[:depth]): True for depth in range(len(put.namespace) + 1)}
    metadata |= {_KEY + put.key: True, _OVERWRITTEN: old is not None, _IS_MEMORY: put.is_memory}
    return {
        "id": f"{unique}@{created.isoformat()}",
        "content": put.text,
        "time": now,
        "session": session,
        "branch": unique,  # or it would be read as a reply to the value before it
        "metadata": metadata,
    }


def _item(message: Message) -> SearchItem:
    (key,) = _fields(message, _KEY)
    times = _created(message), message.time.astimezone(UTC)
    return SearchItem(_namespace(message), key, _fields(message, _FIELD), *times, message.score)


def _session(namespace: Namespace, key: str) -> str:
    digest = hashlib.sha256(json.dumps([*namespace, key]).encode())
    return f"langgraph-{digest.hexdigest()[:32]}"


def _under(prefix: Namespace) -> str:
    return _UNDER + ".".join(prefix)


def _namespace(message: Message) -> Namespace:
    return tuple(max(_fields(message, _UNDER), key=len).split("."))


def _created(message: Message) -> datetime:
    return datetime.fromisoformat(message.id.rpartition("@")[2])


def _fields(message: Message, prefix: str) -> dict[str, Any]:
    fields = message.metadata.items()
    return {name.removeprefix(prefix): each for name, each in fields if name.startswith(prefix)}


def _versions(memory: AnyMemory, sessions: Iterable[str]) -> list[Message]:
    found = (memory.messages(where={"session": some}) for some in _batches(sessions))
    return _own(chain.from_iterable(found))


def _batches(names: Iterable[str]) -> Iterator[list[str]]:
    rest = iter(names)
    return iter(lambda: list(islice(rest, _MOST)), [])


def _listed(memory: AnyMemory, metadata: dict[str, Any]) -> list[Message]:
    return _own(memory.messages(where={"metadata": metadata}))


def _own(messages: Iterable[Message]) -> list[Message]:
    """The text that `correct` stores has the session and metadata of what it corrects."""
    return [each for each in messages if each.kind is None]


def _latest(messages: Iterable[Message]) -> dict[str, Message]:
    return {each.session: each for each in messages if each.session}
