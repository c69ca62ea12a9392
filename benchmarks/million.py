"""Grow one space to a million messages with cheap models, and show what grows with it."""

import argparse
import resource
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import chat
import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer
from timing import each, once

import xmem
from xmem.inputs import MAX_BATCH
from xmem.models.classifier import Clause, Utterance

_DOUBLINGS = 4
_SINGLES = 20


class BagOfWords:
    name = "bag of words"

    def __init__(self) -> None:
        self._words = HashingVectorizer(n_features=2**14, dtype=np.float32)
        self._axes = np.random.default_rng(0).normal(size=(2**14, 64)).astype(np.float32)

    def embed(self, texts: Sequence[str], kind: str) -> np.ndarray:
        return self._words.transform(texts) @ self._axes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1_000_000, help="in messages")
    parser.add_argument("--facts", type=int, default=10, help="one message in so many is a fact")
    options = parser.parse_args()

    def classifier(said: Sequence[Utterance]) -> list[list[Clause]]:
        sizes = (len(each.text) for each in said)
        return [[] if size % options.facts else [Clause(0, size, {"fact": 1.0})] for size in sizes]

    settings = {"curation": {"supersede": False, "consolidate": False}}
    parts = {"embedder": BagOfWords(), "classifier": classifier, "settings": settings}
    messages, questions = chat.messages(options.size), chat.questions(10_000, 60)
    print("| Messages | Bulk `add`, each | One `add` | `search` | `forget` | Open | Peak RAM |")
    print("|---" * 7 + "|")
    done = 0
    with TemporaryDirectory() as scratch:
        for size in (options.size >> halved for halved in range(_DOUBLINGS, -1, -1)):
            new, single = messages[done : size - _SINGLES], messages[size - _SINGLES : size]
            with xmem.open(path := Path(scratch, "memory.db"), **parts) as vault:
                memory, starts = vault.memory("ana"), range(0, len(new), MAX_BATCH)
                bulk = sum(once(memory.add, new[at : at + MAX_BATCH]) for at in starts) / len(new)
                times = [
                    bulk,
                    median(each(memory.add, single, least=_SINGLES)),
                    median(each(memory.search, questions, least=len(questions))),
                    median(each(memory.forget, [each["id"] for each in new[:4]], least=3)),
                ]
            with xmem.open(path, **parts) as vault:
                times.append(once(vault.memory("ana").search, questions[0]))
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
            cells = [f"{size:,}", *(f"{time * 1000:,.2f} ms" for time in times), f"{peak:.1f} GB"]
            print(f"| {' | '.join(cells)} |", flush=True)
            done = size


if __name__ == "__main__":
    main()
