import tracemalloc
from datetime import datetime
from pathlib import Path

import pytest

from xmem.data import files, longmemeval
from xmem.data.benchmark import Query


def record(id="q", **fields):
    story = id.removesuffix("_abs")
    return {
        "question_id": id,
        "question_type": "multi-session",
        "question": "How many kites do I own?",
        "answer": "LABEL",
        "question_date": "2022/03/20 (Sun) 09:00",
        "haystack_dates": ["2022/03/10 (Thu) 18:00"],
        "haystack_session_ids": [f"answer_{id}_1"],
        "haystack_sessions": [[{"role": "user", "content": f"On {story}.", "has_answer": True}]],
        "answer_session_ids": [f"answer_{id}_1"],
    } | fields


MESSY = record(
    haystack_dates=["2022/03/10 (Thu) 18:00", "2022/03/01 (Tue) 07:15", "2022/03/10 (Thu) 18:00"],
    haystack_session_ids=["answer_q_1", "twice", "twice"],
    haystack_sessions=[
        [
            {"role": "user", "content": " A third kite!\n", "has_answer": True},
            {"role": "assistant", "content": "", "has_answer": False},
        ],
        [{"role": "user", "content": "Earlier."}],
        [{"role": "user", "content": "Long. " * 5000}],
    ],
)


@pytest.fixture
def parts(write, tmp_path):
    write([MESSY], longmemeval.S_PART)
    dev = [record(id) for id in ("a", "a_abs", "b", "c", "d", "e", "f")]
    write([record(), *dev], longmemeval.ORACLE_PART)
    return str(tmp_path)


def test_sessions_are_sorted_and_renamed(load, write):
    data = load("longmemeval_s", path=write([MESSY]))
    first, tenth = datetime(2022, 3, 1, 7, 15), datetime(2022, 3, 10, 18)
    assert [tuple(message.values()) for message in data.messages("q")] == [
        ("s1-1", "user", "Earlier.", first, "s1"),
        ("s2-1", "user", " A third kite!\n", tenth, "s2"),
        ("s2-2", "assistant", "", tenth, "s2"),
        ("s3-1", "user", "Long. " * 5000, tenth, "s3"),
    ]
    [question] = data.questions["q"]
    assert question.query == Query("How many kites do I own?", datetime(2022, 3, 20, 9), "User")
    assert (question.id, question.category, question.evidence) == ("q", "multi-session", ("s2-1",))
    assert data.notes == {"histories put in date order": 1}


def test_numbers_and_abstention(load, write):
    data = load("longmemeval_oracle", path=write([record(answer=3), record("q_abs")]))
    assert [(q.gold, q.rule) for [q] in data.questions.values()] == [
        ("3", "plain"),
        ("LABEL", "abstain"),
    ]


def test_no_label_reaches_a_system(load, parts):
    data = load("longmemeval_part", path=parts, split="all")
    seen = repr([(data.messages(id), q.query) for id, [q] in data.questions.items()])
    assert not any(label in seen for label in ("LABEL", "answer", "_abs", "multi-session"))


def test_the_splits_of_the_parts(load, parts):
    def sizes(**keys):
        data = load("longmemeval_part", path=parts, sessions=3, **keys)
        return {id: len(data.messages(id)) for id in data.questions}

    dev = ["a", "a_abs", "b", "c", "d", "e", "f"]
    assert sizes() == {"q": 4}
    assert sizes(oracle=True) == {"q": 1}
    assert sizes(split="dev") == dict.fromkeys(dev, 3)
    assert sizes(split="all") == {"q": 4} | dict.fromkeys(dev, 3)
    assert sizes(split="all", oracle=True) == dict.fromkeys(["q", *dev], 1)


def test_padding_is_from_unrelated_dev_questions_and_is_not_evidence(load, parts):
    data = load("longmemeval_part", path=parts, split="dev")
    messages, [question] = data.messages("a_abs"), data.questions["a_abs"]
    assert sorted(m["content"] for m in messages) == [f"On {story}." for story in "abcdef"]
    assert [m["content"] for m in messages if m["id"] in question.evidence] == ["On a."]
    times = [message["time"] for message in messages]
    assert times == sorted(set(times))
    assert times[-1] < question.query.now


def test_padding_follows_the_seed(load, parts, tmp_path, monkeypatch):
    def padded(seed):
        return load("longmemeval_part", path=parts, split="dev", seed=seed).messages("b")

    first = padded(0)
    monkeypatch.setenv("XMEM_CACHE", str(tmp_path / "another"))
    assert padded(0) == first != padded(1)


def test_one_history_is_in_memory_at_a_time(load, write):
    history = [[{"role": "user", "content": "x" * 100_000}]]
    path = write([record(f"q{n}", haystack_sessions=history) for n in range(100)])
    load("demo")  # Imports are not to be counted.
    tracemalloc.start()
    data = load("longmemeval_m", path=path)
    assert all(data.messages(id) for id in data.questions)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < Path(path).stat().st_size / 4


def test_a_published_file_is_downloaded(load, write, server, monkeypatch):
    sha256 = files.digest(Path(write([record()])))
    monkeypatch.setattr(longmemeval, "URL", server)
    monkeypatch.setitem(longmemeval.FILES, "s", ("data.json", sha256))
    assert load("longmemeval_s").sha256 == sha256


def test_bad_input_is_named(refusal, write, parts, monkeypatch):
    assert "no size 'xl'" in refusal("longmemeval_s", size="xl")
    assert "no split 'train'" in refusal("longmemeval_part", split="train")
    assert "sessions must be" in refusal("longmemeval_part", sessions=-1)
    assert "Give the folder" in refusal("longmemeval_part", path=write([]))
    assert "in length" in refusal("longmemeval_s", path=write([record(haystack_dates=[])]))
    assert "question_date" in refusal("longmemeval_s", path=write([record(question_date="soon")]))
    monkeypatch.delenv("XMEM_DATA")
    assert "has no download" in refusal("longmemeval_part")
