"""The contract of a system under test. Its class is named in a config, and gets `models` first."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

from xmem.data.benchmark import Query, Question
from xmem.results import Decision


@dataclass(frozen=True)
class Retrieved:
    """A context with a block on each line, best first, and the ids of the messages behind it.

    Without an `answer` the benchmark asks the shared reader. `dropped` counts the blocks that
    didn't fit the reader's window. `cut` tells that the length limit ended the answer.
    """

    context: str
    sources: Sequence[str] = ()
    answer: str | None = None
    trace: Sequence[Decision] = ()
    dropped: int = 0
    cut: bool = field(default=False, kw_only=True)
    confidence: float | None = field(default=None, kw_only=True)


@runtime_checkable
class System(Protocol):
    """It may also have:

    - `rank(query, k)`, which gives message ids, best first, for recall at k;
    - `groups()`, which gives its themes for the theme metrics: for each, a list with the id of the
      source message of each of its semantics;
    - `describe()`, which gives facts about its memory for the run's summary;
    - `fingerprint()`, which gives what it depends on besides its code and config, such as a file's
      contents, so that a run is not resumed after that has changed;
    - a true `probes`, to have the prober's log-probabilities checked before the run, unless it
      has a false `needs_logprobs`;
    - a true `batches`, if it can be asked another question while one waits for a model.
    """

    def remember(self, messages: list[dict[str, Any]]) -> None:
        """Replace all that is remembered by this conversation."""

    def retrieve(self, query: Query) -> Retrieved: ...


@dataclass(frozen=True)
class External(Retrieved):
    """A result that was made elsewhere, with the costs that it came with, if any."""

    total_tokens: int | None = None
    seconds: float | None = None


class Oracle(ABC):
    """A point of reference that is no memory system, and so may see a question's labels."""

    @abstractmethod
    def remember(self, messages: list[dict[str, Any]]) -> None: ...

    @abstractmethod
    def look_up(self, conversation: str, question: Question) -> Retrieved: ...
