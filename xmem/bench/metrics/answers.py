"""How well an answer matches the gold one."""

import math
import re
import string
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from nltk.stem import PorterStemmer

from xmem.bench.metrics.base import Result, share
from xmem.data.benchmark import Rule, match

_stem = PorterStemmer().stem
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_OFFICIAL_ABSTENTIONS = ("no information available", "not mentioned")
_ABSTENTIONS = (*_OFFICIAL_ABSTENTIONS, "unanswerable", "don't know", "not enough information")


@share("F1", "scores headline csv")
def f1(result: Result) -> float | None:
    """LoCoMo's F1: 2 |answer ∩ gold| / (|answer| + |gold|), on multisets of Porter stems.

    For a list it is the mean over the gold items of each one's best F1. Where the right answer is
    to abstain, it is 1 if the answer does so in LoCoMo's words. Where the gold answer is a pattern,
    it is 1 if the answer matches and doesn't decline, and else 0.
    """
    if (answer := result.prediction) is None:
        return None
    if result.rule == "pattern":
        return float(bool(match(result.gold, answer)) and not _abstains(result))
    return official_f1(answer, result.gold, result.rule)


@share("List precision", "scores")
def list_precision(result: Result) -> float | None:
    """For a list, the mean over the predicted items of each one's best F1 against a gold item.

    `f1` takes the mean over the gold items, so it doesn't mind extra ones.
    """
    if result.prediction is None or result.rule != "list":
        return None
    items = [item for item in result.prediction.split(",") if item.strip()] or [""]
    return fmean(max(official_f1(item, want) for want in result.gold.split(",")) for item in items)


@share("Judge", "scores headline csv")
def judge(result: Result) -> float | None:
    """1 if the judge passed the answer, 0 if it failed it, and None if there is no verdict.

    For a question with a rubric it is the rubric's score, from 0 to 1.
    """
    return result.record.get("judge", {}).get("passed")


@share("BLEU-1", "scores headline")
def bleu1(result: Result) -> float | None:
    """Clipped unigram precision * min(1, exp(1 - |gold| / |answer|))."""
    if not (pair := _compared(result)):
        return None
    given, wanted = (Counter(re.findall(r"\w+|[^\w\s]", text)) for text in pair)
    if not given:
        return 0.0
    brevity = min(1.0, math.exp(1 - wanted.total() / given.total()))
    return brevity * (given & wanted).total() / given.total()


@share("ROUGE-L", "scores")
def rouge_l(result: Result) -> float | None:
    """2 |longest common subsequence| / (|answer| + |gold|), in lower-case words."""
    if not (pair := _compared(result)):
        return None
    given, wanted = (re.findall(r"[^\W_]+", text) for text in pair)
    return _f(_common_subsequence(given, wanted), len(given), len(wanted))


@share("Authors' F1", "scores csv")
def f1_authors(result: Result) -> float | None:
    """The xMemory authors' F1: 2 |answer ∩ gold| / (|answer| + |gold|), on sets of unstemmed
    words, with no rule for a category."""
    if not (pair := _compared(result)):
        return None
    given, wanted = (set(re.sub(r"[.,!?]", " ", text).split()) for text in pair)
    return _f(len(given & wanted), len(given), len(wanted))


@share("F1, answerable", "abstention")
def f1_answerable(result: Result) -> float | None:
    """`f1`, for a question that has an answer."""
    return None if result.rule == "abstain" else f1(result)


@share("Abstained rightly", "abstention")
def abstained_rightly(result: Result) -> float | None:
    """1 if the answer declines and else 0, for a question that has no answer."""
    return _abstains(result) if result.rule == "abstain" else None


@share("Abstained wrongly", "abstention", better="lower")
def abstained_wrongly(result: Result) -> float | None:
    """1 if the answer declines and else 0, for a question that has an answer."""
    return None if result.rule == "abstain" else _abstains(result)


@share("Confidence", "csv", better=None)
def confidence(result: Result) -> float | None:
    """What the system itself gave as `Retrieved.confidence`, from 0 to 1."""
    return result.record["scores"].get("confidence")


METRICS = (
    f1,
    list_precision,
    judge,
    bleu1,
    rouge_l,
    f1_authors,
    f1_answerable,
    abstained_rightly,
    abstained_wrongly,
    confidence,
)


def official_f1(prediction: str, gold: str, rule: Rule = "plain") -> float:
    """As LoCoMo's own script, which leaves out punctuation and the words a, an, the and and."""
    if rule == "abstain":
        return float(any(phrase in prediction.lower() for phrase in _OFFICIAL_ABSTENTIONS))
    if rule == "list":
        parts = prediction.split(",")
        return fmean(max(official_f1(part, want) for part in parts) for want in gold.split(","))
    if rule == "first_clause":
        gold = gold.split(";")[0]
    given, wanted = Counter(_stems(prediction)), Counter(_stems(gold))
    return _f((given & wanted).total(), given.total(), wanted.total())


def _compared(result: Result) -> tuple[str, str] | None:
    if result.prediction is None or not result.has_gold_words:
        return None
    return result.prediction.lower(), result.gold.lower()


def _abstains(result: Result) -> bool | None:
    answer = result.prediction
    return None if answer is None else any(phrase in answer.lower() for phrase in _ABSTENTIONS)


def _stems(text: str) -> list[str]:
    bare = re.sub(r"\b(?:a|an|the|and)\b", " ", text.lower().translate(_NO_PUNCTUATION))
    return [_stem(word) for word in bare.split()]


def _f(shared: int, given: int, wanted: int) -> float:
    return 2 * shared / (given + wanted) if shared else 0.0


def _common_subsequence(first: Sequence[str], second: Sequence[str]) -> int:
    row = [0] * (len(second) + 1)
    for word in first:
        above, row = row, [0]
        for at, other in enumerate(second):
            row.append(above[at] + 1 if word == other else max(above[at + 1], row[-1]))
    return row[-1]
