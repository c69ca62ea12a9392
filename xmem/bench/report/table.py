"""A table as plain data, and how it is written in each format, with users' text kept as text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from jinja2 import Environment, PackageLoader, StrictUndefined
from rich import box
from rich.console import Console
from rich.table import Table as RichTable

from xmem.text import one_line

_WIDTH = 100
# ASCII, as the output may go to a file or a console in any encoding.
_RULE = box.Box("    \n    \n -- \n    \n    \n    \n    \n    \n", ascii=True)


@dataclass(frozen=True)
class Number:
    """`spec` is how to format it, such as `.1f`. `better` tells which in a column is the best."""

    value: float
    spec: str = ",.0f"
    low: float | None = None
    high: float | None = None
    better: Literal["higher", "lower"] | None = None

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

    def parts(self, abreast: int) -> list[Self]:
        """Narrower tables, which all have the first column. The last has the note."""
        places = list(range(1, len(self.columns)))
        *first, last = (
            self.only([0, *places[at : at + abreast]]) for at in range(0, len(places) or 1, abreast)
        )
        return [*(replace(part, note="") for part in first), last]

    def text(self, intervals: Sequence[str] | None = None) -> str:
        """For a terminal, which may have room for the `intervals` of only some columns."""
        if not self:
            return ""
        drawn = RichTable(box=_RULE, show_edge=False, padding=(0, 1, 0, 0), pad_edge=False)
        for column, numeric in zip(self.columns, self.numeric, strict=True):
            side: Literal["right", "left"] = "right" if numeric else "left"
            drawn.add_column(printable(column), justify=side, overflow="fold")
        # A system's name is one word, which is no use in halves.
        drawn.columns[0].no_wrap = all(_is_name(row[0]) for row in self.rows)
        shown = [intervals is None or column in intervals for column in self.columns]
        for row in self.rows:
            drawn.add_row(*(written(c, printable, s) for c, s in zip(row, shown, strict=True)))
        return plain(printable(self.title), drawn, *filter(None, [printable(self.note)]))

    def markdown(self) -> str:
        lines = [
            [for_markdown(column) for column in self.columns],
            ["--:" if numeric else "---" for numeric in self.numeric],
            *([written(cell, for_markdown) for cell in row] for row in self.rows),
        ]
        body = "\n".join(f"| {' | '.join(line)} |" for line in lines)
        parts = [f"## {for_markdown(self.title)}", body, for_markdown(self.note)]
        return "\n\n".join(filter(None, parts))

    def latex(self, label: str | None = None) -> str:
        """With a caption, a label and each metric's best value in bold. It needs the packages
        adjustbox and booktabs."""
        best = [_best(column) for column in zip(*self.rows, strict=True)]
        align = "".join("r" if numeric else "l" for numeric in self.numeric)
        lines = [
            r"\begin{table}[htbp]",
            r"\centering",
            rf"\caption{{{for_latex(f'{self.title}. {self.note}')}}}",
            rf"\label{{{label or f'tab:{_slug(self.title)}'}}}",
            r"\begin{adjustbox}{max width=\linewidth}",
            rf"\begin{{tabular}}{{{align}}}",
            r"\toprule",
            " & ".join(map(for_latex, self.columns)) + r" \\",
            r"\midrule",
            *(" & ".join(map(_latex_cell, row, best)) + r" \\" for row in self.rows),
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{adjustbox}",
            r"\end{table}",
        ]
        return "\n".join(lines)

    def __str__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return templates.get_template("table.html").render(table=self)


ByRun = Mapping[str, Sequence[Table]]


def _is_name(cell: Cell) -> bool:
    return isinstance(cell, str) and " " not in cell and len(cell) < _WIDTH // 3


def plain(*lines: str | RichTable) -> str:
    """Wrapped to a terminal's width."""
    text = io.StringIO()
    Console(
        file=text, width=_WIDTH, color_system=None, markup=False, emoji=False, force_jupyter=False
    ).print(*lines, sep="\n")
    return "".join(f"{line.rstrip()}\n" for line in text.getvalue().splitlines())


def markdown(by_run: ByRun, scopes: Mapping[str, str]) -> str:
    parts = []
    for run, tables in by_run.items():
        parts += [f"# {for_markdown(run)}", for_markdown(scopes[run])]
        parts += [table.markdown() for table in tables]
    return "\n\n".join(parts) + "\n"


def latex(by_run: ByRun, scopes: Mapping[str, str]) -> str:
    """A label is `tab:RUN-TITLE`, with a number if another table has the same."""
    parts, seen = [r"% Needs \usepackage{adjustbox,booktabs}"], Counter[str]()
    for run, tables in by_run.items():
        parts.append(f"% {for_latex(f'{run}. {scopes[run]}')}")
        for table in tables:
            seen[label := f"tab:{_slug(f'{run} {table.title}')}"] += 1
            label += f":{seen[label]}" if seen[label] > 1 else ""
            parts.append(replace(table, title=f"{table.title} ({run})").latex(label))
    return "\n\n".join(parts) + "\n"


def tidy_csv(by_run: ByRun) -> str:
    """A line for each cell, so that tables of any shape share one file."""
    return csv_text(
        ["run", "table", "row", "column", "value", "low", "high"],
        (
            [run, table.title, name, column]
            + (
                [cell.value, cell.low, cell.high]
                if isinstance(cell, Number)
                else [cell, None, None]
            )
            for run, tables in by_run.items()
            for table in tables
            for name, *cells in table.rows
            for column, cell in zip(table.columns[1:], cells, strict=True)
            if cell is not None
        ),
    )


def csv_text(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(map(_csv_cell, row) for row in rows)
    return text.getvalue()


def written(cell: Cell, escape: Callable[[str], str], intervals: bool = True) -> str:
    if isinstance(cell, Number):
        return f"{cell} {cell.interval if intervals else ''}".strip()
    return "-" if cell is None else escape(cell)


def _csv_cell(cell: object) -> object:
    if isinstance(cell, float):
        return f"{cell:.6g}"
    return for_csv(cell) if isinstance(cell, str) else cell


def _best(column: Sequence[Cell]) -> str | None:
    """As it is written, so that values which look equal are all bold. If all are equal, none is."""
    numbers = [cell for cell in column if isinstance(cell, Number) and cell.better]
    if len(set(map(str, numbers))) < 2:
        return None
    return str((max if numbers[0].better == "higher" else min)(numbers, key=lambda n: n.value))


def _latex_cell(cell: Cell, best: str | None) -> str:
    if not isinstance(cell, Number):
        return "--" if cell is None else for_latex(cell)
    value = rf"\textbf{{{cell}}}" if str(cell) == best else str(cell)
    text = rf"{value} {{\scriptsize {cell.interval}}}" if cell.interval else value
    return text.replace("-", "$-$")


def _slug(text: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", text.lower()))


# Control characters drive terminals and break XML, and half a surrogate pair can't be encoded.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_FOLDERS = re.compile(r"""(?<![^\s'"(\[=])(?:[A-Za-z]:|~)?[/\\]+(?:[^\s'"/\\]+[/\\]+)+""")
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # At the start of a row these would be read as arguments of the `\\` before it.
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
    }
)


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", one_line(text))


def without_folders(text: str) -> str:
    """Cut each absolute path to its last part, as reports get shared."""
    return _FOLDERS.sub("", text)


def for_csv(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    text = printable(text)
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text


def for_latex(text: str) -> str:
    return printable(text).translate(_LATEX)


def for_markdown(text: str) -> str:
    """An underscore within a word means nothing, and names of systems are full of them."""
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))


def for_plot(text: str, longest: int = 32) -> str:
    """Matplotlib reads `$` as mathematics, and leaves a label like `_x` out of a legend."""
    text = printable(text)
    text = text if len(text) <= longest else f"{text[: longest - 9]}…{text[-8:]}"
    return re.sub("^_", " _", text).replace("$", r"\$")


templates = Environment(
    loader=PackageLoader("xmem.bench.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.filters["printable"] = printable
templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
