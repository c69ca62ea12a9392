import pytest
from curated import day, opened, said, texts

from xmem import InputError


@pytest.fixture
def ana():
    with opened() as vault:
        yield vault.memory("ana")


def lines(changes):
    return [(each.kind, *texts([each.item, *each.others])) for each in changes]


TARTU, GHENT, PORTO = (f"Ana: My home is {town}." for town in ("Tartu", "Ghent", "Porto"))


def test_facts_rules_and_retirements_come_latest_first_and_a_repeat_is_no_change(ana):
    told = ["My home is Tartu.", "Always use metres.", "I like figs.", "My home is Ghent."]
    ana.add([said(text, on) for on, text in enumerate([*told, "Truly my home is Ghent."])])
    found = ana.recent_changes()
    assert lines(found) == [
        ("fact", GHENT, TARTU),
        ("retirement", TARTU, GHENT),
        ("fact", "Ana: I like figs."),
        ("rule", "Ana: Always use metres."),
        ("fact", TARTU),
    ]
    assert [each.time for each in found] == [day(on) for on in (3, 3, 2, 1, 0)]
    assert ana.recent_changes(offset=1, limit=2) == found[1:3]
    assert ana.recent_changes("fact", offset=1) == found[2::2]

    ana.restore(found[1].item)
    assert ana.recent_changes("retirement") == []


def test_an_old_statement_that_is_added_late_is_a_recent_change(ana):
    ana.add([said("My home is Ghent.", 9), said("My job is baker.", 10)])
    ana.add(said("My home is Tartu.", 0))
    assert lines(ana.recent_changes(limit=2)) == [("retirement", TARTU, GHENT), ("fact", TARTU)]
    assert len(ana.recent_changes("retirement")) == 1


def test_every_scope_that_the_memory_reads_is_listed():
    with opened() as vault:
        vault.memory("ana").add([said("My home is Tartu.", 0), said("My job is baker.", 2)])
        agent = vault.memory("ana", agent="cook")
        agent.add(said("My dish is soup.", 1))
        found = [each.item.id for each in agent.recent_changes()]
        assert found == ["semantic:2", "@agent:cook/semantic:1", "semantic:1"]


@pytest.mark.parametrize("wrong", [{"kind": "facts"}, {"offset": -1}, {"limit": 0.5}])
def test_bad_arguments(ana, wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        ana.recent_changes(**wrong)


def test_a_preview_of_restore_tells_what_will_be_current_and_changes_nothing(ana):
    ana.add(
        [said(f"My home is {town}.", on) for on, town in enumerate(["Tartu", "Ghent", "Porto"])]
    )
    before = ana.semantics(history=True), ana.audit()
    assert texts(ana.preview_restore("semantic:1")) == [TARTU, PORTO]
    assert (ana.semantics(history=True), ana.audit()) == before

    # An update that was undone has left the item's links, and still contradicts.
    ana.restore("semantic:2")
    ana.archive("semantic:3")
    assert texts(ana.preview_restore("semantic:3")) == [GHENT, PORTO]
    ana.restore("semantic:3")
    assert texts(ana.semantics()) == [GHENT, PORTO]
