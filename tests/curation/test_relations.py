from datetime import date

import numpy as np
import pytest

from xmem.curation.clauses import label_of
from xmem.curation.guards import Statement
from xmem.curation.relations import Pair, relate
from xmem.errors import ModelError
from xmem.models.classifier import Utterance, built_in_classifier
from xmem.models.embedder import unit_vectors
from xmem.tree.scale import measure_scale

MONDAY, THURSDAY = date(2024, 3, 4), date(2024, 3, 7)
SHORT = """Keep answers short.
|Please keep your answers brief.|I prefer short answers.
|Short answers, please.|Be concise in your answers.|I like my answers short.
|No long answers, please.|Answer briefly.
|Keep your responses short and to the point.|Don't give me long answers.
|I want concise replies.|Make your answers brief.|Brief replies only.|Always keep replies short.
|Answers should be short.|Avoid long answers.|I'd rather have short replies.|keep it short pls
|Give me short answers.|Try to keep your answers concise.""".replace("\n", "").split("|")


class Unused:
    name = "unused"

    def read(self, pairs):
        raise AssertionError(pairs)


def statement(speaker, said, day):
    ((clause, *_),) = built_in_classifier()([Utterance(said)])
    return Statement(speaker, said, day, label=label_of(clause))


@pytest.fixture(scope="module")
def relation(embedder, entailment):
    spread = measure_scale(embedder)

    def decide(earlier, later, speaker="Ana", model=entailment):
        old, new = statement("Ana", earlier, MONDAY), statement(speaker, later, THURSDAY)
        facts = [f"{side.speaker}: {side.said}" for side in (old, new)]
        first, second = unit_vectors(embedder, facts, "passage")
        closeness = spread.closeness(first @ second)
        return relate([Pair(old, new, closeness)], model)[0]

    return decide


@pytest.mark.parametrize(
    ("earlier", "later", "expected"),
    [
        ("I live in Tartu.", "I have moved to Ghent.", "update"),
        ("I have moved to Ghent.", "I've moved to Cadiz!", "update"),
        ("Acme renewal is blocked on the DPA.", "The DPA was signed yesterday.", "update"),
        ("Edda chairs the choir.", "Edda lent Rolf a ladder.", "unrelated"),
        ("I like jazz.", "I like hiking.", "unrelated"),
        ("I like oranges.", "A kumquat is a citrus fruit.", "unrelated"),
        ("I can't eat walnuts.", "Walnuts are off limits for me.", "paraphrase"),
        ("I can't eat walnuts.", "No walnuts for me, ever.", "paraphrase"),
        ("Walnuts are off limits for me.", "No walnuts for me, ever.", "paraphrase"),
        ("No walnuts for me, ever.", "I can't eat walnuts.", "paraphrase"),
        ("Keep answers short.", "Short, except full detail on technical topics.", "exception"),
        ("Keep answers short.", "Keep answers short, except on technical topics.", "exception"),
        ("I went for a run today.", "I went for a run today.", "unrelated"),
    ],
)
def test_relations(relation, earlier, later, expected):
    assert relation(earlier, later) == expected


def test_statements_that_only_look_alike_are_never_retired_and_seldom_merged(relation):
    pairs = [
        ("Acme renewal is blocked on the DPA.", "The DPA is not signed yet."),
        ("Acme renewal is blocked on the DPA.", "The DPA will be signed soon."),
        ("Acme renewal is blocked on the DPA.", "The lease was signed yesterday."),
        ("I like oranges.", "I really like mandarins."),
        ("I love oranges.", "I adore the smell of oranges."),
        ("I live in Tartu.", "My sister has moved to Ghent."),
        ("I can't eat walnuts.", "I can't eat almonds."),
        ("I went for a run.", "I went running."),
        ("I ran 5 km yesterday.", "I ran 9 km today instead."),
    ]
    found = [relation(*pair) for pair in pairs]
    assert "update" not in found
    assert found.count("unrelated") >= 6, dict(zip(pairs, found, strict=True))


def test_twenty_wordings_merge_into_the_first(relation):
    assert [said for said in SHORT[1:] if relation(SHORT[0], said) != "paraphrase"] == []


def test_another_number_is_never_merged(relation):
    assert relation("Briefs should be two pages.", "Briefs should be 3 pages.") != "paraphrase"


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("I live in Tartu.", "I have moved to Ghent."),
        ("I can't eat walnuts.", "I can't eat walnuts."),
        ("cant eat walnuts", "cant eat walnuts"),
        ("The van is broken.", "My van was fixed."),
        ("The Acme renewal is blocked on the DPA.", "I signed the DPA yesterday."),
    ],
)
def test_two_people_are_two_subjects(relation, earlier, later):
    assert relation(earlier, later, "Ben", Unused()) == "unrelated"


def test_anyone_may_update_a_shared_thing(relation):
    later = "The DPA was signed yesterday."
    assert relation("The Acme renewal is blocked on the DPA.", later, "Ben") == "update"


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("Ich wohne in Bonn.", "Ich wohne jetzt in Kiel."),
        ("Vivo en Lima.", "Ahora vivo en Quito."),
        ("我住在北京", "我搬到了上海"),
    ],
)
def test_other_languages_are_left_alone_unless_identical(relation, earlier, later):
    assert relation(earlier, later, model=Unused()) == "unrelated"
    assert relation(earlier, earlier, model=Unused()) == "paraphrase"


@pytest.mark.parametrize(
    ("earlier", "later"),
    [("Mieszkam w Krakowie.", "Mieszkam w Warszawie."), ("Abito a Roma.", "Abito a Milano.")],
)
def test_two_values_that_show_no_language_are_not_merged(relation, earlier, later):
    assert relation(earlier, later) != "paraphrase"


def test_like_words_that_lean_on_other_words_are_not_merged(entailment):
    vet = Statement("Ana", "Since May.", MONDAY, True, "How long have you had that vet?", "fact")
    bus = Statement("Ana", "It costs 40 euros.", MONDAY, False, "I have a bus pass.", "fact")
    pairs = [
        Pair(vet, vet._replace(lead="Since when do you play chess?"), 1.5),
        Pair(bus, bus._replace(lead="I found a lamp."), 1.5),
    ]
    assert relate(pairs, entailment) == ["unrelated", "unrelated"]
    assert relate([Pair(vet, vet, 2), Pair(bus, bus, 2)], Unused()) == ["paraphrase"] * 2


def test_weights_are_refused_with_another_model(relation):
    with pytest.raises(ModelError, match="not to unused"):
        relation("I live in Tartu.", "I have moved to Ghent.", model=Unused())


def test_a_reading_does_not_depend_on_its_batch(entailment):
    pair = ("I own a red car.", "I own a car.")
    (alone,) = entailment.read([pair])
    _, batched = entailment.read(
        [("The ferry leaves the harbour at noon on most days.", "No."), pair]
    )
    assert alone.log_probabilities.argmax() == 1
    # As close as bfloat16 allows.
    assert np.linalg.norm(alone.state - batched.state) < 0.03 * np.linalg.norm(alone.state)
