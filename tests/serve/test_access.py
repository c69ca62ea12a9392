import logging
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from curated import opened

import xmem
from xmem.serve.verbs import VERBS
from xmem.storage import schema

SERVED = [verb for verb in VERBS.values() if not verb.local]
SAMPLES = {"weight": 1, "key": 1, "action": "close", "level": "theme"}
SAMPLES |= {"ids": [], "messages": [], "conversations": []}


def bodies_naming(verb, actor, pool):
    """Valid bodies, one for each way in which the verb can name the actor or the pool."""
    fields = verb.body.model_fields
    body = {name: SAMPLES.get(name, "x") for name, field in fields.items() if field.is_required()}
    ways = {
        "scope": [{"actor": actor}, {"pool": pool}, {"actor": "ana", "pools": ["ours", pool]}],
        "actor": [actor],
        "pool": [pool],
    }
    return [body | {name: each} for name in ways.keys() & body.keys() for each in ways[name]]


def test_no_verb_reaches_or_reveals_what_is_not_granted(api, vault):
    for memory in (*map(vault.memory, ["ana", "ben"]), *map(vault.pool, ["ours", "theirs"])):
        memory.add("Hi.")
    # Actors and pools of the same name are apart.
    api.bearing(vault.tokens.create("ana", ["ana", "theirs"], ["ours", "ben"]))
    unscoped = {verb.name for verb in SERVED if not bodies_naming(verb, "", "")}
    assert unscoped == {"actors", "pools", "spaces"}
    replies = [
        api.unscoped(verb.name, **body)
        for verb in SERVED
        for names in [("ben", "theirs"), ("nobody", "none")]
        for body in bodies_naming(verb, *names)
    ]
    assert len({(each.status_code, each.text) for each in replies}) == 1
    assert replies[0].status_code == 403

    assert api.unscoped("actors").json() == {"items": ["ana"], "total": 1}
    assert api.unscoped("pools").json() == {"items": ["ours"], "total": 1}
    spaces = api.unscoped("spaces").json()
    assert [each.get("actor") or each["pool"] for each in spaces["items"]] == ["ours", "ana"]
    assert spaces["total"] == 2
    assert api("show", id="@pool:theirs/episode:1") == 404
    assert api("messages", scope={"actor": "ana", "pools": ["ours"]})["total"] == 2


def test_a_token_that_only_reads_changes_nothing(api, vault):
    ana = vault.memory("ana")
    ana.add("I keep bees.")
    fact = ana.semantics()[0].id
    api.bearing(vault.tokens.create("viewer", ["ana"], ["ours"], access="read"))
    given = {"ids": [fact], "id": fact, "messages": [{"content": "Hi."}], "apply": True}
    allowed = set()
    for verb in SERVED:
        fields = verb.body.model_fields
        for body in bodies_naming(verb, "ana", "ours")[:1]:
            body |= {name: value for name, value in given.items() if name in fields}
            if api.unscoped(verb.name, **body).status_code != 403:
                allowed.add(verb.name)
    reads = "search recall ask prompt working messages episodes semantics themes get show audit"
    more = "page profile categories classify policies growth build_counts"
    more += " recent_changes theme_map preview_restore"
    assert allowed == {*reads.split(), *more.split()}
    assert api("prompt", query="Do I keep bees?", turns=0)["recall"]["items"]
    assert api("review") == {"findings": []}
    assert [each["id"] for each in api("forget", ids=[fact], dry_run=True)["items"]][:1] == [fact]
    assert [each.name for each in ana.audit()] == ["add"]


def test_only_an_administrator_drops_a_pool_or_sets_its_policies(api, vault):
    team, policy = {"pool": "team"}, {"action": "delete_small_talk", "days": 1}
    api.bearing(vault.tokens.create("member", ["ana"], ["team"]))
    assert api("add", scope=team, messages=[{"content": "The office is on floor two."}])["ids"]
    assert api.unscoped("drop_pool", **team).status_code == 403
    assert api("add_policy", scope=team, **policy) == api("remove_policy", scope=team, key=1) == 403
    assert api("add_policy", **policy)["key"] == 1
    scope = {"actor": "ana", "pools": ["team"]}
    assert api("forget", scope=scope, ids=["@pool:team/episode:1"]) == 403
    api.bearing(vault.tokens.create("owner", pools=["team"], access="admin"))
    assert api("add_policy", scope=team, **policy)["key"] == 1
    assert api.unscoped("drop_pool", **team).json() == {"dropped": True}


def test_a_drop_ends_the_reach_of_tokens_to_that_name(location, serving):
    with opened(location) as vault, serving(vault) as api:
        api.bearing(vault.tokens.create("app", ["ana", "ben"], ["ana", "team"]))
        vault.memory("ana", agent="coach", session="s1").add("I run.")
        vault.end_session("ana", "s1")
        vault.drop_agent("ana", "coach")
        assert api("messages")["total"] == 0
        vault.drop("ana")
        vault.drop_pool("team")
        vault.memory("ana").add("My salary is 61000.")
        assert api("messages") == api("messages", scope={"pool": "team"}) == 403
        assert [(t.actors, t.pools) for t in vault.tokens.all()] == [(("ben",), ("ana",))]


def test_every_verb_needs_a_token_before_its_body_is_read(api):
    for header in ("Bearer wrong", "Bearer", "Basic YTpi", "", b"Bearer \xff"):
        reply = api.post("/v1/actors", json={}, headers={"Authorization": header})
        assert (reply.status_code, reply.headers["WWW-Authenticate"]) == (401, "Bearer")
    del api.headers["Authorization"]
    assert api.unscoped("gate").status_code == 401
    assert {api.post(f"/v1/{verb.name}", content="{").status_code for verb in SERVED} == {401}


def test_tokens_are_hashed_and_revoked_at_once_from_elsewhere(location, serving):
    with opened(location) as vault, opened(location) as other:
        with serving(vault) as api:
            secret = other.tokens.create("app", ["ana", "a\0é"])
            assert vault.tokens.find(secret).actors == ("a\0é", "ana")
            assert api.bearing(secret)("messages")["total"] == 0
            with vault._store.transaction() as db:
                stored = str(db.execute(schema.tokens.select()).one())
            assert "app" in stored
            assert secret[-20:] not in stored
            with pytest.raises(xmem.InputError, match="already"):
                other.tokens.create("app", everything=True)
            other.tokens.revoke("app")
            assert api("messages") == 401
        with pytest.raises(xmem.NotFoundError):
            other.tokens.revoke("app")
        for name, grants in [("a\nb", {"actors": "ana"}), ("a", {}), ("a", {"actors": [""]})]:
            with pytest.raises(xmem.InputError):
                other.tokens.create(name, **grants)


@pytest.mark.parametrize("body", [{"actor": "ana"}, {"actor": "ben"}, {"actor": 1}])
def test_a_token_that_was_good_before_is_refused_once_revoked(api, vault, body):
    vault.memory("ana").add("Hi.")
    assert api.bearing(vault.tokens.create("app", ["ana"]))("messages")["total"] == 1
    vault.tokens.revoke("app")
    assert api.unscoped("drop", **body).status_code == 401
    assert vault.actors() == ["ana"]


def test_of_servers_that_start_at_once_one_gets_the_first_token(location):
    together = threading.Barrier(4, timeout=30)

    def start(_):
        with opened(location) as vault:
            together.wait()
            return vault.tokens.create_first()

    with ThreadPoolExecutor(4) as threads:
        (secret,) = filter(None, threads.map(start, range(4)))
    with opened(location) as vault:
        assert vault.tokens.find(secret).everything
        vault.tokens.create("app", "ana")
        vault.tokens.revoke("admin")
        assert vault.tokens.create_first() is None


@pytest.mark.parametrize(
    ("host", "origin", "status"),
    [
        ("localhost:8420", "http://localhost:8420", 200),
        ("[::1]:8420", None, 200),
        ("192.0.2.7", None, 200),
        ("memory.example.com", "https://memory.example.com", 200),
        ("127.0.0.1:8420", "https://memory.example.com", 200),
        ("other.example:8420", "http://other.example:8420", 421),
        ("localhost.other.example", None, 421),
        ("127.0.0.1.other.example", None, 421),
        ("", None, 421),
        ("localhost:8420", "http://other.example", 403),
        ("localhost:8420", "http://localhost:3000", 403),
        ("localhost:8420", "null", 403),
    ],
)
def test_only_our_own_host_and_pages_are_answered(api, host, origin, status):
    headers = {"Host": host} | ({"Origin": origin} if origin else {})
    replies = [api.post("/v1/actors", json={}, headers=headers), api.get("/", headers=headers)]
    assert [each.status_code for each in replies] == [status, status]
    for reply in [*replies, api.options("/v1/actors", headers=headers)]:
        assert not any(name.startswith(("access-control", "set-cookie")) for name in reply.headers)
        assert "default-src 'none'" in reply.headers["Content-Security-Policy"]


def test_no_page_loads_outside_assets_and_no_verb_takes_a_path(api):
    assert [api.get(path).status_code for path in ("/docs", "/redoc", "/app.py")] == [404] * 3
    paths = api.get("/openapi.json").json()["paths"]
    assert not {"/v1/export", "/v1/import_", "/v1/backup"} & paths.keys()
    assert not any("path" in verb.keys for verb in SERVED)


def test_the_log_holds_no_token_query_or_text(api, caplog, scripted, monkeypatch):
    caplog.set_level(logging.DEBUG, "xmem")
    caplog.set_level(logging.DEBUG, "uvicorn.error")
    word = "zebra".upper()
    scope = {"actor": word}
    api("add", scope=scope, messages=[{"content": f"My pet is {word}.", "id": word}])
    api("search", scope=scope, query=word, since=word)
    api("show", scope=scope, id=word * 2)
    api.get(f"/{word}?{word}")
    api.post(f"/v1/actors?token={word}", json={word: word})
    for kind, status in [(RuntimeError, 500), (xmem.ModelError, 502)]:

        def fail(prompt, kind=kind):
            raise kind(prompt)

        monkeypatch.setattr(scripted, "generate", fail)
        assert api("ask", scope=scope, question=f"{word}?") == status
    api.get("/health")  # the line for the last request is written by now
    logged = caplog.text
    assert all(each in logged for each in ("admin /v1/add 200", "- - 404", "RuntimeError", "502"))
    assert word not in logged
    assert api.headers["Authorization"][-20:] not in logged
