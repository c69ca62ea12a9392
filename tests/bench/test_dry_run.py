import json

import pytest
from bench_models import run
from fakes import FAKES

from xmem import InputError
from xmem.bench import config as configs
from xmem.bench import dry_run
from xmem.bench.runner import bench
from xmem.models.loading import HubModel


def estimated(*overrides):
    with configs.composing():
        config = configs.checked(configs.compose(overrides))
    found = dry_run.estimate(config, configs.make_dataset(config))
    return {part.role: amounts for part, amounts in found.items()}


def test_the_papers_set_up_is_estimated_with_no_key_network_or_trace(tmp_path, monkeypatch, capsys):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.setenv("XMEM_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    for call in ("getaddrinfo", "socket.connect"):
        monkeypatch.setattr(f"socket.{call}", lambda *_: pytest.fail("it went online"))
    paper = ["experiment=paper", "reader=gpt62_sol", "judge=gpt6_luna"]
    assert bench([*paper, "dataset=demo", "~dataset.split", "limit=3", "dry_run=true"]) == []
    shown = " ".join(capsys.readouterr().out.split())
    for role in ("reader gpt-6.2-sol", "llm gpt-6.2-sol", "prober gpt-6-luna", "judge gpt-6-luna"):
        assert role in shown
    assert "text-embedding-3-small" in shown
    assert [path.name for path in tmp_path.iterdir()] in ([], ["cache"])
    assert not [*tmp_path.rglob("replies.sqlite"), *tmp_path.rglob("vault.db")]


def test_a_real_run_lies_within_the_estimate(tmp_path, monkeypatch):
    """With the real reader and its tokenizer. The estimate sees half of the questions."""
    monkeypatch.setattr(dry_run, "QUESTIONS", 2)
    writer = "{_target_:bench_models.Writer,reply:Hmm}"
    chosen = [*FAKES[:2], f"+llm={writer}", f"+judge={writer}", "systems=[xmem_llm]", "limit=4"]
    found = estimated(*chosen)
    rows, summary = run(tmp_path, *chosen, models=[])
    reader, llm = found["reader"], summary["systems"]["xmem_llm"]["build"]["llm"]
    calls = sum(row["scores"]["reader_calls"] for row in rows["xmem_llm"])
    tokens = sum(row["total_tokens"] for row in rows["xmem_llm"])
    assert 4 <= reader["calls"][0] <= calls <= reader["calls"][1] <= 40
    low, high = (reader["tokens_in"][end] + reader["tokens_out"][end] for end in (0, 1))
    assert tokens / 6 < low <= tokens <= high < tokens * 6
    assert found["llm"]["calls"] == pytest.approx((llm["calls"],) * 2, rel=0.3)
    assert found["judge"]["calls"] == (4, 4)


def test_a_fixed_context_is_estimated_to_a_fifth(tmp_path, reader):
    found = estimated("systems=[recent]", "limit=5")
    rows, _ = run(tmp_path, "systems=[recent]", "limit=5")
    real = sum(reader.count_tokens(f"{row['context']} {row['question']}") for row in rows["recent"])
    assert found["reader"]["tokens_in"] == pytest.approx((real, real), rel=0.2)


def test_what_is_tried_is_scaled_to_all_conversations(tmp_path):
    talks = [
        {
            "id": str(n),
            "messages": [{"content": f"I keep {n} bees."}, {"content": f"And {n} goats."}],
            "questions": [{"question": f"What of {n} {q}?", "answer": "bees"} for q in range(3)],
        }
        for n in range(7)
    ]
    (path := tmp_path / "own.json").write_text(json.dumps({"conversations": talks}))
    found = estimated("dataset=own", f"dataset.path={configs.quoted(path)}", "systems=[flat]")
    assert (found["reader"]["calls"], found["embedder"]["calls"]) == ((21, 21), (35, 35))


def test_no_model_is_loaded_and_the_check_is_one_more_call_for_each_system(monkeypatch):
    for method in ("_file", "revision"):
        monkeypatch.setattr(HubModel, method, lambda *_: pytest.fail("it loaded a model"))
    monkeypatch.setattr("xmem.bench.roles._made", {})
    chosen = ["systems=[xmem,full_context]", "limit=3"]
    forced, declining = (estimated(*chosen, f"decline={each}") for each in (False, True))
    assert declining["reader"]["calls"] == tuple(n + 6 for n in forced["reader"]["calls"])


def test_a_system_with_a_client_of_its_own_has_no_dry_run():
    with pytest.raises(InputError, match="no dry run"):
        estimated("systems=[mem0_extracting]")


def test_a_measure_that_samples_and_reads_alternatives_is_estimated(mine):
    mine("def both(reply): return len(reply.sample(4)) * 0.0 + (len(reply.alternatives[0]) < 2)")
    chosen = ["systems=[xmem]", "limit=2", "history=1", "settings.gate.list_probes=0"]
    found = estimated(*chosen, "system.xmem.uncertainty._target_=mine.both")
    assert found["reader"]["calls"] == (10, 10)
