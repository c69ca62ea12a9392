from datetime import datetime
from pathlib import Path

import pytest

from xmem.data import files, locomo
from xmem.data.benchmark import Query


def sample(id="conv-26", qa=None):
    def turn(id, text, **more):
        return {"speaker": "Odile", "dia_id": id, "text": text, **more}

    return {
        "sample_id": id,
        "conversation": {
            "speaker_a": "Odile",
            "session_10_date_time": "12:05 am on 3 July, 2021",
            "session_10": [turn("D10:1", "The hive swarmed.")],
            "session_2_date_time": "4:30 pm on 9 April, 2021",
            "session_2": [
                turn("D2:1", " I keep bees now. "),
                turn("D2:2", "Voilà!", blip_caption="a photo of a hive", query="LABEL"),
            ],
            "session_11_date_time": "9:00 am on 1 August, 2021",
        },
        "qa": qa
        or [
            {"question": "Wasps?", "adversarial_answer": "LABEL", "category": 5, "evidence": []},
            {"question": "What? ", "answer": "LABEL, b", "category": 1, "evidence": ["D2:1"]},
            {"question": "When?", "answer": 2021, "category": 2, "evidence": ["D2:1"]},
            {"question": "Why?", "answer": "LABEL; so", "category": 3, "evidence": ["D2:1"]},
        ],
        "observation": {"session_2_observation": "LABEL"},
        "session_summary": {"session_2_summary": "LABEL"},
        "event_summary": {"events_session_2": "LABEL"},
    }


def test_messages_are_in_session_order_with_captions(load, write):
    data = load("locomo", path=write([sample()]), split="dev")
    april = {"name": "Odile", "time": datetime(2021, 4, 9, 16, 30), "session": "session_2"}
    july = {"name": "Odile", "time": datetime(2021, 7, 3, 0, 5), "session": "session_10"}
    assert data.messages("conv-26") == [
        april | {"id": "D2:1", "content": "I keep bees now."},
        april | {"id": "D2:2", "content": "Voilà! [shares a photo of a hive]"},
        july | {"id": "D10:1", "content": "The hive swarmed."},
    ]


def test_questions_keep_their_place_in_the_file(load, write):
    data = load("locomo", path=write([sample()]), split="dev")
    assert [(q.id, q.query, q.gold, q.category, q.rule) for q in data.questions["conv-26"]] == [
        ("conv-26/1", Query("What? "), "LABEL, b", 1, "list"),
        ("conv-26/2", Query("When?"), "2021", 2, "plain"),
        ("conv-26/3", Query("Why?"), "LABEL; so", 3, "first_clause"),
    ]
    assert data.categories == {"1": "multi-hop", "2": "temporal", "3": "open-domain"}
    assert data.notes == {}


def test_adversarial_questions_come_on_request(load, write):
    data = load("locomo", path=write([sample()]), split="dev", adversarial=True)
    first = data.questions["conv-26"][0]
    assert (first.id, first.gold, first.rule) == ("conv-26/0", "Not mentioned", "abstain")
    assert data.notes == {"questions without evidence": 1}


def test_no_label_reaches_a_system(load, write):
    data = load("locomo", path=write([sample()]), split="dev", adversarial=True)
    seen = [data.messages("conv-26"), [q.query for q in data.questions["conv-26"]]]
    assert "LABEL" not in repr(seen)


@pytest.mark.parametrize(
    ("labels", "evidence", "notes"),
    [
        (["D2:1; D10:1"], ("D2:1", "D10:1"), {"evidence ids repaired": 2}),
        (["D2:1 D2:2", "D2:1"], ("D2:1", "D2:2"), {"evidence ids repaired": 2}),
        (["D:10:1"], ("D10:1",), {"evidence ids repaired": 1}),
        (["D2:02"], ("D2:2",), {"evidence ids repaired": 1}),
        (["D", "D2:1", "D2:9"], ("D2:1",), {"evidence ids unusable": 2}),
        ([], (), {"questions without evidence": 1}),
    ],
)
def test_evidence_is_repaired_or_counted(load, write, labels, evidence, notes):
    qa = [{"question": "What?", "answer": "bees", "category": 4, "evidence": labels}]
    data = load("locomo", path=write([sample(qa=qa)]), split="dev")
    assert (data.questions["conv-26"][0].evidence, data.notes) == (evidence, notes)


def test_splits(load, write):
    path = write([sample("conv-26"), sample("conv-99")])
    assert list(load("locomo", path=path).questions) == ["conv-99"]
    assert list(load("locomo", path=path, split="dev").questions) == ["conv-26"]
    assert list(load("locomo", path=path, split="all").questions) == ["conv-26", "conv-99"]


def test_bad_arguments_are_named(refusal, write):
    path = write([sample()])
    assert "no split 'train'" in refusal("locomo", path=path, split="train")
    assert "true or false" in refusal("locomo", path=path, adversarial="no")
    assert "no questions" in refusal("locomo", path=path, split="test")


def test_bad_records_are_named(refusal, write):
    undated = sample()
    del undated["conversation"]["session_2_date_time"]
    assert "conv-26, session_2: date_time" in refusal("locomo", path=write([undated]), split="dev")
    unanswered = sample(qa=[{"question": "What?", "category": 4}])
    assert "conv-26/0 has no answer" in refusal("locomo", path=write([unanswered]), split="dev")


def test_a_bom_and_crlf_change_nothing(load, write):
    file = Path(write([sample()]))
    plain = load("locomo", path=str(file), split="dev")
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    saved = load("locomo", path=str(file), split="dev")
    assert saved.questions == plain.questions
    assert saved.messages("conv-26") == plain.messages("conv-26")


def test_the_file_is_found_under_xmem_data(load, refusal, write, tmp_path, monkeypatch):
    monkeypatch.setenv("XMEM_DATA", str(tmp_path))
    assert "XMEM_DATA is set, but" in refusal("locomo")
    write([sample("conv-99")], "locomo/locomo10.json")
    assert list(load("locomo").questions) == ["conv-99"]


def test_the_file_is_downloaded_once_and_checked(load, refusal, write, server, monkeypatch):
    monkeypatch.setattr(locomo, "URL", f"{server}/data.json")
    assert "404" in refusal("locomo")
    file = Path(write([sample("conv-99")]))
    assert "SHA-256 is not the pinned one" in refusal("locomo")
    monkeypatch.setattr(locomo, "SHA256", files.digest(file))
    assert load("locomo").sha256 == locomo.SHA256
    file.unlink()
    assert list(load("locomo").questions) == ["conv-99"]
