"""Cutting messages into passages, and giving those and statements their vectors."""

from collections.abc import Sequence

import numpy as np

from xmem.models.embedder import Embedder, unit_vectors
from xmem.nodes import Message, Passage, Semantic, Span
from xmem.text import Range, one_line, passages
from xmem.tree.scale import measure_scale
from xmem.tree.tree import Tree


def embed(
    tree: Tree, embedder: Embedder, messages: Sequence[Message], statements: Sequence[Semantic]
) -> None:
    """Index the messages, which are in the log, and add the statements to the tree."""
    cut = [
        Passage(tree.last_keys.new(Passage), Span(message.key, start, end))
        for message in messages
        for start, end in _passages(tree, message)
    ]
    add_with_vectors(tree, embedder, cut, statements)


def _passages(tree: Tree, message: Message) -> list[Range]:
    """None holds both content and tool calls, as only the content is what was said."""
    at = len(message.content)
    of_calls = passages(tree.log.text(message.key)[at:])
    return [*passages(message.content), *((at + start, at + end) for start, end in of_calls)]


def add_with_vectors(
    tree: Tree, embedder: Embedder, cut: Sequence[Passage], statements: Sequence[Semantic]
) -> None:
    if cut:
        calibrate(tree, embedder)
    log = tree.log
    texts = [passage_text(log.messages[p.span.message].speaker, log.quote(p.span)) for p in cut]
    texts += [statement.text for statement in statements]
    # A message that is one clause has the text of its statement.
    rows = {text: row for row, text in enumerate(dict.fromkeys(texts))}
    vectors = unit_vectors(embedder, list(rows), "passage", np.float16)
    vectors = vectors[[rows[text] for text in texts]]
    log.add_passages(cut, vectors[: len(cut)])
    tree.semantics.add(statements, vectors[len(cut) :])


def calibrate(tree: Tree, embedder: Embedder) -> None:
    """Measure the embedder's scale of similarity, in a tree that has no passages or no centre."""
    if not (tree.log.passages and tree.scale.centre):
        tree.topics.scale = measure_scale(embedder)


def passage_text(speaker: str, said: str) -> str:
    """What is embedded for a passage."""
    return f"{speaker}: {one_line(said)}"
