"""Keeping an outside vector index in step with the trees.

A point's id is a hash of its space, key and vector, so a late writer can add a stale point but
never spoil a current one. Its tag names its space's stamp and its level.
"""

import hashlib
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Protocol, runtime_checkable

import numpy as np

from xmem.nodes import Address, Passage, Semantic
from xmem.outside.service import Service, owner, stamp
from xmem.storage.rows import Change, Keys, Version
from xmem.storage.store import Store
from xmem.tree.tree import Tree
from xmem.tree.vectors import VectorIndex

_KINDS = Passage, Semantic
_BATCH = 10_000
# A longer reply costs more than the search.
_DEEPEST = 2000
_TIE = 1e-6


@runtime_checkable
class Index(Protocol):
    """An outside vector index, as collections of tagged vectors.

    A collection that isn't there counts as empty. A write must show as soon as it returns.
    """

    label: str
    """Names it in a warning, from which the `secret` is cut."""
    secret: str | None

    def collections(self) -> list[str]: ...

    def tags(self, collection: str) -> list[str]: ...

    def ids(self, collection: str, tag: str) -> list[int]: ...

    def count(self, collection: str, tag: str) -> int: ...

    def search(self, collection: str, tag: str, vector: np.ndarray, k: int) -> list[int]:
        """Exactly the k ids of the highest dot products."""

    def put(self, collection: str, tag: str, ids: Sequence[int], vectors: np.ndarray) -> None: ...

    def retag(self, collection: str, tag: str, ids: Sequence[int]) -> None: ...

    def remove(self, collection: str, ids: Sequence[int]) -> None: ...

    def remove_tag(self, collection: str, tag: str) -> None: ...

    def drop(self, collection: str) -> None: ...

    def close(self) -> None: ...


class IndexService(Service):
    def __init__(self, store: Store, index: Index) -> None:
        self.index = index
        super().__init__(store, index.label, index.secret)

    def collection(self, address: Address) -> str:
        """Another embedder's vectors may have another size, so they get another collection."""
        return self.prefix + self.digest(self.store.embedder, owner(address))

    def purge(self, address: Address) -> None:
        """Remove what is out of date in one actor's or pool's collection."""
        self.attempt(lambda: self._tidy([self.collection(address)]))

    def _sweep(self) -> None:
        self._tidy(self._collections())

    def _release(self, clear: bool) -> None:
        for name in self._collections() if clear else ():
            self.index.drop(name)
        self.index.close()

    def _collections(self) -> list[str]:
        return [name for name in self.index.collections() if name.startswith(self.prefix)]

    def _tidy(self, collections: list[str]) -> None:
        held = {name: self.index.tags(name) for name in collections}
        owned, current = set(map(self.collection, self.store.addresses())), self.stamps()
        for name, tags in held.items():
            if name not in owned:
                self.index.drop(name)
                continue
            for tag in tags:
                if tag.partition("/")[0] not in current:
                    self.index.remove_tag(name, tag)


class Mirror:
    """One loaded tree's points. It is used under its space's lock."""

    def __init__(
        self, service: IndexService, address: Address, version: Version | None, tree: Tree
    ) -> None:
        self._service, self._index = service, service.index
        self._address, self._collection = address, service.collection(address)
        self._version = version
        self._is_compared = False
        self._ids: dict[type, dict[int, int]] = {kind: {} for kind in _KINDS}  # by key
        self._keys: dict[type, dict[int, int]] = {kind: {} for kind in _KINDS}  # by id
        for kind in _KINDS:
            self._note(tree, kind, list(tree.nodes(kind)))

    def nearest(self, tree: Tree, kind: type, vector: np.ndarray, k: int) -> list[int] | None:
        """The keys, best first, or None if the tree must answer."""
        if k > _DEEPEST or not self._ids[kind]:
            return None
        vector = vector.astype(np.float16).astype(np.float32)  # as the tree's own search rounds it
        keys = self._service.attempt(partial(self._search, tree, kind, vector, k + 1))
        if keys is None:
            return None
        # Ties must fall as in the tree's own search. Only that can tell how one at the end falls.
        own, found = _own(tree, kind), VectorIndex()
        keys = own.keys[np.sort(own.rows(keys))].tolist()
        found.put(keys, own.vectors(keys))
        (best,), (cosines,) = found.search(vector[None], k + 1)
        return None if len(best) > k and cosines[-2] - cosines[-1] < _TIE else best[:k].tolist()

    def follow(self, tree: Tree, version: Version, change: Change) -> None:
        """Pass on a change that has been committed."""
        self._version = version
        moves = {kind: self._note(tree, kind, change.records.get(kind, ())) for kind in _KINDS}

        def send() -> bool:
            for kind, (new, gone) in moves.items():
                self._put(tree, kind, new)
                self._index.remove(self._collection, gone)
            return self._is_still_stamped()

        if change.erases:
            self._is_compared = False
            self._service.attempt(partial(self._compare, tree))
        elif any(new or gone for new, gone in moves.values()) and not self._service.attempt(send):
            self._is_compared = False

    def catch_up(self, tree: Tree, version: Version, keys: Keys) -> None:
        """Note what others have changed, and have sent. A search finds out if they haven't."""
        self._is_compared &= stamp(version) == stamp(self._version)
        self._version = version
        for kind in _KINDS:
            self._note(tree, kind, keys[kind])

    def _note(self, tree: Tree, kind: type, keys: Iterable[int]) -> tuple[list[int], list[int]]:
        """The keys whose points are new, and the ids that are gone."""
        ids, nodes, new, gone = self._ids[kind], tree.nodes(kind), [], []
        for key in keys:
            before = ids.pop(key, None)
            if key in nodes:
                named = f"{self._space}/{kind.__name__}/{key}/".encode()
                hashed = hashlib.sha256(named + _own(tree, kind).stored(key).tobytes())
                ids[key] = int.from_bytes(hashed.digest()[:8]) >> 1
            if before != ids.get(key):
                if before is not None:
                    gone.append(before)
                    del self._keys[kind][before]
                if key in ids:
                    new.append(key)
                    self._keys[kind][ids[key]] = key
        return new, gone

    def _search(self, tree: Tree, kind: type, vector: np.ndarray, k: int) -> list[int] | None:
        keys, tag = self._keys[kind], self._tag(kind)
        for _ in range(2):
            if not self._is_compared and self._stored() == self._version:
                self._compare(tree)
            if not self._is_compared:
                break
            self._is_compared = False
            found = self._index.search(self._collection, tag, vector, k)
            # The count shows a wipe, which the best points alone would not.
            is_whole = self._index.count(self._collection, tag) == len(keys)
            if is_whole and len(found) == min(k, len(keys)) and keys.keys() >= set(found):
                self._is_compared = True
                return [keys[each] for each in found]
        return None

    def _compare(self, tree: Tree) -> None:
        """Make the index hold just the tree's points, sending only the vectors that it lacks."""
        index, collection = self._index, self._collection
        tags = [tag for tag in index.tags(collection) if tag.startswith(f"{self._space}@")]
        held = {each: tag for tag in tags for each in index.ids(collection, tag)}
        # Points are sent after their commit. So if the tree is still the latest now, no point that
        # was just listed is from a later write.
        stored = self._stored()
        if stamp(stored) == stamp(self._version):
            for kind, keys in self._keys.items():
                tag = self._tag(kind)
                self._put(tree, kind, [key for each, key in keys.items() if each not in held])
                index.retag(collection, tag, [each for each in keys if held.pop(each, tag) != tag])
            spared = set() if stored == self._version else set(map(self._tag, _KINDS))
            index.remove(collection, [each for each, tag in held.items() if tag not in spared])
        self._is_compared = self._is_still_stamped() and stored == self._version

    def _put(self, tree: Tree, kind: type, keys: list[int]) -> None:
        for start in range(0, len(keys), _BATCH):
            some = keys[start : start + _BATCH]
            ids = [self._ids[kind][key] for key in some]
            self._index.put(self._collection, self._tag(kind), ids, _own(tree, kind).vectors(some))

    def _is_still_stamped(self) -> bool:
        """If not, what was just sent came after a deletion's own purge, and is taken back."""
        if not (is_same := stamp(self._stored()) == stamp(self._version)):
            self._service.purge(self._address)
        return is_same

    def _stored(self) -> Version | None:
        return self._service.store.version(self._address)

    @property
    def _space(self) -> int | None:
        return self._version.space if self._version else None

    def _tag(self, kind: type) -> str:
        return f"{stamp(self._version)}/{kind.__name__.lower()}"


def _own(tree: Tree, kind: type) -> VectorIndex:
    return tree.log.vectors if kind is Passage else tree.semantics.vectors
