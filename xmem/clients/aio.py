"""The library's verbs as coroutines. The work is done in threads."""

import asyncio
import contextvars
import logging
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, Literal, Self, TypeVar

from xmem.errors import VaultError
from xmem.memory import Memory
from xmem.serve.verb import Verb
from xmem.serve.verbs import MemoryVerbs, VaultVerbs
from xmem.vault import Location, Vault

T = TypeVar("T")
_log = logging.getLogger(__name__)
_THREADS = 32


class AsyncVault(VaultVerbs):
    """A vault whose verbs are awaited, as `xmem.open_async` gives it.

    See docs/library.md#use-asyncio. It opens in `async with`, or when it is awaited.

    Args:
        location: As in `xmem.open`.
        **options: The other arguments of `xmem.open`.
    """

    def __init__(self, location: Location, **options: Any) -> None:
        self._open = partial(Vault, location, **options)
        # Not the event loop's own, which it needs to look up hosts while ours wait for a write.
        self._threads = ThreadPoolExecutor(_THREADS, "xmem")
        self._opening: Future[Vault] | None = None
        self._closing: Future[None] | None = None

    @property
    def sync(self) -> Vault:
        """The same vault with blocking verbs, and with its `tokens` and `settings`."""
        if not (self._opening and self._opening.done()):
            raise VaultError("The vault isn't open. Await open_async, or use it in `async with`.")
        return self._opening.result()

    def memory(
        self,
        actor: str,
        *,
        agent: str | None = None,
        session: str | None = None,
        pools: Iterable[str] = (),
        write: Literal["actor", "agent", "session"] | None = None,
    ) -> "AsyncMemory":
        """As `Vault.memory`."""
        memory = self.sync.memory(actor, agent=agent, session=session, pools=pools, write=write)
        return AsyncMemory(self, memory)

    def pool(self, name: str) -> "AsyncMemory":
        """As `Vault.pool`."""
        return AsyncMemory(self, self.sync.pool(name))

    async def close(self) -> None:
        """Wait for the calls under way, and close. This goes on even if the task is cancelled."""
        await asyncio.to_thread(self._start_closing().result)

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> Self:
        self._check_not_closed()
        self._opening = self._opening or self._threads.submit(self._open)
        try:
            await asyncio.wrap_future(self._opening)
        except BaseException:
            self._start_closing()  # a cancelled task leaves nobody to do it
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _call(self, verb: Verb[..., Any], /, *given: Any, **named: Any) -> Any:
        return await self._run(partial(getattr(self.sync, verb.name), *given, **named), verb.name)

    async def _run(self, work: Callable[[], T], name: str) -> T:
        """Cancelled work either never starts, or runs to its end. So no write is left half done."""
        self._check_not_closed()
        running = self._threads.submit(contextvars.copy_context().run, work)
        try:
            return await asyncio.wrap_future(running)
        except asyncio.CancelledError:
            running.add_done_callback(partial(_note_failure, name))
            raise

    def _check_not_closed(self) -> None:
        if self._closing:
            raise VaultError("The vault is closed.")

    def _start_closing(self) -> Future[None]:
        def close() -> None:
            self._threads.shutdown()
            if self._opening and not self._opening.cancelled() and not self._opening.exception():
                self._opening.result().close()

        if not self._closing:
            closer = ThreadPoolExecutor(1, "xmem")
            self._closing = closer.submit(close)
            closer.shutdown(wait=False)
        return self._closing


class AsyncMemory(MemoryVerbs):
    """The verbs of `Memory`, with the same arguments and results, as coroutines."""

    def __init__(self, vault: AsyncVault, memory: Memory) -> None:
        self._vault, self._memory = vault, memory

    async def _call(self, verb: Verb[..., Any], /, *given: Any, **named: Any) -> Any:
        work = partial(getattr(self._memory, verb.name), *given, **named)
        return await self._vault._run(work, verb.name)


def _note_failure(name: str, done: Future[Any]) -> None:
    if not done.cancelled() and (error := done.exception()):
        # Its message may quote users' text.
        _log.warning("%s raised %s after its task was cancelled.", name, type(error).__name__)
