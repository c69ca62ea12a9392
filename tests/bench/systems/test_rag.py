"""The strong baseline, with the real cross-encoder."""

import pytest
from conversations import turns
from fakes import FAKES

from xmem.bench import config as configs
from xmem.bench.roles import Roles
from xmem.bench.systems.rag import Rag
from xmem.data.benchmark import Query
from xmem.retrieval.probe import MEASURES

QUERY = Query("Which city does the sister of Ana live in?")
MESSAGES = turns(
    *(f"Ben: Which city, which sister of Ana, live, live, {n}?" for n in range(8)),
    "Ana: My sister has her home in Lisbon, Portugal.",
    *(["Ben: Good soup."] * 20),
)


@pytest.fixture(scope="module")
def models():
    with configs.composing():
        config = configs.checked(configs.compose([*FAKES, "+reader.cues.Lisbon=0.1"]))
    return Roles(config).models("flat")


def remembering(models, **settings):
    system = Rag(models, dense=0, keyword=1, **settings)
    system.remember(MESSAGES)
    return system


def test_the_best_item_comes_first_from_ninth_place(models):
    assert remembering(models, k=3).rank(QUERY, 9)[8] == "m8"
    assert remembering(models, k=3, rerank=30).retrieve(QUERY).sources[0] == "m8"


def test_the_gate_works_on_flat_messages(models):
    found = remembering(models, k=9, first=1, gate={"patience": 9, "confident": 0.8}).retrieve(
        QUERY
    )
    assert (found.sources[1:], found.answer) == (["m8"], "Portugal.")


def test_the_gate_goes_by_the_measure_that_it_is_given(models, monkeypatch):
    monkeypatch.setitem(MEASURES, "likelihood", lambda reply: 0.25)
    named = remembering(models, k=9, gate={"measure": "likelihood"})
    own = remembering(models, k=9, gate={}, uncertainty=lambda reply: 0.5)
    assert [each.retrieve(QUERY).trace[0].after for each in (named, own)] == [0.25, 0.5]


def test_short_chunks_are_whole_sentences_under_their_speaker_and_date(models):
    said = "The soup is hot. The bread is old. My sister is in Lisbon. She likes it. " + "la " * 30
    system = Rag(models, k=9, dense=0, keyword=1, chars=40)
    system.remember(turns(f"Ana: {said}", "Ben: Good."))
    lines = system.retrieve(Query("Lisbon")).context.split("\n")
    assert lines[0] == "[9 March 2024] Ana: My sister is in Lisbon. She likes it."
    chunks = [line.partition(": ")[2] for line in lines]
    assert max(map(len, chunks)) <= 40
    assert sorted(" ".join(chunks).split()) == sorted([*said.split(), "Good."])
    assert system.rank(Query("Lisbon"), 2) == ["m0", "m1"]
