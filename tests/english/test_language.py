from pathlib import Path

import pytest
from curated import opened, texts
from hydra.utils import instantiate
from omegaconf import OmegaConf

import xmem
from xmem.models.classifier import built_in_classifier


@pytest.mark.parametrize(
    "said",
    [
        "Ho comprato i biglietti per Roma.",
        "I gatti dormono sul divano.",
        "I går köpte jag en cykel.",
        "Kupiłem chleb i mleko.",
        "My mieszkamy w Krakowie.",
        "Me mudé a Sevilla.",
        "Je me lève à six heures.",
        "Im Sommer fahren wir nach Rom.",
        "Anna arbeitet im Krankenhaus.",
        "i miss kraków",
        "im in los angeles",
        "im a med student",
        "I adore crème brûlée.",
        "Dancing helps me de-stress.",
        "I study 陶艺.",
    ],
)
def test_other_languages_and_borrowed_words_are_quoted_as_they_were_said(said):
    with opened(classifier=built_in_classifier()) as vault:
        (ana := vault.memory("ana")).add({"name": "Ana", "content": said})
        assert " ".join(text.removeprefix("Ana: ") for text in texts(ana.semantics())) == said


def test_the_multilingual_embedder_finds_across_languages():
    config = OmegaConf.load(Path(__file__).parents[2] / "configs/embedder/multilingual.yaml")
    said = {
        "¿Qué instrumento vendió?": "Ich habe gestern mein Cello verkauft.",
        "Who is learning pottery?": "林薇周末去学陶艺",
        "food allergy": "У меня аллергия на грецкие орехи.",
        "Où est-ce que j'habite ?": "Jag bor i Malmö.",
    }
    with xmem.open(":memory:", embedder=instantiate(config)) as vault:
        ana = vault.memory("ana")
        ana.add(said.values())
        assert {query: ana.search(query)[0].text for query in said} == said
