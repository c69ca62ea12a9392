import json
from dataclasses import asdict

import pytest
from curated import said
from pydantic_core import to_json

from xmem.tree import items

CHAT = [said("My home is Tartu.", 0), said("My job is baker.", 1), said("My home is Ghent.", 9)]
AWKWARD = ["a/b", "..", "%2F?x=1#y", " ", "é\u202e\n\0'\"", "😀" * 1000]


def plain(value):
    return json.loads(to_json(value))


def ids(reply):
    return [item["id"] for item in reply["items"]]


@pytest.fixture
def ana(api, vault):
    assert api("add", messages=plain(CHAT), session="s")["ids"] == ["d0", "d1", "d9"]
    return vault.memory("ana")


def test_reads_give_what_the_library_gives(api, ana):
    search = {"query": "home", "level": "semantic", "k": 1, "as_of": "2024-12-01"}
    assert api("search", **search)["items"] == plain(ana.search(**search)) != []
    for gate in (True, False):
        assert api("recall", query="My home?", gate=gate) == plain(
            ana.recall("My home?", gate=gate)
        )
    assert api("ask", question="My job?", budget=30) == plain(ana.ask("My job?", 30))
    prompt = {"session": "s", "turns": 1, "record_use": False, "now": "2024-12-01"}
    assert api("prompt", **prompt) == plain(ana.prompt(**prompt))
    assert api("show", id="semantic:1") == plain(ana.show("semantic:1"))
    assert ids(api("get", ids=["d9", "semantic:1", "d9"])) == ["d9", "semantic:1"]
    for level in ("messages", "episodes", "semantics", "themes"):
        listed = getattr(ana, level)()
        assert api(level) == {"items": plain(listed), "total": len(listed)}
    assert api("semantics", history=True)["total"] == 3
    assert api.unscoped("gate").json()["threshold"] == 0.15


def test_edits_and_marks(api, ana):
    fact = api("remember", text="I like oboes.", kind="preference", weight=2)["id"]
    api("define_category", name="Music", description="oboes and cellos")
    assert api("categories") == {"categories": {"Music": "oboes and cellos"}}
    assert api("classify", query="oboes") == {"category": ana.classify("oboes")}
    for verb, more, field, value in [
        ("pin", {}, "pinned", True),
        ("unpin", {}, "pinned", False),
        ("weigh", {"weight": 0.5}, "weight", 0.5),
        ("use", {"now": "2030-01-01"}, "uses", 1),
        ("archive", {}, "status", "archived"),
        ("restore", {}, "status", "current"),
        ("categorise", {"category": "Music"}, "category", "Music"),
        ("categorise", {"category": None}, "category", None),
    ]:
        assert api(verb, ids=[fact], **more) == 204
        assert getattr(ana.get(fact), field) == value
    assert api("correct", id=fact, text="I like horns.") == {"id": fact}
    assert "horns" in ana.get(fact).text
    assert api("forget", ids=[fact, "nothing"]) == 404
    assert api("forget", ids=[fact, "d1"])["forgotten"] == 2
    assert api("show", id="d1") == 404
    assert api("remove_category", name="Music") == 204
    assert not ana.categories()
    trail = ana.audit()
    page = api("audit", offset=len(trail) - 2, limit=1)
    assert page == {"items": [plain(trail[-2]._asdict())], "total": len(trail)}


def test_a_document_is_searched_and_makes_no_facts(api, ana):
    before = ana.semantics(history=True)
    api("add", messages=plain([said("My home is Lisbon.", 20)]), extract=False)
    assert [(each.text, each.status) for each in ana.semantics(history=True)] == [
        (each.text, each.status) for each in before
    ]
    assert ids(api("search", query="Lisbon", k=1)) == ["d20"]


def test_a_remembered_fact_retires_the_one_that_it_replaces(api, ana):
    assert api("remember", text="The bakery has shut.", replaces="semantic:99") == 404
    new = api("remember", text="The bakery has shut.", replaces="semantic:2")["id"]
    assert [ana.get(each).status for each in ("semantic:2", new)] == ["superseded", "current"]
    assert len(ana.semantics(history=True)) == 4


def test_ask_declines_unless_it_is_told_to_guess(api, ana):
    declined = api("ask", question="What is my blood type?")
    forced = api("ask", question="What is my blood type?", decline=False)
    assert declined["text"].startswith("No information available")
    assert forced["text"] == forced["guess"] == declined["guess"] != declined["text"]


def test_policies_and_review(api, ana):
    policy = api("add_policy", action="archive", days=30)
    assert api("policies") == {"policies": [policy]} == {"policies": [asdict(*ana.policies())]}
    plan = api("review", now="2030-01-01")["findings"]
    assert "archive" in {finding["action"] for finding in plan}
    assert ana.semantics()
    assert api("review", now="2030-01-01", apply=True)["findings"] == plan
    assert not ana.semantics()
    assert [api("remove_policy", key=policy["key"]) for _ in range(2)] == [204, 404]


def test_branches_and_tool_calls(api, ana):
    assert api("fork", session="s", branch="b") == 204
    call = {"role": "assistant", "content": None, "tool_calls": [{"id": "c"}], "id": "m1"}
    result = {"role": "tool", "content": "4", "tool_call_id": "c", "id": "m2", "time": 1710000000}
    api("add", messages=[call, result], session="s", branch="b")
    assert ids(api("working", session="s", branch="b", turns=2)) == ["d9", "m1", "m2"]
    assert ids(api("working", session="s", turns=1)) == ["d9"]


def test_scopes_and_drops(api, ana):
    every = {"actor": "ana", "agent": "a", "session": "s", "pools": ["p"]}
    scopes = [every, every | {"write": "agent"}, {"pool": "p"}]
    made = [api("add", scope=s, messages=[{"content": "Hi.", "id": "m"}])["ids"][0] for s in scopes]
    assert made == ["@agent:a,session:s/m", "@agent:a/m", "@pool:p/m"]
    assert api("show", id=made[2]) == 404
    assert api.unscoped("spaces", offset=3).json()["items"][0]["session"] == "s"

    whole = ids(api("messages", scope=every))
    assert sorted(whole) == sorted(["d0", "d1", "d9", *made])
    for offset in range(8):
        for step in (1, -1):
            page = api("messages", scope=every, offset=offset, limit=2, reverse=step < 0)
            assert (ids(page), page["total"]) == (whole[::step][offset : offset + 2], 6)
    assert ids(api("episodes", scope=every, of=made[2])) == ["@pool:p/episode:1"]

    assert api.unscoped("drop_agent", actor="ana").status_code == 422  # never the whole actor
    for left, (verb, body) in zip(
        (5, 4, 3, 0),
        [
            ("end_session", {"actor": "ana", "session": "s"}),
            ("drop_agent", {"actor": "ana", "agent": "a"}),
            ("drop_pool", {"pool": "p"}),
            ("drop", {"actor": "ana"}),
        ],
        strict=True,
    ):
        assert [api.unscoped(verb, **body).json()["dropped"] for _ in range(2)] == [True, False]
        assert api("messages", scope=every)["total"] == left


def test_a_listing_of_what_holds_an_item_or_lies_in_it(api, ana):
    theme = next(each for each in ana.themes() if "semantic:2" in each.children)
    assert ids(api("themes", of="semantic:2")) == ids(api("themes", of="d1")) == [theme.id]
    assert ids(api("semantics", of=theme.id)) == sorted(theme.children)
    (episode,) = ids(api("episodes", of="semantic:2"))
    assert ids(api("messages", of=episode)) == ["d1"]
    assert ids(api("semantics", of="d0")) == ids(api("themes", of="d0")) == []
    assert ids(api("semantics", of="d0", history=True)) == ["semantic:1"]
    assert api("themes", of="nothing") == 404


def test_a_page_builds_only_its_own_items(api, vault, monkeypatch):
    vault.memory("ana").add(["Ok."] * 300)
    built, build = [], items.item
    monkeypatch.setattr(items, "item", lambda *given: built.append(given) or build(*given))
    page = api("messages", offset=200, limit=5)
    assert (page["total"], len(page["items"]), len(built)) == (300, 5, 5)


@pytest.mark.parametrize("name", AWKWARD, ids=range(len(AWKWARD)))
def test_names_and_ids_hold_any_character(api, vault, name):
    api.bearing(vault.tokens.create("one", [name]))
    scope = {"actor": name, "agent": name, "session": name}
    (id,) = api("add", scope=scope, messages=[{"content": name, "id": name}])["ids"]
    assert api("show", scope=scope, id=id)["item"]["text"] == name
    assert api.unscoped("actors").json() == {"items": [name], "total": 1}
    assert api("forget", scope=scope, ids=[id])["forgotten"] == 1


def test_a_map_needs_no_ids(api):
    api("remember", text="I keep bees.")
    assert api("theme_map") == api("theme_map", ids=[])
    assert api("theme_map")["total"] == 1
