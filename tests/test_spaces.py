import gc
import random
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
from conversations import random_facts
from fakes import HashEmbedder, ScriptedReader

import xmem
from xmem.storage.store import Store
from xmem.tree.tree import Tree


@pytest.fixture
def vault():
    """It has room for two actors of ten messages."""
    models = {"embedder": HashEmbedder(), "reader": ScriptedReader()}
    with xmem.open(":memory:", settings={"held_messages": 35}, **models) as vault:
        yield vault


@pytest.fixture
def loads(monkeypatch):
    loaded, load = [], Store.load
    monkeypatch.setattr(Store, "load", lambda s, at: loaded.append(at.actor) or load(s, at))
    return loaded


@pytest.fixture
def trees(monkeypatch):
    alive, make = weakref.WeakSet(), Tree.__init__
    monkeypatch.setattr(Tree, "__init__", lambda tree, *args: alive.add(tree) or make(tree, *args))
    return alive


def test_the_least_recently_used_tree_is_freed(vault, loads, trees):
    handles = {actor: vault.memory(actor) for actor in "abc"}
    for actor in "abac":
        handles[actor].add(random_facts(10))
    assert len(trees) == 2
    loads.clear()
    assert [len(handles[actor].messages()) for actor in "acb"] == [10] * 3
    assert loads == ["b"]


def test_names_that_hold_nothing_leave_nothing(vault, trees):
    for number in range(50):
        vault.memory(f"actor {number}", session="s").search("cello")
    vault.memory("ana").add("I keep bees.")
    vault.drop("ana")
    assert (len(trees), len(vault._spaces._all), vault._spaces.held) == (0, 0, 0)


def test_a_handle_past_the_bound_is_loaded_once(vault, loads, trees):
    vault.memory("ana").add(random_facts(40))
    for number in range(3):
        scratch = vault.memory("ana", session="s")
        scratch.add(f"I keep {number} bees.")
        assert len(scratch.messages()) == 41 + number
        assert scratch.search("bees")
    assert len(loads) == 2
    vault.memory("ben").add("I keep goats.")
    assert vault._spaces.held <= 35


def test_a_tree_in_use_stays(vault, loads):
    ana = vault.memory("ana")
    ana.add(random_facts(40))
    with ana._spaces.reading(), ThreadPoolExecutor(1) as pool:
        vault.memory("ben").add("I keep goats.")
        pool.submit(vault.memory("cy").add, "I keep bees.").result(timeout=30)
    ana.messages()
    assert loads.count("ana") == 1


def test_threads_lose_nothing_while_trees_come_and_go(vault):
    def work(seed):
        draw = random.Random(seed)
        for turn in range(15):
            memory = vault.memory(draw.choice("abcdef"), pools=draw.sample("pq", 2))
            (new,) = memory.add(f"I keep {seed} bees and {turn} goats.")
            assert new in [each.id for each in memory.search("bees", k=100)]

    for name in "pq":
        vault.pool(name).add(random_facts(3))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4), timeout=120))
    assert sum(len(vault.memory(actor).messages()) for actor in "abcdef") == 60
    assert vault._spaces.held <= 35
    assert gc.isenabled()


def test_a_rehearsal_reloads_only_if_it_changed_something(vault, loads):
    ana = vault.memory("ana")
    ana.add(random_facts(2))
    ana.review(apply=True, now="2024-03-10")
    ana.review(now="2024-03-10")
    ana.add_policy("archive", days=1)
    assert len(loads) == 1
    assert ana.review(now="2025-01-01")[0].action == "archive"
    assert len(ana.semantics()) == 2


@pytest.mark.parametrize("was_on", [True, False])
def test_the_collector_rests_during_a_load_and_is_put_back(vault, monkeypatch, was_on):
    def fail(*_):
        raise OSError(f"collecting: {gc.isenabled()}")

    monkeypatch.setattr(Store, "load", fail)
    try:
        gc.enable() if was_on else gc.disable()
        with pytest.raises(OSError, match="collecting: False"):
            vault.memory("ana").messages()
        assert gc.isenabled() == was_on
    finally:
        gc.enable()


def test_ctrl_c_in_a_first_search_spoils_no_later_one(vault, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    ana = vault.memory("ana")
    ana.add(random_facts(5))
    expected = ana.search("cello")
    ana._spaces.own.unload()
    with monkeypatch.context() as patch:
        patch.setattr("xmem.tree.by_key.Groups.leading", interrupt)
        with pytest.raises(KeyboardInterrupt):
            ana.search("cello")
    assert ana.search("cello") == expected
