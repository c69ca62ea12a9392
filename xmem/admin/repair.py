"""Deriving a tree again: from its messages and marks, from damaged rows, or for a new embedder."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from xmem.admin import invariants
from xmem.admin.check import primary_damage
from xmem.curation.clauses import STATEMENTS
from xmem.hierarchy import episodes
from xmem.hierarchy.builder import Fact
from xmem.hierarchy.embedding import add_with_vectors, calibrate, embed
from xmem.hierarchy.parts import WriteParts
from xmem.hierarchy.pipeline import derive
from xmem.hierarchy.semantics import as_fact, as_semantic, exchange, extract, with_labels
from xmem.models.embedder import Embedder
from xmem.nodes import (
    KEY_BITS,
    NO_MARKS,
    Branch,
    Category,
    Episode,
    Message,
    Policy,
    Semantic,
    Theme,
    Tombstone,
)
from xmem.results import Fault
from xmem.storage.rows import Change
from xmem.storage.salvage import Remains
from xmem.storage.store import Store
from xmem.tree import categories
from xmem.tree.scale import measure_scale
from xmem.tree.tree import Tree, as_records


def rebuild(tree: Tree, parts: WriteParts, former: Iterable[Theme] = ()) -> None:
    """Semantics keep their ids, and so do episodes that begin as before, and themes that hold the
    same. Episodes that an LLM has read keep their cuts and their text.

    `former` are themes that are not in the tree, as they may be damaged.
    """
    if not (tree.log.messages or tree.categories):
        return
    tree.topics.scale = measure_scale(parts.embedder)
    categories.embed(tree, parts.embedder, list(tree.categories.values()))
    themes = {frozenset(each.semantics): each.key for each in (*former, *tree.themes.values())}
    tree.themes.remove_all()

    unread = [episode for episode in tree.log.episodes.values() if episode.reading is None]
    plain = [tree.log.messages[key] for key in sorted(k for each in unread for k in each.messages)]
    # What is remembered is worded again too. An LLM's facts stay, if they are the speaker's own.
    again = {message.key for message in plain}
    again.update(key for key, message in tree.log.messages.items() if message.kind)
    rows = extract(tree, parts, [tree.log.messages[key] for key in sorted(again)])
    kept = list(tree.semantics.values())
    for row, fact in zip(kept, _labelled(tree, parts, kept), strict=True):
        tree.remove_semantic(row.key)
        if fact.label == row.label or fact.label in STATEMENTS or row.marks.are_deliberate:
            rows.append(as_semantic(tree, fact, row.key, row.marks))
    for key in tree.log.messages:
        tree.log.remove_passages(key)
    embed(
        tree,
        parts.embedder,
        list(tree.log.messages.values()),
        sorted(rows, key=lambda row: row.key),
    )

    for episode in unread:
        tree.log.put_episode(replace(episode, messages=()))
    opened = {episode.messages[0]: episode.key for episode in unread if episode.key > 0}
    for message in plain:
        episodes.place(tree, message, parts.settings.episodes, opened.get(message.key))
    derive(tree, parts)
    for theme in list(tree.themes.values()):
        if same := themes.get(frozenset(theme.semantics)):
            tree.themes.put(replace(theme, semantics=()))
            tree.themes.put(replace(theme, key=same))
    tree.changes.note("rebuild", len(tree.log.messages))


def _labelled(tree: Tree, parts: WriteParts, rows: list[Semantic]) -> list[Fact]:
    """Facts of format 1 have no label yet."""
    said = [row for row in rows if not tree.log.messages[row.span.message].kind]
    exchanges = [
        exchange(tree, tree.log.messages[row.span.message], parts.settings.episodes) for row in said
    ]
    found = with_labels(parts, exchanges, [[as_fact(row)] for row in said])
    facts = {row.key: fact for row, (fact,) in zip(said, found, strict=True)}
    return [facts.get(row.key, as_fact(row)) for row in rows]


def reembedded(tree: Tree, embedder: Embedder) -> Change:
    """The change that gives a tree's nodes another embedder's vectors."""
    fresh = Tree(tree.take_change().state)
    calibrate(fresh, embedder)
    fresh.apply(as_records({Message: tree.log.messages}, Message))
    add_with_vectors(fresh, embedder, [*tree.log.passages.values()], [*tree.semantics.values()])
    categories.embed(fresh, embedder, list(tree.categories.values()))
    fresh.changes.note("reembed")
    return fresh.take_change()


def salvage(store: Store, parts: WriteParts) -> list[Fault]:
    """Rebuild each space whose primary data is whole, and return what was lost on the way."""
    losses = []
    for address in store.addresses():
        with store.locks.claim(address):
            remains = store.salvage(address)
            if remains and not primary_damage(remains):
                change, lost = _salvaged(parts, remains)
                store.replace_derived(address, remains.version, change)
                losses += [Fault(address, cause, False) for cause in lost]
    store.scrub()
    return losses


def _salvaged(parts: WriteParts, remains: Remains) -> tuple[Change, list[str]]:
    """All the derived rows, and the marks that were lost. The primary data must be whole."""
    tree = Tree(remains.state)
    for kind, rows in remains.rows.items():
        # A key near the end of the range is damage, and would leave none to give out.
        keys = [key for key in rows if isinstance(key, int) and not key >> KEY_BITS]
        name = (Message if kind is Tombstone else kind).__name__
        tree.last_keys |= Counter({name: max(keys, default=0)})
    primary = Message, Tombstone, Policy, Branch
    tree.apply(as_records({kind: remains.nodes(kind) for kind in primary}, *primary))
    tree.changes.clear()
    for key, cells in remains.rows[Category].items():
        tree.put(Category(key, cells["name"], cells["description"]))

    facts = {row.key: row for row in _semantics(tree, remains)}
    for episode in _episodes(tree, remains, facts):
        tree.log.put_episode(episode)
    # These vectors are never compared: a rebuild takes out every semantic before it embeds.
    tree.semantics.add(list(facts.values()), np.zeros((len(facts), 1), np.float32))
    themes = (t for key, t in remains.nodes(Theme).items() if 0 < key <= tree.last_keys["Theme"])
    rebuild(tree, parts, list(themes))
    lost = [
        f"semantic {key!r}: its pin, weight and other marks, if it had any, are lost"
        for key, cells in remains.rows.get(Semantic, {}).items()
        if "marks" not in cells or (key not in facts and cells["marks"] != NO_MARKS)
    ]
    change = tree.take_change()
    change.erases = True  # a row that cited nothing may have held forgotten text
    return change, lost


def _semantics(tree: Tree, remains: Remains) -> Iterator[Semantic]:
    """Each that still cites words, as the bearer of its id and its marks."""
    for key, cells in remains.rows.get(Semantic, {}).items():
        if not ("key" in cells and 0 < key <= tree.last_keys["Semantic"] and "span" in cells):
            continue
        if not invariants.are_words([span := cells["span"]], tree.log.messages):
            continue
        marks = cells.get("marks", NO_MARKS)
        if marks.category and marks.category not in tree.categories:
            marks = replace(marks, category=None)
        bare = Semantic(key, "", span, None, tree.log.messages[span.message].time, marks=marks)
        if {"text", "question", "also"} <= cells.keys():
            whole = replace(
                bare,
                text=cells["text"],
                question=cells["question"],
                also=cells["also"],
                label=cells.get("label"),
            )
            yield whole if invariants.are_words(whole.spans, tree.log.messages) else bare
        else:
            yield bare


def _episodes(tree: Tree, remains: Remains, facts: dict[int, Semantic]) -> Iterator[Episode]:
    """What an LLM wrote stays if it is whole. All else is cut again, and only lends its id."""
    stored = remains.nodes(Episode)
    unsound = invariants.of_episodes({Message: tree.log.messages, Episode: stored})
    broken = {node.key for node, _ in unsound if isinstance(node, Episode)}
    doubtful = {row.span.message for row in facts.values() if not row.text}
    doubtful.update(key for key, message in tree.log.messages.items() if message.kind)
    factless: set[int] = set()
    if len(facts) < len(remains.rows.get(Semantic, ())) or not facts:
        # Facts are gone, and any episode without one may be where they stood.
        stating = {row.span.message for row in facts.values()}
        factless = {key for key, each in stored.items() if stating.isdisjoint(each.messages)}
    waiting = set(tree.log.messages)
    for key, episode in stored.items():
        if key in broken or not 0 < key <= tree.last_keys["Episode"]:
            continue
        waiting.difference_update(episode.messages)
        is_sure = doubtful.isdisjoint(episode.messages) and key not in factless
        yield episode if is_sure else replace(episode, written=False, reading=None)
    yield from (Episode(-key, (key,), -key) for key in sorted(waiting))
