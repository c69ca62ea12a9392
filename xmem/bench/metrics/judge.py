"""An LLM's verdict on an answer. The rules by question type are LongMemEval's, in our own words."""

import re
from dataclasses import dataclass

from xmem.data.benchmark import Question
from xmem.errors import InputError
from xmem.models.llm import LanguageModel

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

# The word must stand alone or end a clause: "No information is given" is no verdict.
_VERDICT = re.compile(r"\W*(?:(?:answer|verdict)\W+)?(yes|no)[*_\"'` ]*(?:$|[.,!;:\n])", re.I)
_BOTH = re.compile(r"\W*(?:yes\W+(?:or\W+)?no|no\W+(?:or\W+)?yes)\W*$", re.I)


@dataclass(frozen=True)
class Verdict:
    """`passed` is None if the reply is no verdict. Such an answer is left out of the score."""

    passed: bool | None
    reply: str | None = None
    tokens: int = 0


def judged(llm: LanguageModel, question: Question, answer: str) -> Verdict:
    """An empty answer fails without a call."""
    if not answer.strip():
        return Verdict(False)
    kind = question.rule if question.rule in RULES else str(question.category)
    prompt = TEMPLATE.format(
        rule=RULES.get(kind, _FACT), question=question.query.text, gold=question.gold, answer=answer
    )
    try:
        reply = llm.complete(prompt, MAX_TOKENS)
    except InputError as error:  # past the judge's window, which no retry would change
        return Verdict(None, f"Not asked: {error}")
    return Verdict(parse_verdict(reply.text), reply.text, reply.prompt_tokens + reply.answer_tokens)


def parse_verdict(reply: str) -> bool | None:
    found = _VERDICT.match(reply)
    return found[1].lower() == "yes" if found and not _BOTH.match(reply) else None
