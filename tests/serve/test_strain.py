"""Bad input, failures of the vault, and slow calls."""

import itertools
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager

import pytest
from curated import opened
from fakes import HashEmbedder

from xmem import errors
from xmem.memory import Memory
from xmem.serve import bodies, scheduler

JSON = {"Content-Type": "application/json"}


def adding(message):
    return '{"scope": {"actor": "ana"}, "messages": [' + message + "]}"


def with_metadata(value):
    return adding('{"content": "Hi.", "metadata": {"a": ' + value + "}}")


REFUSED = {
    "too large": (lambda: adding(" " * bodies.MAX_BODY_BYTES), 413),
    "endless chunks": (lambda: itertools.repeat(b" " * 2**16), 413),
    "very deep": (lambda: with_metadata("[" * 10**6 + "]" * 10**6), 400),
    "deep": (lambda: with_metadata("[" * 150 + "]" * 150), 422),
    "a huge number": (lambda: with_metadata("9" * 10**6), 400),
    "NaN": (lambda: with_metadata("NaN"), 400),
    "past a float": (lambda: with_metadata("[-1e999]"), 422),
    "a surrogate": (lambda: adding('{"content": "\\ud800"}'), 400),
    "not UTF-8": (lambda: b'{"a": "\xff"}', 400),
    "cut short": (lambda: "{", 400),
    "empty": (lambda: "", 422),
    "a list": (lambda: "[]", 422),
    "many messages": (lambda: adding(",".join(['{"content": "a"}'] * 10_001)), 422),
    "many bad messages": (lambda: adding(",".join(["1"] * 10**6)), 422),
    "many keys": (lambda: adding(json.dumps(dict.fromkeys(range(10**5)))), 422),
    "a long key": (lambda: adding(json.dumps({"k" * 10**6: 1})), 422),
    "no content": (lambda: adding('{"content": "Fine."}, {}'), 422),
    "an empty time": (lambda: adding('{"content": "Hi.", "time": ""}'), 422),
    "a bad time": (lambda: adding('{"content": "Hi.", "time": 1e99}'), 422),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_bad_body_is_refused_quickly_and_stores_nothing(api, vault, case):
    make, status = REFUSED[case]
    content, began = make(), time.process_time()
    reply = api.post("/v1/add", content=content, headers=JSON)
    assert time.process_time() - began < 2
    assert reply.status_code == status
    assert 0 < len(reply.json()["error"]) <= 1000
    assert not vault.spaces()


def test_only_json_is_taken_and_it_may_come_in_chunks(api):
    body = with_metadata("[" * 99 + "]" * 99).encode()
    assert (
        api.post("/v1/add", content=body, headers={"Content-Type": "text/plain"}).status_code == 415
    )
    assert api.post("/v1/add", content=iter([body[:9], body[9:]]), headers=JSON).status_code == 200
    assert api("messages")["items"][0]["metadata"] == json.loads(body)["messages"][0]["metadata"]


@pytest.mark.parametrize(
    ("kind", "status"),
    [(errors.VaultError, 503), (errors.DamageError, 500), (errors.LoadError, 503)],
)
def test_a_failure_of_the_server_is_explained_only_in_its_log(
    api, monkeypatch, caplog, kind, status
):
    def fail(_):
        raise kind("/private/place")

    monkeypatch.setattr(Memory, "policies", fail)
    reply = api.unscoped("policies", scope={"actor": "ana"})
    assert (reply.status_code, "private" in reply.text) == (status, False)
    assert "/private/place" in caplog.text


def test_health_and_requests_follow_the_database(postgres_server, postgres_url, serving, caplog):
    with opened(postgres_url) as vault, serving(vault) as api:
        assert api.get("/health").json() == {"status": "ok"}
        api.bearing(vault.tokens.create_first())("add", messages=[{"content": "Hi."}])
        postgres_server.stop()
        try:
            reply, status = api.get("/health"), api("messages")
        finally:
            postgres_server.start()
        assert (reply.status_code, reply.headers["Retry-After"]) == (503, "1")
        assert status == 503  # not 401, at which a client would give up
        assert "127.0.0.1" not in reply.text
        assert "unavailable" in caplog.text
        assert postgres_server.password not in caplog.text
        assert (api.get("/health").status_code, api("messages")["total"]) == (200, 1)


@contextmanager
def stalled(monkeypatch, owner, method, mark):
    """Calls that hold the mark wait until the block ends. Gives those that have begun."""
    real, free, begun = getattr(owner, method), threading.Event(), []

    def waiting(*given):
        if mark in str(given):
            begun.append(given)
            free.wait(60)
        return real(*given)

    monkeypatch.setattr(owner, method, waiting)
    try:
        yield begun
    finally:
        free.set()


def test_many_slow_asks_hold_up_nothing_else(api, vault, scripted, monkeypatch):
    vault.memory("ana").add("My home is Tartu.")
    slow = [("ask", {"question": "Slow?"}), ("recall", {"query": "Slow?"})] * 23
    slow += [("prompt", {"query": "Slow home?", "turns": 0, "gate": True})] * 2
    with ThreadPoolExecutor(len(slow)) as threads:
        with stalled(monkeypatch, scripted, "generate", "Slow") as begun:
            waiting = [threads.submit(api, verb, **body) for verb, body in slow]
            while not begun:
                time.sleep(0.01)
            assert api.get("/health").status_code == 200
            assert "Tartu" in api("recall", query="Home?", gate=False)["text"]
            assert api("add", messages=[{"content": "Hi.", "id": "m"}])["ids"] == ["m"]
            assert len(begun) <= 2
        assert all(isinstance(each.result(), dict) for each in waiting)


def test_an_ask_goes_before_a_queue_that_another_actor_has_filled(
    api, vault, scripted, monkeypatch
):
    for actor in ("ana", "ben"):
        vault.memory(actor).add("My home is Tartu.")
    arrived, call = threading.Semaphore(0), scheduler.Scheduler.call
    monkeypatch.setattr(
        scheduler.Scheduler, "call", lambda *given: arrived.release() or call(*given)
    )
    turns, generate = threading.Semaphore(0), scripted.generate

    def in_turn(prompt):
        assert "Slow" not in prompt or turns.acquire(timeout=30)
        return generate(prompt)

    monkeypatch.setattr(scripted, "generate", in_turn)
    with ThreadPoolExecutor(10) as threads:
        one_call = {"question": "Slow?", "gate": False, "decline": False}
        slow = [threads.submit(api, "ask", **one_call) for _ in range(9)]
        assert all(arrived.acquire(timeout=30) for _ in slow)
        quick = threads.submit(api, "ask", scope={"actor": "ben"}, question="Home?")
        released = 0
        while not wait([quick], 0.3).done:
            turns.release()
            released += 1
        turns.release(9)
        assert "Tartu" in quick.result()["recall"]["text"]
        assert released < 6


def test_one_actors_long_write_holds_up_no_other_actor(api, monkeypatch):
    with ThreadPoolExecutor(20) as threads:
        with stalled(monkeypatch, HashEmbedder, "embed", "Slow"):
            waiting = [
                threads.submit(api, "add", messages=[{"content": "Slow."}]) for _ in range(20)
            ]
            for _ in range(20):
                assert api("add", scope={"actor": "ben"}, messages=[{"content": "Hi."}])["ids"]
            assert not any(each.done() for each in waiting)
        assert all(each.result()["ids"] for each in waiting)


@pytest.mark.parametrize("busy", [{"actor": "ana"}, {"pool": "team"}], ids=["actor", "pool"])
def test_reads_that_wait_for_a_long_write_hold_up_no_others(api, vault, monkeypatch, busy):
    ben = {"actor": "ben", "pools": ["team"] if "actor" in busy else []}
    readers = ["ana"] * 2 if "actor" in busy else map(str, range(16))
    stuck = [{"actor": actor, "pools": ["team"]} for actor in readers]
    vault.memory("ben").add("My home is Tartu.")
    arrived, call = threading.Semaphore(0), scheduler.Scheduler.call
    monkeypatch.setattr(
        scheduler.Scheduler, "call", lambda *given: arrived.release() or call(*given)
    )
    with ThreadPoolExecutor(40) as threads:
        with stalled(monkeypatch, HashEmbedder, "embed", "Slow") as begun:
            waiting = [threads.submit(api, "add", scope=busy, messages=[{"content": "Slow."}])]
            while not begun:
                time.sleep(0.01)
            for scope in stuck:
                waiting.append(threads.submit(api, "ask", scope=scope, question="Home?"))
                waiting.append(threads.submit(api, "search", scope=scope, query="Home?"))
            assert all(arrived.acquire(timeout=30) for _ in waiting)
            asked = threads.submit(api, "ask", scope=ben, question="Home?")
            found = threads.submit(api, "search", scope=ben, query="Home?")
            assert "Tartu" in asked.result(10)["recall"]["text"]
            assert found.result(10)["items"]
            assert not any(each.done() for each in waiting)
        assert all(isinstance(each.result(), dict) for each in waiting)


def test_an_agents_long_write_holds_up_no_read_of_its_actor(api, monkeypatch):
    scope = {"actor": "ana", "agent": "coach"}
    with (
        ThreadPoolExecutor(1) as threads,
        stalled(monkeypatch, HashEmbedder, "embed", "Slow") as begun,
    ):
        threads.submit(api, "add", scope=scope, messages=[{"content": "Slow."}])
        while not begun:
            time.sleep(0.01)
        assert api("messages")["total"] == 0


def test_many_actors_slow_writes_hold_up_no_read(api, monkeypatch):
    slow = [{"content": "Slow."}]
    with (
        ThreadPoolExecutor(20) as threads,
        stalled(monkeypatch, HashEmbedder, "embed", "Slow") as begun,
    ):
        for actor in range(20):
            threads.submit(api, "add", scope={"actor": str(actor)}, messages=slow)
        while not begun:
            assert api("messages")["total"] == 0
        assert [api("search", query="Hi") for _ in range(20)] == [{"items": []}] * 20
