"""`decline=true`: one check for all systems."""

import json
from dataclasses import replace

import pytest
from bench_models import CALLS, configured, run
from fakes import FAKES, ScriptedReader

from xmem import InputError
from xmem.bench.config import quoted
from xmem.bench.memories import draw_question
from xmem.bench.report import compare
from xmem.bench.report.output import terminal_tables
from xmem.retrieval.answerability import NOT_ANSWERED


class Doubter(ScriptedReader):
    """Says "bees", and in a check "unanswerable" if asked "When". It refuses a long prompt."""

    def generate(self, prompt):
        if self.count_tokens(prompt) > self.window:
            raise InputError("The prompt is too long.")
        doubts = "Short answer" not in prompt and "When" in prompt
        text = "unanswerable" if doubts else "bees"
        return replace(super().generate(prompt), text=text, alternatives=())

    def generate_all(self, prompts):
        CALLS.append(list(prompts))
        return list(map(self.generate, prompts))


@pytest.fixture
def chosen(tmp_path, monkeypatch):
    monkeypatch.setenv("XMEM_CACHE", str(tmp_path / "cache"))
    questions = [
        {"question": "What do I keep?", "answer": "bees"},
        {"question": "When did I get my bees?", "answer": "bees"},
        {"question": "When did I get my goats?", "answer": "", "rule": "abstain"},
    ]
    messages = [{"content": f"I keep {number} bees."} for number in range(30)]
    (path := tmp_path / "data.json").write_text(
        json.dumps({"id": "ana", "messages": messages, "questions": questions})
    )
    return ["dataset=own", f"dataset.path={quoted(path)}", f"reader._target_={__name__}.Doubter"]


def test_all_systems_decline_alike_and_pay_for_it(chosen, tmp_path):
    chosen += ["systems=[xmem,flat,flat_gated]", "system.flat_gated.rerank=0"]
    forced, _ = run(tmp_path / "forced", *chosen)
    rows, summary = run(folder := tmp_path / "declining", *chosen, "decline=true")
    for name, own in rows.items():
        assert [row["prediction"] for row in forced[name]] == ["bees"] * 3
        assert [row["prediction"] for row in own] == ["bees", NOT_ANSWERED, NOT_ANSWERED]
        for row, plain in zip(own, forced[name], strict=True):
            *steps, check = row["trace"]
            assert (row["context"], steps) == (plain["context"], plain["trace"])
            assert row["total_tokens"] - plain["total_tokens"] == check["tokens"] > 0
        metrics = summary["systems"][name]["metrics"]
        shares = ("f1_answerable", "abstained_rightly", "abstained_wrongly")
        assert [metrics[each]["value"] for each in shares] == [0.5, 1, 0.5]
    assert "F1, answerable" in terminal_tables(folder)
    assert "Abstention" not in terminal_tables(tmp_path / "forced")
    assert "differ in decline" in compare([tmp_path / "forced", folder]).note
    assert draw_question(folder, "ana/2").axes
    with pytest.raises(InputError, match=r"another config \(decline"):
        run(tmp_path / "forced", *chosen, "decline=true")


def test_checks_share_a_batch_and_are_cached(chosen, tmp_path):
    chosen += ["systems=[flat]", "decline=true", "batch=3"]
    CALLS.clear()
    first, _ = run(tmp_path / "first", *chosen)
    assert [len(batch) for batch in CALLS if len(batch) > 1] == [3, 3]
    CALLS.clear()
    again, _ = run(tmp_path / "again", *chosen)
    assert not CALLS
    assert again["flat"][1]["total_tokens"] == first["flat"][1]["total_tokens"]


def test_a_context_that_fills_the_window_is_cut_for_the_check_alone(chosen, tmp_path):
    chosen += ["systems=[full_context]", "reader.window=53"]
    forced, _ = run(tmp_path / "forced", *chosen)
    rows, _ = run(tmp_path / "declining", *chosen, "decline=true")
    for row, plain in zip(rows["full_context"], forced["full_context"], strict=True):
        assert (row["error"], row["context"]) == (None, plain["context"])
        assert row["dropped"] == plain["dropped"] + 1


def test_an_empty_context_declines_and_an_unknown_one_cannot(chosen, tmp_path):
    given = [{}, {"context": "I keep bees.", "total_tokens": 100}, {}]
    (path := tmp_path / "theirs.jsonl").write_text(
        "\n".join(
            json.dumps({"conversation": "ana", "question_id": f"ana/{n}", "prediction": "x"} | own)
            for n, own in enumerate(given, 1)
        )
    )
    chosen += ["systems=[no_memory,predictions]", f"system.predictions.path={quoted(path)}"]
    rows, _ = run(tmp_path / "run", *chosen, "decline=true")
    assert {row["prediction"] for row in rows["no_memory"]} == {NOT_ANSWERED}
    assert [row["prediction"] for row in rows["predictions"]] == ["x", NOT_ANSWERED, "x"]
    assert rows["predictions"][1]["total_tokens"] > 100


def test_it_needs_answers():
    with pytest.raises(InputError, match="no answer to decline"):
        configured(*FAKES, "decline=true", "retrieval_only=true")
