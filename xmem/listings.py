"""The verbs that list what a memory holds. They load no model."""

import sys
from datetime import datetime
from typing import get_args

from xmem.hierarchy import themes
from xmem.hierarchy.llm.builder import COUNTED
from xmem.inputs import check_choice, check_count, parse_time
from xmem.nodes import Growth, Level
from xmem.results import Item, Page
from xmem.space_set import SpaceSet, qualified
from xmem.tree.listing import Listing
from xmem.where import Where, parse_where


class Listings:
    _spaces: SpaceSet

    def messages(self, *, where: Where | None = None) -> list[Item]:
        """All messages, in the order stored."""
        return self.page("message", where=where).items

    def episodes(self, *, where: Where | None = None) -> list[Item]:
        """All episodes. An episode's `text` is its summary, and its `children` are its messages."""
        return self.page("episode", where=where).items

    def semantics(
        self,
        *,
        history: bool = False,
        as_of: datetime | str | None = None,
        now: datetime | str | None = None,
        where: Where | None = None,
    ) -> list[Item]:
        """The current semantics, or those that held at `as_of`, or with `history` all of them.

        States lapse up to `now`, which by default is the time of the latest message.
        """
        return self.page("semantic", history=history, as_of=as_of, now=now, where=where).items

    def themes(self, *, where: Where | None = None) -> list[Item]:
        """All themes. A theme's `text` is its label, and its `children` are its semantics."""
        return self.page("theme", where=where).items

    def page(
        self,
        level: Level,
        offset: int = 0,
        limit: int = sys.maxsize,
        *,
        of: str | None = None,
        reverse: bool = False,
        history: bool = False,
        as_of: datetime | str | None = None,
        now: datetime | str | None = None,
        where: Where | None = None,
    ) -> Page[Item]:
        """Up to `limit` items of a level from `offset` on, and the total. The rest aren't built.

        With `of`, an item's id, it lists only what holds that item or lies in it. With `where`,
        it lists what stands on a message that meets the conditions. `history`, `as_of` and `now`
        are as in `semantics`.
        """
        check_choice("level", level, get_args(Level))
        check_count("offset", offset)
        check_count("limit", limit)
        times = parse_time(as_of, "as_of"), parse_time(now)
        listing = Listing(level, history, *times, parse_where(where))
        home, local = (None, None) if of is None else self._spaces.locate(of)
        found: list[Item] = []
        total, step = 0, -1 if reverse else 1
        for space in [home] if home else self._spaces.all[::step]:
            with space.reading() as tree:
                keys = listing.keys(tree, local)[::step]
                wanted = keys[max(offset - total, 0) :][: limit - len(found)]
                found += [qualified(space, item) for item in listing.built(tree, wanted)]
            total += len(keys)
        return Page(found, total)

    def growth(self) -> list[Growth]:
        """The objective and the share of reassigned semantics, at sizes a tenth apart up to now."""
        with self._spaces.own.reading() as tree:
            points = (
                [*tree.themes.growth, themes.measure(tree.themes)]
                if tree.themes
                else tree.themes.growth
            )
            return list(dict.fromkeys(points))

    def build_counts(self) -> dict[str, int]:
        """The totals of what an `LLMBuilder` has done in this memory. All are 0 without one."""
        with self._spaces.own.reading() as tree:
            return {name: tree.counts[name] for name in COUNTED}
