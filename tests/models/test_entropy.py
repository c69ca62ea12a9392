import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import softmax
from scipy.stats import entropy

from xmem.models.entropy import token_entropies


def test_worked_values():
    logits = np.log([[1, 1, 1, 1], [4, 2, 1, 1]])
    assert token_entropies(logits) == pytest.approx([math.log(4), 1.75 * math.log(2)])


@pytest.mark.parametrize("mask", [-np.inf, np.finfo(np.float32).min])
def test_masked_tokens_add_nothing(mask):
    assert token_entropies(np.array([[3, 3, mask]], np.float32)) == pytest.approx([math.log(2)])


@given(arrays(float, (3, 20), elements=st.floats(-500, 500)))
def test_agrees_with_scipy(logits):
    assert token_entropies(logits) == pytest.approx(entropy(softmax(logits, 1), axis=1), abs=1e-9)
