"""What only PostgreSQL has: a server that goes away, pools, passwords, and others' tables."""

import socket
import subprocess
import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import postgres
import pytest
import sqlalchemy as sql
from conversations import random_facts
from curated import opened, texts
from fakes import HashEmbedder, by_sentence
from fixtures.make import contents, make_vault
from postgres import run
from reliability.children import PATIENCE

import xmem
from xmem.cli import main
from xmem.errors import UnavailableError
from xmem.nodes import Address
from xmem.storage import postgres as database


def told(error):
    return "".join(traceback.format_exception(error.value))


@pytest.mark.parametrize("crash", [False, True])
def test_a_restart_goes_unnoticed_and_an_outage_is_told(postgres_server, postgres_url, crash):
    with opened(postgres_url) as vault, ThreadPoolExecutor(4) as pool:
        ana = vault.memory("ana")
        list(pool.map(lambda n: vault.memory(n).add("I row."), ["ana", "b", "c", "d"]))
        for call in (lambda: ana.add("I keep bees."), vault.actors):
            postgres_server.restart(crash)
            assert call()
        assert list(pool.map(lambda n: len(vault.memory(n).messages()), "bcd")) == [1] * 3
        postgres_server.stop(crash)
        try:
            start = time.monotonic()
            for call in (ana.messages, lambda: ana.add("Lost."), lambda: opened(postgres_url)):
                with pytest.raises(UnavailableError) as error:
                    call()
                assert postgres_server.password not in told(error)
            assert time.monotonic() - start < 5
        finally:
            postgres_server.start()
        assert texts(ana.messages()) == ["I row.", "I keep bees."]


def test_a_server_that_never_answers_is_given_up():
    with socket.create_server(("127.0.0.1", 0)) as mute:
        url = f"postgresql://127.0.0.1:{mute.getsockname()[1]}/db?connect_timeout=2"
        with pytest.raises(UnavailableError, match="timeout"):
            opened(url)


@pytest.mark.parametrize("lands", [True, False])
def test_a_commit_of_unknown_outcome_is_not_acknowledged(postgres_url, monkeypatch, lands):
    def cut(db):
        monkeypatch.undo()
        if lands:
            db.commit()
        db.execute("SELECT pg_terminate_backend(pg_backend_pid())")

    with opened(postgres_url) as vault:
        (ana := vault.memory("ana")).add("I row.")
        monkeypatch.setattr(vault._store._database._work.dialect, "do_commit", cut)
        with pytest.raises(UnavailableError, match="whole or not at all"):
            ana.add(message := {"id": "m", "content": "I keep bees."})
        assert texts(ana.messages()) == ["I row.", "I keep bees."][: 1 + lands]
        ana.add(message)
        assert texts(ana.messages()) == ["I row.", "I keep bees."]


def test_a_statement_that_failed_unseen_is_not_taken_for_a_commit(postgres_url):
    with (
        opened(postgres_url) as vault,
        pytest.raises(xmem.VaultError, match="nothing was changed"),
        vault._store.transaction(write=True) as db,
        suppress(sql.exc.DBAPIError),
    ):
        db.execute(sql.text("SELECT 1 / 0"))


def test_a_turn_that_is_lost_fails_no_write(postgres_server, postgres_url):
    with opened(postgres_url) as vault:
        with vault._store.locks.claim(Address("ana")):
            postgres_server.restart()
            vault.memory("ana").add("I row.")
        with vault._store.locks.claim(Address("ana")):
            assert texts(vault.memory("ana").messages()) == ["I row."]


def test_threads_do_not_queue_until_the_pool_is_used_up(postgres_url, monkeypatch):
    monkeypatch.setattr(database, "_CONNECTIONS", 2)
    monkeypatch.setattr(database, "_WAIT_SECONDS", 0.05)
    with opened(postgres_url) as vault, ThreadPoolExecutor(1) as pool, vault._store.transaction():
        assert pool.submit(vault.memory("ana").add, "I row.").result(PATIENCE)
        with vault._store.transaction(), pytest.raises(UnavailableError, match="busy"):
            vault.actors()


def test_rivals_all_get_through_pools_of_one(postgres_url, monkeypatch):
    monkeypatch.setattr(database, "_CONNECTIONS", 1)
    vaults, barrier = [opened(postgres_url) for _ in range(3)], threading.Barrier(9)

    def work(vault, actor):
        for _ in range(4):
            barrier.wait(PATIENCE)
            vault.memory(actor).add("I row.")

    with ThreadPoolExecutor(9) as pool:
        jobs = [pool.submit(work, vault, actor) for vault in vaults for actor in "abc"]
        assert [job.result(PATIENCE) for job in jobs] == [None] * 9
    assert [len(vaults[0].memory(actor).messages()) for actor in "abc"] == [12] * 3


def test_the_servers_own_defaults_change_nothing(postgres_url):
    for setting in ("synchronous_commit = off", "default_transaction_isolation = serializable"):
        run(postgres_url, f"ALTER DATABASE {postgres_url.rpartition('/')[2]} SET {setting}")
    with opened(postgres_url) as vault, vault._store.transaction(write=True) as db:
        assert db.scalar(sql.text("SHOW synchronous_commit")) == "on"
        assert db.scalar(sql.text("SHOW transaction_isolation")) == "read committed"


def test_other_programs_tables_are_left_alone(postgres_url):
    run(postgres_url, "CREATE TABLE public.messages AS SELECT 7; CREATE TABLE public.xmem ()")
    with pytest.raises(xmem.VaultError, match="no vault"):
        xmem.check(postgres_url)
    run(postgres_url, "CREATE SCHEMA xmem; CREATE TABLE xmem.theirs ()")
    with pytest.raises(xmem.VaultError, match="not an xmem vault"):
        opened(postgres_url)
    run(postgres_url, "DROP TABLE xmem.theirs")
    with opened(postgres_url) as vault:
        vault.memory("ana").add("I row.")
        assert vault.drop("ana")
    assert run(postgres_url, "SELECT * FROM public.messages") == [(7,)]
    run(postgres_url, "UPDATE xmem.xmem SET format = 3")
    with pytest.raises(xmem.VaultError, match="format 3"):
        opened(postgres_url)


def test_a_plain_user_needs_only_a_schema_of_its_own(postgres_url):
    run(postgres_url, "CREATE USER app PASSWORD 'p@s/s?'")
    url = f"postgres://app:p%40s%2Fs%3F@{postgres_url.partition('@')[2]}"
    with pytest.raises(xmem.VaultError, match="permission denied"):
        opened(url)
    run(postgres_url, "CREATE SCHEMA xmem AUTHORIZATION app")
    with opened(url) as vault:
        assert vault.memory("ana").add("I row.")


def test_a_database_that_cannot_hold_all_text_is_refused(postgres_server):
    with pytest.raises(xmem.VaultError, match="needs UTF8"):
        opened(postgres_server.new_database("ENCODING LATIN1 TEMPLATE template0"))


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://xmem:SECRET@{at}",
        "postgresql://xmem@{at}?password=SECRET",
        "postgresql://xmem:a@SECRET@{at}",
        "postgresql://xmem:SECRET/a@{at}",
        "postgresql://xmem:SECRET%zz@{at}",
        "postgresql://xmem:SECRET%ff@{at}",
        "postgresql://xmem:SECRET\0@{at}",
        "postgresql://{at}?password=a&SECRET",
        "postgresql://{at}&password=SECRET",
        "postgresql:/xmem:SECRET@{at}",
        "postgresql+psycopg://xmem:SECRET@{at}",
    ],
)
def test_no_error_shows_the_password(postgres_server, url):
    url = url.format(at=f"127.0.0.1:{postgres_server.port}/postgres")
    with pytest.raises(xmem.XmemError) as error:
        opened(url)
    assert "SECRET" not in told(error)


def test_no_error_shows_what_users_wrote(postgres_url):
    secret = "QUILLFERN"
    with opened(postgres_url) as vault:
        for rule in ("length(content) < 3", "content::integer > 0"):
            run(postgres_url, f"ALTER TABLE messages ADD CONSTRAINT rule CHECK ({rule})")
            with pytest.raises(xmem.VaultError, match="refused a value") as error:
                vault.memory("ana").add([secret, secret])
            assert secret not in told(error)
            run(postgres_url, "ALTER TABLE messages DROP CONSTRAINT rule")


def test_without_the_driver_it_says_what_to_install(postgres_url, monkeypatch):
    monkeypatch.delitem(sys.modules, database.__name__)
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(xmem.InputError, match=r"pip install '\.\[postgres]'"):
        opened(postgres_url)


def test_the_commands(postgres_server, postgres_url, tmp_path, monkeypatch, capsys, caplog):
    def command(line, code=0):
        assert main([*line.split(), "--vault", postgres_url]) == code
        text = "".join(capsys.readouterr())
        assert postgres_server.password not in text + caplog.text
        return text

    caplog.set_level("DEBUG")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("xmem.vault.as_embedder", HashEmbedder)
    monkeypatch.setattr("xmem.vault.built_in_classifier", lambda: by_sentence)
    Path("chat.txt").write_text("Ana: I keep bees.\n")
    assert "xmem add" in command("actors", 1)
    assert "made the vault postgresql://xmem@127" in command("add chat.txt --embedder hash")
    assert "now uses other" in command("reembed --embedder other")
    assert "xmem reembed" in command("search bees --embedder hash", 1)
    command("export ana.jsonl")
    command("import ana.jsonl --actor ben")
    command("drop --actor default")
    assert "bees" in command("search bees --actor ben")
    assert "sound" in command("check --rebuild")
    assert "pg_dump" in command("backup copy", 1)
    assert "no path" in command(f"backup {postgres_url}", 1)
    assert {file.name for file in tmp_path.iterdir()} == {"chat.txt", "ana.jsonl"}


def test_a_dump_restores_to_the_same_vault(postgres_server, postgres_url, tmp_path):
    make_vault(postgres_url)
    copy, programs, dump = postgres_server.new_database(), postgres.programs(), tmp_path / "dump"
    subprocess.run(
        [programs / "pg_dump", "-Fc", "-n", "xmem", "-f", dump, postgres_url], check=True
    )
    subprocess.run([programs / "pg_restore", "-d", copy, dump], check=True)
    assert xmem.check(copy) == []
    with opened(postgres_url) as first, opened(copy) as second:
        assert contents(second) == contents(first)
        assert second.memory("new").add("I row.")


def test_where_deleted_text_stays(postgres_server, postgres_url):
    def has_it(folder):
        run(postgres_url, "CHECKPOINT")
        files = (file for file in (postgres_server.data / folder).iterdir() if file.is_file())
        return any(b"marrowquist" in file.read_bytes().lower() for file in files)

    ((oid,),) = run(postgres_url, "SELECT oid FROM pg_database WHERE datname = current_database()")
    with opened(postgres_url) as vault:
        (ana := vault.memory("ana")).add(random_facts(5))
        ids = ana.add(["My word is MARROWQUIST."] * 2)
        run(postgres_url, "ANALYZE")
        ana.forget(ids)
    assert (has_it(f"base/{oid}"), has_it("pg_wal")) == (True, True)
    assert not run(postgres_url, "SELECT 1 FROM pg_stats s WHERE s::text ILIKE '%marrowquist%'")
    run(postgres_url, "VACUUM FULL")
    assert (has_it(f"base/{oid}"), has_it("pg_wal")) == (False, True)
    assert "MARROWQUIST" not in postgres_server.log.read_text()
