"""Reading: how a question becomes an answer. docs/method.md gives each step's formula."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

from xmem.models.reader import Reader, for_question
from xmem.results import Answer, Decision, Recall
from xmem.retrieval.answerability import NOTHING_TO_GO_ON, checked
from xmem.retrieval.context import Context
from xmem.retrieval.features import find_candidates
from xmem.retrieval.filters import InPrompt
from xmem.retrieval.gate import Outcome, ungated
from xmem.retrieval.merging import Plan, Selection, first_context, with_evidence
from xmem.retrieval.overview import overview
from xmem.retrieval.parts import ReadParts
from xmem.retrieval.probe import Probe
from xmem.retrieval.prompt import Prompt, trimmed
from xmem.retrieval.query import Trees, parse
from xmem.retrieval.ranking import rank
from xmem.retrieval.relatedness import bears_on, intent_of
from xmem.retrieval.request import ReadRequest
from xmem.retrieval.selection import select_semantics, select_themes
from xmem.retrieval.widening import scopes


class Limits(NamedTuple):
    """What one call says in place of the settings and of the reader's tokenizer."""

    budget: int | None = None
    gate: bool | None = None
    count_tokens: Callable[[str], int] | None = None


def ask(
    spaces: AbstractContextManager[Trees],
    request: ReadRequest,
    parts: ReadParts,
    limits: Limits,
    may_decline: bool = True,
) -> Answer:
    """Query -> candidates -> Stage I -> Stage II -> answer."""
    with spaces as trees:  # released before any probe, so a slow reader holds up nobody
        plan = stage_one(trees, request, parts)
    outcome = stage_two(plan, parts, limits, to_answer=True)
    answer = _answer(plan, outcome, parts)
    # An overview has no one answer that could be missing.
    is_checked = may_decline and not (plan.is_overview and plan.is_related)
    return checked(answer, plan.prompt, parts.reader) if is_checked else answer


def stage_one(
    trees: Trees, request: ReadRequest, parts: ReadParts, given: InPrompt | None = None
) -> Plan:
    """Select themes and then their semantics, by relevance and coverage. No reader is called.

    `given` is what an agent's prompt holds already, which need not be recalled.
    """
    settings = parts.settings
    intent = intent_of(request, trees, parts.classifier)
    query = parse(request, trees, parts.embedder, settings.ranking.pool, intent.lead)
    plan = Plan(Prompt(query.question, query.now, query.speaker, parts.answer_prompt))
    # A scope is one filter. There are more only if a filter that finds too little may widen.
    for scope in scopes(trees, request, query, parts, given):
        selections = []
        for view in scope.views:  # a tree through the filter: the memory's own, and each pool's
            found = find_candidates(view, query, settings.ranking.pool)  # by cosine and by BM25
            ranking = rank(view, query, found, parts.ranker, settings.ranking)
            if settings.selection.enabled and (
                broad := overview(view, query, ranking, parts.embedder, len(trees) == 1)
            ):
                selections.append(broad)
                continue
            themes = select_themes(view.tree, ranking, parts.selector, settings)
            semantics = select_semantics(view.tree, ranking, themes, parts.selector, settings)
            selections.append(Selection(view, ranking, themes, semantics))
        # The best semantics make a first context. More semantics, episodes and messages are steps.
        plan = with_evidence(plan, selections, query, scope, settings)
        if any(bears_on(each.view.tree, each.ranking, query, intent.need) for each in selections):
            plan = replace(plan, is_related=True)
        if plan.has_enough(settings):
            break
    return plan


def stage_two(plan: Plan, parts: ReadParts, limits: Limits, to_answer: bool = False) -> Outcome:
    """Start from the selected semantics, and admit a step only if the uncertainty falls.

    A reader that is sure of its first answer is shown no step. For a question that asks for a list,
    the gate probes each piece of evidence alone and joins the answers.
    """
    is_gated = parts.settings.gate.enabled if limits.gate is None else limits.gate
    # A small reader would answer from what is outdated, whatever its mark says.
    has_current = plan.first or plan.steps
    steps = plan.steps if to_answer and has_current else [*plan.outdated, *plan.steps]
    prober = parts.prober or parts.reader
    roles = [(prober, is_gated), (parts.reader, to_answer)]
    readers = [model for model, reads in roles if reads and (plan.first or steps)]
    empty = _empty_context(plan, parts, limits, readers)
    context, steps, trace = first_context(plan, empty, steps, parts.settings)
    if not context.evidence:
        is_empty = not (has_current or plan.outdated)
        reason = "the memory holds nothing to give" if is_empty else "nothing fits the budget"
        return Outcome(context, None, [Decision("stop", reason)])
    if is_gated:
        probe = Probe(for_question(prober), plan.prompt, parts.uncertainty)
        outcome = parts.gate(context, steps, probe)
    else:
        outcome = ungated(context, steps)
    return outcome._replace(trace=trace + outcome.trace)


def recall(plan: Plan, parts: ReadParts, limits: Limits) -> Recall:
    """As `ask` after Stage I, but it ends with the context. An unrelated query gets none."""
    if (plan.first or plan.steps or plan.outdated) and not plan.is_related:
        return Recall("", [], 0, 0, [Decision("stop", "nothing in the memory bears on the query")])
    return _as_recall(plan, stage_two(plan, parts, limits))


def _empty_context(plan: Plan, parts: ReadParts, limits: Limits, readers: list[Reader]) -> Context:
    """It must fit the budget, and the window of each model that will read it."""
    budget = parts.settings.budget if limits.budget is None else limits.budget
    # A prompt may rewrite each line's date, which can take a token more.
    budget = min([budget, *(plan.prompt.room(each) * 9 // 10 for each in readers)])
    count_tokens = limits.count_tokens or parts.reader.count_tokens
    return Context(budget, count_tokens, plan.repeats, in_order=plan.is_overview)


def _answer(plan: Plan, outcome: Outcome, parts: ReadParts) -> Answer:
    if not outcome.context.evidence:
        return Answer(NOTHING_TO_GO_ON, _as_recall(plan, outcome), confidence=0.0)
    # The probe of the final context has given the answer already, unless another model probed.
    probed = outcome.reply if parts.prober is None else None
    reply = probed or Probe(parts.reader, plan.prompt)(outcome.context)
    entropies = reply.entropies or (outcome.reply.entropies if outcome.reply else ())
    confidence = math.exp(-fmean(entropies)) if entropies else None
    text = trimmed(reply.text)
    return Answer(text, _as_recall(plan, outcome), reply.cut, confidence, guess=text)


def _as_recall(plan: Plan, outcome: Outcome) -> Recall:
    context, _, trace = outcome
    return Recall(
        context.text,
        context.items,
        context.tokens,
        probe_tokens=sum(decision.tokens for decision in trace),
        trace=trace,
        cached_tokens=sum(decision.cached_tokens for decision in trace),
        category=plan.category,
        widened=plan.widened,
    )
