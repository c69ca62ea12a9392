"""Categories that users define, and which of them a statement or a query falls in."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from xmem.errors import NotFoundError
from xmem.models.embedder import Embedder, unit_vectors
from xmem.nodes import Category
from xmem.settings import CurationSettings
from xmem.tree.scale import SAMPLES
from xmem.tree.table import Column
from xmem.tree.tree import Tree

CATEGORY = Column(
    ("category", "marks"),
    lambda own, marks: (own if marks.category is None else marks.category) or 0,
)
_ANYTHING = "Other: things, people, events and everyday matters"


def named(tree: Tree, name: str) -> Category:
    for category in tree.categories.values():
        if category.name == name:
            return category
    known = ", ".join(each.name for each in tree.categories.values()) or "none"
    raise NotFoundError(f"No category is named {name!r}. This memory has: {known}.")


def category_of(tree: Tree, key: int) -> str | None:
    """Give a semantic's canonical wording."""
    chosen = CATEGORY.value(tree.semantics[key])
    return tree.categories[chosen].name if chosen else None


def embed(tree: Tree, embedder: Embedder, categories: Sequence[Category]) -> None:
    """Put categories in the tree, with their vectors."""
    if not categories:
        return
    texts = [f"{each.name}: {each.description}" for each in categories]
    vectors = unit_vectors(embedder, [*texts, _ANYTHING], "query")
    # What sets a category apart from the generic one serves statements and queries alike.
    vectors = (vectors[:-1] - vectors[-1]).astype(np.float16).astype(np.float32)
    # Some descriptions lie near every statement, and would take them all.
    baselines = (vectors @ unit_vectors(embedder, SAMPLES, "passage").T).mean(axis=1)
    for category, baseline in zip(categories, baselines, strict=True):
        tree.put(replace(category, baseline=round(float(baseline), 4)))
    tree.category_vectors.put([each.key for each in categories], vectors)


def nearest(tree: Tree, vectors: np.ndarray, settings: CurationSettings) -> list[int | None]:
    """The category of each statement's or query's vector, or None."""
    if not tree.categories or not len(vectors):
        return [None] * len(vectors)
    keys = tree.category_vectors.keys.tolist()
    baselines = np.array([tree.categories[key].baseline for key in keys])
    above = vectors @ tree.category_vectors.vectors(keys).T - baselines
    least = settings.category * (tree.scale.related - tree.scale.unrelated)
    return [keys[row.argmax()] if row.max() >= least else None for row in above]


def classify(tree: Tree, keys: Sequence[int], settings: CurationSettings) -> None:
    found: list[int | None] = [None] * len(keys)
    if tree.categories:  # else a large add would copy all its vectors for nothing
        found = nearest(tree, tree.semantics.vectors.vectors(keys), settings)
    for key, category in zip(keys, found, strict=True):
        if tree.semantics[key].category != category:
            tree.semantics.put(replace(tree.semantics[key], category=category))


def classify_query(
    tree: Tree, embedder: Embedder, query: str, settings: CurationSettings
) -> str | None:
    if not tree.categories:
        return None
    (key,) = nearest(tree, unit_vectors(embedder, [query], "query"), settings)
    return tree.categories[key].name if key else None
