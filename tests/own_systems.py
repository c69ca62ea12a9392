"""Systems as a researcher would write them, outside the package."""

import os
import signal
import time

from fakes import ScriptedReader

from xmem.bench.systems import Retrieved
from xmem.hierarchy.builder import Fact
from xmem.nodes import Span

SHOWN = []


class Spy:
    """Notes all that it is shown."""

    def __init__(self, models, api_key=None):
        pass

    def remember(self, messages):
        SHOWN.append(messages)

    def retrieve(self, query):
        SHOWN.append(query)
        return Retrieved("")


class Fragile:
    """Fails on the questions that hold $FAIL_ON, and kills its process at $KILL_ON."""

    def __init__(self, models):
        pass

    def remember(self, messages):
        pass

    def retrieve(self, query):
        if os.environ.get("KILL_ON") == query.text:
            os.kill(os.getpid(), signal.SIGKILL)
        if os.environ.get("FAIL_ON", "\0") in query.text:
            raise RuntimeError("out of luck")
        return Retrieved(query.text)


class Clipping:
    """A builder whose facts are the first few characters of each message."""

    def __init__(self, chars):
        self._chars = chars

    def facts(self, message, previous):
        return [Fact(message.content[: self._chars], Span(message.key, 0, len(message.content)))]

    def summary(self, messages, facts):
        return messages[0].content

    def label(self, facts, speakers):
        return facts[0]


class SlowReader(ScriptedReader):
    calls = 0

    def generate(self, prompt):
        SlowReader.calls += 1
        time.sleep(0.05)
        return super().generate(prompt)
