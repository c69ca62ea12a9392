"""Reading the runs to report on."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from xmem.bench.folder import RECORDS, Row, RunFolder
from xmem.bench.report.escape import printable
from xmem.bench.summary import summarise
from xmem.errors import InputError


@dataclass(frozen=True)
class Run:
    name: str
    summary: Row
    records: list[Row]


def read_runs(paths: Sequence[Path], baselines: Sequence[str] | None = None) -> list[Run]:
    """A run is named by its folder. Those of two sweeps may both be `0`, and are then numbered."""
    if not paths:
        raise InputError("Give at least one run's folder.")
    runs: dict[str, Run] = {}
    for path in map(Path, paths):
        name = given = printable(path.resolve().name)
        number = 1
        while name in runs:
            number += 1
            name = f"{given} ({number})"
        folder = RunFolder(path)
        runs[name] = Run(name, summarise(folder, baselines), folder.read(RECORDS))
    return list(runs.values())


def read_summary(folder: Path) -> Row:
    """The summary that a finished run has saved. It needs no records beside it."""
    path = folder / "summary.json"
    if not path.is_file():
        raise InputError(f"{folder} has no summary.json.")
    return json.loads(path.read_text("utf-8"))
