"""Commands that list what is stored, and load no model: list, show, working and audit."""

import sys
from argparse import Namespace
from typing import get_args

from xmem.cli import options
from xmem.cli.opening import open_memory
from xmem.cli.options import Commands, picked
from xmem.cli.output import as_json, note, row, rows
from xmem.errors import InputError, NotFoundError
from xmem.memory import Memory
from xmem.nodes import Level
from xmem.results import Item, Page
from xmem.text import one_line

_PAGE = 50


def register(commands: Commands) -> None:
    text = "List the items of a level, in the order stored."
    add = commands.add(
        "list", _list, text, options.wide_scope, options.json, options.where
    ).add_argument
    add("--level", choices=get_args(Level), default="semantic", help="(%(default)s)")
    add("--history", action="store_true", help="also superseded, lapsed and archived semantics")
    add("--as-of", metavar="TIME", help="the semantics that held then")
    add("--category", help="only the semantics in it")
    add("--limit", type=options.count, help=f"how many ({_PAGE}, or with --json all)")
    add("--offset", type=options.count, default=0, help="how many to pass over")

    text = "Show an item with its sources and history."
    commands.add("show", _show, text, options.wide_scope, options.json).add_argument("id")

    text = "List the last turns of a session or branch."
    add = commands.add("working", _working, text, options.scope, options.json).add_argument
    add("session", nargs="?", help="by default that of --scratch, or the messages that have none")
    add("--branch")
    add("--turns", type=int, default=10, help="how many (%(default)s)")

    commands.add("audit", _audit, "List each change, with no text.", options.scope, options.json)


def _list(arguments: Namespace) -> str:
    limit = arguments.limit
    if limit is None:
        limit = sys.maxsize if arguments.json else _PAGE
    with open_memory(arguments) as memory:
        page = _page(memory, arguments, limit)
    if (end := arguments.offset + limit) < page.total:
        note(f"{len(page.items)} of {page.total} are shown. --offset {end} gives the next.")
    return as_json(page.items) if arguments.json else rows(page.items, f"No {arguments.level}s.")


def _page(memory: Memory, arguments: Namespace, limit: int) -> Page[Item]:
    category, which = arguments.category, picked(arguments, "history", "as_of", "where")
    is_narrowed = arguments.history or arguments.as_of is not None or category is not None
    if is_narrowed and arguments.level != "semantic":
        raise InputError("--history, --as-of and --category are for semantics only.")
    if category is None:
        return memory.page(arguments.level, arguments.offset, limit, **which)
    inside = [item for item in memory.semantics(**which) if item.category == category]
    if not inside and category not in memory.categories():
        raise NotFoundError(f"There is no category {category!r}. See xmem category list.")
    return Page(inside[arguments.offset :][:limit], len(inside))


def _show(arguments: Namespace) -> str:
    with open_memory(arguments) as memory:
        story = memory.show(arguments.id)
    if arguments.json:
        return as_json(story)
    item = story.item
    fields = {
        "time": item.time.isoformat(timespec="seconds"),
        "session": item.session,
        "branch": item.branch,
        "age": f"{item.age_days:.0f} days",
        "importance": item.importance is not None and f"{item.importance:.2f}",
        "children": item.level != "episode" and " ".join(item.children),
        **{name.replace("_", " "): " ".join(ids) for name, ids in item.links.items()},
        "tool calls": item.tool_calls and as_json(item.tool_calls),
        "metadata": item.metadata and as_json(item.metadata),
    }
    lines = [row(item), *(f"  {k}: {one_line(str(v))}" for k, v in fields.items() if v)]
    sections = {
        "Sources": [row(each) for each in story.sources if each.id != item.id],
        "Wordings": [one_line(each) for each in story.wordings if len(story.wordings) > 1],
        "History": [row(each) for each in story.history if len(story.history) > 1],
    }
    for title, section in sections.items():
        lines += [f"{title}:", *(f"  {line}" for line in section)] if section else []
    return "\n".join(lines)


def _working(arguments: Namespace) -> str:
    with open_memory(arguments, "scope") as memory:
        turns = memory.working(**picked(arguments, "session", "branch", "turns"))
    empty = "No turns. xmem show ID gives a message's session and branch."
    return as_json(turns) if arguments.json else rows(turns, empty)


def _audit(arguments: Namespace) -> str:
    with open_memory(arguments, "scope") as memory:
        trail = memory.audit()
    if arguments.json:
        return as_json([each._asdict() for each in trail])
    return "\n".join(
        f"{time.isoformat(timespec='seconds')}  {name}  {number}  {' '.join(ids)}".rstrip()
        for time, name, number, ids in trail
    )
