"""The `test` split is held out, so only `dev` and files of our own are read here."""

import pytest

HISTORY = {
    "id": "ana",
    "messages": [
        {"id": "m1", "role": "user", "content": "I drive a Navara. My dog is Rasp."},
        {"id": "m2", "role": "user", "content": "Swapped it for a Hilux."},
    ],
    "stale": [{"what": "A Navara", "all": ["Navara"], "unless": "hilux|used to"}],
    "unrelated": ["How do tides work?"],
    "questions": [
        {"question": "How old is Rasp?", "answer": None, "evidence": []},
        {"question": "What do I drive?", "answer": "hi.?lux", "evidence": ["m2"]},
        {"question": "Who is my dog?", "answer": "Rasp", "evidence": ["m1"]},
    ],
}


@pytest.fixture(autouse=True)
def _own_data(load, tmp_path, monkeypatch):
    monkeypatch.setenv("XMEM_DATA", str(tmp_path))


def test_dev_is_bundled_and_gains_the_data_folders_histories(load, write):
    bundled = load("histories", split="dev")
    assert {q.rule for own in bundled.questions.values() for q in own} == {"pattern"}
    assert not bundled.notes
    write(HISTORY, "histories/ana.json")
    more = load("histories", split="dev")
    assert list(more.questions) == [*bundled.questions, "ana"]
    assert more.sha256 != bundled.sha256
    assert [message["id"] for message in more.messages("ana")] == ["m1", "m2"]


def test_test_takes_nothing_from_the_data_folder(load, write, tmp_path, monkeypatch):
    monkeypatch.setattr("xmem.data.histories.BUNDLED", tmp_path)
    write(HISTORY, "histories/ana.json")
    write(HISTORY | {"id": "held_out"}, "test/other.json")
    assert list(load("histories").questions) == ["held_out"]


def test_unanswerable_questions_come_on_request_and_move_no_id(load, write):
    write(HISTORY, "histories/ana.json")
    plain, every = (
        load("histories", split="dev", unanswerable=each).questions["ana"] for each in (False, True)
    )
    assert plain == every[1:]
    assert [(q.id, q.category, q.rule, q.evidence) for q in every] == [
        ("ana/1", "unanswerable", "abstain", ()),
        ("ana/2", "changed", "pattern", ("m2",)),
        ("ana/3", "other", "pattern", ("m1",)),
    ]


def test_mistakes_are_named(refusal, write):
    assert "no split 'all'" in refusal("histories", split="all")
    assert "true or false" in refusal("histories", split="dev", unanswerable="yes")
    broken = [{"question": "What?", "answer": "(a"}]
    write(HISTORY | {"questions": broken}, "histories/ana.json")
    assert "regular expression" in refusal("histories", split="dev")
    own = {"messages": HISTORY["messages"], "questions": [broken[0] | {"rule": "pattern"}]}
    assert "regular expression" in refusal("own", path=write(own))
