import json
import os
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest
from hydra.errors import InstantiationException
from hydra.utils import instantiate
from omegaconf import OmegaConf

from xmem.errors import InputError

CONFIGS = Path(__file__).parents[2] / "configs" / "dataset"


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Load a data set through its config, as the benchmark does, with an empty cache."""
    monkeypatch.setenv("XMEM_CACHE", str(tmp_path / "cache"))
    # A file that a test forgot to give is then an error, not a download.
    monkeypatch.setenv("XMEM_DATA", os.environ.get("XMEM_DATA") or str(tmp_path))

    def load(config, **keys):
        try:
            return instantiate(OmegaConf.load(CONFIGS / f"{config}.yaml"), _convert_="all", **keys)
        except InstantiationException as error:
            raise error.__cause__ from None

    return load


@pytest.fixture
def refusal(load):
    """The one line that a load fails with."""

    def refusal(config, **keys):
        with pytest.raises(InputError) as caught:
            load(config, **keys)
        assert "\n" not in str(caught.value)
        return str(caught.value)

    return refusal


@pytest.fixture
def write(tmp_path):
    def write(value, name="data.json"):
        file = tmp_path / name
        file.parent.mkdir(exist_ok=True)
        file.write_text(json.dumps(value, indent=1, ensure_ascii=False), encoding="utf-8")
        return str(file)

    return write


@pytest.fixture
def server(load, tmp_path, monkeypatch):
    """The address at which the test's folder is served."""

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    monkeypatch.delenv("XMEM_DATA")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{httpd.server_port}"
        httpd.shutdown()
