"""One job: every system of a run on one conversation."""

import os
import random
import traceback
from collections import defaultdict
from dataclasses import asdict, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from xmem.bench.config import Config
from xmem.bench.declining import checked
from xmem.bench.folder import BUILDS, COSTS, RECORDS, Row, RunFolder, redacted
from xmem.bench.metered import Cost
from xmem.bench.metrics import BUILT_IN
from xmem.bench.metrics.base import Result, scored
from xmem.bench.metrics.evidence import DEPTH
from xmem.bench.metrics.judge import judged
from xmem.bench.metrics.themes import NEED_TOPICS, theme_scores
from xmem.bench.roles import Roles
from xmem.bench.specs import targets
from xmem.bench.systems import External, Oracle, Retrieved, System
from xmem.bench.systems.blocks import Block, prompt_for
from xmem.data.benchmark import Dataset, Question
from xmem.errors import InputError, LoadError, XmemError
from xmem.fingerprint import LIBRARIES, PACKAGE, in_use
from xmem.inputs import parse_messages
from xmem.progress import track
from xmem.retrieval.prompt import trimmed
from xmem.text import one_line
from xmem.tree.message_log import only_user


def sample(dataset: Dataset, limit: int | None, seed: int) -> dict[str, list[Question]]:
    """A draw in proportion from each conversation and category. A smaller one lies in a larger."""
    strata = defaultdict(list)
    for conversation, questions in dataset.questions.items():
        for question in questions:
            strata[conversation, str(question.category)].append((conversation, question.id))
    place, draw = {}, random.Random(seed)
    for members in strata.values():
        offset = draw.random()
        for rank, member in enumerate(draw.sample(members, len(members))):
            place[member] = (rank + offset) / len(members)
    chosen = set(sorted(place, key=place.__getitem__)[:limit])
    kept = {c: [q for q in qs if (c, q.id) in chosen] for c, qs in dataset.questions.items()}
    return {conversation: questions for conversation, questions in kept.items() if questions}


def check_answered(records: list[Row], folder: RunFolder) -> None:
    """A system that fails on every question is broken, and its score of 0 is no result."""
    for name in dict.fromkeys(row["system"] for row in records):
        errors = [row["error"] for row in records if row["system"] == name]
        if all(errors):
            raise XmemError(f"{name} failed on every question in {folder.path}: {errors[0]}")


class Job:
    """`questions` are by default the conversation's share of the run's sample."""

    def __init__(
        self,
        config: Config,
        dataset: Dataset,
        roles: Roles,
        folder: RunFolder,
        conversation: str,
        questions: list[Question] | None = None,
    ) -> None:
        self._config, self._roles, self._folder = config, roles, folder
        self._conversation = conversation
        self._topics = dataset.topics.get(conversation)
        if self._topics is None and BUILT_IN.get(config.metric) in NEED_TOPICS:
            raise InputError(
                f"{config.metric} needs topics, and {dataset.name} has none. Use "
                "dataset=longmemeval_topics, or metric=themes_of_one."
            )
        self._metrics = [*BUILT_IN.values(), *config.own_metrics.values()]
        if questions is None:
            questions = sample(dataset, config.limit, config.seed)[conversation]
        self._questions = questions
        whole = dataset.messages(conversation)
        self._given = whole[: round(len(whole) * config.history)]
        self._messages = {message.id: message for message in parse_messages(self._given, None)}
        if config.history < 1:
            known = self._messages.keys()
            self._questions = [
                q for q in self._questions if q.evidence and set(q.evidence) <= known
            ]
        # The engine takes a sole user for "I", so every system is told the same.
        user = only_user((each.speaker, each.role) for each in self._messages.values())
        self._questions = [
            replace(q, query=replace(q.query, speaker=q.query.speaker or user))
            for q in self._questions
        ]
        self._tokens_of = cache(
            lambda key: roles.reader.count_tokens(Block.of([self._messages[key]]).line)
        )

    def run(self) -> None:
        """Do what the folder doesn't have yet."""
        done = {(row["system"], row["question_id"]) for row in self._own(RECORDS)}
        built = {row["system"] for row in self._own(BUILDS)}
        own_code = targets("config", self._config.in_use())
        for name in self._config.systems:
            waiting = [question for question in self._questions if (name, question.id) not in done]
            if waiting or name not in built:
                with in_use(own_code):
                    self._run_system(name, waiting, name in built)

    def _own(self, file: str) -> list[Row]:
        return [row for row in self._folder.read(file) if row["conversation"] == self._conversation]

    def _run_system(self, name: str, questions: list[Question], is_built: bool) -> None:
        system = self._roles.system(name)
        with self._roles.meter.measuring() as cost:
            _, failure = _attempt(system.remember, [dict(message) for message in self._given])
        each: Any = self._roles.batcher.map if getattr(system, "batches", False) else map
        asked = track(questions, f"{name} on {self._conversation}")
        for record in each(partial(self._record, name, system, failure=failure), asked):
            self._folder.append(RECORDS, record)
        if not is_built and not failure:
            facts = system.describe() if hasattr(system, "describe") else {}
            row = {"system": name, "conversation": self._conversation, **asdict(cost)}
            self._folder.append(
                BUILDS, row | {"memory": facts, "models": redacted(self._roles.identities())}
            )
        if hasattr(system, "close"):
            system.close()

    def _record(
        self, name: str, system: System | Oracle, question: Question, failure: str | None
    ) -> Row:
        """A failed question is scored as an empty answer from an empty context."""
        found = ranking = None
        with self._roles.meter.measuring() as cost:
            if not failure:
                found, failure = _attempt(self._answer, system, question)
        if hasattr(system, "rank") and question.evidence:
            if not failure:
                ranking, failure = _attempt(self._rank, system, question)
            ranking = ranking or {}
        themes = None
        if callable(getattr(system, "groups", None)) and question is self._questions[0]:
            if not failure:
                themes, failure = _attempt(self._theme_scores, system)
            themes = themes or theme_scores([], self._topics)
        found = Retrieved("") if failure or found is None else found
        is_external = isinstance(found, External) or (failure and not cost.reader_calls)
        record = {
            "system": name,
            "conversation": self._conversation,
            "question_id": question.id,
            "question": question.query.text,
            "category": question.category,
            "gold": question.gold,
            "prediction": None if self._config.retrieval_only else found.answer or "",
            "context": found.context,
            "total_tokens": getattr(found, "total_tokens", None)
            if is_external
            else cost.reader_tokens,
            "seconds": getattr(found, "seconds", None) if is_external else cost.seconds,
            "tokens_by_model": cost.tokens,
            "dropped": found.dropped,
            "cut": found.cut,
            "error": failure,
            "rule": question.rule,
            "evidence": list(question.evidence),
            "sources": list(dict.fromkeys(found.sources)),
            "ranking": ranking,
            "scores": _measured(found, cost) | (themes or {}),
            "trace": [asdict(decision) for decision in found.trace],
        }
        if self._roles.judge:  # one that can't be reached stops the run: no system has failed
            record["judge"] = asdict(judged(self._roles.judge, question, found.answer or ""))
        result = Result(record, self._roles.reader.count_tokens, lambda: (question, self._messages))
        scores = scored(result, self._metrics)
        return record | {"scores": {name: scores[name] for name in scores if name not in COSTS}}

    def _answer(self, system: System | Oracle, question: Question) -> Retrieved:
        if isinstance(system, Oracle):
            found = system.look_up(self._conversation, question)
        else:
            found = system.retrieve(question.query)
        if self._config.retrieval_only:
            return found
        prompt, reader = prompt_for(question.query, self._roles.answer_prompt), self._roles.reader
        if found.answer is None:
            reply = reader.generate(prompt.around(found.context))
            found = replace(found, answer=trimmed(reply.text), cut=reply.cut)
        return checked(found, prompt, reader) if self._config.decline else found

    def _rank(self, system: Any, question: Question) -> dict[str, int]:
        return {key: self._tokens_of(key) for key in system.rank(question.query, DEPTH)}

    def _theme_scores(self, system: Any) -> dict[str, float]:
        return theme_scores(system.groups(), self._topics)


def _measured(found: Retrieved, cost: Cost) -> Row:
    """The scores that only the run itself can know."""
    own = {} if found.confidence is None else {"confidence": found.confidence}
    if isinstance(found, External):
        return own
    return own | {"reader_calls": cost.reader_calls, "cached_tokens": cost.cached_tokens}


def _attempt(call: Any, *arguments: Any) -> tuple[Any, str | None]:
    """The result, or what went wrong. A model that can't load would fail every question."""
    try:
        return call(*arguments), None
    except Exception as error:
        if isinstance(error, LoadError) or os.environ.get("XMEM_DEBUG"):
            raise
        return None, f"{type(error).__name__}: {one_line(str(error))}{_in_own_code(error)}"


def _in_own_code(error: Exception) -> str:
    """The last line that ran outside xmem and the installed libraries."""
    installed = (*LIBRARIES, str(PACKAGE))
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        path = Path(frame.filename)
        if path.suffix == ".py" and not any(map(path.is_relative_to, installed)):
            return f" ({path.name}, line {frame.lineno})"
    return ""
