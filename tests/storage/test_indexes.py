import bm25s
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from xmem.models.embedder import normalised
from xmem.storage.keywords import K1, B, KeywordIndex
from xmem.storage.vectors import VectorIndex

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


@pytest.mark.parametrize("queries", [1, 1500], ids=["matrix product", "faiss"])
def test_search_is_exact_after_deletes(queries):
    vectors = normalised(np.random.default_rng(0).normal(size=(3000, 16)).astype("f4"))
    index = VectorIndex()
    index.put(range(3000), vectors)
    for key in range(0, 3000, 2):
        index.remove(key)
    keys, cosines = index.search(vectors[:queries], 5)
    exact = vectors[:queries] @ vectors[1::2].T
    assert cosines == pytest.approx(-np.sort(-exact)[:, :5], abs=1e-5)
    assert (keys[:, 0] == exact.argmax(axis=1) * 2 + 1).all()
