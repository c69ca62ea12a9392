"""Measurements of xmem through the library, with default settings and models."""

import resource
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from timing import Samples, each, inside, once
from workload import ACTOR, ASKED, HITS, Message, Workload

import xmem
from xmem.hierarchy import pipeline
from xmem.models.classifier import Utterance, built_in_classifier
from xmem.models.embedder import SentenceEmbedder
from xmem.models.entailment import CrossEncoderEntailment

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
        peak, semantics = _peak_mb(), len(memory.semantics(history=True))
    return {
        "build": [seconds],
        "bulk add, per message": [seconds / work.size],
        "theme upkeep": [sum(upkeep)],
        "semantics, count": [semantics],
        "build's peak with models, MB": [peak],
        "file, MB": [(work.folder / STORE / FILE).stat().st_size / _MB],
    }


def vectors_and_semantics(work: Workload) -> tuple[np.ndarray, list[str]]:
    """The vector of each message, which is one passage, and the text of each semantic."""
    with opened(work.folder / STORE) as memory:
        texts = [item.text for item in memory.semantics(history=True)]
        with memory._spaces.own.reading() as tree:
            keys = [tree.log.passages_of[tree.log.key_of[each["id"]]][0] for each in work.stored]
            return np.array(tree.log.vectors.vectors(keys), np.float32), texts


def search(work: Workload) -> Samples:
    with opened(work.folder / STORE) as memory:
        ungated = partial(memory.recall, gate=False)
        return {
            "search": each(partial(memory.search, k=HITS), work.questions, least=30),
            "recall, no gate": each(ungated, work.other_questions, least=20, box=2),
        }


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
