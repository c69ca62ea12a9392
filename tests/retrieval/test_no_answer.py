"""Unrelated queries and unanswerable questions, with the default models."""

import pytest
from beliefs import MINUTE, START, assistant, tell


@pytest.fixture
def ana(memory):
    tell(memory, "I live in Tartu.", "I play the cello.", "My sister is called Edda.")
    return memory


@pytest.mark.parametrize(
    "query", ["What is the boiling point of mercury?", "Write a regex for ISO dates."]
)
def test_an_unrelated_query_recalls_nothing_and_records_no_use(ana, query):
    assert ana.recall(query).items == []
    assert ana.prompt(query, session="new").messages == [{"role": "user", "content": query}]
    assert [fact.uses for fact in ana.semantics()] == [0, 0, 0]
    assert len(ana.search(query, k=2)) == 2


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("Suggest a dinner for tonight.", "peanuts"),
        ("cello", "cello"),
        ("How is a cello tuned?", "cello"),
    ],
)
def test_a_request_recalls_what_may_matter_to_it(ana, query, wanted):
    ana.add({"name": "Ana", "content": "I'm allergic to peanuts."})
    assert wanted in ana.prompt(query, session="new").recall.text


@pytest.mark.parametrize(
    "question", ["What is my blood type?", "What car do I drive?", "Where does my sister work?"]
)
def test_ask_declines_and_keeps_its_guess(ana, question):
    answer, forced = ana.ask(question), ana.ask(question, decline=False)
    assert answer.text.startswith("No information available")
    assert answer.guess == forced.text == forced.guess
    check = answer.recall.trace[-1]
    assert check.action == "check"
    assert answer.recall.probe_tokens == forced.recall.probe_tokens + check.tokens


@pytest.mark.parametrize(
    ("question", "wanted"),
    [
        ("Where do I live?", "Tartu"),
        ("What is my sister's name?", "Edda"),
        ("What do I play?", "cello"),
    ],
)
def test_ask_answers_what_it_was_told(ana, question, wanted):
    answer = ana.ask(question)
    assert wanted in answer.text
    assert answer.text == answer.guess


def test_a_follow_up_is_looked_up_with_the_last_turns(ana):
    others = "The boiler was serviced in May.", "My bank is in Riga.", "I run on Sundays."
    tell(ana, "The Douro hotel in Porto cost me 90 a night.", *others, session="old")
    turns = "Find me a hotel in Porto.", assistant("The Ribeira hotel is 210 a night.")
    tell(ana, *turns, apart=MINUTE, start=START.replace(month=6), session="trip")
    recalled = ana.prompt("and a cheaper one?", session="trip").recall
    assert "Douro" in recalled.text.splitlines()[0]
