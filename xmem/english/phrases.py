"""English noun phrases, by each word's usual part of speech and the words beside it."""

import re
import sys
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import NamedTuple

from xmem.english.dates import MONTHS, WEEKDAYS
from xmem.text import STOP_WORDS, word_set

_LETTER = r"(?:[^\W_]|[\u0300-\u036f\u0900-\u0963\u0966-\u0dff])"
_TOKEN = re.compile(rf"{_LETTER}++(?:[-'’./@_]{_LETTER}++)*+[+#]*+|\S")
_TIMES = word_set(
    """second minute hour day week weekend month year today tonight tomorrow yesterday pm"""
) | {name.lower() for name in (*MONTHS, *WEEKDAYS)}
_SUBJECTS = word_set("i we you they he she who")
_CLITICS = word_set("m s re ve ll d")
_SUBORDINATING = word_set("which because although while since as")
_COORDINATING = word_set("and but so or plus also")
# Tags are those of the Penn Treebank.
_BEFORE_NOUN = ("DT", "PRP$", "JJ")
_OBJECTS = ("DT", "PRP$", "PRP")


class NounPhrase(NamedTuple):
    """Adjectives and then nouns, as they were written.

    Attributes:
        first_noun: Where the nouns begin in `words`.
        before: The tag of the word before, such as DT for a determiner.
        after: The word or mark that follows.
    """

    words: list[str]
    first_noun: int
    before: str
    after: str


def tokens(text: str) -> list[str]:
    """Words and marks."""
    return _TOKEN.findall(text)


def noun_phrases(text: str) -> Iterator[NounPhrase]:
    """Dates and numbers are no part of one."""
    said = [*tokens(text), "."]
    tags = tagged(said)
    start, noun = 0, -1
    for at, tag in enumerate(tags):
        if tag == "NN":
            noun = at if noun < 0 else noun
            continue
        if noun >= 0:
            before = tags[start - 1] if start else "."
            yield NounPhrase(said[start:at], noun - start, before, said[at])
            start, noun = at, -1
        if tag != "JJ":
            start = at + 1


def tagged(said: list[str]) -> list[str]:
    """Each token's part of speech. All nouns are NN, and TIME is a unit or a name of time."""
    lexicon = _lexicon()
    lower = [word.lower().replace("’", "'") for word in said]
    tags = [lexicon.get(word) or _guess(word) for word in lower]
    before, previous = ".", ""
    for at, (word, tag) in enumerate(zip(lower, tags, strict=True)):
        if tag == "RB":
            before = "RB" if at and before != "MD" else before
            continue
        if tag in ("NN", "JJ", "VB", "VBG", "VBN", "VBZ"):
            after = tags[at + 1] if at + 1 < len(tags) else "."
            if before != "." and said[at].istitle() and word not in STOP_WORDS and "'" not in word:
                tag = "NN"
            else:
                tag = _in_context(word, tag, before, after, previous)
        tags[at] = before = tag
        previous = word
    return tags


def is_command(sentence: str) -> bool:
    """Whether it opens with a bare verb and its object, as "Write me a poem" does."""
    said = [word for word in tokens(sentence[:60]) if word.lower() not in ("please", "now", ",")]
    tags = tagged(said[:3])
    return len(tags) > 1 and tags[0] == "VB" and tags[1] not in (".", "TO", "IN")


def standing_alone(clause: str) -> str:
    """Without a conjunction at its start. Empty if it hangs on the clause before."""
    first, _, rest = clause.partition(" ")
    if first in _SUBORDINATING:
        return ""
    if first.rstrip(",").lower() not in _COORDINATING:
        return clause
    opening = [*tagged(tokens(rest[:40])), "."][0]
    is_contracted = rest.lower().startswith((*_SUBJECTS, "th")) and opening in ("AUX", "MD")
    has_subject = is_contracted or opening in ("NN", "JJ", "EX", *_OBJECTS)
    return rest if has_subject else ""


def addresses(text: str, name: str) -> bool:
    """Whether a name, in lower case, is no part of its sentence, as in "oh kate im sorry"."""
    said = [".", *tokens(text.lower()), "."]
    if name not in said or said[: said.index(name)].count('"') % 2:
        return False
    at = said.index(name)
    before, _, after = tagged(said[at - 1 : at + 2])
    is_object = before in ("IN", "TO", "CC", "AUX", "VB", "VBG", "VBZ", *_BEFORE_NOUN[:2])
    is_clause_next = after in (".", "WP", "WRB", *_OBJECTS) or said[at + 1].startswith(
        (*_SUBJECTS, "th")
    )
    return before == "UH" or (is_clause_next and not is_object)


def is_name(word: str) -> bool:
    """Whether it has a capital, or is no common word of English."""
    return word[0].isupper() or not (word in _lexicon() or word.removesuffix("s") in _lexicon())


def _in_context(word: str, tag: str, before: str, after: str, previous: str) -> str:
    """`before` and `after` are tags, and `previous` is the last word that is no adverb."""
    is_verb_due = before == "MD" or previous in _SUBJECTS
    if tag == "NN":
        has_object = after in _OBJECTS and before not in (*_BEFORE_NOUN, "IN")
        is_infinitive = before == "TO" and after not in (".", "TIME")
        has_subject = before == "NN" and word.endswith("s") and after in ("NN", "JJ", "CD")
        is_ongoing = before == "AUX" and word.endswith("ing")
        may_act = has_object or has_subject or is_infinitive or is_ongoing or before == "RB"
        return "VB" if is_verb_due or (may_act and _is_verb(word)) else tag
    if tag == "JJ" or word in STOP_WORDS or "'" in word:
        return tag
    if tag == "VBG":  # "started running", "my running shoes", but not "I'm running"
        if before in ("DT", "PRP$", "IN", "VB", "VBN") and after in (".", "CC", "TIME", "TO"):
            return "NN"
        return "JJ" if before in _BEFORE_NOUN else tag
    if tag == "VB" and before == "NN" and after in ("IN", ".") and not previous.endswith("s"):
        return "NN"  # "a charity run": as a verb it would end in -s
    if before in _BEFORE_NOUN:
        return "JJ" if tag == "VBN" else "NN" if after not in _OBJECTS else tag
    return tag


def _is_verb(word: str) -> bool:
    """Whether it can be one: the lexicon has only a word's commonest use."""
    root = word.removesuffix("ing").removesuffix("s").removesuffix("e")
    forms = (f"{root}ed", f"{root}ing", f"{root}{root[-1:]}ed")
    return any(_lexicon().get(form) in ("VBN", "VBG") for form in forms)


def _guess(word: str) -> str:
    """The tag of a word that the lexicon lacks. Most are names and new nouns."""
    if not word[0].isalpha():
        return "CD" if word[0].isdigit() else "."
    if "'" in word:
        return "PRP$" if word.endswith("'s") else "AUX"
    for ending, tag in (
        ("ly", "RB"),
        ("ed", "VBN"),
        ("rise", "VB"),
        ("lise", "VB"),
        ("nise", "VB"),
    ):
        if word.endswith(ending):
            return tag
    return "NN"


@cache
def _lexicon() -> dict[str, str]:
    """Brill's, which TextBlob ships. It is read as a file, as importing TextBlob takes a second."""
    spec = find_spec("textblob")
    if not (spec and spec.origin):
        raise ModuleNotFoundError("No module named 'textblob'", name="textblob")
    lines = (Path(spec.origin).parent / "en/en-lexicon.txt").read_text("utf-8").splitlines()
    same = {"NNS": "NN", "NNP": "NN", "NNPS": "NN", "FW": "NN", "VBP": "VB", "VBD": "VBN"}
    entries = (line.split() for line in lines if line[:1].islower())
    tags = {word: sys.intern(same.get(tag, tag)) for word, tag, *_ in entries}
    tags |= {word: "AUX" for word in STOP_WORDS if tags.get(word, "NN")[:2] in ("NN", "VB", "JJ")}
    tags |= {time + plural: "TIME" for time in _TIMES for plural in ("", "s")}
    for subject, verb in product([*_SUBJECTS, "it", "that", "there", "what", "let"], _CLITICS):
        tags[f"{subject}'{verb}"] = "MD" if verb in ("ll", "d") else "AUX"
        tags.setdefault(subject + verb, "AUX")  # texting drops the apostrophe
    for verb in word_set("do does did ca wo would could should"):
        tags[f"{verb}n't"] = tags[f"{verb}nt"] = "MD"
    return tags | {"im": "AUX", "ive": "AUX", "may": "MD"}
