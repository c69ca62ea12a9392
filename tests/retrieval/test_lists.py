import pytest
from conversations import START, turns

from xmem import Item
from xmem.english.questions import asks
from xmem.models.reader import Reply
from xmem.retrieval.context import Context, Evidence, Step
from xmem.retrieval.gate import UncertaintyGate
from xmem.retrieval.probe import Probe
from xmem.retrieval.prompt import Prompt, trimmed
from xmem.settings import GateSettings


class Reader:
    """Gives the answer and entropy of the first cue in the prompt."""

    name, window = "listed", 2048

    def __init__(self, cues, blind=3.0):
        self.cues, self.blind, self.prompts = cues, blind, []

    def count_tokens(self, text):
        return len(text.split())

    def generate(self, prompt):
        self.prompts.append(prompt)
        text, entropy = next((v for k, v in self.cues.items() if k in prompt), ("?", self.blind))
        return Reply(text, (entropy,), (-entropy,), self.count_tokens(prompt))


def gathered(reader, *texts, gaps=(), budget=100, **settings):
    gaps = dict(zip(texts, gaps, strict=False))
    first, *rest = (
        Evidence(Item(text, "semantic", text, START, ()), text, at, score_gap=gaps.get(text, 0))
        for at, text in enumerate(texts)
    )
    context = Context(budget, reader.count_tokens).plus([first])
    probe = Probe(reader, Prompt("Which fruits does Ana grow?"))
    return UncertaintyGate(GateSettings(**settings))(
        context, [Step("semantic", (), tuple(rest))], probe
    )


def test_sure_new_and_supported_items_are_joined_and_nothing_else():
    cues = {
        "grows figs": ("figs", 0.2),
        "might try plums": ("plums", 2.0),
        "has a shed": ("apples", 0.1),
        "picked figs": ("Figs.", 0.1),
        "loves fruits": ("fruits", 0.1),
        "went out to the garden at dawn": ("went out to the garden at dawn", 0.1),
        "planted quinces": ("quinces.", 0.5),
    }
    reader = Reader(cues)
    outcome = gathered(reader, *(f"Ana {cue}" for cue in cues))
    assert outcome.reply.text == "figs, quinces"
    assert [item.text for item in outcome.context.items] == [
        "Ana grows figs",
        "Ana planted quinces",
    ]
    assert all(step.after < step.before for step in outcome.trace if step.action == "admit")
    assert sum(s.tokens for s in outcome.trace) == sum(len(p.split()) + 1 for p in reader.prompts)


def test_a_refused_piece_that_was_selected_is_said_to_be_in_the_context():
    outcome = gathered(Reader({"figs": ("figs", 0.1)}), "a shed", "figs", "a fence")
    assert outcome.context.text == "[9 March 2024] a shed\n[9 March 2024] figs"
    refused = [step for step in outcome.trace if step.action == "refuse"]
    assert [(step.text, "repeats the context" in step.reason) for step in refused] == [
        ("[9 March 2024] a shed", True),
        ("[9 March 2024] a fence", False),
    ]


def test_an_item_far_behind_or_past_the_budget_is_left_out():
    reader = Reader({fruit: (fruit, 0.1) for fruit in ("figs", "plums", "pears")})
    assert gathered(reader, "figs", "plums", "pears", gaps=(0, 9, 1)).reply.text == "figs, pears"
    assert gathered(reader, "figs", "plums", "pears", budget=8).reply.text == "figs, plums"


@pytest.mark.parametrize(("blind", "probes"), [(3.0, 5), (0.1, 3)])
def test_with_no_item_the_context_is_read_whole(blind, probes):
    reader = Reader({"shed": ("none that I know of", 1.3)}, blind)
    outcome = gathered(reader, "Ana has a shed", "The shed is red")
    assert outcome.reply.text == "none that I know of"
    assert len(reader.prompts) == probes


def test_a_list_that_finds_no_item_leaves_less_for_the_other_probes():
    reader = Reader({"shed": ("none that I know of", 1.3)})
    outcome = gathered(reader, "Ana has a shed", "The shed is red", probe_tokens=60)
    assert sum(step.tokens for step in outcome.trace) <= 60
    assert "budget of probe tokens" in outcome.trace[-1].reason


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("Which languages does Ana speak?", True),
        ("what board games have I played", True),
        ("What are Ana's cats' names?", True),
        ("Where has Ben lived?", True),
        ("List my food intolerances", True),
        ("What does Ana do for a living?", False),
        ("Which bus goes to the harbour?", False),
        ("What class is Ana in?", False),
        ("What kind of shoes did Ben buy?", False),
        ("How many cats does Ana have?", False),
    ],
)
def test_a_list_is_told_by_the_question(question, expected):
    assert asks(question).list == expected


def test_a_list_is_gathered_across_sessions(memory):
    said = ["I visited Lisbon last week.", "My bike needs a new chain.", "I visited Oslo with Pim."]
    memory.add(turns(*(f"Ana: {each}" for each in said), minutes=9000))
    answer = memory.ask("Which cities has Ana visited?")
    assert sorted(answer.text.split(", ")) == ["Lisbon", "Oslo"]
    assert answer.confidence > memory.ask("What is Ana's shoe size?").confidence > 0


@pytest.mark.parametrize(
    ("raw", "shown"),
    [
        ("[8 May 2023]", "8 May 2023"),
        ("From [8 May 2023] to [9 May 2023]", "From 8 May 2023 to 9 May 2023"),
        ("A kayak. [8 May 2023] Ana sold", "A kayak."),
        ("A kayak. On 8 May 2023, Ana: I sold", "A kayak."),
        ("On 8 May 2023, at noon", "On 8 May 2023, at noon"),
        ("[a, b]", "[a, b]"),
        ("", ""),
    ],
)
def test_an_answer_loses_what_was_copied_from_the_next_line(raw, shown):
    assert trimmed(raw) == shown
