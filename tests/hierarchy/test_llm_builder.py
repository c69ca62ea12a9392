"""When the LLM is called, what a failure leaves, and forgetting what it wrote."""

import re
from datetime import timedelta

import pytest
from conversations import START, WORDS, assert_sound, demo_messages, everything, turns
from fakes import HashEmbedder
from hypothesis import given, settings
from hypothesis import strategies as st
from scripted_llm import LATER, ScriptedLLM, built, diligent, naming, opened, shown, texts

import xmem

CHAT = (
    "Ana: My locker word is QUILLFERN. I own a kiln.",
    "Ana: I swim laps at the lido on Fridays.",
    "Ben: I keep bees.",
    "Ben: I sell honey.",
)
# Each line has the word, though only the first fact cites its message.
LEAKY = """Episode 1-1: Ana's locker word QUILLFERN.
- Ana's locker word is QUILLFERN. [1]
- Ana has a kiln. [1]
Episode 2-4: Swimming and bees, after quillfern.
- Ana, of quillfern, swims laps at the lido on Fridays. [2]"""


def stream(steps):
    time = START
    for number, (session, minutes, word) in enumerate(steps):
        time += timedelta(minutes=minutes)
        session = f"own{number}" if session == "own" else session
        said = f"I keep a {word}. It is by the {WORDS[number % len(WORDS)]}."
        yield {"id": f"m{number}", "name": "Ana", "content": said, "time": time, "session": session}


steps = st.tuples(
    st.sampled_from(["own", "own", "a", "b"]), st.sampled_from([0, 1, 600]), st.sampled_from(WORDS)
)


@settings(max_examples=25)
@given(
    st.lists(steps, min_size=25, max_size=70),
    st.lists(st.tuples(st.integers(1, 25), st.none() | st.integers(0, 999)), min_size=1),
)
def test_calls_stay_within_their_share_through_any_adds_and_forgets(steps, moves):
    llm = ScriptedLLM(diligent, naming)
    memory, messages, added = opened(llm).memory("ana"), list(stream(steps)), 0
    while added < len(messages):
        size, pick = moves[added % len(moves)]
        added += len(memory.add(messages[added : added + size]))
        if pick is not None:
            item = everything(memory)[pick % len(everything(memory))]
            memory.forget(item)
            assert item.id not in {each.id for each in everything(memory)}
        assert memory.build_counts()["calls"] == len(llm.calls) <= 0.3 * added
        assert_sound(memory)


@pytest.mark.parametrize("minutes", [0, 600])
def test_one_message_sessions_share_calls_and_keep_up(minutes):
    llm = ScriptedLLM(diligent, naming)
    memory = opened(llm, settings={"curation": {"consolidate": False}}).memory("ana")
    for added, message in enumerate(stream(("own", minutes, w) for w in WORDS * 6), 1):
        memory.add(message)
        assert len(llm.calls) <= 0.3 * added
    assert all("mentioned" in text for text in texts(memory.semantics())[:40])
    assert all(len(episode.children) == 1 for episode in memory.episodes())


def test_single_bulk_and_concurrent_adds_agree(tmp_path):
    def told(memory):
        return sorted((i.text, i.sources) for i in [*memory.episodes(), *memory.semantics()])

    llms = [ScriptedLLM(diligent, naming) for _ in range(3)]
    single = opened(llms[0], tmp_path / "v.db").memory("ana")
    bulk, parallel = opened(llms[1]).memory("ana"), opened(llms[2], workers=3).memory("ana")
    messages = demo_messages()[:90]
    for message in messages:
        single.add(message)
    bulk.add(messages)
    parallel.add(messages)
    assert bulk.build_counts()["facts_kept"] > 20
    assert told(single) == told(bulk)
    assert everything(parallel) == everything(bulk)
    reopened = opened(None, tmp_path / "v.db").memory("ana")
    assert everything(reopened) == everything(single)
    assert reopened.build_counts() == single.build_counts()


def test_an_open_episode_is_served_by_its_clauses_and_its_facts_keep_their_ids():
    llm = ScriptedLLM(LEAKY)
    memory = opened(llm).memory("ana")
    memory.add(turns(*CHAT))
    kiln = next(fact for fact in memory.semantics() if fact.text == "Ana: I own a kiln.")
    assert not llm.calls
    memory.add(LATER)
    assert memory.get(kiln.id).text == "Ana has a kiln."


def test_the_vaults_settings_hold():
    llm = ScriptedLLM()
    memory = opened(llm, settings={"semantics": {"resolve_dates": False}}).memory("ana")
    memory.add([*turns("Ana: I swam yesterday.", *CHAT[1:]), LATER])
    assert "I swam yesterday." in llm.calls[0][0]
    assert memory.semantics()[0].text == "Ana: I swam yesterday."


@pytest.mark.parametrize("failing", ["notes", "labels"])
@pytest.mark.parametrize("workers", [1, 2])
def test_a_model_error_stores_nothing_and_the_add_can_be_repeated(failing, workers):
    def down(prompt):
        raise xmem.ModelError("The server is down.")

    llm, messages = ScriptedLLM(diligent, naming), demo_messages()[:50]
    memory = opened(llm, workers=workers).memory("ana")
    memory.add(messages[:5])
    before, working = everything(memory), getattr(llm, failing)
    setattr(llm, failing, down)
    with pytest.raises(xmem.ModelError, match="down"):
        memory.add(messages)
    assert everything(memory) == before
    setattr(llm, failing, working)
    memory.add(messages)
    assert len(memory.messages()) == 50
    assert memory.build_counts()["facts_kept"]


def test_an_add_that_starts_over_does_not_pay_twice(tmp_path):
    other = opened(None, tmp_path / "v.db").memory("ana")

    def overtaken(prompt):
        other.add({"content": "Hi.", "session": "other", "time": LATER["time"]})
        return LEAKY

    llm = ScriptedLLM(overtaken)
    memory = opened(llm, tmp_path / "v.db").memory("ana")
    memory.add(turns(*CHAT))
    memory.add(LATER)
    assert len(memory.messages()) == 6
    assert memory.build_counts()["calls"] == len(llm.calls) == 1
    assert "Ana has a kiln." in texts(memory.semantics())


@pytest.mark.parametrize("level", ["messages", "semantics", "episodes"])
def test_no_word_of_what_is_forgotten_survives_though_the_llm_is_gone(tmp_path, level):
    def notes(prompt):
        return LEAKY if "QUILLFERN" in prompt else diligent(prompt)

    def labels(prompt):
        groups = re.findall(r"Group (\d+)\n.* (\w+)\.\n", prompt)
        return "\n".join(f"{number}: {word} quillfern" for number, word in groups)

    rest = list(stream(("b", 600, word) for word in WORDS * 2))
    with opened(ScriptedLLM(notes, labels), tmp_path / "v.db") as vault:
        memory = vault.memory("ana")
        memory.add([*turns(*CHAT), *({**each, "id": f"x{each['id']}"} for each in rest)])
        assert any("quillfern" in t.text and "m0" not in t.sources for t in memory.themes())
        (swim,) = (fact for fact in memory.semantics() if "quillfern" in fact.text)
    with opened(None, tmp_path / "v.db") as vault:
        memory = vault.memory("ana")
        memory.forget(next(each for each in getattr(memory, level)() if "QUILLFERN" in each.text))
        assert "quillfern" not in str(everything(memory)).lower()
        assert memory.get(swim.id).text == "Ana: I swim laps at the lido on Fridays."
        assert_sound(memory)
        assert not any(b"quillfern" in each.read_bytes().lower() for each in tmp_path.iterdir())


def test_forgetting_a_fact_blanks_its_sentences_and_the_rest_is_read_again():
    llm = ScriptedLLM(LEAKY)
    memory = built(llm, *CHAT)
    memory.forget(memory.semantics()[0])
    assert memory.get("m0").text == "[…] I own a kiln."
    assert len(llm.calls) == 1
    llm.notes = "- Ana has a kiln. [1]"
    memory.add([{"content": "Hi.", "time": LATER["time"]}] * 3)
    assert shown(llm.calls[1][0])[0] == ("1", "Ana", " I own a kiln.")
    assert "Ana has a kiln." in texts(memory.semantics())


def test_facts_that_share_words_are_forgotten_together():
    reply = "- Ana owns a kiln and a loom. [1]\n- Ana owns a loom and a forge. [1]"
    memory = built(
        ScriptedLLM(reply), "Ana: Hi. I own a kiln. A loom too. A forge. Bye.", *CHAT[1:]
    )
    memory.forget(fact for fact in memory.semantics() if re.search("kiln|forge", fact.text))
    assert memory.get("m0").text == "Hi. […] Bye."


def test_a_passing_state_outlives_a_first_wording_that_the_llm_takes_back():
    def judge(pairs):
        return ["paraphrase" if "is sleepy" in p.earlier.said else "unrelated" for p in pairs]

    notes = "- Ana is exhausted and sleepy. [1]\n- Ana is sleepy. [1]"
    builder = xmem.LLMBuilder(ScriptedLLM(notes))
    memory = xmem.open(":memory:", embedder=HashEmbedder(), builder=builder, judge=judge).memory(
        "a"
    )
    memory.add(turns("Ana: I'm exhausted and sleepy today.", *CHAT))
    (again,) = turns("Ana: I'm so sleepy today.", start=START + timedelta(days=1))
    memory.add(again | {"id": "again"})
    assert ("m0", "again") in [fact.sources for fact in memory.semantics() if fact.kind == "state"]
    memory.forget("m3")
    assert ("again",) in [fact.sources for fact in memory.semantics()]
    assert_sound(memory)
