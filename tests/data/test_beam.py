import json
import os
from datetime import datetime
from pathlib import Path

import pytest
from bench_models import run

from xmem.bench.config import quoted

BATCHES = [
    [
        {"id": 0, "role": "user", "content": "I keep bees on my roof ->-> 1,2", "index": "1,2"}
        | {"time_anchor": "March-05-2024", "question_type": "main_question"},
        {"id": 1, "role": "assistant", "content": "Good. ->-> 1,N/A\nHow many?"},
    ],
    [{"id": 2, "role": "user", "content": "Three hives.", "time_anchor": "April-01-2024"}],
]
PROBES = {
    "abstention": [{"question": "Which wax?", "ideal_response": "Not said.", "rubric": ["None"]}],
    "knowledge_update": [
        {"question": "How many?", "answer": 3, "rubric": ["Three", "Hives"]}
        | {"source_chat_ids": {"original_info": [0, 0], "updated_info": [[2], 99]}}
    ],
}


def in_turns(batches):
    return [{"batch_number": 1, "time_anchor": None, "turns": [batch]} for batch in batches]


@pytest.fixture
def folder(tmp_path):
    def folder(chat, probes=PROBES, name="chat.json"):
        questions = tmp_path / "chats/1/probing_questions"
        questions.mkdir(parents=True, exist_ok=True)
        (questions / "probing_questions.json").write_text(json.dumps(probes))
        (questions.parent / name).write_text(json.dumps(chat))
        return str(tmp_path / "chats")

    return folder


def test_annotations_are_hidden_and_labels_are_read(load, folder):
    data = load("beam", path=folder(in_turns(BATCHES)))
    assert [tuple(message.values()) for message in data.messages("1")] == [
        ("0", "user", "I keep bees on my roof", datetime(2024, 3, 5), "s1"),
        ("1", "assistant", "Good.\nHow many?", datetime(2024, 3, 5, 0, 0, 1), "s1"),
        ("2", "user", "Three hives.", datetime(2024, 4, 1), "s2"),
    ]
    unanswerable, update = data.questions["1"]
    assert (unanswerable.rule, unanswerable.gold) == ("abstain", "Not said.")
    assert (update.gold, update.evidence, update.rubric) == ("3", ("0", "2"), ("Three", "Hives"))
    assert update.query.speaker == "User"
    assert data.notes == {"evidence ids unusable": 1, "questions without evidence": 1}


PLANS = [{"plan-1": in_turns(BATCHES[:1])}, {"plan-2": in_turns(BATCHES[1:])}]


@pytest.mark.parametrize(
    ("size", "chat"),
    [("500K", BATCHES), ("10M", [{"plan-1": None, "plan-2": None} | plan for plan in PLANS])],
)
def test_the_hub_and_the_repository_give_the_same(load, folder, tmp_path, size, chat):
    hub = tmp_path / "hub"
    hub.mkdir()
    card = f"configs:\n- config_name: default\n  data_files:\n  - split: {size}\n    path: a.jsonl"
    (hub / "README.md").write_text(f"---\n{card}\n---\n")
    row = {"conversation_id": "1", "chat": chat, "probing_questions": repr(PROBES)}
    (hub / "a.jsonl").write_text(json.dumps(row))
    rows, local = load("beam", size=size, hub=str(hub)), load("beam", path=folder(PLANS))
    assert (rows.messages("1"), rows.questions) == (local.messages("1"), local.questions)
    assert len(rows.messages("1")) == 3


def test_the_authors_shortened_chat_is_preferred(load, folder):
    folder(in_turns(BATCHES))
    path = folder(in_turns(BATCHES[:1]), name="chat_trunecated.json")
    assert len(load("beam", path=path).messages("1")) == 2


def test_odd_dates_and_ids_keep_the_order_and_are_counted(load, folder):
    undated = [{"id": 2, "role": "user", "content": "Hello.", "time_anchor": "soon"}]
    data = load("beam", path=folder(in_turns([*BATCHES[::-1], undated])))
    times = [message["time"] for message in data.messages("1")]
    assert times == sorted(set(times))
    assert [message["id"] for message in data.messages("1")] == ["2", "0", "1", "2-2"]
    odd = (
        "message ids repeated",
        "sessions without a date",
        "sessions dated before the one before",
    )
    assert [data.notes[note] for note in odd] == [1, 1, 1]


def test_what_is_no_beam_is_refused(refusal, folder, tmp_path):
    assert "The sizes are" in refusal("beam", size="2M")
    assert "The splits are" in refusal("beam_part", split="train")
    assert "has no chats" in refusal("beam", path=str(tmp_path))
    assert "is no folder" in refusal("beam", path=str(tmp_path / "none"))
    assert "is missing" in refusal("beam_part", path=folder(PLANS))
    for chat in ({"a": 1}, [{"speaker": "Ana"}], [{"turns": [[{"id": 0}]]}], [3]):
        assert "not a BEAM chat" in refusal("beam", path=folder(chat))
    assert "not a BEAM chat" in refusal("beam", path=folder(PLANS, "{oops"))


def test_a_judge_scores_a_run_by_the_rubric(load, folder, tmp_path):
    chosen = ["dataset=beam", f"dataset.path={quoted(folder(PLANS))}", "metric=judge"]
    chosen += ["systems=[raptor]", "+judge={_target_:bench_models.Writer,reply:'0.5'}"]
    rows, summary = run(tmp_path / "run", *chosen)
    assert summary["systems"]["raptor"]["metrics"]["judge"]["value"] == 0.5
    assert rows["raptor"][1]["scores"]["recall_excerpted"] == 1


@pytest.mark.skipif(
    not Path(os.environ.get("XMEM_DATA", ""), "beam/100K").is_dir(), reason="needs BEAM's files"
)
def test_the_published_dev_chats(load):
    data = load("beam_part", split="dev")
    assert {id: len(each) for id, each in data.questions.items()} == dict.fromkeys(
        ["1", "5", "9", "13", "17"], 20
    )
    assert not any("->->" in each["content"] for id in data.questions for each in data.messages(id))
