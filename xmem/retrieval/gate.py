"""Stage II: finer evidence is admitted only if the reader's uncertainty falls."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

from xmem.models.reader import Reply
from xmem.results import Decision
from xmem.retrieval.context import Context, Evidence, Step
from xmem.retrieval.probe import Probe, ProbeReply
from xmem.settings import GateSettings
from xmem.text import terms

OUT_OF_PROBE_TOKENS = "the next probe would pass the budget of probe tokens"
# A longer answer is a copied sentence, and no item.
_ITEM_WORDS = 5
_MOST_GAP = 3


class Outcome(NamedTuple):
    """What a gate returns.

    Attributes:
        context: The final context.
        reply: The reader's reply to that context, if it was probed. `ask` then answers with it.
        trace: The gate's decisions. Their `tokens` add up to a recall's `probe_tokens`.
    """

    context: Context
    reply: Reply | None
    trace: list[Decision]


class Gate(Protocol):
    """Stage II: decides which of the `steps` join the first `context`.

    `probe(context)` gives the reader's reply, and `probe.uncertainty(reply)` its uncertainty.
    `context.plus(step.evidence)` is a grown context, which must not be kept unless it `fits`.
    """

    def __call__(self, context: Context, steps: Sequence[Step], probe: Probe, /) -> Outcome: ...


@dataclass(frozen=True)
class UncertaintyGate:
    """Admits a step if H(context) - H(context + step) > threshold, then tries its finer ones."""

    settings: GateSettings

    def __call__(self, context: Context, steps: Sequence[Step], probe: Probe) -> Outcome:
        tried: list[Decision] = []
        if self.settings.list_probes and probe.prompt.query.asks.list:
            gathered = _list(context, steps, probe, self.settings)
            if gathered.reply:
                return gathered._replace(trace=list(map(_finite, gathered.trace)))
            tried = gathered.trace
        grown = self._grow(context, steps, probe, sum(each.tokens for each in tried))
        return grown._replace(trace=list(map(_finite, tried + grown.trace)))

    def _grow(self, context: Context, steps: Sequence[Step], probe: Probe, spent: int) -> Outcome:
        reply = probe(context)
        baseline, spent, refusals = probe.uncertainty(reply), spent + reply.tokens, 0
        first = (None, (), None, baseline, *_kept(reply), context.text)
        trace = [Decision("start", "the first context", *first)]
        queue = deque(steps)
        while not (stop := self._reason_to_stop(baseline, refusals, queue)):
            step = queue.popleft()
            trial = context.plus(step.evidence)
            offered = trial.beyond(context)
            if objection := _objection(context, trial):
                trace.append(Decision("skip", objection, step.level, step.ids, text=offered))
                if trial is context:
                    queue.extendleft(reversed(step.finer))
                continue
            if spent + probe.cost(trial) * (1 + reply.sampled) > self.settings.probe_tokens:
                stop = OUT_OF_PROBE_TOKENS
                break
            tried = probe(trial)
            after, spent = probe.uncertainty(tried), spent + tried.tokens
            facts = (step.level, step.ids, baseline, after, *_kept(tried), offered)
            if baseline - after > self.settings.threshold:
                trace.append(Decision("admit", "the uncertainty fell", *facts))
                context, reply, baseline, refusals = trial, tried, after, 0
                queue.extendleft(reversed(step.finer))
            else:
                trace.append(Decision("refuse", "the uncertainty did not fall enough", *facts))
                refusals += 1
        return Outcome(context, reply, [*trace, Decision("stop", stop, after=baseline)])

    def _reason_to_stop(self, baseline: float, refusals: int, queue: deque[Step]) -> str | None:
        if baseline < self.settings.confident:
            return "the reader is confident"
        if refusals >= self.settings.patience:
            return "additions have stopped helping"
        return None if queue else "no evidence is left"


def ungated(context: Context, steps: Sequence[Step]) -> Outcome:
    """Admit every step that fits, the most relevant first."""
    trace = []
    queue = list(steps)
    while queue:
        step = queue.pop(max(range(len(queue)), key=lambda at: queue[at].relevance))
        trial = context.plus(step.evidence)
        offered = trial.beyond(context)
        if objection := _objection(context, trial):
            trace.append(Decision("skip", objection, step.level, step.ids, text=offered))
        else:
            trace.append(Decision("admit", "the gate is off", step.level, step.ids, text=offered))
        if trial.fits:
            context = trial
            queue.extend(step.finer)
    return Outcome(context, None, trace)


def _finite(decision: Decision) -> Decision:
    """An empty answer has no entropy to show, and JSON has no infinity."""
    before, after = (None if h == math.inf else h for h in (decision.before, decision.after))
    return replace(decision, before=before, after=after)


def _objection(context: Context, trial: Context) -> str | None:
    if trial is context:
        return "it repeats the context"
    return None if trial.fits else "it does not fit the budget"


def _list(context: Context, steps: Sequence[Step], probe: Probe, settings: GateSettings) -> Outcome:
    """For a question that asks for a list. The outcome has no reply if no item was found.

    Its items were told at different times, and a small reader takes only one from a context that
    has several. So each piece of evidence is probed alone, and is admitted if the uncertainty falls
    well below that with no evidence. The answer joins what the admitted pieces gave.
    """
    pieces = _pieces(context, steps, probe, settings)
    if len(pieces) < 2:
        return Outcome(context, None, [])
    blind = probe(context.only())
    baseline = probe.uncertainty(blind)
    trace = [Decision("start", "a list, with no evidence", None, (), None, baseline, *_kept(blind))]
    if baseline < settings.confident:  # sure that it can't tell, so nothing would fall
        return Outcome(context, None, trace)
    speakers = " ".join(piece.item.speaker or "" for piece in pieces)
    asked = set(terms(f"{probe.prompt.question} {speakers}"))
    items: list[ProbeReply] = []
    trials = [context.only(piece) for piece in pieces]
    for piece, trial, reply in zip(pieces, trials, probe.each(trials), strict=True):
        after, grown = probe.uncertainty(reply), context.plus([piece])
        facts = (piece.item.level, (piece.item.id,), baseline, after, *_kept(reply), trial.text)
        repeats = ", and it repeats the context" if grown is context else ""
        if after > baseline * settings.list_share:
            trace.append(
                Decision("refuse", f"the uncertainty did not fall enough{repeats}", *facts)
            )
        elif not _is_new_item(reply.text, piece, asked, items):
            trace.append(Decision("refuse", f"it gives no new item{repeats}", *facts))
        elif not grown.fits:
            trace.append(Decision("refuse", "it does not fit the budget", *facts))
        else:
            trace.append(Decision("admit", "the uncertainty fell", *facts))
            context = grown
            items.append(reply)
    if not items:
        return Outcome(context, None, trace)
    whole = joined(items)
    stop = Decision("stop", "no close evidence is left", after=probe.uncertainty(whole))
    return Outcome(context, whole, [*trace, stop])


def joined(items: Sequence[ProbeReply]) -> ProbeReply:
    return replace(
        items[0],
        text=", ".join(item.text.rstrip(".") for item in items),
        entropies=tuple(each for item in items for each in item.entropies),
        logprobs=tuple(each for item in items for each in item.logprobs),
        alternatives=tuple(each for item in items for each in item.alternatives),
        cut=False,
    )


def _kept(reply: Reply) -> tuple[int, str, int, bool]:
    """What a `Decision` keeps of a probe's reply."""
    return reply.tokens, reply.text, reply.cached_tokens, reply.cut


def _pieces(
    context: Context, steps: Sequence[Step], probe: Probe, settings: GateSettings
) -> list[Evidence]:
    """The best evidence, as far as the budget of probe tokens goes. No words come twice."""
    pieces: list[Evidence] = []
    spent = probe.cost(context.only())
    for piece in [*context.evidence, *(piece for step in steps for piece in step.evidence)]:
        if piece.score_gap > _MOST_GAP or any(p.holds(piece) or piece.holds(p) for p in pieces):
            continue
        if not (alone := context.only(piece)).fits:
            continue
        spent += probe.cost(alone)
        if len(pieces) == settings.list_probes or spent > settings.probe_tokens:
            break
        pieces.append(piece)
    return pieces


def _is_new_item(answer: str, piece: Evidence, asked: set[str], items: list[ProbeReply]) -> bool:
    """An item is short, stands in its evidence, and says more than the question and the others."""
    own = set(terms(answer)) - asked
    said = terms(" ".join(each.text for each in (piece, *piece.needs)))
    known = terms(" ".join(item.text for item in items))
    is_short = all(len(part.split()) <= _ITEM_WORDS for part in answer.split(","))
    return is_short and own <= set(said) and len(own.difference(known)) * 2 > len(own)
