"""Time xmem beside mem0 and a bare search, and set the results against the speed targets.

Each measurement has a process and the machine to itself, and its figures are saved at once.
Running a stage again replaces its figures and keeps the others.
"""

import argparse
import json
import os
import platform
import shutil
import subprocess
import sys
import time
import traceback
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib import metadata
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import command_line
import interfaces
import library
import peers
import psutil
import sharing
import tables
from tables import COMMAND, FLAT, FLAT_GENERATE, FLOOR, INTERFACES, MEM0, MEM0_FAISS, XMEM
from timing import Samples, summary
from workload import Workload

from xmem.inputs import MAX_BATCH

ROOT = Path(__file__).resolve().parents[1]
_SMALL = 1000
_QUIET = {
    "TRANSFORMERS_VERBOSITY": "error",
    "HF_HUB_VERBOSITY": "error",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
}
_PACKAGES = """xmem mem0ai qdrant-client faiss-cpu bm25s numpy torch transformers
    sentence-transformers ctranslate2 onnxruntime""".split()


class Measurement(NamedTuple):
    side: str
    function: Callable[[Workload], Samples]
    every_size: bool = True
    """Otherwise it is taken only up to `_SMALL` messages."""
    processes: int = 1


BUILD, FILL = Measurement(XMEM, library.build), Measurement(FLOOR, peers.fill)
STAGES = {
    "models": [],
    "build": [],
    "search": [Measurement(XMEM, library.search)],
    "mem0-faiss": [Measurement(MEM0_FAISS, partial(peers.mem0, "faiss"))],
    "approximate": [Measurement(XMEM, library.approximate)],
    "write": [Measurement(XMEM, library.write), Measurement(XMEM, library.drop)],
    "turns": [Measurement(XMEM, sharing.turns)],
    "mem0": [Measurement(MEM0, partial(peers.mem0, "qdrant"))],
    "floor": [Measurement(FLOOR, peers.floor)],
    "open": [
        Measurement(XMEM, library.load_embedder, every_size=False, processes=3),
        Measurement(FLOOR, library.plain_read, processes=3),
        Measurement(XMEM, library.open_warm, processes=3),
        Measurement(XMEM, library.open_cold, processes=3),
    ],
    "ask": [
        Measurement(XMEM, library.ask),
        Measurement(FLAT, peers.flat, every_size=False),
        Measurement(FLAT_GENERATE, peers.flat_on_generate, every_size=False),
    ],
    "clients": [Measurement(INTERFACES, sharing.asking, every_size=False)],
    "commands": [
        Measurement(COMMAND, command_line.start, every_size=False),
        Measurement(COMMAND, command_line.bulk_add, every_size=False),
        Measurement(COMMAND, command_line.verbs),
    ],
    "interfaces": [Measurement(INTERFACES, interfaces.overheads, every_size=False)],
    "demo": [Measurement(COMMAND, command_line.demo, every_size=False)],
    "review": [Measurement(XMEM, library.review)],
}
_NEED_FILL = ("mem0", "mem0-faiss", "floor")


def measured(measurement: Measurement, size: int) -> dict[str, Any]:
    samples: Samples = defaultdict(list)
    for _ in range(measurement.processes):
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            for name, values in (
                process.submit(measurement.function, Workload(size)).result().items()
            ):
                samples[name] += values
    commit = {"commit": _commit()}
    return {name: summary(values) | commit for name, values in samples.items()}


def kept(measurement: Measurement, size: int, note: str) -> dict[str, Any]:
    """Make a store once. Its figures are written last, so they also mark it as whole."""
    path = Workload(size).folder / note
    if not path.exists():
        path.write_text(json.dumps(measured(measurement, size)), "utf-8")
    return json.loads(path.read_text("utf-8"))


def run(stage: str, size: int, save: Callable[[str, dict[str, Any]], None]) -> None:
    due = [each for each in STAGES[stage] if each.every_size or size <= _SMALL]
    if not due and stage != "build":
        return
    print(f"{time.strftime('%X')} {stage}, {size:,} messages", file=sys.stderr, flush=True)
    save(XMEM, kept(BUILD, size, "build.json"))
    if stage in _NEED_FILL:
        kept(FILL, size, "fill.json")
    for measurement in due:
        save(measurement.side, measured(measurement, size))


def hardware() -> dict[str, Any]:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return {
        "processor": next(names, platform.processor()),
        "cores": os.cpu_count(),
        "memory_gb": round(psutil.virtual_memory().total / 2**30),
        "system": f"{platform.system()} {platform.machine()}",
    }


def _commit() -> str | None:
    command = ["git", "rev-parse", "--short", "HEAD"]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout.strip() or None


def _results(path: Path) -> dict[str, Any]:
    """With the figures so far, unless they are another machine's."""
    old = json.loads(path.read_text("utf-8")) if path.exists() else {}
    versions = {name: metadata.version(name) for name in _PACKAGES}
    return {
        "hardware": hardware(),
        "versions": {"python": platform.python_version()} | versions,
        "notes": tables.NOTES,
        "figures": old["figures"] if old.get("hardware") == hardware() else {},
    }


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--sizes", nargs="+", type=int, default=[1000, 10_000, 100_000], help="in messages")
    add("--only", nargs="*", choices=STAGES, default=STAGES, help="none redraws the results")
    add("--rebuild", action="store_true", help="discard the kept vaults of these sizes")
    add("--out", type=Path, default=ROOT / "benchmarks/results", help="for speed.json and speed.md")
    add("--plot", type=Path, default=ROOT / "docs/speed.png")
    arguments = parser.parse_args()
    if not all(100 <= size <= MAX_BATCH for size in arguments.sizes):
        parser.error(f"a size is from 100 to {MAX_BATCH:,} messages")
    return arguments


def main() -> None:
    arguments = _arguments()
    arguments.out.mkdir(parents=True, exist_ok=True)
    path, sizes = arguments.out / "speed.json", sorted(set(arguments.sizes))
    results = _results(path)

    def save(size: int, side: str, figures: dict[str, Any]) -> None:
        results["figures"].setdefault(str(size), {}).setdefault(side, {}).update(figures)
        path.write_text(json.dumps(results, indent=1) + "\n", "utf-8")

    for size in sizes if arguments.rebuild else ():
        shutil.rmtree(Workload(size).folder, ignore_errors=True)
    os.environ |= _QUIET
    if "models" in arguments.only:
        measured(Measurement(XMEM, peers.fetch_models), sizes[0])
    os.environ["HF_HUB_OFFLINE"] = "1"  # or a request would count as a model's time to load
    failed = []
    for stage, size in product((stage for stage in STAGES if stage in arguments.only), sizes):
        try:
            run(stage, size, partial(save, size))
        except Exception:  # one broken stage shouldn't cost the rest of a long run
            traceback.print_exc()
            failed.append(f"{stage} at {size:,}")

    if results["figures"]:
        from plot import draw  # late, as every measuring process imports this file

        (arguments.out / "speed.md").write_text(tables.page(results), "utf-8")
        draw(results["figures"], arguments.plot)
        print("A ratio is xmem's figure over the other's, so 0.5 is twice as fast.")
        print(tables.targets(results["figures"]))
        print(f"All figures: {arguments.out / 'speed.md'}\nPlot: {arguments.plot}")
    if failed:
        sys.exit(f"Failed, so any figures of theirs are old: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
