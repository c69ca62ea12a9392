"""LoCoMo (Maharana et al., ACL 2024): ten long conversations between two people."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict

from xmem.data import cache, files
from xmem.data.benchmark import Dataset, Query, Question, Rule
from xmem.errors import InputError

COMMIT = "3eb6f2c585f5e1699204e3c3bdf7adc5c28cb376"
URL = f"https://raw.githubusercontent.com/snap-research/locomo/{COMMIT}/data/locomo10.json"
SHA256 = "79fa87e90f04081343b8c8debecb80a9a6842b76a7aa537dc9fdf651ea698ff4"

DEV = ("conv-26", "conv-30", "conv-41")
CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop", 5: "adversarial"}
RULES: dict[int, Rule] = {1: "list", 3: "first_clause", 5: "abstain"}
ADVERSARIAL = 5


# These shapes name all that is read, so the annotations beside them can reach no system.
class _Turn(BaseModel):
    dia_id: str
    speaker: str
    text: str
    blip_caption: str | None = None


def _time(text: Any) -> datetime:
    return datetime.strptime(str(text), "%I:%M %p on %d %B, %Y")


class _Session(BaseModel):
    turns: list[_Turn]
    date_time: Annotated[datetime, BeforeValidator(_time)]


class _Pair(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    question: str
    answer: str | None = None
    category: Literal[1, 2, 3, 4, 5]
    evidence: list[str] = []


class _Sample(BaseModel):
    sample_id: str
    conversation: dict[str, Any]
    qa: list[_Pair]


def load(*, path: str | None, split: str, adversarial: bool) -> Dataset:
    if split not in ("dev", "test", "all"):
        raise InputError(f"LoCoMo has no split {split!r}. The splits are dev, test and all.")
    if not isinstance(adversarial, bool):
        raise InputError(f"adversarial must be true or false, not {adversarial!r}.")
    file = files.locate(path, "locomo/locomo10.json", lambda: files.download(URL, SHA256))
    return cache.load("locomo", _convert, [file], split=split, adversarial=adversarial)


def _convert(file: Path, split: str, adversarial: bool) -> Iterator[cache.Conversation]:
    for sample in files.records(file, _Sample, "LoCoMo"):
        if split not in ("all", "dev" if sample.sample_id in DEV else "test"):
            continue
        where = f"{file}: {sample.sample_id}"
        messages = list(_messages(sample.conversation, where))
        ids = {message["id"] for message in messages}
        questions, categories, notes = [], {}, Counter[str]()
        for index, pair in enumerate(sample.qa):
            if pair.category == ADVERSARIAL and not adversarial:
                continue
            gold = "Not mentioned" if pair.category == ADVERSARIAL else pair.answer
            if gold is None:
                raise InputError(f"{where}/{index} has no answer.")
            categories[str(pair.category)] = CATEGORIES[pair.category]
            questions.append(
                Question(
                    id=f"{sample.sample_id}/{index}",
                    query=Query(pair.question),
                    gold=gold,
                    category=pair.category,
                    evidence=_evidence(pair.evidence, ids, notes),
                    rule=RULES.get(pair.category, "plain"),
                )
            )
        if questions:
            yield cache.Conversation(sample.sample_id, messages, questions, categories, notes)


def _messages(conversation: dict[str, Any], where: str) -> Iterator[dict[str, Any]]:
    # Go by the turns, as there are dates for sessions that never took place.
    names = [key for key in conversation if re.fullmatch(r"session_\d+", key)]
    for name in sorted(names, key=lambda name: int(name.removeprefix("session_"))):
        given = {"turns": conversation[name], "date_time": conversation.get(f"{name}_date_time")}
        session = files.checked(_Session, given, f"{where}, {name}")
        for turn in session.turns:
            photo = f" [shares {turn.blip_caption}]" if turn.blip_caption else ""
            yield {
                "id": turn.dia_id,
                "name": turn.speaker,
                "time": session.date_time,
                "session": name,
                "content": turn.text.strip() + photo,
            }


def _evidence(labels: list[str], ids: set[str], notes: Counter[str]) -> tuple[str, ...]:
    """Split labels that hold several ids, and drop stray colons and leading zeros."""
    notes["questions without evidence"] += not labels
    found = []
    for label in labels:
        for part in re.split(r"[;,\s]+", label.strip("; ,")):
            id = part if part in ids else re.sub(r"^D:?0*(\d+):0*(\d+)$", r"D\1:\2", part)
            if id in ids:
                found.append(id)
                notes["evidence ids repaired"] += id != label
            else:
                notes["evidence ids unusable"] += 1
    return tuple(dict.fromkeys(found))
