"""What English wording alone tells: filler, who is spoken of, and a few kinds of sentence."""

import re

from xmem.text import STOP_WORDS, stem, terms, word_set, words

UNITS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen""".split()
_FILLER = frozenset(
    map(
        stem,
        word_set(
            """hi hey hello hiya heya yo bye goodbye cheers thanks thank thx wow whoa woah oh ooh ah
            aw aww awww haha hahaha ha lol lmao omg hmm ugh ok okay well yeah yep yup yes no nope
            nah sure congrats congratulations anyway btw totally definitely absolutely exactly
            agreed sorry good great nice cool awesome amazing wonderful fantastic lovely sweet fine
            glad happy proud sounds looks seems really pretty super much lot lots true right agree
            appreciate welcome please luck care take see talk chat catch soon later morning evening
            night day today weekend long time hear know mean think guess bet hope wait keep going go
            get got gonna gotta thing things stuff way one everything something anything nothing
            else new news bad worries problem fun funny kind words let like love doing always ever
            never even still feel make sense interesting fair enough alright indeed perfect idea ya
            u friend buddy mate man dude done say tell ask share wanna want huh bit little isn won
            ain weather lately busy"""
        ),
    )
)
_YES_OR_NO = re.compile(
    r"(?:yes|yeah|yep|yup|no|nope|nah|never|not yet)\b(?! (?:worr|prob|way))", re.I
)
_CONCLUDING = re.compile(
    r"^(?:\w+, )?(?:so|then),? (?:i|we)\b|\b(?:let'?s (?:use|pick|take)|go(?:ing)? with|decided"
    r"|settled|agreed)\b|\w it is(?: then)?\W*$",
    re.IGNORECASE,
)
_FIRST_PERSON = re.compile(r"\b(?:i|im|ive|my|me|mine|myself)\b", re.IGNORECASE)
_WE = re.compile(r"\b(?:we|our|us)\b", re.IGNORECASE)
_SECOND_PERSON = re.compile(r"\b(?:you|your|yours|u|ur|ya)\b", re.IGNORECASE)
# Frequent in the languages that share English's letters, and rare in English.
_FOREIGN = word_set(
    """ich ist nicht und der das ein eine mein meine wir habe nach jetzt wohne je suis est les des
    une pas nous mon avec dans à el los las una que yo mi soy estoy ahora en es por para muy eu não
    uma meu minha sono che di della ho mio il ik het een niet mijn naar jag och är inte jeg ikke
    nie jest się na ve bir ben saya tidak yang olen ja ei"""
)
# Left out are the short words that other languages have too.
_ENGLISH = STOP_WORDS - word_set("a in no me do d m n o r s t u w ve re")
_SPELLING = re.compile(r"th|wh|gh|(?:\w{3}ing|\w{3}ly|\w\wed|[ao]y|ke|[dknrt]s)$")


def substance(text: str, names: frozenset[str] = frozenset()) -> list[str]:
    """The terms of a text that are neither filler nor one of the `names`."""
    return [term for term in terms(text) if term not in _FILLER and term not in names]


def says_i(text: str) -> bool:
    return bool(_FIRST_PERSON.search(text))


def says_you(text: str) -> bool:
    return bool(_SECOND_PERSON.search(text))


def speaks_of_self(text: str) -> bool:
    return says_i(text) or bool(_WE.search(text))


def is_personal(text: str) -> bool:
    """Whether it speaks of the speaker or the listener."""
    return speaks_of_self(text) or says_you(text)


def is_conclusion(sentence: str) -> bool:
    return bool(_CONCLUDING.search(sentence.replace("’", "'")))


def is_yes_or_no(sentence: str) -> bool:
    return bool(_YES_OR_NO.match(sentence))


def is_english(text: str) -> bool:
    """Whether English words or endings outweigh those of other languages."""
    english, foreign = _evidence(text)
    return english >= max(foreign, 1)


def is_foreign(text: str) -> bool:
    """Terse notes show no language, and are neither this nor English."""
    english, foreign = _evidence(text)
    return foreign > english


def _evidence(text: str) -> tuple[int, int]:
    found = words(text)
    english = sum(word in _ENGLISH or bool(_SPELLING.search(word)) for word in found)
    return english, sum(word in _FOREIGN or not word.isascii() for word in found)
