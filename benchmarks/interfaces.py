"""What HTTP and MCP add to a library call, their clients included.

Each gets the same calls on its own copy of the vault, so its times pair with the library's.
"""

import asyncio
import os
import re
import subprocess
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from command_line import XMEM
from library import FILE, STORE, opened
from timing import Samples
from workload import ACTOR, HITS, Workload

_ROUNDS = 30

Call = Callable[[str, dict[str, Any]], Awaitable[Any]]
"""Takes a verb and its arguments, as the servers name them."""


@asynccontextmanager
async def _library(folder: Path) -> AsyncIterator[Call]:
    with opened(folder) as memory:
        verbs = {
            "add": memory.add,
            "search": memory.search,
            "recall": lambda query: memory.recall(query, gate=False),
            "remember": lambda **given: {"id": memory.remember(**given)},
            "correct": lambda id, text: {"id": memory.correct(id, text)},
            "forget": lambda ids: memory.forget(ids),
        }

        async def call(verb: str, arguments: dict[str, Any]) -> Any:
            return verbs[verb](**arguments)

        yield call


@asynccontextmanager
async def _http(folder: Path) -> AsyncIterator[Call]:
    import httpx

    command = [XMEM, "serve", "--vault", folder / FILE, "--port", "0"]
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True) as server,
    ):
        try:
            links = (re.search(r"(http\S+)/#token=(\S+)", line) for line in server.stdout)
            if not (link := next(filter(None, links), None)):
                raise RuntimeError(f"xmem serve didn't start: {(folder / 'log').read_text()}")
            token = {"Authorization": f"Bearer {link[2]}"}
            with httpx.Client(base_url=link[1], headers=token, timeout=300, trust_env=False) as web:

                async def call(verb: str, arguments: dict[str, Any]) -> Any:
                    body = {"scope": {"actor": ACTOR}} | arguments
                    body |= {"gate": False} if verb == "recall" else {}  # as MCP's is
                    return web.post(f"/v1/{verb}", json=body).raise_for_status().json()

                yield call
        finally:
            server.terminate()


@asynccontextmanager
async def _mcp(folder: Path) -> AsyncIterator[Call]:
    from mcp import Client, StdioServerParameters

    options = ["mcp", "--vault", str(folder / FILE), "--actor", ACTOR]
    server = StdioServerParameters(command=str(XMEM), args=options, env=dict(os.environ))
    async with Client(server) as client:

        async def call(verb: str, arguments: dict[str, Any]) -> Any:
            result = await client.call_tool(verb, arguments)
            if result.is_error:
                raise RuntimeError(result.content[0].text)
            return result.structured_content

        yield call


async def _times(
    interface: Callable[[Path], AbstractAsyncContextManager[Call]], work: Workload
) -> Samples:
    times: Samples = defaultdict(list)
    later = work.later()
    with work.scratch(STORE) as folder:
        async with interface(folder) as call:

            async def timed(verb: str, **arguments: Any) -> Any:
                start = time.perf_counter()
                reply = await call(verb, arguments)
                times[verb].append(time.perf_counter() - start)
                return reply

            for town in ("Oslo", "Lima"):  # an update, which loads the entailment model
                await call("remember", {"text": f"I live in {town} now.", "speaker": "Ana"})
            for question, other in islice(
                zip(work.questions, work.other_questions, strict=True), _ROUNDS + 1
            ):
                new, fact, right = islice(later, 3)
                await timed("search", query=question, k=HITS)
                await timed("recall", query=other)
                await timed(
                    "add", messages=[{key: new[key] for key in ("name", "time", "content")}]
                )
                stated = await timed("remember", text=fact["content"], time=fact["time"])
                stated = await timed("correct", id=stated["id"], text=right["content"])
                await timed("forget", ids=[stated["id"]])
    return {verb: seconds[1:] for verb, seconds in times.items()}  # the first round warms up


def overheads(work: Workload) -> Samples:
    direct = asyncio.run(_times(_library, work))
    found = {f"{verb} in the library": seconds for verb, seconds in direct.items()}
    for name, interface in (("HTTP", _http), ("MCP", _mcp)):
        for verb, seconds in asyncio.run(_times(interface, work)).items():
            pairs = zip(seconds, direct[verb], strict=True)
            found[f"{verb}, added by {name}"] = [through - bare for through, bare in pairs]
    return found
