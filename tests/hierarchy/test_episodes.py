import pytest
from conversations import assert_sound, demo_messages, random_facts, turns

import xmem


def cuts(memory):
    return [len(episode.children) for episode in memory.episodes()]


def test_a_pause_ends_an_episode(fake_memory):
    fake_memory.add(turns("Ana: I fired the kiln.", "Ana: I fired the kiln.", minutes=45))
    assert cuts(fake_memory) == [1, 1]


def test_interleaved_sessions_and_branches_keep_their_own_episodes(fake_memory):
    for message, place in zip(random_facts(6), ["a", "b", "c"] * 2, strict=True):
        fake_memory.add(message | {"branch": "hotel" if place == "c" else None}, min(place, "b"))
    children = [episode.children for episode in fake_memory.episodes()]
    assert children == [("m0", "m3"), ("m1", "m4"), ("m2", "m5")]


def test_an_endless_topic_is_cut_at_the_size_limit(fake_memory):
    fake_memory.add(turns(*["Ana: I fired the big kiln twice."] * 30))
    assert cuts(fake_memory) == [12, 12, 6]
    assert_sound(fake_memory)


def test_a_topic_shift_ends_an_episode(memory):
    memory.add(
        turns(
            "Ana: I baked sourdough bread this morning.",
            "Ben: My sourdough starter never rises in this cold kitchen.",
            "Ana: Feed the starter rye flour and bake the loaf hotter.",
            "Ben: Rye flour and a hotter oven, I will bake that loaf.",
            "Ana: My car broke down on the motorway.",
            "Ben: Old cars always break down far from a garage.",
            "Ana: The garage says the car needs a clutch.",
        )
    )
    assert cuts(memory) == [4, 3]


@pytest.mark.parametrize("model", [None, "sentence-transformers/all-MiniLM-L6-v2"])
def test_the_same_thresholds_serve_embedders_that_spread_differently(embedder, model):
    memory = xmem.open(":memory:", embedder=model or embedder).memory("ana")
    memory.add(demo_messages()[:120])
    assert_sound(memory)
    assert 3 <= 120 / len(memory.episodes()) <= 10
    assert 3 <= len(memory.semantics()) / len(memory.themes()) <= 10  # and 12 is full
