"""Scripted language models for the benchmark's roles, and a run with them."""

import json
import os
import re
import threading
import time
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from fakes import FAKES, HashEmbedder, ScriptedReader

from xmem.bench.config import checked, compose, composing, quoted
from xmem.bench.runner import bench
from xmem.errors import InputError
from xmem.models.llm import Completion


class Log(list):
    """Tests clear it, which must not make the models that write to it other models."""

    def fingerprint(self):
        return None


CALLS = Log()
# With `FAKES` alone, the system xmem loads the real classifier.
FAKE_CLASSIFIER = "system.xmem.classifier._target_=fakes.by_sentence"


def run(out, *overrides, models=FAKES, **objects):
    """The records by system, and the summary."""
    bench([*models, f"out={quoted(out)}", *overrides], **objects)
    by_system = {}
    for row in map(json.loads, (out / "records.jsonl").read_text().splitlines()):
        by_system.setdefault(row["system"], []).append(row)
    return by_system, json.loads((out / "summary.json").read_text())


def two_conversations(path):
    talks = [
        {
            "id": name,
            "messages": [{"id": "m", "content": f"I keep {thing}."}, {"content": "Nice."}],
            "questions": [
                {"question": "What do I keep?", "answer": thing, "evidence": ["m"]},
                {"question": "What is kept?", "answer": "GOLDWORD", "category": "LABEL"},
            ],
        }
        for name, thing in (("talk_abs", "bees"), ("other", "goats"))
    ]
    path.write_text(json.dumps({"conversations": talks}))
    return ["dataset=own", f"dataset.path={quoted(path)}"]


def configured(*overrides):
    with composing():
        return checked(compose(overrides))


class CountingEmbedder(HashEmbedder):
    """Notes each text in its process's file in `folder`. It starts once `jobs` processes have come,
    and is slow, so that they all want the same texts at the same time."""

    def __init__(self, folder, jobs):
        super().__init__()
        self.folder, self.jobs = folder, jobs

    def embed(self, texts, kind):
        with Path(self.folder, str(os.getpid())).open("a") as file:
            file.writelines(f"{kind} {json.dumps(text)}\n" for text in texts)
        deadline = time.monotonic() + 60
        while len(os.listdir(self.folder)) < self.jobs:
            assert time.monotonic() < deadline, "the jobs didn't run side by side"
            time.sleep(0.005)
        time.sleep(0.03)
        return super().embed(texts, kind)

    def count_tokens(self, text):
        return len(text.split())


class Prober(ScriptedReader):
    def __init__(self):
        super().__init__()
        self.name = "prober"

    def generate(self, prompt):
        return replace(super().generate(prompt), text="a probe's text")


class Caching(ScriptedReader):
    """Within a question it has 7 tokens of each later prompt cached. Every answer is cut."""

    def generate(self, prompt):
        return replace(super().generate(prompt), cut=True)

    def generate_all(self, prompts):
        CALLS.append(list(prompts))
        return [self.generate(prompt) for prompt in prompts]

    def for_question(self):
        return _Session(self)


class _Session:
    def __init__(self, reader):
        self._reader, self._cached = reader, 0

    def generate(self, prompt):
        cached, self._cached = self._cached, 7
        return replace(self._reader.generate(prompt), cached_tokens=cached)


class Writer(ScriptedReader):
    """Writes `reply` to every prompt."""

    def __init__(self, reply, window=2048):
        super().__init__(window=window)
        self.name, self.reply = "writer", reply

    def complete(self, prompt, max_tokens):
        if self.count_tokens(prompt) > self.window:
            raise InputError("The prompt is too long.")
        CALLS.append(prompt)
        return Completion(self._text(prompt), self.count_tokens(prompt), 3)

    def _text(self, prompt):
        return self.reply


class Judge(Writer):
    """Passes "who" and "what", fails "when", and writes `reply` for any other question."""

    def _text(self, prompt):
        word = re.search(r"Question: (\w+)|$", prompt)[1]
        return {"Who": "Yes.", "What": "**yes**", "When": "No, it is not."}.get(word, self.reply)


class WithoutLogprobs(BaseHTTPRequestHandler):
    """Answers with the word after "The code is", or else "yes", and is cut short by "Why".

    It refuses a question with "When" in words that quote the key.
    """

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.seen.append((self.headers["Authorization"], body))
        if "input" in body:
            rows = [{"index": at, "embedding": [1, len(t)]} for at, t in enumerate(body["input"])]
            return self._send(200, {"data": rows})
        prompt = body["messages"][0]["content"]
        if "Question: When" in prompt:
            return self._send(401, {"error": f"Wrong key: {self.headers['Authorization']}"})
        answer = re.search(r"The code is (\w+)|$", prompt)[1] or "yes"
        end = "length" if "Question: Why" in prompt else "stop"
        choice = {"message": {"content": answer}, "finish_reason": end}
        usage = {"prompt_tokens": len(prompt), "completion_tokens": 1}
        self._send(200, {"choices": [choice], "usage": usage})

    def do_GET(self):
        self._send(404, {})

    def _send(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with ThreadingHTTPServer(("127.0.0.1", 0), WithoutLogprobs) as server:
        server.seen = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def served(server, *roles):
    url = f"http://127.0.0.1:{server.server_port}/v1"
    settings = ("=server", ".model=m", f".base_url={url}", ".tokenizer=bytes")
    return [role + setting for role in roles for setting in settings]
