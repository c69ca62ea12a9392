"""The control for the gate: the same probes, and a choice among them by chance."""

import random
from collections.abc import Sequence

from xmem.models.reader import Reply
from xmem.nodes import Decision
from xmem.retrieval.context import Context, Step
from xmem.retrieval.gate import Outcome, Probe, UncertaintyGate
from xmem.settings import GateSettings


class RandomGate:
    """Runs the real gate, so the cost is the same, and keeps any one of the probed contexts."""

    def __init__(self, settings: dict, seed: int) -> None:
        self._gate, self._seed = UncertaintyGate(GateSettings(**settings)), seed

    def __call__(self, context: Context, steps: Sequence[Step], probe: Probe) -> Outcome:
        probed: list[tuple[Context, Reply]] = []

        class Recording(Probe):
            def __call__(self, tried: Context) -> Reply:
                probed.append((tried, probe(tried)))
                return probed[-1][1]

        trace = self._gate(context, steps, Recording(probe.reader, probe.prompt)).trace
        drawn = random.Random(f"{self._seed} {probe.prompt.question}").randrange(len(probed))
        chosen = Decision("stop", f"probe {drawn + 1} of {len(probed)} was drawn by chance")
        return Outcome(*probed[drawn], [*trace[:-1], chosen])
