"""A process that holds a space follows others' writes, and loads it only once."""

import os
import random

import pytest
from conversations import everything
from curated import day, opened, said, texts
from databases import run

import xmem
from xmem.storage import rows
from xmem.storage.store import Store

THINGS, PLACES = "home boat cello garden".split(), "Tartu Ghent Lyon".split()
FORMS = [
    "My {thing} is {place}.",
    "Truly my {thing} is {place}. I feel tired today.",
    "My {thing} is {place} except in May.",
    "Have you seen the {thing} in {place}?",
    "so the {thing} {number}",
    "I like the {thing} of {place}. " + "We painted it again and again, number {number}. " * 16,
]


@pytest.fixture
def loads(monkeypatch):
    """By each store, how often it has loaded a space that holds anything."""
    counts, load = {}, Store.load

    def counted(store, address):
        counts[store] = counts.get(store, 0) + bool((stored := load(store, address)).version)
        return stored

    monkeypatch.setattr(Store, "load", counted)
    return lambda vault: counts.get(vault._store, 0)


def turn(draw, number):
    words = {"thing": draw.choice(THINGS), "place": draw.choice(PLACES), "number": number}
    on = number / 400 - draw.choice([0, 0, 0, 0.05])
    text, name = draw.choice(FORMS).format(**words), draw.choice(["Ana", "Ana", "Ben"])
    fields = {"session": draw.choice("aab"), "metadata": {"n": number % 2}}
    call = {"id": f"c{number}", "function": {"name": "look", "arguments": '{"at": "boat"}'}}
    fields |= draw.choice(
        [{}] * 5 + [{"content": "  "}, {"role": "assistant", "name": None, "tool_calls": [call]}]
    )
    return said(text, on, name=name, id=f"m{number}") | fields


def write(memory, draw, number):
    facts, messages = memory.semantics(), memory.messages()
    edits = [
        lambda: memory.forget(draw.choice(facts)),
        lambda: memory.forget(draw.choice(messages)),
        lambda: memory.forget(draw.choice(messages), dry_run=True),
        lambda: memory.forget(draw.choice(memory.themes()), dry_run=True),
        lambda: memory.correct(draw.choice(facts), f"I met Ulla {number} times."),
        lambda: memory.use(draw.choice(facts), now=day(1)),
        lambda: memory.archive(draw.choice(facts)),
        lambda: memory.remember(f"My boat is B{number}.", time=day(number / 400)),
        lambda: memory.define_category(draw.choice(THINGS), draw.choice(PLACES)),
        lambda: [memory.remove_category(name) for name in list(memory.categories())[:1]],
        lambda: memory.add_policy("archive", days=draw.randint(1, 9)),
        lambda: memory.review(now=day(5)),
        lambda: memory.fork("a", f"branch {number}"),
        memory.rebuild,
    ]
    if len(facts) > 3 and draw.random() < 0.5:
        return draw.choice(edits)()
    return memory.add([turn(draw, number * 3 + n) for n in range(draw.randint(1, 3))])


def view(memory):
    query = "Where is my boat?"
    return (
        everything(memory),
        memory.categories(),
        memory.policies(),
        memory.working("a"),
        memory.messages(where={"metadata": {"n": 1}, "speaker": "Ben"}),
        [(each.id, round(each.score, 4)) for each in memory.search(query, k=200)],
        memory.recall("When did Ben paint the garden?", gate=False).text,
    )


@pytest.mark.parametrize("seed", range(int(os.environ.get("XMEM_EXAMPLES", 2))))
def test_a_space_that_caught_up_is_one_that_was_loaded(location, loads, seed):
    draw, settings = random.Random(seed), {"themes": {"cap": 4, "min_mean_size": 2}}
    with opened(location, settings=settings) as one, opened(location) as other:
        one.memory("ana").add([turn(draw, -number) for number in (1, 2, 3)])
        for number in range(40):
            write(draw.choice([one, other]).memory("ana"), draw, number)
            if draw.random() < 0.4:
                with opened(location) as fresh:
                    assert view(draw.choice([one, other]).memory("ana")) == view(
                        fresh.memory("ana")
                    )
        assert (loads(one), loads(other)) == (0, 1)
    assert xmem.check(location) == []


@pytest.mark.parametrize("seed", range(int(os.environ.get("XMEM_EXAMPLES", 2))))
def test_a_writer_that_is_overtaken_takes_back_its_change(location, loads, seed):
    draw = random.Random(seed)
    with opened(location) as slow, opened(location) as quick:
        slow.memory("ana").add([turn(draw, -number) for number in range(1, 9)])
        commit, overtaking = slow._store.commit, []

        def overtaken(*change):
            if overtaking:
                quick.memory("ana").add(overtaking.pop())
            return commit(*change)

        slow._store.commit = overtaken
        for number in range(20):
            overtaking[:] = [turn(draw, 1000 + number) | {"time": day(number / 130)}]
            write(slow.memory("ana"), draw, number)
            with opened(location) as fresh:
                assert view(slow.memory("ana")) == view(fresh.memory("ana"))
        assert loads(slow) == 0
    assert xmem.check(location) == []


@pytest.mark.parametrize("limit", ["_LOGGED_REVISIONS", "_LOGGED_KEYS"])
def test_past_the_log_a_space_is_loaded_again(location, loads, monkeypatch, limit):
    monkeypatch.setattr(rows, limit, 10)
    with opened(location) as writer, opened(location) as reader:
        writer.memory("ana").add("I keep bees.")
        reader.memory("ana").messages()
        for number in range(30):
            writer.memory("ana").add(f"I own {number} goats.")
        assert (len(reader.memory("ana").messages()), loads(reader)) == (31, 2)
    if limit == "_LOGGED_REVISIONS":
        assert run(location, "SELECT count(*) FROM revisions") == [(10,)]


def test_a_space_that_was_dropped_and_made_again_is_not_mistaken_for_the_old(location):
    with opened(location) as one, opened(location) as other:
        one.memory("ana").add("I keep bees.")
        other.drop("ana")
        for text in ("I keep goats.", "I sing bass."):
            other.memory("ana").add(text)
        assert texts(one.memory("ana").messages()) == ["I keep goats.", "I sing bass."]


def test_the_log_holds_only_keys(location):
    with opened(location) as vault:
        vault.memory("ana").add("I keep bees.")
        vault.memory("ana").add({"id": "quillfern", "content": "I met Quillfern."})
    assert run(location, "SELECT revision, changed FROM revisions") == [
        (2, '{"messages":[2],"passages":[2],"semantics":[2],"episodes":[1],"themes":[1]}')
    ]
