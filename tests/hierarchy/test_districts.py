"""Upkeep in a space of several districts, checked against exact upkeep."""

import random
from collections import Counter

import numpy as np
import pytest
from conversations import START, assert_sound, everything
from fakes import HashEmbedder, ScriptedReader
from hypothesis import given
from hypothesis import strategies as st

import xmem
from xmem.hierarchy.objective import sparsity_and_sem
from xmem.tree.districts import District, centres
from xmem.tree.theme_index import Partition

MEANS = np.random.default_rng(0).normal(size=(15, 4)).astype("f4")


def opened(path=":memory:", district=32):
    settings = {"themes": {"district": district, "cap": 6}}
    return xmem.open(path, embedder=HashEmbedder(), reader=ScriptedReader(), settings=settings)


def notes(count, seed):
    """On forty topics, each with words of its own."""
    rng = random.Random(seed)
    topics = [rng.sample(range(400), 12) for _ in range(40)]
    words = (" ".join(f"w{n}" for n in rng.sample(rng.choice(topics), 5)) for _ in range(count))
    return [
        {"id": f"m{n}", "content": f"I keep a {each}.", "time": START}
        for n, each in enumerate(words)
    ]


def sizes(memory):
    with memory._spaces.own.reading() as tree:
        return list(Counter(theme.district for theme in tree.themes.values()).values())


def exact_score(memory):
    with memory._spaces.own.reading() as tree:
        groups = [tree.topics.vectors(each.semantics) for each in tree.themes.values()]
    centroids, cohesions = centres(np.array([group.mean(axis=0) for group in groups]))
    nearest = np.sort(centroids @ centroids.T)[:, -2]
    exact = Partition(np.array(list(map(len, groups))), cohesions, nearest, lambda: centroids)
    return sparsity_and_sem(exact), cohesions.mean()


@given(st.lists(st.tuples(st.integers(1, 9), st.none() | st.integers(0, 14)), max_size=40))
def test_a_district_that_is_changed_equals_one_made_afresh(changes):
    live = {0: MEANS[0]}
    district = District([0], np.array([1]), MEANS[:1])
    for key, mean in changes:
        if mean is not None:
            live[key] = MEANS[mean]
            district.put(key, key + 1, live[key])
        elif live.pop(key, None) is not None:
            district.remove(key)
        keys = district.keys.tolist()
        assert district.rows == {key: keys.index(key) for key in live}
        fresh = District(keys, district.keys + 1, np.array([live[key] for key in keys]))
        for name in ("sizes", "cohesions", "centroids", "cosines", "nearest"):
            assert getattr(district, name) == pytest.approx(getattr(fresh, name), abs=1e-5)


def test_themes_by_district_are_about_as_good_as_exact_ones():
    local, exact = (opened(district=most).memory("ana") for most in (32, 512))
    for memory in (local, exact):
        memory.add(notes(600, 1))
    assert len(sizes(exact)) == 1
    assert len(sizes(local)) > 5
    assert max(sizes(local)) <= 32
    assert_sound(local)
    assert exact_score(local) == pytest.approx(exact_score(exact), rel=0.05)


def test_bulk_adds_single_adds_and_reopening_agree(tmp_path):
    facts, bulk = notes(180, 2), opened(district=16).memory("ana")
    bulk.add(facts)
    for start in range(0, len(facts), 30):
        with opened(tmp_path / "v.db", 16) as vault:
            for fact in facts[start : start + 30]:
                vault.memory("ana").add(fact)
    with opened(tmp_path / "v.db", 16) as vault:
        assert len(sizes(bulk)) > 3
        assert everything(vault.memory("ana")) == everything(bulk)


def test_districts_that_dwindle_are_joined():
    memory = opened().memory("ana")
    ids = memory.add(notes(400, 3))
    memory.forget(ids[::2])
    assert min(sizes(memory)) >= 4
    assert_sound(memory)
    memory.forget(ids[1:-20:2])
    assert len(sizes(memory)) == 1
    assert_sound(memory)


def test_a_lower_bound_takes_hold_at_the_next_write(tmp_path):
    facts = notes(300, 4)
    with opened(tmp_path / "v.db", 512) as vault:
        vault.memory("ana").add(facts[:-1])
    with opened(tmp_path / "v.db", 16) as vault:
        vault.memory("ana").add(facts[-1])
        assert max(sizes(vault.memory("ana"))) <= 16
        assert_sound(vault.memory("ana"))
