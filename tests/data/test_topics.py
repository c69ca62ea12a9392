from datetime import datetime, timedelta
from itertools import groupby, pairwise

from xmem.data.benchmark import Dataset, Query, Question
from xmem.data.topics import halved

START = datetime(2024, 3, 1)
TURNS = [4, 3, 1, 0, 2, 2, 2, 2, 2]


def copy(seed=0, turns=TURNS):
    """Each session opens with the assistant, and a message's words are its original id."""
    messages = [
        {
            "id": f"old{session}/{turn}",
            "content": f"old{session}/{turn}",
            "role": "user" if turn else "assistant",
            "session": f"old{session}",
            "time": START + timedelta(days=session**2),
        }
        for session, count in enumerate(turns)
        for turn in range(count + 1)
    ]
    question = Question("q", Query("What?"), "gold", 1, ("old0/0", "old0/4"))
    return halved(source=Dataset("d", "0", {"c": [question]}, lambda _: messages), seed=seed)


def sessions(data):
    grouped = groupby(data.messages("c"), lambda message: message["session"])
    return [[message["content"] for message in own] for _, own in grouped]


def test_first_halves_come_before_second_halves_and_a_topic_is_the_original_session():
    data = copy()
    first, second = sessions(data)[:8], sessions(data)[8:]
    assert first[:4] == [["old0/1", "old0/2"], ["old1/1", "old1/2"], ["old2/1"], ["old4/1"]]
    assert sorted(second) == [
        ["old0/3", "old0/4"],
        ["old1/3"],
        *([f"old{n}/2"] for n in range(4, 9)),
    ]
    said = {message["id"]: message["content"] for message in data.messages("c")}
    assert data.topics["c"] == {id: text.split("/")[0] for id, text in said.items()}
    assert [said[id] for id in data.questions["c"][0].evidence] == ["old0/4"]


def test_no_name_time_or_place_tells_which_halves_belong_together():
    messages = copy().messages("c")
    assert "old" not in str([message | {"content": ""} for message in messages])
    times = [time for time, _ in groupby(message["time"] for message in messages)]
    gaps = [(later - earlier).total_seconds() for earlier, later in pairwise(times)]
    assert len(times) == 15
    assert max(gaps) - min(gaps) <= 1
    assert START <= times[0] < times[-1] <= START + timedelta(days=64)
    assert sessions(copy()) == sessions(copy()) != sessions(copy(seed=1))


def test_a_conversation_in_which_the_user_says_nothing_is_empty():
    assert copy(turns=[0]).messages("c") == []
