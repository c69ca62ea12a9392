import asyncio
import inspect
import random
import threading

import pytest
from conversations import assert_sound
from curated import judge, opened, said, texts
from fakes import HashEmbedder, ScriptedReader

import xmem
from xmem.serve.verbs import VERBS
from xmem.storage.store import Store


class Stall:
    """Holds up a thread until the event loop lets it go, which a blocked loop can't."""

    def __init__(self):
        self.begun, self.free = threading.Event(), threading.Event()

    def __call__(self):
        self.begun.set()
        assert self.free.wait(10)

    async def reached(self):
        assert await asyncio.to_thread(self.begun.wait, 10)


@pytest.fixture
def stall(monkeypatch):
    """`stall(owner, method)` holds up each call of that method."""

    def stall(owner, method):
        real, held = getattr(owner, method), Stall()
        monkeypatch.setattr(owner, method, lambda *given: held() or real(*given))
        return held

    return stall


def opening(path):
    return xmem.open_async(path, embedder=HashEmbedder(), reader=ScriptedReader(), judge=judge)


def test_every_verb_is_a_coroutine_with_the_librarys_signature(tmp_path):
    async def main():
        async with opening(":memory:") as vault:
            ana = vault.memory("ana")
            for name, verb in VERBS.items():
                ours, theirs = (
                    (ana, vault.sync.memory("ana")) if verb.is_scoped else (vault, vault.sync)
                )
                assert inspect.iscoroutinefunction(method := getattr(ours, name))
                assert inspect.signature(method) == inspect.signature(getattr(theirs, name))
            await ana.add("I keep bees.")
            await ana.export(tmp_path / "ana.jsonl")
            await vault.pool("copy").import_(tmp_path / "ana.jsonl")
            assert texts(await vault.pool("copy").messages()) == ["I keep bees."]
        with pytest.raises(xmem.VaultError, match="closed"):
            await ana.messages()
        with pytest.raises(xmem.VaultError, match="isn't open"):
            opening(":memory:").memory("ana")
        with pytest.raises(xmem.InputError, match="path is empty"):
            await opening("")

    asyncio.run(main())


@pytest.mark.parametrize("step", ["migrate", "commit", "close"])
def test_the_loop_runs_while_the_vault_opens_writes_and_closes(tmp_path, stall, step):
    async def use():
        async with opening(tmp_path / "v.db") as vault:
            return await vault.memory("ana").add(said("I keep bees.", 0))

    async def main():
        held, task = stall(Store, step), asyncio.create_task(use())
        await held.reached()
        assert not task.done()
        held.free.set()
        assert await task == ["d0"]

    asyncio.run(main())


@pytest.mark.parametrize(("step", "stored"), [("migrate", 0), ("commit", 2), ("close", 2)])
def test_a_cancelled_task_leaves_the_vault_closed_and_its_write_whole(
    tmp_path, monkeypatch, stall, step, stored
):
    closed, close = threading.Event(), Store.close
    monkeypatch.setattr(Store, "close", lambda store: close(store) or closed.set())

    async def use():
        async with opening(tmp_path / "v.db") as vault:
            await vault.memory("ana").add(["I keep bees.", "My home is Tartu."])

    async def main():
        held, task = stall(Store, step), asyncio.create_task(use())
        await held.reached()
        for _ in range(2):  # the second interrupts the closing
            task.cancel()
            await asyncio.sleep(0)
        await asyncio.wait([task])
        assert task.cancelled()
        assert not closed.is_set()
        held.free.set()

    asyncio.run(main())
    assert closed.wait(10)
    assert xmem.check(tmp_path / "v.db") == []
    with opened(tmp_path / "v.db") as vault:
        assert len(vault.memory("ana").messages()) == stored


def test_writes_that_are_cancelled_at_any_moment_are_whole_or_absent(tmp_path):
    draw = random.Random(0)

    async def main():
        async with opening(tmp_path / "v.db") as vault:
            add = vault.memory("ana").add
            pairs = [
                [said("I keep bees.", n), said(f"My home is T{n}.", n + 1)] for n in range(0, 80, 2)
            ]
            waits = (asyncio.wait_for(add(each), draw.random() ** 4) for each in pairs)
            return await asyncio.gather(*waits, return_exceptions=True)

    outcomes = asyncio.run(main())
    assert TimeoutError in map(type, outcomes)
    with opened(tmp_path / "v.db") as vault:
        days = {int(each.id[1:]) for each in vault.memory("ana").messages()}
        assert days == {day ^ 1 for day in days}
        assert {2 * at for at, each in enumerate(outcomes) if isinstance(each, list)} <= days
        assert_sound(vault.memory("ana"))


def test_the_failure_of_a_cancelled_call_is_logged_without_its_text(stall, caplog):
    async def main():
        async with opening(":memory:") as vault:
            held = stall(xmem.Memory, "show")
            task = asyncio.create_task(vault.memory("ana").show("QUILLFERN"))
            await held.reached()
            task.cancel()
            await asyncio.wait([task])
            held.free.set()

    asyncio.run(main())
    assert "show raised NotFoundError" in caplog.text
    assert "QUILLFERN" not in caplog.text
