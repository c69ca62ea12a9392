"""The tables of each run as Markdown, CSV and LaTeX."""

import csv
import io
from collections.abc import Callable, Iterable, Mapping, Sequence

from xmem.bench.report.escape import for_csv, for_latex, for_markdown
from xmem.bench.report.table import Cell, Number, Table

ByRun = Mapping[str, Sequence[Table]]


def markdown(by_run: ByRun) -> str:
    parts = []
    for run, tables in by_run.items():
        parts.append(f"# {for_markdown(run)}")
        for table in tables:
            lines = [
                [for_markdown(column) for column in table.columns],
                ["--:" if numeric else "---" for numeric in table.numeric],
                *([written(cell, for_markdown) for cell in row] for row in table.rows),
            ]
            parts.append(f"## {for_markdown(table.title)}")
            parts.append("\n".join(f"| {' | '.join(line)} |" for line in lines))
            parts.append(for_markdown(table.note))
    return "\n\n".join(filter(None, parts)) + "\n"


def latex(by_run: ByRun) -> str:
    parts = [r"% Needs \usepackage{adjustbox,booktabs}"]
    for run, tables in by_run.items():
        for table in tables:
            align = "".join("r" if numeric else "l" for numeric in table.numeric)
            caption = for_latex(f"{table.title} ({run}). {table.note}")
            lines = [
                r"\begin{table}[htbp]",
                r"\centering",
                rf"\caption{{{caption}}}",
                r"\begin{adjustbox}{max width=\linewidth}",
                rf"\begin{{tabular}}{{{align}}}",
                r"\toprule",
                _latex_row(table.columns),
                r"\midrule",
                *map(_latex_row, table.rows),
                r"\bottomrule",
                r"\end{tabular}",
                r"\end{adjustbox}",
                r"\end{table}",
            ]
            parts.append("\n".join(lines))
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


def _latex_row(cells: Sequence[Cell]) -> str:
    return " & ".join(map(_latex_cell, cells)) + r" \\"


def _latex_cell(cell: Cell) -> str:
    if not isinstance(cell, Number):
        return "--" if cell is None else for_latex(cell)
    text = rf"{cell} {{\scriptsize {cell.interval}}}" if cell.interval else str(cell)
    return text.replace("-", "$-$")
