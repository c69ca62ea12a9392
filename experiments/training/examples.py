"""Reads the training files. Run with file names, it checks them and counts their labels."""

import re
import sys
import zlib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).parent
Group = tuple[str, list[tuple[str, str]]]

_PRONOUN = re.compile(
    r"(?:\w+,? )?(?:s?hes?|its?|they|theyre|his|her|their|thats|which)\b|that['’]s"
    r"|(?:\w+ ){1,3}(?:him|them)\b",
    re.IGNORECASE,
)
_NO_SUBJECT = re.compile(r"(?:and|but) (?:is|was|has|wants|needs|lives|works|does|on|in|at)\b")
_TAG = re.compile(r"\{([flrscmtxkj])(\^?)((?:[>=][^{}>=]+)*)\}")


@dataclass(eq=False)
class Clause:
    text: str
    start: int
    tag: str
    leans: bool
    links: list[tuple[str, "Clause"]]


@dataclass
class Turn:
    speaker: str
    text: str
    clauses: list[Clause]


def all_chats(unseen: bool, files: str = "*") -> list[list[Turn]]:
    """One chat in ten, by a checksum of its text, is left unseen in training."""
    return [
        chat
        for path in sorted(FOLDER.glob(f"chats/{files}.txt"))
        for chat in chats(path)
        if chat and is_unseen(chat[0].text) == unseen
    ]


def all_groups(folder: str, unseen: bool = False, files: str = "*") -> list[Group]:
    found = (
        group for path in sorted(FOLDER.glob(f"{folder}/{files}.txt")) for group in groups(path)
    )
    return [group for group in found if is_unseen(group[0]) == unseen]


def is_unseen(text: str) -> bool:
    return zlib.crc32(text.encode()) % 10 == 0


def chats(path: Path) -> list[list[Turn]]:
    found: list[list[Turn]] = []
    for number, line in enumerate(path.read_text("utf-8").splitlines(), 1):
        if line.startswith("#"):
            found.append([])
        elif line.strip():
            found[-1].append(_turn(line, found[-1], f"{path}:{number}"))
    return found


def groups(path: Path) -> list[Group]:
    """Each `#` line, with the letters and the lines under it."""
    found: list[Group] = []
    for number, line in enumerate(path.read_text("utf-8").splitlines(), 1):
        letter, _, text = line.partition(" ")
        if letter == "#":
            found.append((text, []))
        elif letter in tuple("upeny") and text:
            found[-1][1].append((letter, text))
        elif line.strip():
            raise ValueError(f"{path}:{number}: the line has no letter")
    return found


def _turn(line: str, before: list[Turn], where: str) -> Turn:
    speaker, _, marked = line.replace("\\n", "\n").partition(": ")
    lead, *parts = _TAG.split(marked)
    if lead or not parts:
        raise ValueError(f"{where}: the message doesn't start with a tag")
    turn = Turn(speaker, "", [])
    for tag, leans, quotes, text in zip(*[iter(parts)] * 4, strict=True):
        earlier = [clause for each in (*before, turn) for clause in each.clauses]
        links = []
        for sign, words in re.findall(r"([>=])([^>=]+)", quotes):
            holders = [each for each in earlier if words.strip().lower() in each.text.lower()]
            holders = [each for each in holders if each.tag in "flrsk"]
            if not holders:
                raise ValueError(f"{where}: no earlier statement holds {words!r}")
            links.append((sign, holders[-1]))
        is_leaning = bool(leans) or (tag in "fls" and _needs_last(text, turn.clauses))
        turn.clauses.append(Clause(text.rstrip(), len(turn.text), tag, is_leaning, links))
        turn.text += text
    return turn


def _needs_last(text: str, before: list[Clause]) -> bool:
    """The files leave most pronouns and dropped subjects unmarked, so grammar adds them."""
    if not before or before[-1].tag in "xt":
        return False
    is_of_self = re.search(r"\b(?:i|im)\b", before[-1].text, re.IGNORECASE)
    return bool(_PRONOUN.match(text) or (_NO_SUBJECT.match(text) and not is_of_self))


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        if path.parent.name == "chats":
            clauses = [clause for chat in chats(path) for turn in chat for clause in turn.clauses]
            labels = [c.tag for c in clauses] + [sign for c in clauses for sign, _ in c.links]
        else:
            labels = [letter for _, lines in groups(path) for letter, _ in lines]
        print(path, dict(Counter(labels).most_common()))
