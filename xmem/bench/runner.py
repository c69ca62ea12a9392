"""Running the benchmark: check everything, do what is left of each run, then summarise."""

import json
import os
import platform
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime
from importlib import metadata
from pathlib import Path
from typing import Any

from hydra._internal.callbacks import Callbacks
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import DictConfig

from xmem.bench import config as configs
from xmem.bench.dry_run import estimate, estimate_table
from xmem.bench.folder import BUILDS, RECORDS, RunFolder
from xmem.bench.job import Job, check_answered, sample
from xmem.bench.metrics import Given, judge, own_metrics
from xmem.bench.report.output import write_summary
from xmem.bench.roles import Roles
from xmem.bench.specs import Spec
from xmem.data.benchmark import Dataset
from xmem.errors import InputError, XmemError
from xmem.fingerprint import PACKAGE, RUNTIMES, fingerprint, source_digest
from xmem.progress import track
from xmem.retrieval.prompt import AnswerPrompt

# A run may be resumed after these change. Its config is compared as resolved.
_CHANGES_NO_RECORD = ("bench/report/", "cli/", "clients/", "configs/", "serve/")


@dataclass(frozen=True)
class _Run:
    overrides: list[str]
    config: configs.Config
    dataset: Dataset
    folder: RunFolder
    parts: dict[str, str]

    @property
    def conversations(self) -> list[str]:
        return list(sample(self.dataset, self.config.limit, self.config.seed))


def bench(
    overrides: Sequence[str] = (),
    *,
    variants: Mapping[str, Spec] | None = None,
    metrics: Given = (),
    answer_prompt: AnswerPrompt | None = None,
) -> list[Path]:
    """Run a config, or each config of a sweep such as `seed=0,1`, and return the runs' folders.

    `variants` are further systems by name, written as in a config but with any object as a value:
    `{"mine": {"objective": balanced}}`. Without a `base` or a `_target_`, a variant is based on
    `xmem`, and it runs beside `xmem` alone unless the overrides choose systems. `metrics` are
    functions of a `Result`, in a list or by name. All systems share the `answer_prompt`.

    A dry run prints its estimate, and has no folder.
    """
    if isinstance(overrides, str):
        raise InputError("Give the overrides as a list, as in ['limit=20', 'dataset=locomo'].")
    if variants and not any(re.match(r"\+*(systems|experiment)=", each) for each in overrides):
        overrides = ["systems=[xmem]", *overrides]
    objects = configs.Objects(variants or {}, own_metrics(metrics), answer_prompt)
    with configs.composing(), ExitStack() as locks:
        runs = _prepare(overrides, objects)
        composed = configs.compose(runs[0].overrides)
        is_local = composed.hydra.runtime.choices["hydra/launcher"] == "basic"
        if any(objects) and not is_local:
            raise InputError(
                "A launcher's jobs can't be given Python objects. Put them in a file, and name "
                "them by _target_."
            )
        if any(run.config.dry_run for run in runs):
            for run in runs:
                print(estimate_table(estimate(run.config, run.dataset)), end="")
            return []
        for run in runs:
            Roles(run.config).check_servers()
        for run in runs:
            locks.enter_context(_resumed(run))
        if is_local:
            for run in runs:
                _run_here(run)
        else:
            _launch(composed, runs)
        for run in runs:
            _finish(run)
    for run in runs:
        if not (records := run.folder.read(RECORDS)):
            raise XmemError(
                "No question has its evidence in that much of the history. Raise history."
            )
        check_answered(records, run.folder)
    return [run.folder.path for run in runs]


def _prepare(overrides: Sequence[str], objects: configs.Objects) -> list[_Run]:
    """All that can be wrong with a config or a data file shows here, before any model loads."""
    parsed = OverridesParser.create().parse_overrides(configs.spelt_out(overrides))
    (sweep,) = BasicSweeper.split_arguments(parsed, max_batch_size=None)
    runs, started = [], f"{datetime.now():%Y%m%d-%H%M%S}"
    for number, chosen in enumerate(map(configs.keeping_bases, sweep)):
        config = configs.checked(configs.compose(chosen), objects)
        check_unused(config, chosen)
        parts = Roles(config).fingerprints()
        dataset = configs.make_dataset(config)
        if not any(dataset.questions.values()):
            raise InputError(f"The data set {dataset.name} has no questions.")
        out = Path(config.out or f"runs/{started}").expanduser()
        folder = RunFolder(out / str(number) if len(sweep) > 1 else out)
        runs.append(_Run(chosen, config, dataset, folder, parts))
    return runs


def check_unused(config: configs.Config, overrides: Sequence[str]) -> None:
    """A change to a system that nothing in the run uses is most likely a typo."""
    used = list(config.systems)
    for name in used:
        base = config.system.get(name, {}).get("base")
        used += [base] if base and base not in used else []
    for override in overrides:
        key = override.lstrip("+~").split("=")[0].removeprefix("reader@")
        group, name, *_ = [*key.split("."), ""]
        if group == "system" and name and name not in used:
            raise InputError(f"Config: system.{name} is changed, but is not among the systems.")


@contextmanager
def _resumed(run: _Run) -> Iterator[None]:
    """Hold the folder, and clear it of failed questions and a torn line, to be tried again."""
    run.folder.claim(_about(run))
    with run.folder.held():
        run.folder.rewrite(RECORDS, [row for row in run.folder.read(RECORDS) if not row["error"]])
        run.folder.rewrite(BUILDS, run.folder.read(BUILDS))
        yield


def _run_here(run: _Run) -> None:
    roles = Roles(run.config)
    for conversation in track(run.conversations, "Conversations"):
        Job(run.config, run.dataset, roles, run.folder, conversation).run()


def _launch(composed: DictConfig, runs: Sequence[_Run]) -> None:
    """Give Hydra's launcher a job for each conversation of each run."""
    scratch = runs[0].folder.path.resolve() / "jobs"
    composed.hydra.sweep.dir = str(scratch)
    jobs = [
        [
            *run.overrides,
            f"hydra.sweep.dir={configs.quoted(scratch)}",
            f"+job.folder={configs.quoted(run.folder.path.resolve())}",
            f"+job.conversation={number}",
        ]
        for run in runs
        for number in range(len(run.conversations))
    ]
    context = HydraContext(GlobalHydra.instance().config_loader(), Callbacks(composed))
    launcher = Plugins.instance().instantiate_launcher(
        hydra_context=context, task_function=_job, config=composed
    )
    try:
        results = launcher.launch(jobs, initial_job_idx=0)
    except RuntimeError as error:  # there is no Slurm, it refused the jobs, or one was killed
        raise XmemError(f"The launcher failed: {error}") from error
    for result in results:
        _ = result.return_value  # raises what the job raised
    shutil.rmtree(scratch)


def _job(composed: DictConfig) -> None:
    config = configs.checked(composed)
    dataset, folder = configs.make_dataset(config), RunFolder(Path(composed.job.folder))
    conversation = list(sample(dataset, config.limit, config.seed))[composed.job.conversation]
    Job(config, dataset, Roles(config), folder, conversation).run()


def _finish(run: _Run) -> None:
    """Put the rows in an order that doesn't depend on how the jobs ran, and report."""
    places = [(c, q.id) for c, questions in run.dataset.questions.items() for q in questions]
    order = {place: at for at, place in enumerate([*places, *((c, None) for c, _ in places)])}
    for file in (RECORDS, BUILDS):
        rows = run.folder.read(file)
        rows.sort(key=lambda row: order[row["conversation"], row.get("question_id")])
        rows.sort(key=lambda row: run.config.systems.index(row["system"]))
        run.folder.rewrite(file, rows)
    write_summary(run.folder)


def _about(run: _Run) -> dict[str, Any]:
    """What a run records so that it can be repeated, and is resumed only by the same code."""
    config, dataset, own = run.config, run.dataset, run.config.own_metrics
    return {
        "config": config.resolved(),
        "baselines": config.baselines,
        "data": {
            "name": dataset.name,
            "sha256": dataset.sha256,
            "categories": dict(dataset.categories),
            "notes": dict(dataset.notes),
        },
        "judge": judge.PROMPTS if config.judge else None,
        "commit": _commit(),
        "source": source_digest("*", but=_CHANGES_NO_RECORD),
        "parts": run.parts,
        "metric_code": {name: fingerprint(each.score) for name, each in own.items()},
        "metrics": {name: each.described() for name, each in own.items()},
        "versions": {"python": platform.python_version()}
        | {name: metadata.version(name) for name in ("xmem", "numpy", *RUNTIMES)},
        "machine": {
            "system": platform.system(),
            "arch": platform.machine(),
            "cores": os.cpu_count(),
        },
    }


def _commit() -> str | None:
    """That of the checkout, or the one that pip installed from. A plain wheel has none."""
    if (PACKAGE.parent / ".git").exists() and shutil.which("git"):
        command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        described = subprocess.run(command, cwd=PACKAGE, capture_output=True, text=True)
        return described.stdout.strip() or None
    origin = json.loads(metadata.distribution("xmem").read_text("direct_url.json") or "{}")
    return origin.get("vcs_info", {}).get("commit_id")
