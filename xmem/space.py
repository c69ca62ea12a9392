"""A space: its tree in memory, kept in step with the store. And all that a vault has in memory."""

import gc
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TypeVar
from weakref import WeakValueDictionary

from xmem.errors import DamageError, InputError, NotFoundError
from xmem.nodes import Address
from xmem.outside.index import Mirror
from xmem.outside.services import Services
from xmem.settings import Settings
from xmem.storage.columns import UndecodableError, decoding
from xmem.storage.rows import Keys, StaleError, Version
from xmem.storage.store import Store
from xmem.tree.catching_up import catch_up
from xmem.tree.tree import Tree

T = TypeVar("T")
# What a tree costs before it holds anything, in messages.
_OVERHEAD = 5


def load(store: Store, address: Address) -> tuple[Version | None, Tree]:
    with _naming_damage(store), decoding(), _no_collection():
        stored = store.load(address)
        return stored.version, Tree.of(stored)


@contextmanager
def _naming_damage(store: Store) -> Iterator[None]:
    """A cell is decoded when it is first used, so any call may meet a bad one."""
    try:
        yield
    except UndecodableError as error:
        raise DamageError(
            f"{store.location} is damaged. Run: xmem check --vault {store.location}"
        ) from error


@contextmanager
def _no_collection() -> Iterator[None]:
    """The garbage collector would walk a growing tree again and again, and find nothing.

    Whoever turns it off turns it on, so that overlapping loads can't keep it off for ever.
    """
    if was_on := gc.isenabled():
        gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


class Spaces:
    """A vault's spaces. One lasts while a handle has it, or its tree is among the last used."""

    def __init__(self, store: Store, services: Services, settings: Settings) -> None:
        self.store, self.services, self.settings = store, services, settings
        # Taken after a space's lock. While it is held, no space's lock is waited for.
        self._lock = threading.RLock()
        self._all: WeakValueDictionary[Address, Space] = WeakValueDictionary()
        self._sizes: OrderedDict[Space, int] = OrderedDict()  # the least recently used first
        self.held = 0

    def together(self, addresses: Sequence[Address]) -> list["Space"]:
        """The spaces of one handle."""
        with self._lock:
            spaces = [self._all.setdefault(each, Space(self, each)) for each in addresses]
        for space in spaces:
            space.companions = addresses
        return spaces

    def unload(self, **parts: str) -> None:
        """Unload every space whose address has these parts."""
        with self._lock:
            spaces = list(self._all.values())
        for space in spaces:
            if parts.items() <= space.address._asdict().items():
                space.unload()

    def note(self, space: "Space", size: int) -> None:
        """Record a space's size as it is used, and unload others until all fit."""
        with self._lock:
            self.held += size - self._sizes.pop(space, 0)
            if not size:
                return
            self._sizes[space] = size
            excess, idle = self.held - self.settings.held_messages, []
            for other, its_size in self._sizes.items():
                if excess <= 0:
                    break
                # One handle's spaces would otherwise unload each other at every read.
                if other.address not in space.companions and other.unload_if_idle():
                    excess -= its_size
                    idle.append(other)
            for other in idle:
                self.held -= self._sizes.pop(other)


class Space:
    def __init__(self, spaces: Spaces, address: Address) -> None:
        self.store = spaces.store
        self.address = address
        self.companions: Sequence[Address] = [address]
        """All the spaces of the latest handle that has this one."""
        self._spaces = spaces
        self._lock = threading.RLock()
        self._users = 0
        self._tree: Tree | None = None
        self._version: Version | None = None
        self._mirror: Mirror | None = None
        self._uncommitted: Keys | None = None
        """What the tree has of a change that was thrown away or overtaken."""

    @contextmanager
    def reading(self) -> Iterator[Tree]:
        """The tree as the store has it now, with other threads kept out."""
        with self._lock:
            self._users += 1
            try:
                with _naming_damage(self.store):
                    yield self._current()
            except (KeyboardInterrupt, MemoryError):
                self._tree = self._mirror = None  # even a read may have an index half made
                raise
            finally:
                # A space that was never written to is not worth keeping.
                tree = self._tree if self._version else None
                size = (
                    _OVERHEAD + max(len(tree.log.messages), len(tree.log.passages)) if tree else 0
                )
                self._spaces.note(self, size)
                self._users -= 1

    def write(self, change: Callable[[Tree], T]) -> T:
        """Change the tree outside any transaction, then commit if nobody wrote meanwhile.

        A writer that was overtaken starts again, and this time the others wait for it.
        """
        with self._lock, ExitStack() as held:
            while True:
                try:
                    result, erased = self._attempt(change)
                    break
                except StaleError:
                    held.enter_context(self.store.locks.claim(self.address))
        if erased:
            self._spaces.services.erased(erased)
            self.store.scrub()
        return result

    def rehearse(self, change: Callable[[Tree], T]) -> T:
        """Make a change and throw it away."""
        with self._changing() as tree:
            result = change(tree)
            if tree.changes:
                self._uncommitted = tree.changes.touched
                tree.rest()
            return result

    def unload(self) -> None:
        with self._lock:
            self._tree = self._mirror = None
            self._spaces.note(self, 0)

    def unload_if_idle(self) -> bool:
        """Never waits. The caller does the bookkeeping."""
        if not self._lock.acquire(blocking=False):
            return False
        try:
            if not self._users:  # this thread may be the user
                self._tree = self._mirror = None
            return not self._users
        finally:
            self._lock.release()

    def _current(self) -> Tree:
        tree, self._tree = self._tree, None  # so that a failure leaves none half changed
        if tree is None or not self._catch_up(tree):
            tree = self._mirror = None  # to be freed before the load
            tree = self._load()
        self._tree, self._uncommitted = tree, None
        return tree

    def _catch_up(self, tree: Tree) -> bool:
        """Whether the tree is now as the store has it."""
        undo = self._uncommitted
        if undo is None and self.store.version(self.address) == self._version:
            return True
        stored = self._version and self.store.since(self.address, self._version, undo or {})
        if not (stored and stored.version and stored.asked):
            return False
        with decoding():
            catch_up(tree, stored)
        self._version = stored.version
        if self._mirror:
            self._mirror.catch_up(tree, stored.version, stored.asked)
        return True

    def _load(self) -> Tree:
        self._version, tree = load(self.store, self.address)
        if (size := tree.log.vectors.dimensions) not in (None, expected := self.store.dimensions):
            raise DamageError(
                f"{self.store.location} holds vectors of {expected} and of {size} dimensions. "
                f"Run: xmem check --rebuild --vault {self.store.location}"
            )
        self._mirror = self._spaces.services.mirror(self.address, self._version, tree)
        tree.outside = self._mirror.nearest if self._mirror else None
        return tree

    @contextmanager
    def _changing(self) -> Iterator[Tree]:
        with self.reading() as tree:
            try:
                yield tree
            except BaseException as error:
                is_clean = isinstance(error, InputError | NotFoundError) and not tree.changes
                if not is_clean and self._uncommitted is None:
                    self.unload()  # it may be half changed
                raise

    def _attempt(self, change: Callable[[Tree], T]) -> tuple[T, Version | None]:
        """The result, and the new version if the change erased text."""
        with self._changing() as tree:
            result = change(tree)
            if not tree.changes:
                return result, None
            changed = tree.take_change()
            try:
                self._version = self.store.commit(self.address, self._version, changed)
            except StaleError:
                self._uncommitted = {kind: set(own) for kind, own in changed.records.items()}
                raise
            if self._mirror:
                self._mirror.follow(tree, self._version, changed)
            return result, self._version if changed.erases else None
