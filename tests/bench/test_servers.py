"""Runs through a server: a real one, and one that is scripted for its faults."""

import llama
import pytest
from bench_models import run, served, serving
from fakes import FAKES

from xmem import XmemError
from xmem.bench.runner import bench

KEY = "sk-hush-1234"
FAKE_EMBEDDER = FAKES[:2]


@pytest.fixture
def server():
    with serving() as server:
        yield server


def test_a_server_without_logprobs_stops_a_run_at_once_only_if_it_must_probe(tmp_path, server):
    models = [*FAKE_EMBEDDER, *served(server, "reader")]
    for system in ("xmem", "flat_gated"):
        with pytest.raises(XmemError, match=r"no log-probabilities.*prober="):
            run(tmp_path / "gated", f"systems=[{system}]", models=models)
    assert len(server.seen) == 2
    assert not (tmp_path / "gated").exists()
    with pytest.raises(XmemError, match="logprobs=false"):
        run(tmp_path / "gated", "reader.logprobs=false", models=models)
    own = "+system.xmem.prober={_target_:bench_models.Prober}"
    ungated = "+system.ungated={base:with_stage1,prober:'${reader}'}"
    chosen = [own, ungated, "systems=[xmem,ungated,flat]", "limit=4"]
    rows, _ = run(tmp_path / "run", *chosen, models=models)
    assert all("yes" in [row["prediction"] for row in own] for own in rows.values())


def test_the_key_reaches_the_server_and_nothing_else(tmp_path, server, monkeypatch, capfd, caplog):
    monkeypatch.setenv("XMEM_API_KEY", KEY)
    monkeypatch.setenv("XMEM_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    caplog.set_level("DEBUG", "xmem")
    models = served(server, "reader", "judge", "embedder")
    chosen = ["systems=[xmem_llm,flat]", "+prober={_target_:bench_models.Prober}", "limit=8"]
    rows, _ = run(tmp_path / "run", *chosen, models=models)
    assert {key for key, _ in server.seen} == {f"Bearer {KEY}"}
    assert any("Wrong key" in (row["error"] or "") for row in rows["flat"])
    left = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert {"replies.sqlite", "vault.db", "report.html"} <= {path.name for path in left}
    assert [path for path in left if KEY.encode() in path.read_bytes()] == []
    assert KEY not in "".join(capfd.readouterr()) + caplog.text


def test_a_dry_run_sends_a_server_nothing(server):
    roles = served(server, "reader", "judge", "embedder")
    for history in ("history=0.2", "history=1"):  # the first leaves the question out
        assert bench([*roles, "systems=[xmem_llm]", "limit=1", history, "dry_run=true"]) == []
    assert server.seen == []


def test_a_tiny_benchmark_runs_through_a_real_server(tmp_path, llama_server):
    chosen = ["experiment=server", f"reader.base_url={llama_server}", "+reader.max_answer_tokens=6"]
    small = ["limit=1", "system.flat.k=2", "settings.gate.confident=0", "settings.gate.patience=1"]
    rows, summary = run(tmp_path, *chosen, *small, models=FAKE_EMBEDDER)
    (gated,), (flat,) = rows.values()
    assert [(row["error"], bool(row["prediction"])) for row in (gated, flat)] == [(None, True)] * 2
    assert gated["total_tokens"] == gated["tokens_by_model"][llama.SMOL]
    assert gated["total_tokens"] == gated["scores"]["probe_tokens"]
    assert gated["total_tokens"] > gated["scores"]["cached_tokens"] > 0
    assert gated["trace"][-1]["after"] > 0
    assert llama_server in [model.get("base_url") for model in summary["models"]]
