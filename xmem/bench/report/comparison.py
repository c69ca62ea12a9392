"""Systems side by side, from one run or several, paired by question."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from xmem.bench.folder import Row
from xmem.bench.metrics import Metric, main_metric, metrics_of
from xmem.bench.report.measures import is_retrieval_only, may_decline, measured
from xmem.bench.report.runs import Run, read_runs
from xmem.bench.report.table import Cell, Table
from xmem.bench.report.tables import COMPARED, RETRIEVAL_ONLY, compared, warnings
from xmem.bench.summary import comparisons_with, describe, grouped, question_of, values
from xmem.errors import InputError

# With these unequal, a difference is not the systems' alone.
_SET_UP = ("dataset", "history", "embedder", "reader", "prober", "judge", "retrieval_only")


def compare(
    runs: str | Path | Sequence[str | Path],
    *,
    baseline: str | None = None,
    metric: str | None = None,
    systems: Sequence[str] = (),
) -> Table:
    """Each system's score and its difference from the baseline, on the questions that all have.

    With several runs a system is named `RUN/SYSTEM`, after its folder, and a bare name means the
    first run that has it. The baseline and the metric are by default those of the first run.
    """
    loaded = read_runs([Path(runs)] if isinstance(runs, str | Path) else list(map(Path, runs)))
    _check_same_data(loaded)
    chosen = _metric(loaded, metric)
    found = {
        f"{run.name}/{name}" if len(loaded) > 1 else name: (name, records)
        for run in loaded
        for name, records in grouped(run.records, lambda row: row["system"]).items()
    }

    def full(name: str) -> str:
        bare = [key for key, (system, _) in found.items() if system == name]
        if name not in found and not bare:
            raise InputError(f"No system is named {name}; there are {', '.join(found)}.")
        return name if name in found else bare[0]

    base = full(baseline or loaded[0].summary["baselines"][0])
    names = dict.fromkeys([base, *(map(full, systems) if systems else found)])
    paired = _shared({name: found[name][1] for name in names}, chosen)
    pairs = {pair["system"]: pair for pair in comparisons_with(paired, base, chosen)}
    rows: list[list[Cell]] = [
        [
            name,
            measured(describe(records), chosen),
            *(compared(pairs[name], chosen) if name in pairs else [None] * len(COMPARED)),
        ]
        for name, records in paired.items()
    ]
    notes = [f"Questions that all systems have: {len(paired[base]):,}. Intervals are 95%."]
    if all(is_retrieval_only(run.summary) for run in loaded):
        notes.insert(0, RETRIEVAL_ONLY)
    table = Table(
        f"{chosen.heading} against {base}",
        ["System", chosen.heading, *COMPARED],
        rows,
        " ".join(notes + _caveats(loaded)),
    )
    return table.only([at for at, each in enumerate(table.columns) if each != "Ratio"]).trimmed()


def _check_same_data(runs: list[Run]) -> None:
    """Ids are often mere positions, so the same id in other data is another question."""
    for run in runs[1:]:
        first, other = (each.summary["data"] for each in (runs[0], run))
        if first["sha256"] != other["sha256"]:
            raise InputError(f"{runs[0].name} and {run.name} ran on other data, so nothing pairs.")


def _metric(runs: list[Run], name: str | None) -> Metric:
    name = name or runs[0].summary["metric"]
    if len({run.summary.get("metric_code", {}).get(name) for run in runs} - {None}) > 1:
        raise InputError(f"The runs have other code for {name}. Score them again with the same.")
    known = {key: each for run in runs[::-1] for key, each in metrics_of(run.summary).items()}
    return main_metric(name, known, retrieval_only=False)


def _shared(by_system: dict[str, list[Row]], metric: Metric) -> dict[str, list[Row]]:
    asked = []
    for name, records in by_system.items():
        asked.append({question_of(row) for row in records if metric.name in values(row)})
        if not asked[-1]:
            raise InputError(
                f"{name} has no {metric.name}. Choose another metric or other systems."
            )
    if not (shared := set.intersection(*asked)):
        raise InputError("The systems have no question in common.")
    return {
        name: [row for row in records if question_of(row) in shared]
        for name, records in by_system.items()
    }


def _caveats(runs: list[Run]) -> list[str]:
    summaries = [run.summary for run in runs]
    set_up = {key: [each["config"][key] for each in summaries] for key in _SET_UP}
    set_up["decline"] = [may_decline(each) for each in summaries]
    set_up["xmem's code"] = [each["source"] for each in summaries]
    unequal = [name for key, found in set_up.items() for name in _unequal(key, found)]
    notes = [f"The runs differ in {', '.join(unequal)}."] if unequal else []
    return notes + [f"In {run.name}, {each}." for run in runs for each in warnings(run.summary)]


def _unequal(key: str, found: list[Any]) -> list[str]:
    """The key if the runs differ in it. Of a model or a data set, the arguments that differ."""
    by_name = {key: found}
    if all(isinstance(each, dict) for each in found):
        names = [name for each in found for name in each]
        by_name = {f"{key}.{name}": [each.get(name) for each in found] for name in names}
    return [name for name, own in by_name.items() if any(each != own[0] for each in own)]
