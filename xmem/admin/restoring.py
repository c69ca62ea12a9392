"""What a restore would leave current, so that a user can see a contradiction before it is made."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial

from xmem.admin import edits
from xmem.hierarchy.parts import WriteParts
from xmem.results import Item
from xmem.tree import items
from xmem.tree.tree import Tree


def current_after(tree: Tree, parts: WriteParts, ids: Sequence[str], now: datetime) -> list[Item]:
    """Restore the semantics, and give those that are then current in their lines of updates.

    It follows the stored links, as `Item.links` leaves out an update that was undone before.
    """
    graph = tree.semantics
    keys = [key for each in ids for key in edits.restorable(tree, each)]
    edits.mark(tree, parts, ids, "restore", partial(edits.restored, now), edits.restorable)
    line = set(map(graph.canonical, keys))
    waiting = list(line)
    while waiting:
        links = (
            each for row in graph.wordings(waiting.pop()) for each in graph.neighbours(row.key)
        )
        found = {graph.canonical(key) for how, key in links if how == "update"} - line
        line |= found
        waiting += found
    current = (key for key in line if graph.is_listed(key, tree.log.now()))
    return [items.item(tree, "semantic", k) for k in sorted(current, key=lambda k: graph[k].order)]
