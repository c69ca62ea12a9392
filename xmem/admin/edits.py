"""Remembering, correcting, forgetting and marking, each with its row in the audit trail."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple

from xmem.errors import InputError
from xmem.hierarchy import forgetting
from xmem.hierarchy.corrections import declared_ended
from xmem.hierarchy.mentions import mentions
from xmem.hierarchy.parts import WriteParts
from xmem.hierarchy.pipeline import derive
from xmem.hierarchy.semantics import state
from xmem.inputs import MAX_QUERY_CHARS, parse_messages
from xmem.nodes import Episode, Kind, Link, Marks, Message, Semantic, Theme
from xmem.results import Mention
from xmem.tree import categories, items
from xmem.tree.tree import Tree

Change = Callable[[Tree, int], dict[str, Any]]
"""Gives the marks to set on a semantic, and changes nothing itself."""
Finder = Callable[[Tree, str], list[int]]


def stated(text: str, kind: Kind, session: str | None, **fields: Any) -> Message:
    if not isinstance(text, str) or not text.strip() or len(text) > MAX_QUERY_CHARS:
        raise InputError(f"A semantic must be text, of 1 to {MAX_QUERY_CHARS:,} characters.")
    (message,) = parse_messages({"content": text.strip(), **fields}, session)
    return replace(message, kind=kind)


def remember(
    tree: Tree,
    parts: WriteParts,
    message: Message,
    category: str | None,
    weight: float | None,
    pinned: bool,
    replaces: str | None = None,
) -> str:
    replaced = () if replaces is None else tuple(one(tree, replaces))
    if replaced and message.time < tree.semantics.last_wording(replaced[0]).valid_from:
        raise InputError(f"{replaces} was said after {message.time}. Give a later time.")
    marks = Marks(
        replaces=replaced,
        weight=None if weight is None else checked_weight(weight),
        pinned=bool(pinned),
        category=None if category is None else categories.named(tree, category).key,
    )
    key = state(
        tree, parts, replace(message, name=message.name or tree.log.only_user()), None, marks
    )
    return _done(tree, parts, "remember", key)


def correct(tree: Tree, parts: WriteParts, item_id: str, text: str) -> str:
    """The new words count as said when the old ones last were, so history keeps its order."""
    (key,) = one(tree, item_id)
    last, kind = tree.semantics.last_wording(key), tree.semantics.kind(key)
    if kind == "summary":
        quoted = ", ".join(items.semantic_ids(tree.semantics.details_of(key)))
        raise InputError(f"A summary only quotes its details. Correct one of those: {quoted}.")
    said = tree.log.messages[last.span.message]
    sources = [tree.log.messages[row.span.message] for row in tree.semantics.wordings(key)]
    corrects = tuple(sorted({k for each in sources for k in (each.key, *each.corrects)}))
    message = stated(text, kind, said.session, metadata=said.metadata)
    message = replace(message, time=said.time, name=said.name, role=said.role, corrects=corrects)
    # What a user has declared holds for the new words too.
    ended = {tree.semantics.canonical(each) for each in declared_ended(tree, last)}
    marks = replace(last.marks, replaces=tuple(sorted(ended)))
    later = [each for _, each in tree.semantics.bearing_on(key)]
    forgetting.forget(tree, parts, [("semantic", key)], correction=text)
    state(tree, parts, message, key, marks)
    for row in filter(None, map(tree.semantics.get, later)):
        if key in declared_ended(tree, row):
            tree.semantics.link(row.key, Link("update", key))
            tree.changes.to_replay.add(row.key)
    return _done(tree, parts, "correct", key)


class Erased(NamedTuple):
    """Of a `forget` in one space, as in `Forgotten`. The `words` may stand in other spaces too."""

    erased: list[str]
    blanked: list[str]
    remaining: list[Mention]
    words: frozenset[str]


def forget(tree: Tree, parts: WriteParts, ids: Sequence[str], echoes: bool) -> Erased:
    nodes = [items.locate(tree, each) for each in ids]
    blanked, words = forgetting.forget(tree, parts, nodes, with_echoes=echoes)
    tree.changes.note(
        "forget", len(nodes), [f"{level}:{key}" for level, key in nodes if level != "message"]
    )
    messages, semantics, episodes, themes = (
        [
            old
            for key, old in sorted(tree.changes.former[kind].items())
            if key not in tree.nodes(kind)
        ]
        for kind in (Message, Semantic, Episode, Theme)
    )
    erased = [
        *(message.id for message in messages),
        *items.semantic_ids(row.key for row in semantics if not row.same_as),
        *(f"episode:{episode.key}" for episode in episodes),
        # Others only joined a larger one.
        *(f"theme:{t.key}" for t in themes if not any(k in tree.semantics for k in t.semantics)),
    ]
    remaining = mentions(tree, words, blanked)
    return Erased(erased, [tree.log.messages[key].id for key in blanked], remaining, words)


def mark(
    tree: Tree, parts: WriteParts, ids: Sequence[str], name: str, change: Change, find: Finder
) -> None:
    keys = sorted({key for each in ids for key in find(tree, each)})
    if not keys:
        return
    for key in keys:
        changes = change(tree, key)
        tree.semantics.mark(key, **changes)
        if "spared" in changes or "apart" in changes:
            tree.changes.to_replay.add(key)
    derive(tree, parts)
    tree.changes.note(name, len(keys), items.semantic_ids(keys))


def one(tree: Tree, item_id: str) -> list[int]:
    level, key = items.locate(tree, item_id)
    if level != "semantic":
        inside = ", ".join(items.semantic_ids(items.within(tree, item_id))) or "none"
        raise InputError(f"Name a semantic, not the {level} {item_id!r}. Its semantics: {inside}.")
    return [key]


def restorable(tree: Tree, item_id: str) -> list[int]:
    """A message stands for those of its statements that were merged into earlier ones."""
    level, key = items.locate(tree, item_id)
    rows = tree.semantics.by_message[key] if level == "message" else []
    return [each for each in rows if tree.semantics[each].same_as] or one(tree, item_id)


def used(now: datetime, tree: Tree, key: int) -> dict[str, Any]:
    marks = tree.semantics[key].marks
    last = max(now, marks.last_used or now)
    return {"uses": marks.uses + 1, "last_used": last}


def restored(now: datetime, tree: Tree, key: int) -> dict[str, Any]:
    if (row := tree.semantics[key]).same_as:
        return {"apart": tuple(sorted({*row.marks.apart, row.span.message}))}
    if tree.semantics.status(key, tree.log.now()) == "lapsed":
        raise InputError(f"semantic:{key} is a passing state that has lapsed. Pin it to keep it.")
    changes = {"archived": False, "restored": now}
    return changes | ({"spared": tree.last_keys[Message.__name__]} if row.superseded_by else {})


def categorised(name: str | None, tree: Tree, key: int) -> dict[str, Any]:
    return {"category": 0 if name is None else categories.named(tree, name).key}


def checked_weight(weight: float) -> float:
    if not isinstance(weight, int | float) or not 0 <= weight <= sys.float_info.max:
        raise InputError(f"A weight must be a number, 0 or more, not {weight!r}.")
    return float(weight)


def _done(tree: Tree, parts: WriteParts, name: str, key: int) -> str:
    derive(tree, parts)
    ids = items.semantic_ids([tree.semantics.canonical(key)])
    tree.changes.note(name, 1, ids)
    return ids[0]
