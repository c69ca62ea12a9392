"""Sharing a model's batches among threads."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Generic, TypeVar

T = TypeVar("T")
R = TypeVar("R")


class SharedBatches(Generic[T, R]):
    """The calls that come while the model is busy make its next batch, so none waits for company.

    The first of their threads runs it. Check an input before the call, as an error fails them all.
    """

    def __init__(self, run: Callable[[list[T]], Sequence[R]], size: int) -> None:
        self._run, self._size = run, size
        self._waiting: deque[tuple[T, Future[R]]] = deque()
        self._turn, self._is_busy = threading.Condition(), False

    def __call__(self, given: T) -> R:
        call = given, Future[R]()
        self._waiting.append(call)
        while batch := self._next_batch(call[1]):
            try:
                self._answer(batch)
            finally:  # after Ctrl-C, another thread takes over the others' calls
                with self._turn:
                    self._waiting.extendleft(
                        each for each in batch[::-1] if not (each is call or each[1].done())
                    )
                    self._is_busy = False
                    self._turn.notify_all()
        return call[1].result()

    def _answer(self, batch: list[tuple[T, Future[R]]]) -> None:
        try:
            answered = list(zip(batch, self._run([given for given, _ in batch]), strict=True))
        except Exception as error:
            for _, own in batch:
                own.set_exception(error)
        else:
            for (_, own), result in answered:
                own.set_result(result)

    def _next_batch(self, own: Future[R]) -> list[tuple[T, Future[R]]]:
        """Empty once this call has its result."""
        with self._turn:
            self._turn.wait_for(lambda: own.done() or not self._is_busy)
            if own.done():
                return []
            self._is_busy = True
            return [self._waiting.popleft() for _ in range(min(self._size, len(self._waiting)))]
