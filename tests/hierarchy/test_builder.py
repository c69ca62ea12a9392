"""What the default builder makes of a message."""

import pytest
from conversations import turns
from curated import opened, texts

from xmem.models.classifier import built_in_classifier


@pytest.fixture
def ana():
    with opened(classifier=built_in_classifier()) as vault:
        yield vault.memory("ana")


@pytest.mark.parametrize(
    "said",
    [
        "I live in Tartu.",
        "Oh, I’ve moved to Ghent!",
        "im allergic to walnuts",
        "I don't eat meat.",
        "I'd never been to Rome.",
        "My sister and I run on Sundays.",
        "I sold my bike, car, and boat.",
        "I work in a coal mine.",
        "The red van is mine.",
        "Keep answers short.",
        "林薇周末去学陶艺",
    ],
)
def test_a_statement_becomes_a_fact_under_its_speakers_name(ana, said):
    ana.add(turns(f"Ana: {said}"))
    (semantic,) = ana.semantics()
    assert (semantic.text, semantic.sources) == (f"Ana: {said}", ("m0",))


def test_a_clause_comes_with_the_one_that_it_leans_on(ana):
    ana.add(turns("Ana: I bought a kiln. It takes hours to heat."))
    assert texts(ana.semantics()) == [
        "Ana: I bought a kiln.",
        "Ana: I bought a kiln. It takes hours to heat.",
    ]


@pytest.mark.parametrize(
    ("said", "source"),
    [
        ('Rolf wrote "I quit" on the wall.', "Rolf wrote"),
        ("Tom texted: I am moving to Oslo.", "Tom texted"),
        ("My boss said 'the bonus is mine'.", "My boss said"),
    ],
)
def test_reported_words_are_no_fact_without_their_source(ana, said, source):
    ana.add(turns(f"Ana: {said}"))
    assert [text for text in texts(ana.semantics()) if source not in text] == []
    assert texts(ana.search(source)) == [said]


def test_small_talk_questions_and_code_make_no_semantics(ana):
    ana.add(
        turns(
            "Ana: Hi Ben! How are you?",
            "Ben: I'm fine, thanks. Nice weather today, isn't it?",
            "Ana: Haha, so true. Tell me a joke.",
            "Ben: You probably like sushi.",
            "Ana: What if I moved to Oslo?",
            "Ana: ```for i in range(10): print(i)```",
            "Ana: lol ok",
            "Ben: Take care, talk soon!",
        )
    )
    assert texts(ana.semantics()) == []
    assert len(ana.messages()) == 8


def test_a_reply_is_joined_to_its_question(ana):
    ana.add(turns("Ben: Do you still keep bees?", "Ana: No, not since the winter."))
    (semantic,) = ana.semantics()
    assert semantic.text == "Ben: Do you still keep bees? Ana: No, not since the winter."
    assert semantic.sources == ("m0", "m1")


def test_a_question_before_a_pause_is_not_joined(fake_memory):
    fake_memory.add(turns("Ben: Do you keep bees?", "Ana: I sold the van.", minutes=600))
    assert [semantic.sources for semantic in fake_memory.semantics()] == [("m1",)]


@pytest.mark.parametrize("role", ["assistant", "tool"])
def test_long_prose_is_findable_but_makes_no_semantics(fake_memory, role):
    filler = "The valve opens when the tank is full. " * 200
    (key,) = fake_memory.add(
        {"role": role, "content": f"{filler}The gasket is made of nitrile. {filler}"}
    )
    assert fake_memory.semantics() == []
    assert fake_memory.search("nitrile gasket")[0].id == key
    assert "nitrile" in fake_memory.recall("nitrile gasket", budget=200).text
