"""The command that serves one memory over MCP. It imports the SDK late, as that is an extra."""

import os
from argparse import Namespace

from xmem.cli import options
from xmem.cli.opening import open_memory
from xmem.cli.options import MODEL, Commands
from xmem.errors import extra
from xmem.models.reader import DEFAULT_READER


def register(commands: Commands) -> None:
    text = "Serve one memory to an MCP client, over standard input and output."
    parser = commands.add("mcp", _mcp, text, options.wide_scope, options.builder)
    parser.set_defaults(shows_progress=False)  # standard error may be the client's terminal
    add = parser.add_argument
    add("--gate", action="store_true", help="let recall probe the reader, for a smaller context")
    add("--reader", default=DEFAULT_READER, help=f"counts tokens: {MODEL} (%(default)s)")


def _mcp(arguments: Namespace) -> str:
    with extra("mcp"):
        from xmem.serve.mcp import make_server

    with open_memory(arguments, "nothing", reader=arguments.reader) as memory:
        try:
            make_server(memory, arguments.gate).run("stdio")
        finally:
            # The SDK diverts stdout only while it serves, and what was buffered comes out later.
            os.dup2(2, 1)
    return ""
