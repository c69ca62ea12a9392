"""With the real embedder, themes follow topics: neither the wording of a clause nor the time."""

from datetime import timedelta

import pytest
from conversations import START, demo_messages
from fakes import by_sentence

import xmem

POTTERY = [
    "I joined a pottery class and threw my first clay bowl. It wobbled. It was lopsided.",
    "The pottery teacher glazed my bowl and fired it in the kiln. It took ages. It cracked.",
    "Next I will throw a clay vase on the pottery wheel. It is harder. It needs patience.",
]
CAR = [
    "My car broke down and the mechanic says the gearbox is gone. It rattled. I hated it.",
    "The garage will repair the car's gearbox and the clutch. It takes ages.",
]
POTTERY_AGAIN = ["At pottery class I glazed another clay bowl for the kiln."]
CAT = [
    "My cat has a sore paw.",
    "The vet gave my cat some pills.",
    "My cat won't eat her tinned food.",
    "My cat sleeps in her basket all day.",
]
MORTGAGE = [
    "I applied for a mortgage at the bank.",
    "The bank fixed my mortgage rate for five years.",
    "My mortgage needs a larger deposit.",
    "The bank approved my mortgage loan.",
]


@pytest.fixture
def ana(embedder):
    with xmem.open(":memory:", embedder=embedder, classifier=by_sentence) as vault:
        yield vault.memory("ana")


def tell(memory, said, day):
    start = START + timedelta(days=day)
    messages = [
        {"name": "Ana", "content": text, "time": start + timedelta(minutes=at)}
        for at, text in enumerate(said)
    ]
    return memory.add(messages, session=f"day {day}")


def grouped(memory):
    return {frozenset(theme.sources) for theme in memory.themes()}


def test_short_clauses_stay_with_their_topic_and_a_topic_that_returns_joins_its_theme(ana):
    pottery, car = tell(ana, POTTERY, 0), tell(ana, CAR, 7)
    assert grouped(ana) == {frozenset(pottery), frozenset(car)}
    again = tell(ana, POTTERY_AGAIN, 30)
    assert grouped(ana) == {frozenset(pottery + again), frozenset(car)}


def test_topics_that_take_turns_in_one_session_are_not_grouped_by_time(embedder):
    """Merging is off, as so small a memory has no room for two themes of one."""
    settings = xmem.Settings(themes={"merge": False})
    with xmem.open(":memory:", embedder=embedder, classifier=by_sentence, settings=settings) as v:
        ana = v.memory("ana")
        pottery = tell(ana, POTTERY, 0)
        ids = tell(ana, [text for pair in zip(CAT, MORTGAGE, strict=True) for text in pair], 7)
        assert grouped(ana) == set(map(frozenset, [pottery, ids[::2], ids[1::2]]))
        assert [theme.text for theme in ana.themes()] == ["pottery", "cat", "mortgage"]


def test_at_most_a_tenth_of_themes_are_single(ana):
    ana.add(demo_messages()[:80])
    sizes = [len(theme.children) for theme in ana.themes()]
    assert len(sizes) >= 10
    assert sizes.count(1) <= len(sizes) / 10
