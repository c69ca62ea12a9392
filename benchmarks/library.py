"""Measurements of xmem through the library, with default settings and models."""

import gc
import resource
import shutil
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil
from timing import Samples, each, inside, once
from workload import ACTOR, ASKED, HITS, Message, Workload

import xmem
from xmem.hierarchy import pipeline
from xmem.models.classifier import Utterance, built_in_classifier
from xmem.models.embedder import SentenceEmbedder
from xmem.models.entailment import CrossEncoderEntailment
from xmem.storage.schema import TABLES
from xmem.tree import vectors

STORE, FILE = "xmem", "memory.db"
_MB = 1e6


def warm_embedder() -> SentenceEmbedder:
    embedder = SentenceEmbedder()
    embedder.embed(["Is it loaded?"], "query")
    return embedder


def warm_models() -> dict[str, object]:
    """The models that a write may call at any time, so that no loop pays for loading one."""
    entailment = CrossEncoderEntailment()
    entailment.read([("It is loaded.", "It is ready.")])
    built_in_classifier()([Utterance("It is loaded.")])
    return {"embedder": warm_embedder(), "entailment": entailment}


@contextmanager
def opened(folder: Path, **models: object) -> Iterator[xmem.Memory]:
    with xmem.open(folder / FILE, **models) as vault:
        yield vault.memory(ACTOR)


def build(work: Workload) -> Samples:
    models, stored = warm_models(), work.stored
    with xmem.open(":memory:", **models) as vault:
        vault.memory(ACTOR).add(list(work.later())[:100])
    shutil.rmtree(work.folder, ignore_errors=True)  # what an interrupted build left
    (work.folder / STORE).mkdir(parents=True)
    with opened(work.folder / STORE, **models) as memory:
        with inside(pipeline, "attach", "balance", "record_growth") as upkeep:
            seconds = once(memory.add, stored)
        if not upkeep:
            raise RuntimeError("The build called none of the functions that count as theme upkeep.")
        peak, semantics = _peak_mb(), memory.page("semantic", limit=0, history=True).total
    return {
        "build": [seconds],
        "bulk add, per message": [seconds / work.size],
        "theme upkeep": [sum(upkeep)],
        "semantics, count": [semantics],
        "build's peak with models, MB": [peak],
        "file, MB": [(work.folder / STORE / FILE).stat().st_size / _MB],
    }


def message_vectors(work: Workload) -> np.ndarray:
    """Each message is one passage."""
    with opened(work.folder / STORE) as memory, memory._spaces.own.reading() as tree:
        keys = [tree.log.passages_of[tree.log.key_of[each["id"]]][0] for each in work.stored]
        return tree.log.vectors.vectors(keys)


def search(work: Workload) -> Samples:
    with opened(work.folder / STORE) as memory:
        ungated = partial(memory.recall, gate=False)
        return {
            "search": each(partial(memory.search, k=HITS), work.questions, least=100),
            "recall, no gate": each(ungated, work.other_questions, least=20, box=2),
        }


def approximate(work: Workload) -> Samples:
    """How often a message that answers is among the hits, with and without an approximate index."""
    answers, questions = work.answers, [*work.questions, *work.other_questions]
    with opened(work.folder / STORE) as memory:

        def hits(question: str) -> set[str]:
            return {item.id for item in memory.search(question, k=HITS)}

        def recall(found: list[set[str]]) -> list[float]:
            pairs = zip(questions, found, strict=True)
            return [100 * np.mean([not ids.isdisjoint(answers[asked]) for asked, ids in pairs])]

        with patch.object(vectors, "APPROXIMATE_FROM", sys.maxsize):
            exact = list(map(hits, questions))
        building = max(each(hits, questions[:40], least=40))
        near = list(map(hits, questions))
    shared = np.mean([len(ours & theirs) for ours, theirs in zip(near, exact, strict=True)])
    return {
        "recall in the top 20, %": recall(near),
        "the same with exact search, %": recall(exact),
        "hits that exact search gives too, %": [100 * shared / HITS],
        "the search that builds the approximate index": [building],
    }


def drop(work: Workload) -> Samples:
    """Of scopes with ten messages, beside the one large space."""
    said, found = work.stored[:10], {"end_session": [], "drop": []}
    with work.scratch(STORE) as folder, xmem.open(folder / FILE, **warm_models()) as vault:
        for _ in range(7):
            vault.memory(ACTOR, session="scratch").add(said)
            found["end_session"].append(once(vault.end_session, ACTOR, "scratch"))
            vault.memory("guest").add(said)
            found["drop"].append(once(vault.drop, "guest"))
    return found


def plain_read(work: Workload) -> Samples:
    """With the collector off, as it is while xmem loads a space."""
    gc.disable()
    with closing(sqlite3.connect(work.folder / STORE / FILE)) as db:
        queries = [f"SELECT * FROM {table.name}" for table in TABLES.values()]
        return {"read all rows": [once(lambda: [db.execute(each).fetchall() for each in queries])]}


def ask(work: Workload) -> Samples:
    with opened(work.folder / STORE) as memory:
        return {
            "ask": each(memory.ask, work.questions, least=ASKED, box=0),
            "recall, gated": each(memory.recall, work.other_questions, least=10),
        }


def write(work: Workload) -> Samples:
    """In the loop an agent stores a turn, and recalls for it without the gate, as mem0 would."""
    later, stored = work.later(), work.stored
    victims = [stored[at]["id"] for at in work.victims()]
    with work.scratch(STORE) as folder, opened(folder, **warm_models()) as memory:

        def turn(message: Message) -> None:
            memory.add(message)
            memory.recall(message["content"], gate=False)

        return {
            "single add": each(memory.add, [next(later) for _ in range(300)], least=50),
            "add, then recall": each(turn, later, least=40),
            "forget": each(memory.forget, victims, least=3),
        }


def review(work: Workload) -> Samples:
    with opened(work.folder / STORE, **warm_models()) as memory:
        memory.search(work.questions[0])
        return {"review": each(lambda _: memory.review(), range(5), least=1, warm_up=False)}


def load_embedder(work: Workload) -> Samples:
    return {"load the embedder": [once(warm_embedder)]}


def open_cold(work: Workload) -> Samples:
    """All that a new process does between `import xmem` and its first hits."""
    return {"open and search, embedder's load included": [_first_search(work)[0]]}


def open_warm(work: Workload) -> Samples:
    embedder = warm_embedder()
    seconds, before, after = _first_search(work, embedder=embedder)
    return {
        "open and search": [seconds],
        "resident beyond the models, MB": [after - before],
        "peak beyond the models, MB": [_peak_mb() - before],
    }


def _first_search(work: Workload, **models: object) -> tuple[float, float, float]:
    """Its time, and the resident memory before and after."""
    path, question = work.folder / STORE / FILE, work.questions[0]
    before, kept = _resident_mb(), []

    def first() -> None:
        kept.append(xmem.open(path, **models))
        kept[0].memory(ACTOR).search(question, k=HITS)

    seconds, after = once(first), _resident_mb()
    kept[0].close()
    return seconds, before, after


def _resident_mb() -> float:
    return psutil.Process().memory_info().rss / _MB


def _peak_mb() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / _MB
