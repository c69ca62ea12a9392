"""What is current after values change, with the default models."""

import random

import pytest
from beliefs import DAY, MINUTE, START, assistant, current, system, tell

import xmem


@pytest.mark.parametrize(
    "readings",
    [
        [81.4, 80.9, 81.7, 80.2, 81.1, 80.6, 82.0, 81.3],
        [84 - day / 10 for day in range(30)],
        [*(random.Random(day).randint(780, 850) / 10 for day in range(60)), 77.3],
    ],
)
def test_a_series_has_one_current_value(memory, readings):
    tell(memory, *(f"My weight is {each:.1f} kg today." for each in readings))
    (fact,) = memory.semantics()
    assert f"{readings[-1]:.1f}" in fact.text
    assert f"{readings[-1]:.1f}" in memory.ask("What is my weight?").text


def test_a_series_added_at_once_has_one_current_value(memory):
    rents = random.Random(0).choices(range(700, 730), k=40)
    memory.add(
        {"content": f"My rent is {rent} euros.", "time": START + at * DAY}
        for at, rent in enumerate(rents)
    )
    assert current(memory) == f"User: My rent is {rents[-1]} euros."


@pytest.mark.parametrize(
    ("question", "reply", "update", "old"),
    [
        ("Where do you live?", "In Tartu.", "I moved to Ghent.", "Tartu"),
        ("Where do you work?", "At Norvik.", "I now work at Halden Labs.", "Norvik"),
    ],
)
def test_an_update_retires_a_reply(memory, question, reply, update, old):
    tell(memory, assistant(question), reply, apart=MINUTE)
    assert old in current(memory)
    tell(memory, update, start=START + 100 * DAY)
    assert current(memory) == f"Ana: {update}"


def test_a_reply_retires_a_fact(memory):
    tell(memory, "I live in Tartu.")
    tell(memory, assistant("Where do you live?"), "In Ghent.", apart=MINUTE, start=START + 99 * DAY)
    assert current(memory) == "Assistant: Where do you live? Ana: In Ghent."


def test_only_the_clause_that_changed_is_retired(memory):
    tell(memory, "I live in Tartu and I have two cats.", "I have moved to Ghent.")
    assert current(memory) == "Ana: and I have two cats.\nAna: I have moved to Ghent."
    assert (
        "past"
        not in memory.recall("How many cats do I have?", gate=False).text.split("cats")[0][-40:]
    )


@pytest.mark.parametrize("between", [(), (assistant("Noted."),)])
def test_a_correction_takes_the_place_of_the_slip(memory, between):
    slip, correction = "My dentist appointment is on Tuesday.", "Sorry, I meant Thursday."
    tell(memory, slip, *between, correction, apart=MINUTE)
    assert "Thursday" in current(memory)
    assert "Tuesday" not in current(memory)
    assert "Thursday" in memory.ask("When is my dentist appointment?").text


def test_forgetting_a_slip_takes_its_words_out_of_the_correction(memory):
    slip = {"id": "slip", "name": "Ana", "content": "The Quillfern audit is on Tuesday."}
    tell(memory, slip, assistant("Noted."), "Sorry, I meant Thursday.", apart=MINUTE)
    assert "Quillfern" in current(memory)
    memory.forget("slip")
    assert "Quillfern" not in repr(
        [memory.semantics(history=True), memory.themes(), memory.episodes()]
    )


@pytest.mark.parametrize("at_once", [False, True])
def test_a_retraction_undoes_what_was_just_said(memory, at_once):
    said = ["I work at Norvik.", "I quit my job at Norvik.", "Just kidding!"]
    if at_once:
        memory.add({"name": "Ana", "content": each, "time": START} for each in said)
    else:
        tell(memory, *said, apart=MINUTE)
    assert current(memory) == "Ana: I work at Norvik."
    memory.rebuild()
    assert current(memory) == "Ana: I work at Norvik."


def test_a_rule_for_the_same_thing_replaces_the_old_one(memory):
    tell(memory, "Always use poetry for dependencies.", "Always use uv for dependencies.")
    assert "uv" in system(memory)
    assert "poetry" not in system(memory)


@pytest.mark.parametrize("name", ["ana", "ANA", "Ana ", None])
def test_a_speaker_is_the_same_however_the_name_is_typed(memory, name):
    tell(memory, "I live in Tartu.", {"name": name, "content": "I have moved to Ghent."})
    assert "Tartu" not in current(memory)
    assert "Ghent" in memory.ask("Where do I live?").text


@pytest.mark.parametrize(
    "text", ["Ana has moved to Bruges.", "I have moved to Bruges.", "Ana: I have moved to Bruges."]
)
def test_a_corrected_update_still_retires_the_old_fact(memory, text):
    tell(memory, "I live in Tartu.", "I have moved to Ghent.")
    memory.correct(memory.semantics()[0], text)
    assert current(memory).removeprefix("Ana: ") == text.removeprefix("Ana: ")
    assert "Bruges" in memory.ask("Where do I live?").text


def test_a_correction_keeps_the_metadata_and_is_marked(fake_memory):
    fact = fake_memory.remember("The office is on floor 2.", metadata={"ticket": "T-7"})
    assert not fake_memory.messages()[0].is_correction
    (source,) = fake_memory.show(fake_memory.correct(fact, "The office is on floor 3.")).sources
    assert (source.metadata, source.is_correction) == ({"ticket": "T-7"}, True)


def test_an_agent_may_replace_a_fact_outright(fake_memory):
    old = fake_memory.remember("The build runs on the big box.")
    new = fake_memory.remember("Nightly jobs are hosted.", replaces=old)
    for change in (fake_memory.rebuild, lambda: fake_memory.correct(new, "All jobs are hosted.")):
        change()
        assert [each.id for each in fake_memory.semantics()] == [new]
        assert fake_memory.get(old).links == {"superseded_by": (new,)}
    fake_memory.forget(new)
    assert [each.id for each in fake_memory.semantics()] == [old]


def test_a_replacement_that_cannot_be_made_stores_nothing(fake_memory):
    old = fake_memory.remember("The build runs on the big box.", time="2024-03-09")
    with pytest.raises(xmem.InputError, match="later time"):
        fake_memory.remember("It is hosted.", replaces=old, time="2024-03-08")
    with pytest.raises(xmem.NotFoundError):
        fake_memory.remember("It is hosted.", replaces="semantic:99")
    assert len(fake_memory.messages()) == 1


def test_where_the_judge_is_unsure_both_stay_and_come_together(embedder, reader):
    def unsure(pairs):
        about_work = ("dental" in each.earlier.said and "vets" in each.later.said for each in pairs)
        return ["maybe_update" if each else "unrelated" for each in about_work]

    with xmem.open(":memory:", embedder=embedder, reader=reader, judge=unsure) as vault:
        memory = vault.memory("ana")
        tell(memory, "I work at the dental surgery.", "My first shift at the vets went well.")
        old, new = memory.semantics()
        assert old.links == {"maybe_superseded_by": (new.id,)}
        settings = {"budget": 60, "gate": False}
        lines = memory.recall("Do I work at the dental surgery?", **settings).text.splitlines()
    assert sorted(lines) == [
        "[1 March 2024] Ana: I work at the dental surgery.",
        "[2 March 2024] Update: Ana: My first shift at the vets went well.",
    ]


def test_a_time_in_the_future_lets_nothing_lapse(memory):
    tell(memory, "I have a headache today.")
    memory.add({"name": "Ana", "content": "I bought a kettle.", "time": "2142-03-02"})
    headache, _ = memory.semantics()
    assert (headache.kind, headache.age_days) == ("state", 0)


@pytest.mark.parametrize("ahead", ["2142-01-01", "2024-09-01"])
def test_a_pool_does_not_age_an_actors_facts(embedder, reader, ahead):
    with xmem.open(":memory:", embedder=embedder, reader=reader) as vault:
        vault.pool("flats").add({"name": "Bob", "content": "The lift is broken.", "time": ahead})
        memory = vault.memory("ana", pools=["flats"])
        tell(memory, "I have a headache today.")
        for query in ("How do I feel?", "Do I have a headache?"):
            text = memory.recall(query, gate=False).text
            assert "headache" in text
            assert "In the past" not in text


def test_a_live_prompt_does_not_give_an_old_state_as_current(memory):
    tell(memory, "I'm feeling really stressed today.")
    text = memory.prompt("How am I feeling?", session="new").recall.text
    assert "stressed" not in text or "In the past" in text
    assert "stressed" in memory.prompt("How am I feeling?", session="new", now=START).recall.text


def test_a_word_alone_makes_no_passing_state(memory):
    lasting = [
        "Down syndrome runs in our family.",
        "Late fees are 2% a month.",
        "I'm busy on Tuesdays.",
        "Cold brew is my usual order.",
    ]
    tell(memory, *lasting)
    tell(memory, "I own a canoe.", start=START + 23 * DAY)
    assert [each for each in lasting if each not in current(memory)] == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("I live in Tartu.", "I have moved to Ghent."),
        ("I work as a nurse.", "I now work as a teacher."),
        ("My rent is 700 euros.", "My rent is 760 euros."),
    ],
)
def test_a_plain_update_is_found_between_people_too(memory, old, new):
    bob = {"name": "Bob", "content": "I live in Riga."}
    tell(memory, bob, old, bob | {"content": "Hey Ana, I sold my bike and my boat."}, new)
    assert current(memory).splitlines() == [
        "Bob: I live in Riga.",
        "Bob: Hey Ana, I sold my bike and my boat.",
        f"Ana: {new}",
    ]


def test_a_change_retires_only_its_likeliest_target(memory):
    plans = "We plan to paint the kitchen sage green.", "kitchen tiles are from a shop in Leeds"
    tell(memory, *plans, "changed our minds, kitchen's going navy not sage")
    assert "paint the kitchen" not in current(memory)
    assert "tiles" in current(memory)


def test_a_rule_that_may_have_been_withdrawn_is_current_but_no_order(embedder):
    def unsure(pairs):
        return ["maybe_update"] * len(pairs)

    with xmem.open(":memory:", embedder=embedder, judge=unsure) as vault:
        memory = vault.memory("ana")
        tell(memory, "Always show both readings.", "From now on give only one reading.")
        assert "both readings" in current(memory)
        assert system(memory).splitlines()[1:] == ["- Ana: From now on give only one reading."]
        memory.pin(memory.semantics()[0])
        assert "both readings" in system(memory)
