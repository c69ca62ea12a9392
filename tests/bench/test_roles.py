"""Models in their roles, and what they are charged."""

import pytest
from bench_models import CALLS, configured, run
from fakes import FAKES

from xmem import InputError
from xmem.bench import config as configs
from xmem.bench.roles import Roles
from xmem.bench.runner import bench
from xmem.models.classifier import ENCODER

MODEL_FILES = sorted([*configs.CONFIGS.glob("reader/*"), *configs.CONFIGS.glob("embedder/*")])


def test_every_role_takes_the_files_of_the_reader_group():
    config = configured(
        "prober=flan_t5_small",
        "prober.window=999",
        "llm=smollm2_135m",
        "judge=gpt6_luna",
        "system.flat_gated.prober=smollm2_135m",
    )
    roles = Roles(config)
    usual, own = roles.models("xmem"), roles.models("flat_gated")
    assert (usual.prober.name, usual.prober.window) == ("google/flan-t5-small", 999)
    assert own.prober.name == "HuggingFaceTB/SmolLM2-135M-Instruct"
    assert own.prober.model is usual.llm.model
    assert (roles.reader.name, roles.judge.name) == ("google/flan-t5-base", "gpt-6-luna")


def test_a_reader_without_logprobs_brings_its_prober_unless_another_is_named():
    def prober(*overrides):
        return Roles(configured(*overrides)).models("paper_llm").prober.name

    assert prober("experiment=paper") == "Qwen/Qwen3-8B"
    assert prober("experiment=paper", "reader=gpt62_sol") == "gpt-6-luna"
    assert prober("reader=gpt62_sol", "prober=qwen3_8b") == "Qwen/Qwen3-8B"


@pytest.mark.parametrize("path", MODEL_FILES, ids=lambda path: path.stem)
def test_every_model_config_makes_its_model(path):
    role = path.parent.name
    served = [f"{role}.model=m", f"{role}.base_url=http://127.0.0.1/v1"] * (path.stem == "server")
    config = configured(f"{role}={path.stem}", *served)
    assert getattr(config, role)["model"] in getattr(Roles(config), role).name


def test_another_probers_calls_are_counted_with_the_readers_answer(tmp_path):
    rows, summary = run(
        tmp_path,
        "+prober={_target_:bench_models.Prober}",
        "+system.own={base:xmem,prober:'${reader}'}",
        "+system.flat_gated.rerank=0",
        "systems=[xmem,flat_gated,own,flat]",
        "limit=4",
    )
    for row in rows["xmem"] + rows["flat_gated"]:
        tokens = row["tokens_by_model"]
        assert tokens["prober"] == row["scores"]["probe_tokens"] > 0
        assert row["total_tokens"] == tokens["prober"] + tokens["scripted"]
        assert row["prediction"] == row["context"].split()[-1]
    for row in rows["own"] + rows["flat"]:
        assert row["total_tokens"] == row["tokens_by_model"]["scripted"]
    assert all(row["total_tokens"] == row["scores"]["probe_tokens"] for row in rows["own"])
    assert {model["name"] for model in summary["models"]} == {"hash", "scripted", "prober", ENCODER}


def test_cached_tokens_and_cut_answers_are_reported_beside_the_total(tmp_path):
    chosen = [
        "reader._target_=bench_models.Caching",
        "+system.flat_gated.rerank=0",
        "systems=[xmem,flat_gated,flat]",
        "settings.gate.confident=0.5",
        "settings.gate.list_probes=0",
        "limit=4",
    ]
    for folder in ("cold", "warm"):
        rows, summary = run(tmp_path / folder, *chosen)
        for row in rows["xmem"] + rows["flat_gated"]:
            assert row["scores"]["cached_tokens"] == 7 * (row["scores"]["reader_calls"] - 1) > 0
            assert row["total_tokens"] == row["scores"]["probe_tokens"]
        assert {row["scores"]["cached_tokens"] for row in rows["flat"]} == {0}
        assert [system["cut"] for system in summary["systems"].values()] == [4, 4, 4]
    assert "4 of 4 cut at the length limit" in (tmp_path / "warm/report.html").read_text()


def test_a_batch_reaches_the_model_whole_less_what_is_cached():
    roles = Roles(configured(*FAKES, "reader._target_=bench_models.Caching"))
    roles.reader.generate("b\n\n?")
    with roles.meter.measuring() as cost:
        replies = roles.reader.generate_all(["a\n\n?", "b\n\n?", "c\n\n?"])
    assert [reply.text for reply in replies] == ["a", "b", "c"]
    assert CALLS[-1] == ["a\n\n?", "c\n\n?"]
    assert (cost.reader_calls, cost.reader_tokens) == (3, 12)


def test_the_llm_builder_is_charged_to_the_build_and_cached(tmp_path):
    def built(folder, reply, *more):
        llm = f"+llm={{_target_:bench_models.Writer,reply:{reply}}}"
        CALLS.clear()
        chosen = ["systems=[xmem,xmem_llm]", "limit=4", "history=0.5"]
        rows, summary = run(tmp_path / folder, llm, *chosen, *more)
        assert rows["xmem_llm"]
        assert not any("writer" in row["tokens_by_model"] for row in rows["xmem_llm"])
        assert summary["systems"]["xmem"]["build"]["llm"] is None
        return summary["systems"]["xmem_llm"]["build"], len(CALLS)

    cold, calls = built("cold", "Sorry")
    counts = cold["llm"]
    assert counts["unusable"] == counts["calls"] == calls - 1 > 0  # one call warms the model up
    assert counts["calls_per_message"] == counts["calls"] / 168
    assert cold["tokens_by_model"]["writer"] == counts["prompt_tokens"] + counts["answer_tokens"]
    assert "Unusable replies" in (tmp_path / "cold/report.html").read_text()
    warm, calls = built("warm", "Sorry")
    assert (warm["llm"], warm["tokens_by_model"], calls) == (counts, cold["tokens_by_model"], 0)
    # Other themes make another memory, whose episodes were read already.
    assert built("themes", "Sorry", "settings.themes.cap=8")[1] < counts["calls"]
    assert built("shorter", "Sorry", "+system.xmem_llm.reply_tokens=9")[1] > counts["calls"]
    assert built("another", "No")[1] > counts["calls"]


def test_conversations_and_the_compared_metric_can_be_chosen(tmp_path):
    talks = ",".join(
        f'{{"id": "{name}", "messages": [{{"content": "I keep bees."}}], '
        '"questions": [{"question": "What do I keep?", "answer": "bees"}]}'
        for name in ("a", "7")
    )
    (path := tmp_path / "own.json").write_text(f'{{"conversations": [{talks}]}}')
    data = ["dataset=own", f"dataset.path={configs.quoted(path)}"]
    rows, summary = run(tmp_path / "run", *data, "conversations=[7]", "metric=f1_authors")
    assert [row["conversation"] for row in rows["xmem"]] == ["7"]
    assert [each["metric"] for each in summary["comparisons"]] == ["f1_authors"]
    assert "Authors' F1 against flat" in (tmp_path / "run/tables.md").read_text()


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ("prober=nope", "nope"),
        ("judge=flan_t5_base", "judge=smollm2_360m"),
        ("systems=[xmem_llm]", "llm=smollm2_360m"),
        ("+system.xmem.builder=lmm", "lmm"),
        ("system.hybrid.prober=flan_t5_small", "hybrid"),
        ("+system.t={base:xmem,prober:flan_t5_small} systems=[t]", "reader@system.t.prober"),
        ("metric=judge", "needs a judge"),
        ("judge=smollm2_135m retrieval_only=true", "no answer to judge"),
        ("conversations=[nope]", "no conversation nope"),
        ("experiment=server", "base_url"),
    ],
)
def test_a_mistake_in_the_roles_is_named_before_anything_runs(tmp_path, overrides, cause):
    with pytest.raises(InputError, match=cause):
        bench([*overrides.split(), f"out={tmp_path / 'run'}"])
    assert not (tmp_path / "run").exists()
