"""The examples, run as scripts. Only xmem's own models are fakes."""

import io
import runpy
import threading
from functools import partial
from pathlib import Path

import llama
import pytest
from fakes import HashEmbedder, ScriptedReader
from openai.resources.chat import AsyncCompletions, Completions
from served import running

import xmem
from xmem.serve.app import make_app

EXAMPLES = Path(__file__).parents[1] / "examples"
TOLD, ASKED = "My greyhound is called Biscuit.", "What is my greyhound called?"


class Watched(HashEmbedder):
    def __init__(self):
        super().__init__()
        self.threads = set()

    def embed(self, texts, kind):
        self.threads.add(threading.current_thread())
        return super().embed(texts, kind)


@pytest.fixture
def run(monkeypatch, tmp_path, capsys):
    """Gives what a script printed, and the messages of each request that it sent."""

    def run(script, base_url, *arguments, typed=""):
        sent.clear()
        monkeypatch.setenv("OPENAI_BASE_URL", base_url)
        monkeypatch.setattr("sys.argv", [script, llama.SMOL, *arguments])
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        runpy.run_path(str(EXAMPLES / script), run_name="__main__")
        return capsys.readouterr().out, list(sent)

    def noting(create):
        def noted(self, **request):
            sent.append(request["messages"])
            return create(self, **request, max_tokens=6, temperature=0)

        return noted

    sent, run.embedder = [], Watched()
    for kind in (Completions, AsyncCompletions):
        monkeypatch.setattr(kind, "create", noting(kind.create))
    models = {"embedder": run.embedder, "reader": ScriptedReader()}
    for name in ("open", "open_async"):
        monkeypatch.setattr(xmem, name, partial(getattr(xmem, name), **models))
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    monkeypatch.chdir(tmp_path)
    return run


def assert_recalled(messages):
    recalled, asked = messages[-1]["content"].split("</memory>\n\n")
    assert "Biscuit" in recalled.partition("<memory>")[2]
    assert (messages[-1]["role"], asked) == ("user", ASKED)


def test_the_chat_loop_remembers_an_earlier_run(run, llama_server):
    printed, (_, second) = run("chat_loop.py", llama_server, typed=f"{TOLD}\n\nThanks!\n")
    assert [each["role"] for each in second[-3:]] == ["user", "assistant", "user"]
    assert second[-2]["content"].strip()
    assert second[-2]["content"] in printed
    _, (later,) = run("chat_loop.py", llama_server, typed=f"{ASKED}\n")
    assert_recalled(later)
    assert run.embedder.threads
    assert threading.current_thread() not in run.embedder.threads  # the event loop's


def test_the_agent_remembers_an_earlier_run(run, llama_server):
    run("langgraph_agent.py", llama_server, TOLD)
    printed, (later,) = run("langgraph_agent.py", llama_server, ASKED)
    assert_recalled(later)
    assert printed.strip()


def test_the_remote_chat_remembers_an_earlier_run(run, llama_server, monkeypatch):
    with xmem.open("memory.db") as vault, running(make_app(vault, readers=1)) as url:
        monkeypatch.setenv("XMEM_TOKEN", vault.tokens.create("chat", ["me"]))
        run("remote_chat.py", llama_server, url, typed=f"{TOLD}\n\n")
        printed, (later,) = run("remote_chat.py", llama_server, url, typed=f"{ASKED}\n")
    assert_recalled(later)
    assert printed.strip()


@pytest.mark.parametrize("script", ["chat_loop.py", "remote_chat.py", "langgraph_agent.py"])
def test_an_assistant_takes_under_20_lines(script):
    assert len(list(filter(None, (EXAMPLES / script).read_text("utf-8").splitlines()))) < 20
