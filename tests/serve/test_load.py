"""The load run's checks, on servers that keep their promises and on ones that don't."""

import asyncio
import random
import runpy
from pathlib import Path

import pytest

import xmem
from xmem.memory import Memory

LOAD = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "load.py"))
_memory, _forget, _add = xmem.Vault.memory, Memory.forget, Memory.add
FAULTS = {
    "none": (Memory, "forget", Memory.forget),
    "leak": (xmem.Vault, "memory", lambda vault, *_, **__: _memory(vault, "all")),
    "forgotten": (Memory, "forget", lambda memory, *_, **__: _forget(memory)),
    "lost": (Memory, "add", lambda memory, **_: _add(memory, [])),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_broken_promise_is_found(fault, api, vault, monkeypatch):
    monkeypatch.setattr(*FAULTS[fault])
    actors = [LOAD["Actor"](n, vault.tokens.create(f"t{n}", f"actor/{n}")) for n in range(2)]
    run, draw = LOAD["Run"]([str(api.base_url)] * 2, actors), random.Random(0)

    async def drive():
        async with LOAD["connection"]() as http:
            for verb in ["add", *LOAD["MIX"]]:
                for pair in (actors, actors[::-1]):
                    await run.step(http, draw, verb, *pair)
        await run.audit(0)

    asyncio.run(drive())
    kinds = {each.partition(":")[0] for each in run.violations}
    assert not kinds if fault == "none" else fault in kinds
    assert not run.failures
