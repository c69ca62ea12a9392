"""What a SQLite vault's files hold after deletions, byte by byte. XMEM_EXAMPLES sets the seeds."""

import os
import random
import re
import sqlite3
from collections import Counter
from contextlib import closing

import numpy as np
import pytest
from curated import on_disk

import xmem
from xmem.errors import VaultError
from xmem.nodes import Address, Passage, Span, Tombstone
from xmem.storage import erasing, schema, sqlite
from xmem.storage.rows import Change, Record, matching
from xmem.storage.store import Store
from xmem.storage.tokens import Tokens

SPACES = [Address("ana"), Address("ben"), Address(pool="team")]
WORD = re.compile(rb"zq\d{6}")


def record(kind, key, word, size):
    """The word fills a text or a vector, so that any scrap of the row shows it."""
    if kind is Tombstone:
        return Record(Tombstone(key, word.decode() * size, 0))
    return Record(Passage(key, Span(key, 0, 1)), np.frombuffer(word * size, "<f2"))


def churn(store, seed, steps):
    """Random adds, updates, deletions and drops. After each that erases, yields the words held."""
    draw, held = random.Random(seed), {}
    for step in range(steps):
        address, change = draw.choice(SPACES), Change()
        own = [place for place in held if place[0] == address]
        old = draw.sample(own, min(len(own), draw.choice([0, 1, 2, 12])))
        kinds = draw.choices([Tombstone, Passage], k=draw.choice([0, 1, 3, 20]))
        new = [(address, kind, step * 100 + number) for number, kind in enumerate(kinds)]
        for number, place in enumerate(old + new):
            _, kind, key = place
            if place in held and draw.random() < 0.6:
                del held[place]
                made, change.erases = None, True
            else:
                held[place] = word = b"zq%06d" % (step * 100 + number)
                size = draw.randint(1, draw.choice([3, 30, 30, 100, 520, 1500]))
                made = record(kind, key, word, size)
            change.records.setdefault(kind, {})[key] = made
        store.commit(address, store.version(address), change)
        if step % 70 == 69:
            store.drop(**address._asdict())
            held = {place: word for place, word in held.items() if place[0] != address}
        elif change.erases and step % 2:
            store.scrub()
            yield set(held.values())


def words(folder):
    return set(WORD.findall(on_disk(folder)))


@pytest.fixture
def store(tmp_path):
    with closing(Store(str(tmp_path / "v.db"), "hash")) as made:
        made.check_size = lambda size: None  # vectors of any size make rows of any size
        yield made


@pytest.fixture
def rewrites(monkeypatch):
    """Counts the scrubs by whether they rewrote the file."""
    tally, clear = Counter(), sqlite._clear

    def counted(db, rewrite):
        tally[bool(rewrite)] += 1
        clear(db, rewrite)

    monkeypatch.setattr(sqlite, "_clear", counted)
    return tally


@pytest.mark.parametrize("seed", range(int(os.environ.get("XMEM_EXAMPLES", 2))))
def test_the_files_hold_the_rows_that_are_left_and_no_others(
    store, tmp_path, monkeypatch, rewrites, seed
):
    monkeypatch.setattr(erasing, "_FLOOR", 50)
    for held in churn(store, seed, 170):
        assert words(tmp_path) == held
    assert rewrites[False] > 5 * rewrites[True] > 0
    assert store.damage() == []


def test_a_plain_delete_would_leave_copies(store, tmp_path, monkeypatch):
    monkeypatch.setattr(store._database, "removing", lambda table: matching(table.delete()))
    assert any(words(tmp_path) - held for held in churn(store, 0, 170))


def rewrite_all(store, word):
    records = {key: record(Tombstone, key, word, 20) for key in range(100)}
    store.commit(SPACES[0], store.version(SPACES[0]), Change({}, {Tombstone: records}))


def test_another_programs_vacuum_costs_one_rewrite(store, tmp_path, rewrites):
    rewrite_all(store, b"zq000000")
    with closing(sqlite3.connect(store.file)) as other:
        other.executescript("PRAGMA secure_delete = OFF; VACUUM")
    for keys in (range(50), range(50, 100)):
        change = Change({}, {Tombstone: dict.fromkeys(keys)}, erases=True)
        store.commit(SPACES[0], store.version(SPACES[0]), change)
        store.scrub()
    assert (words(tmp_path), rewrites) == (set(), {True: 1, False: 1})


def test_a_backup_needs_no_rewrite(store, tmp_path, rewrites):
    rewrite_all(store, b"zq000000")
    (folder := tmp_path / "backups").mkdir()
    xmem.backup(store.file, folder / "v.db")
    with closing(Store(str(folder / "v.db"), None)) as copy:
        change = Change({}, {Tombstone: dict.fromkeys(range(100))}, erases=True)
        copy.commit(SPACES[0], copy.version(SPACES[0]), change)
        copy.scrub()
        assert (words(folder), rewrites) == (set(), {False: 1})


def test_empty_rows_are_reclaimed_without_any_deletion(store, monkeypatch, rewrites):
    monkeypatch.setattr(erasing, "_FLOOR", 250)
    for _ in range(10):
        rewrite_all(store, b"zq000000")
        with store.transaction() as db:
            assert len(db.execute(schema.TABLES[Tombstone].select()).all()) <= 350
    assert rewrites == {True: 3}


def test_a_rewrite_that_fails_spoils_no_commit_and_stays_due(store, monkeypatch, rewrites, caplog):
    def full(*_):
        raise sqlite3.OperationalError("database or disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(erasing, "_FLOOR", 0)
        patch.setattr(sqlite, "_clear", full)
        for _ in range(3):
            rewrite_all(store, b"zq000000")
        assert "disk is full" in caplog.text
        with pytest.raises(VaultError, match="disk is full"):
            store.scrub()
    assert store.version(SPACES[0]).revision == 3
    store.scrub()
    store.scrub()
    assert rewrites == {True: 1}


def test_a_drop_leaves_no_name_and_rewrites_nothing(store, tmp_path, rewrites):
    """Tokens and spaces change, so SQLite moves their rows between pages."""
    draw, names = random.Random(0), [f"zq{number:06d}" for number in range(60)]
    for step, name in enumerate(draw.choices(names, k=200) + names):
        change = Change({"growth": [step] * draw.randint(0, 400)})
        store.commit(Address(name), store.version(Address(name)), change)
    for number, name in enumerate(draw.sample(names, len(names))):
        Tokens(store).create(f"token {number}", [name, *draw.sample(names, 9)])
    for number in range(0, 60, 3):
        Tokens(store).revoke(f"token {number}")
    while names:
        assert store.drop(actor=names.pop(draw.randrange(len(names))))
        assert words(tmp_path) == {name.encode() for name in names}
    assert rewrites == {False: 60}
