import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from xmem.errors import InputError
from xmem.models.batches import SharedBatches


def behind_a_slow_call(run, count, size=4):
    """The futures of calls that all came while the model was busy, and the batches that ran."""
    free, batches = threading.Event(), []

    def model(batch):
        batches.append(batch)
        return run(batch) if batch != ["slow"] else [free.wait(30)]

    shared, futures = SharedBatches(model, size), []
    with ThreadPoolExecutor(count + 1) as threads:
        for number, given in enumerate(["slow", *range(count)]):
            futures.append(threads.submit(shared, given))
            while not batches or len(shared._waiting) < number:
                time.sleep(0.001)
        free.set()
    return futures[1:], batches[1:]


def test_calls_that_wait_share_batches_in_order():
    futures, batches = behind_a_slow_call(lambda batch: [-each for each in batch], 6)
    assert [each.result() for each in futures] == [0, -1, -2, -3, -4, -5]
    assert batches == [[0, 1, 2, 3], [4, 5]]


def test_an_error_reaches_the_calls_of_its_batch_alone():
    futures, _ = behind_a_slow_call(lambda batch: [1 / each for each in batch], 5)
    assert [type(each.exception()) for each in futures[:4]] == [ZeroDivisionError] * 4
    assert futures[4].result() == 0.25


def test_ctrl_c_in_one_thread_costs_the_others_nothing():
    def run(batch):
        if len(batch) == 3:
            raise KeyboardInterrupt
        return batch

    futures, _ = behind_a_slow_call(run, 3)
    stopped = [number for number, each in enumerate(futures) if each.exception()]
    assert len(stopped) == 1
    assert all(each.result() == n for n, each in enumerate(futures) if n not in stopped)


def test_threads_get_the_vectors_that_they_would_get_alone(embedder):
    calls = [
        ([f"I keep {n} bees.", "So " * n][: n % 2 + 1], kind)
        for n in range(1, 9)
        for kind in ("query", "passage")
    ]
    alone = [embedder.embed(*call).tolist() for call in calls]
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(lambda call: embedder.embed(*call).tolist(), calls)) == alone


def test_threads_get_their_own_answers_and_errors(reader):
    towns = ["Tartu", "Ghent", "Lyon", "Porto"]
    prompts = [
        f"Ana lives in {town}. {'She sings. ' * n}Where does Ana live?"
        for n, town in enumerate(towns)
    ]
    with ThreadPoolExecutor(5) as threads:
        *futures, long = [
            threads.submit(reader.generate, each) for each in (*prompts, "so " * 3000)
        ]
    assert [each.result().text for each in futures] == towns
    with pytest.raises(InputError):
        long.result()
