"""Scores supersession and merging through `Memory.add`, with default settings.

    python experiments/relations.py chats      lists what is retired and merged in whole chats
    python experiments/relations.py held_out   scores pairs/held_out.jsonl, and prints counts only

Run it from the repository's root. With XMEM_DATA set, `chats` includes LoCoMo's `dev` split.
"""

import json
import os
import sys
from collections import Counter
from datetime import datetime, timedelta
from pathlib import Path

import xmem
from xmem.curation.relations import RELATIONS
from xmem.data import locomo


def written(path: Path) -> list[dict]:
    """A "speaker: text" a line, and "# date" before each session."""
    rows: list[dict] = []
    for line in path.read_text("utf-8").splitlines():
        if line.startswith("# "):
            session = line[2:]
            continue
        speaker, content = line.split(": ", 1)
        time = datetime.fromisoformat(session) + timedelta(minutes=len(rows))
        who = "role" if speaker.islower() else "name"
        rows.append({who: speaker, "content": content, "time": time, "session": session})
    return rows


def chats(vault: xmem.Vault) -> None:
    found = {path.stem: written(path) for path in sorted(Path("experiments/chats").glob("*.txt"))}
    if "XMEM_DATA" in os.environ:
        talks = locomo.load(path=None, split="dev", adversarial=False)
        found |= {name: talks.messages(name) for name in talks.questions}
    for name, chat in found.items():
        memory = vault.memory(name)
        print(f"{name}: {len(memory.add(chat))} messages")
        for fact in memory.semantics(history=True):
            for later in fact.links.get("superseded_by", ()):
                print(f"  retired: {fact.text} => {memory.get(later).text}")
            for wording in memory.show(fact).wordings[1:]:
                print(f"  merged: {fact.text} <= {wording}")


def outcome(memory: xmem.Memory, pair: dict[str, str]) -> str:
    """The gravest thing that a memory does when it is told a pair."""
    for side, said in (("earlier", "2024-03-09T10:00"), ("later", "2024-03-09T16:00")):
        memory.add({"name": "Ana", "content": pair[side], "time": said})
    facts = memory.semantics(history=True)
    done = {
        "update": any(fact.status == "superseded" for fact in facts),
        "paraphrase": any(fact.support > 1 for fact in facts),
        "exception": any("exceptions" in fact.links for fact in facts),
        "maybe_update": any("may_supersede" in fact.links for fact in facts),
    }
    return next((label for label in done if done[label]), "unrelated")


def held_out(vault: xmem.Vault) -> None:
    lines = Path("experiments/pairs/held_out.jsonl").read_text("utf-8").splitlines()
    counts = {label: Counter() for label in RELATIONS}
    for number, pair in enumerate(map(json.loads, lines)):
        counts[pair["label"]][outcome(vault.memory(str(number)), pair)] += 1
    for label, own in counts.items():
        print(f"{label}, {own.total()} pairs: {dict(own.most_common())}")


if __name__ == "__main__":
    if not (command := {"chats": chats, "held_out": held_out}.get(sys.argv[-1])):
        sys.exit(__doc__)
    with xmem.open(":memory:") as opened:
        command(opened)
