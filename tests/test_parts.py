"""Each part of the method can be replaced from outside the package."""

import json
import math

import numpy as np
import pytest
from conversations import assert_sound, random_facts
from curated import opened, said
from fakes import HashEmbedder, ScriptedReader

import xmem
from xmem.hierarchy.objective import sparsity_and_sem
from xmem.retrieval.probe import mean_entropy
from xmem.retrieval.prompt import short_answer
from xmem.retrieval.ranker import built_in_ranker
from xmem.retrieval.selection import GreedyCoverage

QUESTION = "Where does Ana keep the cello?"
ONE_THEME = {"themes": {"attach": 0}}  # which must be split as it grows


def filled(**parts):
    memory = xmem.open(
        ":memory:", **{"embedder": HashEmbedder(), "reader": ScriptedReader()} | parts
    )
    (ana := memory.memory("ana")).add(random_facts(60))
    return ana


def sizes(memory):
    return sorted(len(theme.children) for theme in memory.themes())


def test_the_built_in_parts_given_by_hand_change_nothing():
    given = filled(
        objective=sparsity_and_sem,
        ranker=built_in_ranker("tree"),
        selector=GreedyCoverage(0.1),
        uncertainty=mean_entropy,
        answer_prompt=short_answer,
    )
    assert (given.themes(), given.ask(QUESTION)) == (filled().themes(), filled().ask(QUESTION))


def test_an_objective_chooses_the_moves():
    even = filled(objective=lambda themes: -themes.sizes.var(), settings=ONE_THEME)
    uneven = filled(objective=lambda themes: themes.sizes.var(), settings=ONE_THEME)
    assert np.var(sizes(even)) < np.var(sizes(uneven))
    assert_sound(uneven)


def test_a_ranker_orders_searches_and_contexts():
    def longest(query, found):
        lengths = ([len(t) for t in texts] for texts in (found.passage_texts, found.semantic_texts))
        return xmem.Scores(*lengths)

    ana = filled(ranker=longest)
    ana.add(said(told := "I once sailed a very small dinghy all around the Isle of Wight.", 1))
    assert ana.search(QUESTION)[0].text == told
    assert "dinghy" in ana.recall(QUESTION, gate=False).text.splitlines()[0]


def test_a_rankers_weights_come_from_a_file_of_ones_own(tmp_path):
    weights = {"passage": {"keyword": -1}, "semantic": {}}
    (path := tmp_path / "weights.json").write_text(json.dumps(weights))
    assert "cello" not in filled(ranker=xmem.load_ranker(path)).search("the cello")[0].text
    for text, cause in [("[]", "no ranking weights"), ('{"passage": {}}', "both")]:
        path.write_text(text)
        with pytest.raises(xmem.InputError, match=cause):
            xmem.load_ranker(path)
    path.write_text(json.dumps(weights | {"semantic": {"dense2": 1}}))
    with pytest.raises(xmem.InputError, match="no feature 'dense2'"):
        filled(ranker=xmem.load_ranker(path)).search("cello")


def test_a_selector_picks_the_themes_and_then_their_semantics():
    counts = []

    def worst(relevance, edges, count):
        assert edges.shape == (len(relevance),) * 2
        counts.append(count)
        return relevance.argsort()[:1]

    themes, semantics = filled(selector=worst).recall(QUESTION).trace[:2]
    assert (len(themes.ids), len(semantics.ids), counts[0]) == (1, 1, 5)
    assert semantics.ids[0] not in filled().recall(QUESTION).trace[1].ids


def test_an_uncertainty_measure_drives_the_gate_and_its_samples_are_counted():
    def by_length(reply):
        assert len(reply.sample(3)) == 3
        assert reply.alternatives
        return 1000 / len(reply.prompt)

    plain, own = filled().recall(QUESTION), filled(uncertainty=by_length).recall(QUESTION)
    assert not any(step.action == "admit" for step in plain.trace)
    assert any(step.action == "admit" for step in own.trace)
    first = [next(s for s in each.trace if s.action == "start").tokens for each in (plain, own)]
    assert first[1] > 3 * first[0]


def test_samples_stay_within_the_budget_of_probe_tokens():
    def by_length(reply):
        reply.sample(3)
        return 1000 / len(reply.prompt)

    trace = filled(uncertainty=by_length).recall(QUESTION).trace
    limit = 2 * next(step for step in trace if step.action == "start").tokens
    ana = filled(uncertainty=by_length, settings={"gate": {"probe_tokens": limit}})
    assert ana.recall(QUESTION).probe_tokens <= limit


def test_an_answer_prompt_serves_every_probe_and_bounds_the_context():
    reader = ScriptedReader({"cello": 2.0}, window=80)
    ana = filled(reader=reader, answer_prompt=lambda query, context: f"Q: {query}\n{context}\n\nA:")
    ana.ask("Where do I keep the cello?")
    *probes, _check = reader.prompts
    assert len(probes) > 1
    assert all(each.startswith("Q: Ana: Where do I keep the cello?\n") for each in probes)
    assert max(map(reader.count_tokens, reader.prompts)) <= 80


@pytest.mark.parametrize(
    ("part", "cause"),
    [
        ({"ranker": lambda query, found: ([1], [1])}, "A ranker must give"),
        ({"selector": lambda relevance, edges, count: [99]}, "A selector must give"),
        ({"uncertainty": lambda reply: math.nan}, "0 or more, and gave nan"),
        ({"uncertainty": lambda reply: -2}, "0 or more, and gave -2"),
        ({"objective": lambda themes: math.nan, "settings": ONE_THEME}, "one number"),
        ({"objective": lambda themes: themes.sizes, "settings": ONE_THEME}, "one number"),
    ],
)
def test_a_part_that_breaks_its_protocol_is_named(part, cause):
    with pytest.raises(xmem.XmemError, match=cause):
        filled(**part).ask(QUESTION)


def test_a_part_that_cannot_be_called_is_refused_at_once():
    with pytest.raises(xmem.InputError, match="objective"):
        opened(objective="random")
