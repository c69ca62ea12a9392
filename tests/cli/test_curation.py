"""The curation commands, on stand-in models."""

import json
import shlex
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from curated import judge
from fakes import DoubtingReader, HashEmbedder, by_sentence

from xmem import Vault
from xmem.cli import main

CHAT = """[2024-01-10 10:00] Ana: My home is Tartu.
[2024-03-09 10:00] Ana: My locker word is QUILLFERN. I keep bees.
[2024-03-09 10:01] Ana: Thanks!
[2024-06-02 10:00] Ana: My home is Ghent.
"""


@pytest.fixture
def xmem(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("xmem.vault.as_embedder", HashEmbedder)
    monkeypatch.setattr("xmem.vault.built_in_classifier", lambda: by_sentence)
    monkeypatch.setattr("xmem.cli.opening.Vault", partial(Vault, judge=judge))

    def run(line, code=0):
        found = main(shlex.split(line))
        out, err = capsys.readouterr()
        assert found == code, err
        return json.loads(out) if "--json" in line and not code else out + err

    Path("chat.txt").write_text(CHAT)
    assert "made the vault memory.db" in run("add chat.txt --embedder hash --session s1")
    return run


def texts(xmem, options=""):
    return " ".join(item["text"] for item in xmem(f"list --json {options}"))


def test_listing_shows_the_present_the_past_and_pages(xmem):
    assert "Tartu" not in xmem("list")
    assert "Tartu.  (superseded 2 June 2024)" in xmem("list --history")
    assert texts(xmem, "--as-of 2024-02-01") == "Ana: My home is Tartu."
    page = xmem("list --level message --limit 2 --offset 1").splitlines()
    assert [line.split()[0] for line in page[:2]] == ["chat-1/2", "chat-1/3"]
    assert "2 of 4 are shown. --offset 3" in page[2]
    story = xmem("show semantic:1")
    assert "Sources:\n  chat-1/1  [10 January 2024] Ana: My home is Tartu." in story
    assert "Ghent" in story.partition("History:")[2]
    assert xmem("show semantic:1 --json")["item"]["status"] == "superseded"


def test_where_filters_reads_and_listings_and_tool_calls_are_shown(xmem):
    calls = [{"id": "c", "function": {"name": "book", "arguments": '{"to": "Lisbon"}'}}]
    with Vault("memory.db", embedder="hash") as vault:
        added = [
            {"role": "assistant", "tool_calls": calls, "metadata": {"run": 3, "tag": "a=b"}},
            {"name": "Bo", "content": "My home is Riga.", "metadata": {"run": "3"}},
        ]
        vault.memory("default").add(added, "s2")
    booked = xmem("search home --where metadata.run=3 --where metadata.tag=a=b")
    assert booked.endswith("Assistant: book(to: Lisbon)  (1 tool call)\n")
    assert booked.count("\n") == 1
    assert texts(xmem, "--where 'metadata.run=\"3\"'") == "Bo: My home is Riga."
    assert texts(xmem, "--where session=s2 --where role=user") == "Bo: My home is Riga."
    assert len(xmem("list --level message --where session=s1 --where session=s2 --json")) == 6
    assert "role" in xmem("list --where role=wizard", code=1)
    with pytest.raises(SystemExit):
        xmem("list --where project=a")


def test_a_document_is_searched_and_makes_no_facts(xmem):
    before = texts(xmem, "--history")
    Path("letter.txt").write_text("[2024-07-01 10:00] Ana: My home is Lisbon.")
    assert "added 1" in xmem("add letter.txt --no-extract")
    assert texts(xmem, "--history") == before
    assert "Ghent" in texts(xmem)
    assert "Lisbon" in xmem("search Lisbon -k 1")


def test_a_remembered_fact_retires_the_one_that_it_replaces(xmem):
    assert "semantic:99" in xmem("remember 'The hives are sold.' --replaces semantic:99", 1)
    assert "hives" not in texts(xmem)
    xmem("remember 'The hives are sold.' --replaces semantic:3")
    assert xmem("show semantic:3 --json")["item"]["status"] == "superseded"
    assert "hives" in texts(xmem)


def test_ask_declines_unless_it_is_told_to_guess(xmem, monkeypatch):
    monkeypatch.setattr("xmem.vault.as_reader", lambda *_, **__: DoubtingReader("blood type"))
    assert xmem("ask 'What is my blood type?'").startswith("No information available")
    guess = xmem("ask 'What is my blood type?' --json")["guess"]
    assert guess.strip(".") in CHAT
    assert xmem("ask 'What is my blood type?' --no-decline").splitlines()[0] == guess


def test_marks_are_set_shown_and_audited(xmem):
    assert xmem("pin semantic:3").endswith("(pinned)\n")
    assert xmem("weigh semantic:3 --weight 2").endswith("(pinned, weight 2)\n")
    assert xmem("unpin semantic:3").endswith("(weight 2)\n")
    assert xmem("use semantic:3").endswith("(weight 2, 1 use)\n")
    xmem("archive semantic:3")
    assert "bees" not in texts(xmem)
    xmem("restore semantic:3 semantic:1")
    assert all(word in texts(xmem) for word in ("bees", "Tartu"))
    names = [each["name"] for each in xmem("audit --json")]
    assert names == ["add", "pin", "weigh", "unpin", "use", "archive", "restore"]
    assert "restore  2  semantic:1 semantic:3" in xmem("audit")


def test_what_is_erased_is_counted_not_quoted_and_stays_out(xmem):
    assert "Ana: I keep hens" in xmem("correct semantic:3 'I keep hens.'")
    xmem("remember 'I told Pim about QUILLFERN.'")
    plan = xmem("forget chat-1/2 --dry-run")
    assert all(each in plan for each in ("Ana: I keep hens", "QUILLFERN", "Nothing was erased."))
    said = xmem("forget chat-1/2")
    assert said.startswith("Forgot 1 item: 2 messages and 2 semantics went.")  # with its correction
    assert "QUILLFERN" not in said
    xmem(f"forget {said.partition('the text of ')[2]}")
    Path("chat.txt").write_text(CHAT.replace("bees", "goats"))
    assert "--unsure" in xmem("add chat.txt", 1)
    assert "perhaps forgotten earlier, and left out: 1." in xmem("add chat.txt --unsure skip")
    assert b"QUILLFERN" not in Path("memory.db").read_bytes()


@pytest.mark.parametrize("option", ["", "--no-echoes"])
def test_an_echo_goes_unless_it_is_to_stay(xmem, option):
    echo = {"id": "echo", "role": "assistant", "content": "Noted: your locker word is QUILLFERN."}
    Path("reply.json").write_text(json.dumps([echo | {"time": "2024-03-09 10:02"}]))
    xmem("add reply.json")
    assert ("Noted" in xmem(f"forget semantic:2 --dry-run {option}")) == (not option)
    xmem(f"forget semantic:2 {option}")
    assert texts(xmem, "--level message").count("QUILLFERN") == bool(option)
    assert "My locker" not in texts(xmem, "--history")


def test_a_review_plans_until_it_is_applied(xmem):
    xmem("category define Hobbies 'bees that Ana keeps'")
    assert "(Hobbies)" in xmem("category assign semantic:3 --to Hobbies")
    xmem("category assign semantic:2 semantic:4 --none")
    assert texts(xmem, "--category Hobbies") == "Ana: I keep bees."
    xmem("policy add archive --category Hobbies --days 30")
    xmem("policy add delete_small_talk --days 14")
    assert xmem("policy list").startswith("1: archive after 30 days, in the category 'Hobbies'")
    before = xmem("audit")
    plan = xmem("review --now 2024-07-01")
    assert all(part in plan for part in ("keep bees", "Thanks!", "Nothing was changed"))
    assert xmem("audit") == before
    done = xmem("review --now 2024-07-01 --apply")
    assert "delete 1: small talk older than 14 days\n  chat-1/3\n" in done
    assert "bees" not in texts(xmem)
    assert "Thanks" not in texts(xmem, "--level message")
    assert "Removed policy 1: archive" in xmem("policy remove 1")
    xmem("category remove Hobbies")
    assert (xmem("category list --json"), len(xmem("policy list --json"))) == ({}, 1)


def test_scopes_are_kept_apart_and_dropped_singly(xmem):
    assert xmem("remember Private. --agent coach").startswith("@agent:coach/semantic:1")
    xmem("remember Passing. --scratch s1")
    assert "the pool 'team' is new" in xmem("remember Shared. --pool team")
    assert texts(xmem).endswith("Ghent.")
    everything = texts(xmem, "--agent coach --with-pool team")
    assert everything.endswith("Ghent. Private. Shared.")
    assert texts(xmem, "--pool team") == "Shared."
    assert len(xmem("actors --json")) == 4
    assert (
        xmem("drop --actor default --scratch s1") == "Erased the actor 'default', scratch 's1'.\n"
    )
    assert "Ghent" in texts(xmem)  # its session has the same name, but is only a label
    assert xmem("drop --actor default").count("Erased") == 2
    assert xmem("actors") == "pool 'team'\n"


def test_a_branch_has_the_shared_start_and_its_own_turns(xmem):
    xmem("fork s1 flight")
    Path("seat.txt").write_text("Ana: An aisle seat, please.")
    xmem("add seat.txt --session s1 --branch flight")
    turns = [each["text"] for each in xmem("working s1 --branch flight --turns 2 --json")]
    assert turns == ["My home is Ghent.", "An aisle seat, please."]
    assert "aisle" not in xmem("working s1")


def test_an_export_comes_back_whole_and_names_what_it_leaves_out(xmem):
    xmem("remember Private. --agent coach")
    assert "Not included: the actor 'default', agent 'coach'." in xmem("export out.jsonl")
    xmem("import out.jsonl --vault other.db --actor bo")
    assert xmem("list --history --vault other.db --actor bo") == xmem("list --history")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("forget chat-1/1 --vault memroy.db", "no vault at memroy.db"),
        ("import absent.jsonl --vault memroy.db", "absent.jsonl"),
        ("list --actor anna", "nothing for the actor 'anna'"),
        ("drop --actor anna", "nothing for the actor 'anna'"),
        ("drop", "Name what to drop"),
        ("drop --actor default --agent ''", "--agent"),
        ("export out.jsonl --agent caoch", "agent 'caoch'"),
        ("export chat.txt", "--overwrite"),
        ("list --with-pool taem", "pool 'taem'"),
        ("remember Hi. --actor default --pool team", "--with-pool"),
        ("list --embedder other", "embedded with hash, not other"),
        ("list --category Helth", "no category 'Helth'"),
        ("list --level theme --history", "semantics only"),
        ("forget chat-1/1 semantic:99", "semantic:99"),
    ],
)
def test_a_mistake_is_an_error_that_changes_nothing(xmem, line, cause):
    before = xmem("actors"), xmem("audit")
    assert cause in xmem(line, 1)
    assert (xmem("actors"), xmem("audit")) == before
    assert sorted(path.name for path in Path().iterdir()) == ["chat.txt", "memory.db"]
    assert Path("chat.txt").read_text() == CHAT


def test_stored_text_cannot_drive_the_terminal_or_forge_a_row(xmem):
    evil = "x\x1b[2J\x9b\u202e\r\nsemantic:9  forged"
    with Vault("memory.db", embedder="hash", judge=judge) as vault:
        memory = vault.memory("default")
        memory.add({"content": evil, "id": evil, "name": evil, "session": evil})
        memory.define_category(evil, evil)
        fact = memory.remember(evil, "procedure", category=evil)
        vault.pool(evil).add("Hi.")
    lines = ["list", "list --level message", f"show {fact}", "category list", "actors"]
    for line in (*lines, shlex.join(["show", evil]), shlex.join(["working", evil])):
        shown = xmem(line)
        assert "forged" in shown
        assert not any(part in shown for part in ("\x1b", "\x9b", "\u202e", "\r", "\nsemantic:9"))


def test_help_and_listings_load_no_model_library(xmem):
    script = """import contextlib, sys, xmem.cli
for line in "list|show semantic:1|working s1|audit|actors|category list|export e|-h".split("|"):
    with contextlib.suppress(SystemExit):
        assert xmem.cli.main(line.split()) == 0
print({"torch", "transformers", "faiss", "ctranslate2", "hydra"} & set(sys.modules))"""
    shown = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "Ghent" in shown
    assert shown.endswith("\nset()\n")


def test_queries_take_filters_and_an_agent_gets_its_prompt(xmem):
    assert "Ghent" not in xmem("search home --as-of 2024-02-01")
    assert "Tartu" not in xmem("search home --since 2024-06-01")
    assert "Tartu" in xmem("search home --since 2024-06-01 --widen")
    xmem("remember 'Never book without asking.' --kind procedure")
    system, *_, turn = json.loads(xmem("prompt 'Order a new hive.'"))
    assert "Never book" in system["content"]
    assert (turn["role"], turn["content"].splitlines()[-1]) == ("user", "Order a new hive.")
