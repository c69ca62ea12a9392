import base64
import csv
import json
import re
import shutil
from xml.etree import ElementTree

import pytest
from fakes import FAKES

from xmem.bench.folder import RECORDS, RunFolder
from xmem.bench.report import compare, read_scores, read_summary, terminal_tables, write_report
from xmem.bench.report.table import for_latex, for_markdown, without_folders
from xmem.bench.runner import bench
from xmem.errors import InputError

FILES = ("report.html", "tables.md", "tables.csv", "tables.tex", "scores.csv")
MARKUP = "=1+1 </script><!--<img src=x onerror=alert(1)> $\\bad{$ a|b [red] \x1b[2J \ud800 猫"


@pytest.fixture(scope="module")
def run_bench(tmp_path_factory):
    def run(name, *overrides):
        out = tmp_path_factory.mktemp("runs") / name
        return bench([*FAKES, f"out={out}", *overrides])[0]

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XMEM_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield run


@pytest.fixture(scope="module")
def run(run_bench):
    return run_bench("demo", "systems=[xmem,flat,gold]", "limit=24")


@pytest.fixture
def edited(run, tmp_path):
    """A copy of the run, with other records and another run.json."""

    def edit(change, about=lambda about: about):
        folder = RunFolder(shutil.copytree(run, tmp_path / "edited"))
        folder.rewrite(RECORDS, change(folder.read(RECORDS)))
        folder.write("run.json", json.dumps(about(folder.about())))
        write_report([folder.path], folder.path)
        return folder.path

    return edit


@pytest.fixture
def marked_up(edited):
    """A run in which all that a user can name or say is markup of some format."""

    def records(rows):
        said = dict.fromkeys(("question", "gold", "prediction", "context", "conversation"), MARKUP)
        names = {"xmem": MARKUP}
        return [row | said | {"system": names.get(row["system"], row["system"])} for row in rows]

    def about(about):
        about["config"]["systems"][0] = MARKUP
        about["config"]["system"][MARKUP] = {"label": f"my {MARKUP}"}
        about["data"] |= {"name": MARKUP, "categories": {"1": MARKUP}, "notes": {MARKUP: 1}}
        return about

    return edited(records, about)


def read(folder, name):
    return (folder / name).read_text("utf-8")


def csv_rows(folder, name):
    return list(csv.DictReader(read(folder, name).splitlines()))


def plot_texts(folder):
    found = re.findall(r"data:image/svg\+xml;base64,([^\"]+)", read(folder, "report.html"))
    return ["".join(ElementTree.fromstring(base64.b64decode(svg)).itertext()) for svg in found]


def failed(row):
    return row | {
        "error": "OSError: no '/home/ana/model.bin'",
        "total_tokens": None,
        "seconds": None,
    }


def test_every_format_shows_the_summarys_score(run):
    f1 = read_summary(run)["systems"]["gold"]["metrics"]["f1"]
    value, low, high = 100 * f1["value"], max(100 * f1["low"], 0), 100 * f1["high"]
    interval = f"[{low:.1f}, {high:.1f}]"
    assert value > 0
    assert f"| gold | {value:.1f} {interval} |" in read(run, "tables.md")
    assert rf"gold & \textbf{{{value:.1f}}} {{\scriptsize {interval}}} &" in read(run, "tables.tex")
    assert re.search(rf">{value:.1f} <small[^>]*>{re.escape(interval)}", read(run, "report.html"))
    assert re.search(rf"gold +{value:.1f} {re.escape(interval)}", terminal_tables(run))
    cells = {(r["table"], r["row"], r["column"]): r for r in csv_rows(run, "tables.csv")}
    cell = cells["Scores", "gold", "F1"]
    numbers = [float(cell[key]) for key in ("value", "low", "high")]
    assert numbers == pytest.approx([value, low, high], rel=1e-5)


def test_a_clear_difference_gets_its_verdict(edited):
    f1 = {"xmem": 0.9, "flat": 0.5, "gold": 0.1}
    folder = edited(lambda rows: [row | {"scores": {"f1": f1[row["system"]]}} for row in rows])
    text = terminal_tables(folder)
    assert re.search(r"xmem +24 +\+40.0 +1.80 .* better", text)
    assert re.search(r"gold +24 +-40.0 .* worse", text)


def test_the_terminal_shows_categories_and_fits(run, edited):
    text = terminal_tables(run)
    for wanted in ("BLEU-1 by category", "Tokens by category", "temporal", "conversation alone"):
        assert wanted in text
    assert "Failed" not in text
    wide = edited(lambda rows: [r | {"category": f"{r['question_id']}-" * 8} for r in rows])
    assert max(map(len, (text + terminal_tables(wide)).splitlines())) <= 100


def test_a_retrieval_only_run_shows_recall_and_says_what_it_is(run_bench):
    folder = run_bench("retrieval", "retrieval_only=true", "limit=6")
    text = terminal_tables(folder)
    assert "Recall, cited against flat" in text
    assert "F1" not in text
    for top in (text, read(folder, "tables.md"), read(folder, "tables.tex"), compare(folder).note):
        assert "Retrieval only" in top[:150]
    columns = {row["column"] for row in csv_rows(folder, "tables.csv")}
    assert "Context tokens" in columns
    assert not columns & {"Tokens", "Probe tokens", "Reader calls", "Cut answers"}


def test_foreign_predictions_need_no_tokens(run_bench, run, tmp_path):
    path = tmp_path / "predictions.jsonl"
    rows = [row for row in RunFolder(run).read(RECORDS) if row["system"] == "flat"]
    keys = ("conversation", "question_id", "prediction")
    path.write_text("\n".join(json.dumps({key: row[key] for key in keys}) for row in rows))
    overrides = ("systems=[predictions,flat]", f"system.predictions.path={path}", "limit=24")
    folder = run_bench("foreign", *overrides)
    assert re.search(r"\| predictions \|.*\| - \|\n", read(folder, "tables.md"))
    assert read_scores(folder)[0]["total_tokens"] is None
    assert str(tmp_path) not in read(folder, "report.html")


@pytest.mark.parametrize(
    ("change", "wanted"),
    [
        (lambda rows: [], "xmem: none asked"),
        (lambda rows: rows[:1], "One question gives no interval"),
        (lambda rows: rows[:30], "flat: only 6 of 24 asked"),
        (lambda rows: [failed(row) for row in rows], "gold: 24 of 24 failed"),
        (lambda rows: [row | {"scores": {}} for row in rows], "24 questions"),
        (lambda rows: [row | {"total_tokens": 0} for row in rows], "24 questions"),
        (lambda rows: [rows[0] | {"dropped": 2}, *rows[1:]], "xmem: 1 of 24 truncated"),
    ],
)
def test_a_run_with_gaps_is_reported(edited, change, wanted):
    folder = edited(change)
    assert wanted in terminal_tables(folder)
    assert wanted in read(folder, "report.html")
    assert not re.search(r"\b(nan|None)\b", read(folder, "tables.md"))


def test_scores_hold_the_entropy_of_the_kept_context_and_no_text(edited):
    steps = [("start", 1.23456), ("admit", 0.5), ("refuse", 2.0)]
    blank = {"reason": "", "ids": [], "before": None, "tokens": 0, "answer": None}
    trace = [blank | {"action": action, "after": after} for action, after in steps]
    folder = edited(lambda rows: [rows[0] | {"trace": trace}, *rows[1:]])
    scores, records = read_scores(folder), RunFolder(folder).read(RECORDS)
    assert [row["question_id"] for row in scores] == [row["question_id"] for row in records]
    assert (scores[0]["first_entropy"], scores[0]["final_entropy"]) == (1.2346, 0.5)
    assert scores[-1]["final_entropy"] is None
    assert " " not in read(folder, "scores.csv")


def test_no_file_holds_a_path(edited, tmp_path):
    local = {"tokens_by_model": {"/home/ana/my models/t5": 5}}
    folder = edited(lambda rows: [failed(row) | local for row in rows])
    for name in FILES:
        assert "/home" not in read(folder, name)
        assert "models/" not in read(folder, name)
        assert str(tmp_path) not in read(folder, name)
    assert without_folders(r"google/t5 and C:\Users\ana\t5, 1/2") == "google/t5 and t5, 1/2"


def test_the_same_run_gives_the_same_files(run, tmp_path):
    assert write_report([run], tmp_path / "new") == tmp_path / "new" / "report.html"
    for name in FILES:
        assert read(tmp_path / "new", name) == read(run, name)


def test_another_baseline(run, tmp_path):
    write_report([run], tmp_path, ["gold", "xmem"])
    titles = re.findall("## F1 against (.*)", read(tmp_path, "tables.md"))
    assert titles == ["gold", "xmem"]


def test_bad_input_writes_nothing(run, tmp_path):
    out = tmp_path / "out"
    for runs, baselines, cause in (
        ([run, tmp_path], None, "not a run's folder"),
        ([run / "run.json"], None, "not a run's folder"),
        ([], None, "at least one"),
        ([run], ["bm25"], "bm25 is not in the run"),
    ):
        with pytest.raises(InputError, match=cause):
            write_report(runs, out, baselines)
    assert not out.exists()
    for reader in (terminal_tables, read_summary, read_scores):
        with pytest.raises(InputError):
            reader(tmp_path)


def test_users_text_stays_text_in_the_files(marked_up):
    for name in ("tables.csv", "scores.csv"):
        cells = [cell for row in csv_rows(marked_up, name) for cell in row.values()]
        assert any(cell.startswith("'=1+1") for cell in cells)
        assert not any(cell.startswith("=") for cell in cells)
    assert r"\bad" not in read(marked_up, "tables.tex")
    assert not re.search(r"(?<!\\)<|a\|b", read(marked_up, "tables.md"))
    text = terminal_tables(marked_up)
    assert "[red]" in text
    assert "\x1b" not in text
    assert all("=1+1 </script>" in plot for plot in plot_texts(marked_up))


def test_escapes():
    assert for_latex("[a_b] 5% \\x{}") == r"{[}a\_b{]} 5\% \textbackslash{}x\{\}"
    assert for_markdown("no_tree _a_ *b*\n[c](d)") == r"no_tree \_a\_ \*b\* \[c\](d)"


def test_users_text_stays_text_in_the_page(marked_up, visit):
    page = visit(marked_up)
    page.get_by_role("button", name="Context and trace").first.click()
    start = MARKUP.partition(" \x1b")[0]
    for place in ("tbody th", "article h4", "article td", ".detail p"):
        assert page.locator(place).first.inner_text().startswith(start)
    assert page.locator("img").count() == page.locator("figure").count() == 3


def test_the_page_shows_a_context_and_its_trace(run, visit):
    page, record = visit(run), RunFolder(run).read(RECORDS)[0]
    card = page.locator("article").first
    assert card.locator("h4").inner_text() == record["question"]
    assert card.locator("tbody th").all_inner_texts() == ["xmem", "flat", "gold"]
    card.get_by_role("button").first.click()
    assert card.locator(".detail p").all_inner_texts() == record["context"].splitlines()
    actions = card.locator(".detail table td:first-child").all_inner_texts()
    assert actions == [step["action"] for step in record["trace"]]
    card.get_by_role("button").first.click()
    assert not card.locator(".detail").count()


def test_the_page_filters_and_turns(edited, visit):
    def change(rows):
        first, second, third, *rest = [row | {"scores": {"f1": 0.0}} for row in rows]
        rows = [failed(first), second | {"dropped": 1}, third | {"scores": {"f1": 1.0}}, *rest]
        last = rows[-1]["question_id"]
        return [r | {"conversation": "other"} if r["question_id"] == last else r for r in rows]

    folder = edited(change)
    page, records = visit(folder), RunFolder(folder).read(RECORDS)[:24]
    asked = [record["question"] for record in records]
    shown = page.locator("article h4").all_inner_texts
    assert shown() == asked[:10]
    for _ in range(2):
        page.get_by_role("button", name="Next").last.click()
    assert shown() == asked[20:]
    assert page.get_by_role("button", name="Next").first.is_disabled()

    for at, only in enumerate(("failed", "truncated", "differ")):
        page.select_option("[name=only]", only)
        assert shown() == [asked[at]]
    page.get_by_label("xmem", exact=True).uncheck()
    assert page.locator("output").inner_text() == "No question matches."
    page.select_option("[name=only]", label="All")

    page.select_option("[name=category]", label="temporal")
    assert shown() == [record["question"] for record in records if record["category"] == "2"]
    page.select_option("[name=category]", label="All")
    page.select_option("[name=conversation]", "other")
    assert shown() == asked[-1:]
    page.select_option("[name=conversation]", label="All")
    page.get_by_label("Search").fill(asked[15].upper())
    assert shown() == [asked[15]]


def test_each_run_has_a_section_of_its_own(run, tmp_path, visit):
    write_report([run, shutil.copytree(run, tmp_path / "copy" / "demo")], tmp_path)
    page = visit(tmp_path)
    assert page.locator(".run h2").all_inner_texts() == ["demo", "demo (2)"]
    page.get_by_label("Search").last.fill("nobody said this")
    assert page.locator("output").all_inner_texts() == ["1 to 10 of 24", "No question matches."]


def test_a_large_run_stores_repeats_once_and_draws_one_page(edited, visit):
    names = [f"{prefix}_{size}" for prefix in "abc" for size in range(100, 1100, 100)]

    def records(rows):
        return [
            rows[at % 24] | {"system": name, "question_id": str(at)}
            for name in names
            for at in range(120)
        ]

    def about(about):
        about["config"] |= {"systems": names, "system": {name: {"label": name} for name in names}}
        return about | {"baselines": names[:1]}

    folder = edited(records, about)
    assert (folder / "report.html").stat().st_size < (folder / RECORDS).stat().st_size / 5
    page = visit(folder)
    assert page.locator("output").inner_text() == "1 to 10 of 120"
    assert page.locator("article tbody tr").count() == 10 * len(names)
