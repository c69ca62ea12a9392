"""Cutting text into sentences, passages and search terms."""

import re
import threading
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from hashlib import blake2b

import sentencex
import Stemmer

Range = tuple[int, int]

# About 150 tokens: an ordinary chat turn stays whole, and a few passages fit a small reader.
PASSAGE_CHARS = 700
GAP = "[…]"
"""Stands where words were forgotten."""


def word_set(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


STOP_WORDS = word_set(
    """a about after again all also am an and any are as at be because been before being both but
    by can could d did didn do does doesn doing don during each for from had has have having he her
    here hers herself him himself his how i if in into is isn it its itself just ll m me more most
    my myself no nor not of on once only or other our ours ourselves out over own re s same she
    should so some such t than that the their theirs them themselves then there these they this
    those through to too until up us ve very was wasn we were what when where which while who whom
    why will with would you your yours yourself"""
)

# Scripts that are written without spaces: Thai to Khmer, kana and Han.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
# `\w` leaves out the vowel signs of Indic scripts, which would break their words apart.
_WORD = re.compile(rf"([{UNSPACED}]+)|((?:[^\W_{UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+)")
_ASCII_GAPS = str.maketrans({chr(c): " " for c in range(128) if not chr(c).isalnum()})
_PIECE = re.compile(rf"\S.{{0,{PASSAGE_CHARS - 1}}}(?<=\S)(?=\s|$)|\S{{{PASSAGE_CHARS}}}")
# The splitter takes quadratic time on some text, such as a run of backticks.
_PART = re.compile(r"(?s).{1,10000}(?:\n|\Z)|.{1,10000}\s|.{1,10000}")
_CONTROL = re.compile(r"([<\[])(?=[|｜]|/?(?:think|s|INST|\w+_of_turn)[>\]])")
# Parts joined as in v1.3.2, max_size, a/b or ana@example.org, or by a dash beside a digit, or C++.
_IDENTIFIER = re.compile(
    r"(?<![^\W_])[^\W_]++(?:(?:(?:[._/@:]{1,2}|(?<=\d)-|-(?=[^\W\d_]*+\d))[^\W_]++)++|[+#]++(?!\w))"
)
_JOINED = re.compile(r"\w[._/@:+#-][\w+#:]|\w#")
_CLAUSE = re.compile(
    r"""(?!(?:and|but)\ )(?<!\w)[\w¿¡]
        (?:(?![.,;:!?](?:[\s"']|$)|\ (?:and|but)\ )[^\n"{}\[\]|—。，；：！？])*+
        [.!?。？]?""",
    re.VERBOSE,
)
_local = threading.local()


def sentences(text: str) -> list[Range]:
    """Where each sentence lies. A line break ends one, and none is longer than a passage."""
    return [
        piece.span()
        for part in _PART.finditer(text)
        for found in sentencex.get_sentence_boundaries("en", part[0])
        for piece in _PIECE.finditer(
            text, part.start() + found["start_index"], part.start() + found["end_index"]
        )
    ]


def is_question(sentence: str) -> bool:
    return bool(re.search(r"[?？؟][\W_]*$", sentence[-12:]))


def last_question(text: str) -> Range | None:
    """The last of the final three sentences that is a question."""
    skipped = max(len(text) - 3 * PASSAGE_CHARS, 0)
    ending = [(skipped + a, skipped + b) for a, b in sentences(text[skipped:])[-3:]]
    return next((each for each in reversed(ending) if is_question(text[slice(*each)])), None)


def clauses(text: str) -> list[Range]:
    """The runs of words between marks, quotes, brackets and "and" or "but"."""
    return [match.span() for match in _CLAUSE.finditer(text)]


def passages(text: str) -> list[Range]:
    """Runs of whole sentences that cover the text, each within `PASSAGE_CHARS`."""
    runs: list[Range] = []
    for start, end in sentences(text):
        if runs and end - runs[-1][0] <= PASSAGE_CHARS:
            start = runs.pop()[0]
        runs.append((start, end))
    return runs


def words(text: str) -> list[str]:
    """Case-folded words. Unspaced scripts give their characters and each pair of them."""
    if text.isascii():
        return text.lower().translate(_ASCII_GAPS).split()
    found: list[str] = []
    for run, word in _WORD.findall(unicodedata.normalize("NFKC", text).casefold()):
        found += [word] if word else [*run, *(run[i : i + 2] for i in range(len(run) - 1))]
    return found


def terms(text: str) -> list[str]:
    """Stemmed words, without stop words."""
    return [stem(word) for word in words(text) if word not in STOP_WORDS]


def identifiers(text: str) -> Iterator[re.Match[str]]:
    return _IDENTIFIER.finditer(text) if _JOINED.search(text) else iter(())


def literals(text: str) -> list[str]:
    """What `words` takes apart or leaves out, though it is meant to the letter."""
    found = [re.sub(r"^v(?=\d)", "", match[0].casefold()) for match in identifiers(text)]
    if text.isascii():
        return found
    return found + [char for char in text if unicodedata.category(char) == "So"]  # emoji


def keywords(text: str) -> list[str]:
    """What the keyword index holds of a text."""
    return terms(text) + literals(text)


def keyword_id(keyword: str) -> int:
    """A hash of 36 bits. Among 100,000 keywords, two share one in about every 14th memory."""
    return int.from_bytes(blake2b(keyword.encode(), digest_size=5).digest()) >> 4


def keyword_ids(text: str) -> list[int]:
    return list(map(keyword_id, keywords(text)))


def stem(word: str) -> str:
    # A stemmer is not thread-safe. Its cache is off, as it would keep forgotten words.
    if not hasattr(_local, "stemmer"):
        _local.stemmer = Stemmer.Stemmer("english", 0)
    return _local.stemmer.stemWord(word)


def one_line(text: str) -> str:
    return " ".join(text.split())


def blank(text: str, ranges: Iterable[Range]) -> str:
    """Overwrite the ranges with line breaks: offsets still hold, and no sentence spans the gap."""
    return replaced(text, ranges, lambda cut: "\n" * len(cut))


def merged(given: Iterable[Range]) -> tuple[Range, ...]:
    """In order, with those that overlap made one."""
    ranges: list[Range] = []
    for start, end in sorted(set(given)):
        if ranges and start < ranges[-1][1]:
            start, end = ranges[-1][0], max(end, ranges.pop()[1])
        ranges.append((start, end))
    return tuple(ranges)


def replaced(text: str, ranges: Iterable[Range], stand_in: Callable[[str], str]) -> str:
    """The ranges are in order, and don't overlap."""
    parts: list[str] = []
    reached = 0
    for start, end in ranges:
        parts += text[reached:start], stand_in(text[start:end])
        reached = end
    return "".join([*parts, text[reached:]])


def defused(text: str) -> str:
    """Part the strings that chat templates and reasoning models give a meaning of their own."""
    return _CONTROL.sub(r"\1 ", text)
