"""Long messages are quoted by the sentences that answer."""

import pytest

FILLER = [f"Step {n} is to keep tool number {n} clean and dry." for n in range(40)]
ANSWER = "Thin the varnish with 15% white spirit."


@pytest.mark.parametrize("place", [0, 7, 40])
def test_a_reply_is_quoted_in_part_with_its_request(fake_memory, place):
    reply = " ".join([*FILLER[:place], ANSWER, *FILLER[place:]])
    fake_memory.add(["How do I finish a canoe?", {"role": "assistant", "content": reply}])
    recall = fake_memory.recall("What did you say to thin the varnish with?", 100, gate=False)
    assert "How do I finish a canoe?" in recall.text
    assert ANSWER in recall.text
    assert recall.text.count("Step") < 9


def test_a_sentence_that_runs_on_is_cut_at_its_commas(fake_memory):
    asides = [f"and can you also check the lamp in room {word} for me" for word in "abcdef"]
    said = ", ".join([*asides[:3], "and is the boiler code still 4,417 or not", *asides[3:]])
    fake_memory.add(f"{said}?", extract=False)
    text = fake_memory.recall("boiler code", 55, gate=False).text
    assert "boiler code still 4,417" in text
    assert "room f" not in text


def test_a_request_that_was_forgotten_is_not_quoted(fake_memory):
    reply = {"role": "assistant", "content": " ".join([ANSWER, *FILLER])}
    asked, _ = fake_memory.add(["How do I finish a coracle?", reply])
    fake_memory.forget(asked)
    text = fake_memory.recall("thin the varnish", gate=False).text
    assert ANSWER in text
    assert "coracle" not in text
