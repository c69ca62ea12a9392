"""The summaries that a review makes. One only quotes its details, and so follows them."""

import uuid
from collections.abc import Iterable, Sequence

from xmem.english.wording import is_conclusion
from xmem.hierarchy.descriptions import by_centrality
from xmem.hierarchy.parts import WriteParts
from xmem.hierarchy.semantics import state
from xmem.nodes import NO_MARKS, Message
from xmem.tree.tree import Tree

_QUOTED = 5


def summarise(
    tree: Tree, parts: WriteParts, facts: Sequence[int], key: int | None = None
) -> int | None:
    """Add a summary of semantics, unless none of them holds any more. `derive` must follow."""
    if not (text := _text(tree, facts)):
        return None
    last = max(map(tree.semantics.last_wording, facts), key=lambda row: row.order)
    message = Message(0, uuid.uuid4().hex, text, last.valid_from, "system", kind="summary")
    marks = tree.semantics[key].marks if key else NO_MARKS
    if key:
        _withdraw(tree, key)
    key = state(tree, parts, message, key, marks)
    for each in facts:
        tree.semantics.mark(each, summary=key)
    return key


def refresh_summaries(tree: Tree, parts: WriteParts) -> bool:
    """Rewrite or withdraw those whose details have changed. Returns whether there may be any."""
    for key in (due := sorted(tree.changes.to_summarise)):
        if key in tree.semantics and tree.semantics[key].kind == "summary":
            facts = tree.semantics.details_of(key)
            is_same = _text(tree, facts) == tree.semantics[key].text
            if not (is_same or summarise(tree, parts, facts, key)):
                _withdraw(tree, key)
    return bool(due)


def _withdraw(tree: Tree, summary: int) -> None:
    message = tree.semantics[summary].span.message
    tree.remove_semantic(summary)
    tree.themes.unname({message})
    tree.log.remove_message(message)


def _text(tree: Tree, facts: Iterable[int]) -> str:
    """Conclusions and the most central facts, in the order said. Empty if none holds any more."""
    held = [key for key in facts if not tree.semantics.end(key)]
    ranked = sorted(
        by_centrality(tree, held),
        key=lambda key: not is_conclusion(tree.log.quote(tree.semantics[key].span)),
    )
    quoted = sorted((tree.semantics[key] for key in ranked[:_QUOTED]), key=lambda row: row.order)
    return " ".join(["Summary:", *(row.text for row in quoted)]) if quoted else ""
