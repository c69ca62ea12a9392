"""Each command that writes takes an LLM builder. They run as processes, on stand-in models."""

import asyncio
import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import pytest
from conversations import turns
from mcp import Client, StdioServerParameters
from pydantic_core import to_jsonable_python
from scripted_llm import LATER, opened, texts

TESTS = Path(__file__).parents[1]
ENV = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, [TESTS, TESTS.parent]))}
XMEM = """
import sys
import fakes, xmem.cli, xmem.vault

xmem.vault.as_embedder = lambda *_, **__: fakes.HashEmbedder()
xmem.vault.as_reader = lambda *_, **__: fakes.ScriptedReader()
xmem.vault.built_in_classifier = lambda: fakes.by_sentence
xmem.vault.relate = lambda pairs, model: xmem.curation.relations.sift(pairs)[0]
sys.exit(xmem.cli.main())
"""
CHAT = to_jsonable_python([*turns("Ana: I keep bees.", *["Ben: Nice!"] * 3), LATER])
WRITTEN = "Ana keeps bees."


class Writing(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send({"data": [{"id": "writer", "max_model_len": 16_000}]})

    def do_POST(self):
        self.server.seen.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        message = {"content": f"Episode 1-4: Ana keeps bees.\n- {WRITTEN} [1]"}
        usage = {"prompt_tokens": 9, "completion_tokens": 7}
        self.send({"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage})

    def send(self, body):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def llm():
    with HTTPServer(("127.0.0.1", 0), Writing) as server:
        server.seen = []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def add(command, folder):
    (folder / "chat.json").write_text(json.dumps(CHAT))
    subprocess.run([*command, "chat.json"], cwd=folder, env=ENV, check=True)


def serve(command, folder):
    command = [*command, "--port", "0", "--no-token"]
    with subprocess.Popen(command, cwd=folder, env=ENV, stdout=subprocess.PIPE, text=True) as run:
        try:
            url = next(at[1] for line in run.stdout if (at := re.search(r"Serving at (\S+)", line)))
            body = {"scope": {"actor": "default"}, "messages": CHAT}
            httpx.post(f"{url}/v1/add", json=body, timeout=60, trust_env=False).raise_for_status()
        finally:
            run.terminate()


def mcp(command, folder):
    async def call():
        server = StdioServerParameters(command=command[0], args=command[1:], env=ENV, cwd=folder)
        async with asyncio.timeout(120), Client(server, mode="legacy") as client:
            return await client.call_tool("add", {"messages": CHAT})

    assert not asyncio.run(call()).is_error


@pytest.mark.parametrize("store", [add, serve, mcp])
def test_the_llm_that_a_command_is_given_writes_the_facts(store, llm, tmp_path):
    named = f"writer@http://127.0.0.1:{llm.server_port}/v1#bytes"
    store([sys.executable, "-c", XMEM, store.__name__, "--llm", named], tmp_path)
    (request,) = llm.seen
    assert request["model"] == "writer"
    assert "Ana: I keep bees." in request["messages"][-1]["content"]
    with opened(path=tmp_path / "memory.db") as vault:
        assert texts(vault.memory("default").semantics()) == [WRITTEN]
