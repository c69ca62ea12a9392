"""Jobs in processes of their own, on histories that share sessions as LongMemEval's do."""

import json
import signal
from collections import Counter

import pytest
from bench_models import FAKE_CLASSIFIER, run

from xmem import XmemError
from xmem.bench.config import quoted
from xmem.bench.metered import WARM_UP

SESSIONS = {
    "bees": ["I keep bees on the roof. My hives are blue.", "Bees need water."],
    "cello": ["I sold my cello.", "That is a pity."],
    "goats": ["My sister has goats.", "How many?"],
    "oboe": ["I play the oboe.", "Reeds are hard to make."],
}
HISTORIES = {"one": ["bees", "cello", "goats"], "two": ["cello", "oboe", "bees"]}


@pytest.fixture(autouse=True)
def _time_limit():
    """A Slurm without accounting never tells submitit that a job has died."""
    before = signal.signal(signal.SIGALRM, lambda *_: pytest.fail("The jobs didn't end."))
    signal.alarm(180)
    yield
    signal.alarm(0)
    signal.signal(signal.SIGALRM, before)


def histories(path):
    def history(name, sessions):
        messages = [
            {"id": f"{each}{at}", "session": each, "time": f"2024-03-0{day}", "content": text}
            for day, each in enumerate(sessions, len(sessions[0]))
            for at, text in enumerate(SESSIONS[each])
        ]
        question = {"question": "What did I sell?", "answer": "cello", "evidence": ["cello0"]}
        return {"id": name, "messages": messages, "questions": [question]}

    path.write_text(json.dumps({"conversations": [history(*each) for each in HISTORIES.items()]}))
    return ["dataset=own", f"dataset.path={quoted(path)}"]


def counted(folder, jobs, *overrides):
    """A run's records and costs without their times, and the texts that it embedded."""
    (log := folder / "embedded").mkdir(parents=True)
    models = [
        FAKE_CLASSIFIER,
        "embedder._target_=bench_models.CountingEmbedder",
        f"+embedder.folder={quoted(log)}",
        f"+embedder.jobs={jobs}",
    ]
    rows, summary = run(folder / "a run", "systems=[xmem,flat,hybrid]", *models, *overrides)
    records = [row | {"seconds": None} for own in rows.values() for row in own]
    assert not any(row["error"] for row in records)
    builds = [system["build"]["tokens_by_model"] for system in summary["systems"].values()]
    texts = Counter(line for file in log.iterdir() for line in file.read_text().splitlines())
    return records, builds, {text: n for text, n in texts.items() if WARM_UP not in text}


@pytest.mark.parametrize("launcher", ["joblib", "slurm"])
def test_jobs_embed_a_text_once_and_each_is_charged_for_it(tmp_path, request, launcher):
    chosen = [f"launcher={launcher}"]
    if launcher == "slurm":
        request.getfixturevalue("slurm_cluster")
    else:
        chosen.append("hydra.launcher.n_jobs=2")
    data = histories(tmp_path / "own.json")
    records, builds, texts = counted(tmp_path / "here", 1, *data)
    assert set(texts.values()) == {1}
    assert builds[1] == builds[2] != {}
    assert counted(tmp_path / "launched", 2, *data, *chosen) == (records, builds, texts)


def test_what_slurm_refuses_is_an_error_in_its_words(tmp_path, slurm_cluster):
    with pytest.raises(XmemError, match="invalid partition specified: nowhere"):
        run(tmp_path, "launcher=slurm", "hydra.launcher.partition=nowhere", "systems=[no_memory]")
