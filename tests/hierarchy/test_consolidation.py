"""Supersession, consolidation and lapsing, given the judge's decisions."""

from itertools import permutations

import pytest
from conversations import assert_sound, everything
from curated import day, judge, on_disk, opened, said, texts
from scripted_llm import LATER, ScriptedLLM, diligent

import xmem

MOVES = [said(f"My home is {town}.", 10 * at) for at, town in enumerate(["Tartu", "Ghent", "Oslo"])]
WORDINGS = [
    said("Quillfern, my home is Tartu.", 0),
    said("Truly my home is Tartu.", 1),
    said("Of course my home is Tartu.", 2),
]


@pytest.fixture
def ana():
    return opened().memory("ana")


def timeline(memory):
    facts = sorted(memory.semantics(history=True), key=lambda fact: fact.time)
    return [(fact.text.split()[-1], fact.valid_to, fact.support) for fact in facts]


@pytest.mark.parametrize("bulk", [True, False])
def test_the_order_of_adding_has_no_say(bulk):
    back = said("Truly my home is Tartu.", 30)
    for order in permutations([*MOVES[:2], said("Still my home is Ghent.", 20), back]):
        memory = opened().memory("ana")
        for batch in [order] if bulk else order:
            memory.add(batch)
        assert timeline(memory) == [
            ("Tartu.", day(10), 1),
            ("Ghent.", day(30), 2),
            ("Tartu.", None, 1),
        ]
        assert [fact.sources for fact in memory.semantics()] == [("d30",)]
        assert_sound(memory)


def test_history_is_dated_linked_and_on_request(ana):
    ana.add(MOVES)
    tartu, ghent, oslo = ana.semantics(history=True)
    assert ana.semantics() == [oslo]
    assert (tartu.status, oslo.status) == ("superseded", "current")
    assert ghent.links == {"supersedes": (tartu.id,), "superseded_by": (oslo.id,)}
    assert [ana.semantics(as_of=day(n)) for n in (-1, 9, 10)] == [[], [tartu], [ghent]]
    assert ana.show(tartu.id).history == [tartu, ghent, oslo]
    assert "home is Tartu" not in repr([ana.episodes(), ana.themes()])
    assert "Tartu" not in repr(ana.themes())


def test_forgetting_a_statement_leaves_what_would_have_been_without_it():
    def neighbourly(pairs):
        return [
            "update" if (p.later.day - p.earlier.day).days == 10 else "unrelated" for p in pairs
        ]

    ana = opened(judge=neighbourly).memory("ana")
    ana.add(MOVES)
    ana.forget("d10")
    assert timeline(ana) == [("Tartu.", day(20), 1), ("Oslo.", None, 1)]
    ana.forget(ana.semantics())
    assert timeline(ana) == [("Tartu.", None, 1)]
    assert_sound(ana)


def test_an_undone_retirement_sticks_until_something_new_is_said(ana):
    ana.add(MOVES)
    tartu, _, oslo = ana.semantics(history=True)
    ana.restore(tartu)
    ana.add(said("Truly my home is Oslo.", 21))
    ana.review(apply=True, now=day(22))
    ana.rebuild()
    assert [fact.id for fact in ana.semantics()] == [tartu.id, oslo.id]
    ana.add(said("My home is Riga.", 30))
    assert texts(ana.semantics()) == ["Ana: My home is Riga."]


def test_a_semantic_outlives_its_first_source_with_no_word_of_it(tmp_path):
    def only_the_first(pairs):
        return ["paraphrase" if "Quill" in pair.earlier.said else "unrelated" for pair in pairs]

    ana = opened(tmp_path / "v.db", judge=only_the_first).memory("ana")
    ana.add(WORDINGS)
    (fact,) = ana.semantics()
    assert (fact.support, fact.sources) == (3, ("d0", "d1", "d2"))
    ana.pin(fact)
    ana.forget("d0")
    (kept,) = ana.semantics()
    assert (kept.id, kept.sources, kept.pinned) == (fact.id, ("d1", "d2"), True)
    assert b"quillfern" not in on_disk(tmp_path)
    ana.forget(kept)
    assert ana.semantics(history=True) == []
    assert b"tartu" not in on_disk(tmp_path)


def test_an_earlier_wording_takes_over_the_marks_and_the_old_id_still_works(ana):
    ana.add(WORDINGS[1])
    (fact,) = ana.semantics()
    ana.weigh(fact, weight=3)
    ana.add(WORDINGS[0])
    assert ana.semantics() == [ana.get(fact.id)]
    assert (ana.get(fact.id).weight, ana.get(fact.id).support) == (3, 2)


def test_a_wording_that_fits_two_semantics_does_not_make_them_one():
    def loose(pairs):
        return ["paraphrase" if " and " in pair.later.said else "unrelated" for pair in pairs]

    ana = opened(judge=loose).memory("ana")
    ana.add(map(said, ["I like figs.", "I like plums.", "I like figs and plums."], range(3)))
    assert [fact.support for fact in ana.semantics()] == [2, 1]


def test_a_paraphrase_of_a_later_wording_must_be_one_of_the_first_too():
    def near(pairs):
        gaps = (len(pair.later.said) - len(pair.earlier.said) for pair in pairs)
        return ["paraphrase" if gap <= len(" very") else "unrelated" for gap in gaps]

    chain = [said(f"My plums are{' very' * at} sweet.", at) for at in range(4)]
    for batches in ([chain], chain):
        ana = opened(judge=near).memory("ana")
        for batch in batches:
            ana.add(batch)
        assert [fact.sources for fact in ana.semantics()] == [("d0", "d1"), ("d2", "d3")]


def test_a_merge_is_undone_by_its_source_for_good(ana, tmp_path):
    ana.add(WORDINGS)
    ana.restore("d1")
    assert [fact.sources for fact in ana.semantics()] == [("d0", "d2"), ("d1",)]
    ana.export(tmp_path / "ana.jsonl")
    copy = opened().memory("ana")
    copy.import_(tmp_path / "ana.jsonl")
    copy.review(apply=True, now=day(3))
    copy.rebuild()
    assert [fact.sources for fact in copy.semantics()] == [("d0", "d2"), ("d1",)]
    assert_sound(copy)
    with pytest.raises(xmem.InputError, match="Name a semantic"):
        copy.restore("d1")


def test_an_exception_stays_and_is_linked(ana):
    ana.add([*WORDINGS, said("My home is Tartu except in May.", 3)])
    general, exception = ana.semantics()
    assert general.links == {"exceptions": (exception.id,)}
    assert exception.links == {"exception_to": (general.id,)}


@pytest.mark.parametrize(
    ("off", "count"), [(["supersede"], 2), (["consolidate"], 1), (["supersede", "consolidate"], 4)]
)
def test_each_part_can_be_switched_off(off, count):
    ana = opened(settings={"curation": dict.fromkeys(off, False)}).memory("ana")
    ana.add([*WORDINGS, MOVES[1]])
    assert len(ana.semantics()) == count
    assert len(ana.semantics(history=True)) == (4 if "consolidate" in off else 2)


def test_a_state_lapses_and_neither_ends_nor_repeats_what_lasts(ana):
    ana.add(MOVES[0])
    state = ana.remember("My home is Paris.", "state", time=day(1))
    assert len(ana.semantics()) == 2
    assert len(ana.semantics(now=day(9))) == 1
    ana.add(said("Hello!", 9))
    assert ana.get(state).status == "lapsed"
    assert_sound(ana)
    assert ana.remember("My home is Paris.", "state", time=day(8)) != state
    ana.pin(state)
    assert ana.get(state).status == "current"


def test_a_procedure_is_kept_as_given_and_never_merged_or_retired(ana):
    rule = "My home is Tartu.\n  1. Check it today."
    ids = {ana.remember(rule, "procedure", time=day(-999)) for _ in range(2)}
    ana.add(MOVES)
    ana.add_policy("archive", days=0)
    ana.review(apply=True)
    assert {(f.id, f.text, f.importance) for f in ana.semantics()} == {(i, rule, 1) for i in ids}


def test_what_is_remembered_parts_no_reply_from_its_question(ana):
    ana.add(said("Which vet do you use?", 0, name="Ben"))
    remembered = ana.remember("I own a cat.", speaker="Ana", time=day(0))
    ana.add(said("Harlow Street.", 0, id="reply"))
    assert ana.semantics()[1].sources == ("d0", "reply")
    ana.forget(remembered)
    assert [message.id for message in ana.messages()] == ["d0", "reply"]


def test_a_remembered_fact_is_the_only_users_though_she_speaks_later():
    seen = []
    ana = opened(judge=lambda pairs: seen.extend(pairs) or judge(pairs)).memory("ana")
    ana.remember("My home is Tartu.", time=day(0))
    ana.add(MOVES[1])
    assert [(pair.earlier.speaker, pair.later.speaker) for pair in seen] == [("ana", "ana")]


def test_a_correction_keeps_its_id_and_marks_and_the_old_words_never_return(tmp_path):
    ana = opened(tmp_path / "v.db").memory("ana")
    ana.add(WORDINGS)
    (fact,) = ana.semantics()
    ana.pin(fact)
    assert ana.correct(fact, "My home is Tallinn.") == fact.id
    assert b"tartu" not in on_disk(tmp_path)
    ana.add(WORDINGS)
    ana.review(apply=True)
    ana.rebuild()
    (fixed,) = ana.semantics(history=True)
    assert (fixed.id, fixed.text, fixed.pinned) == (fact.id, "Ana: My home is Tallinn.", True)
    assert "Tartu" not in repr([everything(ana), ana.recall("home", gate=False)])


def test_the_llm_builder_keeps_marks_and_leaves_what_users_stated():
    llm = ScriptedLLM(diligent)
    ana = opened(builder=xmem.LLMBuilder(llm)).memory("ana")
    chat = ["I keep bees.", "I sold the van.", "I own a kiln.", "My home is Tartu."]
    ana.add([said(text, 0, id=text) for text in chat])
    bees, van, *_ = ana.semantics()
    ana.pin(bees)
    ana.correct(van, "I sold the boat.")
    ana.add([LATER, said("My home is Ghent.", 40)])
    assert "mentioned" in ana.get(bees.id).text
    assert "boat" not in repr(llm.calls)
    assert ana.episodes()[0].text.startswith("Partly outdated")
    ana.forget("I own a kiln.")
    assert ana.get(bees.id).pinned
    current = {"Ana: I keep bees.", "Ana: I sold the boat.", "Ana: My home is Ghent."}
    assert set(texts(ana.semantics())) == current


def test_the_id_of_an_llms_fact_is_forgotten_with_it_though_its_clause_has_a_paraphrase(tmp_path):
    builder, off = xmem.LLMBuilder(ScriptedLLM(diligent)), {"curation": {"consolidate": False}}
    chat = ["My home is Tartu.", "Truly my home is Tartu.", "I keep bees.", "I own a kiln."]
    with opened(tmp_path / "v.db", builder=builder, settings=off) as vault:
        vault.memory("ana").add([*(said(text, 0, id=text) for text in chat), LATER])
    ana = opened(tmp_path / "v.db").memory("ana")
    ana.forget(first := ana.semantics()[0])
    assert first.id not in [fact.id for fact in ana.semantics()]


def test_a_rebuilt_reply_keeps_its_question_though_another_session_lost_a_message():
    ana = opened().memory("ana")
    ana.add(said("Which vet do you use?", 0, name="Ben"), "pets")
    other = ana.add(said("I keep bees.", 0, id="other"), "bees")
    ana.add(said("Harlow Street, since May.", 0, id="reply"), "pets")
    ana.forget(other)
    before = ana.semantics()
    ana.rebuild()
    assert ana.semantics() == before
    assert "vet" in before[0].text
