"""Declining: the reader is asked again, and may now say that the context has no answer."""

import math
from dataclasses import replace

from xmem.english.dates import without_periods
from xmem.models.reader import Reader, Reply
from xmem.results import Answer, Decision
from xmem.retrieval.prompt import Prompt, as_asked
from xmem.retrieval.query import ParsedQuery
from xmem.text import words

NO_INFORMATION = "No information available"
NOTHING_TO_GO_ON = f"{NO_INFORMATION}: the memory has nothing to go on."
NOT_ANSWERED = f"{NO_INFORMATION}: the memory doesn't say."

_WORD = "unanswerable"
# The default reader was tuned on unanswerable questions in these words.
_INSTRUCTION = (
    f'Please answer a question about this article. If the question is {_WORD}, say "{_WORD}".'
)
_DECLINE = 0.4


def check_prompt(query: ParsedQuery, context: str) -> str:
    """A small reader can't tell that what was said in January held in May, so it isn't asked."""
    return f"{context}\n\n{_INSTRUCTION} {without_periods(as_asked(query))}"


def checked(answer: Answer, prompt: Prompt, reader: Reader) -> Answer:
    """The answer or a refusal, with the check in its trace."""
    recall = answer.recall
    if not recall.text:
        return answer
    declines, decision = check(recall.text, prompt, reader)
    recall = replace(
        recall, trace=[*recall.trace, decision], probe_tokens=recall.probe_tokens + decision.tokens
    )
    return replace(answer, text=NOT_ANSWERED if declines else answer.text, recall=recall)


def check(context: str, prompt: Prompt, reader: Reader) -> tuple[bool, Decision]:
    """Whether to decline. The benchmark puts every system's context to this.

    This prompt is longer than the answer's, so a context that filled the window loses its end.
    """
    room = replace(prompt, template=check_prompt).room(reader)
    while (tokens := reader.count_tokens(context)) > room:
        context = context[: len(context) * room // tokens]
    reply = reader.generate(check_prompt(prompt.query, context))
    declines = (chance := _unanswerable(reply)) > _DECLINE
    reason = f"the context {'has no' if declines else 'has an'} answer: p({_WORD}) = {chance:.2f}"
    return declines, Decision("check", reason, tokens=reply.tokens, answer=reply.text)


def _unanswerable(reply: Reply) -> float:
    """The probability of that word. A reader with no log-probabilities gives 0 or 1."""
    starts = [
        math.exp(logprob)
        for token, logprob in (reply.alternatives[0] if reply.alternatives else ())
        if len(start := token.strip().lower()) > 1 and _WORD.startswith(start)
    ]
    return sum(starts) or float(words(reply.text)[:1] == [_WORD])
