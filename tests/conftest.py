import os

import pytest
from fakes import HashEmbedder, ScriptedReader
from hypothesis import HealthCheck, settings

import xmem
from xmem.models.embedder import SentenceEmbedder
from xmem.models.reader import Seq2SeqReader

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _own_cache(tmp_path_factory):
    os.environ["XMEM_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def embedder():
    return SentenceEmbedder()


@pytest.fixture(scope="session")
def reader():
    return Seq2SeqReader()


@pytest.fixture
def memory(embedder, reader):
    """With the default models."""
    with xmem.open(":memory:", embedder=embedder, reader=reader) as vault:
        yield vault.memory("ana")


@pytest.fixture
def fake_memory():
    with xmem.open(":memory:", embedder=HashEmbedder(), reader=ScriptedReader()) as vault:
        yield vault.memory("ana")
