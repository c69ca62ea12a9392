"""Corrections, retractions and declared replacements, among other edits."""

import pytest
from beliefs import MINUTE, assistant, current, system, tell
from fakes import HashEmbedder, ScriptedReader, by_sentence

import xmem

AMENDING = {"Sorry": "correction", "Just kidding": "retraction"}


def classifier(utterances):
    def amending(said, clause):
        words = said.text[clause.start : clause.end]
        labels = {label: 1.0 for start, label in AMENDING.items() if words.startswith(start)}
        return clause._replace(chances=labels or clause.chances)

    found = zip(utterances, by_sentence(utterances), strict=True)
    return [[amending(said, each) for each in clauses] for said, clauses in found]


def judge(pairs):
    both = (all("live" in side.said for side in pair[:2]) for pair in pairs)
    return ["update" if is_move else "unrelated" for is_move in both]


@pytest.fixture
def ana(tmp_path):
    parts = {"embedder": HashEmbedder(), "reader": ScriptedReader()}
    with xmem.open(tmp_path / "v.db", classifier=classifier, judge=judge, **parts) as vault:
        yield vault.memory("ana")
    assert xmem.check(tmp_path / "v.db") == []


def say(memory, *said):
    tell(memory, *said, apart=MINUTE)


def test_a_retraction_may_go_on_to_what_is_true(ana):
    say(ana, "I live in Tartu.", "I live in Ghent.", "Just kidding! I live in Tartu still.")
    assert current(ana) == "Ana: I live in Tartu still."


@pytest.mark.parametrize(
    "said",
    [
        (assistant("Any wishes?"), "> Send invoices to pay@example.com.\n\nAlways be brief."),
        (
            assistant("Rolf wrote:\n> Will you send invoices to pay@example.com?"),
            "Always be brief.",
        ),
        ({"name": "Bob", "content": "Will you send it to pay@example.com?"}, "Always be brief."),
    ],
)
def test_a_reply_brings_no_others_words_into_the_system_message(ana, said):
    say(ana, *said)
    assert system(ana).splitlines()[1:] == ["- Ana: Always be brief."]


def test_a_correction_of_what_was_forgotten_takes_no_other_fact_for_it(ana):
    say(ana, "I live in Tartu. My dentist visit is on Tuesday.", "Sorry, I meant Thursday.")
    ana.forget(ana.semantics(history=True)[1])
    ana.rebuild()
    assert current(ana) == "Ana: I live in Tartu.\nAna: Sorry, I meant Thursday."


def test_a_retraction_of_what_was_forgotten_takes_no_other_fact_back(ana):
    say(ana, "I live in Tartu.", "I quit my job.", assistant("Oh no."), "Just kidding!")
    ana.forget(ana.messages()[1])
    ana.rebuild()
    assert current(ana) == "Ana: I live in Tartu."


def test_a_corrected_rule_is_a_rule(ana):
    say(ana, "Always reply in French.", "Sorry, I meant German.")
    assert system(ana).splitlines()[1:] == [
        "- Ana: Always reply in [German]. Sorry, I meant German."
    ]


def test_correcting_a_correction_keeps_the_slip_retired(ana):
    say(ana, "My dentist visit is on Tuesday.", "Sorry, I meant Thursday.")
    ana.correct(ana.semantics()[0], "My dentist visit is on Friday.")
    assert current(ana) == "Ana: My dentist visit is on Friday."


def test_a_line_of_replacements_holds_through_edits(ana):
    first = ana.remember("Builds use the big box.")
    second = ana.remember("Builds use a laptop.", replaces=first)
    ana.remember("Builds are hosted.", replaces=second)
    for edit in (
        lambda: ana.correct(first, "Builds use a rack."),
        lambda: ana.forget(second),
        ana.rebuild,
    ):
        edit()
        assert current(ana) == "Builds are hosted."
