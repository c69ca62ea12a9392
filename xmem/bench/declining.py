"""Letting any system decline, by the check that `Memory.ask` makes."""

from dataclasses import replace
from typing import Any

from xmem.bench.systems import External, Retrieved
from xmem.models.reader import Reader, Reply
from xmem.retrieval.answerability import NOT_ANSWERED, check
from xmem.retrieval.prompt import Prompt


def checked(found: Retrieved, prompt: Prompt, reader: Reader) -> Retrieved:
    """The answer or a refusal, with the check in its trace."""
    if not found.context.strip():
        # What an outside program's reader saw is unknown, which is not the same as nothing.
        return found if isinstance(found, External) else replace(found, answer=NOT_ANSWERED)
    context, room = found.context, _room(prompt, reader)
    while (tokens := reader.count_tokens(context)) > room:
        context = context[: len(context) * room // tokens]
    declines, decision = check(context, prompt, reader)
    if isinstance(found, External) and found.total_tokens is not None:
        found = replace(found, total_tokens=found.total_tokens + decision.tokens)
    return replace(
        found,
        answer=NOT_ANSWERED if declines else found.answer,
        trace=[*found.trace, decision],
        dropped=found.dropped + (context != found.context),
    )


def _room(prompt: Prompt, reader: Reader) -> int:
    """Systems fill the window beside the answer prompt, and the check's own is longer."""
    listener: Any = _Listener()
    check(".", prompt, listener)
    return replace(prompt, template=lambda query, context: listener.prompt).room(reader)


class _Listener:
    """Stands in for a reader, to learn what it would be asked."""

    def generate(self, prompt: str) -> Reply:
        self.prompt = prompt
        return Reply("", (), (), 0)
