"""Lived-in histories of a user and an assistant. They are model-written and model-labelled."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field

from xmem.chats import read_listed
from xmem.data import cache, files, own
from xmem.data.benchmark import Dataset, match
from xmem.errors import InputError
from xmem.inputs import Name

BUNDLED = Path(__file__).with_name("histories")


# These shapes name all that is read. experiments/histories.py scores the other checks.
class _Question(BaseModel):
    question: str
    answer: re.Pattern[str] | None
    evidence: list[str] = []


class _Stale(BaseModel):
    unless: re.Pattern[str] | None = None


class _History(BaseModel):
    id: Name
    messages: Annotated[list[Any], Field(min_length=1)]
    questions: list[_Question]
    stale: list[_Stale] = []


def load(*, split: str, unanswerable: bool) -> Dataset:
    if split not in ("dev", "test"):
        raise InputError(f"The histories have no split {split!r}. The splits are dev and test.")
    if not isinstance(unanswerable, bool):
        raise InputError(f"unanswerable must be true or false, not {unanswerable!r}.")
    folders = [BUNDLED / split]
    if split == "dev" and (root := os.environ.get("XMEM_DATA")):
        folders.append(Path(root).expanduser() / "histories")
    sources = [file for folder in folders for file in sorted(folder.glob("*.json"))]
    return cache.load("histories", _convert, sources, unanswerable=unanswerable)


def _convert(*sources: Path, unanswerable: bool) -> Iterator[cache.Conversation]:
    for file in sources:
        for value in files.documents(file):
            history = files.checked(_History, value, str(file))
            chat = read_listed(history.messages, str(file))
            said = {m.get("id"): m["content"] for each in chat.conversations for m in each}
            questions = [
                {
                    "id": f"{history.id}/{position}",
                    "question": asked.question,
                    "evidence": asked.evidence,
                    **_labels(asked, history.stale, said),
                }
                for position, asked in enumerate(history.questions, 1)
                if asked.answer or unanswerable
            ]
            if questions:
                yield own.converted(history.id, chat, questions, {}, str(file))


def _labels(asked: _Question, stale: list[_Stale], said: dict[Any, str]) -> dict[str, str]:
    """The files have no categories, but a stale value's `unless` names the one that replaced it."""
    if asked.answer is None:
        return {"answer": "Not mentioned", "rule": "abstain", "category": "unanswerable"}
    gold = asked.answer.pattern
    values = [found[0] for id in asked.evidence if (found := match(gold, said.get(id, "")))]
    newer = [each.unless.pattern for each in stale if each.unless]
    is_new = any(match(pattern, value) for pattern in newer for value in values)
    return {"answer": gold, "rule": "pattern", "category": "changed" if is_new else "other"}
