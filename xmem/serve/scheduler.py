"""The threads that run the library's calls, so shared out that slow ones hold up no others."""

import math
import time
from collections.abc import Callable, Hashable, Sequence
from contextlib import AsyncExitStack
from typing import Literal, TypeVar
from weakref import WeakValueDictionary

from anyio import CapacityLimiter, Lock, Semaphore, move_on_after, to_thread
from starlette.exceptions import HTTPException

from xmem.nodes import Address

T = TypeVar("T")
Workload = Literal["reader", "writer", "other"]
"""Calls that run the reader, writes that run the other models, and the rest."""

_CHECKS = 4
_WRITERS = 8
_OTHERS = 16
_CALLS_OF_ONE_OWNER = 2
_LATELY = 8


class _Queue:
    """The requests of one workload, of which `size` run at once, and `share` for one owner."""

    def __init__(self, size: int, share: int) -> None:
        self.places, self.threads = Semaphore(size), CapacityLimiter(size)
        self._size, self._share = size, share
        self._owners: WeakValueDictionary[Hashable, Semaphore] = WeakValueDictionary()
        self._seconds = [0.0] * _LATELY

    def share_of(self, spaces: Sequence[Address]) -> Semaphore:
        """Without it, one actor's requests would take all threads, or all places in the queue."""
        owner = (spaces[0].actor, spaces[0].pool) if spaces else None
        return self._owners.setdefault(owner, Semaphore(self._share))

    def note(self, seconds: float) -> None:
        self._seconds = [*self._seconds[1:], seconds]

    def wait(self, share: Semaphore) -> float:
        """How long one more request would wait. The median passes over a model's load."""
        rounds = share.statistics().tasks_waiting / self._share
        rounds += self.places.statistics().tasks_waiting / self._size
        return rounds * sorted(self._seconds)[_LATELY // 2]


class Scheduler:
    """A request that waits for its turn holds no thread, and waits at most `max_wait` seconds."""

    def __init__(self, readers: int, max_wait: float) -> None:
        self._checks, self._max_wait = CapacityLimiter(_CHECKS), max_wait
        self._queues: dict[Workload, _Queue] = {
            "reader": _Queue(readers, readers),
            "writer": _Queue(_WRITERS, _CALLS_OF_ONE_OWNER),
            "other": _Queue(_OTHERS, _CALLS_OF_ONE_OWNER),
        }
        self._writes: WeakValueDictionary[Address, Lock] = WeakValueDictionary()

    async def check(self, work: Callable[[], T]) -> T:
        """One look at the database, for a token or for health."""
        return await to_thread.run_sync(work, limiter=self._checks)

    async def call(self, work: Callable[[], T], workload: Workload, spaces: Sequence[Address]) -> T:
        """A writer writes to the first of the `spaces`."""
        queue = self._queues[workload]
        if queue.wait(share := queue.share_of(spaces)) > self._max_wait:
            raise _refusal(queue.wait(share) - self._max_wait)
        async with AsyncExitStack() as turn:
            with move_on_after(self._max_wait) as waiting:
                await self._wait(turn, [share, queue.places], workload, spaces)
            if waiting.cancelled_caught:
                raise _refusal(queue.wait(share))
            began = time.monotonic()
            result = await to_thread.run_sync(work, limiter=queue.threads)
            queue.note(time.monotonic() - began)
            return result

    async def _wait(
        self,
        turn: AsyncExitStack,
        needed: list[Semaphore | Lock],
        workload: Workload,
        spaces: Sequence[Address],
    ) -> None:
        if workload == "writer":
            # The lock comes last, so that nobody waits for a write that has yet to get a thread.
            needed.append(self._writes.setdefault(spaces[0], Lock()))
        else:
            # In the library it would wait with a thread, and with the locks of its other spaces.
            for write in filter(None, map(self._writes.get, spaces)):
                async with write:
                    pass
        for each in needed:
            await turn.enter_async_context(each)


def _refusal(seconds: float) -> HTTPException:
    after = {"Retry-After": str(max(math.ceil(seconds), 1))}
    return HTTPException(
        503, "The server is too busy to begin this in time. Nothing has changed.", after
    )
