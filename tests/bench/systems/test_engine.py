"""xmem as a system: its parts, and what its trees are cached by."""

import importlib
import json
import shutil
from functools import partial

import pytest
from bench_models import Log, configured, run, two_conversations
from conversations import turns
from fakes import FAKES, HashEmbedder, ScriptedReader
from filelock import FileLock

import xmem
from xmem import fingerprint
from xmem.bench import config as configs
from xmem.bench.report import compare
from xmem.bench.report.output import terminal_tables
from xmem.bench.roles import Roles
from xmem.bench.runner import bench
from xmem.models.classifier import ENCODER
from xmem.retrieval.prompt import Prompt


def test_the_paper_systems_probes_are_the_answers_prompt_and_only_a_fall_admits():
    with configs.composing():
        settings = configs.checked(configs.compose([])).spec("paper")["settings"]
    reader = ScriptedReader()  # its entropy never changes
    with xmem.open(":memory:", embedder=HashEmbedder(), reader=reader, settings=settings) as vault:
        ana = vault.memory("ana")
        for thing in ("cello", "van", "kiln", "canoe"):
            reply = {"role": "assistant", "content": f"Who bought the {thing}?"}
            ana.add([{"content": f"I sold my {thing}."}, reply], session=thing)
        recall = ana.ask("Did I sell the cello?", decline=False).recall
    assert reader.prompts[0] == Prompt("Did I sell the cello?").around(recall.text)
    assert "theme" in {step.level for step in recall.trace}
    assert {item.level for item in recall.items} == {"semantic"}
    probes = [step.action for step in recall.trace if step.tokens]
    assert probes == ["start", "refuse", "refuse"]


SHORT = ["history=0.4", "limit=12"]
PARTS = """
from unittest import mock

from xmem.bench.systems.engine import Xmem
from xmem.hierarchy import objective
from xmem.models.classifier import Clause
from xmem.retrieval.gate import Outcome
from xmem.retrieval.ranker import built_in_ranker

calls = []

def uneven(themes, sign=1):
    calls.append("objective")
    return sign * float(themes.sizes.std())

def by_cosine(query, found):
    calls.append("ranker")
    return built_in_ranker("dense")(query, found)

def worst_first(relevance, edges, count):
    calls.append("selector")
    return list(relevance.argsort()[:count])

def margin(reply):
    calls.append("uncertainty")
    (_, first), (_, second) = reply.alternatives[0]
    return 1 / (first - second)

def disagreement(reply):
    return len({each.text for each in reply.sample(3)}) - 1.0

def closed(context, steps, probe):
    calls.append("gate")
    return Outcome(context, None, [])

def strangers(pairs):
    calls.append("judge")
    return ["unrelated"] * len(pairs)

def whole(utterances):
    calls.append("classifier")
    return [[Clause(0, len(each.text), {"fact": 1.0})] for each in utterances]

def polite(query, context):
    return f"{context} please\\n\\nQuestion: {query.text}"

class Flipped(Xmem):
    def __init__(self, models, sign=-1, **arguments):
        self.sign = sign
        super().__init__(models, **arguments)

    def remember(self, messages):
        flipped = lambda themes: self.sign * objective.sparsity_and_sem(themes)
        with mock.patch.dict(objective.OBJECTIVES, objective=flipped):
            super().remember(messages)
"""


def memories(summary):
    return {name: own["build"]["memories"]["demo"] for name, own in summary["systems"].items()}


def test_hydra_names_every_part_and_only_those_that_write_make_another_tree(tmp_path, mine):
    mine(PARTS)
    targets = {"objective": "uneven", "judge": "strangers", "ranker": "by_cosine"}
    targets |= {"selector": "worst_first", "uncertainty": "margin", "gate": "closed"}
    targets |= {"classifier": "whole"}
    own = [
        f"+system.{part}={{base:xmem,{part}:{{_target_:mine.{name}}}}}"
        for part, name in targets.items()
    ]
    chosen = [
        f"systems=[xmem,{','.join(targets)}]",
        "system.judge.settings.curation.supersede=true",
    ]
    rows, summary = run(tmp_path / "run", *own, *chosen, *SHORT)
    assert not any(row["error"] for each in rows.values() for row in each)
    assert set(importlib.import_module("mine").calls) == set(targets)
    built = memories(summary)
    others = [name for name in built if built[name]["vault"] != built["xmem"]["vault"]]
    assert others == ["objective", "judge", "classifier"]
    assert built["objective"]["theme_sizes"] != built["xmem"]["theme_sizes"]


def test_a_subclass_neither_reads_nor_writes_the_baselines_tree(tmp_path, mine, monkeypatch):
    monkeypatch.setenv("XMEM_CACHE", str(tmp_path / "cache"))
    mine(PARTS)
    own = [
        "+system.flipped={base:xmem,_target_:mine.Flipped}",
        "+system.same={base:flipped,sign:1}",
    ]
    _, summary = run(tmp_path / "run", *own, "systems=[flipped,xmem,same]", *SHORT)
    flipped, plain, same = (each["theme_sizes"] for each in memories(summary).values())
    assert flipped != plain == same


def test_a_notebooks_variants_are_cached_by_what_their_code_is_now(tmp_path, monkeypatch):
    monkeypatch.setenv("XMEM_CACHE", str(tmp_path / "cache"))
    exec(PARTS, cell := {"__name__": "__main__"})
    embedded, embed = Log(), HashEmbedder.embed
    monkeypatch.setattr(
        HashEmbedder, "embed", lambda *given: embedded.extend(given[1]) or embed(*given)
    )

    def built(folder, **parts):
        before = cell["calls"].count("objective")
        metrics = {"lines": lambda result: len(result.context.splitlines())}
        run(tmp_path / folder, *SHORT, variants={"mine": parts}, metrics=metrics)
        return cell["calls"].count("objective") > before

    assert built("first", objective=cell["uneven"])
    assert not built("first", objective=cell["uneven"])  # resumed, though `calls` has grown
    assert not built("gated", objective=cell["uneven"], gate=cell["closed"])
    assert built("even", objective=partial(cell["uneven"], sign=-1))
    exec(PARTS.replace(".std()", ".max()"), cell)
    assert built("edited", objective=cell["uneven"])
    assert len(embedded) - embedded.count("Hello.") == len(set(embedded) - {"Hello."}) > 100
    with pytest.raises(xmem.InputError, match=r"another version of the code \(system.mine"):
        built("first", objective=cell["uneven"])
    table = compare(tmp_path / "gated", metric="lines")
    assert (table.title, [row[0] for row in table.rows]) == ("lines against xmem", ["xmem", "mine"])
    assert "objective: __main__.uneven" in (tmp_path / "first/config.yaml").read_text()


@pytest.mark.parametrize(
    ("overrides", "variants", "cause"),
    [
        ([], {"mine": {"objectiv": len}}, "objectiv: no such key"),
        ([], {"mine": {"objective": 3}}, "objective"),
        ([], {"mine": {"answer_prompt": len}}, "answer_prompt"),
        ([], {"mine": len}, "must be a dict"),
        ([], {"flat": {}}, "flat already"),
        (["launcher=joblib"], {"mine": {}}, "_target_"),
    ],
)
def test_a_mistake_in_a_variant_is_named_before_anything_runs(tmp_path, overrides, variants, cause):
    with pytest.raises(xmem.InputError, match=cause):
        bench([*FAKES, *overrides, f"out={tmp_path / 'run'}"], variants=variants)
    assert not (tmp_path / "run").exists()


def test_all_systems_share_the_readers_answer_prompt(tmp_path, mine):
    mine(PARTS)
    chosen = ["systems=[xmem,flat,flat_gated]", "system.flat_gated.rerank=0", *SHORT]
    by_hydra = run(tmp_path / "a", *chosen, "reader.answer_prompt._target_=mine.polite")
    by_python = run(tmp_path / "b", *chosen, answer_prompt=importlib.import_module("mine").polite)
    for rows, _ in (by_hydra, by_python):
        assert {row["prediction"] for own in rows.values() for row in own} == {"please"}


def test_the_random_gate_probes_by_its_own_settings_and_measure(tmp_path, mine):
    mine(PARTS)
    sure, sampled = {"gate": {"confident": 100}}, {"_target_": "mine.disagreement"}
    variants = {
        f"{base}_{name}": {"base": base, **own}
        for name, own in (("sure", {"settings": sure}), ("sampled", {"uncertainty": sampled}))
        for base in ("xmem", "random_gate")
    }
    rows, _ = run(tmp_path / "run", "settings.gate.confident=0", *SHORT, variants=variants)
    tokens = {name: [row["total_tokens"] for row in own] for name, own in rows.items()}
    for name in ("sure", "sampled"):
        assert tokens[f"random_gate_{name}"] == tokens[f"xmem_{name}"] != tokens["xmem"]
    assert all(row["total_tokens"] == row["scores"]["probe_tokens"] for row in rows["xmem_sampled"])


def test_a_cached_tree_names_the_models_that_built_it(tmp_path, monkeypatch, entailment):
    monkeypatch.setenv("XMEM_CACHE", str(tmp_path))
    monkeypatch.setattr(
        "xmem.vault.relate", lambda pairs, model: model.read([]) or ["unrelated"] * len(pairs)
    )
    config, named = configured(*FAKES, "settings.curation.supersede=true"), []
    for _ in ("built", "cached"):
        system = (roles := Roles(config)).system("xmem")
        system.remember(turns("Ana: I live in Oslo.", "Ana: I live in Bergen."))
        system.close()
        named.append(roles.identities())
    assert named[0] == named[1]
    assert [each["name"] for each in named[1]] == ["hash", entailment.name, ENCODER]


def test_waiting_for_another_jobs_build_is_not_charged(tmp_path, monkeypatch):
    monkeypatch.setenv("XMEM_CACHE", str(tmp_path))
    system = (roles := Roles(configured(*FAKES))).system("xmem")
    system.remember(messages := turns("Ana: I live in Oslo."))
    (bill,) = tmp_path.glob("memories/*/cost.json")

    class Busy(FileLock):
        def acquire(self):
            roles.meter.saved_seconds += 1000  # so long does the meter's clock run meanwhile
            return super().acquire()

    monkeypatch.setattr("xmem.bench.systems.engine.FileLock", Busy)
    with roles.meter.measuring() as cost:
        system.remember(messages)
    system.close()
    assert json.loads(bill.read_text())["seconds"] <= cost.seconds < 1000


@pytest.mark.parametrize(
    ("file", "is_entailments"),
    [
        ("models/classifier.py", False),
        ("models/classifier.safetensors", False),
        ("models/entailment.safetensors", True),
        ("curation/weights.json", False),
    ],
)
def test_new_weights_make_another_tree_and_another_run(tmp_path, monkeypatch, file, is_entailments):
    left_out = shutil.ignore_patterns("histories", "__pycache__")
    package = shutil.copytree(fingerprint.PACKAGE, tmp_path / "xmem", ignore=left_out)
    chosen = [*two_conversations(tmp_path / "data.json"), "systems=[xmem]", "limit=1"]

    def as_a_new_process(folder):
        fingerprint.source_digest.cache_clear()
        monkeypatch.setattr("xmem.bench.roles._made", {})
        _, summary = run(tmp_path / folder, *chosen)
        (memory,) = summary["systems"]["xmem"]["build"]["memories"].values()
        return memory["vault"], Roles(configured(*FAKES)).models("xmem").entailment.identity

    monkeypatch.setattr(fingerprint, "PACKAGE", package)
    try:
        tree, replies = as_a_new_process("first")
        with (package / file).open("ab") as changed:
            changed.write(b" ")
        with pytest.raises(xmem.InputError, match="another version of the code"):
            as_a_new_process("first")
        new_tree, new_replies = as_a_new_process("second")
    finally:
        fingerprint.source_digest.cache_clear()
    assert new_tree != tree
    assert new_replies != replies or not is_entailments


def test_a_query_that_recall_takes_for_unrelated_is_counted_and_still_ranked(tmp_path, monkeypatch):
    monkeypatch.setattr("xmem.retrieval.pipeline.bears_on", lambda *_: False)
    chosen = [*two_conversations(tmp_path / "data.json"), "systems=[xmem]"]
    rows, _ = run(tmp_path / "evidence", *chosen, "retrieval_only=true")
    scores = rows["xmem"][0]["scores"]
    assert (scores["recall_cited"], scores["recall_at_5"]) == (0, 1)
    assert "4 of 4 given an empty context" in terminal_tables(tmp_path / "evidence")
    rows, _ = run(tmp_path / "answers", *chosen)
    assert rows["xmem"][0]["scores"]["recall_cited"] == 1
