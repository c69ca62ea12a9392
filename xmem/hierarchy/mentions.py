"""The distinctive words of a text, and where in a space they stand."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence, Set
from functools import cache, reduce
from itertools import chain, islice
from typing import Any

import numpy as np
from pydantic_core import to_json

from xmem.calls import parsed
from xmem.english.wording import is_english
from xmem.nodes import Message
from xmem.results import Mention
from xmem.text import UNSPACED, stem, terms
from xmem.tree.message_log import ROLE
from xmem.tree.table import SPAN, Column
from xmem.tree.tree import Tree

# So many of a language's most frequent words tell nothing by themselves.
_COMMON_IN_ENGLISH = 1000
_COMMON_ELSEWHERE = 300
_CODE_CHARS = 6
# A phone number's first digits vary with where it is dialled from.
_PHONE_DIGITS = 9
_PART = rf"[^\W_{UNSPACED}]+"
# With the marks that group it, as in 7741-KESTREL, ana@example.org or (415) 555 0132.
_GROUPED = re.compile(rf"{_PART}(?:(?:[-._@+]|(?<=\d)\)? \(?(?=\d)){_PART})*|[{UNSPACED}]+")
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:T\d\d)?|\d\d?\.\d\d?\.\d{4}")
_NAME = re.compile(r"(?<=[\w,] )[A-Z]\w+")
_ESCAPE = re.compile(r"\\[nrt]")
_MARKS = dict.fromkeys(code for code in range(128) if not chr(code).isalnum())
_FEW = 100
_FREQUENT = 100
_BATCH = 64
_CHARS = Column(("content",), len)


def distinctive(text: str) -> set[str]:
    """Its numbers, names and rare terms, or else its rarest term. Three other terms in a row count
    too, as a phrase.
    """
    ranks, said, whole = _ranks(), terms(text), units(text)
    common = ranks.keys() if is_english(text) else ranks.keys() | _common_elsewhere()
    rare = {t for t in (*said, *whole) if t not in common and len(t) > (2 if t.isascii() else 1)}
    found = rare | codes(text) | set(terms(" ".join(_NAME.findall(text))))
    found = found or set(sorted(said, key=lambda term: ranks.get(term, 0))[-1:])
    return found | {each for each in phrases(whole) if found.isdisjoint(each.split())}


def codes(text: str) -> set[str]:
    """Its long numbers, keys, addresses and rare words in capitals, which don't recur by chance."""
    found, has_case = set(), not text.isupper()
    for code, start, end in grouped(text):
        if len(code) >= _CODE_CHARS and not _DATE.fullmatch(written := text[start:end]):
            is_shouted = has_case and written.isupper() and stem(code) not in _ranks()
            if is_shouted or _is_number_or_address(written):
                found.add(code)
    return found


def units(text: str) -> list[str]:
    """Its terms, but with a number or an address as one, however many parts that has."""
    text, found, at = unescaped(text), [], 0
    for code, start, end in grouped(text):
        if _is_number_or_address(text[start:end]):
            found += [*terms(text[at:start]), code]
            at = end
    return found + terms(text[at:])


def phrases(said: Sequence[str]) -> Iterator[str]:
    return map(" ".join, zip(said, said[1:], said[2:], strict=False))


def grouped(text: str) -> Iterator[tuple[str, int, int]]:
    """Each word or group and its range. It has no marks, so another grouping gives the same."""
    for match in _GROUPED.finditer(unescaped(text)):
        code = match[0].casefold().translate(_MARKS)
        yield code[-_PHONE_DIGITS:] if code.isdigit() else code, *match.span()


def found_in(value: Any, words: Set[str]) -> set[str]:
    """Those of the distinctive words that stand in a text, or in any JSON value."""
    found: set[str] = set()
    for text in map(unescaped, strings(value)):
        if len(found) == len(words):
            break
        said = set(terms(text))
        found.update(filter(words.__contains__, said))
        # Codes and phrases take far longer to pick out, and are seldom there.
        bare, is_many = text.casefold().translate(_MARKS), len(words) > _FEW
        others = () if is_many else (word.split() for word in words if word not in found)
        lengths = {len(each) for each in others if all(p in said or p in bare for p in each)}
        if is_many or 1 in lengths:
            found.update(filter(words.__contains__, (code for code, *_ in grouped(text))))
        if is_many or lengths - {1}:
            found.update(filter(words.__contains__, phrases(units(text))))
    return found


def unescaped(text: str) -> str:
    """A tool's result may be JSON, in which \\n would become part of the next word."""
    return _ESCAPE.sub("  ", text)


def arguments(message: Message) -> list[Any]:
    """What its tool calls hold, less the names of OpenAI's shape."""
    bodies = (call.get("function") or call for call in message.tool_calls)
    return [body.get("arguments", body) if isinstance(body, dict) else body for body in bodies]


def strings(value: Any) -> Iterator[str]:
    """The keys, texts and numbers in a JSON value."""
    waiting = [value]
    while waiting:
        match each := waiting.pop():
            case dict():
                waiting += [*each, *each.values()]
            case list() | tuple():
                waiting += each
            case str() if (inner := parsed(each)) is not None:
                waiting.append(inner)
            case str() | int() | float() if not isinstance(each, bool):
                yield str(each)


def frequent(tree: Tree, words: Set[str]) -> set[str]:
    """Those that so many passages have that they are this memory's own vocabulary."""
    often = (word for word in words if tree.log.keywords.count(word) > _FREQUENT)
    return {word for word in often if len(_in_content(tree, word)) > _FREQUENT}


def holders(tree: Tree, words: Set[str], always: Set[str] = frozenset()) -> set[int]:
    """The messages that may hold any of the words.

    A `frequent` word in the text doesn't count, unless it is among those that `always` do.
    """
    rare = words - frequent(tree, words - always)
    found = set().union(*(_in_text(tree, word) for word in rare))
    # A stem may end otherwise than its word.
    starts = [[part[: max(len(part) - 1, 3)] for part in word.split()] for word in words]

    def may_hold(keys: Sequence[int]) -> bool:
        held = [(field(key, "metadata"), field(key, "tool_calls")) for key in keys]
        data = to_json([held, [field(key, "content") for key in keys if key in results]]).decode()
        has = data.casefold().translate(_MARKS).__contains__
        return len(starts) > _FEW or "\\u" in data or any(all(map(has, each)) for each in starts)

    if not words:
        return found
    messages, field = tree.log.messages, tree.log.messages.field
    results = set(np.flatnonzero(messages.array(ROLE) == hash("tool")).tolist())
    with_data = sorted(results.union(*map(messages.having, ("metadata", "tool_calls"))))
    batches = (with_data[at : at + _BATCH] for at in range(0, len(with_data), _BATCH))
    return found | {key for batch in filter(may_hold, batches) for key in batch if may_hold([key])}


def mentions(tree: Tree, words: Set[str], suspects: Collection[int] = ()) -> list[Mention]:
    """Where the words stand, the most of them first. The `suspects` are looked at in any case."""
    messages, read = tree.log.messages, {*holders(tree, words), *suspects}
    indexed = Counter(key for word in frequent(tree, words) for key in _in_text(tree, word))
    counts: dict[Mention, int] = {}
    for key in sorted(read | indexed.keys()):
        if messages.field(key, "kind") == "summary":  # it only quotes others
            continue
        if key not in read:
            counts[Mention(messages.field(key, "id"), "text")] = indexed[key]
            continue
        for field, value in _fields(message := messages[key]):
            counts[Mention(message.id, field)] = len(found_in(value, words))
    for each in tree.categories.values():
        found = found_in([each.name, each.description], words)
        counts[Mention(f"category:{each.name}", "description")] = len(found)
    return sorted(filter(counts.get, counts), key=lambda mention: -counts[mention])


def _in_text(tree: Tree, word: str) -> set[int]:
    """The messages with a passage that has the word, or each term of a phrase."""
    each = (_in_content(tree, term) for term in word.split())
    return set(tree.log.passages.array(SPAN)[reduce(np.intersect1d, each), 0].tolist())


def _in_content(tree: Tree, term: str) -> np.ndarray:
    """The passages that have it, less tool calls: an agent may pass a name to every one."""
    keys = np.array(tree.log.keywords.holders(term), int)
    messages, starts, _ = tree.log.passages.array(SPAN)[keys].T
    return keys[starts < tree.log.messages.array(_CHARS)[messages]]


def _fields(message: Message) -> Iterable[tuple[Any, Any]]:
    return {
        "text": message.content,
        "tool_calls": arguments(message),
        "metadata": message.metadata,
        "labels": [message.id, message.session, message.branch, message.parent],
    }.items()


def _is_number_or_address(written: str) -> bool:
    return not written.isalpha() and ("@" in written or any(map(str.isdigit, written)))


@cache
def _ranks() -> dict[str, int]:
    common = list(enumerate(_most_frequent(["en"], _COMMON_IN_ENGLISH)))
    return {stem(word): rank for rank, word in reversed(common)}


@cache
def _common_elsewhere() -> frozenset[str]:
    return frozenset(map(stem, _most_frequent(None, _COMMON_ELSEWHERE)))


def _most_frequent(languages: list[str] | None, count: int) -> Iterator[str]:
    import wordfreq  # slow to import, and only erasing needs it

    files = wordfreq.available_languages("small")
    for language in languages or files:  # read so, the rest of a list isn't kept in memory
        yield from islice(chain.from_iterable(wordfreq.read_cBpack(files[language])), count)
