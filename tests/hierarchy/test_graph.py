import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from xmem.hierarchy.graph import NeighbourGraph
from xmem.models.embedder import normalised

# Few distinct vectors, so that ties and duplicates occur.
VECTORS = normalised(np.random.default_rng(0).normal(size=(15, 4)).astype("f4"))
changes = st.tuples(st.integers(1, 12), st.none() | st.integers(0, 14))


@given(st.lists(st.lists(changes, min_size=1, max_size=8), max_size=12))
def test_edges_stay_exact_as_nodes_come_move_and_go(batches):
    graph, live, stored = NeighbourGraph(3), {}, {}
    for batch in batches:
        for key, vector in batch:
            if vector is not None:
                live[key] = VECTORS[vector]
                graph.put([key], live[key][None])
            elif live.pop(key, None) is not None:
                graph.remove(key)
        stored |= {key: graph.neighbours(key) for key in graph.take_rewired() if key in live}
        for key, vector in live.items():
            exact = {other: float(vector @ live[other]) for other in live if other != key}
            found = graph.neighbours(key)
            assert list(found.values()) == pytest.approx(sorted(exact.values())[::-1][:3], abs=1e-5)
            assert found == pytest.approx({other: exact[other] for other in found}, abs=1e-5)
            assert found == stored[key]
