"""Nodes as callers see them, and the ids that name them."""

from collections import defaultdict
from collections.abc import Iterable
from copy import deepcopy
from datetime import datetime
from typing import Any

from xmem.curation.importance import importance
from xmem.errors import NotFoundError
from xmem.nodes import DERIVED_ID, Episode, Level, Message, Semantic, Theme
from xmem.results import Item, Story
from xmem.text import GAP, replaced
from xmem.tree.categories import category_of
from xmem.tree.tree import Tree

_CLASSES = {"message": Message, "episode": Episode, "semantic": Semantic, "theme": Theme}


def in_order(tree: Tree, level: Level) -> list[int]:
    """Oldest first. An episode that was cut again may have a later key than those after it."""
    if level == "episode":
        return sorted(
            tree.log.episodes, key=lambda key: tree.log.episodes.field(key, "messages")[0]
        )
    return sorted(tree.nodes(_CLASSES[level]))


def locate(tree: Tree, item_id: str) -> tuple[Level, int]:
    """A wording that had an id of its own before it was merged gives its semantic."""
    if item_id in tree.log.key_of:
        return "message", tree.log.key_of[item_id]
    if match := DERIVED_ID.fullmatch(item_id):
        level: Any = match[1]
        if (key := int(match[2])) in tree.nodes(_CLASSES[level]):
            return level, tree.semantics.canonical(key) if level == "semantic" else key
    raise NotFoundError(f"No item has the id {item_id!r}.")


def item(tree: Tree, level: Level, key: int, now: datetime | None = None) -> Item:
    """An episode has the time of its first message, and a theme that of its latest."""
    now = now or tree.log.now()
    if level == "semantic":
        return _semantic(tree, tree.semantics.canonical(key), now)
    if level == "message":
        return message(tree.log.messages[key], now)
    return _episode(tree, key, now) if level == "episode" else _theme(tree, key, now)


def story(tree: Tree, level: Level, key: int) -> Story:
    own = item(tree, level, key)
    sources = [item(tree, "message", tree.log.key_of[each]) for each in own.sources]
    if level != "semantic":
        return Story(own, sources, [], [])
    line, waiting = {key: own}, [own]
    while waiting:
        links = waiting.pop().links
        for each in (*links.get("supersedes", ()), *links.get("superseded_by", ())):
            if (other := locate(tree, each)[1]) not in line:
                line[other] = item(tree, level, other)
                waiting.append(line[other])
    history = [line[each] for each in sorted(line, key=lambda k: tree.semantics[k].order)]
    return Story(own, sources, [row.text for row in tree.semantics.wordings(key)], history)


def shown(said: Message) -> str:
    """The content, with a mark where a statement was forgotten."""
    return replaced(said.content, said.erased, lambda _: GAP) if said.erased else said.content


def semantic_ids(keys: Iterable[int]) -> tuple[str, ...]:
    return tuple(f"semantic:{key}" for key in keys)


def message(said: Message, now: datetime) -> Item:
    return Item(
        said.id,
        "message",
        shown(said),
        said.time,
        (said.id,),
        speaker=said.speaker,
        session=said.session,
        metadata=deepcopy(said.metadata) if said.metadata else {},
        age_days=days_since(said.time, now),
        kind=said.kind,
        role=said.role,
        branch=said.branch,
        tool_calls=said.tool_calls and deepcopy(said.tool_calls),
        tool_call_id=said.tool_call_id,
        is_correction=bool(said.corrects),
    )


def _episode(tree: Tree, key: int, now: datetime) -> Item:
    episode = tree.log.episodes[key]
    first, ids = tree.log.messages[episode.messages[0]], _ids(tree, episode.messages)
    facts = (
        tree.semantics[k] for each in episode.messages for k in tree.semantics.by_message[each]
    )
    # An LLM's summary can't be rewritten without it.
    is_outdated = episode.written and any(fact.superseded_by for fact in facts)
    text = f"Partly outdated: {episode.summary}" if is_outdated else episode.summary
    age = days_since(tree.log.messages[episode.messages[-1]].time, now)
    return Item(
        f"episode:{key}", "episode", text, first.time, ids, ids, session=first.session, age_days=age
    )


def _semantic(tree: Tree, key: int, now: datetime) -> Item:
    rows, kind = tree.semantics.wordings(key), tree.semantics.kind(key)
    said, marks = tree.log.messages[rows[0].span.message], rows[0].marks
    weight = 1.0 if marks.weight is None else marks.weight
    return Item(
        f"semantic:{key}",
        "semantic",
        rows[0].text,
        said.time,
        _ids(tree, (span.message for row in rows for span in row.spans)),
        semantic_ids(tree.semantics.details_of(key) if kind == "summary" else ()),
        said.speaker,
        said.session,
        age_days=days_since(rows[-1].valid_from, now),
        kind=kind,
        status=tree.semantics.status(key, now),
        valid_to=tree.semantics.end(key),
        support=len(rows),
        category=category_of(tree, key),
        weight=weight,
        pinned=marks.pinned,
        uses=marks.uses,
        last_used=marks.last_used,
        importance=importance(
            kind,
            tree.semantics.idle_days(key, now),
            repeats=len(rows) - 1 + marks.uses,
            weight=weight,
            pinned=marks.pinned,
        ),
        links={name: semantic_ids(keys) for name, keys in linked(tree, key).items()},
    )


def linked(tree: Tree, key: int) -> dict[str, list[int]]:
    """The semantics that one is linked to, by the names in `Item.links`."""
    found = defaultdict(set)
    for row in tree.semantics.wordings(key):
        for relation, earlier in row.links:
            if tree.semantics[earlier].superseded_by == row.key:
                found["supersedes"].add(earlier)
            elif relation == "exception":
                found["exception_to"].add(earlier)
            elif relation == "maybe_update":
                found["may_supersede"].add(earlier)
        for how, later in tree.semantics.bearing_on(row.key):
            if how == "exception" and row.superseded_by != later:
                found["exceptions"].add(later)
            elif how == "maybe_update" and row.superseded_by != later:
                found["maybe_superseded_by"].add(later)
    row = tree.semantics[key]
    if row.superseded_by:
        found["superseded_by"].add(row.superseded_by)
    if (summary := tree.semantics.get(row.marks.summary or 0)) and summary.kind == "summary":
        found["summary"].add(summary.key)
    own = tree.semantics.canonical(key)
    others = {
        name: {tree.semantics.canonical(k) for k in keys} - {own} for name, keys in found.items()
    }
    return {name: sorted(keys) for name, keys in sorted(others.items()) if keys}


def _theme(tree: Tree, key: int, now: datetime) -> Item:
    theme = tree.themes[key]
    facts = [row for each in theme.semantics for row in tree.semantics.wordings(each)]
    time = max(fact.valid_from for fact in facts)
    ids = _ids(tree, (span.message for fact in facts for span in fact.spans))
    children = semantic_ids(theme.semantics)
    return Item(
        f"theme:{key}", "theme", theme.label, time, ids, children, age_days=days_since(time, now)
    )


def days_since(time: datetime, now: datetime) -> float:
    return max(now.timestamp() - time.timestamp(), 0) / 86400


def _ids(tree: Tree, messages: Iterable[int]) -> tuple[str, ...]:
    return tuple(tree.log.messages[key].id for key in sorted(set(messages)))


def within(tree: Tree, item_id: str) -> list[int]:
    """The semantics in an item."""
    level, key = locate(tree, item_id)
    if level in ("semantic", "theme"):
        return list(tree.themes[key].semantics) if level == "theme" else [key]
    messages = tree.log.episodes[key].messages if level == "episode" else [key]
    return sorted(
        {tree.semantics.canonical(k) for each in messages for k in tree.semantics.by_message[each]}
    )
