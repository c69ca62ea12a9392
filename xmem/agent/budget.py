"""Sharing one budget between the parts of an agent's prompt.

Room is given in this order, so it is trimmed in the reverse:

1. Procedures, whole or not at all.
2. The current exchange: the user's latest turn and all since. Its tool results are cut to half of
   the room, and if it still doesn't fit all its texts are cut, and then its earliest turns go.
3. Standing preferences, each with its exceptions, in up to half of the rest.
4. Recalled memory, in up to half of the rest, and in whatever the earlier turns leave.
5. Earlier turns, the latest first.
"""

import sys
from bisect import bisect_left
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache
from itertools import chain

from xmem.agent import directives
from xmem.agent.chat import CUT, Chat, Turn, as_turns, clipped
from xmem.errors import InputError
from xmem.results import AgentPrompt, Item, Recall
from xmem.retrieval import pipeline
from xmem.retrieval.filters import InPrompt
from xmem.retrieval.parts import ReadParts
from xmem.retrieval.pipeline import Limits
from xmem.retrieval.query import Trees, who_asks
from xmem.retrieval.request import ReadRequest
from xmem.retrieval.speakers import speakers_of
from xmem.tree import items
from xmem.tree.message_log import folded

_QUERY_CHARS = 2000
_LEAST_CHARS = 20
# Bounds the search for where to cut: no tokenizer gets more out of a token in real text.
_CHARS_PER_TOKEN = 32


@dataclass(frozen=True)
class PromptRequest:
    query: str | None
    budget: int | None
    gate: bool | None
    count_tokens: Callable[[str], int] | None
    now: datetime | None
    speaker: str | None
    actor: str


def compose(
    parts: ReadParts,
    reading: Callable[[], AbstractContextManager[Trees]],
    working: Sequence[Item],
    request: PromptRequest,
) -> AgentPrompt:
    settings = parts.settings
    budget = settings.prompt.budget if request.budget is None else request.budget
    count_tokens = cache(request.count_tokens or parts.reader.count_tokens)
    with reading() as trees:
        now, speaker = request.now or datetime.now(UTC), _user(trees, working, request)
        chat = Chat(count_tokens, directives.procedures(trees, now))
        groups = directives.preferences(
            trees, now, settings.prompt.preferences, speaker, parts.classifier
        )
        if chat.tokens > budget:
            raise InputError(
                f"The procedures take {chat.tokens} tokens, and the budget is {budget}. "
                "Raise it, or forget or archive a procedure."
            )
        earlier, current, query = _exchange(as_turns(working), request.query, now)
        chat = _with_current(chat, current, budget)
        chat = _with_preferences(chat, groups, (chat.tokens + budget) // 2)
        reserved = min(settings.budget, (budget - chat.tokens) // 2)
        chat, left = _with_earlier(
            chat, earlier if len(chat.turns) == len(current) else [], budget - reserved
        )
        recent = tuple(each.text for turn in earlier for each in turn if each.role != "tool")
        read = ReadRequest(query[:_QUERY_CHARS], now, speaker, recent=recent)
        plan = (
            pipeline.stage_one(trees, read, parts, _given(trees, chat)) if query.strip() else None
        )

    recall, bare = Recall("", [], 0, 0, []), chat
    room = min(settings.budget, budget - replace(chat, recalled=" ").tokens)
    gate = settings.prompt.gate if request.gate is None else request.gate
    while plan and room > 0:  # tokens may part where the text joins its frame
        found = pipeline.recall(plan, parts, Limits(room, gate, count_tokens))
        if (over := replace(bare, recalled=found.text).tokens - budget) <= 0:
            recall, chat = found, replace(bare, recalled=found.text)
            break
        room = found.tokens - over
    recalled = {source for item in recall.items for source in item.sources}
    chat, _ = _with_earlier(chat, left, budget, recalled)

    whole = {each.id for each in (*chat.preferences, *chat.working) if not each.text.endswith(CUT)}
    offered = [each for part in (*groups, *earlier, *current) for each in part]
    trimmed = tuple(each.id for each in offered if each.id and each.id not in whole)
    stored = [each for each in chat.working if each.id]
    procedures = list(chat.procedures)
    return AgentPrompt(chat.messages, chat.tokens, procedures, chat.listed, recall, stored, trimmed)


def _user(trees: Trees, working: Sequence[Item], request: PromptRequest) -> str | None:
    """Among several, it is the one with the actor's name, or else the last to speak."""
    spellings = (speakers_of(tree).spellings.get(folded(request.actor)) for tree in trees.values())
    named = (min(each) for each in spellings if each)
    last = (each.speaker for each in reversed(working) if each.role == "user")
    return who_asks(trees, request.speaker) or next(chain(named, last), None)


def _exchange(
    turns: list[Turn], query: str | None, now: datetime
) -> tuple[list[Turn], list[Turn], str]:
    """The earlier turns, those of the current exchange, and the query."""
    at = max((at for at, turn in enumerate(turns) if turn[0].role == "user"), default=None)
    if at is not None and query in (None, turns[at][0].text):
        return turns[:at], turns[at:], turns[at][0].text
    if query is not None:
        return turns, [[Item("", "message", query, now, (), role="user")]], query
    return turns[:-1], turns[-1:], turns[-1][-1].text if turns else ""


def _with_current(chat: Chat, turns: list[Turn], budget: int) -> Chat:
    def longest(turns: list[Turn], only_tools: bool, limit: int) -> Chat:
        def cut(chars: int) -> Chat:
            return replace(chat, turns=clipped(turns, chars, only_tools))

        most = max((len(each.text) for turn in turns for each in turn), default=0)
        sizes = range(_LEAST_CHARS, max(min(most, limit * _CHARS_PER_TOKEN), _LEAST_CHARS) + 1)
        if cut(sizes[-1]).tokens <= limit:
            return cut(sizes[-1])
        fitting = bisect_left(sizes, True, key=lambda chars: cut(chars).tokens > limit)
        return cut(sizes[max(fitting - 1, 0)])

    others = replace(chat, turns=clipped(turns, 0, only_tools=True)).tokens
    turns = list(longest(turns, True, (others + budget) // 2).turns)
    while (grown := longest(turns, False, budget)).tokens > budget:
        # The user's turn is the last to go.
        turns = [turns[0], *turns[2:]] if len(turns) > 1 else []
    return grown


def _with_preferences(chat: Chat, groups: list[list[Item]], limit: int) -> Chat:
    for group in groups:
        if (grown := replace(chat, preferences=[*chat.preferences, *group])).tokens <= limit:
            chat = grown
    return chat


def _with_earlier(
    chat: Chat, turns: list[Turn], limit: int, recalled: set[str] | None = None
) -> tuple[Chat, list[Turn]]:
    """Add turns back to the first that doesn't fit or was recalled, and return those left."""
    left = list(turns)
    while left and not any(each.id in (recalled or ()) for each in left[-1]):
        # An old tool result mustn't push out all that was said before it.
        turn = clipped(left[-1:], max(limit, _LEAST_CHARS), only_tools=True)
        if (grown := replace(chat, turns=[*turn, *chat.turns])).tokens > limit:
            break
        chat = grown
        left.pop()
    return chat, left


def _given(trees: Trees, chat: Chat) -> InPrompt:
    """A semantic is given if any of its wordings is."""
    chars = {each.id: len(each.text) for each in chat.working}
    semantics = {each.id for each in (*chat.procedures, *chat.preferences)}
    for prefix, tree in trees.items():
        for name in (name for name in chars if name.startswith(prefix)):
            keys = tree.semantics.by_message[tree.log.key_of.get(name.removeprefix(prefix), 0)]
            rows = (tree.semantics[key] for key in keys)
            stated = (row.same_as or row.key for row in rows if row.span.start < chars[name])
            semantics.update(prefix + each for each in items.semantic_ids(stated))
    # Calls are never cut, and their passages lie past the text.
    chars |= {each.id: sys.maxsize for each in chat.working if each.tool_calls}
    return InPrompt(frozenset(semantics), chars, skips_small_talk=True)
