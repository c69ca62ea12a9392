"""Measurements of the `xmem` command. Each run is a process, so model loading is part of it."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterable
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

from library import FILE, STORE
from timing import Samples, each, once
from workload import ACTOR, Workload

from xmem.cli import main

XMEM = Path(sys.executable).with_name("xmem")
_MODEL_LIBRARIES = {
    "ctranslate2",
    "onnxruntime",
    "sentence_transformers",
    "tokenizers",
    "torch",
    "transformers",
}


def _run(*command: object, given: object = None, **environment: str) -> str:
    """Returns standard error."""
    done = subprocess.run(
        list(map(str, command)),
        input=json.dumps(given),
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(f"{command} failed: {done.stderr}")
    return done.stderr


def _on(folder: Path, *arguments: object, **options: Any) -> str:
    return _run(XMEM, *arguments, "--vault", folder / FILE, "--actor", ACTOR, **options)


def _runs(call: Callable[[Any], object], inputs: Iterable[Any]) -> list[float]:
    return each(call, inputs, least=1, warm_up=False)


def verbs(work: Workload) -> Samples:
    stored = work.stored
    with work.scratch(STORE) as folder:
        xmem = partial(_on, folder)
        return {
            "list": _runs(lambda _: xmem("list"), range(5)),
            "search": _runs(partial(xmem, "search"), work.questions),
            "recall, gated": _runs(partial(xmem, "recall"), work.other_questions),
            "ask": _runs(partial(xmem, "ask"), work.questions),
            "single add": _runs(lambda new: xmem("add", "-", given=[new]), work.later()),
            "forget": _runs(lambda at: xmem("forget", stored[at]["id"]), work.victims()),
        }


def start(work: Workload) -> Samples:
    def imported(command: Callable[..., str], *arguments: object) -> set[str]:
        lines = command(*arguments, PYTHONPROFILEIMPORTTIME="1").splitlines()
        return {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}

    xmem = partial(_on, work.folder / STORE)
    light = imported(_run, sys.executable, "-c", "import xmem") | imported(_run, XMEM, "--help")
    light |= imported(xmem, "list") | imported(xmem, "audit")
    return {
        "--help": each(lambda _: _run(XMEM, "--help"), range(6), least=5),
        "model libraries of import, --help and listing, count": [len(light & _MODEL_LIBRARIES)],
        "readers that search loads, count": [_readers_of_search(work)],
    }


def _readers_of_search(work: Workload) -> int:
    place = ["--vault", str(work.folder / STORE / FILE), "--actor", ACTOR]
    with patch("ctranslate2.Translator") as load, open(os.devnull, "w") as nowhere:
        with redirect_stdout(nowhere):
            status = main(["search", work.questions[0], *place])
        if status:
            raise RuntimeError("xmem search failed.")
    return load.call_count


def bulk_add(work: Workload) -> Samples:
    with work.scratch() as folder:
        return {"build": [once(partial(_on, folder, "add", "-", given=work.stored))]}


def demo(work: Workload) -> Samples:
    with work.scratch() as folder:
        command = partial(_run, XMEM, "bench", "dataset=demo", XMEM_CACHE=str(folder / "cache"))
        return {"bench dataset=demo, empty cache": [once(command, f"out={folder / 'run'}")]}
