import importlib
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest


@pytest.fixture(autouse=True)
def _no_plots(request, monkeypatch):
    """Drawing takes most of a small run's time, and only the report's tests look at it."""
    if request.path.parent.name != "report":
        blank = SimpleNamespace(data_uri=str)
        for name in ("against_tokens", "differences", "by_category"):
            monkeypatch.setattr(f"xmem.bench.report.plots.{name}", lambda _: blank)


@pytest.fixture(autouse=True)
def _importable_in_other_processes(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, Path(__file__).parents[1:3])))


@pytest.fixture
def mine(tmp_path, monkeypatch):
    """Writes the module `mine`, as a new process would then find it."""

    def write(code):
        (tmp_path / "mine.py").write_text(code)
        sys.modules.pop("mine", None)
        importlib.invalidate_caches()

    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(tmp_path)
    yield write
    sys.modules.pop("mine", None)
