"""Letting any system decline, by the check that `Memory.ask` makes."""

from dataclasses import replace

from xmem.bench.systems import External, Retrieved
from xmem.models.reader import Reader
from xmem.retrieval.answerability import NOT_ANSWERED, check, check_prompt
from xmem.retrieval.prompt import Prompt


def checked(found: Retrieved, prompt: Prompt, reader: Reader) -> Retrieved:
    """The answer or a refusal, with the check in its trace."""
    if not found.context.strip():
        # What an outside program's reader saw is unknown, which is not the same as nothing.
        return found if isinstance(found, External) else replace(found, answer=NOT_ANSWERED)
    room = replace(prompt, template=check_prompt).room(reader)
    declines, decision = check(found.context, prompt, reader)
    if isinstance(found, External) and found.total_tokens is not None:
        found = replace(found, total_tokens=found.total_tokens + decision.tokens)
    return replace(
        found,
        answer=NOT_ANSWERED if declines else found.answer,
        trace=[*found.trace, decision],
        dropped=found.dropped + (reader.count_tokens(found.context) > room),
    )
