"""Stand-ins for the LLM builder's model, and a vault around them."""

import re
from datetime import timedelta

from conversations import START, turns
from fakes import HashEmbedder, ScriptedReader, by_sentence

import xmem
from xmem.models.llm import Completion

LATER = {"id": "later", "content": "Hello!", "time": START + timedelta(days=30)}


class ScriptedLLM:
    """`notes` and `labels` are each a reply, or a function from the prompt to one."""

    name = "scripted"

    def __init__(self, notes="", labels="", window=8192):
        self.notes, self.labels, self.window = notes, labels, window
        self.calls = []

    def count_tokens(self, text):
        return len(text.split())

    def complete(self, prompt, max_tokens):
        self.calls.append((prompt, max_tokens))
        reply = self.notes if prompt.startswith("Chat:") else self.labels
        reply = reply(prompt) if callable(reply) else reply
        if isinstance(reply, Completion):
            return reply
        return Completion(reply, self.count_tokens(prompt), self.count_tokens(reply))


def shown(prompt):
    """The number, speaker and text of each message in a prompt."""
    return re.findall(r"^\[(\d+)\] ([^:]+):(.*)$", prompt, re.MULTILINE)


def diligent(prompt):
    """Episodes of five messages, and a fact for each message that has words."""
    lines, messages = [], shown(prompt)
    for start in range(0, len(messages), 5):
        part = messages[start : start + 5]
        lines.append(f"Episode {part[0][0]}-{part[-1][0]}: They spoke of{part[0][2]}")
        lines += [f"- {who} mentioned this:{said} [{number}]" for number, who, said in part]
    return "\n".join(lines)


def naming(prompt):
    return "\n".join(f"{n}: Everyday matters" for n in re.findall(r"Group (\d+)", prompt))


def opened(llm=None, path=":memory:", settings=None, classifier=by_sentence, **options):
    builder = llm and xmem.LLMBuilder(llm, **options)
    models = {"embedder": HashEmbedder(), "reader": ScriptedReader(), "classifier": classifier}
    return xmem.open(path, builder=builder, settings=settings, **models)


def built(llm, *said, path=":memory:", classifier=by_sentence):
    """A memory of the "Name: text" lines, whose sitting a later message has closed."""
    memory = opened(llm, path, classifier=classifier).memory("ana")
    memory.add([*turns(*said), LATER])
    return memory


def texts(items):
    return [item.text for item in items]
