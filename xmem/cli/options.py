"""Declaring commands, and the options that several of them share."""

from argparse import Action, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from json import loads
from typing import Any

MODEL = "a hub name, a folder, openai:MODEL or MODEL@URL"
Options = Callable[[ArgumentParser], None]


class Commands:
    def __init__(self, parser: ArgumentParser) -> None:
        self._commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(
        self, name: str, run: Callable[[Namespace], str], text: str, *shared: Options
    ) -> ArgumentParser:
        parser = self._parser(name, text)
        parser.set_defaults(run=run)
        for options in shared:
            options(parser)
        return parser

    def group(self, name: str, text: str) -> "Commands":
        return Commands(self._parser(name, text))

    def _parser(self, name: str, text: str) -> ArgumentParser:
        # A shortened option could come to mean another scope.
        return self._commands.add_parser(name, help=text, description=text, allow_abbrev=False)


def vault(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--vault", default="memory.db", help="a file or a postgresql:// URL (%(default)s)"
    )
    parser.add_argument("--embedder", help=f"{MODEL} (the vault's own)")
    parser.add_argument("--index", help="Qdrant's URL ($XMEM_INDEX)")
    parser.add_argument("--cache", help="Redis's URL ($XMEM_CACHE_URL)")


def scope(parser: ArgumentParser) -> None:
    vault(parser)
    group = parser.add_argument_group("scope")
    group.add_argument("--actor", help="whose memory")
    group.add_argument("--agent", help="what is private to this agent of the actor")
    group.add_argument("--scratch", metavar="SESSION", help="what is kept for this session only")
    group.add_argument("--pool", help="a shared pool, in place of an actor")


def wide_scope(parser: ArgumentParser) -> None:
    """For the commands that cover all that is readable, not only the narrowest scope."""
    scope(parser)
    parser.add_argument(
        "--with-pool", action="append", default=[], metavar="POOL", help="read this pool too"
    )


def builder(parser: ArgumentParser) -> None:
    parser.add_argument("--llm", help=f"writes facts, summaries and labels: {MODEL} (none)")


def json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the whole result as JSON")


def ids(parser: ArgumentParser) -> None:
    parser.add_argument("ids", nargs="+", metavar="ID", help="as xmem list and search show them")


def where(parser: ArgumentParser) -> None:
    text = "only this session, role, speaker or metadata.NAME; may be repeated"
    parser.add_argument("--where", action=_Where, metavar="KEY=VALUE", help=text)


class _Where(Action):
    """Gathers the conditions into the library's `where`."""

    def __call__(
        self, parser: ArgumentParser, found: Namespace, given: Any, option_string: Any = None
    ) -> None:
        key, is_pair, value = given.partition("=")
        found.where = found.where or {}
        if is_pair and key in ("session", "role", "speaker"):
            found.where.setdefault(key, []).append(value)
        elif is_pair and key.startswith("metadata."):
            name, metadata = key.partition(".")[2], found.where.setdefault("metadata", {})
            if name in metadata:
                parser.error(f"--where takes one value for {key}")
            metadata[name] = _json_or_text(value)
        else:
            parser.error("--where takes session=, role=, speaker= or metadata.NAME=, with a value")


def _json_or_text(value: str) -> Any:
    try:
        return loads(value, parse_constant=str)
    except (ValueError, RecursionError):
        return value


def count(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"{text!r} is not a whole number, 0 or more")
    return int(text)


def picked(arguments: Namespace, *names: str) -> dict[str, Any]:
    """Options as the keyword arguments of the same names."""
    return {name: getattr(arguments, name) for name in names}
