"""A full disk, a model that fails midway, and Ctrl-C."""

import resource
import signal
import sqlite3
from contextlib import closing
from itertools import count

import pytest
import sqlalchemy as sql
from conversations import assert_sound, everything, random_facts
from curated import day, judge, on_disk, opened, said
from fakes import HashEmbedder
from reliability.children import finished
from scripted_llm import LATER, ScriptedLLM, diligent, naming

import xmem
from xmem.storage import sqlite


def limit_files(size):
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


@pytest.mark.parametrize("kilobytes", [100, 170, 250])
def test_a_full_disk_refuses_a_write_whole_and_the_vault_goes_on(tmp_path, kilobytes):
    def child():
        memory, batch = opened(tmp_path / "v.db").memory("ana"), random_facts(300)
        memory.add(batch[:5])
        before = everything(memory)
        limit_files(kilobytes * 1000)
        with pytest.raises(xmem.VaultError, match="disk"):
            memory.add(batch)
        assert everything(memory) == before
        limit_files(resource.RLIM_INFINITY)
        memory.add(batch[:9])

    assert finished((child,)) == [0]
    assert len(opened(tmp_path / "v.db").memory("ana").messages()) == 9
    assert xmem.check(tmp_path / "v.db") == []


def test_a_disk_too_full_to_scrub_or_copy_says_so_and_scrubs_later(tmp_path, caplog):
    path = tmp_path / "v.db"
    with opened(path) as vault:
        vault.memory("ben").add([{"content": "x " * 1000, "role": "tool"}] * 200)
        vault.memory("ana").add(said("My word is QUILLFERN.", 0))  # past the limit below

    def child():
        limit_files(200_000)
        vault = opened(path)  # kept, as the last connection to close would empty the log
        with pytest.raises(xmem.VaultError, match="deletion is committed"):
            vault.drop("ana")
        assert opened(path).memory("ana").messages() == []
        assert "deletion is committed" in caplog.text
        with pytest.raises(xmem.VaultError, match="disk"):
            xmem.backup(path, tmp_path / "copy")

    assert finished((child,)) == [0]
    assert b"quillfern" in on_disk(tmp_path)
    assert xmem.check(path) == []
    assert b"quillfern" not in on_disk(tmp_path)
    assert [file.name for file in tmp_path.iterdir()] == ["v.db"]


def test_a_reader_that_holds_on_only_delays_the_scrub(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "_WAIT_SECONDS", 0.05)
    memory = opened(path := tmp_path / "v.db").memory("ana")
    memory.add(said("My word is QUILLFERN.", 0))
    with closing(sqlite3.connect(path)) as other:
        other.executescript("BEGIN; SELECT * FROM messages")
        with pytest.raises(xmem.VaultError, match=r"another program.*deletion is committed"):
            memory.forget("d0")
    opened(path).close()
    assert b"quillfern" not in on_disk(tmp_path)


@pytest.mark.parametrize(
    "write",
    [
        lambda ana: ana.add([said("My home is Oslo.", 40), said("My bank is Aa.", 80)]),
        lambda ana: ana.forget("semantic:1"),
        lambda ana: ana.correct("semantic:1", "My home is Riga."),
        lambda ana: ana.review(apply=True, now=day(999)),
        lambda ana: ana.rebuild(),
    ],
)
def test_a_model_that_fails_at_any_of_its_calls_changes_nothing(write):
    calls = {"left": -1}

    def fragile(model):
        def call(*arguments):
            calls["left"] -= 1
            if calls["left"] == -1:
                raise TimeoutError
            return model(*arguments)

        return call

    embedder, llm = HashEmbedder(), ScriptedLLM(fragile(diligent), fragile(naming))
    embedder.embed = fragile(embedder.embed)
    vault = opened(embedder=embedder, judge=fragile(judge), builder=xmem.LLMBuilder(llm))
    ana = vault.memory("ana")
    ana.add([said("My home is Tartu. I keep bees.", 0), *random_facts(8), LATER])
    before = everything(ana), ana.audit()
    for failing in count():
        calls["left"] = failing
        try:
            write(ana)
            break
        except TimeoutError:
            assert (everything(ana), ana.audit()) == before
    assert failing > 0
    assert calls["left"] >= 0  # no failure was swallowed
    assert_sound(ana)


def test_ctrl_c_in_a_commit_keeps_a_vault_in_memory():
    def interrupt(*_):
        raise KeyboardInterrupt

    ana = (vault := opened()).memory("ana")
    ana.add("I keep bees.")
    sql.event.listen(vault._store._database._engine, "do_executemany", interrupt)
    with pytest.raises(KeyboardInterrupt):
        ana.add(random_facts(3))
    assert [message.text for message in ana.messages()] == ["I keep bees."]
