"""The manual is true: its examples run, its links resolve and its reference is current."""

import doctest
import inspect
import json
import re
import runpy
import shlex
import sys
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from urllib.parse import unquote

import pytest
from fakes import FAKES
from markdown_it import MarkdownIt

import xmem
from xmem.cli import main

ROOT = Path(__file__).parents[1]
EXTENDING = "docs/extending.md"
PAGES = sorted(
    str(path.relative_to(ROOT))
    for pattern in ("*.md", "docs/*.md", "benchmarks/**/*.md", "experiments/**/*.md")
    for path in ROOT.glob(pattern)
)
SOURCES = {path: path.read_text("utf-8") for path in sorted((ROOT / "xmem").rglob("*.py"))}
EXAMPLES = [
    test
    for path, text in SOURCES.items()
    if "    >>> " in text
    for test in doctest.DocTestFinder().find(
        import_module(".".join(path.relative_to(ROOT).with_suffix("").parts))
    )
    if test.examples
]


@pytest.fixture
def _as_a_user(tmp_path, monkeypatch, embedder, reader, entailment):
    """An empty folder, and the default models, which are loaded once for all tests."""
    models = {"embedder": embedder, "reader": reader, "entailment": entailment}
    monkeypatch.setattr(xmem, "open", partial(xmem.open, **models))
    monkeypatch.chdir(tmp_path)


@cache
def parsed(page):
    return MarkdownIt().enable("table").parse((ROOT / page).read_text("utf-8"))


def blocks(page, info):
    """The code blocks with just this after their fence. "python notest" needs a server or a GPU."""
    return [token.content for token in parsed(page) if token.type == "fence" and token.info == info]


def anchors(page):
    """As GitHub makes them from the headings."""
    tokens = parsed(page)
    titles = [
        tokens[at + 1].content for at, each in enumerate(tokens) if each.type == "heading_open"
    ]
    return [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def resolves(link, page):
    path, _, anchor = unquote(link).partition("#")
    target = (ROOT / page).parent / path if path else ROOT / page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.fixture
def _with_the_users_files(tmp_path, monkeypatch):
    """A block of the page on extending with a file's name as a comment is a part of that file."""
    for block in blocks(EXTENDING, "python") + blocks(EXTENDING, "yaml"):
        if named := re.search(r"^# (\S+\.(?:py|yaml))$", block, re.MULTILINE):
            (path := tmp_path / named[1]).parent.mkdir(parents=True, exist_ok=True)
            with path.open("a", encoding="utf-8") as file:
                file.write(block)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("mine", None)


@pytest.mark.usefixtures("_as_a_user", "_with_the_users_files")
@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/agents.md",
        "docs/curation.md",
        EXTENDING,
        "docs/importing.md",
        "docs/library.md",
        "docs/method.md",
        "docs/storage.md",
    ],
)
def test_a_pages_programs_run(page, tmp_path):
    programs = blocks(page, "python")
    assert programs
    exec("\n".join(programs), {})
    assert [fault for vault in tmp_path.glob("*.db") for fault in xmem.check(vault)] == []


@pytest.mark.usefixtures("_as_a_user", "_with_the_users_files")
@pytest.mark.parametrize("command", blocks(EXTENDING, "sh"), ids=lambda text: text.split()[4])
def test_the_benchmark_runs_the_users_parts(command, tmp_path):
    arguments = shlex.split(command.replace("\\\n", " "))[1:]
    stubs = [] if "embedder=bag" in arguments else [x for x in FAKES if "settings" not in x]
    assert main([*arguments, *stubs, "out=run"]) == 0
    records = (tmp_path / "run/records.jsonl").read_text("utf-8").splitlines()
    assert {json.loads(line)["error"] for line in records} == {None}


@pytest.mark.usefixtures("_as_a_user")
@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_a_docstrings_examples_give_what_they_show(example):
    with xmem.open(":memory:") as vault:
        example.globs |= {"xmem": xmem, "vault": vault, "ana": vault.memory("ana")}
        assert doctest.DocTestRunner(verbose=False).run(example).failed == 0


def test_the_reference_is_current_and_whole(caplog):
    made = runpy.run_path(str(ROOT / "docs/make_reference.py"))["page"]()
    assert not caplog.messages, "a docstring names an argument that isn't there"
    assert made == (ROOT / "docs/reference.md").read_text("utf-8"), "run `make reference`"
    verbs = [
        f"{each.__name__}.{name}"
        for each in (xmem.Vault, xmem.Memory)
        for name, _ in inspect.getmembers(each, inspect.isfunction)
    ]
    names = {*xmem.__all__, *(verb for verb in verbs if "._" not in verb)}
    names -= {"open", "open_async", "connect"}  # each is described under its class
    assert names <= set(re.findall(r"^#+ (.+)$", made, re.MULTILINE))


@pytest.mark.parametrize("page", PAGES)
def test_a_pages_links_resolve(page):
    inline = [child for token in parsed(page) for child in token.children or ()]
    links = [link for each in inline if (link := each.attrGet("href") or each.attrGet("src"))]
    assert [link for link in links if "://" not in link and not resolves(link, page)] == []


@pytest.mark.parametrize("page", ["docs/method.md", "docs/architecture.md"])
def test_the_functions_that_a_page_names_are_where_it_says(page):
    named = re.findall(r"\[`(\w+)`\]\(\.\./(xmem/\S+\.py)\)", (ROOT / page).read_text("utf-8"))
    assert named
    for name, path in named:
        assert re.search(rf"^(def|class) {name}\b", SOURCES[ROOT / path], re.MULTILINE), name


def test_the_settings_that_the_manual_names_exist():
    sections = {k: v for k, v in xmem.Settings().model_dump().items() if isinstance(v, dict)}
    del sections["prompt"]  # the examples have a variable of this name
    text = "".join((ROOT / page).read_text("utf-8") for page in PAGES)
    named = re.findall(
        rf"`(?:settings\.)?({'|'.join(sections)})\.(?!py`|yaml`|ipynb`)(\w+)[`=]", text
    )
    assert named
    assert [(section, name) for section, name in named if name not in sections[section]] == []


def test_the_pages_that_the_code_names_exist():
    named = set(re.findall(r"docs/\w+\.md(?:#[\w-]+)?", "".join(SOURCES.values())))
    assert named
    assert [link for link in named if not resolves(link, "README.md")] == []
