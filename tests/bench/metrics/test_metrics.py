import math
from datetime import datetime
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st
from nltk.translate.bleu_score import sentence_bleu

from xmem.bench.metrics import BUILT_IN, Result, own_metrics
from xmem.bench.metrics.answers import official_f1
from xmem.bench.metrics.base import scored
from xmem.nodes import Message

MESSAGES = {
    key: Message(0, key, text, datetime(2024, 3, 9), name="Ana", session=session)
    for key, text, session in [
        ("a", "I sold the\ncello yesterday.", "s1"),
        ("b", "I keep bees.", "s1"),
        ("c", "The van is red.", "s2"),
    ]
}


def scores_of(prediction="", gold="", rule="plain", metrics=BUILT_IN, **more):
    record = {"question_id": "q", "prediction": prediction, "gold": gold, "rule": rule}
    record |= {"context": "", "evidence": [], "sources": [], "ranking": None, "trace": []}
    record |= {"total_tokens": 0, "seconds": 0, "scores": {"reader_calls": 0}} | more
    result = Result(record, lambda text: len(text.split()), lambda: (None, MESSAGES))
    return scored(result, metrics.values())


@pytest.mark.parametrize(
    ("prediction", "gold", "rule", "score"),
    [
        ("The painted houses!", "a painting and house", "plain", 1),
        ("red red van", "red van van", "plain", 2 / 3),
        ("", "van", "plain", 0),
        ("bees, a red van, figs", "van, bees", "list", (2 / 3 + 1) / 2),
        ("yes", "Yes; she keeps bees", "first_clause", 1),
        ("It is not mentioned.", "anything", "abstain", 1),
        ("anything", "anything", "abstain", 0),
    ],
)
def test_official_f1(prediction, gold, rule, score):
    assert official_f1(prediction, gold, rule) == pytest.approx(score)


def test_a_pattern_is_matched_and_never_compared_as_text():
    def of(prediction):
        return scores_of(prediction, r"\bno\b|six.hour", "pattern", context="six hour b")

    right = of("Every SIX hours, by default")
    assert right["f1"] == right["f1_answerable"] == 1
    assert not right.keys() & {"bleu1", "rouge_l", "f1_authors", "covered", "density_1"}
    assert of("b hour")["f1"] == of("No information available")["f1"] == 0


def test_the_authors_f1_is_on_sets_and_unstemmed():
    assert scores_of("The bees, the bees!", "the bee")["f1_authors"] == 0.5


def test_rouge_l_minds_the_order():
    assert scores_of("a b c d", "a c b")["rouge_l"] == pytest.approx(2 * 2 / 7)


words = st.lists(st.sampled_from("abcd"), min_size=1, max_size=6)


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(words, words)
def test_bleu1_agrees_with_nltk(given, wanted):
    expected = sentence_bleu([wanted], given, weights=(1,))
    assert math.isclose(
        scores_of(" ".join(given), " ".join(wanted))["bleu1"], expected, abs_tol=1e-9
    )


def test_abstaining_is_counted_apart_where_it_is_right_and_wrong():
    right = scores_of("unanswerable", "x", "abstain")
    assert (right["f1"], right["abstained_rightly"]) == (0, 1)
    assert not {"abstained_wrongly", "bleu1", "rouge_l", "f1_authors", "covered"} & right.keys()
    assert scores_of("unanswerable", "x", "plain")["abstained_wrongly"] == 1


def test_a_cited_message_is_not_a_retrieved_one():
    context = "[9 March 2024] Ana: I sold the cello on 8 March 2024. Ana keeps bees."
    scores = scores_of(evidence=["a", "b", "c"], context=context, sources=["a", "b"])
    assert {name: value for name, value in scores.items() if "recall" in name} == {
        "recall_in_context": 1 / 3,
        "recall_cited": 2 / 3,
        "recall_excerpted": 1 / 3,
        "session_recall_cited": 1 / 2,
    }


@pytest.mark.parametrize(
    ("evidence", "context", "sources", "score"),
    [
        ("a", "Ana SOLD the cello, yesterday", ["a"], 1),
        ("a", "Ana SOLD the cello, yesterday", ["b"], 0),
        ("a", "Ana sold the cello today", ["a"], 0),
        ("a", "Ana resold the cello yesterday", ["a"], 0),
        ("b", "i keep bees!", ["b"], 1),
        ("b", "Ana: keep bees", ["b"], 0),
    ],
)
def test_an_excerpt_is_cited_and_has_four_words_in_a_row(evidence, context, sources, score):
    scores = scores_of(evidence=[evidence], context=context, sources=sources)
    assert scores["recall_excerpted"] == score


def test_a_budget_takes_the_ranking_from_the_top():
    scores = scores_of(evidence=["a", "c"], ranking={"b": 200, "c": 100, "a": 10})
    assert (scores["recall_within_250"], scores["session_recall_within_250"]) == (0, 0.5)
    assert scores["recall_within_500"] == scores["recall_at_5"] == 1


def test_density_and_coverage_cost():
    context = "a red door\nnothing here\nthe red van\nold red van"
    scores = scores_of(gold="the red vans", context=context)
    assert (scores["density_1"], scores["density_2"], scores["density_more"]) == (0.25, 0.5, 0)
    assert (scores["covered"], scores["coverage_blocks"], scores["coverage_tokens"]) == (1, 3, 8)
    assert "coverage_blocks" not in scores_of(gold="blue van", context=context)


def test_list_precision_punishes_the_extra_items_that_the_official_f1_allows():
    padded = scores_of("bees, goats, red hens, cars,", "goats, bees, hens", "list")
    assert padded["f1"] == pytest.approx((1 + 1 + 2 / 3) / 3)
    assert padded["list_precision"] == pytest.approx((1 + 1 + 2 / 3 + 0) / 4)
    assert scores_of("", "bees", "list")["list_precision"] == 0
    assert "list_precision" not in scores_of("bees", "bees", "plain")


def test_every_built_in_metric_states_its_formula():
    assert [name for name, each in BUILT_IN.items() if not each.score.__doc__] == []


def test_a_function_a_partial_or_an_object_is_a_metric():
    def longer(result, than=0):
        return len(result.prediction) > than

    class Length:
        name, heading, scale = "length", "Length (%)", 100

        def __call__(self, result):
            return len(result.prediction) or None

    metrics = own_metrics([longer, Length()]) | own_metrics({"long": partial(longer, than=9)})
    assert [(each.heading, each.scale) for each in metrics.values()] == [
        ("longer", 1),
        ("Length (%)", 100),
        ("long", 1),
    ]
    assert scores_of("bees", metrics=metrics) == {"longer": 1, "length": 4, "long": 0}
    assert scores_of("", metrics=metrics) == {"longer": 0, "long": 0}
