"""An agent's prompt as chat messages, and what those cost."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from xmem.pasted import MEMORY_HEAD, PREFERENCES_HEAD
from xmem.results import Item
from xmem.retrieval.prompt import inert

Turn = list[Item]

CUT = " […]"
# Chat formats spend about this much on a message's role and borders.
_FRAME_TOKENS = 4
_TAG = re.compile(r"<(?=\s*/?\s*memory)", re.IGNORECASE)


@dataclass(frozen=True)
class Chat:
    count_tokens: Callable[[str], int]
    procedures: Sequence[Item]
    preferences: Sequence[Item] = ()
    recalled: str = ""
    turns: Sequence[Turn] = ()

    @property
    def working(self) -> list[Item]:
        return [item for turn in self.turns for item in turn]

    @property
    def listed(self) -> list[Item]:
        """The preferences that no turn states already."""
        whole = {item.id for item in self.working if not item.text.endswith(CUT)}
        return [each for each in self.preferences if each.sources[-1] not in whole]

    @property
    def messages(self) -> list[dict[str, Any]]:
        """Recalled text may quote a tool, so it never stands in the system message."""
        parts = list(dict.fromkeys(each.text for each in self.procedures))
        if lines := dict.fromkeys(f"- {inert(each.text)}" for each in self.listed):
            parts.append("\n".join([PREFERENCES_HEAD, *lines]))
        parts += [item.text for item in self.working if item.role == "system"]
        system = [{"role": "system", "content": "\n\n".join(parts)}] if parts else []
        said = [item.chat for item in self.working if item.role != "system"]
        if self.recalled:
            quoted = _TAG.sub("‹", self.recalled)
            said.insert(
                0, {"role": "user", "content": f"{MEMORY_HEAD}\n<memory>\n{quoted}\n</memory>"}
            )
        return [*system, *_alternating(said)]

    @property
    def tokens(self) -> int:
        return sum(map(self._cost, self.messages))

    def _cost(self, message: dict[str, Any]) -> int:
        calls = message.get("tool_calls") and json.dumps(message["tool_calls"], ensure_ascii=False)
        texts = filter(None, (message["content"], calls))
        return _FRAME_TOKENS + sum(map(self.count_tokens, texts))


def _alternating(messages: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Gemma's and Mistral's templates refuse a chat unless user and assistant take turns, the user
    first. They count neither a tool call nor its results as a turn."""
    chat: list[dict[str, Any]] = []
    for message in messages:
        role, last = message["role"], chat[-1]["role"] if chat else None
        if role == last != "tool":
            texts = filter(None, (chat.pop()["content"], message["content"]))
            message = message | {"content": "\n\n".join(texts)}
        elif (last, role) in ((None, "assistant"), ("tool", "user")):
            chat.append({"role": "assistant" if last else "user", "content": CUT.strip()})
        chat.append(message)
    return chat


def as_turns(working: Sequence[Item]) -> list[Turn]:
    """Chat APIs refuse a call without its result and a result without its call."""
    answered = {item.tool_call_id for item in working if item.role == "tool"}
    turns: list[Turn] = []
    for item in working:
        calls = tuple(call for call in item.tool_calls if call["id"] in answered)
        if item.role != "tool" and (calls or item.text):
            turns.append([replace(item, tool_calls=calls)])
        elif item.role == "tool" and item.tool_call_id:
            turns[-1].append(item)
    return turns


def clipped(turns: Sequence[Turn], chars: int, only_tools: bool) -> list[Turn]:
    def clip(item: Item) -> Item:
        is_kept = len(item.text) <= chars + len(CUT) or (only_tools and item.role != "tool")
        return item if is_kept else replace(item, text=item.text[:chars] + CUT)

    return [list(map(clip, turn)) for turn in turns]
