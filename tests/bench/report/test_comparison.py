import json
import re
import shutil

import pytest
from bench_models import run
from scipy import stats

from xmem import InputError
from xmem.bench.finished import rescore
from xmem.bench.folder import RECORDS, RunFolder
from xmem.bench.report import compare
from xmem.bench.report.table import Number, Table, latex
from xmem.cli import main


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    root = tmp_path_factory.mktemp("runs")
    run(root / "a", "systems=[gold,no_memory]", "limit=20")
    run(root / "b", "systems=[gold,recent]", "limit=12", "reader.window=1000")
    return root / "a", root / "b"


def test_systems_of_two_runs_are_paired_on_the_questions_that_both_have(runs):
    table = compare(runs, baseline="b/recent", metric="total_tokens", systems=["a/gold"])
    a, b = (RunFolder(each).read(RECORDS) for each in runs)
    gold = {row["question_id"]: row["total_tokens"] for row in a if row["system"] == "gold"}
    pairs = [(gold[r["question_id"]], r["total_tokens"]) for r in b if r["system"] == "recent"]
    expected = stats.ttest_rel(*zip(*pairs, strict=True)).confidence_interval()
    (base, *_), (name, tokens, difference, *_, verdict) = table.rows
    assert (base, name, verdict) == ("b/recent", "a/gold", "better")
    assert tokens.value == pytest.approx(sum(own for own, _ in pairs) / 12)
    assert (difference.low, difference.high) == pytest.approx(expected)
    assert "have: 12." in table.note
    assert "differ in reader.window." in table.note


def test_the_command_takes_the_first_runs_baseline_and_metric(runs, capsys):
    assert main(["compare", *map(str, runs)]) == 0
    text = capsys.readouterr().out
    assert text.startswith("F1 against a/no_memory")
    assert re.findall(r"^([ab]/\w+) ", text, re.M) == [
        "a/no_memory",
        "a/gold",
        "b/gold",
        "b/recent",
    ]
    assert main(["compare", str(runs[0]), "--format", "latex"]) == 0
    assert r"\label{tab:f1-against-no-memory}" in capsys.readouterr().out


def test_what_can_not_be_paired_is_refused(runs, tmp_path):
    for options, cause in (
        ({"baseline": "nope"}, "No system is named nope"),
        ({"metric": "judge"}, "has no judge"),
        ({"metric": "answer_words"}, "Neither more nor less"),
    ):
        with pytest.raises(InputError, match=cause):
            compare(runs, **options)
    one = rescore(runs[0], {"own": lambda result: 1}, out=tmp_path / "one")
    two = rescore(runs[0], {"own": lambda result: 2}, out=tmp_path / "two")
    with pytest.raises(InputError, match="other code for own"):
        compare([one, two], metric="own")
    other = RunFolder(shutil.copytree(runs[1], tmp_path / "other"))
    other.rewrite(RECORDS, [row | {"conversation": "x"} for row in other.read(RECORDS)])
    with pytest.raises(InputError, match="no question in common"):
        compare([runs[0], other.path])
    about = other.about()
    other.write("run.json", json.dumps(about | {"data": about["data"] | {"sha256": "0"}}))
    with pytest.raises(InputError, match="other data"):
        compare([runs[0], other.path])


def test_latex_has_a_caption_a_label_of_its_own_and_the_best_values_in_bold():
    rows = [
        [name, Number(f1, ".1f", better="higher"), Number(tokens, better="lower"), Number(tokens)]
        for name, f1, tokens in (("a", 50.01, 300), ("b", 50.04, 200), ("c", 40, 100))
    ]
    table = Table("My_scores", ["System", "F1", "Tokens", "Pairs"], rows, "A note.")
    text = latex({"run": [table, table]}, {"run": ""})
    assert re.findall(r"\\textbf\{(.*?)\}", table.latex()) == ["50.0", "50.0", "100"]
    assert re.findall(r"\\label\{(.*)\}", text) == ["tab:run-my-scores", "tab:run-my-scores:2"]
    assert r"\caption{My\_scores (run). A note.}" in text
