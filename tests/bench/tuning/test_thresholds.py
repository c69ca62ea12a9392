import json
from collections import Counter

import pytest
from curated import opened
from fakes import FAKES, ScriptedReader

import xmem
from xmem.bench.config import quoted
from xmem.bench.report import read_summary
from xmem.bench.runner import bench
from xmem.bench.tuning import calibrate_gate, thresholds
from xmem.bench.tuning.thresholds import Thresholds
from xmem.cli import main

THINGS = ["cello", "kiln", "ferry", "orchard"]


def by_length(reply):
    """More context is always better, on a scale far below the default thresholds."""
    return 1 / len(reply.prompt)


@pytest.fixture
def data(tmp_path):
    said = [
        {"name": "Ana", "content": f"I keep a {colour} {thing} in {room}.", "session": room}
        for room in ("Tartu", "Ghent", "Leeds")
        for thing, colour in zip(THINGS, ("red", "blue", "tiny", "worn"), strict=True)
    ]
    asked = [{"question": f"Where is the {thing}?", "answer": "Leeds"} for thing in THINGS[:3]]
    asked.append({"question": "What things does Ana keep?", "answer": "cello, kiln"})
    (path := tmp_path / "data.json").write_text(
        json.dumps({"conversations": [{"messages": said, "questions": asked}]})
    )
    return [*FAKES, "dataset=own", f"dataset.path={quoted(path)}"]


def test_the_settings_give_in_a_run_what_the_table_says(data, tmp_path, mine):
    mine("def words(result):\n    return len(result.context.split())")
    data += ["metric=words", "metrics.words._target_=mine.words"]  # the gate is sure to move it
    found = calibrate_gate(data, uncertainty=by_length)
    assert found.thresholds.threshold < 0.01
    assert found.thresholds.confident < 0.01
    assert found.table.columns[1:] == [
        "Before",
        "After, held out",
        "Difference",
        "After, in-sample",
    ]
    (_, before, _, _, after), tokens = found.table.rows
    assert after.value > before.value

    variants = {"own": {"uncertainty": by_length}}
    (run,) = bench([*data, *found.overrides, f"out={quoted(tmp_path / 'run')}"], variants=variants)
    ran = read_summary(run)["systems"]["own"]["metrics"]
    assert (ran["words"]["value"], ran["total_tokens"]["value"]) == (after.value, tokens[4].value)
    with opened(settings=found.settings) as vault:
        assert vault.settings.gate.threshold == found.thresholds.threshold


def test_each_prompt_is_paid_for_once(data, tmp_path, monkeypatch):
    prompts, generate = Counter(), ScriptedReader.generate

    def counted(self, prompt):
        prompts[prompt] += 1
        return generate(self, prompt)

    monkeypatch.setenv("XMEM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(ScriptedReader, "generate", counted)
    calibrate_gate(data, uncertainty=by_length)
    del prompts["Hello."]  # which loads the model
    assert len(prompts) > 8
    assert set(prompts.values()) == {1}


def test_a_held_out_question_has_no_say_in_its_own_settings(data, monkeypatch):
    """Each setting is right on one question only, so a choice on the others always misses it."""
    grid, tried = [Thresholds(number, 0, 0) for number in range(4)], thresholds._tried

    def rigged(*arguments, **keywords):
        found = tried(*arguments, **keywords)
        for setting, rows in found.items():
            for at, key in enumerate(rows):
                rows[key] = rows[key] | {"scores": {"f1": float(setting == grid[at])}}
        return found

    monkeypatch.setattr(thresholds, "_grid", lambda *_: grid)
    monkeypatch.setattr(thresholds, "_tried", rigged)
    _, _, held_out, _, in_sample = calibrate_gate(data).table.rows[0]
    assert (held_out.value, in_sample.value) == (0, 25)


def test_a_lists_share_comes_from_its_own_probes(data, monkeypatch):
    grids, grid = [], thresholds._grid
    monkeypatch.setattr(thresholds, "_grid", lambda *given: grids.extend(grid(*given)) or grids)
    calibrate_gate(data, uncertainty=by_length)
    assert all(0.45 < each.list_share < 1 for each in grids)


def test_the_command_keeps_within_a_number_of_tokens(data, capsys):
    assert main(["calibrate", *data, "--max-tokens", "1"]) == 1
    least = capsys.readouterr().err.strip(".\n").split()[-1]
    assert main(["calibrate", *data, "--max-tokens", str(2 * int(least))]) == 0
    assert "system.xmem.settings.gate.confident=" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("overrides", "measure", "cause"),
    [
        (["systems=[random_gate]"], None, "built-in gate"),
        (["systems=[best_fixed]"], None, "built-in gate"),
        ([], lambda reply: -1, "0 or more"),
        ([], lambda reply: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_gate_or_measure_that_cannot_be_calibrated_is_named(data, overrides, measure, cause):
    with pytest.raises(xmem.XmemError, match=cause):
        calibrate_gate([*data, *overrides], uncertainty=measure)
