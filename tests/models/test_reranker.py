import pytest

from xmem.models.reranker import CrossEncoderReranker


def test_int8_scores_as_float32_does_also_past_the_window():
    texts = ["Ana sold a cello.", "Ben keeps bees on the roof.", "", "cello [SEP] " * 400]
    fast, exact = (CrossEncoderReranker(precision=each) for each in ("auto", "float32"))
    scores = fast.score("What did Ana sell?", texts)
    assert scores == pytest.approx(exact.score("What did Ana sell?", texts), abs=0.15)
    assert scores[0] == fast.score("What did Ana sell?", texts[:1])[0]
    assert fast.count_tokens(texts[-1]) > 512
