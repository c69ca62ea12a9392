"""Commands that change items, named by their ids."""

from argparse import Namespace
from functools import partial

from xmem.cli import options
from xmem.cli.opening import open_memory
from xmem.cli.options import Commands, picked
from xmem.cli.output import counted, holdings, row, rows
from xmem.nodes import Level
from xmem.results import Mention
from xmem.text import one_line

_MARKS = {
    "pin": "Keep semantics from fading, and from all policies.",
    "unpin": "Let semantics fade again.",
    "use": "Record that semantics, or those in other items, have served.",
    "archive": "Keep semantics as history only.",
    "restore": "Undo the retirement or archiving of semantics.",
}


def register(commands: Commands) -> None:
    text = "Erase a semantic's words, and state others in their place."
    add = commands.add("correct", _correct, text, options.wide_scope).add_argument
    add("id")
    add("text")

    for verb, text in _MARKS.items():
        commands.add(verb, partial(mark, verb, ()), text, options.wide_scope, options.ids)
    text, run = "Scale the importance of semantics.", partial(mark, "weigh", ("weight",))
    add = commands.add("weigh", run, text, options.wide_scope, options.ids).add_argument
    add("--weight", type=float, required=True, help="0 or more; 1 is neutral")

    text = "Erase items, and all that derives from them, for good."
    add = commands.add("forget", _forget, text, options.wide_scope, options.ids).add_argument
    add("--dry-run", action="store_true", help="list what would go, and erase nothing")
    add("--no-echoes", dest="echoes", action="store_false", help="leave other messages as they are")


def mark(verb: str, names: tuple[str, ...], arguments: Namespace) -> str:
    """Call the verb with the options of these names, and show the items as they now are."""
    with open_memory(arguments) as memory:
        getattr(memory, verb)(arguments.ids, **picked(arguments, *names))
        return rows(map(memory.get, dict.fromkeys(arguments.ids)))


def _correct(arguments: Namespace) -> str:
    with open_memory(arguments) as memory:
        new = memory.get(memory.correct(arguments.id, arguments.text))
    return f"Erased the old words of {arguments.id}.\n{row(new)}"


def _forget(arguments: Namespace) -> str:
    """Only a dry run quotes any text, which would live on in a log."""
    with open_memory(arguments) as memory:
        if arguments.dry_run:
            plan = memory.forget(arguments.ids, dry_run=True, echoes=arguments.echoes)
            lines = [f"{counted(len(plan), 'item')} would go:", rows(plan)]
            if plan.blanked:
                lines += ["These messages would lose words:", rows(map(memory.get, plan.blanked))]
            return "\n".join([*lines, *_remaining(plan.remaining), "Nothing was erased."])
        levels: tuple[Level, ...] = "message", "semantic"
        page = partial(memory.page, limit=0, history=True)
        before = {level: page(level).total for level in levels}
        done = memory.forget(arguments.ids, echoes=arguments.echoes)
        gone = " and ".join(counted(before[level] - page(level).total, level) for level in levels)
        blanked = f", and {counted(len(done.blanked), 'message')} lost words" * bool(done.blanked)
        line = f"Forgot {counted(done, 'item')}: {gone} went{blanked}. {holdings(memory)}"
        return "\n".join([line, *_remaining(done.remaining)])


def _remaining(mentions: list[Mention]) -> list[str]:
    lines = [f"  the {each.field} of {one_line(each.id)}" for each in mentions]
    return lines and ["Some of the words also stand, and stay, in:", *lines]
