"""A copy of a data set in which each topic comes up twice, to score themes by.

Only the user's turns are kept, and each session is cut in two. All first halves come before all
second halves, each as a session of its own. A message's topic is its original session.
"""

import random
from collections import defaultdict
from dataclasses import replace
from typing import Any

from xmem.data.benchmark import Dataset, Question

Said = dict[str, Any]


def halved(*, source: Dataset, seed: int) -> Dataset:
    """The questions stay, with those of their evidence messages that the user wrote."""
    copies: dict[str, dict[str, Said]] = {}
    topics: dict[str, dict[str, str]] = {}
    for name in source.questions:
        turns = [turn for turn in source.messages(name) if turn.get("role", "user") == "user"]
        copies[name] = _disguised(_halves(turns, random.Random(f"{seed} {name}")))
        topics[name] = {copies[name][turn["id"]]["id"]: turn["session"] for turn in turns}
    return replace(
        source,
        name=f"{source.name}_topics",
        sha256=f"{source.sha256}-topics-{seed}",
        questions={
            name: [_relabelled(each, copies[name]) for each in questions]
            for name, questions in source.questions.items()
        },
        messages=lambda name: [dict(each) for each in copies[name].values()],
        topics=topics,
    )


def _halves(turns: list[Said], draw: random.Random) -> list[list[Said]]:
    """The second halves are shuffled, or their places would tell which first half is whose."""
    sessions = defaultdict(list)
    for turn in turns:
        sessions[turn["session"]].append(turn)
    first = [own[: (len(own) + 1) // 2] for own in sessions.values()]
    second = [own[(len(own) + 1) // 2 :] for own in sessions.values() if len(own) > 1]
    draw.shuffle(second)
    return first + second


def _disguised(halves: list[list[Said]]) -> dict[str, Said]:
    """By original id. Ids and sessions go by position, and times are even over the same span."""
    if not halves:
        return {}
    times = [turn["time"] for half in halves for turn in half]
    start, step = min(times), (max(times) - min(times)) // len(halves)
    copies = {}
    for number, half in enumerate(halves, 1):
        place = {"session": f"s{number}", "time": (start + number * step).replace(microsecond=0)}
        for position, turn in enumerate(half, 1):
            copies[turn["id"]] = turn | place | {"id": f"s{number}-{position}"}
    return copies


def _relabelled(question: Question, copies: dict[str, Said]) -> Question:
    evidence = tuple(copies[id]["id"] for id in question.evidence if id in copies)
    return replace(question, evidence=evidence)
