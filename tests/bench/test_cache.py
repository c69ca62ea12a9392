import random
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event

import pytest
from fakes import HashEmbedder

from xmem.bench.batching import Batcher
from xmem.bench.cache import Cache, Entry
from xmem.bench.metered import Meter, MeteredEmbedder
from xmem.fingerprint import model_fingerprint


def entries(keys):
    return [Entry(key.encode(), 1.0) for key in keys]


def claims(folder):
    with closing(sqlite3.connect(folder / "replies.sqlite")) as db:
        return db.execute("SELECT * FROM claims").fetchall() + list((folder / "claims").iterdir())


def test_jobs_that_overlap_in_any_order_compute_each_key_once(tmp_path):
    computed = []

    def compute(keys):
        computed.extend(keys)
        time.sleep(0.01)
        return entries(keys)

    def job(seed):
        draw = random.Random(seed)
        with closing(Cache(tmp_path)) as cache:
            for _ in range(5):
                keys = [str(key) for key in draw.sample(range(60), 8)]
                assert cache.fill(keys, compute) == dict(zip(keys, entries(keys), strict=True))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(job, range(4)))
    assert set(Counter(computed).values()) == {1}
    assert claims(tmp_path) == []


def test_a_job_takes_over_from_one_that_failed_or_was_killed(tmp_path):
    dying = (
        "import os, pathlib, sys; from xmem.bench.cache import Cache;"
        "Cache(pathlib.Path(sys.argv[1])).fill(['a'], lambda keys: os._exit(9))"
    )
    assert subprocess.run([sys.executable, "-c", dying, tmp_path]).returncode == 9
    with closing(Cache(tmp_path)) as cache:
        with pytest.raises(ZeroDivisionError):
            cache.fill(["b"], lambda keys: 1 / 0)
        assert len(claims(tmp_path)) == 2  # the killed job's row and its lock
        assert cache.fill(["a", "b"], entries).keys() == {"a", "b"}
    assert claims(tmp_path) == []


def test_a_job_that_waits_is_charged_for_its_text_and_not_for_the_wait(tmp_path, monkeypatch):
    started, plain, many = Event(), HashEmbedder.embed, [f"text {at}" for at in range(50)]

    def embed(model, texts, kind):
        if len(texts) > 1:
            started.set()
            time.sleep(0.4)
        return plain(model, texts, kind)

    def job(model, texts):
        meter = Meter()
        with closing(Cache(tmp_path)) as cache:
            embedder = MeteredEmbedder(model, meter, cache, Batcher(None))
            assert texts is many or started.wait(30)
            with meter.measuring() as cost:
                embedder.embed(texts, "passage")
        return cost.seconds

    first, second = HashEmbedder(), HashEmbedder()
    assert model_fingerprint(first) == model_fingerprint(second)
    monkeypatch.setattr(HashEmbedder, "embed", embed)
    with ThreadPoolExecutor(2) as pool:
        whole, share = pool.map(job, [first, second], [many, many[:1]])
    assert many[0] not in second.seen
    assert whole >= 0.4 > 2 * share > 0.01
