"""Progress of long work, shown only inside `with progress.shown()`."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

T = TypeVar("T")
_bars: ContextVar["Progress | None"] = ContextVar("bars", default=None)


@contextmanager
def shown() -> Iterator[None]:
    """Draw bars on standard error, if that is a terminal."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bars:
        token = _bars.set(bars)
        try:
            yield
        finally:
            _bars.reset(token)


def track(steps: Sequence[T], description: str) -> Iterable[T]:
    from rich.markup import escape

    bars = _bars.get()
    if bars is None or len(steps) < 2:
        yield from steps
        return
    task = bars.add_task(escape(description), total=len(steps))
    try:
        for step in steps:
            yield step
            bars.advance(task)
    finally:
        bars.remove_task(task)
