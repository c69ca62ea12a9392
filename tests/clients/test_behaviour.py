"""The library's own tests, with `xmem.open` giving the async API, and then the client."""

# ruff: noqa: F403
import asyncio
import inspect

import pytest
import test_memory
from admin.test_branches import *
from curated import opened, said, texts
from retrieval.test_where import *
from test_memory import *
from test_scopes import *

import xmem

# No request can hold its count_tokens, and in threads it only takes time.
del globals()["test_the_context_is_dated_free_of_repeats_and_within_budget"]
NOT_OVER_HTTP = {"test_search_gives_k_items_best_first": "a request's k is at most 1,000"}


class Waiting:
    """An async vault or memory, each of whose calls is run to its end."""

    def __init__(self, awaited, loop):
        self._awaited, self._loop = awaited, loop

    def __getattr__(self, name):
        method = getattr(self._awaited, name)
        if name in ("memory", "pool"):
            return lambda *given, **named: Waiting(method(*given, **named), self._loop)
        return lambda *given, **named: self._loop.run_until_complete(method(*given, **named))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


@pytest.fixture(scope="module")
def interface(request, connected):
    loop, made = asyncio.new_event_loop(), []

    def awaited(*location, **options):
        opening = xmem.open_async(*location, **options)
        made.append(Waiting(loop.run_until_complete(opening), loop))
        return made[-1]

    def remote(*location, **options):
        made.append(xmem.Vault(*location, **options))
        return connected(made[-1])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(xmem, "open", awaited if request.param == "async" else remote)
        yield request.param
    for vault in made:
        vault.close()
    loop.close()


def pytest_generate_tests(metafunc):
    interfaces = ["async"] if metafunc.function.__name__ in NOT_OVER_HTTP else ["async", "http"]
    metafunc.parametrize("interface", interfaces, indirect=True, scope="module")


pytestmark = pytest.mark.usefixtures("interface")


@pytest.fixture(scope="module")
def demo(interface):
    return inspect.unwrap(test_memory.demo)()


@pytest.fixture
def location(tmp_path):
    return tmp_path / "v.db"


def test_an_update_is_listed_mapped_and_previewed():
    ana = opened().memory("ana")
    chat = [said("My home is Tartu.", 0), said("My home is Ghent.", 9)]
    assert [ana.add_conversations([chat]).new for _ in range(2)] == [2, 0]
    ana.rebuild()
    new, retired = ana.recent_changes(limit=2)
    assert ana.recent_changes("fact", offset=1)[0].item == retired.item
    assert (retired.kind, retired.others) == ("retirement", [new.item])
    assert ana.preview_restore(retired.item)[1].id == new.item.id
    assert ana.page("semantic", limit=1, history=True).total == 2 == len(ana.semantics()) + 1
    (theme,) = ana.theme_map(new.item, ["d9"], limit=1, columns=2).items
    assert theme.holds == (new.item.id, "d9")


@pytest.mark.parametrize("echoes", [True, False])
def test_forget_takes_or_leaves_an_echo(echoes):
    team = (vault := opened()).pool("team")
    code = "door code is 7741-KESTREL."
    told, echo = team.add([said(f"My {code}", 0), said(f"Your {code}", 1, role="assistant")])
    plan, done = (team.forget(told, dry_run=each, echoes=echoes) for each in (True, False))
    assert plan.blanked == done.blanked == [echo] * echoes
    assert ("KESTREL" in texts(team.messages())[0], vault.pools()) == (not echoes, ["team"])
