"""What is wrong with a vault as it is stored: its file, its cells, its nodes and their vectors."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from xmem.admin import invariants
from xmem.calls import indexed_text
from xmem.errors import DamageError
from xmem.nodes import Address, Category, Message, Passage, Semantic, Tombstone
from xmem.results import Fault
from xmem.storage.columns import UNDECODABLE
from xmem.storage.rows import Record
from xmem.storage.salvage import STATE_PARTS, Remains
from xmem.storage.schema import DERIVED, TABLES
from xmem.storage.store import Store
from xmem.text import keyword_ids
from xmem.tree.tree import Nodes, Tree

_PRIMARY = [kind for kind in TABLES if kind not in DERIVED]
_EMBEDDED = ("vector", "baseline")
# Vectors are stored in half precision.
_TOLERANCE = 0.01


def of_file(store: Store) -> list[Fault]:
    try:
        return [Fault(None, cause, False) for cause in store.damage()]
    except DamageError as error:
        return [Fault(None, str(error), False)]


def of_spaces(store: Store) -> list[Fault]:
    return [fault for address in store.addresses() for fault in _of_space(store, address)]


def _of_space(store: Store, address: Address) -> list[Fault]:
    if (remains := store.salvage(address)) is None:
        return []
    primary = primary_damage(remains)
    derived = [] if primary else _derived_damage(remains)
    try:
        store.audit(address)
    except UNDECODABLE:
        primary.append("its audit trail can't be read")
    lasting = [Fault(address, cause, False) for cause in primary]
    return lasting + [Fault(address, cause, True) for cause in derived]


def primary_damage(remains: Remains) -> list[str]:
    """What no rebuild can mend."""
    unreadable = [cause for name, cause in _unreadable(remains, _PRIMARY) if name not in _EMBEDDED]
    nodes = {kind: remains.nodes(kind) for kind in _PRIMARY}
    return unreadable or _told(invariants.of_primary(nodes))


def _derived_damage(remains: Remains) -> list[str]:
    """The faults of the first stage that has any, as each stage relies on those before it."""
    nodes = {kind: remains.nodes(kind) for kind in TABLES}
    return (
        [cause for _, cause in _unreadable(remains, list(TABLES))]
        or [f"its {part} can't be read" for part in sorted(STATE_PARTS - remains.state.keys())]
        or _told(_of_keys(nodes, remains.state["last_keys"]))
        or _told(invariants.of_derived(nodes))
        or _told(_of_passages(nodes))
        or _told(_of_vectors(nodes, remains))
        or _told(_of_tree(nodes, remains))
    )


def _told(faults: invariants.Faults) -> list[str]:
    return [f"{type(node).__name__.lower()} {node.key}: {cause}" for node, cause in faults]


def _unreadable(remains: Remains, kinds: list[type]) -> Iterator[tuple[str, str]]:
    for kind in kinds:
        if kind not in remains.rows:
            yield "", f"the table {TABLES[kind].name} is missing"
        for key in remains.rows.get(kind, ()):
            for name in remains.damaged(kind, key):
                yield name, f"{kind.__name__.lower()} {key!r}: its {name} can't be read"


def _of_keys(nodes: Nodes, last_keys: dict[str, int]) -> invariants.Faults:
    for kind, own in nodes.items():
        last = last_keys.get((Message if kind is Tombstone else kind).__name__, 0)
        for node in own.values():
            if not 0 < node.key <= last:
                yield node, "its key is not one that was given out"


def _of_passages(nodes: Nodes) -> invariants.Faults:
    texts = {key: indexed_text(message) for key, message in nodes[Message].items()}
    passages = defaultdict(list)
    for passage in nodes[Passage].values():
        key, start, end = passage.span
        if key in texts and 0 <= start <= end <= len(texts[key]):
            passages[key].append(passage)
        else:
            yield passage, "it cites words that aren't there"
    for key, message in nodes[Message].items():
        own = passages[key]
        quoted = "".join(texts[key][each.span.start : each.span.end] for each in own)
        has_gap = own and own[-1].key - own[0].key >= len(own)
        # Format 1 gave tool calls no passages, and only a rebuild adds them.
        wholes = ("".join(text.split()) for text in (texts[key], message.content))
        if has_gap or "".join(quoted.split()) not in wholes:
            yield message, "its passages don't cover it"


def _of_vectors(nodes: Nodes, remains: Remains) -> invariants.Faults:
    kinds, dimensions = (Passage, Semantic, Category), remains.dimensions
    vectors = [(n, remains.rows[k][n.key]["vector"]) for k in kinds for n in nodes[k].values()]
    for node, vector in vectors:
        length = float(np.linalg.norm(vector.astype(np.float32)))
        # A category's is a difference of two unit vectors. An embedder may give all zeros.
        is_unit = abs(length - 1) <= _TOLERANCE or length == 0
        is_right = length <= 2 + _TOLERANCE if type(node) is Category else is_unit
        if len(vector) != dimensions:
            yield (
                node,
                f"its vector has {len(vector)} dimensions, and the vault's have {dimensions}",
            )
        elif not is_right:
            yield node, "its vector is not one of this vault's"


def _of_tree(nodes: Nodes, remains: Remains) -> invariants.Faults:
    def record(node: Any) -> Record:
        return Record(node, remains.rows[type(node)][node.key].get("vector"))

    tree = Tree(remains.state)
    tree.apply({kind: map(record, own.values()) for kind, own in nodes.items()})
    for kind in (Passage, Semantic):
        for key, node in nodes[kind].items():
            if remains.rows[kind][key]["keywords"].tolist() != keyword_ids(tree.indexed(node)):
                yield node, "its keywords are not those of its text"
    yield from invariants.of_status(tree)
