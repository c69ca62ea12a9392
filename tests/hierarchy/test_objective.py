import math
from statistics import median

import numpy as np
import pytest
from conversations import random_facts
from fakes import HashEmbedder, by_sentence

from xmem import Settings
from xmem.hierarchy import themes
from xmem.hierarchy.builder import ClauseBuilder
from xmem.hierarchy.objective import chance, sem, sparsity, sparsity_and_sem
from xmem.hierarchy.parts import WriteParts
from xmem.hierarchy.pipeline import add
from xmem.inputs import parse_messages
from xmem.tree.theme_index import Partition, ThemeIndex
from xmem.tree.tree import Tree


def direct_f(index, groups):
    """The formula as the paper gives it, with nothing shared with the code under test."""

    def cos(a, b):
        return float(a @ b / np.linalg.norm(a) / np.linalg.norm(b))

    members = [index.topics.vectors(group).astype(float) for group in groups]
    mu = [x.mean(axis=0) for x in members]
    count = len(members)
    s = [max(cos(mu[k], mu[j]) for j in range(count) if j != k) for k in range(count)]
    m = median(s)
    sigma = median(abs(each - m) for each in s) + 1e-6
    sem = sum(
        np.mean([cos(x, mu[k]) for x in members[k]]) * math.exp(-((s[k] - m) ** 2) / (2 * sigma**2))
        for k in range(count)
    )
    sizes = [len(group) for group in groups]
    return sum(sizes) ** 2 / (count * sum(n * n for n in sizes)) + sem / count


def f_after(index, move):
    kept = [theme.semantics for key, theme in index.items() if key not in move.old]
    return direct_f(index, [*kept, *move.parts])


def grown(count, seed=0, **theme_settings):
    settings = Settings(themes=theme_settings)
    builder = ClauseBuilder(settings.semantics, by_sentence)
    parts = WriteParts(HashEmbedder(), builder, by_sentence, settings)
    add(tree := Tree(), parts, parse_messages(random_facts(count, seed), None), {})
    return tree


def partition(*columns):
    return Partition(*map(np.array, columns), None)


def test_worked_values():
    # m = 0.5 and sigma = 0.1, so g is exp(-1/2), 1 and exp(-2).
    three = partition([2, 2, 4], [0.9, 0.8, 0.7], [0.4, 0.5, 0.7])
    assert sparsity(three) == pytest.approx(64 / (3 * 24))
    assert sem(three) == pytest.approx((0.9 * 0.60653 + 0.8 + 0.7 * 0.13534) / 3, abs=1e-4)
    assert sparsity_and_sem(three) == sparsity(three) + sem(three)


def test_one_theme_scores_its_cohesion():
    assert sparsity_and_sem(partition([5], [0.8], [-np.inf])) == 1.8


def test_the_control_scores_by_chance_and_repeats():
    scores = [chance(partition([size], [0.8], [0.1])) for size in (1, 2, 3, 1)]
    assert (len(set(scores)), scores[0]) == (3, scores[3])


@pytest.mark.parametrize("seed", range(4))
def test_incremental_f_is_the_direct_one(seed):
    tree = grown(90, seed)
    now = direct_f(tree.themes, [theme.semantics for theme in tree.themes.values()])
    assert themes.measure(tree.themes).f == pytest.approx(now, abs=2e-3)
    largest = max(tree.themes.values(), key=lambda theme: len(theme.semantics))
    moves = themes.splits_of(tree.themes, largest) + themes.merges_in(
        tree.themes, 0, Settings().themes
    )
    assert len(moves) > 3
    for move in moves:
        after = tree.themes.after(move)
        assert sparsity_and_sem(after) == pytest.approx(f_after(tree.themes, move), abs=2e-3)
        assert np.sort(after.centroids @ after.centroids.T)[:, -2] == pytest.approx(
            after.nearest, abs=1e-5
        )


@pytest.mark.parametrize(("attach", "old_themes"), [(0, 1), (1.9, 2)], ids=["splits", "merges"])
def test_the_move_with_the_best_f_is_taken(monkeypatch, attach, old_themes):
    apply, checked = ThemeIndex.apply, []

    def checking(index, move):
        if len(index) > 4 and len(move.old) == old_themes:
            others = (
                themes.splits_of(index, index[move.old[0]])
                if old_themes == 1
                else themes.merges_in(index, 0, Settings().themes)
            )
            scores = [f_after(index, other) for other in others]
            assert f_after(index, move) == pytest.approx(max(scores), abs=2e-3)
            checked.append(max(scores) - min(scores))
        return apply(index, move)

    monkeypatch.setattr(ThemeIndex, "apply", checking)
    grown(100, attach=attach)
    assert max(checked) > 0.02


def test_upkeep_can_be_turned_off():
    assert max(len(t.semantics) for t in grown(60, attach=0, split=False).themes.values()) > 12
    assert len(grown(60, attach=1.99, merge=False).themes) > 20


def test_growth_is_recorded():
    tree = grown(120, attach=0)
    sizes = [point.semantics for point in tree.themes.growth]
    assert sizes == sorted(set(sizes))
    assert sizes[0] == 1
    assert sizes[-1] > 105
    assert tree.themes.growth[0].reassigned == 0 < tree.themes.growth[-1].reassigned < 1
