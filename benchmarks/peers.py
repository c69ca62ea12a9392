"""Measurements of the peers: mem0, the floor, and flat RAG.

Their stores are filled with the vectors in xmem's vault, as embedding 100,000 messages again for
each would take hours. What is timed is their own work, on a store of the full size.
"""

import hashlib
import logging
import os
import shutil
import socket
import uuid
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import library
import numpy as np
from tables import INT8
from timing import Samples, each, inside, once
from workload import ACTOR, ASKED, HITS, Message, Workload

from xmem.models.embedder import DEFAULT_EMBEDDER
from xmem.models.reader import DEFAULT_READER, Seq2SeqReader

STORE = "peers"
_MEM0_STORES = {"qdrant": {}, "faiss": {"distance_strategy": "cosine"}}
_DIMENSIONS = 384
_SAMPLE = 200
_BULK_SECONDS = 3
_FILL_BATCH = 5000


def fill(work: Workload) -> Samples:
    vectors = library.message_vectors(work)
    folder, stored = work.folder / STORE, work.stored
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    np.save(folder / "vectors.npy", vectors)
    for name in _MEM0_STORES:
        with _mem0(name, folder / name) as (memory, _):
            store = memory.vector_store
            if name == "qdrant":  # it commits each point, which a fill needn't wait for
                database = store.client._client.collections[store.collection_name].storage.storage
                database.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY")
            for start in range(0, work.size, _FILL_BATCH):
                rows = range(start, min(start + _FILL_BATCH, work.size))
                payloads = [_payload(stored[row]) for row in rows]
                store.insert(vectors[rows].tolist(), payloads, list(map(_mem0_id, rows)))
    return {}


def _mem0_id(row: int) -> str:
    return str(uuid.UUID(int=row, version=4))


def _payload(message: Message) -> dict[str, str]:
    """As `Memory._create_memory` of mem0 2.2 writes it, without spaCy."""
    text, now = message["content"], datetime.now(UTC).isoformat()
    return {
        "user_id": ACTOR,
        "role": "user",
        "actor_id": message["name"],
        "data": text,
        "hash": hashlib.md5(text.encode()).hexdigest(),
        "created_at": now,
        "updated_at": now,
        "text_lemmatized": text,
    }


@contextmanager
def _mem0(store: str, folder: Path) -> Iterator[tuple[Any, float]]:
    """mem0 with its own embedder, and the time that its store took to open."""
    os.environ |= {"MEM0_TELEMETRY": "False", "MEM0_DIR": str(folder.parent / "mem0")}
    with patch.object(socket.socket, "connect", side_effect=OSError("offline")) as connect:
        logging.getLogger("mem0").setLevel(logging.ERROR)  # it warns of each extra that it lacks
        warnings.filterwarnings("ignore", category=FutureWarning, module="mem0")
        from mem0 import Memory
        from mem0.utils.factory import VectorStoreFactory

        place = {"path": str(folder / "vectors"), "embedding_model_dims": _DIMENSIONS}
        config = {
            # With extraction off it never calls an LLM, but it can't be made without a key.
            "llm": {"provider": "openai", "config": {"api_key": "unused"}},
            "embedder": {"provider": "huggingface", "config": {"model": DEFAULT_EMBEDDER}},
            "vector_store": {"provider": store, "config": place | _MEM0_STORES[store]},
            "history_db_path": ":memory:",  # quicker than its default, a file
        }
        with inside(VectorStoreFactory, "create") as opening:
            memory = Memory.from_config(config)
        memory.embedding_model.embed("Is it loaded?")
        yield memory, sum(opening)
        memory.close()
        if store == "qdrant":
            memory.vector_store.client.close()
    connect.assert_not_called()


def _in_both_precisions(measure: Callable[[bool], Samples]) -> Samples:
    """A peer's figures with its own embedder, and then with xmem's."""
    return measure(False) | {name + INT8: times for name, times in measure(True).items()}


def mem0(store: str, work: Workload) -> Samples:
    later, embedder = work.later(), library.warm_embedder()
    with work.scratch(f"{STORE}/{store}") as folder, _mem0(store, folder) as (memory, opening):

        def search(query: str) -> None:
            hits = memory.search(query, top_k=HITS, filters={"user_id": ACTOR})["results"]
            if len(hits) != HITS:
                raise RuntimeError(f"mem0 found {len(hits)} messages, so it didn't do the work.")

        def add(*messages: Message) -> None:
            said = [{"role": "user", "name": m["name"], "content": m["content"]} for m in messages]
            memory.add(said, user_id=ACTOR, infer=False)

        def turn(message: Message) -> None:
            add(message)
            search(message["content"])

        def in_int8(text: str, action: str) -> list[float]:
            return embedder.embed([text], "query" if action == "search" else "passage")[0].tolist()

        def measure(is_int8: bool) -> Samples:
            if is_int8:
                memory.embedding_model.embed = in_int8
            found = {
                "search": each(search, work.questions, least=4, box=2),
                "single add": each(add, islice(later, _SAMPLE), least=2, box=1),
            }
            count = min(max(round(_BULK_SECONDS / median(found["single add"])), 2), _SAMPLE)
            return found | {
                "bulk add, per message": [once(add, *islice(later, count)) / count],
                "add, then recall": each(turn, islice(later, 100), least=2, box=1),
            }

        return {
            "open and search": [opening + once(search, work.other_questions[0])],
            **_in_both_precisions(measure),
            "forget": each(memory.delete, map(_mem0_id, work.victims()), least=2, box=1),
        }


def _plain_embedder() -> Any:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(DEFAULT_EMBEDDER)
    model.encode("query: Is it loaded?")
    return model


def floor(work: Workload) -> Samples:
    """A bare embedder, a flat FAISS index and bm25s, fused by reciprocal rank."""
    import bm25s
    import faiss
    import Stemmer

    model, ours = _plain_embedder(), library.warm_embedder()
    stemmer = Stemmer.Stemmer("english")
    tokenize = partial(bm25s.tokenize, stemmer=stemmer, show_progress=False)
    texts = [message["content"] for message in work.stored]
    vectors = np.load(work.folder / STORE / "vectors.npy")
    dense, words = faiss.IndexFlatIP(_DIMENSIONS), bm25s.BM25()

    def index() -> None:
        dense.add(vectors)
        words.index(tokenize(texts), show_progress=False)

    def plain(texts: list[str], kind: str) -> np.ndarray:
        prompted = [f"{kind}: {text}" for text in texts]
        return model.encode(prompted, normalize_embeddings=True, show_progress_bar=False)

    def search(embed: Callable[..., np.ndarray], query: str) -> list[str]:
        near = dense.search(embed([query], "query"), HITS)[1][0]
        alike = words.retrieve(tokenize(query, return_ids=False), k=HITS, show_progress=False)[0][0]
        scores: dict[int, float] = {}
        for ranking in (near, alike):
            for rank, row in enumerate(ranking.tolist()):
                scores[row] = scores.get(row, 0) + 1 / (60 + rank)
        return [texts[row] for row in sorted(scores, key=scores.__getitem__, reverse=True)[:HITS]]

    def measure(is_int8: bool) -> Samples:
        embed = ours.embed if is_int8 else plain
        return {
            "search": each(partial(search, embed), work.questions, least=30, box=2),
            "bulk add, per message": [
                indexing + once(embed, texts[-_SAMPLE:], "passage") / _SAMPLE
            ],
        }

    indexing = once(index) / work.size
    return _in_both_precisions(measure)


def flat(work: Workload) -> Samples:
    """The benchmark's `flat`, on xmem's own runtimes."""
    return _flat(work, Seq2SeqReader().generate)


def flat_on_generate(work: Workload) -> Samples:
    """The same retrieval and prompt, read by transformers' `generate` in float32."""
    import torch
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(DEFAULT_READER)
    model = AutoModelForSeq2SeqLM.from_pretrained(DEFAULT_READER, dtype=torch.float32).eval()
    most = Seq2SeqReader().max_answer_tokens

    def generate(prompt: str) -> str:
        with torch.inference_mode():
            ids = model.generate(**tokenizer(prompt, return_tensors="pt"), max_new_tokens=most)
        return tokenizer.decode(ids[0], skip_special_tokens=True)

    return _flat(work, generate)


def _flat(work: Workload, generate: Callable[[str], object]) -> Samples:
    from xmem.bench.systems.blocks import prompt_for
    from xmem.bench.systems.rag import Rag
    from xmem.data.benchmark import Query
    from xmem.retrieval.prompt import short_answer

    models = {"embedder": library.warm_embedder(), "reader": Seq2SeqReader()}
    rag = Rag(SimpleNamespace(**models, answer_prompt=short_answer), k=HITS)
    rag.remember(work.stored)

    def ask(question: str) -> None:
        query = Query(question)
        generate(prompt_for(query, short_answer).around(rag.retrieve(query).context))

    return {"ask": each(ask, work.questions, least=ASKED, box=0)}


def fetch_models(work: Workload) -> Samples:
    """Download and convert every model, as all else runs offline."""
    library.warm_models()
    _plain_embedder()
    Seq2SeqReader().generate("Is it loaded?")
    return {}
