"""A request that can't begin in time is refused, and is never run."""

import asyncio
import threading
from itertools import count
from types import SimpleNamespace

import pytest
from starlette.exceptions import HTTPException

from xmem.nodes import Address
from xmem.serve import scheduler

ANA, BEN = [Address("ana")], [Address("ben")]


async def started(calls):
    tasks = list(map(asyncio.ensure_future, calls))
    await asyncio.sleep(0.05)
    return tasks


@pytest.mark.parametrize(
    ("running", "late"), [("reader", "reader"), ("writer", "writer"), ("writer", "other")]
)
def test_a_request_that_has_waited_too_long_is_refused(running, late):
    async def run():
        turns, free, done = scheduler.Scheduler(1, max_wait=0.2), threading.Event(), []
        (slow,) = await started([turns.call(lambda: free.wait(30), running, ANA)])
        with pytest.raises(HTTPException) as refusal:
            await turns.call(lambda: done.append("late"), late, ANA)
        free.set()
        assert await slow
        await turns.call(lambda: done.append("next"), late, ANA)
        assert (refusal.value.status_code, refusal.value.headers) == (503, {"Retry-After": "1"})
        assert done == ["next"]

    asyncio.run(run())


def test_a_queue_that_is_too_long_refuses_at_once_but_not_another_actor(monkeypatch):
    monkeypatch.setattr(scheduler, "time", SimpleNamespace(monotonic=count(0, 25).__next__))

    async def run():
        turns, free = scheduler.Scheduler(1, max_wait=60), threading.Event()
        # Each seems to take 25 seconds.
        calls = [int] * 8 + [lambda: free.wait(30)] * 4
        queued = (await started(turns.call(each, "reader", ANA) for each in calls))[8:]
        refused, other = await started(turns.call(int, "reader", each) for each in (ANA, BEN))
        assert refused.exception().headers == {"Retry-After": "15"}
        assert not other.done()
        free.set()
        assert await asyncio.gather(*queued, other) == [True] * 4 + [0]

    asyncio.run(run())


def test_others_slow_calls_get_no_actor_refused_when_there_is_room(monkeypatch):
    monkeypatch.setattr(scheduler, "time", SimpleNamespace(monotonic=count(0, 500).__next__))

    async def run():
        turns, free = scheduler.Scheduler(1, max_wait=60), threading.Event()
        for _ in range(8):
            await turns.call(int, "writer", ANA)
        burst = await started(turns.call(lambda: free.wait(30), "writer", BEN) for _ in range(6))
        free.set()
        assert await asyncio.gather(*burst) == [True] * 6

    asyncio.run(run())
