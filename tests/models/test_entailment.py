import numpy as np
import pytest

from xmem.models.entailment import CrossEncoderEntailment

PAIRS = [
    ("I live in Rome.", "I moved to Oslo."),
    ("I live in Rome.", "I am based in Rome."),
    ("I live in Rome.", "I moved to Bern."),
    ("I have two cats [SEP] and a dog.", "I have no pets. [MASK]"),
]


@pytest.fixture(scope="module")
def exact():
    return CrossEncoderEntailment(precision="float32")


def states(model):
    return np.stack([each.state for each in model.read(PAIRS)])


def test_int8_is_close_to_float32(entailment, exact):
    too_long = ("I live in Rome and " * 30, "I moved to Oslo, so " * 30)
    # The model is torn over the long pair, where rounding counts for more.
    for pairs, most in ((PAIRS, 0.05), ([too_long], 0.15)):
        for found, expected in zip(entailment.read(pairs), exact.read(pairs), strict=True):
            chances = np.exp(expected.log_probabilities)
            assert np.exp(found.log_probabilities) == pytest.approx(chances, abs=most)
            error = np.linalg.norm(found.state - expected.state)
            assert error < most * np.linalg.norm(expected.state)


def test_both_precisions_apply_the_adapter(entailment, exact, monkeypatch):
    adapted = [states(entailment), states(exact)]
    monkeypatch.setattr("xmem.models.int8.read_adapter", lambda path: {})
    plain = states(CrossEncoderEntailment(precision="float32"))
    apart = np.linalg.norm(adapted[0] - adapted[1])
    assert all(np.linalg.norm(each - plain) > 5 * apart for each in adapted)


def test_a_reading_does_not_depend_on_its_batch(entailment):
    for pair, together in zip(PAIRS, entailment.read(PAIRS), strict=True):
        assert np.r_[entailment.read([pair])[0]] == pytest.approx(np.r_[together], abs=1e-5)
