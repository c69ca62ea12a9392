"""One job: every system of a run on one conversation."""

import random
from collections import defaultdict
from dataclasses import asdict, replace
from functools import cache
from typing import Any

from xmem.bench.config import Config, make_system
from xmem.bench.folder import BUILDS, RECORDS, Row, RunFolder, redacted
from xmem.bench.metered import Cost, Models
from xmem.bench.metrics.answers import answer_scores
from xmem.bench.metrics.density import density_scores
from xmem.bench.metrics.evidence import DEPTH, context_recall, ranking_recall
from xmem.bench.systems import Foreign, Informed, Retrieved, System
from xmem.bench.systems.blocks import Block, prompt_for
from xmem.data.benchmark import Dataset, Question
from xmem.errors import LoadError
from xmem.inputs import parse_messages
from xmem.progress import track
from xmem.retrieval.query import asker
from xmem.text import one_line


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


class Job:
    def __init__(
        self, config: Config, dataset: Dataset, models: Models, folder: RunFolder, conversation: str
    ) -> None:
        self._config, self._models, self._folder = config, models, folder
        self._conversation = conversation
        self._questions = sample(dataset, config.limit, config.seed)[conversation]
        whole = dataset.messages(conversation)
        self._given = whole[: round(len(whole) * config.history)]
        self._messages = {message.id: message for message in parse_messages(self._given, None)}
        if config.history < 1:
            known = self._messages.keys()
            self._questions = [
                q for q in self._questions if q.evidence and set(q.evidence) <= known
            ]
        # The engine takes a sole user for "I", so every system is told the same.
        speakers = {(each.speaker, each.role) for each in self._messages.values()}
        self._questions = [
            replace(q, query=replace(q.query, speaker=asker(speakers, q.query.speaker)))
            for q in self._questions
        ]
        self._tokens_of = cache(
            lambda key: models.reader.count_tokens(Block.of([self._messages[key]]).line)
        )

    def run(self) -> None:
        """Do what the folder doesn't have yet."""
        done = {(row["system"], row["question_id"]) for row in self._own(RECORDS)}
        built = {row["system"] for row in self._own(BUILDS)}
        for name in self._config.systems:
            waiting = [question for question in self._questions if (name, question.id) not in done]
            if waiting or name not in built:
                self._run_system(name, waiting, name in built)

    def _own(self, file: str) -> list[Row]:
        return [row for row in self._folder.read(file) if row["conversation"] == self._conversation]

    def _run_system(self, name: str, questions: list[Question], is_built: bool) -> None:
        system = make_system(self._config, name, self._models)
        with self._models.meter.measuring() as cost:
            _, failure = _attempt(system.remember, [dict(message) for message in self._given])
        for question in track(questions, f"{name} on {self._conversation}"):
            self._folder.append(RECORDS, self._record(name, system, question, failure))
        if not is_built and not failure:
            facts = system.describe() if hasattr(system, "describe") else {}
            row = {"system": name, "conversation": self._conversation, **asdict(cost)}
            self._folder.append(
                BUILDS, row | {"memory": facts, "models": redacted(self._models.identities())}
            )
        if hasattr(system, "close"):
            system.close()

    def _record(
        self, name: str, system: System | Informed, question: Question, failure: str | None
    ) -> Row:
        """A failed question is scored as an empty answer from an empty context."""
        found = ranking = None
        with self._models.meter.measuring() as cost:
            if not failure:
                found, failure = _attempt(self._answer, system, question)
        if hasattr(system, "rank") and question.evidence:
            if not failure:
                ranking, failure = _attempt(self._rank, system, question)
            ranking = ranking or {}
        found = Retrieved("") if failure or found is None else found
        reader_tokens = cost.tokens.get(self._models.reader.name, 0)
        is_foreign = isinstance(found, Foreign) or (failure and not cost.reader_calls)
        return {
            "system": name,
            "conversation": self._conversation,
            "question_id": question.id,
            "question": question.query.text,
            "category": question.category,
            "gold": question.gold,
            "prediction": None if self._config.retrieval_only else found.answer or "",
            "context": found.context,
            "total_tokens": getattr(found, "total_tokens", None) if is_foreign else reader_tokens,
            "seconds": getattr(found, "seconds", None) if is_foreign else cost.seconds,
            "tokens_by_model": cost.tokens,
            "dropped": found.dropped,
            "error": failure,
            "scores": self._scores(question, found, ranking, cost),
            "trace": [asdict(decision) for decision in found.trace],
        }

    def _answer(self, system: System | Informed, question: Question) -> Retrieved:
        if isinstance(system, Informed):
            found = system.look_up(self._conversation, question)
        else:
            found = system.retrieve(question.query)
        if found.answer is not None or self._config.retrieval_only:
            return found
        reply = self._models.reader.generate(prompt_for(question.query).around(found.context))
        return replace(found, answer=reply.text)

    def _rank(self, system: Any, question: Question) -> dict[str, int]:
        return {key: self._tokens_of(key) for key in system.rank(question.query, DEPTH)}

    def _scores(
        self, question: Question, found: Retrieved, ranking: dict[str, int] | None, cost: Cost
    ) -> dict[str, float]:
        scores: dict[str, float] = {}
        count_tokens, answer = self._models.reader.count_tokens, found.answer or ""
        if not self._config.retrieval_only:
            scores |= answer_scores(answer, question.gold, question.rule)
            scores["answer_words"] = len(answer.split())
        if isinstance(found, Foreign) and not found.context:
            return scores  # what its reader saw is unknown, which is not the same as nothing
        scores["context_tokens"] = count_tokens(found.context)
        if not isinstance(found, Foreign):
            scores["probe_tokens"] = sum(decision.tokens for decision in found.trace)
            scores["reader_calls"] = cost.reader_calls
        if question.rule != "abstain":
            scores |= density_scores(found.context, question.gold, count_tokens)
        if question.evidence:
            scores |= context_recall(
                question.evidence, found.context, found.sources, self._messages
            )
        if ranking is not None:
            scores |= ranking_recall(question.evidence, ranking, self._messages)
        return scores


def _attempt(call: Any, *arguments: Any) -> tuple[Any, str | None]:
    """The result, or what went wrong. A model that can't load would fail every question."""
    try:
        return call(*arguments), None
    except LoadError:
        raise
    except Exception as error:
        return None, f"{type(error).__name__}: {one_line(str(error))}"
