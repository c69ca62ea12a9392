from dataclasses import replace

import pytest
from conversations import START
from fakes import ScriptedReader

from xmem import Item, ModelError
from xmem.models.reader import Reply
from xmem.retrieval.context import Context, Evidence, Step
from xmem.retrieval.gate import UncertaintyGate, ungated
from xmem.retrieval.probe import MEASURES, Probe
from xmem.retrieval.prompt import Prompt
from xmem.settings import GateSettings


def step(text, *finer):
    return Step(
        "episode", (text,), (Evidence(Item(text, "message", text, START, ()), text),), finer
    )


def run(cues, *steps, budget=100, reader=None, **settings):
    reader = reader or ScriptedReader(cues)
    first = Context(budget, reader.count_tokens).plus(step("first").evidence)
    gate = UncertaintyGate(GateSettings(**{"confident": 0} | settings))
    return gate(first, steps, Probe(reader, Prompt("Why?"), MEASURES[gate.settings.measure]))


def actions(outcome):
    return [" ".join([decision.action, *decision.ids]) for decision in outcome.trace]


def test_evidence_is_admitted_only_if_the_entropy_falls():
    outcome = run({"noise": 1.2, "helps": 0.6}, step("noise"), step("helps"), step("same"))
    assert actions(outcome) == ["start", "refuse noise", "admit helps", "refuse same", "stop"]
    assert [(d.before, d.after) for d in outcome.trace[1:4]] == [(1, 1.2), (1, 0.6), (0.6, 0.6)]
    assert outcome.context.text == "[9 March 2024] first; helps"
    assert outcome.reply.text == "helps"


def test_a_decision_has_the_text_that_its_step_would_add():
    def with_first(text):
        return replace(step(text), evidence=(*step("first").evidence, *step(text).evidence))

    steps = with_first("noise"), with_first("helps"), step("first"), step("long " * 200)
    offered = [each.text for each in run({"noise": 1.2, "helps": 0.6}, *steps).trace]
    first, noise, helps, long = (
        f"[9 March 2024] {text}" for text in ("first", "noise", "helps", ("long " * 200).strip())
    )
    assert offered == [first, noise, helps, "", long, None]
    trace = ungated(Context(100, ScriptedReader().count_tokens), steps[:2]).trace
    assert [each.text for each in trace] == ["[9 March 2024] first; noise", helps]


def test_the_baseline_is_updated():
    outcome = run({"little": 0.8, "much": 0.5}, step("much"), step("little"))
    assert actions(outcome) == ["start", "admit much", "refuse little", "stop"]


def test_a_drop_must_pass_the_threshold():
    assert actions(run({"slight": 0.95}, step("slight"), threshold=0.1))[1] == "refuse slight"


def test_only_an_admitted_episode_opens_into_its_messages():
    steps = step("bad", step("hidden")), step("good", step("detail")), step("later")
    outcome = run({"detail": 0.3, "good": 0.6}, *steps)
    assert actions(outcome)[1:-1] == ["refuse bad", "admit good", "admit detail", "refuse later"]


@pytest.mark.parametrize(
    ("cues", "settings", "probes", "reason"),
    [
        ({}, {"patience": 2}, 3, "stopped helping"),
        ({"first": 0.1}, {"confident": 0.2}, 1, "confident"),
        ({}, {"patience": 9, "probe_tokens": 25}, 2, "probe tokens"),
        ({}, {"patience": 9}, 5, "no evidence is left"),
    ],
)
def test_it_stops_early_and_says_why(cues, settings, probes, reason):
    reader = ScriptedReader(cues)
    outcome = run(None, *map(step, "abcd"), reader=reader, **settings)
    assert len(reader.prompts) == probes
    assert reason in outcome.trace[-1].reason
    spent = sum(len(prompt.split()) + 2 for prompt in reader.prompts)
    assert sum(decision.tokens for decision in outcome.trace) == spent


def test_a_repeat_or_a_misfit_costs_no_probe():
    reader = ScriptedReader()
    outcome = run(None, step("first"), step("far too long"), budget=5, reader=reader)
    assert [d.reason for d in outcome.trace[1:3]] == [
        "it repeats the context",
        "it does not fit the budget",
    ]
    assert len(reader.prompts) == 1


@pytest.mark.parametrize(
    ("measure", "value"), [("entropy", 2), ("first_token", 3), ("likelihood", 0.5)]
)
def test_measures(measure, value):
    reader = ScriptedReader()
    reader.generate = lambda prompt: Reply("x", (3, 1), (-0.75, -0.25), 9)
    assert run(None, reader=reader, measure=measure).trace[0].after == value


def test_no_entropy_is_made_up():
    reader = ScriptedReader()
    reader.generate = lambda prompt: Reply("x", (), (), 9)
    with pytest.raises(ModelError, match="gate=False"):
        run(None, reader=reader)


def test_an_empty_answer_is_a_probe_that_did_not_help():
    class Mute(ScriptedReader):
        def generate(self, prompt):
            reply = super().generate(prompt)
            return reply if reply.text == "helps" else Reply("", (), (), 9)

    outcome = run(None, step("same"), step("helps"), step("mute"), reader=Mute())
    assert actions(outcome) == ["start", "refuse same", "admit helps", "refuse mute", "stop"]
    assert [(d.before, d.after) for d in outcome.trace[1:4]] == [(None, None), (None, 1), (1, None)]


def test_ungated_takes_the_most_relevant_steps_while_they_fit():
    steps = [step("a", replace(step("c"), relevance=1)), step("b")]
    outcome = ungated(Context(5, ScriptedReader().count_tokens), steps)
    assert actions(outcome) == ["admit a", "admit c", "skip b"]
