import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import own_systems
import pytest
from bench_models import two_conversations
from fakes import FAKES

from xmem import InputError, XmemError
from xmem.bench import config as configs
from xmem.bench.job import sample
from xmem.bench.report.tables import warnings
from xmem.bench.roles import Roles
from xmem.bench.runner import _CHANGES_NO_RECORD, bench
from xmem.fingerprint import PACKAGE, source_digest
from xmem.models.classifier import ENCODER

FRAGILE = ["+system.fragile._target_=own_systems.Fragile", "systems=[flat,fragile]", "limit=6"]


def run(out, *overrides):
    bench([*FAKES, f"out={configs.quoted(out)}", *overrides])
    return records(out)


def records(out):
    return [json.loads(line) for line in (out / "records.jsonl").read_text().splitlines()]


def summary(out):
    return json.loads((out / "summary.json").read_text())


def timeless(rows):
    return [row | {"seconds": None} for row in rows]


def test_a_run_writes_its_folder_and_repeats_exactly(tmp_path, monkeypatch):
    first = run(tmp_path / "a", "limit=10")
    assert [row["system"] for row in first] == ["xmem"] * 10 + ["flat"] * 10
    assert {"config.yaml", "summary.json", "report.html"} <= set(os.listdir(tmp_path / "a"))
    assert all(row["total_tokens"] == row["scores"]["probe_tokens"] for row in first[:10])
    assert all(len(row["context"].splitlines()) == 20 for row in first[10:])
    about = summary(tmp_path / "a")
    assert len(about["data"]["sha256"]) == 64
    assert {model["name"] for model in about["models"]} == {"hash", "scripted", ENCODER}
    monkeypatch.setenv("XMEM_CACHE", str(tmp_path / "cold"))
    assert timeless(run(tmp_path / "b", "limit=10")) == timeless(first)


def test_a_cache_hit_costs_what_the_call_did(tmp_path):
    slow = ["reader._target_=own_systems.SlowReader", "limit=3"]
    cold, calls = run(tmp_path / "cold", *slow), own_systems.SlowReader.calls
    warm = run(tmp_path / "warm", *slow)
    assert own_systems.SlowReader.calls == calls
    assert timeless(warm) == timeless(cold)
    assert all(row["seconds"] >= 0.05 * row["scores"]["reader_calls"] > 0 for row in warm)
    builds = [summary(tmp_path / each)["systems"]["xmem"]["build"] for each in ("cold", "warm")]
    assert builds[1]["seconds"] > builds[0]["seconds"] / 2
    run(tmp_path / "other", *slow, "reader.window=2000")
    assert own_systems.SlowReader.calls > calls


def test_own_builders_with_other_arguments_share_no_memory(tmp_path):
    data = two_conversations(tmp_path / "own.json")
    for chars, fact in ((6, "] I keep"), (9, "] I keep be")):
        builder = f"+system.xmem.builder={{_target_:own_systems.Clipping,chars:{chars}}}"
        rows = run(tmp_path / str(chars), *data, builder, "settings.selection.semantics=1")
        assert rows[0]["context"].partition(";")[0].endswith(fact)


def test_a_system_that_always_fails_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setenv("FAIL_ON", "?")
    with pytest.raises(XmemError, match=r"fragile failed on every question.*out of luck") as error:
        run(tmp_path, *FRAGILE)
    assert "(own_systems.py, line " in str(error.value)


def test_a_gate_with_no_tokens_for_any_step_is_reported(tmp_path):
    run(
        tmp_path,
        "systems=[xmem]",
        "limit=4",
        "settings.gate.probe_tokens=1",
        "settings.gate.confident=0.5",
    )
    assert "out of gate.probe_tokens before any step" in warnings(summary(tmp_path))[0]


def test_a_run_that_asks_nothing_is_an_error(tmp_path):
    with pytest.raises(XmemError, match="Raise history"):
        run(tmp_path, "systems=[flat]", "history=0.01", "limit=1")


def test_every_system_without_a_reranker_runs(tmp_path):
    names = "xmem,paper,no_tree,flat,bm25,hybrid,chunked,pruned,recent,full_context,no_memory,gold"
    rows = run(tmp_path, f"systems=[{names}]", "limit=1", "reader.window=1000")
    by_name = {row["system"]: row for row in rows}
    assert [row["error"] for row in rows] == [None] * 12
    assert by_name["gold"]["scores"]["recall_in_context"] == 1
    assert by_name["no_memory"]["context"] == ""
    assert len(by_name["pruned"]["context"]) < len(by_name["flat"]["context"])
    assert by_name["full_context"]["context"].endswith(by_name["recent"]["context"])
    assert [row["system"] for row in rows if row["dropped"]] == ["full_context"]


def test_mem0_with_extraction_off_finds_what_flat_finds(tmp_path):
    data = two_conversations(tmp_path / "own.json")
    rows = run(tmp_path / "run", *data, "systems=[mem0,flat]", "system.mem0.k=1", "system.flat.k=1")
    assert "bees" in rows[0]["context"]
    assert rows[0]["context"] == rows[4]["context"]
    assert sys.modules["mem0.memory.telemetry"].MEM0_TELEMETRY is False


def test_the_random_gate_probes_as_much_as_the_real_one(tmp_path):
    rows = run(
        tmp_path,
        "experiment=gate",
        "dataset=demo",
        "systems=[xmem,random_gate]",
        "limit=12",
        "settings.gate.confident=0.5",
    )
    real, chance = rows[:12], rows[12:]
    assert [row["total_tokens"] for row in real] == [row["total_tokens"] for row in chance]
    assert [row["context"] for row in real] != [row["context"] for row in chance]


@pytest.mark.parametrize("name", sorted(p.stem for p in configs.CONFIGS.glob("experiment/*.yaml")))
def test_every_experiment_is_a_valid_config(name):
    address = ["reader.base_url=http://127.0.0.1/v1"] if name == "server" else []
    with configs.composing():
        config = configs.checked(configs.compose([f"experiment={name}", *address]))
    systems = [Roles(config).system(system) for system in config.systems]
    specs = {json.dumps(config.spec(s) | {"label": ""}, sort_keys=True) for s in config.systems}
    assert len(specs) == len(systems)
    assert all(spec["label"] for spec in config.resolved()["system"].values())


def test_no_label_reaches_a_system_and_no_key_reaches_the_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_KEY", "sk-hush")
    spy = ["+system.spy._target_=own_systems.Spy", "+system.spy.api_key=${oc.env:SOME_KEY}"]
    run(tmp_path / "run", *two_conversations(tmp_path / "own.json"), *spy, "systems=[spy]")
    shown = repr(own_systems.SHOWN)
    assert "What is kept?" in shown
    assert [label for label in ("GOLDWORD", "LABEL", "_abs", "evidence") if label in shown] == []
    assert not any(b"sk-hush" in file.read_bytes() for file in (tmp_path / "run").iterdir())


def test_retrieval_only_calls_no_reader(tmp_path):
    rows = run(tmp_path, "retrieval_only=true", "limit=4", "history=0.5")
    assert {row["scores"]["reader_calls"] for row in rows} == {0}
    assert all("recall_at_20" in row["scores"] and "f1" not in row["scores"] for row in rows)
    assert summary(tmp_path)["systems"]["xmem"]["build"]["memories"]["demo"]["messages"] == 168


def test_a_failed_question_is_counted_and_tried_again(tmp_path, monkeypatch):
    monkeypatch.setenv("FAIL_ON", "When")
    failed = [row for row in run(tmp_path, *FRAGILE) if row["error"]]
    assert {(row["error"].split(" (")[0], row["scores"]["f1"]) for row in failed} == {
        ("RuntimeError: out of luck", 0)
    }
    scores = summary(tmp_path)["systems"]["fragile"]
    assert (scores["failed"], scores["metrics"]["f1"]["n"]) == (len(failed), 6)
    monkeypatch.delenv("FAIL_ON")
    assert [row["error"] for row in run(tmp_path, *FRAGILE)] == [None] * 12


def test_a_killed_run_resumes_without_loss_or_repeat(tmp_path):
    whole, out = run(tmp_path / "whole", *FRAGILE), tmp_path / "killed"
    command = [Path(sys.executable).with_name("xmem"), "bench", *FAKES, *FRAGILE, f"out={out}"]
    killed = subprocess.run(command, env=os.environ | {"KILL_ON": whole[9]["question"]})
    kept = records(out)
    assert (killed.returncode, len(kept)) == (-9, 9)
    with (out / "records.jsonl").open("a") as file:
        file.write('{"system": "fra')
    resumed = run(out, *FRAGILE)
    assert resumed[:9] == kept
    assert timeless(resumed) == timeless(whole)


def test_a_folder_of_another_config_or_of_other_files_is_refused(tmp_path):
    before = run(tmp_path / "run", "limit=2")
    with pytest.raises(InputError, match=r"another config \(system.xmem.settings.budget"):
        run(tmp_path / "run", "limit=2", "settings.budget=99")
    assert records(tmp_path / "run") == before
    with pytest.raises(InputError, match="holds other files"):
        run(tmp_path, "limit=2")


@pytest.mark.parametrize(("launcher", "talks"), [("joblib", "null"), ("submitit_local", "[other]")])
def test_a_launched_sweep_gives_the_same_records(tmp_path, launcher, talks):
    """submitit starts a process for each job, so it gets fewer."""
    data = [*two_conversations(tmp_path / "own.json"), f"conversations={talks}"]
    out = tmp_path / "a sweep"
    sweep = [f"launcher={launcher}", "system.flat.k=1,2", f"out={configs.quoted(out)}"]
    assert bench([*FAKES, *data, *sweep]) == [out / "0", out / "1"]
    for number, k in enumerate((1, 2)):
        here = run(tmp_path / f"k{k}", *data, f"system.flat.k={k}")
        assert timeless(records(out / str(number))) == timeless(here)
    assert not list(out.rglob("*.pkl"))


def test_predictions_from_elsewhere_are_scored_and_compared(tmp_path):
    data, path = two_conversations(tmp_path / "own.json"), tmp_path / "theirs.jsonl"
    line = {"conversation": "other", "question": "What do I keep?", "prediction": "goats"}
    path.write_text(f"\ufeff{json.dumps(line)}\r\n\r\n")
    rows = run(
        tmp_path / "run", *data, "systems=[predictions,flat]", f"system.predictions.path={path}"
    )
    assert [(row["scores"]["f1"], bool(row["error"])) for row in rows[:4]].count((0, True)) == 3
    assert (rows[2]["scores"]["f1"], rows[2]["total_tokens"], rows[2]["seconds"]) == (1, None, None)
    (comparison,) = summary(tmp_path / "run")["comparisons"]
    assert (comparison["n"], comparison["token_ratio"]) == (4, None)


def test_a_folder_of_own_configs_is_found(tmp_path):
    (tmp_path / "experiment").mkdir()
    (tmp_path / "experiment/mine.yaml").write_text(
        "# @package _global_\nsystems: [few]\nlimit: 1\nsystem: {few: {base: flat, k: 2}}"
    )
    (row,) = run(tmp_path / "run", configs.search_path(tmp_path), "experiment=mine")
    assert len(row["context"].splitlines()) == 2


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("limt=3", "limt"),
        ("+limt=3", "limt: no such key"),
        ("limit=many", "limit"),
        ("+settings.gate.treshold=1", "treshold: no such key"),
        ("settings.gate.measure=vibes", "measure"),
        ("+system.flat.kk=3", "kk: no such key"),
        ("+system.flta.k=3", "flta"),
        ("+reader.windw=3", "windw"),
        ("reader.window=wide", "window"),
        ("system.hybrid.k=3", "hybrid"),
        ("+dataset.splt=dev", "splt"),
        ("systems=[xmem,flot]", "flot"),
        ("systems=[predictions]", "path"),
        ("metric=f2", "No metric is named f2"),
        ("system.xmem.settings.themes.cpa=8", "cpa: no such key"),
        ("system.xmem.gate._target_=nowhere.gate", "nowhere.gate"),
        ("baseline=bm25", "bm25"),
        ("dataset=locomoo", "locomoo"),
        ("experiment=nope", "nope"),
        ("limit", "limit"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(tmp_path, override, cause):
    with pytest.raises(InputError, match=cause) as error:
        bench([override, f"out={tmp_path / 'run'}"])
    assert "\n" not in str(error.value)
    assert not (tmp_path / "run").exists()


def test_a_sample_is_seeded_nested_and_in_proportion():
    with configs.composing():
        dataset = configs.make_dataset(configs.checked(configs.compose([])))
    small, large, other = (sample(dataset, *draw)["demo"] for draw in ((8, 0), (16, 0), (16, 1)))
    assert set(small) < set(large) != set(other)
    assert [question.category for question in large].count("2") == 4


LONGEST = """
from xmem.bench.systems import Retrieved

class Longest:
    def __init__(self, models, k): self.k = k
    def remember(self, messages): self.texts = sorted((m["content"] for m in messages), key=len)
    def retrieve(self, query): return Retrieved(" ".join(self.texts[-self.k :]))

def words(result): return len(result.context.split())
"""


def test_a_folder_is_resumed_only_by_the_same_code_of_the_users(tmp_path, mine):
    own = ["+system.own={_target_:mine.Longest,k:3}", "metrics.words._target_=mine.words"]
    chosen = [*own, "systems=[own]", "limit=2", "metric=words"]
    mine(LONGEST)
    first = run(tmp_path / "run", *chosen)
    assert first[0]["scores"]["words"] == first[0]["scores"]["context_tokens"] > 0
    for old, new, cause in (("[-self.k :]", "[: self.k]", "system.own"), (".split()", "", "words")):
        mine(LONGEST.replace(old, new))
        with pytest.raises(InputError, match=f"another version.*{cause}"):
            run(tmp_path / "run", *chosen)
    mine(f"# A remark, and other code.\ndef other(): pass\n{LONGEST}")
    assert run(tmp_path / "run", *chosen) == first


def test_a_model_that_is_defined_anew_is_another_model(tmp_path, mine):
    code = (
        "from fakes import Reply, ScriptedReader\nclass Reader(ScriptedReader):\n"
        " def generate(self, prompt): return Reply({!r}, (), (), 1)"
    )
    chosen = ["reader._target_=mine.Reader", "systems=[no_memory]", "limit=1"]
    for answer in ("yes", "no"):
        mine(code.format(answer))
        assert run(tmp_path / answer, *chosen)[0]["prediction"] == answer
    with pytest.raises(InputError, match=r"another version of the code \(models"):
        run(tmp_path / "yes", *chosen)


def test_other_predictions_are_not_resumed(tmp_path):
    data, path = two_conversations(tmp_path / "own.json"), tmp_path / "theirs.jsonl"
    chosen = [*data, "systems=[predictions]", f"system.predictions.path={path}"]
    line = {"conversation": "other", "question": "What do I keep?"}
    path.write_text(json.dumps(line | {"prediction": "goats"}))
    run(tmp_path / "run", *chosen)
    path.write_text(json.dumps(line | {"prediction": "bees"}))
    with pytest.raises(InputError, match=r"system\.predictions"):
        run(tmp_path / "run", *chosen)


def test_the_hash_of_the_source_covers_every_file_that_can_change_a_record(tmp_path, monkeypatch):
    copy = shutil.copytree(PACKAGE, tmp_path / "xmem", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr("xmem.fingerprint.PACKAGE", copy)
    noticed = {}
    for name in ("curation/weights.json", "hierarchy/llm/a/b.txt", "new/a.py", "bench/report/a.py"):
        before = source_digest.__wrapped__("*", but=_CHANGES_NO_RECORD)
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        (copy / name).write_text("edited")
        noticed[name] = source_digest.__wrapped__("*", but=_CHANGES_NO_RECORD) != before
    assert list(noticed.values()) == [True, True, True, False]


def test_without_answers_the_verdict_does_not_punish_restating(tmp_path):
    chosen = ["retrieval_only=true", "limit=2", "systems=[gold,no_memory]"]
    for metric, used in (("f1", "recall_cited"), ("recall_in_context", "recall_in_context")):
        run(tmp_path / metric, *chosen, f"metric={metric}")
        (pair,) = summary(tmp_path / metric)["comparisons"]
        assert (pair["metric"], pair["p"], pair["verdict"]) == (used, 0.5, "inconclusive")
        assert pair["difference"] == {"value": 1, "low": None, "high": None}
