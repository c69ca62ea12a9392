from contextlib import contextmanager

import httpx
import pytest
from curated import judge
from fakes import DoubtingReader, HashEmbedder
from served import running

import xmem
from xmem.serve.app import make_app


class Client(httpx.Client):
    """`api("search", query="x")` calls a verb for Ana, and gives its reply or else its status."""

    def __call__(self, verb, **body):
        reply = self.post(f"/v1/{verb}", json={"scope": {"actor": "ana"}} | body)
        return reply.json() if reply.status_code == 200 else reply.status_code

    def unscoped(self, verb, **body):
        return self.post(f"/v1/{verb}", json=body)

    def bearing(self, token):
        self.headers["Authorization"] = f"Bearer {token}"
        return self


@contextmanager
def _serving(vault, **options):
    with (
        running(make_app(vault, **{"readers": 2} | options)) as url,
        Client(base_url=url, timeout=30, trust_env=False, verify=False) as client,
    ):
        yield client


@pytest.fixture(scope="session")
def serving():
    """Gives a client of a real server on a vault, with no token yet."""
    return _serving


@pytest.fixture(scope="module")
def _served(tmp_path_factory):
    path, reader = tmp_path_factory.mktemp("served") / "memory.db", DoubtingReader("blood type")
    with (
        xmem.open(path, embedder=HashEmbedder(), reader=reader, judge=judge) as vault,
        _serving(vault, public_hosts=["Memory.example.com"]) as client,
    ):
        yield vault, client, reader


@pytest.fixture
def vault(_served):
    """The served vault, emptied."""
    vault = _served[0]
    for space in vault.spaces():
        vault.drop(space.actor) if space.actor else vault.drop_pool(space.pool)
    for token in vault.tokens.all():
        vault.tokens.revoke(token.name)
    return vault


@pytest.fixture
def scripted(_served):
    _served[2].cues.clear()
    return _served[2]


@pytest.fixture
def api(_served, vault):
    return _served[1].bearing(vault.tokens.create("admin", everything=True))
