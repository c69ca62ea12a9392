"""The user's own conversations and questions, and the bundled demo, which has the same shape."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from importlib import resources
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from xmem.chats import Chat, read_chat, read_listed
from xmem.data import cache, files
from xmem.data.benchmark import Dataset, Query, Question, Rule
from xmem.data.files import exported
from xmem.errors import InputError
from xmem.inputs import MAX_QUERY_CHARS, Name, Time
from xmem.times import DateOrder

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

    @model_validator(mode="after")
    def _pattern_compiles(self) -> Self:
        if self.rule == "pattern":
            try:
                re.compile(self.answer)
            except re.error as error:
                raise ValueError(f"the answer is no regular expression: {error}") from None
        return self


class _ChatFile(_Shape):
    path: str
    encoding: str = "utf-8"
    date_order: DateOrder | None = None
    timezone: str | None = None
    speakers: list[str] = []


class _Conversation(_Shape):
    id: Name | None = None
    messages: Annotated[list[Any], Field(min_length=1)] | None = None
    file: _ChatFile | None = None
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
        file = files.existing(path)
        named = [each.file for each, _ in _conversations(file) if each.file]
        chats = [files.existing(file.parent / Path(each.path).expanduser()) for each in named]
        return cache.load(name, _from_file, [file, *chats])
    if hub is not None and path is None:
        with exported(hub, subset, split, revision) as file:
            return cache.load(name, _from_file, [file])
    raise InputError("Your own data needs one of path (a local file) and hub (a hub data set).")


def _from_file(file: Path, *chats: Path) -> Iterator[cache.Conversation]:
    """`chats` are the files that the conversations name, in order. Only a local file may."""
    paths = iter(chats)
    for number, (conversation, names) in enumerate(_conversations(file), 1):
        id = conversation.id or f"c{number}"
        where = f"{file}: conversation {id!r}"
        if conversation.messages and not conversation.file:
            chat = read_listed(conversation.messages, where)
        elif conversation.file and not conversation.messages and chats:
            chat = read_chat(next(paths), **conversation.file.model_dump(exclude={"path"}))
        else:
            raise InputError(f"{where} needs either messages or, in local data, a file.")
        yield converted(id, chat, conversation.questions, names, where)


def _conversations(file: Path) -> Iterator[tuple[_Conversation, dict[str, str]]]:
    for number, (given, names) in enumerate(_entries(file), 1):
        yield files.checked(_Conversation, _stated(given), f"{file}: conversation {number}"), names


def _entries(file: Path) -> Iterator[tuple[Any, dict[str, str]]]:
    """Each conversation with the names of categories, from a collection, a list or JSON Lines."""
    for value in files.documents(file):
        if isinstance(value, dict) and "conversations" in value:
            collection = files.checked(_Collection, value, str(file))
            yield from ((given, collection.categories) for given in collection.conversations)
        else:
            yield from ((given, {}) for given in (value if isinstance(value, list) else [value]))


def converted(
    id: str, chat: Chat, given: list[Any], names: dict[str, str], where: str
) -> cache.Conversation:
    """`given` are its questions as a file of one's own has them, and `names` their categories'."""
    notes = Counter({f"skipped: {kind}": count for kind, count in chat.skipped.items()})
    messages = _messages(chat, notes)
    ids = _unique([message["id"] for message in messages], f"{where}: two messages")
    questions = []
    for position, each in enumerate(given, 1):
        asked = files.checked(_Question, _stated(each), f"{where}: question {position}")
        notes["questions without evidence"] += not asked.evidence and asked.rule != "abstain"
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


def _messages(chat: Chat, notes: Counter[str]) -> list[dict[str, Any]]:
    messages: list[dict[str, Any]] = []
    for number, conversation in enumerate(chat.conversations, 1):
        for fields in conversation:
            filled = {
                "id": f"m{len(messages) + 1}",
                "session": "main" if number == 1 else f"main-{number}",
                "time": messages[-1]["time"] if messages else UNDATED,
            }
            notes.update(_FILLED[key] for key in filled if key not in fields)
            messages.append(filled | fields)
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
