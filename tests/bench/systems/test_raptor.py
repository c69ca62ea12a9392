import random
import re

import numpy as np
import pytest
from bench_models import CALLS, configured
from conversations import WORDS, turns
from fakes import FAKES

from xmem.bench.roles import Roles
from xmem.bench.systems.mixtures import soft_clusters
from xmem.bench.systems.raptor import Raptor
from xmem.data.benchmark import Query
from xmem.english.dates import written
from xmem.errors import InputError

DRAW = random.Random(0)
MESSAGES = turns(
    *(
        f"{name}: The {DRAW.choice(WORDS)} is item{n}. My {DRAW.choice(WORDS)} has part{n}."
        for n, name in enumerate(["Ana", "Ben"] * 20)
    ),
    minutes=600,
)


def remembering(*overrides, messages=MESSAGES, **settings):
    models = Roles(configured(*FAKES, *overrides)).models("raptor")
    usual = {"k": 100, "budget": 2000, "keyword": 1, "leaf": 8, "summary": 16, "cluster": 80}
    system = Raptor(models, **usual | settings)
    system.remember(messages)
    return system


def test_clusters_follow_the_groups_and_keep_within_the_limit():
    draw = np.random.default_rng(0)
    vectors = np.repeat(draw.normal(size=(3, 32)) * 9, 80, axis=0) + draw.normal(size=(240, 32))
    clusters = soft_clusters(vectors, np.ones(240), 50, seed=0)
    assert all(len({row // 80 for row in rows}) == 1 and len(rows) <= 50 for rows in clusters)
    assert {row for rows in clusters for row in rows} == set(range(240))
    assert clusters == soft_clusters(vectors, np.ones(240), 50, seed=0)


def test_equal_vectors_are_divided_too():
    assert max(map(len, soft_clusters(np.ones((40, 16)), np.ones(40), 10, seed=0))) == 10


def test_a_summary_joins_messages_that_no_leaf_does():
    query = Query(" ".join(WORDS))
    assert len(remembering(k=1, layers=0).retrieve(query).sources) == 1
    found = remembering(k=1).retrieve(query)
    quoted = {f"m{number}" for number in re.findall(r"(?:item|part)(\d+)", found.context)}
    assert set(found.sources) == quoted
    assert len(quoted) > 1


def test_each_sentence_is_shown_once_under_its_own_date_and_speaker():
    context = remembering().retrieve(Query(" ".join(WORDS))).context
    assert len(re.findall(r"(?:item|part)\d+", context)) == 2 * len(MESSAGES)
    for number, message in enumerate(MESSAGES):
        (line,) = (each for each in context.split("\n") if f"part{number}." in each)
        assert line.startswith(f"[{written(message['time'])}]")
        assert re.findall(r"(\w+):", line.partition(f"part{number}.")[0])[-1] == message["name"]


def test_the_budget_is_filled_and_the_best_comes_first():
    system = remembering(budget=60)
    found = system.retrieve(Query("item7 part7"))
    assert 60 - 8 < len(found.context.split()) <= 60
    assert found.sources[0] == system.rank(Query("item7 part7"), 3)[0] == "m7"


def test_what_the_readers_window_drops_is_not_cited():
    found = remembering("++reader.window=200").retrieve(Query(" ".join(WORDS[:4])))
    quoted = {f"m{number}" for number in re.findall(r"(?:item|part)(\d+)", found.context)}
    assert found.dropped
    assert set(found.sources) == quoted


def test_an_llm_writes_summaries_within_its_window_and_they_cite_what_they_quote():
    reply = f"Overview of {MESSAGES[3]['content']}"
    llm = f"+llm={{_target_:bench_models.Writer,reply:'{reply}',window:260}}"
    CALLS.clear()
    found = remembering(llm, summaries="llm", cluster=3500, k=9).retrieve(Query("Overview"))
    assert f"] Summary: {reply}" in found.context.split("\n")[0]
    assert "m3" in found.sources
    assert all(any(each["content"] in call for call in CALLS) for each in MESSAGES)
    with pytest.raises(InputError, match="only short answers"):
        remembering(summaries="llm")


def test_nothing_said_gives_an_empty_context():
    assert remembering(messages=turns("Ana:  ")).retrieve(Query("Why?")).context == ""
