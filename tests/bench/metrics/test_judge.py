import pytest
from bench_models import CALLS, Writer, run

from xmem.bench.metrics import judge
from xmem.bench.report import read_scores, terminal_tables
from xmem.data.benchmark import Query, Question


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ("yes", True),
        (" **Yes.**", True),
        ("Verdict: YES\nIt has the date.", True),
        ("No, yesterday is wrong.", False),
        ('"no"', False),
        ("", None),
        ("yes or no", None),
        ("Yes, no.", None),
        ("No information is given.", None),
        ("Yesterday", None),
        ("I can't say yes to that", None),
    ],
)
def test_only_a_plain_yes_or_no_is_a_verdict(reply, verdict):
    assert judge.parse_verdict(reply) is verdict


@pytest.mark.parametrize(
    ("category", "rule", "words"),
    [
        (1, "list", "only a part"),
        (5, "abstain", "missing or incomplete"),
        ("multi-session", "plain", "only a part"),
        ("temporal-reasoning", "plain", "off by one"),
        ("temporal-reasoning", "abstain", "missing or incomplete"),
        ("knowledge-update", "plain", "latest state"),
        ("single-session-preference", "plain", "need not meet every"),
    ],
)
def test_each_type_of_question_has_its_rule(category, rule, words):
    question = Question("q", Query("Why {so}?"), "GOLD", category, rule=rule)
    assert judge.judged(Writer("yes"), question, "GIVEN").passed
    assert all(part in CALLS[-1] for part in (words, "Why {so}?", "GOLD", "GIVEN"))
    assert ("off by one" in CALLS[-1]) == (words == "off by one")


def test_an_empty_answer_fails_and_an_overlong_one_has_no_verdict():
    question = Question("q", Query("Why?"), "GOLD", 1)
    assert judge.judged(Writer("yes"), question, " ") == judge.Verdict(False)
    assert judge.judged(Writer("yes"), question, "word " * 3000).passed is None


class ByPoint(Writer):
    """Replies with the rubric's point."""

    def _text(self, prompt):
        return prompt.partition("Point: ")[2].partition("\n")[0]


@pytest.mark.parametrize(
    ("replies", "score"),
    [
        (("1", "**0.5**", "Score: 0.", "1.0"), 0.625),
        *((("1", reply), None) for reply in ("yes", "0.7", "10", "-1", "1 of 3", "0 or 1", "")),
    ],
)
def test_a_rubric_scores_the_mean_of_its_points_if_each_has_a_verdict(replies, score):
    question = Question("q", Query("Why?"), "GOLD", "summarization", rubric=replies)
    verdict = judge.judged(ByPoint(""), question, "GIVEN")
    assert verdict.passed == score
    assert verdict.tokens == sum(len(call.split()) + 3 for call in CALLS[-len(replies) :])


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        ("3, 1, 2", 1),
        ("2, 1, 3.", 0),
        ("1, 3, 2", 2 / 3),
        ("3", (1 + 2 / 6**0.5) / 2),
        ("0, 3, 1, 2", 0.5),
        ("3, 3, 1, 2", 2 / 3),
        ("The first is 3", None),
    ],
)
def test_an_ordering_scores_kendalls_tau_and_the_judge_is_not_shown_the_order(reply, score):
    question = Question("q", Query("When?"), "", "event_ordering", rubric=("sow", "cut", "mill"))
    assert judge.judged(Writer(reply), question, "GIVEN").passed == pytest.approx(score)
    assert "1. cut\n2. mill\n3. sow" in CALLS[-1]


def test_a_judged_run_counts_what_has_no_verdict_and_keeps_the_judges_tokens_apart(tmp_path):
    plain, _ = run(tmp_path / "plain", "limit=12")
    chosen = ["+judge={_target_:bench_models.Judge,reply:Hmm}", "metric=judge", "limit=12"]
    rows, summary = run(tmp_path / "run", *chosen)
    words = [row["question"].split()[0] for row in rows["xmem"]]
    passed, failed = words.count("Who") + words.count("What"), words.count("When")
    described = summary["systems"]["xmem"]
    assert described["unjudged"] == 12 - passed - failed > 0
    assert 0 < described["metrics"]["judge"]["value"] == passed / (passed + failed) < 1
    assert described["judge_tokens"] == sum(row["judge"]["tokens"] for row in rows["xmem"]) > 0
    for key in ("total_tokens", "tokens_by_model"):
        assert [row[key] for row in rows["xmem"]] == [row[key] for row in plain["xmem"]]
    assert summary["comparisons"][0]["n"] == passed + failed
    assert summary["judge"]["template"] == judge.TEMPLATE
    assert "writer" in [model["name"] for model in summary["models"]]
    assert f"{described['unjudged']} of 12 without a verdict" in terminal_tables(tmp_path / "run")
    assert "No verdict" in (tmp_path / "run/report.html").read_text()
    assert {row["judge"] for row in read_scores(tmp_path / "run")} == {0, 1, None}
    CALLS.clear()
    assert run(tmp_path / "again", *chosen)[1]["systems"]["xmem"]["unjudged"] > 0
    assert CALLS == []
