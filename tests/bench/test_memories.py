import pytest
from bench_models import run, two_conversations
from fakes import FAKES, HashEmbedder, ScriptedReader

import xmem
from xmem.bench.finished import vault_path
from xmem.bench.memories import draw_question, open_memory
from xmem.cli import main


@pytest.fixture
def data(tmp_path):
    return two_conversations(tmp_path / "data.json")


@pytest.fixture
def folder(data, tmp_path):
    run(tmp_path / "run", *data, "systems=[xmem,flat]")
    return tmp_path / "run"


def test_an_opened_memory_answers_as_the_run_did_and_edits_spare_the_cache(data, tmp_path):
    records, _ = run(folder := tmp_path / "run", *data, "systems=[best_fixed]")
    row = records["best_fixed"][0]
    cached = vault_path(folder, "best_fixed", row["conversation"])
    before = cached.read_bytes()
    with open_memory(folder, "best_fixed", row["conversation"]) as memory:
        recall = memory.ask(row["question"], decline=False).recall
        assert (recall.text, recall.probe_tokens) == (row["context"], 0)
        memory.forget("m")
        memory.add("I keep llamas.")
    assert cached.read_bytes() == before
    with open_memory([*FAKES, *data], conversation=row["conversation"]) as memory:
        assert [each.text for each in memory.messages()] == ["I keep bees.", "Nice."]


def test_a_python_part_of_the_run_must_be_given_again(data, tmp_path):
    def first(relevance, edges, count):
        return [0]

    records, _ = run(folder := tmp_path / "run", *data, variants={"own": {"selector": first}})
    with pytest.raises(xmem.InputError, match="selector="), open_memory(folder, "own", "other"):
        pass
    with open_memory(folder, "own", "other", selector=first) as memory:
        assert "goats" in memory.recall("What do I keep?").text
    assert draw_question(folder, records["own"][0]["question_id"], "own", "talk_abs").axes


def test_the_commands_copy_and_draw(folder, data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    other = ["--conversation", "other"]
    assert main(["open", "run", *other, "--out", "mine.db"]) == 0
    with xmem.open("mine.db", embedder=HashEmbedder()) as vault:
        assert vault.memory("conversation").get("m").text == "I keep goats."
    assert main(["draw", *FAKES, *data, *other, "--question", "Who?", "--out", "asked.svg"]) == 0
    assert "I keep goats." in (tmp_path / "asked.svg").read_text()
    monkeypatch.delattr(ScriptedReader, "generate")
    monkeypatch.delattr(HashEmbedder, "embed")
    assert main(["draw", "run", "--id", "other/1", "--out", "recorded.png"]) == 0
    assert (tmp_path / "recorded.png").read_bytes().startswith(b"\x89PNG")


def test_the_commands_name_what_is_wrong(folder, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for command, cause in {
        "open run --out new.db": "Name one of",
        "open run --conversation other --out data.json": "exists already",
        "open run --system flat --out new.db": "no vault",
        "open run limit=3 --out new.db": "either",
        "open absent --out new.db": "not a run's folder",
        "draw run --id q9 --out new.png": "no record",
        "draw run --id q1 --out new": "must end in",
        "draw limit=3 --id q1 --out new.png": "needs a run's folder",
    }.items():
        assert main(command.split()) == 1
        assert cause in capsys.readouterr().err
    assert not list(tmp_path.glob("new*"))
