"""Opening the memory that a benchmark built. It is always a copy, as later runs share the cache."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from xmem.bench.cache import Cache
from xmem.bench.config import Config, make_dataset
from xmem.bench.finished import vault_path
from xmem.bench.folder import RECORDS, RunFolder
from xmem.bench.report.plots import Plot
from xmem.bench.report.tree import draw_trace
from xmem.bench.roles import Roles
from xmem.bench.single import engine, new_file, only, single_system, with_parts
from xmem.bench.specs import instantiate
from xmem.bench.systems.engine import ACTOR
from xmem.errors import InputError, NotFoundError
from xmem.memory import Memory
from xmem.results import Decision
from xmem.vault import Vault, backup

Source = str | os.PathLike[str] | Sequence[str]
"""A run's folder, or a list of overrides as for `bench`."""
_PARTS = (
    "builder",
    "classifier",
    "judge",
    "objective",
    "ranker",
    "selector",
    "gate",
    "uncertainty",
)


@contextmanager
def open_memory(
    source: Source, system: str | None = None, conversation: str | None = None, **parts: Any
) -> Iterator[Memory]:
    """A system's memory of one conversation, with its models, settings and parts.

    It is a copy that lasts as long as the block, so change it freely.

    Args:
        source: A run's folder, or a list of overrides. Those build the memory if it isn't cached.
        system: By default a run's `xmem`, or the first of the overrides' `systems`.
        conversation: Its id, unless there is only one.
        parts: Python objects for its parts. Those that a run was given must be given again.
    """
    config = with_parts(_config(source, system), parts)
    _check_parts(config)
    made = engine(config, Roles(config))
    with _copied(_cached(source, config, conversation)) as copy, made.open(copy) as vault:
        yield vault.memory(ACTOR)


def save_memory(
    source: Source,
    out: str | os.PathLike[str],
    system: str | None = None,
    conversation: str | None = None,
) -> None:
    """As `open_memory`, but into a new vault file that stays. Its actor is "conversation"."""
    target = new_file(out)
    backup(_cached(source, _config(source, system), conversation), target)


def draw_question(
    run: str | os.PathLike[str],
    question_id: str,
    system: str | None = None,
    conversation: str | None = None,
) -> Plot:
    """The path that a run recorded for a question, through the tree. No model is called."""
    folder, system = RunFolder(Path(run)), system or "xmem"
    config = folder.about()["config"]
    found = [
        row
        for row in folder.read(RECORDS)
        if (row["system"], row["question_id"]) == (system, question_id)
        and conversation in (None, row["conversation"])
    ]
    if not found:
        raise NotFoundError(f"{run} has no record of {system} on a question {question_id}.")
    if len(found) > 1:
        raise InputError(f"Several conversations have a question {question_id}. Name one.")
    (row,) = found
    if row["error"]:
        raise InputError(f"{system} failed on {question_id}, so it has no path: {row['error']}")
    path = vault_path(folder.path, system, row["conversation"])
    trace = [Decision(**step) for step in row["trace"]]
    title = f"{row['question']} Answer: {row['prediction'] or '(none)'}. Gold: {row['gold']}"
    embedder = instantiate("embedder", config["embedder"])
    with _copied(path) as copy, Vault(copy, embedder=embedder) as vault:
        return draw_trace(vault.memory(ACTOR), trace, row["sources"], title)


def _config(source: Source, system: str | None) -> Config:
    if not isinstance(source, str | os.PathLike):
        return single_system(source, system)
    recorded = RunFolder(Path(source)).about()["config"]
    # Each recorded system has its settings in full.
    left_out = {"settings": {}, "metrics": {}, "dry_run": False, "out": None}
    return only(Config.model_validate(recorded | left_out), system or "xmem")


def _cached(source: Source, config: Config, conversation: str | None) -> Path:
    if isinstance(source, str | os.PathLike):
        return vault_path(Path(source), config.systems[0], conversation)
    dataset = make_dataset(config)
    known = list(dataset.questions)
    if conversation is None and len(known) == 1:
        (conversation,) = known
    if conversation is None or conversation not in known:
        raise NotFoundError(f"Name one of the conversations: {', '.join(known[:10])}.")
    whole = dataset.messages(conversation)
    with closing(engine(config, Roles(config))) as system:
        system.remember(whole[: round(len(whole) * config.history)])
        return Cache().vault(system.describe()["vault"])


def _check_parts(config: Config) -> None:
    """A run records only the name of a Python object, and the default is no stand-in for it."""
    spec = config.spec(config.systems[0])
    parts = {name: spec.get(name) for name in _PARTS}
    for name, part in (parts | {"answer_prompt": config.reader.get("answer_prompt")}).items():
        if isinstance(part, str) and "." in part:
            raise InputError(
                f"The {name} {part} was a Python object. Give it again, as in "
                f"open_memory(..., {name}=...)."
            )


@contextmanager
def _copied(vault: Path) -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        backup(vault, copy := Path(folder, vault.name))
        yield copy
