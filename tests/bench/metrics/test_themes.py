import json
from statistics import fmean

import pytest
from bench_models import configured, run, two_conversations
from fakes import FAKES
from hypothesis import given
from hypothesis import strategies as st

from xmem import InputError
from xmem.bench.config import quoted
from xmem.bench.metrics.themes import b_cubed, theme_scores
from xmem.bench.report.output import terminal_tables
from xmem.bench.roles import Roles
from xmem.data.longmemeval import S_PART


@given(st.lists(st.lists(st.sampled_from("abcd"), min_size=1, max_size=6), min_size=1, max_size=6))
def test_b_cubed_is_the_pairwise_one(groups):
    items = [(number, label) for number, group in enumerate(groups) for label in group]
    precision = fmean(fmean(b == y for a, b in items if a == x) for x, y in items)
    recall = fmean(fmean(a == x for a, b in items if b == y) for x, y in items)
    assert b_cubed(groups) == pytest.approx((precision, recall))


def test_a_message_counts_once_for_each_of_its_semantics():
    groups, topics = [["m1", "m1", "m2"], ["m3"], []], {"m1": "tea", "m2": "bees", "m3": "tea"}
    assert theme_scores(groups, topics) == pytest.approx(
        {
            "theme_precision": 2 / 3,
            "theme_recall": 2 / 3,
            "theme_quality": 2 / 3,
            "themes_of_one": 1 / 2,
        }
    )
    assert theme_scores([["m1"], ["m3"]], topics)["theme_quality"] == pytest.approx(2 / 3)
    assert theme_scores(groups, None) == {"themes_of_one": 1 / 2}
    assert theme_scores([], topics)["theme_quality"] == 0


def test_a_semantic_is_counted_at_the_message_that_states_it():
    system = Roles(configured(*FAKES)).system("xmem")
    asked = {"id": "asked", "role": "assistant", "content": "What instrument do you play?"}
    system.remember([asked, {"id": "said", "content": "The oboe."}])
    assert system.groups() == [["said"]]
    system.close()


def histories(folder):
    talks = [("I keep bees.", "I sell honey."), ("I play the oboe.", "I joined an orchestra.")]
    record = {
        "question_type": "multi-session",
        "question": "What do I keep?",
        "answer": "bees",
        "question_date": "2022/03/20 (Sun) 09:00",
        "haystack_dates": ["2022/03/01 (Tue) 07:15", "2022/03/10 (Thu) 18:00"],
        "haystack_session_ids": ["a", "b"],
        "haystack_sessions": [[{"role": "user", "content": c} for c in talk] for talk in talks],
    }
    (folder / S_PART).write_text(json.dumps([record | {"question_id": id} for id in "pq"]))
    return ["experiment=themes", f"dataset.source.path={quoted(folder)}"]


def test_the_study_scores_episodes_on_xmems_own_build(tmp_path):
    records, summary = run(out := tmp_path / "run", *histories(tmp_path))
    scores = records["by_episode"][0]["scores"]
    names = ("theme_precision", "theme_recall", "theme_quality", "themes_of_one")
    assert [scores[name] for name in names] == pytest.approx([1, 1 / 2, 2 / 3, 1])
    built = {name: each["build"]["memories"]["p"] for name, each in summary["systems"].items()}
    assert built["xmem"]["vault"] == built["by_episode"]["vault"] != built["no_upkeep"]["vault"]
    sizes = built["xmem"]["theme_sizes"]
    assert records["xmem"][0]["scores"]["themes_of_one"] == sizes.get("1", 0) / sum(sizes.values())
    assert [(each["metric"], each["n"]) for each in summary["comparisons"]] == [
        ("theme_quality", 2)
    ] * 6
    for text in (terminal_tables(out), (out / "report.html").read_text()):
        assert "longmemeval_part_topics test" in text
        assert "Theme precision" in text


def test_without_topics_each_memory_has_its_themes_of_one_in_a_table_apart(tmp_path):
    data = [*two_conversations(tmp_path / "own.json"), "retrieval_only=true"]
    _, summary = run(tmp_path / "run", *data)
    metrics = summary["systems"]["xmem"]["metrics"]
    assert metrics["themes_of_one"]["n"] == 2
    assert "theme_quality" not in metrics
    tables = (tmp_path / "run/tables.md").read_text().split("## ")
    (table,) = [each for each in tables if "Themes of one" in each]
    assert table.startswith("Themes")
    assert "flat" not in table
    with pytest.raises(InputError, match="needs topics"):
        run(tmp_path / "other", *data, "metric=theme_quality")
