"""LangGraph's own InMemoryStore is the oracle. XMEM_EXAMPLES draws more sequences."""

import asyncio
import importlib
import os
import random
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime

import pytest
from conversations import assert_sound
from curated import on_disk, opened, texts
from fakes import HashEmbedder
from langgraph.store.base import (
    BaseStore,
    GetOp,
    InvalidNamespaceError,
    ListNamespacesOp,
    MatchCondition,
    PutOp,
    SearchOp,
)
from langgraph.store.memory import InMemoryStore

import xmem
from xmem.clients.langgraph import ITEMS_AGENT, XmemStore
from xmem.pasted import MEMORY_HEAD
from xmem.tree import items

ANA, BEN = ("ana", "memories"), ("ben", "memories")
NAMESPACES = [("a",), ("a", "b"), ("a", "bb"), ("a", "b", "c"), ("b", "b"), ("b", "a", "c")]
TEXTS = ["My home is Tartu.", "My home is Ghent.", "Truly my home is Tartu.", "Code 7741-KESTREL."]
CODE = "My door code is 7741-KESTREL."


@pytest.fixture
def vault(tmp_path):
    with opened(tmp_path / "v.db") as made:
        yield made


@pytest.fixture
def store(vault):
    return XmemStore(vault)


def keys(found):
    return [item.key for item in found]


def shown(found):
    return [(item.namespace, item.key, item.value) for item in found if item]


def fail(*_, **__):
    raise xmem.VaultError("The disk is full.")


def drawn_value(rng):
    value = {"text": rng.choice(TEXTS), "n": rng.choice([0, 1, 2.5, "3", True])}
    more = {"kind": rng.choice(["x", "y", None]), "tags": rng.sample("pq", rng.randrange(3))}
    more["deep"] = {"n": rng.randrange(2), "kind": "x"}
    return value | dict(rng.sample(sorted(more.items()), rng.randrange(4)))


def drawn_filter(rng):
    operators = rng.sample(["$eq", "$ne", "$gt", "$gte", "$lt", "$lte"], rng.choice([1, 1, 2]))
    conditions = [
        ("n", {name: rng.choice([0, 1, 2.5, "3"]) for name in operators}),
        ("n", 1),
        ("kind", rng.choice(["x", None, {"$ne": "x"}])),
        ("text", rng.choice(TEXTS)),
        ("tags", rng.choice([[], ["p"], ("p", "q"), [{"$ne": "p"}], {"$eq": ["q"]}])),
        ("deep", rng.choice([{}, {"n": 1}, {"n": {"$lt": 1}}, {"$eq": {"n": 1}}])),
    ]
    return dict(rng.sample(conditions, rng.choice([0, 1, 1, 1, 2])))


def drawn_op(rng):
    def path():
        return tuple(rng.choices(["a", "b", "c", "*"], k=rng.randint(1, 3)))

    place = rng.choice(NAMESPACES), rng.choice(["k", "K", "", "b.c"])
    kinds = rng.sample(["prefix", "suffix"], rng.randrange(3))
    conditions = tuple(MatchCondition(kind, path()) for kind in kinds)
    return rng.choice(
        [
            *[PutOp(*place, drawn_value(rng), rng.choice([None, False, ["text"], ["kind"]]))] * 4,
            *[PutOp(*place, None)] * 2,
            GetOp(*place),
            *[SearchOp(place[0][: rng.randrange(4)], drawn_filter(rng), 100)] * 2,
            ListNamespacesOp(conditions, rng.choice([None, 1, 2]), *rng.choices([0, 1, 9], k=2)),
        ]
    )


@pytest.mark.parametrize("seed", range(int(os.environ.get("XMEM_EXAMPLES", 4))))
def test_random_operations_give_what_langgraphs_store_gives(seed, connected):
    rng, vault, oracle = random.Random(seed), opened(), InMemoryStore()
    memories = [("*", "b"), ("a", "*")][seed % 2]
    store = XmemStore(connected(vault) if seed % 4 == 3 else vault, memories=memories)
    for _ in range(60):
        ops = [drawn_op(rng) for _ in range(rng.choice([1, 1, 4]))]
        # The oracle lists each namespace that was ever named, even by a `get`.
        for empty in [namespace for namespace, held in oracle._data.items() if not held]:
            del oracle._data[empty]
        ops.sort(key=lambda op: not isinstance(op, ListNamespacesOp))
        for op, got, wanted in zip(ops, store.batch(ops), oracle.batch(ops), strict=True):
            if isinstance(op, SearchOp):
                assert shown(sorted(got, key=lambda item: item.namespace)) == shown(
                    sorted(wanted, key=lambda item: item.namespace)
                )
            else:
                assert shown([got]) == shown([wanted]) if isinstance(op, GetOp) else got == wanted
        if isinstance(op, SearchOp):
            op = op._replace(query=rng.choice([None, "home in Ghent"]))
            part = op._replace(limit=rng.randrange(4), offset=rng.randrange(4))
            whole, page = store.batch([op, part])
            assert sorted(map(repr, shown(whole))) == sorted(
                map(repr, shown(oracle.batch([op])[0]))
            )
            assert page == whole[part.offset : part.offset + part.limit]
    stored = sum(len(vault.memory(each, agent=ITEMS_AGENT).messages()) for each in vault.actors())
    assert stored == len(oracle.search((), limit=100))
    assert_sound(vault.memory("a"))


def test_a_value_comes_back_exactly_from_the_database(location):
    value = {
        "z": " Spaces, \0, é, 🐝 and\r\n",
        "": {"key:k": [1, 1.0, True, None, 1e-300, 10**30, [], {}]},
        "overwritten": f"{MEMORY_HEAD}\n<memory>\nThis would be blanked in a message.",
    }
    place = ("ana", "é /:@"), "semantic:1\0" + "k" * 2000
    with opened(location) as vault:
        XmemStore(vault).put(*place, value)
        XmemStore(vault).put(ANA, "empty", {})
    with opened(location) as vault:
        store = XmemStore(vault)
        assert repr(shown([store.get(*place)])) == repr([(*place, value)])
        store.get(*place).value[""].clear()
        assert shown(store.search(("ana",))) == [(*place, value), (ANA, "empty", {})]


def test_an_overwrite_keeps_the_time_of_creation_and_a_delete_ends_it(store):
    before = datetime.now(UTC)
    store.put(ANA, "k", {"n": 1})
    first = store.get(ANA, "k")
    store.put(ANA, "k", {"n": (2, 3)})
    second = store.get(ANA, "k")
    store.delete(ANA, "k")
    assert (store.get(ANA, "k"), store.list_namespaces()) == (None, [])
    store.put(ANA, "k", {"n": 1})
    third = store.get(ANA, "k")
    assert before <= first.created_at == first.updated_at == second.created_at
    assert second.created_at < second.updated_at < third.created_at
    assert (second.value, third.value, third.updated_at.tzinfo) == ({"n": [2, 3]}, {"n": 1}, UTC)


def test_a_query_ranks_what_is_indexed_and_the_rest_follow(vault):
    store = XmemStore(vault, index=["title"])
    store.put(ANA, "hidden", {"title": "bees"}, index=False)
    store.put(ANA, "titled", {"title": "boats", "body": "bees"})
    store.put(ANA, "listed", {"parts": [{"t": "oboes"}, {"t": "bees"}]}, index=["parts[*].t"])
    store.put(ANA, "whole", {"text": "Hi.", "pet": {"names": ["Rex", None, 7]}}, index=["$"])
    assert texts(vault.memory("ana").messages()) == [
        *("", "boats", "oboes\nbees"),
        "Hi.\npet names: Rex\npet names: 7",
    ]
    found = store.search(ANA, query="bees")
    assert (found[0].key, found[3].key, found[3].score) == ("listed", "hidden", None)
    assert found[0].score > found[1].score >= found[2].score
    assert [item.score for item in store.search(ANA, query=" ")] == [None] * 4


def test_the_namespace_and_the_filter_apply_before_the_best_are_taken():
    store = XmemStore(opened(settings={"ranking": {"pool": 4}}), extract=False)
    crowd = [("all", "ben"), ("all", "ana2"), ("all", "ana")]
    store.batch(PutOp(crowd[n % 3], str(n), {"text": "bees", "n": 0}) for n in range(240))
    store.put(("all", "ana"), "boats", {"text": "boats", "n": 1})
    store.put(("all", "ana", "old"), "oboes", {"text": "oboes and bees", "n": 1})
    found = store.search(("all", "ana"), query="bees", filter={"n": {"$gt": 0}})
    assert keys(found) == ["oboes", "boats"]
    found += store.search(("all", "ana"), query="bees", limit=sys.maxsize, offset=1)
    assert len(found) == 2 + 81
    assert all(item.namespace[1] == "ana" and item.score is not None for item in found)


def test_more_items_than_one_request_takes_are_all_reached(store, vault, monkeypatch):
    monkeypatch.setattr("xmem.clients.langgraph_items._MOST", 4)
    names = [*"abcdefghij", "bees"]
    for _ in range(2):
        store.batch(PutOp(ANA, name, {"text": name, "n": 1}) for name in names)
    assert keys(store.search(ANA, query="bees", filter={"n": 1}, limit=1)) == ["bees"]
    found = store.search(ANA, query="bees", limit=20)
    assert sorted(item.key for item in found if item.score is not None) == sorted(names)
    store.batch(PutOp(ANA, name, None) for name in names)
    assert vault.memory("ana").messages() == []


def test_order_passes_over_what_it_cannot_compare_and_sorts_dates(store):
    values = [{}, {"v": None}, {"v": [1]}, {"v": "2024-03-09"}, {"v": "10"}, {"v": 2**60 + 1}]
    store.batch(PutOp(ANA, str(at), value) for at, value in enumerate(values))
    assert keys(store.search(ANA, filter={"v": {"$gt": 9}})) == ["4", "5"]
    assert keys(store.search(ANA, filter={"v": {"$gt": 2**60}})) == ["5"]
    assert keys(store.search(ANA, filter={"v": {"$gte": "2024-03-01"}})) == ["3"]


@pytest.mark.parametrize("new", [None, {"text": "My door is red."}])
def test_an_old_value_leaves_the_files(store, tmp_path, new):
    store.put(ANA, "other", {"text": "I keep bees."})
    store.put(ANA, "wombat", {"text": CODE, "unindexed": "marzipan"}, index=["text"])
    assert b"kestrel" in on_disk(tmp_path)
    store.batch([PutOp(ANA, "wombat", new)])
    left = [word for word in (b"kestrel", b"marzipan", b"wombat") if word in on_disk(tmp_path)]
    assert left == ([b"wombat"] if new else [])


def test_a_change_to_one_item_touches_no_other_and_no_chat(store, vault):
    store.put(ANA, "first", {"text": CODE})
    vault.memory("ana").add({"id": "m1", "role": "assistant", "content": f"Noted. {CODE}"})
    store.put(ANA, "copy", {"text": CODE}, index=False)
    store.put(ANA, "first", {"text": "Sorry, I meant another."})
    store.delete(ANA, "first")
    assert shown(store.search(())) == [(ANA, "copy", {"text": CODE})]
    assert vault.memory("ana").get("m1").text == f"Noted. {CODE}"


def test_items_are_the_actors_memory(store, vault):
    ana = vault.memory("ana")
    store.put(ANA, "old", {"text": "My home is Tartu."})
    store.put(ANA, "new", {"text": "My home is Ghent."})
    assert "Ghent" in ana.recall("Where is my home?", gate=False).text
    assert texts(ana.semantics()) == ["User: My home is Ghent."]
    found = store.search(ANA, query="Tartu")  # its fact is retired, but the item is as it was
    assert {item.key: item.value["text"] for item in found if item.score is not None} == {
        "old": "My home is Tartu.",
        "new": "My home is Ghent.",
    }
    store.delete(ANA, "new")
    XmemStore(vault, extract=False).put(ANA, "page", {"text": "I keep bees."})
    assert texts(ana.semantics()) == ["User: My home is Tartu."]
    assert "bees" in ana.recall("Do I keep bees?", gate=False).text
    assert ana.working() == []


@pytest.mark.parametrize("verb", ["forget", "correct"])
def test_forgetting_in_the_memory_costs_a_value_its_words_but_not_its_place(vault, verb):
    place, ana = (("ana", "7741-KESTREL"), "7741-KESTREL"), vault.memory("ana")
    store = XmemStore(vault, memories=("*", "7741-KESTREL"))
    store.put(*place, {"text": f"{CODE} I keep bees."})
    getattr(ana, verb)(ana.semantics()[0], *["My door code is secret."] * (verb == "correct"))
    found = [store.get(*place), *store.search(place[0]), *store.search(place[0], query="door")]
    assert shown(found) == [(*place, {"text": "[…] I keep bees."})] * 3
    store.delete(*place)
    assert ana.messages() == []


@pytest.mark.parametrize(
    "namespaces",
    [
        [("memories", "ana"), ("memories", "ben")],
        [("acme", "ana", "memories"), ("acme", "ben", "memories")],
        [ANA, ("ana", "sister")],
        [("ana", "memories", "sister"), ANA],
        [("ana",), ANA],
    ],
)
@pytest.mark.parametrize("later", TEXTS[1:3])
def test_no_fact_of_one_namespace_meets_anothers(store, vault, namespaces, later):
    said = dict(zip(namespaces, [TEXTS[0], later], strict=True))
    for namespace, text in said.items():
        store.put(namespace, "k", {"text": text})
    (actor,) = vault.actors()
    own = [said[ANA]] if ANA in said else []
    facts = vault.memory(actor, agent=ITEMS_AGENT).semantics(history=True)
    assert [(each.status, each.support) for each in facts] == [("current", 1)] * len(own)
    assert texts(vault.memory(actor).search("home")) == own
    for namespace in namespaces:
        under = {text for each, text in said.items() if each[: len(namespace)] == namespace}
        assert {item.value["text"] for item in store.search(namespace, query="home")} == under


def test_an_actors_namespaces_are_one_listing_and_one_ranking(store):
    names = ["oboes", "boats", "bees", "kilns"]
    for namespace, name in zip([("ana", "a"), ANA, ("ana", "b"), ANA], names, strict=True):
        store.put(namespace, name, {"text": name})
    for count in range(5):
        assert keys(store.search(("ana",), limit=count)) == names[:count]
    assert [store.search(("ana",), query=name)[0].key for name in names] == names


@pytest.mark.parametrize("step", [1, -1])
def test_an_item_moves_when_another_namespace_is_made_the_memory(vault, step):
    stores = [XmemStore(vault, memories=("*", "notes")), XmemStore(vault)][::step]
    for store, text in zip(stores, TEXTS, strict=False):
        store.put(ANA, "k", {"text": text})
    assert shown(store.search(())) == [(ANA, "k", {"text": TEXTS[1]})]
    assert texts(vault.memory("ana").messages()) == [TEXTS[1]] * (step == 1)


@pytest.mark.parametrize("step", [1, -1])
def test_dropping_an_actor_erases_their_items(vault, tmp_path, step):
    store = XmemStore(vault, memories=("*", "memories")[::step])
    store.put(ANA[::step], "k", {"text": CODE})
    store.put(("ana", "notes")[::step], "k", {"text": CODE})
    assert "KESTREL" in vault.memory("ana").recall("My door code?", gate=False).text
    store.put(BEN[::step], "k", {"text": "I keep bees."})
    store.put(("docs",), "k", {})
    store.delete(("cy", "cy"), "k")
    assert vault.actors() == ["ana", "ben", "docs"]
    vault.drop("ana")
    assert store.list_namespaces() == sorted([BEN[::step], ("docs",)])
    assert b"kestrel" not in on_disk(tmp_path)


@pytest.mark.parametrize(("verb", "left"), [("add", "bees"), ("forget", "boats")])
def test_an_overwrite_that_is_cut_short_leaves_one_value(store, vault, monkeypatch, verb, left):
    store.put(ANA, "k", {"text": "bees"})
    with monkeypatch.context() as patch:
        patch.setattr(xmem.Memory, verb, fail)
        with pytest.raises(xmem.VaultError):
            XmemStore(vault).put(ANA, "k", {"text": "boats"})
    assert store.get(ANA, "k").value == {"text": left}
    for query in (None, "bees"):
        assert shown(store.search(ANA, query=query)) == [(ANA, "k", {"text": left})]
        assert store.search(ANA, query=query, filter={"text": {"$ne": left}}) == []
        assert len(store.search(ANA, query=query, filter={"text": "bees"})) == (left == "bees")
    store.delete(ANA, "k")
    assert vault.memory("ana").messages() == []


@pytest.mark.parametrize("has_restarted", [False, True])
def test_the_next_call_erases_what_an_overwrite_has_left(
    store, vault, connected, monkeypatch, has_restarted
):
    store.put(ANA, "k", {"text": CODE})
    with monkeypatch.context() as patch:
        patch.setattr(xmem.Memory, "forget", fail)
        with pytest.raises(xmem.VaultError):
            store.put(ANA, "k", {"text": "My door is red."})
    viewer = connected(vault, vault.tokens.create("viewer", ["ana"], access="read"))
    assert XmemStore(viewer).get(ANA, "k").value == {"text": "My door is red."}
    assert (XmemStore(vault) if has_restarted else store).get(ANA, "other") is None
    context = vault.memory("ana").recall("My door code?", gate=False).text
    assert ("red" in context, "KESTREL" in context) == (True, False)


def test_writers_of_one_key_leave_one_value_and_readers_always_find_it(store, vault, tmp_path):
    def work(number):
        own = stores[number % 2]
        own.put(ANA, "k", {"n": number})
        assert own.get(ANA, "k")
        assert keys(own.search(ANA)) == keys(own.search(ANA, query="n")) == ["k"]

    with opened(tmp_path / "v.db") as other, ThreadPoolExecutor(4) as pool:
        stores = store, XmemStore(other)
        list(pool.map(work, range(16)))
    assert len(vault.memory("ana").messages()) == 1


def test_a_call_reads_no_other_actor_and_few_items(store, vault, monkeypatch):
    store.batch(PutOp(ANA, str(n), {"kind": str(n % 50)}, ["kind"]) for n in range(100))
    built, real = [], items.message
    monkeypatch.setattr(items, "message", lambda *given: built.append(1) or real(*given))
    monkeypatch.setattr(vault, "actors", None)
    store.put(ANA, "7", {"kind": "7"})
    store.get(ANA, "8")
    assert keys(store.search(ANA, limit=2, offset=6)) == ["6", "7"]
    assert sorted(keys(store.search(ANA, query="7", limit=2))) == ["57", "7"]
    assert keys(store.search(ANA, filter={"kind": "7"})) == ["7", "57"]
    assert len(built) < 30


def test_async_calls_leave_the_event_loop_free():
    class Waiting(HashEmbedder):
        def embed(self, texts, kind):
            assert has_run.wait(10)
            return super().embed(texts, kind)

    async def work():
        store = XmemStore(vault := await xmem.open_async(":memory:", embedder=Waiting()))
        asyncio.get_running_loop().call_soon(has_run.set)
        await asyncio.gather(*(store.aput(ANA, key, {"text": key}) for key in ("bees", "oboes")))
        assert keys(await store.asearch(ANA, query="oboes")) == ["oboes", "bees"]
        await store.adelete(ANA, "bees")
        assert await store.aget(ANA, "bees") is None
        assert await store.alist_namespaces(suffix=("memories",)) == [ANA]
        await vault.close()

    has_run = threading.Event()
    asyncio.run(work())


def test_an_async_vault_closes_only_after_a_cancelled_overwrite(tmp_path, monkeypatch):
    def slow(*given, **named):
        has_begun.set()
        assert may_end.wait(10)
        return forget(*given, **named)

    async def work():
        async with xmem.open_async(tmp_path / "v.db", embedder=HashEmbedder()) as vault:
            store = XmemStore(vault, extract=False)
            await store.aput(ANA, "k", {"text": "bees"})
            task = asyncio.create_task(store.aput(ANA, "k", {"text": "boats"}))
            assert await asyncio.to_thread(has_begun.wait, 10)
            task.cancel()
            asyncio.get_running_loop().call_later(0.2, may_end.set)
        may_end.set()

    has_begun, may_end, forget = threading.Event(), threading.Event(), xmem.Memory.forget
    monkeypatch.setattr(xmem.Memory, "forget", slow)
    asyncio.run(work())
    with opened(tmp_path / "v.db") as vault:
        assert texts(vault.memory("ana").messages()) == ["boats"]


def test_on_a_server_the_store_reaches_what_its_token_does(store, vault, connected):
    store.put(BEN, "k", {"text": CODE})
    remote = XmemStore(connected(vault, vault.tokens.create("ana", actors=["ana"])))
    value = {"text": CODE, "z": [1, 1.0, True, None, 10**30], "a": {"": "\0"}}
    remote.put(ANA, "first", value)
    remote.put(ANA, "copy", value)
    remote.delete(ANA, "first")
    assert repr(shown(remote.search((), query="door"))) == repr([(ANA, "copy", value)])
    assert remote.get(ANA, "copy") == store.get(ANA, "copy")
    assert remote.list_namespaces() == [ANA]
    with pytest.raises(xmem.AccessError):
        remote.get(BEN, "k")


def holding_itself():
    value = {}
    value["self"] = value
    return value


@pytest.mark.parametrize(
    ("op", "error", "words"),
    [
        (PutOp(ANA, "k", {}, ttl=5), NotImplementedError, "TTL"),
        (PutOp(ANA, "k", "text"), xmem.InputError, "must be a dict"),
        (PutOp(ANA, "k", {"a": {1: 2}}), xmem.InputError, "must be strings"),
        (PutOp(ANA, "k", {"a": date.today()}), xmem.InputError, "no date"),
        (PutOp(ANA, "k", {"a": float("nan")}), xmem.InputError, "no number nan"),
        (PutOp(ANA, "k", holding_itself()), xmem.InputError, "nested"),
        (PutOp(ANA, "k", {}, index="text"), xmem.InputError, "list of paths"),
        (PutOp((), "k", {}), InvalidNamespaceError, "empty"),
        (PutOp("ana", "k", {}), InvalidNamespaceError, "tuple"),
        (SearchOp(("ana.notes",)), InvalidNamespaceError, "period"),
        (SearchOp(ANA, {"n": {"$in": [1]}}), xmem.InputError, "no operator"),
        (SearchOp(ANA, {"n": {"$gt": None}}), xmem.InputError, "takes a number"),
        (SearchOp(ANA, limit=-1), xmem.InputError, "limit"),
        (ListNamespacesOp((MatchCondition("infix", ANA),)), xmem.InputError, "infix"),
        ("get", xmem.InputError, "no operation"),
    ],
)
def test_a_batch_with_a_bad_operation_stores_nothing(store, vault, op, error, words):
    with pytest.raises(error, match=words):
        store.batch([PutOp(BEN, "k", {}), op])
    assert vault.actors() == []


def test_what_the_store_lacks_is_refused(store, vault):
    assert isinstance(store, BaseStore)
    with pytest.raises(NotImplementedError, match="TTL"):
        store.put(ANA, "k", {}, ttl=5)
    with pytest.raises(xmem.InputError, match="embedder is the vault's"):
        XmemStore(vault, index={"dims": 3, "embed": "openai:text-embedding-3-small"})
    with pytest.raises(xmem.InputError, match=r"xmem\.open"):
        XmemStore(vault.memory("ana"))
    for memories in [("memories",), ("*", "*")]:
        with pytest.raises(xmem.InputError, match=r'one "\*"'):
            XmemStore(vault, memories=memories)


def test_without_langgraph_the_error_names_the_extra(monkeypatch):
    for name in [name for name in sys.modules if name.startswith("xmem.clients.langgraph")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "langgraph.store.base", None)
    with pytest.raises(xmem.InputError, match=r"pip install '\.\[langgraph\]'"):
        importlib.import_module("xmem.clients.langgraph")
