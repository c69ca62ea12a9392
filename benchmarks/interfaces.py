"""What the async API, the client over HTTP, and MCP add to each verb of the library.

Each gets the same calls on its own copy of the vault, so its times pair with the library's.
"""

import asyncio
import inspect
import os
import re
import subprocess
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from command_line import XMEM
from library import FILE, STORE
from timing import Samples
from workload import ACTOR, HITS, Message, Workload

import xmem
from xmem.serve.verbs import VERBS

_ROUNDS = 20
_SMALL = "small"
"""An actor for the verbs that go through a whole memory, whose own time would hide all else."""
_ABSENT = object()

Call = Callable[[str, str, dict[str, Any]], Awaitable[Any]]
"""Takes an actor, a verb and the keys of its body. It gives `_ABSENT` if it lacks the verb."""
Timed = Callable[..., Awaitable[Any]]


def _calling(vault: Any, is_remote: bool = False) -> Call:
    async def call(actor: str, name: str, arguments: dict[str, Any]) -> Any:
        if (verb := VERBS[name]).local and is_remote:
            return _ABSENT
        result = verb.apply(vault.memory(actor) if verb.is_scoped else vault, **arguments)
        return await result if inspect.isawaitable(result) else result

    return call


@asynccontextmanager
async def _library(folder: Path) -> AsyncIterator[Call]:
    with xmem.open(folder / FILE) as vault:
        yield _calling(vault)


@asynccontextmanager
async def _async(folder: Path) -> AsyncIterator[Call]:
    async with xmem.open_async(folder / FILE) as vault:
        yield _calling(vault)


@contextmanager
def connected(folder: Path, *options: str) -> Iterator[Any]:
    """The vault in a folder, through a server of its own."""
    command = [XMEM, "serve", "--vault", folder / FILE, "--port", "0", *options]
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True) as server,
    ):
        try:
            links = (re.search(r"(http\S+)/#token=(\S+)", line) for line in server.stdout)
            if not (link := next(filter(None, links), None)):
                raise RuntimeError(f"xmem serve didn't start: {(folder / 'log').read_text()}")
            with xmem.connect(link[1], link[2]) as vault:
                yield vault
        finally:
            server.terminate()


@asynccontextmanager
async def _http(folder: Path) -> AsyncIterator[Call]:
    with connected(folder) as vault:
        yield _calling(vault, is_remote=True)


@asynccontextmanager
async def _mcp(folder: Path) -> AsyncIterator[Call]:
    from mcp import Client, StdioServerParameters

    from xmem.serve.mcp import TOOLS

    tools = {verb.name: tool for tool, verb in TOOLS.items()}
    options = ["mcp", "--vault", str(folder / FILE), "--actor", ACTOR]
    server = StdioServerParameters(command=str(XMEM), args=options, env=dict(os.environ))
    async with Client(server) as client:

        async def call(actor: str, name: str, arguments: dict[str, Any]) -> Any:
            if actor != ACTOR or name not in tools:
                return _ABSENT
            arguments.pop("gate", None)  # it is off
            result = await client.call_tool(tools[name], arguments)
            if result.is_error:
                raise RuntimeError(result.content[0].text)
            return result.structured_content.get("id")

        yield call


async def _chat(timed: Timed, question: str, other: str, later: Iterator[Message]) -> None:
    new, fact, right = islice(later, 3)
    await timed("search", query=question, k=HITS)
    await timed("recall", query=other, gate=False)
    await timed("ask", question=question, gate=False, decline=False)
    await timed("prompt", query=other, record_use=False)
    await timed("page", level="semantic", limit=HITS)
    await timed("add", messages=[{key: new[key] for key in ("name", "time", "content")}])
    stated = await timed("remember", text=fact["content"], time=fact["time"])
    stated = await timed("correct", id=stated, text=right["content"])
    await timed("get", id=stated)
    await timed("show", id=stated)
    await timed("preview_restore", ids=[stated])
    await timed("restore", ids=[stated])
    await timed("forget", ids=[stated])


async def _upkeep(timed: Timed, file: Path) -> None:
    await timed("add_conversations", conversations=[[{"content": "I keep bees."}]], session="s")
    await timed("fork", session="s", branch="b")
    await timed("working", session="s", branch="b")
    await timed("define_category", name="Animals", description="bees and other animals")
    await timed("classify", query="What do I keep?")
    marks = {"weigh": {"weight": 2}, "categorise": {"category": "Animals"}}
    for mark in ("pin", "unpin", "use", "weigh", "categorise", "archive"):
        await timed(mark, ids=["semantic:1"], **marks.get(mark, {}))
    await timed("add_policy", action="archive", days=90)
    await timed("review")
    await timed("rebuild")
    await timed("remove_policy", key=1)
    await timed("remove_category", name="Animals")
    await timed("end_session", actor=_SMALL, session="s")
    await timed("drop_agent", actor=_SMALL, agent="coach")
    await timed("drop_pool", pool="team")
    await timed("export", path=file, overwrite=True)
    await timed("drop", actor=_SMALL)
    await timed("import_", path=file)


async def _times(
    interface: Callable[[Path], AbstractAsyncContextManager[Call]], work: Workload
) -> Samples:
    times: Samples = defaultdict(list)
    later, called = work.later(), set()
    with work.scratch(STORE) as folder:
        async with interface(folder) as call:

            async def timed(actor: str, verb: str, /, **arguments: Any) -> Any:
                called.add(verb)
                start = time.perf_counter()
                reply = await call(actor, verb, arguments)
                if reply is not _ABSENT:
                    times[verb].append(time.perf_counter() - start)
                return reply

            for town in ("Oslo", "Lima"):  # an update, which loads the entailment model
                await call(ACTOR, "remember", {"text": f"I live in {town} now.", "speaker": "Ana"})
            for questions in islice(
                zip(work.questions, work.other_questions, strict=True), _ROUNDS + 1
            ):
                called.clear()
                await _chat(partial(timed, ACTOR), *questions, later)
                await _upkeep(partial(timed, _SMALL), folder / "small.jsonl")
                await call(_SMALL, "drop", {"actor": _SMALL})
                for verb in [name for name in VERBS if name not in called]:
                    await timed(ACTOR, verb)  # the rest take no arguments
    return {verb: seconds[1:] for verb, seconds in times.items()}  # the first round warms up


def overheads(work: Workload) -> Samples:
    direct = asyncio.run(_times(_library, work))
    found = {f"{verb} in the library": seconds for verb, seconds in direct.items()}
    for name, interface in (("async", _async), ("HTTP", _http), ("MCP", _mcp)):
        for verb, seconds in asyncio.run(_times(interface, work)).items():
            pairs = zip(seconds, direct[verb], strict=True)
            found[f"{verb}, added by {name}"] = [through - bare for through, bare in pairs]
    return found
