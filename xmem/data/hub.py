"""A data set on the Hugging Face hub, as a local JSON Lines file."""

import json
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from xmem.data import files
from xmem.errors import InputError


@contextmanager
def exported(name: str, subset: str | None, split: str, revision: str | None) -> Iterator[Path]:
    """The rows in a file of their own, which can be hashed, and opened when an error names it."""
    folder = files.cache_folder() / "hub"
    file = folder / (re.sub(r"\W+", "-", name)[-100:] + ".jsonl")
    with FileLock(file.with_suffix(".lock")):
        rows = _rows(name, subset, split, revision, folder)
        with file.open("w", encoding="utf-8") as lines:
            lines.writelines(json.dumps(row, default=str) + "\n" for row in rows)
        yield file


def _rows(name: str, subset: str | None, split: str, revision: str | None, folder: Path) -> Any:
    import datasets

    with ExitStack() as restore:
        # Both settings are the whole process's.
        restore.callback(datasets.logging.set_verbosity, datasets.logging.get_verbosity())
        if datasets.is_progress_bar_enabled():
            restore.callback(datasets.enable_progress_bars)
        datasets.logging.set_verbosity(datasets.logging.CRITICAL)
        datasets.disable_progress_bars()
        try:
            return datasets.load_dataset(
                name, subset, split=split, revision=revision, cache_dir=str(folder)
            )
        except Exception as error:  # The hub, its HTTP client and Arrow share no base class.
            cause = files.first_line(error.__cause__ or error)
            raise InputError(f"The data set {name} can't be loaded: {cause}.") from None
