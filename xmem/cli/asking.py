"""Commands that retrieve: search, recall, ask, profile and prompt."""

from argparse import ArgumentParser, Namespace
from typing import Any, get_args

from xmem.cli import options
from xmem.cli.opening import open_memory
from xmem.cli.options import MODEL, Commands, picked
from xmem.cli.output import as_json, note, rows
from xmem.models.named import as_reader
from xmem.models.reader import DEFAULT_READER
from xmem.nodes import Level
from xmem.results import Recall

_ASKING = ("now", "speaker", "as_of", "since", "until", "category", "where", "widen")


def register(commands: Commands) -> None:
    add = commands.add("search", _search, "List the items that match best.", _query).add_argument
    add("--level", choices=get_args(Level), default="message")
    add("-k", "--k", type=int, default=10, help="how many (%(default)s)")
    commands.add("recall", _recall, "Print a context for a prompt.", _query, _gated)
    add = commands.add("ask", _ask, "Answer a question from memory.", _query, _gated).add_argument
    add("--no-decline", dest="decline", action="store_false", help="guess if there is no answer")

    text = "Print who this is: lasting facts by theme."
    add = commands.add("profile", _profile, text, options.wide_scope, options.json).add_argument
    add("--budget", type=int, help="the most tokens")
    add("--speaker", help="whose facts to give")
    add("--now", help="the present, such as 2024-03-09")

    text = "Print an agent's prompt as JSON chat messages."
    add = commands.add("prompt", _prompt, text, options.wide_scope, _asker).add_argument
    add("query", nargs="?", help="by default the user's latest turn")
    add("--budget", type=int, help="the most tokens in all messages")
    add("--session", help="whose last turns to give")
    add("--branch")
    add("--turns", type=int, default=10, help="how many (%(default)s)")
    add("--no-use", dest="record_use", action="store_false", help="don't record what was recalled")


def _query(parser: ArgumentParser) -> None:
    options.wide_scope(parser)
    options.json(parser)
    options.where(parser)
    _asker(parser)
    add = parser.add_argument
    add("query")
    add("--as-of", help="read the memory as it stood then")
    add("--since", help="only what was said from then on")
    add("--until", help="only what was said up to then")
    add("--category", help="only this category, or with auto the query's own")
    add("--widen", action="store_true", default=None, help="drop the category and dates if need be")


def _asker(parser: ArgumentParser) -> None:
    parser.add_argument("--now", help="when the query is asked, such as 2024-03-09")
    parser.add_argument("--speaker", help='who "I" is in the query')


def _gated(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--budget", type=int, help="the most tokens of context")
    add("--no-gate", dest="gate", action="store_false", help="don't probe the reader")
    add("--reader", default=DEFAULT_READER, help=f"{MODEL} (%(default)s)")
    add("--prober", help="the model that the gate probes, if not the reader")
    add("--trace", action="store_true", help="show each decision")


def _search(arguments: Namespace) -> str:
    with open_memory(arguments) as memory:
        found = memory.search(arguments.query, **picked(arguments, "level", "k", *_ASKING))
    return as_json(found) if arguments.json else rows(found, "Nothing found.")


def _recall(arguments: Namespace) -> str:
    with open_memory(arguments, **_readers(arguments)) as memory:
        recall = memory.recall(arguments.query, **picked(arguments, "budget", "gate", *_ASKING))
    return as_json(recall) if arguments.json else recall.text + _trace(arguments, recall)


def _ask(arguments: Namespace) -> str:
    with open_memory(arguments, **_readers(arguments)) as memory:
        given = picked(arguments, "budget", "gate", "decline", *_ASKING)
        answer = memory.ask(arguments.query, **given)
    if arguments.json:
        return as_json(answer)
    if answer.cut:
        note("the answer was cut off at the reader's length limit.")
    context = f"\n\n{answer.recall.text}" if arguments.trace else ""
    return answer.text + context + _trace(arguments, answer.recall)


def _profile(arguments: Namespace) -> str:
    with open_memory(arguments) as memory:
        profile = memory.profile(**picked(arguments, "budget", "speaker", "now"))
    return as_json(profile) if arguments.json else profile.text


def _prompt(arguments: Namespace) -> str:
    given = picked(
        arguments, "budget", "session", "branch", "turns", "record_use", "now", "speaker"
    )
    with open_memory(arguments) as memory:
        return as_json(memory.prompt(arguments.query, **given).messages)


def _readers(arguments: Namespace) -> dict[str, Any]:
    if not arguments.gate:
        return {"reader": as_reader(arguments.reader, probes=False)}
    return picked(arguments, "reader", "prober")


def _trace(arguments: Namespace, recall: Recall) -> str:
    lines = ["", ""]
    for step in recall.trace:
        entropy = " -> ".join(f"{h:.2f}" for h in (step.before, step.after) if h is not None)
        answer = "" if step.answer is None else f'"{step.answer}"' + " (cut)" * step.cut
        parts = (f"{step.action:6}", " ".join(step.ids), entropy, answer, f"({step.reason})")
        lines.append("  ".join(part for part in parts if part))
    cached = f", {recall.cached_tokens} of them cached" if recall.cached_tokens else ""
    lines.append(f"{recall.tokens} tokens of context, {recall.probe_tokens} in probes{cached}")
    return "\n".join(lines) if arguments.trace else ""
