"""Broad questions, and the profile."""

from datetime import timedelta

import pytest
from conversations import START, random_facts, turns
from fakes import HashEmbedder, ScriptedReader
from hypothesis import given, settings
from hypothesis import strategies as st

import xmem
from xmem.english.breadth import topic
from xmem.english.questions import asks

YEAR = [
    "I work as a harbour pilot in Bergen.",
    "I'm planning a trip to Japan in April.",
    "I dropped off a parcel on the way home.",
    "I'm allergic to shellfish.",
    "I have a headache today.",
    "The Japan trip is postponed to October, because of work.",
    "My daughter Signe is six.",
    "I forgot to buy stamps again.",
    "I play the bassoon in an amateur orchestra.",
    "I live in Bergen.",
    "I cancelled the Japan trip, and we're going to Portugal instead.",
    "I have moved to Stavanger.",
]


def words(text):
    return len(text.split())


@pytest.fixture(scope="module")
def vault(embedder, reader, entailment):
    vault = xmem.open(":memory:", embedder=embedder, reader=reader, entailment=entailment)
    dated = [{"content": t, "time": START + timedelta(days=30 * n)} for n, t in enumerate(YEAR)]
    for actor in ("ana", "pinning"):
        vault.memory(actor).add(dated)
    return vault


def places(text, *said):
    return [text.index(each) for each in said]


@pytest.mark.parametrize(
    ("question", "about"),
    [
        ("What do you remember about me?", []),
        ("Sum up our chats so far", []),
        ("Please summarise what you know about me", []),
        ("How has my diet changed?", ["diet"]),
        ("Give me an overview of the loft conversion", ["loft", "conversion"]),
        ("When did my diet change?", None),
        ("How did I get to the airport?", None),
        ("loft conversion", None),
    ],
)
def test_a_broad_question_and_its_topic_are_told_by_the_wording(question, about):
    assert (topic(question) if asks(question).broad else None) == about


def test_a_change_is_told_from_first_to_last(vault):
    text = vault.memory("ana").recall("How did my travel plans change?", 130).text
    assert (found := places(text, "April", "October", "Portugal")) == sorted(found)


def test_a_question_with_no_topic_gets_who_someone_is_in_order(vault):
    answer = vault.memory("ana").ask("What do you know about me?", 150)
    found = places(answer.recall.text, "pilot", "shellfish", "Signe", "bassoon")
    assert found == sorted(found)
    assert "headache" not in answer.recall.text
    assert not answer.text.startswith("No information")


def test_an_overview_makes_each_point_once(fake_memory):
    said = ["My garden has a pond with newts."] * 5 + ["My garden gets a greenhouse."]
    fake_memory.add([{"content": t, "time": START + timedelta(days=n)} for n, t in enumerate(said)])
    text = fake_memory.recall("Give me a summary of my garden", gate=False).text
    assert (text.count("pond"), text.count("greenhouse")) == (1, 1)


def test_a_profile_has_what_lasts_and_holds_with_the_important_first(vault):
    memory = vault.memory("ana")
    whole, short = memory.profile(), memory.profile(80)
    assert "Stavanger" in whole.text
    assert not any(gone in whole.text for gone in ("headache", "live in Bergen"))
    assert all(each in short.text for each in ("pilot", "shellfish", "Signe"))
    assert not any(errand in short.text for errand in ("parcel", "stamps"))
    assert {item.status for item in whole.items} == {"current"}


def test_what_is_pinned_leads_the_profile_and_what_is_forgotten_leaves_it(vault):
    memory = vault.memory("pinning")
    (stamps,) = (each for each in memory.semantics() if "stamps" in each.text)
    memory.pin(stamps.id)
    assert memory.profile().items[0].id == stamps.id
    memory.forget(stamps.id)
    assert "stamps" not in memory.profile().text


def test_a_profile_tells_of_one_speaker_and_of_no_pool():
    vault = xmem.open(":memory:", embedder=HashEmbedder(), reader=ScriptedReader())
    assert vault.memory("ana").profile().text == ""
    vault.pool("team").add("I keep goats.")
    said = {"Ana": "I keep bees.", "Ben": "I keep hens."}
    vault.memory("ana").add([{"name": name, "content": text} for name, text in said.items()])
    memory = vault.memory("ana", pools=["team"])
    assert [item.text for item in memory.profile().items] == ["Ana: I keep bees."]
    assert [item.text for item in memory.profile(speaker="ben").items] == ["Ben: I keep hens."]
    assert "goats" not in memory.recall("What do you know about me?", gate=False).text


def test_a_profile_gives_nothing_that_leans_on_what_no_longer_holds(vault):
    memory = vault.memory("leaning")
    memory.add("I have a therapist called Dr Moss. She got me into running.")
    first, leaning = memory.semantics()
    assert "Moss" in leaning.text
    memory.archive(first.id)
    assert "Moss" not in memory.profile().text


def test_facts_that_differ_in_one_noun_are_both_given(vault):
    memory = vault.memory("nuts")
    for nut in ("peanuts", "walnuts"):
        memory.remember(f"My son Theo has a severe allergy to {nut}.")
    assert len(memory.profile().items) == 2


def test_uses_do_not_lift_an_errand_in_the_profile(vault):
    memory = vault.memory("using")
    memory.add([YEAR[0], YEAR[2]])
    job, errand = memory.semantics()
    for _ in range(3):
        memory.use(errand.id)
    assert memory.profile().items[0].id == job.id


def test_a_label_gives_away_nothing_of_another_speaker(fake_memory):
    said = ["Ben: I go to a fertility clinic.", "Ben: My fertility clinic is dear."]
    fake_memory.add(turns(*said, "Ana: I work at a clinic."))
    assert "fertility" in fake_memory.themes()[0].text
    assert fake_memory.profile(speaker="Ana").text == "Ana: I work at a clinic."
    recall = fake_memory.recall("Tell me what you know about Ben", gate=False, speaker="Ana")
    assert {item.speaker for item in recall.items} == {"Ben"}


def test_an_overview_falls_back_on_messages_that_state_nothing(fake_memory):
    fake_memory.add("The kiln is booked for May.", extract=False)
    assert "kiln" in fake_memory.recall("Sum up our chats so far", gate=False).text


def test_an_overview_fits_the_readers_window():
    reader = ScriptedReader(window=200)
    memory = xmem.open(":memory:", embedder=HashEmbedder(), reader=reader).memory("ana")
    facts = random_facts(60)
    memory.add([fact | {"time": START + timedelta(days=n)} for n, fact in enumerate(facts)])
    assert len(memory.ask("What do you know about me?", 1000).recall.items) > 5
    assert max(map(reader.count_tokens, reader.prompts)) <= 200


@settings(max_examples=20)
@given(st.integers(0, 200))
def test_a_profile_keeps_its_budget_with_a_line_for_each_theme(filled, budget):
    profile = filled.profile(budget, count_tokens=words)
    assert profile.tokens == words(profile.text) <= budget
    theme_of = {each: theme.id for theme in filled.themes() for each in theme.children}
    assert len(profile.text.splitlines()) == len({theme_of[item.id] for item in profile.items})
    assert profile.items or budget < 20


@pytest.fixture(scope="module")
def filled():
    memory = xmem.open(":memory:", embedder=HashEmbedder(), reader=ScriptedReader()).memory("ana")
    memory.add(random_facts(60))
    return memory
