"""Commands for the HTTP server: serve, and token create, list and revoke."""

import ipaddress
import logging
import signal
import sys
from argparse import Namespace
from typing import get_args

from xmem.cli import options
from xmem.cli.opening import open_vault
from xmem.cli.options import MODEL, Commands, picked
from xmem.cli.output import as_json, note, write
from xmem.errors import InputError, extra
from xmem.models.reader import DEFAULT_READER
from xmem.serve.bodies import MAX_WAIT_SECONDS
from xmem.settings import Settings
from xmem.storage.tokens import FIRST, Access, Token


def register(commands: Commands) -> None:
    text = "Serve the HTTP API and the inspector."
    parser = commands.add("serve", _serve, text, options.vault, options.builder)
    parser.set_defaults(shows_progress=False)
    add = parser.add_argument
    add("--host", default="127.0.0.1", help="the address to listen on (%(default)s)")
    add("--port", type=options.count, default=8420, help="0 takes any free one (%(default)s)")
    text = "a name by which clients reach the server, as behind a proxy"
    add("--public-host", action="append", default=[], metavar="HOST[:PORT]", help=text)
    text = "let all programs on this machine read and erase everything"
    add("--no-token", dest="needs_token", action="store_false", help=text)
    add("--reader", default=DEFAULT_READER, help=f"{MODEL} (%(default)s)")
    add("--prober", help="the model that the gate probes, if not the reader")
    text = "how many requests may run the reader at once (%(default)s)"
    # On a CPU, more would each take longer, and no refusal can end a call that has begun.
    add("--readers", type=options.count, default=2, metavar="N", help=text)
    text = "refuse a request that would wait longer for its turn (%(default)s)"
    add("--max-wait", type=options.count, default=MAX_WAIT_SECONDS, metavar="SECONDS", help=text)
    text, held = "how many messages to keep in RAM (%(default)s)", Settings().held_messages
    add("--held-messages", type=options.count, default=held, metavar="N", help=text)

    tokens = commands.group("token", "Make, list and revoke the tokens that servers accept.")
    add = tokens.add("create", _create, "Print a new token, once.", options.vault).add_argument
    add("name")
    add("--actor", action="append", default=[], help="one that it reaches; may be repeated")
    add("--pool", action="append", default=[], help="the same for a pool")
    add("--all", action="store_true", help="all actors and pools, also future ones")
    text = "only admin drops a pool or sets its policies (write, and with --all admin)"
    add("--access", choices=get_args(Access), help=text)
    tokens.add("list", _list, "List the tokens' names and reach.", options.vault, options.json)
    tokens.add("revoke", _revoke, "Revoke a token at once.", options.vault).add_argument("name")


def _serve(arguments: Namespace) -> str:
    with extra("serve"):
        from xmem.serve import listening
        from xmem.serve.app import make_app
        from xmem.serve.guard import public_host
    if arguments.port > 65535 or not (arguments.readers and arguments.max_wait):
        raise InputError("--port is at most 65535, and --readers and --max-wait are at least 1.")
    hosts = list(map(public_host, arguments.public_host))
    with listening.listen(arguments.host, arguments.port) as listener:
        is_local = ipaddress.ip_address(listener.getsockname()[0]).is_loopback
        if not arguments.needs_token and (hosts or not is_local):
            raise InputError("--no-token is only for loopback, with no --public-host.")
        models = picked(arguments, "reader", "prober")
        settings = picked(arguments, "held_messages")
        with open_vault(arguments, may_be_new=True, settings=settings, **models) as vault:
            limits = picked(arguments, "readers", "max_wait", "needs_token")
            app = make_app(vault, public_hosts=hosts, **limits)
            logging.basicConfig(format="%(asctime)s %(message)s")
            logging.getLogger("xmem.serve").setLevel(logging.INFO)
            # uvicorn finishes the requests in hand, and then raises the signal again.
            signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
            url = listening.url(listener)
            if arguments.needs_token and (secret := vault.tokens.create_first()):
                write(f"The token {FIRST!r} reaches all actors, and is shown only now: {secret}")
                write(f"Open the inspector with it: {url}/#token={secret}")
            elif arguments.needs_token and not vault.tokens.all():
                note("all tokens have been revoked. Make one with xmem token create.")
            if not is_local:
                note("this is plain HTTP. Put a proxy with TLS in front.")
            write(f"Serving at {url}")
            listening.server(app).run([listener])
    return "Stopped."


def _create(arguments: Namespace) -> str:
    if arguments.all == bool(arguments.actor or arguments.pool):
        raise InputError("Say what the token reaches: either --actor and --pool, or --all.")
    with open_vault(arguments, may_be_new=True) as vault:
        reach = arguments.actor, arguments.pool, arguments.all
        return vault.tokens.create(arguments.name, *reach, arguments.access)


def _list(arguments: Namespace) -> str:
    with open_vault(arguments) as vault:
        tokens = vault.tokens.all()
    return as_json(tokens) if arguments.json else "\n".join(map(_row, tokens)) or "No tokens."


def _revoke(arguments: Namespace) -> str:
    with open_vault(arguments) as vault:
        vault.tokens.revoke(arguments.name)
    return f"Revoked the token {arguments.name!r}."


def _row(token: Token) -> str:
    named = [*(f"actor {n!r}" for n in token.actors), *(f"pool {n!r}" for n in token.pools)]
    reach = "all actors and pools" if token.everything else ", ".join(named) or "nothing any more"
    return f"{token.name}  {token.made:%Y-%m-%d}  {token.access}  {reach}"
