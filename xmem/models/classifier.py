"""The classifier that cuts a message into clauses, and tells whose words each is and of what kind.

It is a small encoder with an adapter, which experiments/training/classifier.py fits. It tags each
token with a label, with whether a clause starts there, and with whether the clause leans on what
came before. It doesn't use the vault's embedder, and so works with any.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, Protocol, get_args

import numpy as np

from xmem.models import int8
from xmem.models.loading import HubModel, loading, once
from xmem.models.reader import log_softmax
from xmem.nodes import Label
from xmem.text import Range, sentences

ENCODER = "MoritzLaurer/deberta-v3-xsmall-zeroshot-v1.1-all-33"
ADAPTER = Path(__file__).with_name("classifier.safetensors")
LABELS: tuple[Label, ...] = get_args(Label)

_CUT = -1.0
"""The least log-odds of a cut. A clause too many costs less than a fact retired with another."""
_WINDOW_TOKENS = 160
_CONTEXT_TOKENS = 28
_CHARS_PER_TOKEN = 12
_BLANKED = 4
"""So many line breaks in a row stand where words were forgotten, and are no paragraph's end."""


class Utterance(NamedTuple):
    """A message as the classifier gets it.

    Attributes:
        text: Its content.
        is_assistant: Whether an assistant says it.
        question: What another speaker has just asked.
        earlier: The speaker's own last message, which may have begun a role-play or a draft.
    """

    text: str
    is_assistant: bool = False
    question: str = ""
    earlier: str = ""


class Clause(NamedTuple):
    """Characters `start` to `end` of a message.

    Attributes:
        start: Where it starts.
        end: Where it ends.
        chances: The probability of each label. One that is left out has none.
        leans: Whether it can't be understood without the clause or the turn before it.
    """

    start: int
    end: int
    chances: dict[Label, float]
    leans: bool = False

    def chance(self, *labels: Label) -> float:
        return sum(self.chances.get(label, 0.0) for label in labels)


class Classifier(Protocol):
    """Cuts each utterance into clauses, in order, and labels them."""

    def __call__(self, utterances: Sequence[Utterance], /) -> Sequence[Sequence[Clause]]: ...


class Window(NamedTuple):
    """One input of the encoder. Each sentence has the position of its first token, and the range
    in the message of each of its tokens."""

    ids: list[int]
    sentences: list[tuple[int, list[Range]]]


class ClauseClassifier(HubModel):
    """The built-in classifier. It loads at first use, and runs in int8 on the CPU."""

    def __init__(self) -> None:
        super().__init__(ENCODER)

    def __call__(self, utterances: Sequence[Utterance]) -> list[list[Clause]]:
        windows = {each: list(self.windows(each)) for each in dict.fromkeys(utterances)}
        inputs = [window.ids for own in windows.values() for window in own]
        tags = iter(int8.by_length(self._model(), inputs) if inputs else ())
        found = {
            each: [clause for window in own for clause in _clauses(each.text, window, next(tags))]
            for each, own in windows.items()
        }
        return [found[each] for each in utterances]

    def windows(self, said: Utterance, size: int = _WINDOW_TOKENS) -> Iterator[Window]:
        """A long message is read in parts, each after the opening, which may say whose it is."""
        if not (ranges := sentences(said.text)):
            return
        tokenizer = self._plain_tokenizer()
        first, apart, line = map(
            tokenizer.token_to_id, ("[MASK]" if said.is_assistant else "[CLS]", "[SEP]", "▁|")
        )

        def head(earlier: str, question: str = "") -> list[int]:
            own, asked = (
                tokenizer.encode(text[: _CONTEXT_TOKENS * _CHARS_PER_TOKEN]).ids[:_CONTEXT_TOKENS]
                for text in (earlier, question)
            )
            return [first, *own, *([apart] if own else []), *asked, apart]

        window, reached = Window(head(said.earlier, said.question), []), ranges[0][0]
        for start, end in ranges:
            tokens = tokenizer.encode(said.text[start:end])
            if window.sentences and len(window.ids) + len(tokens) > size:
                yield window
                window = Window(head(said.text[ranges[0][0] : start]), [])
            breaks = said.text.count("\n", reached, start)
            window.ids.extend([line] * (min(breaks, 2) if breaks < _BLANKED else 0))
            if places := [(start + a, start + b) for a, b in tokens.offsets[:size]]:
                places[-1] = places[-1][0], end
                window.sentences.append((len(window.ids), places))
            window.ids.extend(tokens.ids[:size])
            reached = end
        yield window

    @once
    def _plain_tokenizer(self) -> Any:
        """It adds no special token, and takes one in a text as text."""
        tokenizer = self._tokenizer()
        tokenizer.post_processor, tokenizer.encode_special_tokens = None, True
        return tokenizer

    @once
    def _model(self) -> int8.Deberta:
        config = self._config()
        with loading(self.name):
            graph = int8.Graph(self._file("model.safetensors"), config, ADAPTER)
            return int8.Deberta(graph, lambda states: graph.head(states[-1], "tags"))


@cache
def built_in_classifier() -> ClauseClassifier:
    """It has no settings, so all vaults share one."""
    return ClauseClassifier()


def _clauses(text: str, window: Window, tags: np.ndarray) -> Iterator[Clause]:
    """A token's tags are a logit for each label, one for a cut before it, and one for leaning."""
    reached = 0  # the tokens of one character, such as a ligature, all have its place
    for first, places in window.sentences:
        own = tags[first : first + len(places)]
        cuts = [
            at
            for at in np.flatnonzero(own[:, -2] > _CUT).tolist()
            if at and _opens(text, places[at][0])
        ]
        for start, end in pairwise([0, *cuts, len(places)]):
            left, reached = max(places[start][0], reached), max(places[end - 1][1], reached)
            mean, said = own[start:end].mean(0), text[left:reached]
            chances = dict(zip(LABELS, np.exp(log_softmax(mean[:-2])).tolist(), strict=True))
            if words := said.strip():
                at = left + said.index(words)
                yield Clause(at, at + len(words), chances, bool(mean[-1] > 0))


def _opens(text: str, at: int) -> bool:
    """Whether a word starts here. Some scripts put no space after a comma."""
    return text[at].isspace() or text[at - 1].isspace() or text[at - 1] in "，、；"
