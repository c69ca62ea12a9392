"""Fast stand-ins for the models, for tests of logic that must be exact or run many times."""

import math
import re
import zlib

import numpy as np

from xmem.english.wording import substance
from xmem.models.classifier import Clause
from xmem.models.reader import Reply
from xmem.text import sentences

# The overrides that give a benchmark run these models.
FAKES = [
    "embedder._target_=fakes.HashEmbedder",
    "~embedder.model",
    "reader._target_=fakes.ScriptedReader",
    "~reader.model",
    "~reader.precision",
    "settings.curation.supersede=false",
    "settings.curation.consolidate=false",
]


class HashEmbedder:
    """A bag of words: texts are as similar as the words that they share."""

    def __init__(self, name="hash", size=64):
        self.name, self.size = name, size
        self._seen = []

    @property
    def seen(self):
        return self._seen

    def embed(self, texts, kind):
        self._seen += texts
        vectors = np.zeros((len(texts), self.size), np.float32)
        for row, text in enumerate(texts):
            for word in re.findall(r"\w+", text.lower()) or [""]:
                vectors[row] += np.random.default_rng(zlib.crc32(word.encode())).normal(
                    size=self.size
                )
        return vectors


_LABELS = {
    "personal_question": r".*\?$",
    "rule": r"(always|never|from now on|keep|i prefer)\b",
    "taste": r"i (like|love|hate)\b",
    "state": r"i('m| am| feel| have)\b.* today\b",
}


def by_sentence(utterances):
    """A classifier for which each sentence is a clause, and a fact unless its form says otherwise.

    The first sentence after a question leans on it.
    """

    def clause(said, start, end):
        text = said.text[start:end]
        labels = (label for label, form in _LABELS.items() if re.match(form, text, re.IGNORECASE))
        is_reply = bool(said.question) and not said.text[:start].strip()
        label = next(labels, "fact" if substance(text) or is_reply else "small_talk")
        return Clause(start, end, {label: 1.0}, is_reply)

    return [[clause(said, *each) for each in sentences(said.text)] for said in utterances]


class ScriptedReader:
    """Answers with the context's last word. Its entropy is that of the first `cues` entry which is
    in the prompt, and otherwise 1. That entropy is also minus each token's log-probability, so the
    higher it is, the smaller the margin to the alternative and the more samples differ."""

    def __init__(self, cues=None, window=2048):
        self.name, self.cues, self.window = "scripted", dict(cues or {}), window
        self._prompts = []

    @property
    def prompts(self):
        return self._prompts

    def count_tokens(self, text):
        return len(text.split())

    def generate(self, prompt):
        entropy, words = self._read(prompt)
        return self._reply(prompt, words[-1], entropy)

    def sample(self, prompt, count, temperature=1.0, seed=0):
        """The greedy answer with probability exp(-entropy * temperature), else any context word."""
        entropy, words = self._read(prompt)
        rng, sure = np.random.default_rng(seed), math.exp(-entropy * temperature)
        drawn = [-1 if rng.random() < sure else rng.integers(len(words)) for _ in range(count)]
        return [self._reply(prompt, words[at], entropy) for at in drawn]

    def _read(self, prompt):
        self._prompts.append(prompt)
        entropy = next((value for cue, value in self.cues.items() if cue in prompt), 1.0)
        return entropy, prompt.rpartition("\n\n")[0].split() or ["nothing"]

    def _reply(self, prompt, text, entropy):
        # The runner-up takes a share of what the best token leaves, and never overtakes it.
        best = math.exp(-entropy)
        second = (("other", -entropy + math.log(1 - best)),) if best < 1 else ()
        listed = tuple(((token, -entropy), *second) for token in (text, "</s>"))
        return Reply(
            text,
            (entropy, entropy),
            (-entropy, -entropy),
            self.count_tokens(prompt),
            alternatives=listed,
        )


class DoubtingReader(ScriptedReader):
    """Where it may, it says that a prompt which holds `doubted` can't be answered."""

    def __init__(self, doubted):
        super().__init__()
        self.doubted = doubted

    def generate(self, prompt):
        if "unanswerable" in prompt and self.doubted in prompt:
            return self._reply(prompt, "unanswerable", 0.0)
        return super().generate(prompt)
