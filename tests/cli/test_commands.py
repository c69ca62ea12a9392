import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from xmem.cli import main

ROOT = Path(__file__).parents[2]
CHAT = [
    {
        "name": "Ana",
        "content": "I sold my cello yesterday.",
        "time": "2024-03-09T10:00",
        "id": "m1",
    },
    {
        "name": "Ben",
        "content": "I adopted a \x1b[2J greyhound.",
        "time": "2024-03-09T10:01",
        "id": "m2",
    },
]


@pytest.fixture
def xmem(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        code = main(arguments)
        out, err = capsys.readouterr()
        return out if code == 0 else f"failed: {err}"

    return run


def test_add_then_read(xmem):
    Path("chat.json").write_text(json.dumps(CHAT))
    Path("chat.jsonl").write_text("\ufeff" + "\r\n\r\n".join(map(json.dumps, CHAT)))
    where = ("--vault", "v.db", "--actor", "ana")
    assert "Read 2 messages and added 2." in xmem("add", "chat.json", *where)
    assert "Read 2 messages and added 0." in xmem("add", "chat.jsonl", *where)

    assert json.loads(xmem("search", "cello", "--json", *where))[0]["id"] == "m1"
    listed = xmem("search", "dog", "-k", "1", *where)
    assert listed.startswith("m2  [9 March 2024] Ben: I adopted a")
    assert "\x1b" not in listed
    assert json.loads(xmem("recall", "cello", "--json", "--no-gate", *where))["probe_tokens"] == 0
    answered = xmem("ask", "When did Ana sell the cello?", "--trace", *where)
    assert "8 March 2024" in answered.splitlines()[0]
    assert "\nstart " in answered
    assert "nothing for the actor 'anna'" in xmem(
        "ask", "Who?", "--vault", "v.db", "--actor", "anna"
    )


def test_add_takes_standard_input_and_options(xmem, monkeypatch):
    chat = (
        "03/09/24, 23:30 - Zoë: I sold my cello yesterday.\n03/09/24, 23:31 - Ben: <Media omitted>"
    )
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(chat.encode("cp1252"))))
    said = xmem("add", "-", "--encoding", "cp1252", "--date-order", "mdy", "--timezone=-08:00")
    assert "Speakers: Zoë (1).\nSkipped: notices and media (1)." in said
    (fact,) = json.loads(xmem("search", "cello", "--level", "semantic", "--json"))
    assert fact["text"] == "Zoë: I sold my cello on 8 March 2024."
    assert fact["time"] == "2024-03-09T23:30:00-08:00"


@pytest.mark.parametrize(
    ("content", "arguments", "cause"),
    [
        (b"", ["add", "absent.json"], "absent.json"),
        (b'[{"content": "a"},\n{"content" "b"}]', ["add", "file"], "line 2"),
        (b'[{"words": "a"}]', ["add", "file"], "line 1: a message needs content"),
        ('["caf\u00e9"]'.encode("cp1252"), ["add", "file"], "--encoding"),
        (b"[" * 100_000, ["add", "file"], "nested"),
        (b"", ["search", "cello"], "no vault at memory.db"),
        (b"Dear diary. " * 50, ["ask", "Who?", "--vault", "file"], "not a database"),
        (b"", ["bench", "limt=3"], "limt"),
        (b"[1]", ["bench", "dataset=locomo", "dataset.path=file"], "LoCoMo"),
        (b"", ["report", "."], "not a run"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_error_is_one_line(xmem, content, arguments, cause):
    Path("file").write_bytes(content)
    (line,) = xmem(*arguments).splitlines()
    assert line.startswith("failed: xmem: ")
    assert cause in line


def test_importing_and_listing_load_no_model_library():
    script = """import sys, xmem, xmem.cli
xmem.open(":memory:").memory("ana").messages()
print(sorted({"torch", "transformers", "faiss", "ctranslate2"} & set(sys.modules)))"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


def test_a_wheel_runs_the_demo_from_another_folder(tmp_path):
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
    subprocess.run([*pip, "--target", tmp_path / "site", ROOT], check=True)
    script = "import xmem.cli as cli; print(cli.__file__); exit(cli.main())"
    shown = subprocess.check_output(
        [sys.executable, "-c", script, "bench", "limit=2", "out=run"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
        text=True,
    )
    assert shown.startswith(str(tmp_path / "site"))
    assert shown.endswith("Report: run/report.html\n")
    records = [
        json.loads(line) for line in (tmp_path / "run/records.jsonl").read_text().splitlines()
    ]
    assert [bool(row["prediction"]) for row in records] == [True] * 4
