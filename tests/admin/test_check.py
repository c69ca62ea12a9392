import json
import shutil
import stat
from contextlib import closing
from pathlib import Path

import pytest
from conversations import everything
from curated import judge, opened, said
from databases import only_sqlite, run, stored
from fakes import HashEmbedder
from fixtures.make import contents, make_vault
from reliability.children import FORK, PATIENCE, running

import xmem
from xmem.cli import main
from xmem.space import load
from xmem.storage.schema import TABLES
from xmem.storage.store import Store

ANA = "space = 1"
PRIMARY = ("messages", "tombstones", "policies", "branches")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    make_vault(path := tmp_path_factory.mktemp("original") / "v.db")
    return path


@pytest.fixture
def path(original, location):
    """A vault with the same rows as the `original`."""
    if isinstance(location, Path):
        return Path(shutil.copy(original, location))
    with closing(Store(str(original), None)) as source, closing(Store(location, "hash")) as copy:
        for address in sorted(source.addresses(), key=source.version):
            tree = load(source, address)[1]
            for kind in TABLES:
                tree.changes.touched[kind].update(tree.nodes(kind))
            tree.changes.operations = source.audit(address)
            copy.commit(address, None, tree.take_change())
    return location


def primary(path):
    """With where each row lies, which would change if it were written again."""
    place = "rowid" if isinstance(path, Path) else "xmin::text"
    return [run(path, f"SELECT {place}, * FROM {t} WHERE key > 0 ORDER BY 2, 3") for t in PRIMARY]


def rebuild(path):
    return xmem.check(path, rebuild=True, embedder=HashEmbedder(), judge=judge)


def facts(path):
    with opened(path) as vault:
        return {space: held["semantics"] for space, held in contents(vault).items()}


def test_a_check_loads_no_model_and_changes_no_byte(path, monkeypatch):
    monkeypatch.setattr("xmem.vault.as_embedder", None)
    before = stored(path)
    assert xmem.check(path) == []
    assert stored(path) == before


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ("UPDATE passages SET span = '[1, 0'", "span can't be read"),
        ("UPDATE passages SET span = '[99, 0, 1]'", "words that aren't there"),
        ("DELETE FROM passages WHERE key = 1", "don't cover"),
        ("UPDATE passages SET vector = substr(vector, 1, 2) WHERE key = 2", "has 1 dimensions"),
        ("UPDATE passages SET keywords = substr(keywords, 9)", "not those of its text"),
        ("UPDATE categories SET vector = NULL", "vector can't be read"),
        (f"UPDATE episodes SET messages = 'null' WHERE {ANA}", "messages can't be read"),
        (f"DELETE FROM episodes WHERE {ANA}", "exactly one episode"),
        (f"UPDATE episodes SET messages = '[3, 1]' WHERE key = 1 AND {ANA}", "episode"),
        (f"UPDATE semantics SET text = NULL WHERE {ANA}", "text can't be read"),
        ("UPDATE semantics SET kind = 'rumour', links = '7'", "can't be read"),
        ("UPDATE semantics SET same_as = 99", "isn't there"),
        ("UPDATE semantics SET valid_to = NULL", "follow from its links"),
        ("UPDATE semantics SET valid_from = '2001-01-01'", "time of its message"),
        ("UPDATE themes SET semantics = '[99]'", "isn't there"),
        ("DELETE FROM themes", "in a theme if it is current"),
        ("DROP TABLE themes", "table themes is missing"),
        ("UPDATE spaces SET state = '{'", "can't be read"),
        (
            """UPDATE spaces SET state = replace(state, '"Message":', '"Message":1,"":')""",
            "given out",
        ),
    ],
)
def test_damage_to_what_is_derived_is_found_and_mended(original, path, damage, cause):
    run(path, damage)
    before, faults = primary(path), xmem.check(path)
    assert all(fault.rebuildable for fault in faults)
    assert any(cause in fault.cause for fault in faults)
    assert rebuild(path) == []
    assert primary(path) == before
    assert facts(path) == facts(original)  # with their ids and marks, and the LLM's words


def test_a_space_that_will_not_load_says_what_to_do(path):
    run(path, f"UPDATE themes SET semantics = '[99]' WHERE {ANA}")
    with opened(path) as vault:
        with pytest.raises(xmem.DamageError, match="xmem check"):
            vault.memory("ana").search("bees")
        assert vault.memory("ben").search("kiln")
        assert rebuild(path) == []
        assert "bees" in vault.memory("ana").search("bees")[0].text


def test_all_that_is_derived_can_be_made_again(path):
    for table in ("passages", "episodes", "semantics", "themes"):
        run(path, f"DELETE FROM {table}")
    before = primary(path)
    assert rebuild(path) == []
    assert primary(path) == before
    with opened(path) as vault:
        current = [fact.text for fact in vault.memory("ana").semantics()]
        assert {"Ana: My home is Ghent.", "Never book a flight without asking."} <= set(current)
        assert "QUILLFERN" not in repr(everything(vault.memory("ana")))
        assert "kiln" in repr(vault.memory("ben").semantics())


def test_marks_that_a_rebuild_cannot_save_are_named(path):
    run(path, "UPDATE semantics SET span = NULL WHERE marks LIKE '%pinned%'")
    (lost,) = rebuild(path)
    assert (lost.space.actor, "pin" in lost.cause) == ("ana", True)
    assert xmem.check(path) == []


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ("UPDATE messages SET time = 'noon' WHERE id = 'd1'", "time can't be read"),
        ("UPDATE messages SET content = NULL WHERE id = 'd1'", "content can't be read"),
        ("UPDATE messages SET id = 'd4' WHERE id = 'd1'", "used twice"),
        ("UPDATE messages SET erased = '[[0, 5]]' WHERE id = 'd1'", "not blank"),
        ("UPDATE audit SET time = 'noon' WHERE id = 1", "audit trail"),
    ],
)
def test_damage_to_primary_data_is_found_and_left_alone(path, damage, cause):
    run(path, damage)
    before, (fault,) = primary(path), xmem.check(path)
    assert (cause in fault.cause, fault.rebuildable) == (True, False)
    assert rebuild(path) == [fault]
    assert primary(path) == before


@only_sqlite
@pytest.mark.parametrize(
    ("damage", "cause", "is_mended"),
    [
        ("UPDATE semantics SET text = CAST(x'ff' AS TEXT)", "text can't be read", True),
        (f"UPDATE tombstones SET space = 99 WHERE {ANA}", "no space", False),
    ],
)
def test_damage_that_only_sqlite_lets_in(path, damage, cause, is_mended):
    run(path, damage)
    faults = xmem.check(path)
    assert (cause in faults[0].cause, faults[0].rebuildable) == (True, is_mended)
    assert rebuild(path) == ([] if is_mended else faults)


def test_backups_of_a_vault_in_use_are_each_one_moment(tmp_path):
    def write():
        ana = opened(path).memory("ana")
        for number in range(0, 10**6, 2):
            ana.add([said(f"My boat is B{each}.", each) for each in (number, number + 1)])
            theirs.send(number + 2)

    path, (ours, theirs) = tmp_path / "v.db", FORK.Pipe()
    with running((write,)):
        for number in range(4):
            assert ours.poll(PATIENCE)
            acknowledged = ours.recv()
            xmem.backup(path, copy := tmp_path / f"copy{number}")
            assert xmem.check(copy) == []
            with opened(copy) as vault:
                held = len(vault.memory("ana").messages())
            assert (held % 2, held >= acknowledged) == (0, True)


@only_sqlite
@pytest.mark.parametrize("has_links", [True, False])
def test_a_backup_is_private_whole_and_overwrites_nothing(path, tmp_path, monkeypatch, has_links):
    def refuse(*_):
        raise PermissionError

    if not has_links:
        monkeypatch.setattr(Path, "hardlink_to", refuse)
    xmem.backup(path, copy := tmp_path / "it's a copy?#%41")
    assert {file.name for file in tmp_path.iterdir()} == {path.name, copy.name}
    assert stat.S_IMODE(copy.stat().st_mode) == 0o600
    with opened(copy) as second, opened(path) as first:
        assert contents(second) == contents(first)
        assert Path(f"{copy}-wal").exists()
    (tmp_path / "old-wal").write_text("another vault's log")
    before = copy.read_bytes()
    for taken in (copy, path, tmp_path / "old"):
        with pytest.raises(xmem.InputError, match="overwrites nothing"):
            xmem.backup(path, taken)
    assert copy.read_bytes() == before


@only_sqlite
def test_the_commands(path, tmp_path, capsys, monkeypatch):
    def command(*arguments):
        return main([*arguments, "--vault", str(path)]), "".join(capsys.readouterr())

    monkeypatch.setattr("xmem.cli.vaults.as_stored", HashEmbedder)
    assert command("check") == (0, f"{path} is sound.\n")
    assert [command("backup", str(tmp_path / "copy"))[0] for _ in range(2)] == [0, 1]
    run(path, f"DELETE FROM passages WHERE key = 1 AND {ANA}")
    code, text = command("check")
    assert (code, "--rebuild" in text) == (1, True)
    assert text.startswith("In the actor 'ana': message 1: its passages don't cover it\n")
    (fault,) = json.loads(command("check", "--json")[1].rpartition("xmem: ")[0])
    assert fault["space"]["actor"] == "ana"
    assert command("check", "--rebuild") == (0, f"{path} is rebuilt and sound.\n")
