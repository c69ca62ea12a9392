import os
import shutil
import time
from functools import wraps

import llama
import postgres
import pytest
import slurm
from fakes import HashEmbedder, ScriptedReader, by_sentence
from hypothesis import HealthCheck, settings

import xmem
from xmem.curation.relations import relate, sift
from xmem.models.embedder import SentenceEmbedder
from xmem.models.entailment import CrossEncoderEntailment
from xmem.models.reader import Seq2SeqReader
from xmem.models.torch_reader import TorchReader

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
def entailment():
    return CrossEncoderEntailment()


@pytest.fixture(autouse=True, scope="session")
def _no_other_entailment(entailment):
    """A vault that isn't given the fixture finds only the relations that need no model."""

    def sparing(pairs, model):
        return relate(pairs, model) if model is entailment else sift(pairs)[0]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("xmem.vault.relate", sparing)
        yield


@pytest.fixture(autouse=True, scope="session")
def _fakes_go_together():
    """A vault with the fake embedder has the fake classifier, unless it is given another."""
    real = xmem.Vault.__init__

    @wraps(real)
    def opened(vault, *location, **parts):
        if isinstance(parts.get("embedder"), HashEmbedder):
            parts.setdefault("classifier", by_sentence)
        real(vault, *location, **parts)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(xmem.Vault, "__init__", opened)
        yield


@pytest.fixture(scope="session")
def reader():
    return Seq2SeqReader()


@pytest.fixture(scope="session")
def smol():
    """A small chat model in this process."""
    return TorchReader(llama.SMOL, device="cpu", max_answer_tokens=12)


def _absent(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(what)


@pytest.fixture(scope="module")  # while Playwright runs, no test can start an event loop
def browser():
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        _absent("playwright is not installed")
    if not (chromium := shutil.which("chromium")):
        _absent("chromium is not on PATH")
    # Chromium would otherwise call home as it starts.
    quiet = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=quiet)


@pytest.fixture(scope="session")
def llama_server(tmp_path_factory):
    """The base URL of a real server that has `llama.SMOL`, for chat and for embeddings."""
    if not shutil.which("llama-server"):
        _absent("llama-server is not on PATH")
    with llama.serving(tmp_path_factory.mktemp("llama") / "log") as base_url:
        yield base_url


@pytest.fixture(scope="session")
def postgres_server():
    if not postgres.programs():
        _absent("PostgreSQL is not installed")
    with postgres.Server(fsync="off") as server:
        yield server


@pytest.fixture
def postgres_url(postgres_server):
    """Of an empty database. Dropping it ends the connections of vaults that were left open."""
    yield (url := postgres_server.new_database())
    postgres_server.drop_database(url)


@pytest.fixture
def slurm_cluster(monkeypatch):
    """While it lasts, Slurm's commands go to a cluster of the test's own."""
    if lacking := slurm.lacking():
        _absent(lacking)
    with slurm.cluster() as environment:
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        yield


@pytest.fixture(params=["sqlite", "postgresql"])
def location(request, tmp_path):
    """Where a vault can be made, in each database."""
    is_file = request.param == "sqlite"
    return tmp_path / "v.db" if is_file else request.getfixturevalue("postgres_url")


@pytest.fixture
def memory(embedder, reader, entailment):
    """With the default models."""
    with xmem.open(":memory:", embedder=embedder, reader=reader, entailment=entailment) as vault:
        yield vault.memory("ana")


@pytest.fixture
def fake_memory():
    with xmem.open(":memory:", embedder=HashEmbedder(), reader=ScriptedReader()) as vault:
        yield vault.memory("ana")


@pytest.fixture
def zone():
    """Moves this process to the time zone that it is called with."""
    with pytest.MonkeyPatch.context() as patch:
        yield lambda name: (patch.setenv("TZ", name), time.tzset())
    time.tzset()
