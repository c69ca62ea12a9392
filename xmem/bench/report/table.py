"""A table as plain data, which every format renders."""

from dataclasses import dataclass, field, replace
from typing import Self

from xmem.bench.report.templates import templates


@dataclass(frozen=True)
class Number:
    """`spec` is how to format it, such as `.1f`."""

    value: float
    spec: str = ",.0f"
    low: float | None = None
    high: float | None = None

    def __str__(self) -> str:
        return format(self.value, self.spec)

    @property
    def interval(self) -> str:
        return "" if self.low is None else f"[{self.low:{self.spec}}, {self.high:{self.spec}}]"


Cell = Number | str | None


@dataclass(frozen=True)
class Table:
    """The first column names the rows. A cell that is None is unknown, or doesn't apply."""

    title: str
    columns: list[str]
    rows: list[list[Cell]] = field(repr=False)
    note: str = ""

    def __bool__(self) -> bool:
        return bool(self.rows) and len(self.columns) > 1

    @property
    def numeric(self) -> list[bool]:
        return [
            any(isinstance(row[at], Number) for row in self.rows) for at in range(len(self.columns))
        ]

    def only(self, places: list[int]) -> Self:
        return replace(
            self,
            columns=[self.columns[at] for at in places],
            rows=[[row[at] for at in places] for row in self.rows],
        )

    def trimmed(self) -> Self:
        """Without the columns that hold nothing."""
        places = range(len(self.columns))
        return self.only([at for at in places if any(row[at] is not None for row in self.rows)])

    def _repr_html_(self) -> str:
        return templates.get_template("table.html").render(table=self)
