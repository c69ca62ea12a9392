"""What every side is given at one size, and where its stores are kept."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

import chat

from xmem.data.files import cache_folder
from xmem.fingerprint import digest
from xmem.storage.files import drafted

ACTOR = "friends"
HITS = 20
ASKED = 20
"""Questions that a reader answers. It is a fixed number, as their costs differ widely."""
_SEARCHED = 200
_LATER = 1000

Message = dict[str, str]


@dataclass
class Workload:
    size: int

    @cached_property
    def folder(self) -> Path:
        """Named after the chat too, so that a changed generator is never served an old vault."""
        return cache_folder() / "speed" / f"{self.size}-{digest(chat.messages(1000))[:8]}"

    @property
    def stored(self) -> list[Message]:
        return self._messages[: self.size]

    def later(self) -> Iterator[Message]:
        """How the chat goes on."""
        return iter(self._messages[self.size :])

    def victims(self) -> list[int]:
        """The positions of the stored messages to forget."""
        return Random(0).sample(range(self.size), min(self.size // 10, 100))

    @property
    def questions(self) -> list[str]:
        return self._questions[:_SEARCHED]

    @property
    def other_questions(self) -> list[str]:
        """For a second loop in one process, which should gain nothing from the first."""
        return self._questions[::-1][:_SEARCHED]

    @contextmanager
    def scratch(self, copy_of: str | None = None) -> Iterator[Path]:
        """A folder on the stores' disk, empty or with a copy of one of them."""
        with TemporaryDirectory(dir=cache_folder()) as folder:
            if copy_of:
                shutil.copytree(self.folder / copy_of, folder, dirs_exist_ok=True)
                os.sync()  # or the first commit would pay for writing the copy
            yield Path(folder)

    @property
    def answers(self) -> dict[str, list[str]]:
        """By question, the ids of the messages that answer it."""
        return self._chat["answers"]

    @property
    def _messages(self) -> list[Message]:
        return self._chat["messages"]

    @cached_property
    def _questions(self) -> list[str]:
        return chat.sample(self.answers, 2 * _SEARCHED)

    @cached_property
    def _chat(self) -> dict[str, Any]:
        """Kept in a file, as every measuring process needs it."""
        if not (path := self.folder.with_suffix(".json")).exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            made = {
                "messages": chat.messages(self.size + _LATER),
                "answers": chat.answers(self.size),
            }
            with drafted(path) as draft:
                draft.write_text(json.dumps(made), "utf-8")
        return json.loads(path.read_text("utf-8"))
