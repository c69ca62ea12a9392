"""The shortcuts of the read path change no result."""

import gc
import random
import subprocess
import sys
import weakref
from pathlib import Path
from types import FunctionType

import pytest
from curated import day, opened, said

from xmem.english import dates
from xmem.results import Item
from xmem.retrieval import pipeline, search
from xmem.retrieval.context import Context, Evidence

THINGS = "home boat cello garden office kettle".split()
PLACES = "Tartu Ghent Lyon Porto".split()
QUERIES = ["Where is Ben's boat?", "When did Kim paint the garden?", "What was my old home?"]


def turn(draw, number):
    thing, place = draw.choice(THINGS), draw.choice(PLACES)
    text = draw.choice(
        [
            f"My {thing} is {place}.",
            f"I painted the {thing} in {place} yesterday. My {thing} is {place} except in May.",
            f"Have you seen the {thing} in {place}?",
            f"We bought {number} lamps for the {thing}.",
            f"so the {thing} {number}",
        ]
    )
    name = draw.choice(["Ana", "Ana", "Ben", "Kim"][: 2 + number // 8])
    return said(text, number / 400, name=name)


def chat(count):
    draw = random.Random(0)
    return [turn(draw, number) for number in range(count)]


def reads(memory):
    return [
        (
            memory.search(query),
            memory.search(query, "semantic"),
            memory.recall(query, gate=False),
            memory.search(query, k=3, category="boats"),
        )
        for query in QUERIES
    ]


def test_a_read_after_any_write_is_that_of_a_vault_opened_anew(tmp_path):
    draw, settings = random.Random(0), {"ranking": {"pool": 40}}
    with opened(tmp_path / "v.db", settings=settings) as vault:
        memory = vault.memory("ana")
        memory.define_category("boats", "boat")
        memory.add([said("My boat is Lyon. I keep bees. I sing bass.", -1)])
        edits = [
            lambda fact: memory.forget(fact),
            lambda fact: memory.correct(fact, "I met Ulla in the garden last week."),
            lambda fact: memory.forget(fact.sources[-1]),
            lambda fact: memory.weigh(fact, weight=4),
            lambda fact: memory.categorise(fact, category="boats"),
            lambda fact: memory.archive(fact),
        ]
        for number in range(24):
            memory.add([turn(draw, number)])
            if number % 2 and (facts := memory.semantics()):
                reads(memory)
                edits[number // 2 % len(edits)](draw.choice(facts))
            with opened(tmp_path / "v.db", settings=settings) as fresh:
                assert reads(memory) == reads(fresh.memory("ana"))


def reachable(root):
    """All text that an object holds, however deep."""
    seen, waiting = {}, [root]
    while waiting:
        if id(each := waiting.pop()) not in seen and not isinstance(each, type | FunctionType):
            seen[id(each)] = each
            waiting += [
                *gc.get_referents(each),
                *(dict.keys(each) if isinstance(each, dict) else ()),
            ]
    return " ".join(
        str(each) for each in seen.values() if isinstance(each, str | bytearray)
    ).lower()


@pytest.mark.parametrize("is_loaded", [False, True])
def test_a_tree_keeps_nothing_of_what_is_forgotten(is_loaded):
    memory, own = opened().memory("ana"), {"session": "kestrel", "metadata": {"a": "Wombat"}}
    memory.add([said("I met Quillfern today.", 0, name="Zorba", **own), said("I keep bees.", 1)])
    if is_loaded:
        memory._spaces.own.unload()
    memory.recall("Who met Quillfern?", gate=False, where={"metadata": {"a": "Wombat"}})
    with memory._spaces.own.reading() as tree:
        words = ["quillfern", "zorba", "kestrel", "wombat"]
        assert [word for word in words if word in reachable(tree)] == words
        memory.forget("d0")
        assert [word for word in words if word in reachable(tree)] == []


def test_a_plan_needs_no_tree(monkeypatch):
    memory = opened().memory("ana")
    memory.add(chat(60))
    expected, recall = memory.recall(QUERIES[0], gate=False), pipeline.recall
    with memory._spaces.own.reading() as tree:
        held = weakref.ref(tree)
    del tree

    def without_the_tree(*given):
        memory._spaces.own.unload()
        gc.collect()
        return recall(*given)

    monkeypatch.setattr(pipeline, "recall", without_the_tree)
    assert memory.recall(QUERIES[0], gate=False) == expected
    assert held() is None


def test_a_search_for_messages_scores_them_as_a_full_ranking_does(monkeypatch):
    memory = opened().memory("ana")
    memory.add(chat(80))
    for fact, weight in zip(memory.semantics()[::3], [0.2, 5] * 20, strict=False):
        memory.weigh(fact, weight=weight)
    quick, find = [memory.search(query, k=80) for query in QUERIES], search.find_candidates
    monkeypatch.setattr(search, "find_candidates", lambda *given, for_passages: find(*given))
    assert [memory.search(query, k=80) for query in QUERIES] == quick


@pytest.mark.parametrize(
    "options",
    [
        {"since": day(100 / 400), "until": day(106 / 400)},
        {"as_of": day(8 / 400)},
        {"category": "rare"},
        {"category": "rare", "since": day(60 / 400)},
    ],
)
def test_a_narrow_filter_applies_before_the_best_are_taken(options):
    def found(pool):
        settings = {"ranking": {"pool": pool, "weights": "dense"}, "curation": {"category": 9}}
        memory = opened(settings=settings).memory("ana")
        memory.add([each | {"content": f"{each['content']} {each['id']}"} for each in chat(200)])
        memory.define_category("rare", "rare")
        memory.categorise(*memory.semantics()[::12], category="rare")
        return [[each.id for each in memory.search(query, k=3, **options)] for query in QUERIES]

    assert all(few := found(4))
    assert few == found(1000)


@pytest.mark.parametrize(
    "count", [lambda t: len(t.split()), lambda t: len(t) // 4 + 7, lambda t: len(t.encode())]
)
def test_a_context_fits_exactly_if_its_whole_count_does(count):
    draw, verdicts = random.Random(0), set()
    for budget in range(20, 600, 7):
        context = Context(budget, count)
        for number in range(25):
            text = f"{number} " + " ".join(draw.choices(THINGS, k=draw.randint(1, 12)))
            piece = Evidence(Item(str(number), "message", text, day(0), ()), text, number % 6)
            trial = context.plus([piece])
            assert trial.fits == (count(trial.text) <= budget)
            verdicts.add(trial.fits)
            context = trial if trial.fits else context
    assert verdicts == {True, False}


@pytest.mark.parametrize(
    "phrase",
    [
        *("Yesterday", "TOMORROW", "tonight", "last night", "this fri", "Next week"),
        *("2 years ago", "in MARCH", "2019", "0001-02-03"),
    ],
)
def test_each_kind_of_date_passes_the_quick_look(phrase):
    assert dates.mentions_time(f"We met {phrase}, I think.")


def test_help_listing_and_search_load_no_model_library_of_their_own(tmp_path):
    with opened(tmp_path / "v.db") as vault:
        vault.memory("default").add(chat(20))
    script = f"""import contextlib, sys, xmem.cli, xmem.vault
from fakes import HashEmbedder
xmem.vault.as_embedder = HashEmbedder
for command in (["list"], ["actors"], ["search", "boat"]):
    assert xmem.cli.main([*command, "--vault", {str(tmp_path / "v.db")!r}]) == 0
with contextlib.suppress(SystemExit):
    xmem.cli.main(["--help"])
heavy = "torch transformers sentence_transformers ctranslate2 onnxruntime tokenizers faiss openai"
print({{*heavy.split(), "datasets", "scipy"}} & set(sys.modules))"""
    tests = Path(__file__).parents[1]
    shown = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=tests)
    assert "boat" in shown
    assert shown.endswith("\nset()\n")
