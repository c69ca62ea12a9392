"""Which messages are only small talk. They may be deleted, so any doubt says no."""

import re
from collections.abc import Sequence

from xmem.english.wording import is_yes_or_no, substance
from xmem.models.classifier import Classifier, Utterance
from xmem.text import last_question, literals, terms
from xmem.tree.tree import Tree

_MOST_CHARS = 160
# Digits, other scripts, code and links all fail this.
_PLAIN = re.compile(r"[A-Za-z\s,.!?'’…:;()–—\-\u2600-\u27bf\ufe0f\U0001f300-\U0001faff]+")
_SURE = 0.95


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


def pleasantries(tree: Tree, keys: Sequence[int], classifier: Classifier) -> list[int]:
    """The messages that the classifier, too, is sure are small talk.

    To have no substance is not enough for a deletion, as the commonest words can say the most.
    """
    idle = [key for key in keys if is_small_talk(tree, key) and not literals(_said(tree, key))]
    found = classifier([Utterance(_said(tree, key)) for key in idle]) if idle else []
    return [
        key
        for key, clauses in zip(idle, found, strict=True)
        if all(clause.chance("small_talk") > _SURE for clause in clauses)
    ]


def _said(tree: Tree, key: int) -> str:
    return tree.log.messages[key].content


def _is_idle(tree: Tree, key: int) -> bool:
    log, message = tree.log, tree.log.messages[key]
    holds_more = message.tool_calls or message.kind or message.metadata or not message.extract
    if holds_more or tree.semantics.by_message[key] or message.role not in ("user", "assistant"):
        return False
    if len(message.content) > _MOST_CHARS or not _PLAIN.fullmatch(message.content):
        return False
    beside = filter(None, (key, log.before.get(key), log.after.get(key)))
    names = " ".join(log.messages[each].name or "" for each in beside)
    return not substance(message.content, frozenset(terms(names)))
