"""The key phrase of some facts: the noun phrase whose words are the most shared and the rarest.

weight(word) = rarity(word) * sum over the facts that have it of how plainly each names it
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from xmem.english.phrases import NounPhrase, is_name, noun_phrases, tokens
from xmem.english.wording import is_foreign, substance
from xmem.text import UNSPACED, terms

_READ_CHARS = 500  # of a fact
_WORDS = 3
_WORD_CHARS = 30
_RAREST = 1e-5  # past this frequency a word is no better a heading
_COMMONEST = 3e-3
_ASIDE = 0.3
_NAME = 0.75  # the kind of thing is a better heading than its name
_WORD_COST = 0.25
_SECOND = 0.75  # of the best phrase's score
_SENTENCE_END = re.compile(r"(?<=[.!?]) ")
_BRACKETED = re.compile(r"\[([^\[\]]*)\]")
# Kana between words are mostly particles and endings.
_RUN = re.compile(rf"(?:(?![\u3040-\u309f])[{UNSPACED}]){{2,}}")
_UNSPACED = re.compile(f"[{UNSPACED}]")
_RUN_CHARS = 12


class KeyPhrase(NamedTuple):
    """A candidate for a label.

    Attributes:
        places: The texts that have its weightiest word.
        first: The first text that has all of it.
        is_counted: Whether it followed a word such as "a" or "my" there.
    """

    text: str
    score: float
    terms: frozenset[str]
    places: set[int]
    first: int
    is_counted: bool = False


def label(facts: Sequence[str], speakers: Sequence[str]) -> str:
    """The key phrase, or two if the facts fall in two parts. It has no word that they lack."""
    said = [unattributed(beginning(fact, _READ_CHARS), speakers) for fact in once_each(facts)]
    if not (ranked := key_phrases(said, speakers)):
        return _opening(said[0]) or facts[0][:_WORD_CHARS]
    best = ranked[0]
    for other in ranked[1:]:
        if other.score < _SECOND * best.score:
            break
        is_apart = best.terms.isdisjoint(other.terms) and len(other.places - best.places) > 1
        if is_apart and best.text.count(" ") + other.text.count(" ") < 2:
            return f"{best.text} and {other.text}"
    return best.text


def key_phrases(texts: Sequence[str], speakers: Sequence[str]) -> list[KeyPhrase]:
    """Best first. None has a speaker's name."""
    names = {word for speaker in set(speakers) for word in speaker.split()}
    sample = " ".join(texts[:3])[:200]
    if 3 * len(_UNSPACED.findall(sample)) > len(sample):
        return _shared_runs(texts, names)
    is_english = not is_foreign(sample)
    term_of: dict[str, str] = {}
    spread: dict[str, dict[int, float]] = defaultdict(dict)
    found: dict[tuple[str, ...], tuple[list[str], int, bool]] = {}
    repeats = Counter[tuple[str, ...]]()
    for at, text in enumerate(_without_repeats(texts)):
        early = 1 + 0.5 / (1 + at)
        for term in terms(_BRACKETED.sub("", text)):  # "I paint" counts for "painting"
            spread[term][at] = _ASIDE * early
        for phrase, plainness in _mentions(text, names, is_english):
            for place, word in enumerate(phrase.words):
                if word not in term_of:
                    term_of[word] = "".join(substance(word))
                weight = plainness * early * (1 if place >= phrase.first_noun else 0.5)
                places = spread[term_of[word]]
                places[at] = max(places.get(at, 0), weight)
            for words in _parts(phrase):
                key = tuple(term_of[word] for word in words)
                if key[0] and (key[-1] or words[-1] is phrase.words[-1]):
                    found.setdefault(key, (words, at, phrase.before in ("DT", "PRP$")))
                    repeats[key] += 1
    weights = {
        term: rarity(word, is_english) * sum(spread[term].values()) if term else 0
        for word, term in term_of.items()
    }

    def scored(key: tuple[str, ...]) -> KeyPhrase:
        words, first, is_counted = found[key]
        # A further word counts as far as the others are said with it.
        main = max(key, key=weights.__getitem__)
        together = min(repeats[key] / len(spread[main]), 1)
        rest = sum(weights[term] for term in key) - weights[main]
        score = (
            weights[main]
            + rest * (together - 0.25) * 0.6
            - _WORD_COST * (len(key) - 1) * (1.3 - together)
        )
        places = set(spread[main])
        return KeyPhrase(" ".join(words), score, frozenset(key), places, first, is_counted)

    return sorted(map(scored, found), key=lambda phrase: -phrase.score)


def once_each(facts: Sequence[str]) -> list[str]:
    """Without those that another fact begins with, as a clause comes with the one it leans on."""
    begun = {a for a, b in pairwise(sorted(set(facts))) if b.startswith(a)}
    return [fact for fact in dict.fromkeys(facts) if fact not in begun]


def beginning(text: str, chars: int) -> str:
    """It ends with a whole word, if the text has spaces."""
    if len(text) <= chars:
        return text
    return text[: chars + 1].rpartition(" ")[0] or text[:chars]


def unattributed(fact: str, speakers: Iterable[str]) -> str:
    for speaker in dict.fromkeys(speakers):
        fact = fact.removeprefix(f"{speaker.strip()}: ").replace(f" {speaker.strip()}: ", " ")
    return fact


def _without_repeats(texts: Sequence[str]) -> Iterator[str]:
    """A sentence counts once, though each clause that leans on it has it too."""
    seen: set[str] = set()
    for text in texts:
        said = _SENTENCE_END.split(text)
        yield " ".join(each for each in said if each not in seen)
        seen.update(said)


def _mentions(text: str, names: set[str], is_english: bool) -> Iterator[tuple[NounPhrase, float]]:
    """Each phrase, with how plainly it names a topic."""
    for at, part in enumerate(_BRACKETED.split(text)):
        for phrase in noun_phrases(part) if is_english else _long_words(part):
            words = phrase.words
            is_address = len(words) == 1 and words[0].istitle() and phrase.before in (".", "UH")
            if is_address and phrase.after in ",.!?":
                continue
            if any(len(word) > _WORD_CHARS or _is_speaker(word, names) for word in words):
                continue
            # In "a photo of a kiln" the topic comes later.
            plainness = (_ASIDE if at % 2 else 1) * (_ASIDE if phrase.after == "of" else 1)
            yield phrase, plainness * (1.3 if phrase.before == "PRP$" else 1)


def _is_speaker(word: str, names: set[str]) -> bool:
    """Also a short form of one. A speaker called "User" leaves "user" a word."""
    if word[0].isupper():
        return any(name.startswith(word) for name in names)
    return word.title() in names and is_name(word)


def _parts(phrase: NounPhrase) -> Iterator[list[str]]:
    """Those that end in a noun, and not in the middle of a name. The longest come first."""
    words = phrase.words
    for end in range(len(words), phrase.first_noun, -1):
        if end == len(words) or not (words[end - 1].istitle() and words[end].istitle()):
            for start in range(max(end - _WORDS, 0), end):
                yield words[start:end]


def rarity(word: str, is_english: bool = True) -> float:
    """About 0 for a word that any text has, and 2.5 for one that names a subject."""
    if not is_english:  # in any language, longer words are rarer
        return min(len(word), 10) / 5 + word.istitle()
    from wordfreq import get_frequency_dict  # slow to import, and reads don't need it

    # Its other lookups keep the words that they were asked for.
    frequencies, word = get_frequency_dict("en", "small"), word.lower()
    frequency = max(frequencies.get(word, 0), frequencies.get(word.removesuffix("s"), 0), _RAREST)
    return max(math.log10(_COMMONEST / frequency), 0.1) * (_NAME if is_name(word) else 1)


def _long_words(text: str) -> Iterator[NounPhrase]:
    """For a language whose grammar is unknown. A sentence's capital marks no name."""
    for before, word in pairwise([".", *tokens(text)]):
        if len(word) > 3 and word[0].isalpha():
            yield NounPhrase([word.lower() if before in ".!?" else word], 0, "", "")


def _shared_runs(texts: Sequence[str], names: set[str]) -> list[KeyPhrase]:
    """In a script without spaces, the longest run that the most texts share, or else the first."""
    places: dict[str, set[int]] = defaultdict(set)
    runs: list[str] = []
    for at, text in enumerate(texts):
        for name in sorted(names):
            text = text.replace(name, " ")
        for run in _RUN.findall(text[:100]):
            runs.append(run)
            for start in range(len(run) - 1):
                for end in range(start + 2, min(start + _RUN_CHARS, len(run)) + 1):
                    places[run[start:end]].add(at)
    if not runs:
        return []
    best = max(places, key=lambda run: (len(places[run]), len(run)))
    return [KeyPhrase(best, len(best), frozenset([best]), places[best], min(places[best]))]


def _opening(text: str) -> str:
    """The first words, for facts that name no thing."""
    words = [word[:_WORD_CHARS] for word in text.split()[:4]]
    while len(words) > 2 and not substance(words[-1]):
        words.pop()
    return " ".join(words).rstrip(".,;:!")
