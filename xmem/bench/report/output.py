"""What a report is written as: its files, its self-contained page, and text for a terminal."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from xmem.bench.folder import RECORDS, Row, RunFolder
from xmem.bench.report import plots, tables
from xmem.bench.report.measures import (
    cost_metric,
    headline,
    is_retrieval_only,
    main_metric,
    may_decline,
)
from xmem.bench.report.questions import questions_data
from xmem.bench.report.runs import Run, read_runs, read_summary, scores_csv
from xmem.bench.report.table import (
    Table,
    latex,
    markdown,
    plain,
    printable,
    templates,
    tidy_csv,
)
from xmem.bench.summary import summarise

# How many columns of numbers a terminal has room for, and a sheet of paper.
_TERMINAL_COLUMNS, _PAGE_COLUMNS = 6, 9


def write_report(runs: Sequence[Path], out: Path, baselines: Sequence[str] | None = None) -> Path:
    """Write the page, the tables and each question's scores into `out`, and return the page."""
    return write_files(read_runs(runs, baselines), out)


def write_summary(folder: RunFolder) -> None:
    """Write a run's summary and report into its own folder."""
    (run,) = read_runs([folder.path])
    folder.write("summary.json", json.dumps(run.summary, indent=1))
    write_files([run], folder.path)


def write_files(loaded: Sequence[Run], out: Path) -> Path:
    by_run = {run.name: tables.everything(run.summary) for run in loaded}
    scopes = {run.name: tables.scope(run.summary) for run in loaded}
    files = {
        "report.html": page(loaded),
        "tables.md": markdown(by_run, scopes),
        "tables.csv": tidy_csv(by_run),
        "tables.tex": latex(by_run, scopes),
        "scores.csv": scores_csv(loaded),
    }
    folder = RunFolder(Path(out))
    folder.path.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        folder.write(name, text)
    return folder.path / "report.html"


class Image(NamedTuple):
    title: str
    uri: str


def page(runs: Sequence[Run]) -> str:
    return templates.get_template("page.html").render(
        abreast=_PAGE_COLUMNS,
        runs=[
            {
                "name": run.name,
                "scope": tables.scope(run.summary),
                "warnings": tables.warnings(run.summary),
                "parts": _parts(run.summary),
                "questions": questions_data(run),
            }
            for run in runs
        ],
    )


def _parts(summary: Row) -> dict[str, list[Table | Image]]:
    """What stands under each heading. A plot with nothing to show is left out, as a table is."""
    metric, cost = main_metric(summary), cost_metric(summary)
    heading = metric.heading
    known = [system["metrics"].keys() for system in summary["systems"].values()]
    parts: dict[str, list[Table | Image]] = {
        "Scores": [tables.scores(summary), tables.judging(summary)],
        "Comparisons": [*tables.comparisons(summary)],
        "Categories": [*tables.by_category(summary)],
        "Evidence": [*tables.recall(summary), tables.density(summary)],
        "Themes": [tables.themes(summary)],
        "Costs": [*tables.costs(summary), tables.llm_builds(summary)],
        "Checks": [tables.failures(summary), tables.data_notes(summary)],
        "Provenance": [tables.provenance(summary)],
    }
    parts["Scores" if may_decline(summary) else "Checks"].append(tables.abstention(summary))
    if any(metric.name in names and cost.name in names for names in known):
        plot = plots.against_tokens(summary)
        parts["Scores"].append(Image(f"{heading} against tokens", plot.data_uri()))
    if summary["comparisons"]:
        plot = plots.differences(summary)
        parts["Comparisons"].append(Image("Paired differences", plot.data_uri()))
    if any(metric.name in names for names in known):
        plot = plots.by_category(summary)
        parts["Categories"].insert(0, Image(f"{heading} in each category", plot.data_uri()))
    return {title: list(filter(None, items)) for title, items in parts.items() if any(items)}


def terminal_tables(run: Path) -> str:
    summary = _summary(Path(run))
    brief = [each.name for each in headline(summary)]
    scores = tables.scores(summary, () if is_retrieval_only(summary) else brief)
    parts = [plain(printable(tables.scope(summary))), scores.text()]
    if may_decline(summary):
        parts.append(tables.abstention(summary).text())
    parts.append(tables.themes(summary).text([]))
    for table in tables.by_category(summary):
        parts += [part.text([]) for part in table.parts(_TERMINAL_COLUMNS)]
    parts += [table.text(["Difference"]) for table in tables.comparisons(summary)]
    parts.append(tables.llm_builds(summary).text())
    if warnings := tables.warnings(summary):
        parts.append(plain("Failed, truncated or missing", *map(printable, warnings)))
    return "\n".join(filter(None, parts))


def _summary(run: Path) -> Row:
    """The saved one, unless the records have changed since."""
    saved, records = run / "summary.json", run / RECORDS
    if saved.exists() and records.exists() and saved.stat().st_mtime > records.stat().st_mtime:
        return read_summary(run)
    return summarise(RunFolder(run))
