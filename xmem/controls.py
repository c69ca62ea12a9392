"""The verbs by which users look after a memory.

Those that take ids work in whichever space an item lies, and take ids, items or lists of them. They
change no pool that the memory only reads. The others work on the space that the memory writes to.
"""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Literal, get_args, overload

from xmem.admin import declarations, edits, recent, repair, restoring, review, theme_map, transfer
from xmem.hierarchy.mentions import mentions
from xmem.hierarchy.parts import WriteParts
from xmem.inputs import check_choice, check_count, check_query, parse_time
from xmem.nodes import Action, Operation, Policy
from xmem.results import (
    ChangeKind,
    Finding,
    Forgotten,
    Item,
    MappedTheme,
    Mention,
    Page,
    Preview,
    RecentChange,
    Story,
)
from xmem.space import Space
from xmem.space_set import Named, SpaceSet, flattened, qualified, qualified_ids
from xmem.tree import categories, items
from xmem.tree.tree import Tree


class Controls:
    def __init__(self, spaces: SpaceSet, parts: WriteParts) -> None:
        self._spaces = spaces
        self._parts = parts

    def get(self, item_id: str | Item) -> Item:
        """The item with this id, at any level. An unknown id raises `NotFoundError`."""
        space, local = self._spaces.locate(item_id)
        with space.reading() as tree:
            return qualified(space, items.item(tree, *items.locate(tree, local)))

    def show(self, item_id: str | Item) -> Story:
        """An item with its source messages, and for a semantic also its wordings and history.

        Examples:
            >>> story = ana.show(ana.remember("I keep bees.", speaker="Ana"))
            >>> story.item.text, story.sources[0].text
            ('Ana: I keep bees.', 'I keep bees.')
        """
        space, local = self._spaces.locate(item_id)
        with space.reading() as tree:
            story = items.story(tree, *items.locate(tree, local))
        named = partial(qualified, space)
        sources, history = list(map(named, story.sources)), list(map(named, story.history))
        return Story(named(story.item), sources, story.wordings, history)

    def recent_changes(
        self, kind: ChangeKind | None = None, *, offset: int = 0, limit: int = 50
    ) -> list[RecentChange]:
        """New facts, new standing rules and retirements, with the latest stored first.

        To undo a new fact or rule, `archive` it and `restore` what it superseded. To undo a
        retirement, `restore` the retired semantic.

        Args:
            kind: List only "fact", "rule" or "retirement".
            offset: How many changes to pass over.
            limit: The most changes to return.

        Examples:
            >>> old = ana.remember("Ana keeps wasps.")
            >>> new = ana.remember("Ana keeps bees.", replaces=old)
            >>> [(each.kind, each.item.text) for each in ana.recent_changes(limit=2)]
            [('fact', 'Ana keeps bees.'), ('retirement', 'Ana keeps wasps.')]
        """
        if kind is not None:
            check_choice("kind", kind, get_args(ChangeKind))
        check_count("offset", offset)
        check_count("limit", limit)
        with self._spaces.reading() as trees:
            return recent.changes(trees, kind, offset, limit)

    def theme_map(self, *ids: Named, limit: int = 60, columns: int = 8) -> Page[MappedTheme]:
        """Themes on a grid, where similar ones lie together. The same memory gives the same map.

        Args:
            *ids: Items of any level. If the memory has more than `limit` themes, the map has
                those of these items and the nearest others. Without any, it has the largest.
            limit: The most themes to place, up to 200. The page's `total` counts them all.
            columns: How many cells wide the grid is, up to 40.

        Examples:
            >>> fact = ana.remember("Ana keeps bees.")
            >>> [(each.id, each.size, each.holds) for each in ana.theme_map(fact).items]
            [('theme:1', 1, ('semantic:1',))]
        """
        theme_map.check_size(limit, columns)
        located = map(self._spaces.locate, flattened(ids))
        named = [(space.address.prefix, local) for space, local in located]
        with self._spaces.reading() as trees:
            shown = theme_map.chosen(trees, named, limit)
            total = sum(len(tree.themes) for tree in trees.values())
        return Page(theme_map.laid_out(shown, columns), total)

    @overload
    def forget(
        self, *ids: Named, dry_run: Literal[False] = False, echoes: bool = True
    ) -> Forgotten: ...
    @overload
    def forget(self, *ids: Named, dry_run: Literal[True], echoes: bool = True) -> Preview: ...

    def forget(
        self, *ids: Named, dry_run: bool = False, echoes: bool = True
    ) -> Forgotten | Preview:
        """Erase items for good, with all that repeats them or derives from them.

        An episode takes its messages with it, and a theme its semantics. A semantic takes the
        words of all its wordings out of their messages. See docs/library.md#forget.

        Args:
            *ids: Ids, items or lists of them. If any is unknown, nothing is erased.
            dry_run: Erase nothing, and return a `Preview` of the items that would go.
            echoes: With False, no other place is searched for the words. Echoes then stay, and
                `remaining` is empty.

        Examples:
            >>> ids = ana.add({"id": "m1", "content": "I keep bees. My sister lives in Lund."})
            >>> ana.forget(ana.semantics()[0]).blanked
            ['m1']
            >>> ana.get("m1").text
            '[…] My sister lives in Lund.'
        """
        named = self._spaces.by_space(ids)
        forget = partial(edits.forget, parts=self._parts, echoes=echoes)
        outcomes = {
            space: (space.rehearse if dry_run else space.write)(partial(forget, ids=local))
            for space, local in named.items()
        }
        erased = [
            id for space, done in outcomes.items() for id in qualified_ids(space, done.erased)
        ]
        result: Forgotten | Preview
        if dry_run:
            result = Preview(map(self.get, erased))
        else:
            result = Forgotten(sum(map(len, named.values())))
            result.erased = erased
        result.blanked = [
            id for s, done in outcomes.items() for id in qualified_ids(s, done.blanked)
        ]
        result.remaining = list(self._remaining(outcomes))
        return result

    def correct(self, item_id: str | Item, text: str) -> str:
        """Erase a semantic's words and their echoes, and state `text` in their place.

        The new words take its id, time and marks. They go if one of its messages is forgotten.

        Returns:
            The semantic's id.

        Examples:
            >>> fact = ana.remember("Ana keeps wasps.")
            >>> ana.get(ana.correct(fact, "Ana keeps bees.")).text
            'Ana keeps bees.'
        """
        space, local = self._spaces.changeable(item_id)
        new = space.write(lambda tree: edits.correct(tree, self._parts, local, text))
        return space.address.prefix + new

    def pin(self, *ids: Named) -> None:
        """Keep semantics from fading, from lapsing and from policies. They can be superseded."""
        self._mark("pin", ids, lambda *_: {"pinned": True})

    def unpin(self, *ids: Named) -> None:
        """Undo `pin`."""
        self._mark("unpin", ids, lambda *_: {"pinned": False})

    def weigh(self, *ids: Named, weight: float) -> None:
        """Scale the importance of semantics. The weight is 1 until it is set.

        Examples:
            >>> fact = ana.remember("Ana is allergic to penicillin.")
            >>> ana.weigh(fact, weight=4)
            >>> ana.get(fact).weight
            4.0
        """
        weight = edits.checked_weight(weight)
        self._mark("weigh", ids, lambda *_: {"weight": weight})

    def use(self, *ids: Named, now: datetime | str | None = None) -> None:
        """Record that semantics were of use, which raises their rank. `prompt` does this too.

        Args:
            *ids: Semantics. Any other item stands for the semantics in it, so you can give a
                recall's items. Those of a pool that this memory only reads are left out.
            now: The time of the use. By default, the clock's.
        """
        spaces = self._spaces
        own = [each for each in flattened(ids) if spaces.may_change(spaces.locate(each)[0])]
        self._mark("use", (own,), partial(edits.used, _clock(now)), items.within)

    def archive(self, *ids: Named) -> None:
        """Keep semantics as history only.

        Examples:
            >>> ana.archive(ana.remember("Ana keeps bees."))
            >>> ana.semantics(), ana.semantics(history=True)[0].status
            ([], 'archived')
        """
        self._mark("archive", ids, lambda *_: {"archived": True})

    def restore(self, *ids: Named, now: datetime | str | None = None) -> None:
        """Make superseded or archived semantics current again, or undo a wrong merge.

        Nothing that is stored so far will retire them again, even in a review or a rebuild. What
        superseded them stays current too, unless you `archive` it.

        Args:
            *ids: Semantics. A message's id makes what it says a semantic of its own.
            now: The time from which policies count their days anew. By default, the clock's.
        """
        self._mark("restore", ids, partial(edits.restored, _clock(now)), edits.restorable)

    def preview_restore(self, *ids: Named) -> list[Item]:
        """What `restore` would leave current in these semantics' lines of updates, oldest first.

        Examples:
            >>> old = ana.remember("Ana keeps wasps.")
            >>> new = ana.remember("Ana keeps bees.", replaces=old)
            >>> [each.text for each in ana.preview_restore(old)]
            ['Ana keeps wasps.', 'Ana keeps bees.']
        """
        current = partial(restoring.current_after, parts=self._parts, now=_clock(None))
        return [
            qualified(space, item)
            for space, local in self._spaces.by_space(ids).items()
            for item in space.rehearse(partial(current, ids=local))
        ]

    def categorise(self, *ids: Named, category: str | None) -> None:
        """Put semantics in a category, or with None in no category, whatever they are close to."""
        self._mark("categorise", ids, partial(edits.categorised, category))

    def define_category(self, name: str, description: str) -> None:
        """Add a category, or describe one anew, and classify all semantics again.

        Examples:
            >>> ana.define_category("Health", "illness, allergies, medication and doctors")
            >>> ana.classify("What medication do I take?")
            'Health'
        """
        self._own(lambda tree: declarations.define_category(tree, self._parts, name, description))

    def remove_category(self, name: str) -> None:
        """Remove a category, but not its semantics. This is refused while a policy names it."""
        self._own(lambda tree: declarations.remove_category(tree, self._parts, name))

    def categories(self) -> dict[str, str]:
        """The description of each category, by its name."""
        with self._spaces.own.reading() as tree:
            return {each.name: each.description for each in tree.categories.values()}

    def classify(self, query: str) -> str | None:
        """The category that a query is about, if any."""
        check_query(query)
        embedder, settings = self._parts.embedder, self._parts.settings.curation
        with self._spaces.own.reading() as tree:
            return categories.classify_query(tree, embedder, query, settings)

    def add_policy(
        self,
        action: Action,
        *,
        days: float | None = None,
        category: str | None = None,
        session: str | None = None,
    ) -> Policy:
        """Declare what a review is to do. A policy for the same action and target is replaced.

        Args:
            action: "archive", "delete_small_talk" or "close": see docs/curation.md#retention.
            days: How long an item must have been untouched.
            category: Act only on this category.
            session: Act only on this session.
        """
        declare = partial(declarations.add_policy, days=days, category=category, session=session)
        return self._spaces.own.write(lambda tree: declare(tree, action))

    def remove_policy(self, policy: Policy | int) -> None:
        """Withdraw a policy, which is given as itself or by its key."""
        key = policy.key if isinstance(policy, Policy) else policy
        self._own(lambda tree: declarations.remove_policy(tree, key))

    def policies(self) -> list[Policy]:
        """The policies that have been declared."""
        with self._spaces.own.reading() as tree:
            return list(tree.policies.values())

    def review(self, *, apply: bool = False, now: datetime | str | None = None) -> list[Finding]:
        """Find what is due to be merged, summarised, archived or deleted.

        Args:
            apply: Carry the plan out. Without this, nothing changes.
            now: The time up to which days are counted. By default, the clock's.

        Examples:
            >>> fact = ana.remember("Ana keeps bees.", time="2024-01-01")
            >>> policy = ana.add_policy("archive", days=90)
            >>> [(each.action, each.ids) for each in ana.review(now="2024-05-01")]
            [('archive', ('semantic:1',))]
        """
        space, run = self._spaces.own, partial(review.review, parts=self._parts, now=_clock(now))
        plan = space.write(run) if apply else space.rehearse(run)
        return [replace(each, ids=qualified_ids(space, each.ids)) for each in plan]

    def rebuild(self) -> None:
        """Derive everything again from the messages and from what users did.

        Semantics keep their ids and marks, and unchanged episodes and themes keep their ids. What
        an LLM has written keeps its text.
        """
        self._own(partial(repair.rebuild, parts=self._parts))

    def export(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write this memory's own scope as JSON Lines, without vectors or the audit trail.

        Args:
            path: The file to write. Its first line is a header with the format's version.
            overwrite: Replace a file that is there. A vault is never replaced.

        Examples:
            >>> ids = ana.add("I keep bees.")
            >>> ana.export("ana.jsonl")
            >>> vault.memory("copy").import_("ana.jsonl")
            >>> vault.memory("copy").get(ids[0]).text
            'I keep bees.'
        """
        with self._spaces.own.reading() as tree:
            transfer.write_export(tree, path, overwrite)

    def import_(self, path: str | os.PathLike[str]) -> None:
        """Fill an empty memory from an export, with the same ids and any embedder.

        Raises:
            InputError: If the file is bad. The error names the line, and nothing is stored.
        """
        exported = transfer.read_export(path)
        self._own(lambda tree: transfer.fill(tree, self._parts, exported))

    def audit(self) -> list[Operation]:
        """Each change to this memory's own scope, oldest first, with no text."""
        space = self._spaces.own
        trail = space.store.audit(space.address)
        return [each._replace(ids=qualified_ids(space, each.ids)) for each in trail]

    def _remaining(self, outcomes: dict[Space, edits.Erased]) -> Iterator[Mention]:
        """Words that were erased in one space may stand in any other that this memory reads."""
        for space in self._spaces.all:
            words = frozenset().union(*(d.words for s, d in outcomes.items() if s is not space))
            own = outcomes.get(space)
            found, gone = (list(own.remaining), set(own.erased)) if own else ([], set())
            if words:
                with space.reading() as tree:
                    found += [each for each in mentions(tree, words) if each.id not in gone]
            yield from (replace(m, id=space.address.prefix + m.id) for m in dict.fromkeys(found))

    def _own(self, change: Callable[[Tree], None]) -> None:
        self._spaces.own.write(change)

    def _mark(
        self,
        name: str,
        ids: tuple[Named, ...],
        change: edits.Change,
        find: edits.Finder = edits.one,
    ) -> None:
        def check(tree: Tree, item_id: str) -> object:
            return [change(tree, key) for key in find(tree, item_id)]

        mark = partial(edits.mark, parts=self._parts, name=name, change=change, find=find)
        for space, local in self._spaces.by_space(ids, check).items():
            space.write(partial(mark, ids=local))


def _clock(now: datetime | str | None) -> datetime:
    return parse_time(now) or datetime.now(UTC)
