import random
import socket
import subprocess
import sys
import time
from datetime import datetime
from email.utils import formatdate
from types import SimpleNamespace

import httpx
import numpy as np
import pytest
from curated import opened, said, texts
from served import running
from starlette.exceptions import HTTPException

import xmem
from xmem import errors
from xmem.clients import connection
from xmem.serve import forms
from xmem.serve.app import make_app
from xmem.serve.scheduler import Scheduler
from xmem.serve.verbs import VERBS

CHAT = [
    said("My home is Tartu.", 0, session="s", metadata={"project": ["a", 1]}),
    said("My job is baker.", 1, session="s"),
    said("My home is Ghent.", 9, session="t"),
]
THEN = "2030-01-01"
# Each verb in turn. Times are given, as what the clock stamps can't be compared.
SCRIPT = {
    "add": lambda m: m.add([*CHAT, CHAT[0]]),
    "add_conversations": lambda m: m.add_conversations([[{"content": "Hi.", "time": 1710000000}]]),
    "remember": lambda m: m.remember(
        "I like oboes.", time="2024-04-01", replaces=m.get("semantic:2")
    ),
    "fork": lambda m: m.fork("s", "b"),
    "working": lambda m: m.working("s", "b", np.int64(1)),
    "define_category": lambda m: m.define_category("Music", "oboes"),
    "categorise": lambda m: m.categorise("semantic:3", category="Music"),
    "categories": lambda m: m.categories(),
    "classify": lambda m: m.classify("oboes"),
    "search": lambda m: m.search(
        "home", until="2024-03-09", where={"metadata": {"project": ["a", 1]}}
    ),
    "recall": lambda m: m.recall("My home?", 50, gate=False, where={"session": ["s"]}),
    "ask": lambda m: m.ask("My job?", as_of=datetime(2024, 3, 12), where={"speaker": "ana"}),
    "profile": lambda m: m.profile(count_tokens=None),
    "prompt": lambda m: m.prompt("My home?", session="s", now=THEN),
    "pin": lambda m: m.pin(m.semantics(), "semantic:1"),
    "unpin": lambda m: m.unpin(each.id for each in m.semantics()),
    "weigh": lambda m: m.weigh("semantic:3", weight=2),
    "use": lambda m: m.use(now=THEN),
    "archive": lambda m: m.archive("semantic:3"),
    "preview_restore": lambda m: m.preview_restore("semantic:1"),
    "restore": lambda m: m.restore("semantic:3", now="2024-05-01"),
    "correct": lambda m: m.correct(m.get("semantic:3"), "My home is Riga."),
    "rebuild": lambda m: m.rebuild(),
    "page": lambda m: m.page("semantic", 1, 2, reverse=True, history=True),
    "messages": lambda m: m.messages(where={"session": "s"}),
    "episodes": lambda m: m.episodes(),
    "semantics": lambda m: m.semantics(history=True),
    "themes": lambda m: m.themes(),
    "get": lambda m: m.get(item_id="d0"),
    "show": lambda m: m.show("semantic:1"),
    "recent_changes": lambda m: m.recent_changes("fact", limit=2),
    "theme_map": lambda m: m.theme_map(),
    "growth": lambda m: m.growth(),
    "build_counts": lambda m: m.build_counts(),
    "add_policy": lambda m: m.add_policy("archive", days=30),
    "policies": lambda m: m.policies(),
    "review": lambda m: m.review(now=THEN),
    "remove_policy": lambda m: m.remove_policy(m.policies()[0]),
    "remove_category": lambda m: m.remove_category("Music"),
    "forget": lambda m: [m.forget("semantic:1", dry_run=True), m.forget("d0"), m.add(CHAT[:2])],
    "audit": lambda m: [each._replace(time=type(each.time)) for each in m.audit()],
}


@pytest.fixture
def vault():
    with opened() as vault:
        yield vault


@pytest.fixture
def client(connected, vault):
    return connected(vault)


@pytest.fixture
def pauses(monkeypatch):
    """The client's pauses, which take no time."""
    asked = []
    clock = SimpleNamespace(sleep=asked.append, monotonic=time.monotonic, time=time.time)
    monkeypatch.setattr(connection, "time", clock)
    return asked


def lost(send):
    send()
    raise httpx.ReadError("reset")


def unsent(send):
    raise httpx.ConnectError("refused")


def by_a_proxy(status, passes_on=False, **headers):
    return lambda send: [passes_on and send(), httpx.Response(status, headers=headers, text="No")][
        1
    ]


def exactly(result):
    """With its class, and the attributes that a list or a number has beside its value."""
    inner = list(map(exactly, result)) if type(result) is list else result
    return type(result), inner, getattr(result, "__dict__", None)


def test_each_verb_gives_what_the_library_gives(client, vault, monkeypatch):
    remote, local = client.memory("ana"), vault.memory("twin")
    for name, call in SCRIPT.items():
        monkeypatch.setattr("xmem.inputs.new_id", name.__str__)
        assert exactly(call(remote)) == exactly(call(local)), name
    assert SCRIPT.keys() <= set(client.line.sent)
    client.pool("p").add("Hi.")
    client.memory(7, agent="a", session="s", pools="p").add("Hi.")
    assert (client.actors(), client.pools()) == (["7", "ana", "twin"], ["p"])
    assert client.spaces() == sorted(vault.spaces())
    assert all(hasattr(remote if each.is_scoped else client, each.name) for each in VERBS.values())


def test_what_cant_be_sent_is_refused_before_any_request(client):
    ana = client.memory("ana")
    for call, cause in [
        (lambda: ana.export("ana.jsonl"), "only where the vault is open"),
        (lambda: ana.recall("Bees?", count_tokens=len), "is a function"),
        (lambda: ana.search("Bees?", scope={"actor": "ben"}), "takes no 'scope'"),
        (lambda: ana.search("\ud800"), "JSON"),
        (lambda: ana.remember("Hi.", metadata={1: "a"}), "metadata"),
        (lambda: ana.remember("Hi.", weight=float("nan")), "JSON"),
        (lambda: ana.add(["a" * 2**22] * 2), "in parts"),
        (lambda: ana.page("theme", limit=-1), "limit"),
    ]:
        with pytest.raises(xmem.InputError, match=cause):
            call()
    client.close()
    with pytest.raises(xmem.VaultError, match="closed"):
        ana.messages()
    assert client.line.sent == []


@pytest.mark.parametrize(
    ("url", "options"),
    [
        ("localhost:8420", {}),
        ("http://127.0.0.1:8420/#token=SECRET", {}),
        ("http://ana:SECRET@127.0.0.1", {}),
        ("http://127.0.0.1:SECRET", {}),
        ("http://127.0.0.1", {"token": "SECRET\r\nX: 1"}),
        ("http://127.0.0.1", {"token": ""}),
        ("http://127.0.0.1", {"timeout": 0}),
        ("http://127.0.0.1", {"retries": -1}),
    ],
)
def test_a_bad_url_or_token_is_refused_and_not_quoted(url, options):
    with pytest.raises(xmem.InputError) as caught:
        xmem.connect(url, **options)
    assert "SECRET" not in str(caught.value)


@pytest.mark.parametrize(
    "kind",
    [
        each
        for each in vars(errors).values()
        if errors.XmemError in getattr(each, "__mro__", ())[1:]
    ],
)
def test_each_of_the_librarys_errors_keeps_its_class(client, monkeypatch, pauses, kind):
    def fail(*_, **__):
        raise kind("Why.")

    monkeypatch.setattr(xmem.Memory, "remember", fail)
    with pytest.raises(kind) as caught:
        client.memory("ana").remember("Hi.")
    assert (type(caught.value), client.line.sent) == (kind, ["remember"])


def test_a_token_that_falls_short_is_an_access_error(connected, vault):
    viewer = connected(vault, vault.tokens.create("viewer", ["ana"], access="read"))
    for call in (
        connected(vault, "wrong").actors,
        viewer.memory("ben").themes,
        viewer.memory("ana").rebuild,
    ):
        with pytest.raises(xmem.AccessError):
            call()


def test_messages_are_stored_once_whatever_befalls_the_requests(client, vault, pauses):
    draw, expected = random.Random(0), []
    faults = [lost, unsent, by_a_proxy(429), by_a_proxy(503), by_a_proxy(504, passes_on=True)]
    for number in range(15):
        client.line.faults = draw.choices(faults, k=draw.randint(1, 4))
        ids = client.memory("ana").add([f"Note {number}."] * 2)
        assert ids.known == []
        expected += ids
    assert [each.id for each in vault.memory("ana").messages()] == expected


@pytest.mark.parametrize("fault", [lost, by_a_proxy(503, passes_on=True)])
@pytest.mark.parametrize(
    ("verb", "arguments", "is_safe"),
    [
        ("remember", {"text": "Hi."}, False),
        ("prompt", {"query": "My job?"}, False),
        ("review", {"apply": True}, False),
        ("prompt", {"query": "My job?", "record_use": False}, True),
        ("review", {}, True),
        ("search", {"query": "job"}, True),
    ],
)
def test_a_call_that_may_have_run_is_repeated_only_if_that_is_safe(
    client, pauses, fault, verb, arguments, is_safe
):
    client.line.faults = [unsent, fault]
    call = getattr(client.memory("ana"), verb)
    if is_safe:
        call(**arguments)
    else:
        with pytest.raises(xmem.UnavailableError, match="may or may not") as caught:
            call(**arguments)
        assert not isinstance(caught.value, xmem.RefusedError)
    assert len(client.line.sent) == 2 + is_safe


def test_a_refusal_after_a_lost_reply_doesnt_claim_that_nothing_changed(client, pauses):
    client.line.faults = [lost, *[unsent] * 4]
    with pytest.raises(xmem.UnavailableError, match="may or may not") as caught:
        client.memory("ana").add("Hi.")
    assert not isinstance(caught.value, xmem.RefusedError)


def test_a_busy_server_is_asked_again_when_it_says(connected, vault, monkeypatch, pauses):
    refusals, call = ["7", formatdate(time.time() + 60, usegmt=True), "soon"], Scheduler.call

    async def busy(*given):
        if refusals:
            raise HTTPException(503, "Too busy.", {"Retry-After": refusals.pop(0)})
        return await call(*given)

    monkeypatch.setattr(Scheduler, "call", busy)
    connected(vault).memory("ana").remember("I keep bees.")
    assert 7 <= pauses[0] < 8
    assert 50 < pauses[1] < 61
    assert 0 < pauses[2] < 1
    for options, refusals[:] in [({"timeout": 5}, ["6"]), ({"retries": 1}, ["0", "0"])]:
        with pytest.raises(xmem.RefusedError, match="Too busy"):
            connected(vault, **options).memory("ana").remember("I keep wasps.")
    assert len(vault.memory("ana").messages()) == 1


def test_a_server_that_is_silent_absent_or_another_is_an_error(client, pauses):
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        with xmem.connect(f"http://127.0.0.1:{own.getsockname()[1]}", timeout=0.3) as remote:
            with pytest.raises(xmem.RefusedError, match="can't be reached"):
                remote.memory("ana").remember("Hi.")
            own.listen()
            with pytest.raises(xmem.UnavailableError, match=r"didn't reply in 0\.3 s.*may or may"):
                remote.memory("ana").remember("Hi.")
    for status in (200, 302, 404):
        client.line.faults = [by_a_proxy(status)]
        with pytest.raises(xmem.VaultError, match=r"no reply of xmem's|status"):
            client.memory("ana").pin("semantic:1")


def test_listings_are_read_in_pages_while_others_write(client, vault, monkeypatch):
    monkeypatch.setattr(forms, "MAX_ITEMS", 4)
    local, remote = vault.memory("ana"), client.memory("ana")
    for number in range(14):
        local.add({"id": str(number), "content": f"Note {number}."}, extract=False)
    assert (remote.messages(), remote.audit()) == (local.messages(), local.audit())
    for offset, limit in [(0, 0), (3, 4), (3, 5), (2, 9), (11, 99), (99, 1)]:
        assert remote.page("message", offset, limit) == local.page("message", offset, limit)

    def after(change):
        return lambda send: [send(), change()][0]

    client.line.faults = [after(int), after(lambda: local.forget(*"01234"))]
    assert texts(remote.messages()) == [f"Note {number}." for number in range(14)]
    before = local.messages()
    client.line.faults = [after(lambda: local.add(["New.", "Newer."]))]
    assert remote.page("message", reverse=True).items[-1].id == before[0].id


def test_a_time_without_an_offset_is_in_the_clients_zone(client, vault, zone):
    zone("Asia/Tokyo")
    client.line.faults = [lambda send: zone("UTC") and send()]
    client.memory("ana").add({"content": "Hi.", "time": "2024-03-09 10:00"})
    assert vault.memory("ana").messages()[0].time.isoformat() == "2024-03-09T10:00:00+09:00"


def test_a_client_imports_no_model_library_and_no_server(vault):
    code = """import sys, xmem
with xmem.connect(sys.argv[1]) as vault:
    vault.memory("ana").add("I keep bees.")
    print(vault.memory("ana").ask("What do I keep?").guess, *sys.modules)"""
    with running(make_app(vault, readers=1, needs_token=False)) as url:
        guess, *loaded = subprocess.check_output(
            [sys.executable, "-c", code, url], text=True
        ).split()
    heavy = "torch transformers sentence_transformers onnxruntime ctranslate2 tokenizers faiss"
    assert "bees" in guess
    assert not {*heavy.split(), "huggingface_hub", "starlette"} & set(loaded)
