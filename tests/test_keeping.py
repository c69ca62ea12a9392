"""What a vault holds stays as it was meant: its times, ids, settings and vectors."""

from datetime import UTC, datetime

import pytest
from conversations import everything, random_facts, turns
from curated import judge, opened, said, texts
from databases import run
from fakes import HashEmbedder
from reliability.children import as_another_user

import xmem
from xmem import times

CALL = {"id": "c1", "type": "function", "function": {"name": "pay", "arguments": "{}"}}


def test_a_stored_time_is_one_moment_in_any_zone(location, tmp_path, zone):
    zone("Asia/Tokyo")
    with opened(location) as vault:
        ana = vault.memory("ana")
        ana.add(said("My home is Tartu.", 0, time="2024-03-01T12:00"))
        ana.add(said("My home is Ghent.", 1, time="2024-03-01T12:00+00:00"))
        ana.use(ana.semantics(), now="2024-03-02T09:00")
    zone("America/Los_Angeles")
    assert xmem.check(location) == []
    with opened(location) as vault:
        vault.memory("ana").export(tmp_path / "export")
        (copy := vault.memory("copy")).import_(tmp_path / "export")
        assert copy.messages()[0].time == datetime(2024, 3, 1, 3, tzinfo=UTC)
        (fact,) = copy.semantics()
    assert (fact.text, fact.last_used) == (
        "Ana: My home is Ghent.",
        datetime(2024, 3, 2, tzinfo=UTC),
    )


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("1955-07-01T12:00", "1955-07-01T12:00:00+01:00"),
        ("1000-01-01T00:00", "1000-01-01T00:00:00+01:00"),
        ("8996-02-29T00:00", "8996-02-29T00:00:00+01:00"),
        ("2024-07-01T12:00:00.000001", "2024-07-01T12:00:00.000001+02:00"),
        ("2024-03-31T02:30", "2024-03-31T02:30:00+01:00"),
    ],
)
def test_no_system_is_asked_for_the_offset_of_a_year_that_windows_refuses(zone, given, meant):
    class OnWindows(datetime):
        def timestamp(self):
            assert self.tzinfo or 1971 <= self.year < 3000
            return super().timestamp()

    zone("Europe/Berlin")
    assert times.with_offset(OnWindows.fromisoformat(given)).isoformat() == meant


def test_any_year_can_be_stored_and_filtered_by(fake_memory):
    fake_memory.add(
        [said("I was born.", 0, time="1955-01-01"), said("I am.", 1, time="8000-01-01")]
    )
    assert [item.id for item in fake_memory.search("born", until="1960-01-01")] == ["d0"]
    assert all(item.time.tzinfo for item in everything(fake_memory))


def test_a_caller_is_told_which_ids_were_passed_over(fake_memory, caplog):
    ana = fake_memory
    ana.add([said("My PIN is 1234.", 0), said("My code is 1234.", 1), said("I keep bees.", 2)])
    ana.forget("d0", ana.semantics()[1])
    again = [said("My PIN is 9876.", 0), said("My code is 9876.", 1), said("I keep bees.", 2)]
    ids = ana.add([*again, said("I sail.", 3)])
    assert (ids, ids.forgotten, ids.known) == (["d0", "d1", "d2", "d3"], ["d0", "d1"], ["d2"])
    assert "passed over 2 ids" in caplog.text
    assert "9876" not in repr(everything(ana))


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ({"name": "Bob"}, "another speaker"),
        ({"name": None}, "another speaker"),
        ({"role": "user"}, "another role"),
        ({"tool_calls": [CALL]}, "its tool calls"),
    ],
)
def test_an_id_that_comes_again_from_someone_else_is_an_error(fake_memory, other, cause):
    first = said("I agree.", 0, role="assistant")
    with pytest.raises(xmem.InputError, match=cause):
        fake_memory.add([first, first | other])
    fake_memory.add(first)
    with pytest.raises(xmem.InputError, match=cause):
        fake_memory.add(first | other)


def test_a_vault_that_was_read_while_read_only_takes_writes_again():
    def prepare(folder):
        with opened(folder / "v.db") as vault:
            vault.memory("ana").add("I keep bees.")

    def child(folder):
        (path := folder / "v.db").chmod(0o400)
        with opened(path) as vault:
            assert len(vault.memory("ana").messages()) == 1
        path.chmod(0o600)
        with opened(path) as vault:
            vault.memory("ana").add("I keep goats.")

    with as_another_user(prepare, child) as folder, opened(folder / "v.db") as vault:
        assert len(vault.memory("ana").messages()) == 2


@pytest.mark.parametrize("by_check", [False, True])
def test_a_rebuild_keeps_the_ids_of_all_that_it_leaves_as_it_was(location, by_check):
    with opened(location) as vault:
        ana = vault.memory("ana")
        ana.add([*random_facts(40), said("My car is a Skoda.", 1)])
        before = everything(ana)
        if by_check:
            assert xmem.check(location, rebuild=True, embedder=HashEmbedder(), judge=judge) == []
        else:
            ana.rebuild()
        assert everything(ana) == before
        assert len(ana.themes()) > 3


def test_a_vault_keeps_the_settings_that_it_was_built_with(location):
    chosen = {
        "curation": {"supersede": False},
        "semantics": {"resolve_dates": False},
        "episodes": {"max_messages": 2},
    }
    chat = "My home is Tartu.", "My home is Ghent.", "I sold my cello yesterday.", "I like tea."
    with opened(location, settings=chosen | {"budget": 9}) as vault:
        vault.memory("ana").add(turns(*(f"Ana: {each}" for each in chat)))
        before = everything(vault.memory("ana"))
    with opened(location, settings={"curation": {"supersede": True}}) as vault:
        vault.memory("ana").search("tea")  # which records nothing
    models = {"embedder": HashEmbedder(), "judge": judge}
    assert xmem.check(location, rebuild=True, **models) == []
    with opened(location) as vault:
        vault.memory("ana").rebuild()
        assert everything(vault.memory("ana")) == before
        assert vault.settings.budget == 500
    xmem.check(location, rebuild=True, settings={"curation": {"supersede": True}}, **models)
    with opened(location) as vault:
        assert "Tartu" not in repr(texts(vault.memory("ana").semantics()))
        assert (vault.settings.curation.supersede, vault.settings.episodes.max_messages) == (
            True,
            2,
        )


def test_an_embedder_of_the_same_name_and_another_size_is_refused(location):
    early = opened(location, embedder=HashEmbedder("mine", 48))
    with opened(location, embedder=HashEmbedder("mine", 32)) as vault:
        vault.memory("ana").add("I keep bees.")
    with early, opened(location, embedder=HashEmbedder("mine", 48)) as late:
        for vault in (early, late):
            for call, actor in [("add", "ben"), ("add", "ana"), ("search", "ana")]:
                with pytest.raises(xmem.XmemError, match=r"32 dimensions.* 48"):
                    getattr(vault.memory(actor), call)("I keep goats.")
        assert late.actors() == ["ana"]
    xmem.reembed(location, HashEmbedder("mine", 48))
    with opened(location, embedder=HashEmbedder("mine", 48)) as vault:
        assert vault.memory("ana").search("bees")


def test_a_check_finds_and_mends_a_space_whose_vectors_have_another_size(location):
    for actor, size in [("ben", 48), ("ana", 32)]:
        with opened(location, embedder=HashEmbedder("mine", size)) as vault:
            vault.memory(actor).add("I keep bees.")
        if actor == "ben":
            run(location, "UPDATE xmem SET dimensions = NULL")
    faults = xmem.check(location)
    assert {(f.space.actor, "48 dimensions" in f.cause) for f in faults} == {("ben", True)}
    with opened(location, embedder=(mine := HashEmbedder("mine", 32))) as vault:
        with pytest.raises(xmem.DamageError, match="32 and of 48"):
            vault.memory("ben").search("bees")
        assert xmem.check(location, rebuild=True, embedder=mine) == []
        assert vault.memory("ben").search("bees")


@pytest.mark.parametrize(
    "refused",
    [
        lambda ana: ana.add({"id": "d0", "content": "other"}),
        lambda ana: ana.correct("semantic:9", "I keep goats."),
        lambda ana: ana.remove_category("Unknown"),
        lambda ana: ana.remember("Kites", category="Unknown"),
    ],
)
def test_a_write_that_changed_nothing_leaves_the_space_loaded(monkeypatch, refused):
    vault = opened()
    (ana := vault.memory("ana")).add(said("I keep bees.", 0))
    monkeypatch.delattr(type(vault._store), "load")
    with pytest.raises(xmem.XmemError):
        refused(ana)
    assert ana.get("d0").text == "I keep bees."
