"""The paper's builder: an LLM cuts episodes, and writes summaries, facts and theme labels."""

from collections.abc import Sequence
from copy import copy
from typing import NamedTuple, Self

from xmem.cores import in_threads
from xmem.errors import InputError
from xmem.hierarchy.builder import ClauseBuilder
from xmem.hierarchy.llm import labelling, prompts, reading, schedule
from xmem.hierarchy.llm.grounding import Turn
from xmem.hierarchy.llm.reading import Shown
from xmem.hierarchy.parts import WriteParts
from xmem.hierarchy.semantics import reextract
from xmem.models.classifier import Classifier, built_in_classifier
from xmem.models.llm import Completion, LanguageModel
from xmem.nodes import Message, Semantic, Theme
from xmem.progress import track
from xmem.settings import SemanticSettings
from xmem.text import sentences
from xmem.tree.tree import Tree

# A longer prompt would ask for more facts than one reply holds.
_PROMPT_TOKENS = 4096
_CHARS_PER_TOKEN = 4
_LEAST_CHARS = 40
_THEMES_PER_CALL = 10

COUNTED = (
    "messages",
    "calls",
    "label_calls",
    "prompt_tokens",
    "answer_tokens",
    "unusable",
    "cut",
    "facts_kept",
    "facts_dropped",
    "summaries_dropped",
    "labels_dropped",
    "clipped",
    "unread",
)
"""What it has done in a space. The docstring of `LLMBuilder` says what each count means."""


class Request(NamedTuple):
    prompt: str
    max_tokens: int


# The replies that one add has paid for. They serve again if it must start over.
ReplyCache = dict[Request, Completion]


class LLMBuilder(ClauseBuilder):
    """The paper's builder: an LLM cuts episodes, and writes facts, summaries and theme labels.

    Its clauses serve an episode until it has closed and the LLM has read it: see
    docs/extending.md#the-llm-builder. `Memory.build_counts` gives these totals:

    - `messages`: the messages that were added with this builder.
    - `calls`, `label_calls`: all calls, and those of them that were for labels.
    - `prompt_tokens`, `answer_tokens`: the tokens that the model reported.
    - `unusable`: the calls that gave no fact, summary or label.
    - `cut`: the replies that the length limit ended.
    - `facts_kept`, `facts_dropped`: the facts that passed and failed the check.
    - `summaries_dropped`, `labels_dropped`: those that failed the check, and missing labels.
    - `clipped`: the messages that were shown in part, to fit the window.
    - `unread`: the messages that no prompt could hold, even clipped.

    Args:
        llm: The model that writes, such as a `TorchReader` or a `ServerReader`.
        max_tokens: The longest reply.
        workers: How many calls of one `add` run at once. Raise it for a server.
    """

    def __init__(self, llm: LanguageModel, *, max_tokens: int = 2048, workers: int = 1) -> None:
        if max_tokens < 1 or workers < 1:
            raise InputError("max_tokens and workers must be 1 or more.")
        super().__init__(SemanticSettings(), built_in_classifier())
        self.llm, self.max_tokens, self.workers = llm, max_tokens, workers

    def under(self, settings: SemanticSettings, classifier: Classifier) -> Self:
        """The same builder with a vault's settings and classifier."""
        bound = copy(self)
        bound._settings, bound._classifier = settings, classifier
        return bound

    def read(
        self, tree: Tree, parts: WriteParts, added: Sequence[Message], cache: ReplyCache
    ) -> list[Semantic]:
        """Rewrite the episodes that are due, and return their new semantics for indexing."""
        calls, settings = [], parts.settings.episodes
        for windows in schedule.plan(tree, [each.key for each in added], settings, self._fill):
            if fitted := self._fitted(tree, windows):
                calls.append(fitted)
            else:
                reading.pass_over(tree, windows)
        tree.counts["messages"] += len(added)
        new = []
        replies = self._complete(tree, [request for request, _ in calls], cache, "Reading episodes")
        for (_, shown), reply in zip(calls, replies, strict=True):
            facts, replaced = reading.apply(tree, shown, reply)
            new += reextract(tree, parts, replaced, facts)
        return new

    def name(self, tree: Tree, cache: ReplyCache) -> None:
        """Label as many of the themes that lack a label as the share of calls allows.

        It ends an add, and so counts all of its calls.
        """
        earned = tree.counts["messages"] // schedule.MESSAGES_PER_LABELLING
        left = earned - tree.counts["label_calls"]
        waiting = labelling.unnamed(tree) if left > 0 else []
        calls: list[tuple[Request, list[Theme]]] = []
        while waiting and len(calls) < left:
            for count in range(min(len(waiting), _THEMES_PER_CALL), 0, -1):
                groups = [[f.text for f in labelling.sample(tree, t)] for t in waiting[:count]]
                if self._fits(prompt := prompts.labelling(groups)):
                    calls.append((self._request(prompt, 16 * count + 32), waiting[:count]))
                    break
            del waiting[:count]
        tree.counts["label_calls"] += len(calls)
        replies = self._complete(tree, [request for request, _ in calls], cache, "Labelling themes")
        for (_, themes), reply in zip(calls, replies, strict=True):
            labelling.apply(tree, themes, reply)
        tree.counts.update(
            calls=len(cache),
            prompt_tokens=sum(reply.prompt_tokens for reply in cache.values()),
            answer_tokens=sum(reply.answer_tokens for reply in cache.values()),
        )

    def _complete(
        self, tree: Tree, requests: Sequence[Request], cache: ReplyCache, doing: str
    ) -> list[Completion]:
        missing = [request for request in dict.fromkeys(requests) if request not in cache]
        replies = in_threads(lambda request: self.llm.complete(*request), missing, self.workers)
        for request, reply in zip(track(missing, doing), replies, strict=True):
            cache[request] = reply
        tree.counts["cut"] += sum(cache[request].cut for request in requests)
        return [cache[request] for request in requests]

    def _fitted(
        self, tree: Tree, windows: Sequence[schedule.Window]
    ) -> tuple[Request, list[Shown]] | None:
        """The longest messages are clipped until the prompt fits. None if that doesn't help."""
        sittings = [[tree.log.messages[key] for key in window.messages] for window in windows]
        most = self._room() * _CHARS_PER_TOKEN
        while most >= _LEAST_CHARS:
            turns = [[self._turn(message, most) for message in each] for each in sittings]
            if self._fits(prompt := prompts.reading(turns)):
                shown, first = [], 1
                for window, own in zip(windows, turns, strict=True):
                    shown.append(Shown(window, own, first))
                    first += len(own)
                # Facts that stand alone take more words than the chat did.
                return self._request(prompt, 2 * self.llm.count_tokens(prompt)), shown
            most = min(most, max(turn.end - turn.start for own in turns for turn in own)) * 3 // 4
        return None

    def _turn(self, message: Message, most: int) -> Turn:
        """Of an assistant's prose only the end is shown, where a question to the user would be."""
        size, brief = len(message.content), self._settings.assistant_chars
        states = self.may_state(message)
        start, end = 0, min(size, most)
        if message.role == "tool":
            end = 0
        elif not states:
            start, end = max(size - min(most, brief), 0), size
        elif end < size and len(whole := sentences(message.content[:end])) > 1:
            end = whole[-2][1]
        return Turn(message, start, end, states, self._settings.resolve_dates)

    def _fill(self, message: Message) -> float:
        room = self._room() * _CHARS_PER_TOKEN
        size = len(message.content)
        shown = {"user": size, "tool": 0}.get(
            message.role, min(size, self._settings.assistant_chars)
        )
        return (shown + _LEAST_CHARS) / max(room - prompts.READING_CHARS, 1)

    def _request(self, prompt: str, wanted: int) -> Request:
        left = self.llm.window - self.llm.count_tokens(prompt)
        return Request(prompt, min(wanted, self.max_tokens, left))

    def _fits(self, prompt: str) -> bool:
        return self.llm.count_tokens(prompt) <= self._room()

    def _room(self) -> int:
        """Half of the window is left for the reply."""
        return min(self.llm.window // 2, _PROMPT_TOKENS)
