"""The threads that run the library's calls, so shared out that slow ones hold up no others."""

import math
import time
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from contextlib import AsyncExitStack
from statistics import median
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
    """Requests of which `size` run at once."""

    def __init__(self, size: int) -> None:
        self.places, self._size = Semaphore(size), size
        self.seconds: deque[float] = deque([0.0] * _LATELY, _LATELY)

    @property
    def wait(self) -> float:
        """How long one more request would wait. The median passes over a model's load."""
        return self.places.statistics().tasks_waiting / self._size * median(self.seconds)


class _SharedQueue(_Queue):
    """Each owner first waits in a queue of its own, or one actor's requests would fill this one."""

    def __init__(self, size: int, share: int) -> None:
        super().__init__(size)
        self.threads, self._share = CapacityLimiter(size), share
        self._owners: WeakValueDictionary[Hashable, _Queue] = WeakValueDictionary()

    def own(self, spaces: Sequence[Address]) -> _Queue:
        owner = (spaces[0].actor, spaces[0].pool) if spaces else None
        return self._owners.setdefault(owner, _Queue(self._share))


class Scheduler:
    """A request that waits for its turn holds no thread, and waits at most `max_wait` seconds."""

    def __init__(self, readers: int, max_wait: float) -> None:
        self._checks, self._max_wait = CapacityLimiter(_CHECKS), max_wait
        self._queues: dict[Workload, _SharedQueue] = {
            "reader": _SharedQueue(readers, readers),
            "writer": _SharedQueue(_WRITERS, _CALLS_OF_ONE_OWNER),
            "other": _SharedQueue(_OTHERS, _CALLS_OF_ONE_OWNER),
        }
        self._writes: WeakValueDictionary[Address, Lock] = WeakValueDictionary()

    async def check(self, work: Callable[[], T]) -> T:
        """One look at the database, for a token or for health."""
        return await to_thread.run_sync(work, limiter=self._checks)

    async def call(self, work: Callable[[], T], workload: Workload, spaces: Sequence[Address]) -> T:
        """A writer writes to the first of the `spaces`."""
        shared = self._queues[workload]
        queues = shared.own(spaces), shared
        if (wait := sum(each.wait for each in queues)) > self._max_wait:
            raise _refusal(wait - self._max_wait)
        async with AsyncExitStack() as turn:
            with move_on_after(self._max_wait) as waiting:
                await self._wait(turn, [each.places for each in queues], workload, spaces)
            if waiting.cancelled_caught:
                raise _refusal(self._max_wait)
            began = time.monotonic()
            result = await to_thread.run_sync(work, limiter=shared.threads)
            seconds = time.monotonic() - began
            for each in queues:
                each.seconds.append(seconds)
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
