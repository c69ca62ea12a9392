"""The published files, where $XMEM_DATA holds them."""

import os
from collections import Counter

import pytest

from xmem.data import locomo
from xmem.inputs import parse_messages

pytestmark = pytest.mark.skipif(not os.environ.get("XMEM_DATA"), reason="XMEM_DATA is not set")


def questions(data):
    return [question for asked in data.questions.values() for question in asked]


def count_messages(data, keys):
    """Also checks that a memory takes them, and that all evidence is among them."""
    count = 0
    for id, asked in data.questions.items():
        messages = data.messages(id)
        ids = {message.id for message in parse_messages(messages, None)}
        assert len(ids) == len(messages)
        assert all(ids.issuperset(question.evidence) for question in asked)
        assert {key for message in messages for key in message} == keys
        assert not any("answer" in message["id"] + message["session"] for message in messages)
        times = [message["time"] for message in messages]
        assert times == sorted(times)
        count += len(messages)
    return count


def test_locomo(load):
    assert len(questions(load("locomo", split="dev"))) == 385
    assert len(questions(load("locomo", split="test"))) == 1155
    data = load("locomo", split="all", adversarial=True)
    assert data.sha256 == locomo.SHA256
    assert Counter(q.category for q in questions(data)) == {1: 282, 2: 321, 3: 96, 4: 841, 5: 446}
    assert count_messages(data, {"id", "name", "time", "session", "content"}) == 5882
    assert data.notes == {
        "evidence ids repaired": 15,
        "evidence ids unusable": 3,
        "questions without evidence": 4,
    }


def test_longmemeval(load):
    keys = {"id", "role", "time", "session", "content"}
    test, dev = load("longmemeval_part"), load("longmemeval_part", split="dev")
    assert (len(test.questions), len(test.categories), len(dev.questions)) == (45, 6, 75)
    assert not test.questions.keys() & dev.questions.keys()
    assert count_messages(test, keys) == 22_345
    assert test.notes["histories put in date order"] == 16
    assert count_messages(dev, keys)
    oracle = load("longmemeval_part", split="all", oracle=True)
    assert len(oracle.questions) == 120
    for id, [padded] in dev.questions.items():
        assert len(padded.evidence) == len(oracle.questions[id][0].evidence)
