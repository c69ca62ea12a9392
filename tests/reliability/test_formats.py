"""What format 1 wrote must always open. If this fails, migrate: don't make the fixtures again."""

import json
import os
import shutil
import signal
import sqlite3
from contextlib import closing
from itertools import count
from pathlib import Path

import postgres
import pytest
import sqlalchemy as sql
from beliefs import system
from curated import day, judge, opened, said, texts
from databases import only_sqlite, run, stored
from fakes import HashEmbedder
from fixtures.contents import contents, held
from fixtures.make import fact_on
from reliability.children import as_another_user, finished

import xmem
from xmem.bench.folder import RunFolder
from xmem.bench.report import read_summary, write_report
from xmem.bench.summary import summarise
from xmem.models.classifier import built_in_classifier
from xmem.nodes import Message, Semantic, Span
from xmem.storage.migration import upgraded

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format1"
ZONES = ["Asia/Tokyo", "America/Los_Angeles"]


def restore(location):
    """Put the vault of format 1 there, and return what it holds."""
    if isinstance(location, Path):
        shutil.copy(FORMAT_1 / "vault.sqlite", location)
        return json.loads((FORMAT_1 / "sqlite.json").read_text())
    postgres.run(location, (FORMAT_1 / "vault.sql").read_text("utf-8"))
    return json.loads((FORMAT_1 / "postgresql.json").read_text())


def test_the_fixture_has_a_row_in_every_table(tmp_path):
    restore(path := tmp_path / "v.db")
    with closing(sqlite3.connect(path)) as db:
        for (table,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
            assert db.execute(f"SELECT 1 FROM {table}").fetchone(), table


@pytest.mark.parametrize("name", ZONES)
def test_a_vault_of_format_1_opens_whole_and_takes_writes(location, zone, name):
    expected = restore(location)
    zone(name)
    with opened(location) as vault:
        assert contents(vault) == expected
        app, everything = vault.tokens.find("app"), vault.tokens.find("all")
        assert (app.actors, app.pools, app.access) == (("ana",), ("team",), "write")
        assert (everything.everything, everything.access) == (True, "admin")
        assert vault.tokens.create_first() is None
        ana = vault.memory("ana")
        assert all(message.time.tzinfo for message in ana.messages())
        assert "cello" in ana.recall("What did Ana do with the cello?").text
        ana.add([said("I owe Pim a ladder.", 4), said("My home is Oslo.", 99)])
        assert "Pim" not in repr(ana.messages())
        assert [f.text for f in ana.semantics() if "home" in f.text] == ["Ana: My home is Oslo."]
        ana.forget("gate")
        assert b"garage" not in stored(location)  # its correction
    assert xmem.check(location) == []


def test_times_keep_their_moment_when_migrated_where_they_were_written(tmp_path, zone):
    restore(path := tmp_path / "v.db")
    zone("Asia/Tokyo")
    with opened(path) as vault:
        times = [vault.memory("ana").get(id).time.isoformat() for id in ("d0", "d1")]
    assert times == ["2024-03-09T10:00:00+09:00", "2024-03-10T10:00:00+02:00"]


@pytest.mark.parametrize("name", ZONES)
def test_an_export_of_format_1_is_imported_whole(location, zone, name):
    expected = json.loads((FORMAT_1 / "sqlite.json").read_text())["ana///"]
    zone(name)
    with opened(location) as vault:
        (ana := vault.memory("ana")).import_(FORMAT_1 / "export.jsonl")
        assert held(ana) | {"audit": expected["audit"]} == expected
        ana.forget("gate")
        assert b"garage" not in stored(location)
    assert xmem.check(location) == []


@pytest.mark.parametrize(
    ("erased", "links"),
    [([1, 1], [(1,), (2,)]), ([2, 0], [(1,), (1,)]), ([2, 1], [(), ()]), ([0, 0], [(), ()])],
)
def test_corrections_of_one_moment_are_linked_only_where_it_is_clear(erased, links):
    said = [Message(k, "", "", day(0), erased=((0, 0),) * n) for k, n in enumerate(erased, 1)]
    stated = [Message(key, "", "", day(0), kind="fact") for key in (3, 4)]
    facts = {m.key - 2: Semantic(m.key - 2, "", Span(m.key, 0, 0), None, day(0)) for m in stated}
    messages = upgraded({Message: {m.key: m for m in said + stated}, Semantic: facts})[Message]
    assert [messages[key].corrects for key in (3, 4)] == links


def test_a_process_of_format_1_fails_on_a_migrated_vault(location):
    restore(location)
    its_version = "SELECT id, revision, erased FROM spaces"
    assert run(location, its_version)
    opened(location).close()
    with pytest.raises(Exception, match="erased"):
        run(location, its_version)


def test_a_migration_that_is_killed_loses_nothing(location):
    def killed(last):
        steps = count()

        @sql.event.listens_for(sql.Engine, "after_cursor_execute")
        def _(*__):
            if next(steps) == last:
                os.kill(os.getpid(), signal.SIGKILL)

        opened(location)

    expected, formats = restore(location), []
    for last in count(0, 7):
        (code,) = finished((killed, last))
        formats += run(location, "SELECT format FROM xmem")[0]
        if code != -signal.SIGKILL:
            break
    assert (code, formats[-1]) == (0, 2)
    assert formats.count(1) > 5
    with opened(location) as vault:
        assert contents(vault) == expected
    assert xmem.check(location) == []


def test_processes_that_open_it_at_once_migrate_it_once(location):
    expected = restore(location)
    assert finished(*[(lambda: os._exit(contents(opened(location)) != expected),)] * 3) == [0] * 3


@only_sqlite
def test_a_backup_leaves_the_format_as_it_is(location, tmp_path):
    restore(location)
    xmem.backup(location, tmp_path / "copy")
    assert [run(each, "SELECT format FROM xmem") for each in (location, tmp_path / "copy")] == [
        [(1,)]
    ] * 2


@only_sqlite
def test_a_damaged_vault_of_format_1_can_still_be_mended(location):
    restore(location)
    run(location, "UPDATE semantics SET valid_from = 'soon' WHERE key = 2")
    assert [fault.rebuildable for fault in xmem.check(location)] == [True] * 2
    assert xmem.check(location, rebuild=True, embedder=HashEmbedder(), judge=judge) == []


def test_a_read_only_vault_of_format_1_is_read_and_left_alone():
    def child(folder):
        with opened(folder / "v.db") as vault:
            assert contents(vault) == json.loads((folder / "expected").read_text())
            with pytest.raises(xmem.VaultError, match="readonly"):
                vault.memory("ana").add("I keep goats.")

    def prepare(folder):
        (folder / "expected").write_text(json.dumps(restore(folder / "v.db")))
        (folder / "v.db").chmod(0o400)

    with as_another_user(prepare, child) as folder:
        assert (folder / "v.db").read_bytes() == (FORMAT_1 / "vault.sqlite").read_bytes()


@pytest.fixture(params=["vault", "export"])
def lived(request, tmp_path):
    """Where a memory of format 1 lies that took a pasted line and a command for rules."""
    path = tmp_path / "v.db"
    if request.param == "vault":
        shutil.copy(FORMAT_1 / "lived.sqlite", path)
    else:
        with opened(path) as vault:
            vault.memory("ana").import_(FORMAT_1 / "lived.jsonl")
    return path


def assert_only_the_true_rule_instructs(memory):
    told = system(memory, record_use=False)
    assert "Always answer in metric units." in told
    assert [word for word in ("invoices", "tests") if word in told] == []


def test_false_rules_of_format_1_instruct_nobody_even_before_a_rebuild(lived):
    with opened(lived, classifier=built_in_classifier()) as vault:
        ana = vault.memory("ana")
        assert {fact_on(ana, word).kind for word in ("invoices", "tests")} == {"preference"}
        assert_only_the_true_rule_instructs(ana)


def test_a_rebuild_gives_format_1_the_new_facts_and_keeps_the_users_edits(lived):
    with opened(lived) as vault:
        ana = vault.memory("ana")
        messages = ana.messages()
        ids = {word: fact_on(ana, word).id for word in ("bees", "cello", "9052")}
        assert "cats" in fact_on(ana, "glazier").text
    parts = {"embedder": HashEmbedder(), "judge": judge, "classifier": built_in_classifier()}
    for _ in range(2):  # the second changes nothing
        assert xmem.check(lived, rebuild=True, **parts) == []
        with opened(lived, **parts) as vault:
            ana = vault.memory("ana")
            assert sorted(texts(ana.semantics(history=True))) == [
                "Ana: Always answer in metric units.",
                "Ana: I drive a red van.",
                "Ana: I keep bees.",
                "Ana: I play the cello.",
                "Ana: I swim on Fridays.",
                "Ana: I work as a glazier",
                "Ana: My gate code is 9052.",
                "Ana: and I have two cats.",
            ]
            assert {word: fact_on(ana, word).id for word in ids} == ids
            marked = {f.id: (f.pinned, f.weight) for f in ana.semantics()}
            assert {id: marks for id, marks in marked.items() if marks != (False, 1)} == {
                ids["bees"]: (True, 1),
                ids["cello"]: (False, 3),
            }
            assert_only_the_true_rule_instructs(ana)
            assert [(m.id, m.text) for m in ana.messages()] == [(m.id, m.text) for m in messages]
            assert "pay@example.com" in ana.search("invoices", "message")[0].text
        assert [word for word in (b"quillfern", b"code is 7741") if word in stored(lived)] == []
    with opened(lived, **parts) as vault:
        vault.memory("ana").forget("d6")
    assert b"code is 9052" not in stored(lived)  # it corrects that message


def test_a_run_of_format_1_is_reported(tmp_path):
    run = shutil.copytree(FORMAT_1 / "run", tmp_path / "run")
    assert "What do I keep?" in write_report([run], tmp_path / "report").read_text("utf-8")
    assert summarise(RunFolder(run))["systems"].keys() == read_summary(run)["systems"].keys()
