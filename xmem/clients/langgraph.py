"""A vault as LangGraph's store. It calls only public verbs, so the vault may be a server's."""

import asyncio
import heapq
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from itertools import chain, islice, takewhile
from typing import Any, Literal

from xmem.clients import langgraph_items as items
from xmem.clients.aio import AsyncVault
from xmem.clients.http import RemoteVault
from xmem.clients.langgraph_items import AnyMemory, Namespace, Put, Selection
from xmem.clients.langgraph_values import Index, as_json, checked_index, text_of
from xmem.errors import AccessError, InputError, extra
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

ITEMS_AGENT = "langgraph-store"
"""Whose scope holds an actor's items, except those that are the actor's memory."""


class XmemStore(BaseStore):
    """A LangGraph `BaseStore` on a vault: see docs/agents.md#langgraph.

    Of each actor's namespaces, one is its memory. The others are stored and searched, but make no
    semantics, so no namespace's facts can meet another's. There is no TTL.

    Args:
        vault: What `xmem.open`, `open_async` or `connect` gives. The store doesn't close it.
        memories: The namespace that is an actor's memory, with "*" for the actor's name. In any
            other namespace, the label at that place names the actor too, or else the last one
            does. Always give a vault a "*" at the same place.
        index: What a `put` makes searchable unless it says otherwise: a list of paths, False for
            nothing, or None for the whole value.
        extract: With False, an actor's memory makes no semantics of its items either.
    """

    def __init__(
        self,
        vault: Vault | AsyncVault | RemoteVault,
        *,
        memories: tuple[str, ...] = ("*", "memories"),
        index: Index = None,
        extract: bool = True,
    ) -> None:
        if not isinstance(vault, Vault | AsyncVault | RemoteVault):
            raise InputError("XmemStore takes a vault, such as xmem.open gives.")
        self._async = vault if isinstance(vault, AsyncVault) else None
        self._vault = vault.sync if isinstance(vault, AsyncVault) else vault
        self._pattern = _labels(memories)
        if self._pattern.count("*") != 1:
            raise InputError('memories takes one "*" for the actor, as in ("memories", "*").')
        self._actor_at = self._pattern.index("*")
        self._index, self._extract = checked_index(index), extract
        self._recovered: set[str] = set()

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """As in `InMemoryStore`, reads see none of the batch's puts, and a key's last put wins."""
        results: list[Result] = []
        puts: dict[tuple[str, bool], dict[tuple[Namespace, str], Put]] = defaultdict(dict)
        for op in ops:
            if isinstance(op, PutOp):
                put = self._checked(op)
                puts[self._actor(put.namespace), put.is_memory][put.namespace, put.key] = put
                results.append(None)
            else:
                results.append(self._read(op))
        for (actor, is_memory), own in puts.items():
            memory = self._memory(actor, "actor" if is_memory else "agent")
            try:
                items.write(memory, list(own.values()), is_memory and self._extract)
            except BaseException:
                self._recovered.discard(actor)
                raise
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        """`batch`, in a thread. If the task is cancelled, a batch that has begun still ends."""
        work = partial(self.batch, list(ops))
        # An async vault waits for its own threads before it closes.
        return await (self._async._run(work, "abatch") if self._async else asyncio.to_thread(work))

    def _checked(self, op: PutOp) -> Put:
        namespace, key = _labels(op.namespace), str(op.key)
        if op.ttl is not None:
            raise NotImplementedError("XmemStore has no TTL. Give ttl=None.")
        actor = self._actor(namespace)
        is_memory = namespace == tuple(actor if each == "*" else each for each in self._pattern)
        if op.value is None:
            return Put(namespace, key, is_memory, None)
        value = as_json(_mapping(op.value, "A value"))
        index = self._index if op.index is None else checked_index(op.index)
        return Put(namespace, key, is_memory, value, text_of(value, index))

    def _read(self, op: Op) -> Result:
        if isinstance(op, GetOp):
            namespace = _labels(op.namespace)
            return items.get(self._memory(self._actor(namespace)), namespace, str(op.key))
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
        return list(map(self._memory, actors))

    def _memory(self, actor: str, write: Literal["actor", "agent"] = "agent") -> AnyMemory:
        """It reads both of the scopes that hold items, and so scores them on one scale."""
        memory = self._vault.memory(actor, agent=ITEMS_AGENT, write=write)
        if actor not in self._recovered:
            with suppress(AccessError):  # a token that only reads leaves this to a writer
                items.recover(memory)
            self._recovered.add(actor)
        return memory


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
