"""Which messages are only small talk. They may be deleted, so any doubt says no."""

import re

from xmem.english.pleasantries import are_set_phrases
from xmem.english.wording import is_yes_or_no, substance
from xmem.text import last_question, literals, terms, words
from xmem.tree.tree import Tree

_MOST_CHARS = 160
# Digits, other scripts, code and links all fail this.
_PLAIN = re.compile(r"[A-Za-z\s,.!?'’…:;()–—\-\u2600-\u27bf\ufe0f\U0001f300-\U0001faff]+")


def is_small_talk(tree: Tree, key: int) -> bool:
    """It says nothing itself, and no turn that says something asks it or answers it."""
    if not _is_idle(tree, key):
        return False
    said, before, after = _said(tree, key), tree.log.before.get(key), tree.log.after.get(key)
    if after and last_question(said) and not _is_idle(tree, after):
        return False
    if before and not _is_idle(tree, before):
        return not (last_question(_said(tree, before)) or is_yes_or_no(said))
    return True


def is_pleasantry(tree: Tree, key: int) -> bool:
    """Whether it is made of set phrases alone.

    For a deletion neither a lack of substance nor the classifier is enough, as the commonest words
    can say the most: "Sorry, it's over."
    """
    said, names = _said(tree, key), set(words(_names_around(tree, key)))
    return not literals(said) and are_set_phrases(w for w in words(said) if w not in names)


def _names_around(tree: Tree, key: int) -> str:
    beside = filter(None, (key, tree.log.before.get(key), tree.log.after.get(key)))
    return " ".join(tree.log.messages[each].name or "" for each in beside)


def _said(tree: Tree, key: int) -> str:
    return tree.log.messages[key].content


def _is_idle(tree: Tree, key: int) -> bool:
    if tree.semantics.by_message[key]:
        return False
    message = tree.log.messages[key]
    holds_more = message.tool_calls or message.kind or message.metadata or not message.extract
    if holds_more or message.role not in ("user", "assistant"):
        return False
    if len(message.content) > _MOST_CHARS or not _PLAIN.fullmatch(message.content):
        return False
    return not substance(message.content, frozenset(terms(_names_around(tree, key))))
