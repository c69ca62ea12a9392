"""Opening what the options name. A mistyped name is an error, where the library would make it."""

import os
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

from xmem.cli.output import note, scope_name
from xmem.errors import InputError, NotFoundError, VaultError
from xmem.hierarchy.llm.builder import LLMBuilder
from xmem.inputs import parse_name
from xmem.memory import Memory
from xmem.models.embedder import DEFAULT_EMBEDDER
from xmem.models.named import as_llm, as_stored
from xmem.nodes import Address
from xmem.storage.database import AbsentError, shown
from xmem.vault import Vault, embedder_of

Needs = Literal["nothing", "owner", "scope"]
"""What must be there already. An agent with no private memory can still read its owner's."""


def open_vault(arguments: Namespace, may_be_new: bool = False, **models: Any) -> Vault:
    try:
        stored = embedder_of(arguments.vault)
    except AbsentError as error:
        if not may_be_new:
            raise VaultError(f"{error} Make one with xmem add.") from None
        stored = None
    embedder = arguments.embedder or (DEFAULT_EMBEDDER if stored is None else as_stored(stored))
    index = arguments.index or os.environ.get("XMEM_INDEX") or None
    cache = arguments.cache or os.environ.get("XMEM_CACHE_URL") or None
    if llm := getattr(arguments, "llm", None):
        models["builder"] = LLMBuilder(as_llm(llm))
    vault = Vault(arguments.vault, embedder=embedder, index=index, cache=cache, **models)
    if stored is None:
        note(f"made the vault {shown(arguments.vault)}.")
    return vault


@contextmanager
def open_memory(arguments: Namespace, needs: Needs = "owner", **models: Any) -> Iterator[Memory]:
    own = address(arguments)
    with open_vault(arguments, needs == "nothing", **models) as vault:
        yield memory_in(vault, own, needs, getattr(arguments, "with_pool", []))


def memory_in(vault: Vault, own: Address, needs: Needs, pools: list[str]) -> Memory:
    spaces = vault.spaces()
    owners = {Address(actor=each.actor, pool=each.pool) for each in spaces}
    owner = Address(actor=own.actor, pool=own.pool)
    if pools and own.pool:
        raise InputError("--with-pool goes with an actor, not with --pool.")
    for pool in pools:
        require(Address(pool=pool) in owners, Address(pool=pool))
    if needs == "scope":
        require(own in spaces, own)
    elif needs == "owner":
        require(owner in owners or not spaces, owner)
    elif spaces and owner not in owners:
        note(f"{scope_name(owner)} is new to this vault.")
    if own.pool:
        return vault.pool(own.pool)
    return vault.memory(
        own.actor, agent=own.agent or None, session=own.session or None, pools=pools
    )


def address(arguments: Namespace) -> Address:
    """An empty name is refused, since an unset shell variable must not widen the scope."""
    flags = ("actor", "agent", "scratch", "pool")
    actor, agent, session, pool = (
        "" if (name := getattr(arguments, flag)) is None else parse_name(name, f"--{flag}")
        for flag in flags
    )
    if not pool:
        return Address(actor or "default", agent, session)
    if actor or agent or session:
        raise InputError(
            "A pool belongs to no actor. To read one beside an actor, use --with-pool."
        )
    return Address(pool=pool)


def require(is_there: bool, wanted: Address) -> None:
    if not is_there:
        raise NotFoundError(
            f"The vault holds nothing for {scope_name(wanted)}. xmem actors lists what it holds."
        )
