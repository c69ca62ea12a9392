"""What a metric is, and what it is shown."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import partial
from numbers import Real
from typing import Any, Literal

import numpy as np
from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic.dataclasses import dataclass as checked_dataclass

from xmem.bench.folder import Row
from xmem.data.benchmark import Question, Rule
from xmem.errors import InputError, XmemError, explain
from xmem.nodes import Message
from xmem.results import Decision
from xmem.text import one_line

_TRACE = TypeAdapter(list[Decision])


@dataclass(frozen=True)
class Result:
    """What one system made of one question. `record` is its whole line in `records.jsonl`.

    A finished run loads its data set only if a metric needs what the record doesn't have.
    """

    record: Row
    count_tokens: Callable[[str], int]
    """By the reader's tokenizer."""
    _load: Callable[[], tuple[Question, Mapping[str, Message]]] = field(repr=False)

    @property
    def question(self) -> str:
        return self.record["question"]

    @property
    def category(self) -> str | int:
        return self.record["category"]

    @property
    def gold(self) -> str:
        return self.record["gold"]

    @property
    def prediction(self) -> str | None:
        """None in a retrieval-only run, and empty if the question failed."""
        return self.record["prediction"]

    @property
    def context(self) -> str:
        return self.record["context"]

    @property
    def trace(self) -> list[Decision]:
        return _TRACE.validate_python(self.record["trace"])

    @property
    def rule(self) -> Rule:
        return self.record["rule"] if "rule" in self.record else self._load()[0].rule

    @property
    def has_gold_words(self) -> bool:
        """Word overlap means nothing with a pattern, or where the right answer is to abstain."""
        return self.rule not in ("abstain", "pattern")

    @property
    def evidence(self) -> list[str]:
        """The ids of the messages that are labelled as holding the answer."""
        return self.record["evidence"] if "evidence" in self.record else [*self._load()[0].evidence]

    @property
    def messages(self) -> Mapping[str, Message]:
        """The conversation, by id."""
        return self._load()[1]

    @property
    def sources(self) -> list[str]:
        """The ids of the messages that the context stands on."""
        return self._recorded("sources")

    @property
    def ranking(self) -> dict[str, int] | None:
        """Message ids, best first, each with the tokens of its dated line. It is None if the
        system has no `rank`, or the question has no evidence."""
        return self._recorded("ranking")

    @property
    def is_external(self) -> bool:
        """Whether the answer was made elsewhere, so that nothing of it was metered."""
        return "reader_calls" not in self.record["scores"]

    @property
    def has_context(self) -> bool:
        """False if what the reader saw is unknown, which is not the same as nothing."""
        return bool(self.context) or not self.is_external

    def _recorded(self, key: str) -> Any:
        if key not in self.record:
            raise InputError(f"This run did not record {key}; run it again.")
        return self.record[key]


Score = Callable[[Result], float | None]


@checked_dataclass(frozen=True, config=ConfigDict(extra="forbid"))
class Metric:
    """A function of a `Result` that gives a number, or None where it doesn't apply.

    Tables show its mean times `scale`, under `heading`. Intervals are cut at `least` and `most`,
    which are not scaled. `better` decides verdicts and bold values. `shown_in` names the parts
    of a report that have a column for it.
    """

    score: Callable[..., Any]
    name: str
    heading: str
    scale: float = 1
    decimals: int = 2
    least: float | None = None
    most: float | None = None
    better: Literal["higher", "lower"] | None = "higher"
    shown_in: tuple[str, ...] = ("scores", "retrieval", "headline", "csv")

    def __call__(self, result: Result) -> float | None:
        return self.score(result)

    def described(self) -> Row:
        """All but the function, for a run's record."""
        return {name: getattr(self, name) for name in ("heading", *_OPTIONS)}


_OPTIONS = [each.name for each in fields(Metric)][3:]


def metric(heading: str, **options: Any) -> Callable[[Score], Metric]:
    """Give a function a heading, and any other field of `Metric`.

    >>> @metric("Exact match", scale=100, decimals=1, least=0, most=1)
    ... def exact(result):
    ...     return result.prediction == result.gold
    >>> exact.name
    'exact'
    """

    def decorated(score: Score) -> Metric:
        made = Metric(score, options.get("name", _name(score)), heading)
        made = replace(made, **options)
        object.__setattr__(made, "__doc__", score.__doc__)
        return made

    return decorated


def share(heading: str, shown_in: str, **options: Any) -> Callable[[Score], Metric]:
    """A metric between 0 and 1, which is shown from 0 to 100."""
    usual = {"scale": 100, "decimals": 1, "least": 0, "most": 1}
    return metric(heading, shown_in=shown_in.split(), **usual | options)


def cost(heading: str, shown_in: str, **options: Any) -> Callable[[Score], Metric]:
    usual = {"decimals": 0, "least": 0, "better": "lower"}
    return metric(heading, shown_in=shown_in.split(), **usual | options)


def as_metric(given: Any, name: str | None = None) -> Metric:
    """Any callable. It may have the fields of `Metric` as its attributes."""
    name = name or _name(given)
    if not callable(given) or isinstance(given, type):
        raise InputError(f"The metric {name} must be a function of a result, or such an object.")
    if not name.isidentifier():
        raise InputError(f"A metric can't be named {name}. Give metrics as {{'name': function}}.")
    if isinstance(given, Metric):
        return replace(given, name=name)
    holder = given.func if isinstance(given, partial) else given
    options = {key: getattr(holder, key) for key in ("heading", *_OPTIONS) if hasattr(holder, key)}
    try:
        return replace(Metric(given, name, name), **options)
    except ValidationError as error:
        raise InputError(f"The metric {name}: {explain(error)}.") from None


def scored(result: Result, metrics: Iterable[Metric]) -> dict[str, float]:
    """A metric that fails stops the run, as it is no failure of the system."""
    scores = {}
    for each in metrics:
        where = f"The metric {each.name}, on {result.record['question_id']},"
        try:
            value: Any = each(result)
        except Exception as error:
            cause = f"{type(error).__name__}: {one_line(str(error))}"
            raise XmemError(f"{where} failed with {cause}") from error
        if value is None:
            continue
        if not isinstance(value, Real | np.bool_) or not math.isfinite(value):
            raise XmemError(f"{where} gave {value!r}. It must give a finite number or None.")
        scores[each.name] = value if type(value) is int else float(value)
    return scores


def _name(given: Any) -> str:
    if isinstance(given, partial):
        return _name(given.func)
    return getattr(given, "name", None) or getattr(given, "__name__", type(given).__name__)
