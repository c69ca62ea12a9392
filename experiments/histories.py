"""Scores what a memory believes, recalls and answers on lived-in histories.

    python experiments/histories.py [--list] [--no-reader] FILE_OR_FOLDER...

Messages are added one at a time, with default settings. `--list` prints each miss, so use it on
`dev` histories alone. docs/datasets.md#lived-in-histories has the format.
"""

import json
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import xmem

DECLINED = "No information available"
Check = tuple[str, bool, str]
"""The measure, whether this case counts for it, and what to show of it."""
UNWANTED = ("false current", "stale current", "non-rules given")


def matches(pattern: str, text: str) -> bool:
    return bool(re.search(pattern, text, re.IGNORECASE))


def of_facts(memory: xmem.Memory, history: dict) -> Iterator[Check]:
    facts = [fact.text for fact in memory.semantics()]
    for key, measure in {"true": "true kept", "false": UNWANTED[0], "stale": UNWANTED[1]}.items():
        for case in history[key]:
            found = [
                text
                for text in facts
                if all(matches(pattern, text) for pattern in case["all"])
                and not ("unless" in case and matches(case["unless"], text))
            ]
            yield measure, bool(found), f"{case['what']}: {found}"
    sent = memory.prompt("Hello.").messages
    lines = [line for m in sent if m["role"] == "system" for line in m["content"].splitlines()]
    for key, measure in {"rules": "rules given", "not_rules": UNWANTED[2]}.items():
        for pattern in history[key]:
            found = [line for line in lines if matches(pattern, line)]
            yield measure, bool(found), f"{pattern}: {found}"


def of_reads(memory: xmem.Memory, history: dict) -> Iterator[Check]:
    for case in history["questions"]:
        answer = memory.ask(question := case["question"])
        shown = f"{question} {answer.text!r} ({answer.guess!r}, not {case['answer']})"
        if case["answer"] is None:
            yield "declined", answer.text.startswith(DECLINED), shown
            continue
        recall = memory.recall(question)
        cited = {source for item in recall.items for source in item.sources}
        yield "ask right", matches(case["answer"], answer.text), f"{shown}\n{answer.recall.text}"
        yield "evidence", not cited.isdisjoint(case["evidence"]), question
    for query in history["unrelated"]:
        yield "quiet", not memory.recall(query).items, query


def main(arguments: list[str]) -> None:
    given = [Path(each) for each in arguments if not each.startswith("--")]
    files = [file for path in given for file in (sorted(path.glob("*.json")) or [path])]
    counts = defaultdict(list)
    with xmem.open(":memory:") as vault:
        for file in files or sys.exit(__doc__):
            history, memory = json.loads(file.read_text("utf-8")), vault.memory(str(file))
            for message in history["messages"]:
                memory.add(message)
            reads = () if "--no-reader" in arguments else of_reads(memory, history)
            for measure, counted, shown in (*of_facts(memory, history), *reads):
                counts[measure].append(counted)
                if "--list" in arguments and counted == (measure in UNWANTED):
                    print(f"{file.stem}, {measure}: {shown}")
    for measure, own in counts.items():
        print(f"{measure:<16}{sum(own):>4} of {len(own):<4}{sum(own) / len(own):>7.1%}")


if __name__ == "__main__":
    main(sys.argv[1:])
