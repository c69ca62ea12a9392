"""BEAM (Tavakoli et al., ICLR 2026): long chats with an assistant, and ten kinds of question."""

import ast
import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field

from xmem.data import cache, files
from xmem.data.benchmark import Dataset, Query, Question
from xmem.errors import InputError

HUB = dict.fromkeys(("100K", "500K", "1M"), "Mohammadta/BEAM") | {"10M": "Mohammadta/BEAM-10M"}
SPLITS = {"dev": range(1, 20, 4), "test": range(3, 20, 4), "all": range(1, 20, 2)}
UNDATED = datetime(2000, 1, 1)
_PROBES = "probing_questions/probing_questions.json"
# The authors answer from this file, so spelt, where a chat has it.
_SHORTENED = "chat_trunecated.json"
_GOLD = ("answer", "ideal_answer", "ideal_response", "ideal_summary", "expected_compliance")
# It names the point of the authors' plan that a message was written from.
_MARKER = re.compile(r"\s*->->(?:[ \t]*[\w/]+(?:, ?[\w/]+)?\)?)?")


class _Turn(BaseModel):
    id: int
    role: Literal["user", "assistant"]
    content: str
    time_anchor: str | None = None


class _Probe(BaseModel):
    question: str
    gold: str = Field(validation_alias=AliasChoices(*_GOLD), coerce_numbers_to_str=True)
    rubric: tuple[str, ...] = ()
    source_chat_ids: Any = None


def _batches(chat: Any) -> Any:
    """A batch is a list of messages on the hub, and has `turns` in the repository. In a 10M chat
    the batches stand under their plan's name, which the hub gives with all other plans as null."""
    if not isinstance(chat, list):
        return chat
    found = []
    for part in chat:
        if not isinstance(part, dict):
            found.append(part)
        elif "turns" in part:
            found.append([*_flat(part["turns"])])
        else:
            plans = (plan for plan in part.values() if isinstance(plan, list))
            found += [batch for plan in plans for batch in _batches(plan)]
    return found


def _literal(value: Any) -> Any:
    try:
        return ast.literal_eval(value) if isinstance(value, str) else value
    except (SyntaxError, ValueError):
        raise ValueError("the text is no Python literal") from None


class _Record(BaseModel):
    conversation_id: str = Field(coerce_numbers_to_str=True)
    chat: Annotated[list[list[_Turn]], BeforeValidator(_batches), Field(min_length=1)]
    probing_questions: Annotated[dict[str, list[_Probe]], BeforeValidator(_literal)]


def load(*, size: str, path: str | None, hub: str | None, revision: str | None) -> Dataset:
    """All chats of one size, from a folder in the repository's layout or else from the hub."""
    if size not in HUB:
        raise InputError(f"BEAM has no size {size!r}. The sizes are {', '.join(HUB)}.")
    if path is not None and hub is not None:
        raise InputError("Give BEAM a path or a hub data set, not both.")
    name = f"beam_{size}"
    if hub is not None or (path is None and not os.environ.get("XMEM_DATA")):
        with files.exported(hub or HUB[size], None, size, revision) as file:
            return cache.load(name, _from_rows, [file])
    folder = _folder(path, size)
    numbers = sorted(int(each.name) for each in folder.iterdir() if each.name.isdecimal())
    if not numbers:
        raise InputError(f"{folder} has no chats. Give the folder that holds 1/chat.json.")
    shortened = [number for number in numbers if (folder / str(number) / _SHORTENED).is_file()]
    return _load(name, folder, numbers, shortened)


def part(*, path: str | None, split: str) -> Dataset:
    """The 100K chats that have odd numbers, which go to `dev` and `test` in turn."""
    if split not in SPLITS:
        raise InputError(f"BEAM has no split {split!r}. The splits are dev, test and all.")
    return _load("beam_part", _folder(path, "100K"), SPLITS[split])


def _folder(path: str | None, size: str) -> Path:
    root = os.environ.get("XMEM_DATA")
    if path is None and not root:
        raise InputError(f"Give the path of BEAM's folder chats/{size}, or set XMEM_DATA.")
    folder = (Path(root or "", "beam", size) if path is None else Path(path)).expanduser()
    if not folder.is_dir():
        raise InputError(f"{folder} is no folder. Give the path of BEAM's folder chats/{size}.")
    return folder


def _load(
    name: str, folder: Path, numbers: Sequence[int], shortened: Sequence[int] = ()
) -> Dataset:
    sources = [
        files.existing(folder / str(number) / file)
        for number in numbers
        for file in (_SHORTENED if number in shortened else "chat.json", _PROBES)
    ]
    return cache.load(name, _from_files, sources, numbers=list(numbers))


def _from_files(*sources: Path, numbers: list[int]) -> Iterator[cache.Conversation]:
    for number, *pair in zip(numbers, sources[::2], sources[1::2], strict=True):
        chat, probes = (next(files.documents(file), None) for file in pair)
        row = {"conversation_id": number, "chat": chat, "probing_questions": probes}
        yield _conversation(files.checked(_Record, row, f"{pair[0].parent} is not a BEAM chat"))


def _from_rows(file: Path) -> Iterator[cache.Conversation]:
    with file.open(encoding="utf-8") as lines:  # one at a time, as a 10M chat is a single line
        for number, line in enumerate(lines, 1):
            where = f"Row {number} of the data set is not a BEAM chat"
            yield _conversation(files.checked(_Record, json.loads(line), where))


def _conversation(record: _Record) -> cache.Conversation:
    notes: Counter[str] = Counter()
    messages = list(_messages(record.chat, notes))
    known = {message["id"] for message in messages}
    questions = []
    for kind, probes in record.probing_questions.items():
        for position, probe in enumerate(probes, 1):
            named = dict.fromkeys(map(str, _flat(probe.source_chat_ids)))
            evidence = tuple(id for id in named if id in known)
            notes["evidence ids unusable"] += len(named) - len(evidence)
            notes["questions without evidence"] += not evidence
            questions.append(
                Question(
                    id=f"{record.conversation_id}/{kind}/{position}",
                    query=Query(probe.question, speaker="User"),
                    gold=probe.gold,
                    category=kind,
                    evidence=evidence,
                    rule="abstain" if kind == "abstention" else "plain",
                    rubric=probe.rubric,
                )
            )
    categories = {kind: kind.replace("_", " ") for kind in record.probing_questions}
    return cache.Conversation(record.conversation_id, messages, questions, categories, notes)


def _messages(batches: list[list[_Turn]], notes: Counter[str]) -> Iterator[dict[str, Any]]:
    """Times are a second apart from the batch's date on, and never go back."""
    time, seen = datetime.min, Counter[int]()
    for number, batch in enumerate(batches, 1):
        date = next(filter(None, (_date(turn.time_anchor) for turn in batch)), None)
        notes["sessions without a date"] += date is None
        notes["sessions dated before the one before"] += bool(date and date.date() < time.date())
        time = max(time, date or UNDATED)
        for turn in batch:
            repeats = seen[turn.id]
            notes["message ids repeated"] += bool(repeats)
            yield {
                "id": f"{turn.id}-{repeats + 1}" if repeats else str(turn.id),
                "role": turn.role,
                "content": _MARKER.sub("", turn.content),
                "time": time,
                "session": f"s{number}",
            }
            seen[turn.id] += 1
            time += timedelta(seconds=1)


def _date(anchor: str | None) -> datetime | None:
    try:
        return datetime.strptime((anchor or "").strip(), "%B-%d-%Y")
    except ValueError:
        return None


def _flat(value: Any) -> Iterator[Any]:
    """The values in nested lists. A dict that is no message stands for its values."""
    if isinstance(value, dict) and "content" not in value:
        value = list(value.values())
    if isinstance(value, list):
        for each in value:
            yield from _flat(each)
    elif value is not None:
        yield value
