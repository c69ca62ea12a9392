"""Measurements of one space that several processes or clients use at once."""

import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing
from functools import cache
from itertools import cycle, islice
from multiprocessing import get_context
from pathlib import Path

from interfaces import connected
from library import FILE, STORE, warm_models
from timing import Samples, once
from workload import ACTOR, HITS, Message, Workload

import xmem
from xmem.nodes import Address
from xmem.space import load
from xmem.storage.schema import TABLES
from xmem.storage.store import Store

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import postgres

_WARM_TURNS, _TURNS = 40, 60
CLIENTS = 16
_ASKED = 96


@cache
def _memory(location: str) -> xmem.Memory:
    return xmem.open(location, **_models()).memory(ACTOR)


_models = cache(warm_models)


def _turn(location: str, message: Message) -> float:
    memory = _memory(location)
    return once(memory.add, message) + once(memory.search, message["content"], "message", HITS)


def turns(work: Workload) -> Samples:
    """Two processes take turns, and each turn is an add and a search."""
    one, other = (ProcessPoolExecutor(1, get_context("spawn")) for _ in range(2))
    with work.scratch(STORE) as folder, postgres.Server() as server, one, other:
        _copy(file := str(folder / FILE), url := server.new_database())
        found = {}
        for name, location in (("SQLite", file), ("PostgreSQL", url)):
            said = zip(cycle([one, other]), islice(work.later(), _WARM_TURNS + _TURNS))
            times = [process.submit(_turn, location, each).result() for process, each in said]
            found[f"a turn of two processes, on {name}"] = times[_WARM_TURNS:]
        return found


def _copy(file: str, url: str) -> None:
    with closing(Store(file, None)) as source, closing(Store(url, source.embedder)) as target:
        tree = load(source, Address(ACTOR))[1]
        for kind in TABLES:
            tree.changes.touched[kind].update(tree.nodes(kind))
        target.commit(Address(ACTOR), None, tree.take_change())


def asking(work: Workload) -> Samples:
    """The same questions are put to a server by one client, and then by many in shared batches."""
    found, questions = {}, work.questions[:_ASKED]
    with work.scratch(STORE) as folder, connected(folder, f"--readers={CLIENTS}") as vault:
        memory = vault.memory(ACTOR)
        memory.ask(work.other_questions[0])
        for clients in (1, CLIENTS):
            with ThreadPoolExecutor(clients) as threads:
                start = time.perf_counter()
                list(threads.map(memory.ask, questions))
                seconds = time.perf_counter() - start
            found[f"between answers, to {clients} at once"] = [seconds / len(questions)]
    return found
