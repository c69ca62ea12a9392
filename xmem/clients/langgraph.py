"""A vault as LangGraph's store. It calls only public verbs, so the vault may be a server's."""

import asyncio
import heapq
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import chain, islice, takewhile
from typing import Any

from xmem.clients import langgraph_items as items
from xmem.clients.aio import AsyncVault
from xmem.clients.http import RemoteVault
from xmem.clients.langgraph_items import AnyMemory, Namespace, Put, Selection
from xmem.clients.langgraph_values import Index, as_json, checked_index, text_of
from xmem.errors import InputError, extra
from xmem.inputs import check_count, measured
from xmem.vault import Vault

with extra("langgraph"):
    from langgraph.store.base import (
        BaseStore,
        GetOp,
        InvalidNamespaceError,
        ListNamespacesOp,
        MatchCondition,
        Op,
        PutOp,
        Result,
        SearchItem,
        SearchOp,
    )


class XmemStore(BaseStore):
    """A LangGraph `BaseStore` whose items are an actor's memory: see docs/agents.md#langgraph.

    It has no TTL, so `supports_ttl` is False.

    Args:
        vault: What `xmem.open`, `open_async` or `connect` gives. The store doesn't close it.
        actor_at: Which label of a namespace names the actor, from 0. A shorter namespace belongs
            to its last label. Always give a vault the same.
        index: What a `put` makes searchable unless it says otherwise: a list of paths, False for
            nothing, or None for the whole value.
        extract: With False, items make no semantics. That suits documents.
    """

    def __init__(
        self,
        vault: Vault | AsyncVault | RemoteVault,
        *,
        actor_at: int = 0,
        index: Index = None,
        extract: bool = True,
    ) -> None:
        vault = vault.sync if isinstance(vault, AsyncVault) else vault
        if not isinstance(vault, Vault | RemoteVault):
            raise InputError("XmemStore takes a vault, such as xmem.open gives.")
        check_count("actor_at", actor_at)
        self._vault, self._actor_at = vault, actor_at
        self._index, self._extract = checked_index(index), extract

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """As in `InMemoryStore`, reads see none of the batch's puts, and a key's last put wins."""
        results: list[Result] = []
        puts: dict[str, dict[tuple[Namespace, str], Put]] = defaultdict(dict)
        for op in ops:
            if isinstance(op, PutOp):
                put = self._checked(op)
                puts[self._actor(put.namespace)][put.namespace, put.key] = put
                results.append(None)
            else:
                results.append(self._read(op))
        for actor, own in puts.items():
            items.write(self._vault.memory(actor), list(own.values()), self._extract)
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        """`batch`, in a thread. If the task is cancelled, a batch that has begun still ends."""
        return await asyncio.to_thread(self.batch, list(ops))

    def _checked(self, op: PutOp) -> Put:
        namespace, key = _labels(op.namespace), str(op.key)
        if op.ttl is not None:
            raise NotImplementedError("XmemStore has no TTL. Give ttl=None.")
        if op.value is None:
            return Put(namespace, key, None)
        value = as_json(_mapping(op.value, "A value"))
        index = self._index if op.index is None else checked_index(op.index)
        return Put(namespace, key, value, text_of(value, index))

    def _read(self, op: Op) -> Result:
        if isinstance(op, GetOp):
            namespace = _labels(op.namespace)
            return items.get(self._vault.memory(self._actor(namespace)), namespace, str(op.key))
        if not isinstance(op, SearchOp | ListNamespacesOp):
            raise InputError(f"{type(op).__name__} is no operation of a store.")
        check_count("limit", op.limit)
        check_count("offset", op.offset)
        found = self._search(op) if isinstance(op, SearchOp) else self._namespaces(op)
        return found[op.offset : op.offset + op.limit]

    def _search(self, op: SearchOp) -> list[SearchItem]:
        """The best by the query, and then those that it couldn't score, oldest first."""
        prefix, count = _labels(op.namespace_prefix), min(op.offset + op.limit, sys.maxsize)
        selection = Selection(prefix, _mapping(op.filter or {}, "A filter"))
        memories, found = self._memories(prefix), []
        if op.query and op.query.strip():
            ranked = (items.rankings(memory, selection, op.query, count) for memory in memories)
            found = list(heapq.merge(*chain(*ranked), key=lambda item: -(item.score or 0)))
        if len(found) >= count:
            return found
        scored = {(item.namespace, item.key) for item in found}
        oldest = items.by_creation(*(items.oldest(memory, selection, count) for memory in memories))
        rest = (item for item in oldest if (item.namespace, item.key) not in scored)
        return [*found, *islice(rest, count)]

    def _namespaces(self, op: ListNamespacesOp) -> list[Namespace]:
        conditions, prefix = op.match_conditions or (), Namespace()
        for kind, path in conditions:
            if kind not in ("prefix", "suffix"):
                raise InputError(f"A namespace is matched by prefix or by suffix, not {kind!r}.")
            start = tuple(takewhile(lambda label: label != "*", _labels(path)))
            prefix = start if kind == "prefix" else prefix
        if op.max_depth is not None:
            check_count("max_depth", op.max_depth)
        stored = (ns for each in self._memories(prefix) for ns in items.namespaces(each, prefix))
        found = (ns for ns in stored if all(_matches(ns, each) for each in conditions))
        return sorted({namespace[: op.max_depth] for namespace in found})

    def _actor(self, namespace: Namespace) -> str:
        if not namespace:
            raise InvalidNamespaceError("An item's namespace can't be empty.")
        return namespace[: self._actor_at + 1][-1]

    def _memories(self, prefix: Namespace) -> list[AnyMemory]:
        """Those that may hold anything under the prefix."""
        is_named = len(prefix) > self._actor_at
        actors = [self._actor(prefix)] if is_named else self._vault.actors()
        return [self._vault.memory(actor) for actor in actors]


def _labels(namespace: Iterable[str]) -> Namespace:
    """`batch` is public, and LangGraph checks nothing that is given to it."""
    labels = tuple(namespace)
    are_valid = all(isinstance(each, str) and each and "." not in each for each in labels)
    # A string's letters would pass for labels, and its first for the actor.
    if isinstance(namespace, str) or not are_valid:
        raise InvalidNamespaceError(
            f"A namespace is a tuple of strings, none empty or with a period, not {namespace!r}."
        )
    return labels


def _mapping(given: Any, what: str) -> Mapping[str, Any]:
    if not isinstance(given, Mapping):
        raise InputError(f"{what} must be a dict, not {type(given).__name__}.")
    measured(given, what)
    return given


def _matches(namespace: Namespace, condition: MatchCondition) -> bool:
    step = 1 if condition.match_type == "prefix" else -1
    pairs = zip(condition.path[::step], namespace[::step], strict=False)
    return len(namespace) >= len(condition.path) and all(a in ("*", b) for a, b in pairs)
