import sys
import tracemalloc

import bm25s
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from xmem.models.embedder import normalised
from xmem.text import keyword_id
from xmem.tree.keywords import K1, B, KeywordIndex
from xmem.tree.vectors import APPROXIMATE_FROM, VectorIndex

documents = st.lists(st.lists(st.sampled_from("abcdef"), min_size=1), min_size=1, max_size=12)


@given(kept=documents, removed=documents)
def test_bm25_after_deletes_agrees_with_bm25s(kept, removed):
    index = KeywordIndex()
    for key, terms in enumerate(kept + removed):
        index.add(key, terms)
    for key, terms in enumerate(removed, len(kept)):
        index.remove(key, terms)
    oracle = bm25s.BM25(k1=K1, b=B, method="lucene")
    oracle.index(kept, show_progress=False)
    query = sorted({kept[0][0], kept[-1][-1]})
    scores = index.scores(query, range(len(kept))).sum(axis=0)
    assert scores == pytest.approx(oracle.get_scores(query), abs=1e-5)
    assert set(index.search(query, 99)) == set(np.flatnonzero(scores))


def halved(count, size=16):
    vectors = normalised(np.random.default_rng(0).normal(size=(count, size)))
    return vectors.astype("f2").astype("f4")


@pytest.mark.parametrize("queries", [1, 50])
def test_search_is_exact_after_deletes(queries):
    vectors = halved(3000)
    index = VectorIndex()
    index.put(range(3000), vectors)
    for key in range(0, 3000, 2):
        index.remove(key)
    keys, cosines = index.search(vectors[:queries], 5)
    exact = vectors[:queries] @ vectors[1::2].T
    assert cosines == pytest.approx(-np.sort(-exact)[:, :5], abs=1e-5)
    assert (keys[:, 0] == exact.argmax(axis=1) * 2 + 1).all()


def test_a_scan_that_the_cores_share_is_whole():
    vectors, index = halved(40_000), VectorIndex()
    index.put(range(len(vectors)), vectors)
    assert np.abs(index.cosines(vectors[:3]) - vectors[:3] @ vectors.T).max() < 1e-5


@pytest.mark.parametrize(
    ("count", "on_macos"),
    [(300, False), (4500, False), (4500, True)],
    ids=["matrix product", "faiss", "no faiss on macOS"],
)
def test_shortlists_hold_the_nearest_earlier_keys_and_all_that_tie(count, on_macos, monkeypatch):
    if on_macos:
        monkeypatch.setattr(sys, "platform", "darwin")
        monkeypatch.setitem(sys.modules, "faiss", None)  # so that importing it fails
    vectors = halved(count)
    vectors[::40] = vectors[0]
    index = VectorIndex()
    index.put(range(count), vectors)
    among = np.arange(count) % 7 > 0
    new = list(range(100, count))
    for key, (rows, cosines) in zip(new, index.shortlists(new, among, 5), strict=True):
        earlier = np.flatnonzero(among[:key] | (np.arange(key) >= 100))
        exact = vectors[earlier] @ vectors[key]
        least = np.sort(exact)[-5]
        assert set(earlier[exact > least - 1e-6]) <= set(rows) <= set(earlier[exact > least - 1e-3])
        assert np.abs(cosines - vectors[rows] @ vectors[key]).max() < 1e-5


def test_shortlists_compare_many_new_keys_with_a_few_old_ones_in_little_memory():
    index = VectorIndex()
    index.put(range(30_000), halved(30_000))
    tracemalloc.start()
    rows, _ = next(index.shortlists(range(3, 30_000), np.ones(30_000, bool), 10))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert rows.tolist() == [0, 1, 2]
    assert peak < 20e6


@given(st.sets(st.integers(0, 29), min_size=1), st.data())
def test_edges_are_those_of_the_whole_knn_graph(live, data):
    vectors, index = halved(30, 4), VectorIndex()
    index.put(range(30), vectors)
    for key in set(range(30)) - live:
        index.remove(key)
    keys = data.draw(st.lists(st.sampled_from(sorted(live)), min_size=1, unique=True))
    for key, found in zip(keys, index.edges(keys, 3), strict=True):
        cosines = {other: vectors[key] @ vectors[other] for other in live - {key}}
        near = sorted(cosines, key=cosines.get)[-3:]
        expected = [max(cosines[other], 0) if other in near else 0 for other in keys]
        assert found == pytest.approx(expected, abs=1e-5)


@given(st.lists(st.tuples(st.integers(1, 9), st.lists(st.sampled_from("abcdef"))), max_size=30))
def test_an_index_that_was_changed_is_one_that_was_loaded(steps):
    index, held = KeywordIndex(), {}
    for key, terms in steps:
        if key in held:
            index.remove(key, held.pop(key))
        else:
            index.add(key, held.setdefault(key, terms))
    keys = sorted(held)
    ids = [keyword_id(term) for key in keys for term in held[key]]
    loaded = KeywordIndex(keys, ids, [len(held[key]) for key in keys])
    assert index.scores("abcdef", keys).tolist() == loaded.scores("abcdef", keys).tolist()
    firsts = [len(set(held[k]).difference(*map(held.get, keys[:n]))) for n, k in enumerate(keys)]
    assert index.firsts(keys).tolist() == loaded.firsts(keys).tolist() == firsts
    assert index.holders("a", 3) == [key for key in keys if "a" in held[key]][:3]


@pytest.fixture
def large():
    """An index that has been searched so often that it is approximate, and its vectors by key."""
    vectors = halved(APPROXIMATE_FROM * 3 // 2, 32)
    index = VectorIndex(range(1, len(vectors)), vectors[1:].astype("f2"))
    while not index._approximate:
        index.nearest(vectors[0], 1)
    return index, vectors


@pytest.mark.skipif(sys.platform == "darwin", reason="faiss isn't used on macOS")
class TestALargeIndex:
    def test_it_finds_nearly_all_of_the_nearest_with_no_scan(self, large, monkeypatch):
        index, vectors = large
        exact = index.search(vectors[:50], 20)[0]
        monkeypatch.setattr(index, "cosines", None)
        found = [index.nearest(vector, 100)[:20] for vector in vectors[:50]]
        assert np.mean(list(map(np.isin, exact, found))) > 0.99

    def test_it_takes_single_adds_and_deletes(self, large):
        index, vectors = large
        index.put([10**6], vectors[:1])
        index.remove(7)
        assert index.nearest(vectors[0], 5)[0] == 10**6
        assert 7 not in index.nearest(vectors[7], 5)
        index.put([7], vectors[8:9])
        assert set(index.nearest(vectors[8], 2)) == {7, 8}
        assert index._approximate

    def test_it_gives_k_keys_after_most_were_deleted(self, large):
        index, vectors = large
        for key in range(1, 3000):
            index.remove(key)
        assert (
            index.nearest(vectors[0], 50).tolist() == index.search(vectors[:1], 50)[0][0].tolist()
        )

    @pytest.mark.parametrize("hidden", [600, 5000, 12_200])
    def test_a_filter_applies_before_the_best_are_taken(self, large, hidden):
        index, vectors = large
        exact, among = index.search(vectors[:1], len(index))[0][0], np.ones(len(vectors), bool)
        among[exact[:hidden]] = False
        assert index.nearest(vectors[0], 20, among).tolist() == exact[hidden:][:20].tolist()
