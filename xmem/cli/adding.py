"""Commands that store: add, remember and fork."""

import sys
from argparse import Namespace
from typing import get_args

from xmem.chats import Format, read_chat
from xmem.chats.reimport import Unsure
from xmem.cli import options
from xmem.cli.opening import open_memory
from xmem.cli.options import Commands, picked
from xmem.cli.output import counted, holdings, row
from xmem.times import DateOrder

_LABEL = "a label, which stays; --scratch is for what goes with its session"


def register(commands: Commands) -> None:
    text = "Store chats: exports, JSON, JSON Lines, CSV, TSV, transcripts or captions."
    add = commands.add("add", _add, text, options.scope, options.builder).add_argument
    add("files", nargs="+", metavar="PATH", help="a file, a folder or a ZIP; - is standard input")
    add("--session", help=f"of messages that name none: {_LABEL}")
    add("--branch", help="of messages that name none")
    add("--format", choices=get_args(Format), help="if the file doesn't show it")
    add("--encoding", default="utf-8", help="such as cp1252 or utf-16 (%(default)s)")
    add("--date-order", choices=get_args(DateOrder), help="of dates like 03/09/24")
    add("--timezone", help="the speakers', as Europe/Lisbon or +01:00")
    text = "in a transcript, only the names given so open a message"
    add("--speaker", dest="speakers", action="append", default=[], metavar="NAME", help=text)
    add(
        "--ignore-ids", dest="keep_ids", action="store_false", help="if they clash with stored ones"
    )
    text = "for a message that may be a stored or forgotten one, changed since (%(default)s)"
    add("--unsure", choices=get_args(Unsure), default="refuse", help=text)
    text = "store documents and logs to be searched, with no facts"
    add("--no-extract", dest="extract", action="store_false", help=text)

    text = "Store one fact, preference, state or procedure as it is."
    add = commands.add("remember", _remember, text, options.scope).add_argument
    add("text")
    add("--kind", choices=("fact", "preference", "state", "procedure"), default="fact")
    add("--speaker", help='who "I" is in the text')
    add("--time", help="when it was said (now)")
    add("--session", help=_LABEL)
    add("--category", help="one that is defined")
    add("--weight", type=float, help="scales its importance (1)")
    add("--pin", dest="pinned", action="store_true", help="never let it fade")
    add("--replaces", metavar="ID", help="a semantic that it retires")

    text = "Start a branch that shares what a session holds now."
    add = commands.add("fork", _fork, text, options.scope).add_argument
    add("session")
    add("branch")
    add("--parent", help="fork this branch instead")


def _add(arguments: Namespace) -> str:
    reading = ("format", "encoding", "date_order", "timezone", "speakers", "keep_ids")
    sources = [sys.stdin.buffer if file == "-" else file for file in arguments.files]
    chat = read_chat(*sources, **picked(arguments, *reading))
    with open_memory(arguments, "nothing") as memory:
        adding = picked(arguments, "session", "branch", "unsure", "extract")
        added = memory.add_conversations(chat.conversations, **adding)
        lines = [chat.describe()]
        if added.forgotten:
            lines.append(f"Forgotten earlier, and left out: {added.forgotten}.")
        if added.skipped:
            lines.append(f"Changed, or perhaps forgotten earlier, and left out: {added.skipped}.")
        read = counted(len(chat.messages), "message")
        return "\n".join([*lines, f"Read {read} and added {added.new}. {holdings(memory)}"])


def _remember(arguments: Namespace) -> str:
    fields = picked(arguments, "kind", "speaker", "time", "session", "category", "weight", "pinned")
    with open_memory(arguments, "nothing") as memory:
        return row(
            memory.get(memory.remember(arguments.text, replaces=arguments.replaces, **fields))
        )


def _fork(arguments: Namespace) -> str:
    with open_memory(arguments, "scope") as memory:
        memory.fork(arguments.session, arguments.branch, parent=arguments.parent)
    return f"The session {arguments.session!r} now has the branch {arguments.branch!r}."
