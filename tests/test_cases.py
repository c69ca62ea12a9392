"""What the product promises of building and retrieval, with the default models."""

import re

import pytest
from conversations import assert_sound, demo_messages, everything, turns
from fakes import HashEmbedder

import xmem

ORANGES = """I love oranges.|Oranges are my favourite snack.|I had a juicy orange at lunch.
|I really like mandarins.|Mandarins are the best thing about winter.|I could eat oranges every day.
|I bought a big bag of mandarins.|Nothing beats a fresh orange for me.|I enjoy peeling mandarins.
|I always keep oranges in my kitchen.|I'm a big fan of mandarins.|I adore the smell of oranges.
|I like oranges more than apples.|Sweet mandarins make me happy.|I never get tired of oranges.
|I like mandarins with breakfast.|Orange slices are my dessert.|I snack on mandarins at work.
|I like oranges and mandarins a lot.|I love a cold mandarin.""".replace("\n", "").split("|")


@pytest.fixture(scope="module")
def busy(embedder, reader, entailment):
    """A memory with much else in it."""
    vault = xmem.open(":memory:", embedder=embedder, reader=reader, entailment=entailment)
    memory = vault.memory("ana")
    memory.add(demo_messages())
    return memory


def add_session(memory, session, *said):
    memory.add([turn | {"id": f"{session}-{turn['id']}"} for turn in turns(*said)], session)


def test_an_event_is_dated_by_its_message(memory):
    memory.add({"name": "Ana", "content": "I sold my cello yesterday.", "time": "2021-03-09T10:00"})
    assert "8 March 2021" in memory.semantics()[0].text
    assert "8 March 2021" in memory.ask("When did Ana sell the cello?").text
    assert "8 March 2021" in memory.ask("When did I sell my cello?").text


@pytest.mark.parametrize("gate", [True, False])
@pytest.mark.parametrize("minutes", [1, 2000])
@pytest.mark.parametrize("question", ["Would Ana like a kumquat?", "Which citrus might Ana like?"])
def test_one_remark_is_not_buried_by_twenty_alike(memory, question, minutes, gate):
    said = [*ORANGES[:9], "A kumquat is a citrus fruit.", *ORANGES[9:]]
    memory.add(turns(*(f"Ana: {each}" for each in said), minutes=minutes))
    recall = memory.recall(question, gate=gate)
    assert "kumquat" in recall.text
    assert 1 <= sum(bool(re.search("(?i)orange|mandarin", i.text)) for i in recall.items) <= 2


@pytest.mark.parametrize("frame", ["I bought {} at the market.", "I take {} lessons."])
def test_a_list_is_not_taken_for_repeats(memory, frame):
    things = "piano violin cello flute harp drums banjo oboe tuba organ viola guitar".split()
    memory.add(turns(*(f"Ana: {frame.format(thing)}" for thing in things)))
    context = memory.recall("What does Ana spend money on?", gate=False).text
    assert [thing for thing in things if thing not in context] == []


def test_facts_do_not_keep_out_a_better_message_that_has_none(memory):
    memory.add(["I live in Tartu.", "I keep bees.", "I sold the van.", "I swim on Fridays."])
    memory.add({"role": "tool", "content": "The router password is ZEBRA42."})
    assert "ZEBRA42" in memory.recall("What is the router password?", 50, gate=False).text


def test_the_remark_that_disagrees_is_no_repeat(memory):
    memory.add(turns(*(f"Ana: {each}" for each in [*ORANGES, "I don't like oranges."])))
    assert "n't like oranges" in memory.recall("What fruit does Ana like?", gate=False).text


def test_a_reply_is_found_by_its_question(busy):
    add_session(busy, "vet", "Ben: Which vet do you use?", "Ana: Harlow Street, since May.")
    assert "vet-m1" in [item.id for item in busy.search("vet", k=3)]
    answer = busy.ask("Which vet does Ana use?")
    assert re.search(r"Which vet do you use\?.*Harlow Street", answer.recall.text)
    assert "Harlow Street" in answer.text
    assert busy.recall("vet", gate=False).text.count("Which vet do you use?") == 1


@pytest.mark.parametrize(
    ("said", "question", "reason", "conclusion"),
    [
        (
            [
                "Ana: We have to pick a database for the billing service.",
                "Ben: Mongo can't do the transactions that invoices need.",
                "Ana: Right, so let's go with Postgres.",
            ],
            "What did we decide about the billing database?",
            "transactions",
            "Postgres",
        ),
        (
            [
                "Ana: Should we take the train or drive to the wedding?",
                "Ben: Parking there costs a fortune.",
                "Ana: Okay, train it is.",
            ],
            "How are they getting to the wedding?",
            "Parking",
            "train it is",
        ),
    ],
)
def test_a_decision_comes_with_its_reason_and_conclusion(busy, said, question, reason, conclusion):
    add_session(busy, conclusion, *said)
    assert re.search(f"{reason}.*{conclusion}", busy.recall(question).text)


def test_the_best_item_comes_first_from_ninth_place():
    asked = "Which city does the sister live in?"
    echoes = [f"Ben: city sister live {n}" for n in range(8)]
    said = turns(*echoes, "Ben: My sister has her home in Lisbon, Portugal.", minutes=99)
    plain, reranked = (
        xmem.open(":memory:", embedder=HashEmbedder(), reranker=name).memory("ana")
        for name in (None, "cross-encoder/ms-marco-MiniLM-L6-v2")
    )
    for memory in (plain, reranked):
        memory.add(said)
    assert plain.search(asked, k=9)[8].id == "m8"
    assert [item.id == "m8" for item in reranked.search(asked, k=3)] == [True, False, False]


def test_text_without_spaces_is_found_by_keyword(fake_memory):
    fake_memory.add(
        turns("Ana: 林薇周末去学陶艺", "Ana: 王明每天跑步", "Ana: 他喜欢艺术", minutes=99)
    )
    assert fake_memory.search("陶艺")[0].text == "林薇周末去学陶艺"


def test_a_batch_added_twice_is_stored_once(fake_memory):
    batch = turns("Ana: I keep bees.", "Ana: I sold the van.")
    assert fake_memory.add(batch) == ["m0", "m1"]
    before = everything(fake_memory)
    assert fake_memory.add(batch + batch) == ["m0", "m1", "m0", "m1"]
    with pytest.raises(xmem.InputError, match=r"'m1'.*other text"):
        fake_memory.add([{"content": "I am new here."}, {"id": "m1", "content": "I kept the van."}])
    assert everything(fake_memory) == before


@pytest.mark.parametrize("said", [[], [""], ["Hi!"], ["I keep bees."]])
def test_every_read_works_on_next_to_nothing(memory, said):
    memory.add(said)
    assert_sound(memory)
    for level in ("message", "episode", "semantic", "theme"):
        assert len(memory.search("bees", level)) <= len(said)
    has_bees, answer = "bees" in repr(said), memory.ask("What do I keep?").text
    assert bool(memory.recall("bees").text) == has_bees
    assert answer.startswith("No information available") != has_bees
    assert any(said) or "nothing to go on" in answer
