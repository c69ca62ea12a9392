"""Procedures and standing preferences: what an agent is told whatever the query."""

from dataclasses import replace
from datetime import datetime

from xmem.curation.clauses import Exchange, label_at, labelled
from xmem.models.classifier import Classifier
from xmem.nodes import Label, Semantic
from xmem.results import Item
from xmem.retrieval.query import Trees, is_pool
from xmem.tree import items
from xmem.tree.message_log import folded
from xmem.tree.tree import Tree


def procedures(trees: Trees, now: datetime) -> list[Item]:
    """The widest scope first, and within it in the order stored."""
    return [
        items.item(tree, "semantic", key, now).within(prefix)
        for prefix, tree in trees.items()
        for key in _current(tree, "procedure", now)
    ]


def preferences(
    trees: Trees, now: datetime, most: int, speaker: str | None, classifier: Classifier
) -> list[list[Item]]:
    """The `speaker`'s own, each with its exceptions. The pinned come first, then by weight, rules
    before tastes, and the latest said or used."""
    found = [
        (_urgency(tree, key, now, labels == {"taste"}), prefix, key)
        for prefix, tree in trees.items()
        for key in _current(tree, "preference", now)
        if _may_instruct(tree, key, prefix, speaker) and not _is_in_doubt(tree, key, now)
        if (labels := _labels(tree, key, classifier) & {"rule", "taste"})
    ]
    groups: list[list[Item]] = []
    seen: set[tuple[str, int]] = set()
    for _, prefix, key in sorted(found):
        if len(groups) == most:
            break
        tree = trees[prefix]
        group = [
            each
            for each in _with_exceptions(tree, key)
            if (prefix, each) not in seen
            and tree.semantics.is_listed(each, now)
            and not _is_in_doubt(tree, each, now)
            and _may_instruct(tree, each, prefix, speaker)
            and _labels(tree, each, classifier) & {"rule", "taste", "fact", "change"}
        ]
        seen.update((prefix, each) for each in group)
        if group:
            groups.append([_in_own_words(tree, each, now).within(prefix) for each in group])
    return groups


def _in_own_words(tree: Tree, key: int, now: datetime) -> Item:
    """A reply keeps an assistant's question, but not another person's."""
    item, row = items.item(tree, "semantic", key, now), tree.semantics[key]
    asker = tree.log.messages[(row.question or row.span).message]
    if asker.role == "user" and asker.speaker != item.speaker and row.label != "correction":
        return replace(item, text=f"{item.speaker}: {tree.log.quote(row.span)}")
    return item


def _current(tree: Tree, kind: str, now: datetime) -> list[int]:
    semantics = {
        tree.semantics.canonical(k)
        for k in tree.semantics.directives
        if tree.semantics[k].kind == kind
    }
    return sorted(key for key in semantics if tree.semantics.is_listed(key, now))


def _with_exceptions(tree: Tree, key: int) -> list[int]:
    general = items.linked(tree, key).get("exception_to", [key])
    exceptions = (each for k in general for each in items.linked(tree, k).get("exceptions", ()))
    return list(dict.fromkeys([*general, *exceptions, key]))


def _may_instruct(tree: Tree, key: int, prefix: str, speaker: str | None) -> bool:
    """What others said, here or in a pool, instructs nobody. A turn with no name is the user's."""
    said = tree.log.messages[tree.semantics[key].span.message]
    is_own = not said.name or folded(said.name) == folded(speaker or "")
    if said.kind:
        return is_own or not speaker or is_pool(prefix)
    return is_own and said.role == "user" and not is_pool(prefix)


def _is_in_doubt(tree: Tree, key: int, now: datetime) -> bool:
    """What a later preference may have withdrawn is no order any more. It can still be recalled."""
    graph = tree.semantics
    later = items.linked(tree, key).get("maybe_superseded_by", ())
    is_kept = graph[key].marks.pinned or graph[key].marks.restored
    return not is_kept and any(
        graph.kind(k) == "preference" and graph.is_listed(k, now) for k in later
    )


def _labels(tree: Tree, key: int, classifier: Classifier) -> set[Label]:
    """Those of a semantic's wordings. What was remembered or corrected is the user's own rule."""
    return {
        "rule"
        if tree.log.messages[row.span.message].kind or row.label == "correction"
        else row.label or _label_of_old(tree, row, classifier)
        for row in tree.semantics.wordings(key)
    }


def _label_of_old(tree: Tree, row: Semantic, classifier: Classifier) -> Label:
    """Format 1 took pasted and passing commands for rules, and keeps them until it is rebuilt."""
    known, key = tree.memo.until_removal[_label_of_old], row.span.message
    if key not in known:
        (known[key],) = labelled([Exchange(tree.log.messages[key])], classifier)
    return label_at(row.span, known[key])


def _urgency(
    tree: Tree, key: int, now: datetime, is_taste: bool
) -> tuple[bool, float, bool, float]:
    marks = tree.semantics[key].marks
    weight = 1.0 if marks.weight is None else marks.weight
    return not marks.pinned, -weight, is_taste, tree.semantics.idle_days(key, now)
