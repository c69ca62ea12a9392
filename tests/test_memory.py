from datetime import UTC, datetime, timedelta

import pytest
from conversations import demo_messages, everything, random_facts, turns
from fakes import HashEmbedder, ScriptedReader
from hypothesis import given
from hypothesis import strategies as st

import xmem


@pytest.fixture(scope="module")
def demo():
    vault = xmem.open(":memory:", embedder=HashEmbedder(), reader=ScriptedReader())
    vault.memory("ana").add(demo_messages())
    return vault.memory("ana")


def test_only_content_is_required(fake_memory):
    first, second = fake_memory.add([{"content": "I keep bees."}, {"content": "I keep bees."}])
    message = fake_memory.get(first)
    assert first != second
    assert message.speaker == "User"
    assert abs(message.time - datetime.now(UTC)) < timedelta(minutes=1)


def test_yesterday_is_the_speakers_own(fake_memory):
    fake_memory.add({"content": "I sold the van yesterday.", "time": "2024-03-09T00:30+09:00"})
    assert "8 March 2024" in fake_memory.semantics()[0].text


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ({"role": "user"}, "content"),
        ({"content": 7}, "content"),
        ({"content": "x", "time": "03/09/2024"}, "time: '03/09/2024'.*write it as"),
        ({"content": "x", "time": "20240309"}, "epoch"),
        ({"content": "x", "timestamp": "2020-01-01"}, "timestamp: no such key"),
        ({"content": "x", "role": "wizard"}, "role"),
        ({"content": "x", "id": "theme:1"}, "kept for"),
        ({"content": "\ud800"}, "content"),
        (["x"], "dict or text"),
    ],
)
def test_a_bad_message_is_named_and_nothing_is_stored(fake_memory, message, cause):
    with pytest.raises(xmem.InputError, match=f"Message 2.*{cause}"):
        fake_memory.add(["I keep bees.", message])
    assert fake_memory.messages() == []


@pytest.mark.parametrize(
    "read",
    [
        lambda memory: memory.search(" "),
        lambda memory: memory.search("bees", level="fact"),
        lambda memory: memory.search("bees", k=-1),
        lambda memory: memory.recall("bees", budget=2.5),
        lambda memory: memory.ask("bees", now="soon"),
        lambda memory: memory.ask("bees " * 3000),
    ],
)
def test_bad_arguments_are_refused(demo, read):
    with pytest.raises(xmem.InputError):
        read(demo)


@pytest.mark.parametrize("level", ["message", "episode", "semantic", "theme"])
def test_search_gives_k_items_best_first(demo, level):
    total = len(getattr(demo, f"{level}s")())
    for k in (0, 20, 9999):
        found = demo.search("pottery class", level, k)
        assert len({item.id for item in found}) == len(found) == min(k, total)
        assert {item.level for item in found} <= {level}
        assert [item.score for item in found] == sorted((i.score for i in found), reverse=True)


def test_speaker_and_now_steer_the_search(fake_memory):
    said = ["Ana: I went swimming.", "Ben: I went swimming."] * 2
    fake_memory.add(turns(*said, minutes=60 * 24 * 40))
    best = fake_memory.search("Did I go swimming yesterday?", now="2024-04-19", speaker="Ben")[0]
    assert best.id == "m1"
    assert fake_memory.search("Did I go swimming in May?", speaker="Ana")[0].id == "m2"


@given(budget=st.integers(0, 900), gate=st.booleans())
def test_the_context_is_dated_free_of_repeats_and_within_budget(demo, budget, gate):
    recall = demo.recall("What did Nerea make?", budget, gate=gate, count_tokens=len)
    assert len(recall.text) == recall.tokens <= budget
    assert all(line.startswith("[") and "2024]" in line for line in recall.text.splitlines())
    assert len({item.id for item in recall.items}) == len(recall.items)


def test_reads_change_nothing(demo):
    before = everything(demo)
    assert demo.ask("Where does Eskil run?") == demo.ask("Where does Eskil run?")
    assert everything(demo) == before


def test_the_gate_is_on_by_default_and_its_last_admitted_probe_is_the_answer():
    reader = ScriptedReader({"kiln": 2.0})
    memory = xmem.open(":memory:", embedder=HashEmbedder(), reader=reader).memory("ana")
    memory.add(demo_messages()[:80])
    assert memory.recall("kiln", gate=False).probe_tokens == 0
    assert reader.prompts == []
    answer = memory.ask("Where is the kiln?")
    probes = [decision for decision in answer.recall.trace if decision.tokens]
    assert [decision.action for decision in probes] == ["start", "refuse", "refuse", "check"]
    assert answer.recall.probe_tokens == sum(len(prompt.split()) + 2 for prompt in reader.prompts)
    assert answer.text == probes[0].answer
    selected = [each.level for each in answer.recall.trace if each.action == "select"]
    assert selected[0] == "theme"
    assert "semantic" in selected


def test_the_papers_steps_are_settings():
    paper = {"ranking": {"weights": "dense"}, "steps": {"unit": "summary"}, "budget": 2000}
    paper["gate"] = {"threshold": 0, "confident": 0}
    reader = ScriptedReader({"Is it so?": 0.5, "Ana talked": 0.7})
    vault = xmem.open(":memory:", embedder=HashEmbedder(), reader=reader, settings=paper)
    vault.memory("ana").add(
        [fact | {"content": "Is it so? " + fact["content"]} for fact in random_facts(40)]
    )
    trace = vault.memory("ana").recall("kiln").trace
    assert [step.level for step in trace if step.action == "admit"] == ["episode", "message"]


def test_a_mistyped_setting_is_refused():
    with pytest.raises(xmem.InputError, match=r"gate\.treshold: no such key"):
        xmem.open(":memory:", settings={"gate": {"treshold": 1}})
