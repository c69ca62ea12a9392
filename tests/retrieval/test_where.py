import pytest
from curated import opened, said, texts

import xmem

CHAT = [
    said("The boat needs paint.", 0, session="s1", metadata={"project": "a", "done": True}),
    said("The boat needs sails.", 1, session="s2", metadata={"project": "b", "done": 1}),
    said("The boat needs rope.", 2, session="s2", name="Ben"),
    said("The boat needs a mast.", 3, session="s3", name=None, role="assistant"),
]


@pytest.fixture
def memory():
    memory = opened(settings={"ranking": {"pool": 4}}).memory("ana")
    crowd = [said(f"The boat needs {n}.", 10 + n, session="other") for n in range(100)]
    memory.add([*CHAT, *crowd])
    return memory


@pytest.mark.parametrize(
    ("where", "ids"),
    [
        ({"session": "s2"}, {"d1", "d2"}),
        ({"session": ["s1", "s3"]}, {"d0", "d3"}),
        ({"role": "assistant"}, {"d3"}),
        ({"speaker": "ben"}, {"d2"}),
        ({"speaker": "Ana", "session": "s2"}, {"d1"}),
        ({"metadata": {"project": "b"}}, {"d1"}),
        ({"metadata": {"done": True}}, {"d0"}),
        ({"metadata": {"project": None}}, set()),
        ({"session": []}, set()),
    ],
)
def test_every_read_sees_only_what_meets_the_conditions(memory, where, ids):
    def sources(items):
        return {id for item in items for id in item.sources}

    query = "What does the boat need?"
    assert sources(memory.search(query, k=2, where=where)) == ids
    assert sources(memory.search(query, "episode", where=where)) == ids
    assert sources(memory.search(query, "semantic", where=where)) == ids
    assert sources(memory.search(query, "theme", where=where)) == ids
    assert sources(memory.recall(query, gate=False, where=where, widen=True).items) == ids
    assert sources(memory.ask(query, gate=False, where=where).recall.items) == ids
    assert sources(memory.messages(where=where)) == ids
    assert sources(memory.episodes(where=where)) == ids
    assert sources(memory.semantics(where=where)) == ids
    holding = [each for each in memory.themes() if ids.intersection(each.sources)]
    assert memory.themes(where=where) == holding


def test_a_repeated_fact_shows_the_wording_inside():
    memory = opened().memory("ana")
    memory.add([said("My home is Tartu.", 0), said("Truly my home is Tartu.", 1, session="s")])
    (found,) = memory.search("home", "semantic", where={"session": "s"})
    assert (found.text, found.sources) == ("Ana: Truly my home is Tartu.", ("d1",))


def test_a_fact_that_was_retired_elsewhere_is_given_as_past():
    memory = opened().memory("ana")
    memory.add([said("My home is Tartu.", 0, session="s"), said("My home is Ghent.", 1)])
    found = memory.search("home", "semantic", where={"session": "s"})
    assert (texts(found), found[0].status) == (["Ana: My home is Tartu."], "superseded")
    assert "Ghent" not in memory.recall("Where is my home?", where={"session": "s"}).text


@pytest.mark.parametrize(
    "where", [{"sesion": "s"}, {"role": "boss"}, {"metadata": "a"}, {"session": None}, "s1"]
)
def test_a_bad_condition_is_refused(memory, where):
    with pytest.raises(xmem.InputError, match="where"):
        memory.search("boat", where=where)
    with pytest.raises(xmem.InputError, match="where"):
        memory.messages(where=where)
