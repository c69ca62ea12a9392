"""An LLM's verdict on an answer.

The rules by question type are LongMemEval's and those for a rubric are BEAM's, in our own words.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean

from xmem.data.benchmark import Question
from xmem.errors import InputError
from xmem.models.llm import LanguageModel
from xmem.text import one_line

MAX_TOKENS = 16
TEMPLATE = """\
Grade an answer to a question about past conversations. {rule}

Question: {question}
Reference: {gold}
Answer to grade: {answer}

Does the answer pass? Reply with one word, yes or no."""

_FACT = (
    "It passes if it says what the reference says, in any wording or date format, or gives every "
    "step that leads there. It fails if it gives only a part of what the reference requires."
)
RULES = {
    "fact": _FACT,
    "temporal-reasoning": f"{_FACT} A number of days, weeks or months may be off by one.",
    "knowledge-update": "The reference is the latest state of something that changed. The answer "
    "passes if it gives that as the current state, even if it also mentions an earlier one.",
    "single-session-preference": "The reference describes the reply that this user would want. The "
    "answer passes if it makes correct use of what is known about the user. It need not meet every "
    "point of the reference.",
    "pattern": "The reference is a regular expression for the right value. The answer passes if it "
    "gives that value as its answer, in any wording or date format.",
    "abstain": "The conversations don't answer this question, as the reference explains. The "
    "answer passes only if it says that the information is missing or incomplete.",
}
POINT_TEMPLATE = """\
Grade an answer to a question about past conversations, on one point of a rubric. Go by meaning, \
not by wording, style or the format of numbers and dates. If the point forbids something, the \
answer meets it by leaving that out. An answer that doesn't address the question meets no point.

Question: {question}
Point: {point}
Answer to grade: {answer}

Reply with one number: 1 if the answer meets the point, 0.5 if it does in part, and 0 if not."""
ORDER_TEMPLATE = """\
An answer lists events from past conversations. Match its items to these events, by meaning.

{events}

Question: {question}
Answer to grade: {answer}

For each item of the answer, in the answer's order, give the number of the same event, or 0 if \
there is none. Reply with the numbers alone, separated by commas."""

PROMPTS = {"template": TEMPLATE, "rules": RULES, "point": POINT_TEMPLATE, "order": ORDER_TEMPLATE}
"""For a run's record."""

# The word must stand alone or end a clause: "No information is given" is no verdict.
_VERDICT = re.compile(r"\W*(?:(?:answer|verdict)\W+)?(yes|no)[*_\"'` ]*(?:$|[.,!;:\n])", re.I)
_BOTH = re.compile(r"\W*(?:yes\W+(?:or\W+)?no|no\W+(?:or\W+)?yes)\W*$", re.I)
_POINTS = re.compile(r"[\s*_\"'`]*(?:score\W+?)?(0\.5|[01](?:\.0)?)[*_\"'`. ]*(?:$|\n)", re.I)
_NUMBERS = re.compile(r"[\s*`\[]*\d{1,3}(?:[,\s]+\d{1,3})*[\s*`\].]*")


@dataclass(frozen=True)
class Verdict:
    """`passed` is None if the reply is no verdict. Such an answer is left out of the score.

    With a rubric it is a score from 0 to 1, and `reply` has a line for each call.
    """

    passed: float | None
    reply: str | None = None
    tokens: int = 0


def judged(llm: LanguageModel, question: Question, answer: str) -> Verdict:
    """An empty answer fails without a call."""
    if not answer.strip():
        return Verdict(False)
    shown = {"question": question.query.text, "answer": answer}
    if question.rubric and question.category == "event_ordering":
        # In the rubric's own order, the list would suggest the right reply.
        events = sorted(question.rubric)
        listed = "\n".join(f"{number}. {event}" for number, event in enumerate(events, 1))
        read = partial(_order, [events.index(event) + 1 for event in question.rubric])
        prompt = ORDER_TEMPLATE.format(events=listed, **shown)
        return _asked(llm, prompt, read, MAX_TOKENS + 6 * len(events))
    if question.rubric:
        prompts = (POINT_TEMPLATE.format(point=point, **shown) for point in question.rubric)
        return _mean([_asked(llm, prompt, parse_points) for prompt in prompts])
    kind = question.rule if question.rule in RULES else str(question.category)
    prompt = TEMPLATE.format(rule=RULES.get(kind, _FACT), gold=question.gold, **shown)
    return _asked(llm, prompt, parse_verdict)


def parse_verdict(reply: str) -> bool | None:
    found = _VERDICT.match(reply)
    return found[1].lower() == "yes" if found and not _BOTH.match(reply) else None


def parse_points(reply: str) -> float | None:
    return float(found[1]) if (found := _POINTS.match(reply)) else None


def order_score(wanted: Sequence[int], given: Sequence[int]) -> float:
    """(1 + Kendall's tau-b) / 2, over the items of both lists. Those that a list lacks tie for its
    last place. An item that repeats an earlier one is another item, which `wanted` lacks."""
    from scipy.stats import kendalltau

    named = [item if item not in given[:at] else -1 - at for at, item in enumerate(given)]
    items = list(dict.fromkeys([*wanted, *named]))
    if len(items) == 1:
        return 1.0
    ranks = (
        [order.index(item) if item in order else len(items) for item in items]
        for order in (wanted, named)
    )
    return (1 + float(kendalltau(*ranks).statistic)) / 2


def _order(wanted: list[int], reply: str) -> float | None:
    if not _NUMBERS.fullmatch(reply):
        return None
    return order_score(wanted, [int(number) for number in re.findall(r"\d+", reply)])


def _asked(
    llm: LanguageModel, prompt: str, read: Callable[[str], float | None], limit: int = MAX_TOKENS
) -> Verdict:
    try:
        reply = llm.complete(prompt, limit)
    except InputError as error:  # past the judge's window, which no retry would change
        return Verdict(None, f"Not asked: {error}")
    return Verdict(read(reply.text), reply.text, reply.prompt_tokens + reply.answer_tokens)


def _mean(verdicts: list[Verdict]) -> Verdict:
    """No verdict unless every point has one."""
    points = [each.passed for each in verdicts if each.passed is not None]
    return Verdict(
        fmean(points) if len(points) == len(verdicts) else None,
        "\n".join(one_line(each.reply or "") for each in verdicts),
        sum(each.tokens for each in verdicts),
    )
