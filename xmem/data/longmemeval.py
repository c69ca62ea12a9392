"""LongMemEval (Wu et al., ICLR 2025): each question has its own history with an assistant."""

import random
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field, model_validator

from xmem.data import cache, files
from xmem.data.benchmark import Dataset, Query, Question
from xmem.errors import InputError

REVISION = "98d7416c24c778c2fee6e6f3006e7a073259d48f"
URL = f"https://huggingface.co/datasets/xiaowu0162/longmemeval-cleaned/resolve/{REVISION}"
FILES = {
    "s": (
        "longmemeval_s_cleaned.json",
        "d6f21ea9d60a0d56f34a05b609c79c88a451d2ae03597821ea3d5a9678c3a442",
    ),
    "m": (
        "longmemeval_m_cleaned.json",
        "9d79e5524794a2e6900a3aa9cb7d9152c5a3e8319c9a87c25494ba1eacee495f",
    ),
    "oracle": (
        "longmemeval_oracle.json",
        "821a2034d219ab45846873dd14c14f12cfe7776e73527a483f9dac095d38620c",
    ),
}
S_PART = "longmemeval_s_part.json"
ORACLE_PART = "longmemeval_oracle_part.json"


def _time(text: Any) -> datetime:
    return datetime.strptime(str(text), "%Y/%m/%d (%a) %H:%M")


_Time = Annotated[datetime, BeforeValidator(_time)]


class _Turn(BaseModel):
    role: Literal["user", "assistant"]
    content: str
    has_answer: bool = False


class _Record(BaseModel):
    question_id: str
    question_type: str
    question: str
    answer: Annotated[str, Field(coerce_numbers_to_str=True)]
    question_date: _Time
    haystack_dates: list[_Time]
    haystack_session_ids: list[str]
    haystack_sessions: list[list[_Turn]]

    @model_validator(mode="after")
    def _has_a_date_for_each_session(self) -> Self:
        if len(self.haystack_dates) != len(self.haystack_sessions):
            raise ValueError("haystack_dates and haystack_sessions differ in length")
        return self


_Session = tuple[datetime, list[_Turn]]


def load(*, size: str, path: str | None) -> Dataset:
    """One of the three published files."""
    if size not in FILES:
        raise InputError(f"LongMemEval has no size {size!r}. The sizes are s, m and oracle.")
    name, sha256 = FILES[size]
    file = files.locate(
        path, f"longmemeval/{name}", lambda: files.download(f"{URL}/{name}", sha256)
    )
    return cache.load(f"longmemeval_{size}", _whole, [file])


def part(*, path: str | None, split: str, oracle: bool, sessions: int, seed: int) -> Dataset:
    """The S part's questions are `test`, and the oracle part's other questions are `dev`."""
    if split not in ("dev", "test", "all"):
        raise InputError(f"LongMemEval has no split {split!r}. The splits are dev, test and all.")
    if not isinstance(oracle, bool):
        raise InputError(f"oracle must be true or false, not {oracle!r}.")
    if not isinstance(sessions, int) or sessions < 0:
        raise InputError(f"sessions must be a whole number from 0 up, not {sessions!r}.")
    name = "longmemeval_part_oracle" if oracle else "longmemeval_part"
    s_part = files.locate_in(path, f"longmemeval/{S_PART}")
    if split == "test" and not oracle:
        return cache.load(name, _whole, [s_part])
    sources = [s_part, files.locate_in(path, f"longmemeval/{ORACLE_PART}")]
    size = 0 if oracle else sessions
    return cache.load(name, _part, sources, split=split, oracle=oracle, size=size, seed=seed)


def _records(file: Path) -> Iterator[_Record]:
    return files.records(file, _Record, "LongMemEval")


def _whole(file: Path) -> Iterator[cache.Conversation]:
    return map(_conversation, _records(file))


def _part(
    s_part: Path, oracle_part: Path, split: str, oracle: bool, size: int, seed: int
) -> Iterator[cache.Conversation]:
    test = {record.question_id for record in _records(s_part)}
    if split != "dev":
        held = _records(oracle_part if oracle else s_part)
        yield from (_conversation(record) for record in held if record.question_id in test)
    if split != "test":
        dev = [record for record in _records(oracle_part) if record.question_id not in test]
        yield from (_conversation(record, _padding(record, dev, size, seed)) for record in dev)


def _padding(record: _Record, others: list[_Record], size: int, seed: int) -> list[_Session]:
    """Sessions of unrelated questions, as many as bring the history to `size`."""
    story = _story(record)
    pool = [
        turns for other in others if not story & _story(other) for turns in other.haystack_sessions
    ]
    draw = random.Random(f"{seed}/{record.question_id}")
    drawn = draw.sample(pool, min(len(pool), max(0, size - len(record.haystack_sessions))))
    # Their own dates would set them apart from the evidence, or fall after the question.
    span = record.question_date - min([record.question_date, *record.haystack_dates])
    minutes = (span * 1.25 + timedelta(days=1)) // timedelta(minutes=1)
    return [
        (record.question_date - timedelta(minutes=draw.randint(1, minutes)), turns)
        for turns in drawn
    ]


def _story(record: _Record) -> set[str]:
    """Ids without their suffixes. An `_abs` question shares them with the one it was made from."""
    sessions = {re.sub(r"(_abs)?(_\d\d?)?$", "", id) for id in record.haystack_session_ids}
    return sessions | {record.question_id.removesuffix("_abs")}


def _conversation(record: _Record, padding: Sequence[_Session] = ()) -> cache.Conversation:
    sessions = [*zip(record.haystack_dates, record.haystack_sessions, strict=True), *padding]
    messages, evidence = [], []
    # Ids go by position: the file's own start with "answer_" for evidence, and some repeat.
    for number, index in enumerate(sorted(range(len(sessions)), key=lambda i: sessions[i][0]), 1):
        time, turns = sessions[index]
        for position, turn in enumerate(turns, 1):
            id = f"s{number}-{position}"
            messages.append(
                {
                    "id": id,
                    "role": turn.role,
                    "content": turn.content,
                    "time": time,
                    "session": f"s{number}",
                }
            )
            # Padding keeps the marks of the question that it was taken from.
            if turn.has_answer and index < len(record.haystack_sessions):
                evidence.append(id)
    question = Question(
        id=record.question_id,
        query=Query(record.question, now=record.question_date, speaker="User"),
        gold=record.answer,
        category=record.question_type,
        evidence=tuple(evidence),
        rule="abstain" if record.question_id.endswith("_abs") else "plain",
    )
    notes: Counter[str] = Counter()
    notes["questions without evidence"] += not evidence
    notes["histories put in date order"] += record.haystack_dates != sorted(record.haystack_dates)
    notes["sessions added as padding"] += len(padding)
    categories = {record.question_type: record.question_type}
    return cache.Conversation(record.question_id, messages, [question], categories, notes)
