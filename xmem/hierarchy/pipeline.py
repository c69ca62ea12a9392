"""Writing: how a message becomes part of a theme. docs/method.md gives each step's formula.

A statement is a fact as one message said it. Statements that say the same make one semantic.
"""

from collections.abc import Sequence

from xmem.hierarchy.consolidation import consolidate
from xmem.hierarchy.descriptions import describe
from xmem.hierarchy.embedding import embed
from xmem.hierarchy.episodes import segment
from xmem.hierarchy.linking import relate
from xmem.hierarchy.llm.builder import LLMBuilder, ReplyCache
from xmem.hierarchy.objective import Objective, score
from xmem.hierarchy.parts import WriteParts
from xmem.hierarchy.semantics import classify, extract
from xmem.hierarchy.summaries import refresh_summaries
from xmem.hierarchy.themes import attach, merges, record_growth, splits
from xmem.nodes import Message
from xmem.settings import ThemeSettings
from xmem.tree.theme_index import ThemeIndex
from xmem.tree.tree import Tree


def add(tree: Tree, parts: WriteParts, messages: Sequence[Message], replies: ReplyCache) -> None:
    """Messages -> episodes -> semantics -> themes. The caller commits.

    `replies` keeps an LLM's, so that an add which must start again doesn't pay for them twice.
    """
    before = tree.log.latest()  # a new message that is dated before this one changes the past
    if not (new := tree.log.append(messages)):
        return
    statements = extract(tree, parts, new)
    embed(tree, parts.embedder, new, statements)
    segment(tree, new, parts.settings.episodes)
    # An LLM cuts closed episodes again, and its facts take the place of the clauses.
    if llm := parts.builder if isinstance(parts.builder, LLMBuilder) else None:
        embed(tree, parts.embedder, [], llm.read(tree, parts, new, replies))
    derive(tree, parts, new, before)
    if llm:
        llm.name(tree, replies)
    tree.changes.note("add", len(new))


def derive(
    tree: Tree, parts: WriteParts, new: Sequence[Message] = (), before: Message | None = None
) -> None:
    """Bring the upper levels in line with the statements that came or went. Every write ends so."""
    organise(tree, parts, new, before)
    # `Memory.review` sums up old facts. Those summaries follow their facts, and join themes too.
    if refresh_summaries(tree, parts):
        organise(tree, parts)
        tree.changes.to_summarise.clear()
    describe(tree, parts.builder)  # episodes' summaries and themes' labels


def organise(
    tree: Tree, parts: WriteParts, new: Sequence[Message] = (), before: Message | None = None
) -> None:
    """Statements -> semantics -> themes."""
    themes, settings = tree.themes, parts.settings
    statements = classify(tree, settings.curation)  # the new ones, with kinds and categories
    relations = relate(tree, statements, parts.judge, settings.curation)
    themes.topics.prepare(statements)  # the vectors that themes are made of
    # Message by message, so that a bulk add builds the tree that single adds would.
    for current, retired in consolidate(tree, relations, new, before):
        for semantic in retired:
            themes.detach(semantic)
        for semantic in current:
            attach(themes, semantic, relations.near.get(semantic, ()), settings.themes)
            balance(themes, parts.objective, settings.themes)
            record_growth(themes)  # for the plot of the objective as the memory grows
        balance(themes, parts.objective, settings.themes)


def balance(themes: ThemeIndex, objective: Objective, settings: ThemeSettings) -> None:
    """The size bounds say that a split or a merge is due, and the objective says which."""
    while moves := splits(themes, settings) or merges(themes, settings):
        themes.apply(max(moves, key=lambda move: score(objective, themes.after(move))))
