"""Cutting messages into passages, and giving those and statements their vectors."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from xmem.models.embedder import Embedder, unit_vectors
from xmem.nodes import Message, Passage, Semantic, Span
from xmem.text import Range, one_line, passages
from xmem.tree.scale import measure_scale
from xmem.tree.tree import Tree

Known = Mapping[str, np.ndarray]
"""Vectors by the text that was embedded."""


def embed(
    tree: Tree,
    embedder: Embedder,
    messages: Sequence[Message],
    statements: Sequence[Semantic],
    known: Known | None = None,
) -> None:
    """Index the messages, which are in the log, and add the statements to the tree."""
    cut = [
        Passage(tree.last_keys.new(Passage), Span(message.key, start, end))
        for message in messages
        for start, end in _passages(tree, message)
    ]
    add_with_vectors(tree, embedder, cut, statements, known)


def vectors_of(tree: Tree, messages: Iterable[int]) -> Known:
    """Those of their passages. An edit leaves most of a long message's passages as they were."""
    log = tree.log
    cut = (log.passages[key] for message in messages for key in log.passages_of[message])
    return {_text(tree, each): log.vectors.stored(each.key).copy() for each in cut}


def _passages(tree: Tree, message: Message) -> list[Range]:
    """None holds both content and tool calls, as only the content is what was said."""
    at = len(message.content)
    of_calls = passages(tree.log.text(message.key)[at:])
    return [*passages(message.content), *((at + start, at + end) for start, end in of_calls)]


def add_with_vectors(
    tree: Tree,
    embedder: Embedder,
    cut: Sequence[Passage],
    statements: Sequence[Semantic],
    known: Known | None = None,
) -> None:
    if cut:
        calibrate(tree, embedder)
    texts = [*(_text(tree, each) for each in cut), *(each.text for each in statements)]
    by_text = dict(known or {})
    # A message that is one clause has the text of its statement.
    new = [text for text in dict.fromkeys(texts) if text not in by_text]
    by_text.update(zip(new, unit_vectors(embedder, new, "passage", np.float16), strict=True))
    vectors = np.array([by_text[text] for text in texts])
    tree.log.add_passages(cut, vectors[: len(cut)])
    tree.semantics.add(statements, vectors[len(cut) :])


def _text(tree: Tree, passage: Passage) -> str:
    speaker = tree.log.messages[passage.span.message].speaker
    return passage_text(speaker, tree.log.quote(passage.span))


def calibrate(tree: Tree, embedder: Embedder) -> None:
    """Measure the embedder's scale of similarity, in a tree that has no passages or no centre."""
    if not (tree.log.passages and tree.scale.centre):
        tree.topics.scale = measure_scale(embedder)


def passage_text(speaker: str, said: str) -> str:
    """What is embedded for a passage."""
    return f"{speaker}: {one_line(said)}"
