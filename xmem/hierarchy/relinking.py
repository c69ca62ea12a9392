"""Keeping what statements are to each other when some of them go."""

from dataclasses import replace

from xmem.nodes import Link, Semantic
from xmem.tree.tree import Tree


def bridge(tree: Tree, going: set[int]) -> dict[int, int]:
    """Link around statements that are about to go. Return each canonical wording's heir.

    The wordings that stay are still one semantic, and still bear on what the others bore on. What
    a statement had retired passes to the one that retired it in turn.
    """
    heirs, bridges = {}, []
    for first in sorted({tree.semantics.canonical(key) for key in going}):
        rows = tree.semantics.wordings(first)
        own, kept = {row.key for row in rows}, [row for row in rows if row.key not in going]
        for row in kept[1:]:
            old = tree.semantics[row.key].links
            outer = (e for e in old if e.earlier not in own and e.relation != "paraphrase")
            links = (Link("paraphrase", kept[0].key), *outer)
            tree.semantics.put(replace(tree.semantics[row.key], links=links))
        if kept and first in going:
            heirs[first] = kept[0].key
        tree.changes.to_replay.update(row.key for row in kept)
        for key in sorted(own & going):
            bridges += [(key, each) for each in tree.semantics[key].links]
            bridges += [
                (later, each)
                for later in tree.semantics.later[key]
                for each in tree.semantics[later].links
                if each.earlier == key
            ]
    staying: dict[int, list[Semantic]] = {}

    def stays(key: int) -> list[Semantic]:
        if (first := tree.semantics.canonical(key)) not in staying:
            staying[first] = [s for s in tree.semantics.wordings(first) if s.key not in going]
        return staying[first]

    for later, (relation, earlier) in bridges:
        if relation == "paraphrase" or tree.semantics.canonical(later) == tree.semantics.canonical(
            earlier
        ):
            continue
        while relation == "update" and not stays(later) and tree.semantics[later].superseded_by:
            later = tree.semantics[later].superseded_by or later
        before = stays(earlier)
        after = (row.key for row in stays(later) if row.order > before[0].order)
        # Where the two have a link already it stands, as on a return to how things were.
        if before and (holder := next(after, None)):
            tree.semantics.link(holder, Link(relation, before[0].key))
            tree.changes.to_replay.add(holder)
            declared = tree.semantics[holder].marks.replaces
            if relation == "update" and going.intersection(declared):  # so that a rebuild agrees
                tree.semantics.mark(holder, replaces=tuple(sorted({*declared, before[0].key})))
    return heirs


def inherit(tree: Tree, heir: int, key: int) -> None:
    """Give a statement the key of a canonical wording that has gone, so the id stays."""
    row, vector = tree.semantics[heir], tree.semantics.vectors.vectors([heir])
    later = [tree.semantics[each] for each in tree.semantics.later[heir]]
    tree.remove_semantic(heir)
    tree.semantics.add([replace(row, key=key, same_as=None)], vector)
    for each in later:
        links = (Link(how, key if earlier == heir else earlier) for how, earlier in each.links)
        tree.semantics.put(replace(each, links=tuple(links)))
    tree.changes.to_relate.discard(key)
    tree.changes.to_replay.add(key)
