import math
from itertools import combinations
from statistics import fmean

import numpy as np
import pytest
from curated import opened, said

from xmem import InputError, NotFoundError
from xmem.admin.theme_map import Shown, laid_out
from xmem.models.embedder import normalised
from xmem.tree.topics import Topics

TOPICS = ["bees hive honey", "cello bow string", "boat sail keel"]


def scattered(count, groups=3):
    """Themes around a few centres. A theme's label is its centre's number."""
    draw = np.random.default_rng(count)
    centres = draw.normal(size=(groups, 32))
    vectors = normalised(centres[np.arange(count) % groups] + 0.4 * draw.normal(size=(count, 32)))
    return [Shown(f"theme:{n}", str(n % groups), 1, (), each) for n, each in enumerate(vectors)]


@pytest.fixture(scope="module")
def vault():
    with opened(settings={"themes": {"cap": 2, "min_mean_size": 1}}) as vault:
        told = [f"I keep {TOPICS[n % 3]} thing{n}." for n in range(36)]
        vault.memory("ana").add([said(text, on) for on, text in enumerate(told)])
        yield vault


@pytest.mark.parametrize(("count", "columns"), [(1, 8), (2, 1), (4, 3), (5, 4), (13, 2), (30, 40)])
def test_each_theme_has_a_cell_of_its_own_in_reading_order(count, columns):
    cells = [(each.y, each.x) for each in laid_out(scattered(count), columns)]
    assert cells == sorted(cells)
    assert len(cells) == count
    assert all(0 <= x <= columns - 1 for _, x in cells)
    assert all(math.dist(*pair) >= 1 for pair in combinations(cells, 2))
    assert {y for y, _ in cells} == set(range(cells[-1][0] + 1))


@pytest.mark.parametrize("columns", [4, 9])
def test_similar_themes_lie_together(columns):
    themes = laid_out(scattered(45), columns)
    apart = {True: [], False: []}
    for a, b in combinations(themes, 2):
        apart[a.label == b.label].append(math.dist((a.x, a.y), (b.x, b.y)))
    assert fmean(apart[True]) < 0.65 * fmean(apart[False])
    labels = {each.id: each.label for each in themes}
    assert all(labels[each.nearest] == each.label for each in themes)


def test_themes_with_one_centroid_are_placed_too():
    same = [each._replace(centroid=np.full(4, 0.5)) for each in scattered(6)]
    assert len({(each.x, each.y) for each in laid_out(same, 3)}) == 6


def test_a_small_memory_has_one_whole_map(vault):
    ana = vault.memory("ana")
    page, themes = ana.theme_map(), ana.themes()
    assert page.total == len(themes)
    assert {(each.id, each.label, each.size) for each in page.items} == {
        (each.id, each.text, len(each.children)) for each in themes
    }
    around = ana.theme_map(["d0", "d0"]).items
    assert [(t.id, t.x, t.y) for t in around] == [(t.id, t.x, t.y) for t in page.items]
    (holder,) = ana.page("theme", of="d0").items
    assert {each.id: each.holds for each in around if each.holds} == {holder.id: ("d0",)}
    assert vault.memory("ben").theme_map().items == []


def test_a_large_memory_gives_the_largest_or_the_nearest_and_centroids_for_no_more(
    vault, monkeypatch
):
    ana, asked, vectors = vault.memory("ana"), [], Topics.vectors
    monkeypatch.setattr(Topics, "vectors", lambda *given: asked.append(1) or vectors(*given))
    sizes = sorted(len(each.children) for each in ana.themes())
    assert sorted(each.size for each in ana.theme_map(limit=4).items) == sizes[-4:]
    assert len(asked) == 4
    for on, topic in enumerate(TOPICS):
        near = ana.theme_map(f"d{on}", limit=4).items
        assert sum(bool(each.holds) for each in near) == 1
        assert all(topic in str(ana.page("semantic", of=each.id).items) for each in near)


def test_it_spans_the_scopes_that_the_memory_reads(vault):
    agent = vault.memory("ana", agent="cook")
    fact = agent.remember("The oven runs hot.")
    (own,) = (each for each in agent.theme_map(fact, limit=3).items if each.holds)
    assert (own.id, own.holds) == ("@agent:cook/theme:1", (fact,))


def test_bad_arguments(vault):
    ana = vault.memory("ana")
    for wrong in ({"limit": 0}, {"limit": 201}, {"columns": 0}, {"columns": 2.5}):
        with pytest.raises(InputError, match=next(iter(wrong))):
            ana.theme_map(**wrong)
    with pytest.raises(NotFoundError):
        ana.theme_map("theme:999")
