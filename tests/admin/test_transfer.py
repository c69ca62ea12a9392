import pytest
from conversations import everything, random_facts
from curated import day, judge, opened, said, texts
from fakes import HashEmbedder

import xmem


@pytest.fixture(scope="module")
def full():
    ana = opened().memory("ana")
    ana.define_category("Home", "where my home is")
    ana.add(random_facts(6), "old")
    ana.add([said("My home is Tartu.", 1), said("My home is Ghent. I own a kiln.", 2)], "s")
    ana.add(said("Truly my home is Ghent.\u2028林", 3, time="2024-04-01T10:00+09:00"), "s")
    ana.add({"role": "assistant", "tool_calls": [{"id": "a"}], "metadata": {"n": [1]}}, "t")
    ana.fork("s", "side")
    ana.use(ana.remember("Check twice.", "procedure", weight=2, category="Home"))
    ana.forget("m0", next(fact for fact in ana.semantics() if "own a kiln" in fact.text))
    ana.add_policy("close", session="old")
    ana.review(apply=True, now=day(30))
    return ana


def test_an_export_is_lossless_whatever_the_embedder(full, tmp_path):
    full.export(tmp_path / "a")
    opened(tmp_path / "v.db", embedder=HashEmbedder("other", 32)).memory("b").import_(
        tmp_path / "a"
    )
    copy = opened(tmp_path / "v.db", embedder=HashEmbedder("other", 32)).memory("b")
    copy.export(tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert everything(copy) == everything(full)
    assert copy.semantics(history=True) == full.semantics(history=True)
    assert copy.working("s", "side") == full.working("s", "side")
    copy.add([random_facts(1)[0], said("My home is Oslo.", 99)])
    assert [fact.text for fact in copy.semantics() if "home" in fact.text] == [
        "Ana: My home is Oslo."
    ]
    assert len(copy.messages()) == len(full.messages()) + 1
    with pytest.raises(xmem.InputError, match="empty memory"):
        copy.import_(tmp_path / "a")


@pytest.mark.parametrize("way", ["reopening", "an export"])
def test_extract_and_replaces_still_hold_after(way, location, tmp_path):
    with opened(location) as vault:
        ana = vault.memory("ana")
        ana.add(said("I keep bees.", 0))
        (bees,) = ana.semantics()
        ana.add(said("I own a kiln. Always wear gloves.", 1), extract=False)
        goats = ana.remember("I herd goats.", time=day(2), replaces=bees)
        ana.export(tmp_path / "export")
        if way == "an export":
            vault.drop("ana")
            ana.import_(tmp_path / "export")
    for rebuild in (False, True):  # which finds the facts and their links again
        assert xmem.check(location, rebuild=rebuild, embedder=HashEmbedder(), judge=judge) == []
        with opened(location) as vault:
            ana = vault.memory("ana")
            assert texts(ana.semantics()) == ["Ana: I herd goats."]
            found = {fact.id: (fact.status, fact.valid_to) for fact in ana.semantics(history=True)}
            assert found == {bees.id: ("superseded", day(2)), goats: ("current", None)}
            assert ana.search("kiln", "message")[0].id == "d1"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version": 2', '"version": 3', "version 3"),
        ('"format": "xmem"', '"format": "chat"', "no xmem export"),
        ('"id": "d1"', '"id": d1', "not JSON"),
        ('"id": "d1"', '"id": "theme:1"', "kept for"),
        ('"id": "d1"', '"id": "d2"', "used twice"),
        ('"id": "d1"', '"ID": "d1"', "ID: no such key"),
        ('"action": "close"', '"action": "purge"', "action"),
        ('"type": "policy"', '"type": []', "type is one of"),
        ('"span": [7, 0, 17]', '"span": [7, 0, 99]', "words that aren't there"),
        ('["update", 7]', '["update", 77]', "semantic that isn't there"),
        ('"archived": true', '"archived": false', "in a theme"),
        ('"parent": null, "start"', '"parent": "side", "start"', "later than its parent"),
    ],
)
def test_a_bad_file_names_its_line_and_stores_nothing(full, tmp_path, old, new, cause):
    full.export(path := tmp_path / "a")
    text = path.read_text("utf-8")
    line = text[: text.index(old)].count("\n") + 1
    path.write_text(text.replace(old, new, 1), "utf-8")
    vault = opened()
    with pytest.raises(xmem.InputError, match=f"line {line}: .*{cause}"):
        vault.memory("ana").import_(path)
    assert (vault.actors(), everything(vault.memory("ana"))) == ([], [])


def test_a_file_that_was_cut_short_is_refused(full, tmp_path):
    full.export(path := tmp_path / "a")
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:-1]))
    with pytest.raises(xmem.InputError, match="not the header's"):
        opened().memory("ana").import_(path)


def test_an_export_replaces_a_file_only_when_asked(full, tmp_path):
    (path := tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(xmem.InputError, match="there already"):
        full.export(path)
    assert path.read_text() == "mine"
    full.export(path, overwrite=True)
    assert path.read_text("utf-8").startswith('{"format": "xmem"')


@pytest.mark.parametrize("name", ["own.db", "other.db", "other.db-wal", "link", "closed"])
def test_an_export_never_replaces_a_vault(tmp_path, name):
    opened(tmp_path / "closed").close()
    (tmp_path / "link").symlink_to("other.db")
    with opened(tmp_path / "own.db") as own, opened(tmp_path / "other.db") as other:
        other.memory("ben").add("I keep bees.")
        with pytest.raises(xmem.InputError, match="is a vault"):
            own.memory("ana").export(tmp_path / name, overwrite=True)
    assert len(opened(tmp_path / "other.db").memory("ben").messages()) == 1
