"""The store's contract, on each database."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import fields
from datetime import UTC, datetime

import pytest
import sqlalchemy as sql
from conversations import everything
from curated import opened
from databases import run

import xmem
from xmem.nodes import Address, Message, Tombstone
from xmem.storage import rows, schema
from xmem.storage.rows import Change, Record, StaleError
from xmem.storage.store import Store

ANA = Address("ana")
ODD = "a\0b \1 \x010 \x011 \1\0 \\0 %s \\u0000 ' \U0001f41d \uffff"


@pytest.fixture
def store(location):
    with closing(Store(str(location), "hash")) as made:
        yield made


def change(*keys):
    return Change({}, {Tombstone: {key: Record(Tombstone(key, f"t{key}", 0)) for key in keys}})


def keys(store, address=ANA):
    stored = store.load(address).nodes
    return stored[Tombstone].keys.tolist() if stored else []


def together(*jobs):
    """What each returned, or None if it was overtaken."""
    barrier = threading.Barrier(len(jobs))

    def attempt(job):
        barrier.wait()
        with suppress(StaleError):
            return job()

    with ThreadPoolExecutor(len(jobs)) as pool:
        return list(pool.map(attempt, jobs))


def test_each_field_of_a_node_has_a_column():
    for kind, table in schema.TABLES.items():
        assert {each.name for each in fields(kind)} == table.info.keys() - {*schema.ARRAYS}


def test_awkward_values_come_back_as_they_were(location):
    numbers = [2**1000, -(2**63) - 1, 1.0, -0.0, 1e22, 5e-324, 0.1 + 0.2, 1.7976931348623157e308]
    metadata = {"z": numbers, ODD: {"b": ODD, "a": None}, "": [{}, [], True]}
    long = "".join(map(chr, random.Random(0).sample(range(0x20000, 0x2A000), 1000)))
    for name in (ODD, long):
        scope = {"agent": name, "session": name}
        message = {"content": f"I keep {ODD}.", "id": name, "name": name, "metadata": metadata}
        with opened(location) as vault:
            memory = vault.memory(name, **scope)
            memory.define_category(name, name)
            memory.add([message, "Hello", "Hello"], name)
            before = everything(memory)
        with opened(location) as vault:
            after = everything(vault.memory(name, **scope))
            assert after == before
            assert (after[0].text, repr(after[0].metadata)) == (message["content"], repr(metadata))
            assert vault.spaces() == [Address(name, name, name)]
            assert not vault.drop(name[:-1])
            assert vault.drop(name)


def test_messages_share_no_metadata(store):
    now = datetime.now(UTC)
    messages = {
        k: Record(Message(k, "m", "", now, metadata={"a": 1} if k > 2 else {})) for k in range(1, 5)
    }
    store.commit(ANA, None, Change({}, {Message: messages}))
    loaded = list(map(store.load(ANA).nodes[Message].node, messages))
    assert loaded == [record.node for record in messages.values()]
    assert len({id(message.metadata) for message in loaded}) == 4


def test_a_space_of_many_batches_loads_in_order(store, monkeypatch):
    monkeypatch.setattr(rows, "_BATCH", 4)
    version = store.commit(ANA, None, change(*range(1, 100, 2)))
    store.commit(ANA, version, change(*range(50), 2**62))
    assert keys(store) == [*range(50), *range(51, 100, 2), 2**62]


def test_of_writers_that_saw_one_revision_exactly_one_commits(store):
    won, seen = [], None
    for turn in range(4):
        jobs = [lambda k=turn * 6 + n, s=seen: store.commit(ANA, s, change(k)) for n in range(6)]
        ((winner, seen),) = [each for each in enumerate(together(*jobs), turn * 6) if each[1]]
        won.append(winner)
        assert (keys(store), store.version(ANA), store.versions()) == (won, seen, [seen])


def test_stores_that_make_the_vault_at_once_get_the_same(location):
    stores = together(*[lambda: Store(str(location), "hash")] * 4)
    assert len({store.identity() for store in stores}) == 1


def test_a_drop_beside_a_write_leaves_no_row(store, location):
    for _ in range(8):
        seen = store.commit(ANA, None, change(1))
        write, drop = (
            lambda s=seen: store.commit(ANA, s, change(2)),
            lambda: store.drop(actor="ana"),
        )
        assert sorted(together(write, drop, drop)[1:]) == [False, True]
        with pytest.raises(StaleError):
            write()
    assert run(location, "SELECT count(id) FROM tombstones") == [(0,)]


def test_a_new_space_beside_a_change_of_embedder_has_no_old_vectors(store, location):
    def write():
        with suppress(xmem.VaultError):
            return store.commit(ANA, None, change(1))

    with closing(Store(str(location), None)) as other:
        for _ in range(8):
            wrote, moved = together(write, lambda: not other.switch_embedder("other", {}))
            assert bool(wrote) != bool(moved)
            store.drop(actor="ana")
            other.switch_embedder("hash", {})


def test_a_reader_stays_on_its_snapshot(store, location):
    seen = store.commit(ANA, None, change(1))
    with closing(Store(str(location), None)) as other, store.transaction() as db:
        assert rows.version_of(db, ANA) == seen
        other.commit(ANA, seen, change(2))
        assert rows.read(db, seen).nodes[Tombstone].keys.tolist() == [1]
    assert keys(store) == [1, 2]


def test_a_writing_transaction_is_the_only_one(store):
    def add_if_none(name):
        with store.transaction(write=True) as db:
            if not db.execute(schema.tokens.select()).first():
                row = {"name": name, "digest": name, "grants": {}, "made": datetime.now(UTC)}
                db.execute(schema.tokens.insert(), row)
                with pytest.raises(sql.exc.IntegrityError), db.begin_nested():
                    db.execute(schema.tokens.insert(), row)
                return True

    assert together(*(lambda n=name: add_if_none(n) for name in "abcdef")).count(True) == 1


def test_ctrl_c_in_a_commit_changes_nothing(store, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    seen = store.commit(ANA, None, change(1))
    with monkeypatch.context() as patch:
        patch.setattr(store._database, "note_commit", interrupt)
        with pytest.raises(KeyboardInterrupt):
            store.commit(ANA, seen, change(1, 2))
    store.commit(ANA, seen, change(3))
    assert keys(store) == [1, 3]
