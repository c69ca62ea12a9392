"""Two servers on one PostgreSQL under load, with a restart of the database midway.

    python benchmarks/load.py [--seconds 300] [--clients 32] [--actors 200]

Each client sends its next request as soon as it has a reply, for any actor and to either server.
Actors say the lines of the bundled chat. Each message holds its own id, which names its actor, so
any reply shows whether it holds another's words or forgotten ones. The exit status is 1 if a
promise was broken. To measure another commit, put its checkout first on PYTHONPATH.
"""

import argparse
import asyncio
import json
import os
import platform
import random
import re
import subprocess
import sys
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import httpx
import numpy as np
import psutil

import xmem

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))
import postgres  # noqa: E402

(CHAT,) = json.loads((ROOT / "xmem/data/demo.json").read_text("utf-8"))["conversations"]
MIX = {"add": 35, "search": 25, "recall": 30, "forget": 7, "ask": 2, "trespass": 1}
ID = re.compile(r"ref(\d+)x\d+")
RECOVERY_SECONDS = 30
SAMPLE_SECONDS = 2


@dataclass
class Actor:
    number: int
    token: str
    sent: dict[str, str] = field(default_factory=dict)
    """The text of each message, whether or not it was acknowledged."""
    kept: list[str] = field(default_factory=list)
    """Acknowledged, and never named in a forget."""
    forgotten: set[str] = field(default_factory=set)

    @property
    def name(self):
        return f"actor/{self.number}"

    def next_message(self):
        id = f"ref{self.number}x{len(self.sent)}"
        line = CHAT["messages"][(self.number * 37 + len(self.sent)) % len(CHAT["messages"])]
        # Inside the longest sentence, so that the facts drawn from it hold the id too.
        longest = max(re.findall(r"[^.!?]+", line["content"]), key=len)
        self.sent[id] = line["content"].replace(longest, f"{longest} ({id})", 1)
        return {"id": id, "name": line["name"], "content": self.sent[id]}


class Run:
    def __init__(self, urls, actors):
        self.urls, self.actors = urls, actors
        self.seconds = defaultdict(list)
        self.failures, self.violations = [], []

    async def call(self, http, server, actor, verb, expected=200, named=None, **body):
        """The reply, checked, or None if the request failed."""
        forgotten, began = set(actor.forgotten), time.monotonic()
        try:
            reply = await http.post(
                f"{self.urls[server]}/v1/{verb}",
                json={"scope": {"actor": (named or actor).name}, **body},
                headers={"Authorization": f"Bearer {actor.token}"},
            )
            status = reply.status_code
        except httpx.TransportError as error:
            status = type(error).__name__
        if status == 503 and "busy" in reply.text:
            self.seconds[f"{verb} (refused)"].append(time.monotonic() - began)
            await asyncio.sleep(float(reply.headers["Retry-After"]))
            return None
        if status not in (200, 403, 404):
            self.failures.append((verb, status, began, time.monotonic()))
            await asyncio.sleep(0.5)
            return None
        if status != expected:
            self.violations.append(f"{verb} for {actor.name} gave {status}, not {expected}")
            return None
        self.seconds[verb if status == 200 else f"{verb} ({status})"].append(
            time.monotonic() - began
        )
        if status == 200:
            self._check_words(actor, forgotten, verb, reply.json())
        return reply.json()

    def _check_words(self, actor, forgotten, verb, reply):
        if verb == "ask":  # a reader may miscopy an id, so only what it was given counts
            reply = reply["recall"]["text"], reply["recall"]["items"]
        for found in ID.finditer(json.dumps(reply)):
            if int(found[1]) != actor.number:
                self.violations.append(f"leak: {verb} for {actor.name} gave {found[0]}")
            elif found[0] in forgotten:
                self.violations.append(f"forgotten: {verb} gave {found[0]}")

    async def client(self, seed, until):
        draw = random.Random(seed)
        async with connection() as http:
            while time.monotonic() < until:
                (verb,) = draw.choices(list(MIX), list(MIX.values()))
                await self.step(http, draw, verb, *draw.sample(self.actors, 2))

    async def step(self, http, draw, verb, actor, other):
        here, there = draw.sample(range(2), 2)
        query = draw.choice(CHAT["questions"])["question"]
        if verb == "forget" and actor.kept:
            id = actor.kept.pop(draw.randrange(len(actor.kept)))
            if await self.call(http, here, actor, "forget", ids=[id]):
                actor.forgotten.add(id)
                await self.call(http, there, actor, "get", 404, ids=[id])
        elif verb in ("add", "forget"):
            message = actor.next_message()
            if await self.call(http, here, actor, "add", messages=[message], session="s"):
                await self.call(http, there, actor, "get", ids=[message["id"]])
                actor.kept.append(message["id"])
        elif verb == "search":
            level = draw.choice(["message", "semantic", "episode", "theme"])
            await self.call(http, here, actor, "search", query=query, level=level, k=10)
        elif verb == "recall":
            await self.call(http, here, actor, "recall", query=query, gate=False)
        elif verb == "ask":
            await self.call(http, here, actor, "ask", question=query)
        else:
            await self.call(http, here, actor, "messages", 403, named=other)

    async def warm_up(self, server):
        """Load the three models, which the first requests would otherwise wait for."""
        actor = self.actors[server]
        said = [{"content": f"I live in {city}."} for city in ("Tartu", "Ghent", "Porto")]
        async with connection() as http:
            await self.call(http, server, actor, "add", messages=said)
            await self.call(http, server, actor, "ask", question="Where do I live?")

    async def restart(self, database, at):
        """When it began, when the database was back, and when both servers were healthy."""
        await asyncio.sleep(at - time.monotonic())
        began = time.monotonic()
        await asyncio.to_thread(database.restart)
        back = time.monotonic()
        async with connection() as http:
            for url in self.urls:
                while (await http.get(f"{url}/health")).status_code != 200:
                    if time.monotonic() > back + RECOVERY_SECONDS:
                        self.violations.append(
                            f"not healthy {RECOVERY_SECONDS} s after the restart"
                        )
                        break
                    await asyncio.sleep(0.05)
        return began, back, time.monotonic()

    async def audit(self, server):
        """All that was acknowledged is there. `call` checks that nothing else is."""
        async with connection() as http:
            for actor in self.actors:
                await self.call(http, server, actor, "semantics", history=True, limit=1000)
                stored, total = [], 1
                while len(stored) < total:
                    page = await self.call(http, server, actor, "messages", offset=len(stored))
                    if page is None:
                        break
                    stored, total = stored + page["items"], page["total"]
                texts = {item["id"]: item["text"] for item in stored}
                lost = (id for id in actor.kept if texts.get(id) != actor.sent[id])
                self.violations += [f"lost: {id} on server {server}" for id in lost]


def connection():
    return httpx.AsyncClient(timeout=300, trust_env=False)


@contextmanager
def server(vault, log):
    code = "import sys, xmem.cli; sys.exit(xmem.cli.main())"
    command = [sys.executable, "-P", "-c", code, "serve", "--vault", vault, "--port", "0"]
    with (
        log.open("w") as errors,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True) as process,
    ):
        try:
            if not (found := re.search(r"Serving at (\S+)", process.stdout.readline())):
                sys.exit(f"A server didn't start. See {log}.")
            yield found[1], psutil.Process(process.pid)
        finally:
            process.terminate()


async def sample(processes, began, until):
    samples = []
    while (now := time.monotonic()) < until:
        sizes = [round(each.memory_info().rss / 2**20) for each in processes]
        samples.append({"second": round(now - began), "mb": sizes})
        await asyncio.sleep(SAMPLE_SECONDS)
    return samples


async def measure(run, database, processes, options):
    await asyncio.gather(run.warm_up(0), run.warm_up(1))
    run.seconds.clear()
    until = (began := time.monotonic()) + options.seconds
    memory, (stopped, back, healthy), *_ = await asyncio.gather(
        sample(processes, began, until),
        run.restart(database, began + options.seconds / 2),
        *(run.client(seed, until) for seed in range(options.clients)),
    )
    seconds = time.monotonic() - began
    verbs = {verb: percentiles(times) for verb, times in sorted(run.seconds.items())}
    await asyncio.gather(run.audit(0), run.audit(1))

    served = sum(each["count"] for verb, each in verbs.items() if "refused" not in verb)
    excused = Counter()
    for verb, status, sent, ended in run.failures:
        if status == 503 and sent < healthy and ended > stopped:
            excused[verb] += 1
        else:
            run.violations.append(f"error: {verb} gave {status} at {ended - began:.1f} s")
    sizes = np.array([each["mb"] for each in memory])
    growth = sizes[len(sizes) // 2 :].max(0) - sizes[: len(sizes) // 2 + 1].max(0)
    if growth.max() > options.max_growth:
        run.violations.append(f"memory: a server grew by {growth.max()} MB in the second half")
    return {
        "machine": f"{platform.platform()}, {os.cpu_count()} cores",
        "clients": options.clients,
        "actors": options.actors,
        "seconds": round(seconds, 1),
        "requests_per_second": round(served / seconds, 1),
        "messages_kept": sum(len(actor.kept) for actor in run.actors),
        "messages_forgotten": sum(len(actor.forgotten) for actor in run.actors),
        "restart_seconds": round(back - stopped, 2),
        "recovery_seconds": round(healthy - back, 2),
        "failed_in_restart": dict(excused),
        "first_mb": sizes[0].tolist(),
        "peak_mb": sizes.max(0).tolist(),
        "second_half_growth_mb": growth.tolist(),
        "verbs": verbs,
        "violations": run.violations,
        "memory": memory,
    }


def percentiles(seconds):
    found = {f"p{n}_ms": round(np.percentile(seconds, n) * 1000) for n in (50, 95, 99)}
    return {"count": len(seconds), **found}


def show(result):
    print("| Verb | Requests | p50, ms | p95, ms | p99, ms |\n|---|---|---|---|---|")
    for verb, figures in result["verbs"].items():
        print(f"| {verb} | {' | '.join(map(str, figures.values()))} |")
    for name, value in result.items():
        if name not in ("verbs", "violations", "memory"):
            print(f"{name}: {value}")
    print(f"violations: {len(result['violations'])}", *result["violations"][:20], sep="\n  ")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    add = parser.add_argument
    add("--seconds", type=float, default=300)
    add("--clients", type=int, default=32)
    add("--actors", type=int, default=200)
    text = "the most MB by which a server's peak may rise in the second half (%(default)s)"
    add("--max-growth", type=int, default=200, help=text)
    add("--out", type=Path, default=Path("runs/load"), help="for result.json and the servers' logs")
    options = parser.parse_args()
    if options.actors < 2 or options.clients < 1 or options.seconds <= 0:
        parser.error("it takes two actors, a client and some time")
    options.out.mkdir(parents=True, exist_ok=True)

    with ExitStack() as stack:
        database = stack.enter_context(postgres.Server())
        url = database.new_database()
        with xmem.open(url) as vault:
            tokens = [vault.tokens.create(f"t{n}", f"actor/{n}") for n in range(options.actors)]
        started = [stack.enter_context(server(url, options.out / f"server{n}.log")) for n in (0, 1)]
        urls, processes = zip(*started, strict=True)
        run = Run(urls, [Actor(*each) for each in enumerate(tokens)])
        result = asyncio.run(measure(run, database, processes, options))
    (options.out / "result.json").write_text(json.dumps(result, indent=1))
    show(result)
    return 1 if result["violations"] else 0


if __name__ == "__main__":
    sys.exit(main())
