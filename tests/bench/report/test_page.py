"""The page of two runs, in a browser: one with a served reader and a judge, one with no reader."""

import json
import shutil
from pathlib import Path

import pytest
from bench_models import FAKE_CLASSIFIER, served, serving
from fakes import FAKES

from xmem.bench.config import quoted
from xmem.bench.folder import RECORDS, RunFolder
from xmem.bench.report import write_report
from xmem.bench.runner import bench

CODES = {"ana": "amber", "ben": "birch", "cy": "cedar"}
# With no memory the server says "yes". It cuts "Why" short, and the judge has no verdict on it.
ASKED = {
    "What is the code?": None,
    "Who has the code?": "yes",
    "Why the code?": None,
    "When was the code made?": "never",
}
WIDTHS = {"desktop": 1280, "phone": 375, "paper": 680}
OVERFLOWING = """(root) => [...root.querySelectorAll("*")]
  .filter((each) => each.checkVisibility() && (
    each.getBoundingClientRect().right > document.documentElement.clientWidth + 1
    || each.matches("td, th, div, figure") && each.scrollWidth > each.clientWidth + 1))
  .map((each) => each.outerHTML.slice(0, 80))"""


def conversation(name, code):
    said = [f"I sold my cello to {'x' * 90}.", "That is a pity.", f"The code is {code}.", "Noted."]
    questions = [
        {"question": text, "answer": gold or code, "category": f"single-session-{name}-{at}"}
        | {"evidence": ["m2"]}
        for at, (text, gold) in enumerate(ASKED.items())
    ]
    messages = [
        {"id": f"m{at}", "role": ("user", "assistant")[at % 2], "content": text}
        for at, text in enumerate(said)
    ]
    return {"id": name, "messages": messages, "questions": questions}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """It holds the runs `judged` and `retrieval`, and the report on both."""
    root = tmp_path_factory.mktemp("runs")
    talks = [conversation(*each) for each in CODES.items()]
    (root / "own.json").write_text(json.dumps({"conversations": talks}))
    data = [FAKE_CLASSIFIER, "dataset=own", f"dataset.path={quoted(root / 'own.json')}"]
    roles = [
        "+prober._target_=bench_models.Prober",
        "+judge={_target_:bench_models.Judge,reply:hm}",
    ]
    with serving() as server, pytest.MonkeyPatch.context() as patch:
        patch.setattr("xmem.bench.runner.write_summary", lambda _: None)  # as plots are slow
        models = [*FAKES[:2], *FAKES[-2:], *served(server, "reader"), *roles]
        chosen = ["systems=[xmem,no_memory]", "settings.gate.confident=0"]
        bench([*models, *data, *chosen, f"out={quoted(root / 'judged')}"])
        bench([*FAKES, *data, "retrieval_only=true", f"out={quoted(root / 'retrieval')}"])
    write_report([root / "judged", root / "retrieval"], root)
    return root


@pytest.fixture
def page(root, visit):
    return visit(root)


def sections(page):
    return page.locator(".run").all()


def listed(section):
    """The conversation and the first word of each question that is shown."""
    about = section.locator("article > small").all_inner_texts()
    texts = section.locator("article h4").all_inner_texts()
    return [(a.split()[0], text.split()[0]) for a, text in zip(about, texts, strict=True)]


def everywhere(*words):
    return [(name, word) for name in CODES for word in words]


def table(section, caption):
    found = section.locator(f"table:has(caption:text-is({json.dumps(caption)}))")
    rows = [row.locator("th, td").all_inner_texts() for row in found.locator("tr").all()]
    return {row[0]: dict(zip(rows[0], row, strict=True)) for row in rows[1:]}


def test_the_judges_table_and_the_served_reader_are_shown(page):
    judged, _ = sections(page)
    assert "12 questions on 3 conversations" in judged.locator("nav + p").inner_text()
    counts = table(judged, "The judge")["xmem"]
    assert (counts["Passed"][:4], counts["Verdicts"], counts["No verdict"]) == ("66.7", "9", "3")
    assert "m" in table(judged, "Tokens of a question, by model")["no_memory"]
    assert "base_url http://127.0.0.1" in table(judged, "Provenance")["ServerReader"]["Value"]
    card = judged.locator("article").nth(1)
    assert card.locator("thead .score").all_inner_texts() == ["F1", "Judge", "Tokens"]
    assert card.locator("td.score").all_inner_texts()[:2] == ["0", "100"]


def test_a_run_with_no_reader_says_so_and_shows_nothing_of_one(page):
    judged, retrieval = sections(page)
    assert "Retrieval only" in retrieval.locator("nav + p").inner_text()
    assert "Retrieval only" not in judged.inner_text()
    retrieval.get_by_role("button", name="Context and trace").first.click()
    headings = set(retrieval.locator("thead th").all_inner_texts())
    assert {"Recall, cited", "Context tokens", "Evidence"} <= headings
    assert not headings & {"Answer", "Tokens", "Probe tokens", "Reader calls", "Entropy"}
    assert "Cut answers" not in retrieval.text_content()


def test_losses_faults_and_conversations_are_filtered(page):
    judged, retrieval = sections(page)
    show, untouched = judged.locator("[name=only]"), listed(retrieval)
    for choice, word, mark in (
        ("Cut answers", "Why", "cut at the length limit"),
        ("No verdict", "Why", "no verdict"),
        ("Failures", "When", "Failed: "),
    ):
        show.select_option(label=choice)
        assert listed(judged) == everywhere(word)
        assert judged.locator("td.answer", has_text=mark).count() == 6
    show.select_option(label="All")
    assert judged.locator("td.answer", has_text="cut at").count() == 4  # on the first page
    assert judged.get_by_label("System A").is_hidden()
    show.select_option(label="A scored below B")
    assert listed(judged) == everywhere("Who")
    judged.get_by_label("System A").select_option("no_memory")
    judged.get_by_label("System B").select_option("xmem")
    assert listed(judged) == everywhere("What", "Why")
    judged.locator("[name=conversation]").select_option("ben")
    assert listed(judged) == [("ben", "What"), ("ben", "Why")]
    assert listed(retrieval) == untouched


def test_after_back_each_list_matches_its_form(root, page):
    judged, retrieval = sections(page)
    judged.locator("[name=only]").select_option("below")
    judged.locator("[name=conversation]").select_option("cy")
    retrieval.get_by_label("Search").fill("why")
    retrieval.get_by_label("flat", exact=True).uncheck()
    page.evaluate("window.isOld = true")
    page.goto((root / "own.json").as_uri())
    page.go_back()
    page.wait_for_function("!window.isOld && document.querySelector('.filters').textContent")
    assert judged.get_by_label("System A").is_visible()
    assert listed(judged) == [("cy", "Who")]
    assert listed(retrieval) == everywhere("Why")
    assert retrieval.locator("tbody .system").all_inner_texts() == ["xmem"] * 3


def test_each_step_shows_the_text_that_it_offered(root, page):
    trace = RunFolder(root / "judged").read(RECORDS)[1]["trace"]
    card = page.locator("article").nth(1)
    card.get_by_role("button").first.click()
    cells = card.locator(".detail td.evidence").all()
    shown = ["\n".join(cell.locator("blockquote").all_inner_texts()) for cell in cells]
    assert shown == [step["text"] or "" for step in trace]
    refused = [step["text"] for step in trace if step["action"] == "refuse"]
    assert any("The code is amber." in text for text in refused)


@pytest.mark.parametrize("medium", WIDTHS)
def test_nothing_is_clipped(page, medium):
    """On a screen, a table of scores may scroll in its box."""
    page.set_viewport_size({"width": WIDTHS[medium], "height": 800})
    for section in sections(page):
        section.get_by_role("button", name="Context and trace").first.click()
    page.locator("[name=only]").last.select_option("below")
    page.emulate_media(media="print" if medium == "paper" else "screen")
    assert page.evaluate("document.documentElement.scrollWidth") <= WIDTHS[medium]
    for part in page.locator("body" if medium == "paper" else ".questions").all():
        assert part.evaluate(OVERFLOWING) == []
    controls = page.locator(":is(input, select, button, a):visible").count()
    assert (controls == 0) == (medium == "paper")
    told = page.locator(".filters:visible").all_inner_texts()
    assert told == ["xmem scored below flat"] * (medium == "paper")


def test_a_run_of_format_1_with_a_question_left_unasked(tmp_path, visit):
    old = RunFolder(
        shutil.copytree(Path(__file__).parents[2] / "fixtures/format1/run", tmp_path / "a")
    )
    old.rewrite(RECORDS, (records := old.read(RECORDS))[:-1])
    write_report([old.path], tmp_path)
    page = visit(tmp_path)
    page.get_by_role("button", name="Context and trace").first.click()
    assert page.locator(".detail td.evidence").first.inner_text() == "theme:1"
    page.select_option("[name=only]", label="Not asked of all")
    assert page.locator("article h4").all_inner_texts() == [records[-1]["question"]]
    assert page.locator("mark").all_inner_texts() == ["not asked"]
