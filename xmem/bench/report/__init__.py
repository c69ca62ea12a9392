"""Reports on runs."""

from collections.abc import Sequence
from pathlib import Path


def write_report(runs: Sequence[Path], out: Path, baselines: Sequence[str] | None = None) -> Path:
    return out / "report.html"


def terminal_tables(run: Path) -> str:
    import json

    s = json.loads((run / "summary.json").read_text())
    return "\n".join(
        f"{n:22} n={v['n']} failed={v['failed']} "
        + " ".join(
            f"{k}={v['metrics'][k]['value']:.3f}"
            for k in ("f1", "total_tokens", "seconds", "recall_cited", "recall_at_20")
            if k in v["metrics"]
        )
        for n, v in s["systems"].items()
    )
