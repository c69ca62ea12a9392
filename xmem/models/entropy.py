"""A reader's uncertainty, from its logits."""

import numpy as np


def log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def token_entropies(logits: np.ndarray) -> np.ndarray:
    """H_t = -sum_v p_tv ln p_tv for each row t of logits, in nats."""
    logs = log_softmax(logits)
    # A masked token has a logit near minus infinity, and 0 * ln 0 counts as 0.
    return -(np.exp(logs) * np.maximum(logs, -1e4)).sum(axis=-1)
