"""The user's own conversations and questions, and the bundled demo, which has the same shape."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from importlib import resources
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from xmem.data import cache, files
from xmem.data.benchmark import Dataset, Query, Question, Rule
from xmem.data.hub import exported
from xmem.errors import InputError
from xmem.inputs import MAX_QUERY_CHARS, Name, Time, parse_messages

# A memory would stamp an undated message with the clock, and then no two runs would agree.
UNDATED = datetime(2000, 1, 1)
_FILLED = {
    "id": "messages given a positional id",
    "session": "messages put in one session",
    "time": "messages given a fixed time",
}


class _Shape(BaseModel):
    # Other keys are refused: a misspelt "evidence" would silently empty the recall figures.
    model_config = ConfigDict(extra="forbid")


class _Question(_Shape):
    id: Name | None = None
    question: Annotated[str, Field(pattern=r"\S", max_length=MAX_QUERY_CHARS)]
    answer: Annotated[str, Field(coerce_numbers_to_str=True)]
    category: int | str = "uncategorised"
    evidence: list[Name] = []
    rule: Rule = "plain"
    time: Time | None = None
    speaker: Name | None = None


class _Conversation(_Shape):
    id: Name | None = None
    messages: Annotated[list[Any], Field(min_length=1)]
    questions: Annotated[list[Any], Field(min_length=1)]


class _Collection(_Shape):
    about: str = ""
    categories: dict[str, str] = {}
    conversations: list[Any]


def demo() -> Dataset:
    with resources.as_file(resources.files("xmem.data") / "demo.json") as file:
        return cache.load("demo", _from_file, [file])


def load(
    *,
    name: str,
    path: str | None,
    hub: str | None,
    subset: str | None,
    split: str,
    revision: str | None,
) -> Dataset:
    if path is not None and hub is None:
        return cache.load(name, _from_file, [files.existing(path)])
    if hub is not None and path is None:
        with exported(hub, subset, split, revision) as file:
            return cache.load(name, _from_file, [file])
    raise InputError("Your own data needs one of path (a local file) and hub (a hub data set).")


def _from_file(file: Path) -> Iterator[cache.Conversation]:
    for number, (given, names) in enumerate(_entries(file), 1):
        yield _conversation(given, number, names, str(file))


def _entries(file: Path) -> Iterator[tuple[Any, dict[str, str]]]:
    """Each conversation with the names of categories, from a collection, a list or JSON Lines."""
    for value in files.documents(file):
        if isinstance(value, dict) and "conversations" in value:
            collection = files.checked(_Collection, value, str(file))
            yield from ((given, collection.categories) for given in collection.conversations)
        else:
            yield from ((given, {}) for given in (value if isinstance(value, list) else [value]))


def _conversation(
    given: Any, number: int, names: dict[str, str], source: str
) -> cache.Conversation:
    conversation = files.checked(_Conversation, _stated(given), f"{source}: conversation {number}")
    id = conversation.id or f"c{number}"
    where = f"{source}: conversation {id!r}"
    notes: Counter[str] = Counter()
    messages = _messages(conversation.messages, where, notes)
    ids = _unique([message["id"] for message in messages], f"{where}: two messages")
    questions = []
    for position, each in enumerate(conversation.questions, 1):
        asked = files.checked(_Question, _stated(each), f"{where}: question {position}")
        notes["questions without evidence"] += not asked.evidence
        notes["evidence ids unusable"] += len(set(asked.evidence) - ids)
        questions.append(
            Question(
                id=asked.id or f"{id}/{position}",
                query=Query(asked.question, asked.time, asked.speaker),
                gold=asked.answer,
                category=asked.category,
                evidence=tuple(each for each in dict.fromkeys(asked.evidence) if each in ids),
                rule=asked.rule,
            )
        )
    _unique([question.id for question in questions], f"{where}: two questions")
    used = [str(question.category) for question in questions]
    categories = {category: names.get(category, category) for category in used}
    return cache.Conversation(id, messages, questions, categories, notes)


def _messages(given: list[Any], where: str, notes: Counter[str]) -> list[dict[str, Any]]:
    given = [{"content": each} if isinstance(each, str) else _stated(each) for each in given]
    try:
        parsed = parse_messages(given, None)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    messages: list[dict[str, Any]] = []
    for position, (stated, message) in enumerate(zip(given, parsed, strict=True), 1):
        fields = {key: getattr(message, key) for key in stated if stated[key] != ""}
        time = messages[-1]["time"] if messages else UNDATED
        filled = {"id": f"m{position}", "session": "main", "time": time}
        notes.update(_FILLED[key] for key in filled if key not in fields)
        messages.append(filled | fields | {"content": message.content})
    return messages


def _stated(given: Any) -> Any:
    """Without nulls, which a table puts wherever one record lacks a key that another has."""
    if not isinstance(given, dict):
        return given
    return {key: value for key, value in given.items() if value is not None}


def _unique(ids: list[str], what: str) -> set[str]:
    [(id, count)] = Counter(ids).most_common(1)
    if count > 1:
        raise InputError(f"{what} have the id {id!r}.")
    return set(ids)
