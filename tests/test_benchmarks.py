"""The speed benchmarks' logic. Nothing here depends on how long anything takes."""

import importlib
import re
from collections import Counter
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest
from fakes import HashEmbedder

from xmem.models.classifier import built_in_classifier


@pytest.fixture
def speed(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    names = ("chat", "library", "plot", "tables", "timing", "workload")
    return SimpleNamespace(**{name: importlib.import_module(name) for name in names})


def test_the_chat_is_distinct_and_stable_and_the_questions_are_about_it(speed):
    long, short = speed.chat.messages(3000), speed.chat.messages(200)
    assert long[:200] == short != speed.chat.messages(200, seed=1)
    for key in ("content", "id"):
        assert len({message[key] for message in long}) == 3000
    assert [m["time"] for m in long] == sorted(m["time"] for m in long)
    assert 20 <= Counter(m["session"] for m in long).most_common(1)[0][1] <= 30
    said, asked = " ".join(m["content"] for m in short), speed.chat.questions(200, 50)
    names = {name for question in asked for name in re.findall(r" ([A-Z]\w+)", question)}
    assert len(set(asked)) == 50
    assert len(names) > 10
    assert all(name in said for name in names)
    assert "{" not in said + " ".join(asked)


def test_loops_leave_out_the_warm_up_and_nested_calls_count_once(speed, monkeypatch):
    monkeypatch.setattr(speed.timing, "time", SimpleNamespace(perf_counter=count().__next__))
    seen = []
    assert speed.timing.each(seen.append, "abcdef", least=2, box=3) == [1, 1, 1]
    assert seen == list("abcd")
    assert speed.timing.each(seen.append, "abcdef", least=2, box=0) == [1, 1]

    module = SimpleNamespace(outer=lambda: module.inner(), inner=lambda: "done")
    with speed.timing.inside(module, "outer", "inner") as times:
        assert [module.outer(), module.inner()] == ["done", "done"]
    assert len(times) == 2


def test_a_build_is_measured_and_gives_the_peers_each_message_s_vector(speed, monkeypatch):
    embedder, opened = HashEmbedder(), speed.library.opened
    models = {"embedder": embedder, "classifier": built_in_classifier()}
    monkeypatch.setattr(speed.library, "warm_models", lambda: models)
    monkeypatch.setattr(speed.library, "opened", lambda path, **_: opened(path, **models))
    work = speed.workload.Workload(100)
    built = speed.library.build(work)
    vectors = speed.library.message_vectors(work)
    assert (
        130 < built["semantics, count"][0] < 200
    )  # no less work than real chat, with 1.3 a message
    own = embedder.embed([f"{m['name']}: {m['content']}" for m in work.stored], "passage")
    assert (own @ vectors.T).argmax(axis=1).tolist() == list(range(100))


def test_targets_are_met_missed_or_not_measured(speed, tmp_path):
    t = speed.tables

    def side(**seconds):
        return {name: speed.timing.summary([value]) for name, value in seconds.items()}

    figures = {
        str(size): {
            t.XMEM: side(search=0.01, build=build),
            t.MEM0_FAISS: side(**{"search": on_faiss, "search" + t.INT8: on_faiss / 10}),
        }
        for size, build, on_faiss in [(10_000, 16, 0.015), (100_000, 160, 0.05)]
    }
    found = {(row.name, row.size, row.against): row.cells()[-3:] for row in t.rows(figures)}
    assert found["search", 10_000, t.MEM0_FAISS] == ["0.667", "0.5", "**missed**"]
    assert found["search", 100_000, t.MEM0_FAISS] == ["0.2", "0.5", "met"]
    assert found["search", 100_000, t.MEM0_FAISS + t.INT8] == ["2", "1", "**missed**"]
    assert found["search", 10_000, t.FLOOR + t.INT8] == ["", "", "not measured"]
    assert found["build", 100_000, "at 10,000"] == ["10", "13", "met"]
    assert "| build | xmem | 100,000 | 160 s | 160 s | 160 s | 1 |" in t.everything(figures)
    speed.plot.draw(figures, tmp_path / "speed.png")
    assert (tmp_path / "speed.png").read_bytes().startswith(b"\x89PNG")
