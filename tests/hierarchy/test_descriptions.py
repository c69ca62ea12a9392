"""Theme labels and episode summaries, as the default builder writes them."""

import random
import time

import pytest
from conversations import random_facts, turns

from xmem.hierarchy.labels import label
from xmem.hierarchy.synopsis import synopsis
from xmem.nodes import Message
from xmem.text import words


def labelled(said):
    return label([f"Ana: {each}" for each in said.split(" | ")], ["Ana"])


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ("I fired the kiln. | My kiln cracked. | I mended the kiln.", "kiln"),
        ("I joined a pottery class in May. | The pottery class is on Sundays.", "pottery class"),
        ("My daily commute is long. | I read on my daily commute.", "daily commute"),
        ("i dont drink coffee on sundays | theyve run out of coffee", "coffee"),
        ("I set up a charity run in May. | The charity run, at last!", "charity run"),
        ("I love my dog. | I love a big dog. | I really love that.", "dog"),
        ("Here is a photo of a heron. | And a photo of the heron flying.", "heron"),
        ("Thanks, Rolf! I sold the van. | See you, Rolf.", "van"),
        ("Ana is buying a tent. | Ana has a tent now.", "tent"),
        ("I tuned my cello. | My cello is old. | I fed the hens. | My hens lay.", "cello and hens"),
        ("Ich habe einen Garten. | Der Garten ist nicht groß.", "Garten"),
        ("tengo una bicicleta roja | mi bicicleta es muy vieja", "bicicleta"),
        ("我周末去学陶艺。 | 陶艺很有意思。", "陶艺"),
        ("週末に陶芸を習っています。 | 陶芸はとても楽しいです。", "陶芸"),
        ("I'm exhausted today.", "I'm exhausted"),
    ],
)
def test_a_label_is_the_phrase_that_the_facts_share(said, expected):
    assert labelled(said) == expected


def test_clauses_that_lean_on_one_another_count_once():
    leaning = "I lost my wallet. | I lost my wallet. It hurt. | I lost my wallet. It hurt. A lot."
    assert labelled(f"I play the cello. | My cello is old. | {leaning}") == "cello"


@pytest.mark.parametrize("seed", range(3))
def test_every_word_of_a_label_is_in_its_facts(fake_memory, seed):
    fake_memory.add(random_facts(60, seed))
    fake_memory.forget(random.Random(seed).choice(fake_memory.semantics()).id)
    texts = {each.id: each.text for each in fake_memory.semantics()}
    for theme in fake_memory.themes():
        said = set(words(" ".join(texts[each] for each in theme.children)))
        assert set() < set(words(theme.text)) - {"and"} <= said
        assert len(theme.text.split()) <= 4
        assert "," not in theme.text


def test_no_word_is_cut_in_two():
    for length in range(460, 490):
        assert labelled(f"I see a door {'.' * length} my harpsichord") in ("harpsichord", "door")


@pytest.mark.parametrize("unit", ["kiln ", "x", "陶", "[", "a-", "my old ", "and ", "?", " "])
def test_huge_facts_give_short_text_at_once(unit):
    said = f"I {unit * 50_000}."
    labelled("I fired the kiln.")
    start = time.process_time()
    assert 0 < len(labelled(said)) < 130
    assert len(summary(f"Ana: {said}", facts=[f"Ana: {said}"])) <= 300
    assert time.process_time() - start < 1


def summary(*lines, facts=()):
    messages = [
        Message(key, each["id"], each["content"], each["time"], role, each["name"])
        for key, each in enumerate(turns(*lines))
        for role in ["assistant" if each["name"] == "Bot" else "user"]
    ]
    return synopsis(messages, facts)


def test_a_summary_tells_each_point_once_in_the_order_said():
    said = "Ana: I bought a kiln and fired it. My kiln cracked, so I called a potter."
    facts = [
        "Ana: so I called a potter.",
        "Ana: and fired it.",
        "Ana: I bought a kiln",
        "Ana: I bought a kiln and fired it.",
    ]
    head, points = summary(said, "Ben: Oh no!", facts=facts).split(". ", 1)
    assert head.startswith("Ana and Ben talked about the ")
    assert points == 'Ana said, "I bought a kiln and fired it." Ana added, "I called a potter."'


def test_an_answer_is_its_own_speakers():
    asked, answer = "Ben: Do you keep bees?", "Ana: Not since the winter."
    assert summary(asked, answer, facts=[f"{asked} {answer}"]).endswith(
        'Ben asked, "Do you keep bees?" and Ana said, "Not since the winter."'
    )


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ("How do I descale a kettle?", 'Ana asked, "How do I descale a kettle?"'),
        ("Please write a wedding toast.", "Ana asked about the wedding toast."),
        ("I live in Tartu, is there a climbing gym?", "Ana asked about the climbing gym."),
    ],
)
def test_a_summary_tells_what_an_assistant_was_asked(said, expected):
    assert summary(f"Ana: {said}", "Bot: Here you go.") == expected


@pytest.mark.parametrize("paste", ["\n> {}", "\n```\n{}\n```", "\n{}", ": {}"])
def test_a_pasted_question_is_not_the_speakers(paste):
    said = "Ana: Translate this memo" + paste.format("Can you send my invoice?")
    assert summary(said, "Bot: Done.") == "Ana asked about the memo."


def test_a_summary_drops_what_was_replaced_or_forgotten(fake_memory):
    fake_memory.add(turns("Ana: I live in Tartu.", "Ana: I keep bees.", "Ana: I own a kiln."))
    home, bees, _ = fake_memory.semantics()
    fake_memory.remember("Ana lives in Ghent.", replaces=home.id)
    fake_memory.forget(bees.id)
    assert fake_memory.episodes()[0].text == 'Ana talked about the kiln. Ana said, "I own a kiln."'
