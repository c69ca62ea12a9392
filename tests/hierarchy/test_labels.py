"""What the classifier makes of single sentences. It is learned, so a share must be right."""

import pytest

from xmem.curation.clauses import STATEMENTS, label_of
from xmem.models.classifier import Utterance, built_in_classifier
from xmem.text import one_line


def listed(text):
    return [one_line(line) for line in text.split("|")]


SMALL_TALK = listed(
    """Good morning! | Hey there, hope you're well. | Lovely weather today. | It's raining again
    here. | It's so cold outside. | The sun is finally out! | Looks like it's going to snow. |
    Can't believe it's Friday already. | This week has flown by. | Time really flies. | I'm doing
    well, thanks for asking. | Not too bad, can't complain. | Same old, same old. | Haha, that's
    hilarious. | That made me laugh. | Oh no, that's a shame. | Fair point. | Wow, I had no idea. |
    That's really interesting. | Just grabbing a coffee. | brb | I'm back. | Sorry, I was away for
    a minute. | Thanks, that was really helpful. | You're welcome, happy to help! | Glad to hear
    it. | I totally agree. | No worries at all. | Have a lovely weekend! | Enjoy the rest of your
    day. | Talk to you later. | I'd better get going. | Hey Rolf, long time no see! | Mondays, am I
    right. | Traffic was terrible this morning. | What a gloomy afternoon. | It's been a long day.
    | Let me know if you need anything else. | Hope the rain stops soon. | Sleep well!"""
)
UNSTATED = listed(
    """What if I moved to Oslo? | what if i moved to oslo | If I won the lottery I'd buy a farm. |
    I'd quit my job if I had the savings. | Suppose I sold the flat. | Maybe I'll learn Czech. | I
    might get a dog. | I wish I lived in Lisbon. | You probably like sushi. | It sounds like you
    enjoy long mountain hikes. | You seem to prefer quiet hotels near the coast. | I think you'd
    love Thai food and spicy curries. | Update me on Acme. | Draft the Acme brief. | Write a short
    poem about autumn. | Please summarise this article. | Find flights to Rome. | Can you book a
    table for two at Luigi's. | Remind me to call the vet tomorrow. | We could host it in Oslo."""
)
STATED = listed(
    """I'm moving to Oslo in May. | I'll start the course next week. | We plan to sell the flat.
    | I love the rain. | I run every morning. | I never drink coffee. | I'm exhausted today.
    | If I get a migraine, I take sumatriptan. | I got the job, so maybe I'll move.
    | Book club is on Friday. | The storm took the roof off our shed. | No walnuts for me, ever.
    | I started running. | Hey Carla, I sold my bike, car, and boat.
    | Right, so let's go with Postgres."""
)
INSTRUCTIONS = listed(
    """Keep answers short. | Be brief. | Always reply in French. | Don't use emojis. | Call me Jo.
    | Customer briefs should be one page, risks first. | I prefer short answers. | no spoilers pls
    | From now on, give prices in euros. | When you quote a figure, cite the source.
    | Short, except full detail on technical topics. | Try to keep your answers concise."""
)
TASTES = listed(
    """I like jazz. | I can't stand olives. | My favourite city is Porto. | I prefer tea.
    | I love long walks. | don't like fish"""
)
STATES = listed(
    """I'm exhausted today. | im so tired | I have a headache. | feeling sick
    | I'm working from home today. | My back hurts this morning."""
)
FACTS = listed(
    """I'm diabetic. | I'm always tired. | I have chronic migraines. | I sold my cello today.
    | I'm a nurse. | I'm happy with my new job. | I'm 40 today. | I'm allergic to nuts.
    | I was diagnosed with asthma today. | never been to Peru"""
)


def stated(sentences):
    """By sentence, the labels of its clauses that become semantics."""
    found = built_in_classifier()([Utterance(said) for said in sentences])
    return {
        said: {label for label in map(label_of, clauses) if label in STATEMENTS}
        for said, clauses in zip(sentences, found, strict=True)
    }


def assert_mostly(sentences, is_right, share=0.8):
    missed = {said: labels for said, labels in stated(sentences).items() if not is_right(labels)}
    assert len(sentences) - len(missed) >= share * len(sentences), missed


@pytest.mark.parametrize(
    ("sentences", "share"), [(SMALL_TALK, 0.7), (UNSTATED, 0.65)], ids=["small talk", "unstated"]
)
def test_what_states_nothing_is_no_statement(sentences, share):
    """The share is lower, as a clause is kept in doubt."""
    assert_mostly(sentences, lambda labels: not labels, share)


def test_facts_plans_and_standing_instructions_are_statements():
    assert_mostly(STATED + INSTRUCTIONS, bool)


@pytest.mark.parametrize(
    ("kind", "sentences"),
    [("preference", INSTRUCTIONS + TASTES), ("state", STATES), ("fact", FACTS)],
)
def test_kinds(kind, sentences):
    assert_mostly(sentences, lambda labels: {STATEMENTS[label] for label in labels} == {kind})


def test_instructions_are_told_from_tastes():
    assert_mostly(INSTRUCTIONS, lambda labels: labels == {"rule"})
    assert_mostly(TASTES + STATED, lambda labels: "rule" not in labels, 0.9)
