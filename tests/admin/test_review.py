import pytest
from conversations import assert_sound, everything, random_facts, turns
from curated import day, on_disk, opened, said, texts

import xmem
from xmem.models.classifier import built_in_classifier


@pytest.fixture
def ana(tmp_path):
    return opened(tmp_path / "v.db").memory("ana")


@pytest.fixture
def classified(tmp_path):
    """With the built-in classifier, which tells what is small talk."""
    return opened(tmp_path / "v.db", classifier=built_in_classifier()).memory("ana")


def actions(plan):
    return [finding.action for finding in plan]


def test_a_plan_changes_nothing_and_is_what_applying_does(tmp_path, ana):
    off = {"curation": {"supersede": False, "consolidate": False}}
    homes = ["My home is Tartu.", "My home is Ghent.", "Truly my home is Ghent."]
    opened(tmp_path / "v.db", settings=off).memory("ana").add(map(said, homes, range(3)))
    before = everything(ana), ana.audit()
    plan = ana.review(now=day(3))
    assert actions(plan) == ["supersede", "consolidate"]
    assert (everything(ana), ana.audit()) == before
    assert ana.review(apply=True, now=day(3)) == plan
    assert [fact.support for fact in ana.semantics()] == [2]
    assert ana.review(now=day(3)) == []


def test_by_default_old_facts_are_summarised_and_listed_and_nothing_goes(ana):
    ids = ana.add([*random_facts(5), said("Hello!", 0)])
    facts = tuple(fact.id for fact in ana.semantics())
    assert actions(ana.review(apply=True, now=day(200))) == ["summarise", "stale"]
    *details, summary = ana.semantics()
    assert summary.children == tuple(fact.id for fact in details) == facts
    assert details[0].links == {"summary": (summary.id,)}
    assert set(ids) < {message.id for message in ana.messages()}
    ana.forget(summary)
    assert actions(ana.review(now=day(200))) == ["stale"]


def test_archiving_spares_what_is_used_or_pinned_and_can_be_undone(ana):
    ana.define_category("Ideas", "things to try")
    idle, used, _ = (
        ana.remember(text, time=day(0), category="Ideas", pinned=text == "Pots")
        for text in ("Kites", "Bees", "Pots")
    )
    ana.categorise(ana.remember("Taxes", time=day(0)), category=None)
    ana.use(used, now=day(50))
    ana.add_policy("archive", category="Ideas", days=90)
    assert ana.review(now=day(89)) == []
    assert [finding.ids for finding in ana.review(apply=True, now=day(90))] == [(idle,)]
    assert texts(ana.semantics()) == ["Bees", "Pots", "Taxes"]
    ana.restore(idle, now=day(91))
    assert ana.review(now=day(92)) == []
    assert ana.get(idle).status == "current"


def test_a_closed_project_keeps_a_summary_that_follows_its_details(tmp_path, ana):
    chat = ["My code is QUILLFERN.", "My vendor is Acme.", "Keep answers short."]
    ana.add(map(said, chat, range(3)), session="launch")
    code, vendor, preference = ana.semantics()
    ana.add_policy("close", session="launch")
    ana.review(apply=True, now=day(5))
    kept, summary = ana.semantics()
    assert (kept.id, summary.children) == (preference.id, (code.id, vendor.id))
    assert summary.text == f"Summary: {code.text} {vendor.text}"
    assert ana.review(now=day(5)) == []
    ana.forget("d0")
    assert ana.get(summary.id).text == f"Summary: {vendor.text}"
    assert b"quillfern" not in on_disk(tmp_path)
    ana.add(said("My vendor is Borg.", 9))
    assert "Acme" not in repr(ana.semantics())
    assert_sound(ana)


def test_a_review_may_retire_all_that_a_summary_stands_for(tmp_path, ana):
    lax = opened(tmp_path / "v.db", settings={"curation": {"supersede": False}}).memory("ana")
    lax.add(said("My vendor is Acme.", 0), session="launch")
    lax.add_policy("close", session="launch")
    lax.review(apply=True, now=day(1))
    lax.restore(lax.semantics(history=True)[0])
    lax.add(said("My vendor is Borg.", 2))
    assert actions(ana.review(apply=True, now=day(3))) == ["supersede"]
    assert texts(ana.semantics()) == ["Ana: My vendor is Borg."]


def test_only_old_small_talk_is_deleted(tmp_path, classified):
    ana = classified
    idle = ["Ana: Hi Ben!", "Ben: Hey, how are you?", "Ana: Good, thanks!", "Ben: Lovely weather."]
    kept = [
        "Ben: Shall I cancel the order?",
        "Ana: Sure.",
        "Ben: How long?",
        "Ana: About forty minutes by bike.",
        "Ben: No.",
        "Ana: Draft the memo.",
        "Ana: Ich wohne in Bonn",
        "Ana: 好",
        "Ana: 42",
        f"Ana: {'Well, okay. ' * 20}",
    ]
    ana.add(turns(*idle, *kept))
    ana.add([said("ok", 1, role="tool"), said("Thanks!", 15)])
    ana.add_policy("delete_small_talk", days=14)
    (finding,) = ana.review(apply=True, now=day(20))
    assert finding.ids == ("m0", "m1", "m2", "m3")
    assert len(ana.messages()) == len(kept) + 2
    assert b"lovely" not in on_disk(tmp_path)


GRAVE = """I'm not safe.|Help me.|I'm not okay.|I am not fine at all.|It's over.|I can't.|He's here.
Sorry, it's over.|ok its over|They know.|Please don't.|Not again.|No more.|She did it.|Oh no.|😢
Bye. 😭🔪|ok 💊💊💊"""


@pytest.mark.parametrize("text", GRAVE.replace("\n", "|").split("|"))
def test_common_words_are_not_small_talk_for_being_common(classified, text):
    ana = classified
    ana.add([said(text, 0), said("Thanks a lot!", 1), said("Good morning, Ana :)", 2)])
    ana.add_policy("delete_small_talk", days=14)
    ana.review(apply=True, now=day(99))
    assert texts(ana.messages()) == [text]


def test_policies_are_stored_replaced_and_removed(tmp_path, ana):
    ana.define_category("Ideas", "things to try")
    ana.add_policy("archive", category="Ideas", days=1)
    policy = ana.add_policy("archive", category="Ideas", days=90)
    assert opened(tmp_path / "v.db").memory("ana").policies() == [policy]
    with pytest.raises(xmem.InputError, match="Remove the policy first"):
        ana.remove_category("Ideas")
    ana.remove_policy(policy)
    idea = ana.remember("Kites", category="Ideas")
    ana.remove_category("Ideas")
    assert (ana.policies(), ana.categories(), ana.get(idea).category) == ([], {}, None)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda m: m.add_policy("purge", days=1), "action must be"),
        (lambda m: m.add_policy("archive"), "needs days"),
        (lambda m: m.add_policy("archive", days=-1), "needs days"),
        (lambda m: m.add_policy("close"), "category or the session"),
        (lambda m: m.add_policy("archive", days=1, category="Idaes"), "No category"),
        (lambda m: m.remove_policy(7), "No policy"),
        (lambda m: m.remember(" "), "must be text"),
        (lambda m: m.remember("Kites", "summary"), "kind must be"),
        (lambda m: m.remember("Kites", weight=float("nan")), "weight"),
        (lambda m: m.correct("semantic:1", ""), "must be text"),
        (lambda m: m.pin("semantic:1", "d0"), "Its semantics: semantic:1"),
        (lambda m: m.semantics(as_of="soon"), "as_of"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(ana, call, cause):
    ana.add(said("I keep bees.", 0))
    before = everything(ana), ana.audit()
    with pytest.raises(xmem.XmemError, match=cause):
        call(ana)
    assert (everything(ana), ana.audit()) == before


def test_use_is_recorded_only_on_request_and_slows_fading(ana):
    ana.add([said("I keep bees.", 0), said("I own a kiln.", 0, id="kiln"), said("Hi!", 90)])
    ana.recall("bees")
    assert [(f.uses, f.age_days, f.importance) for f in ana.semantics()] == [(0, 90, 0.75)] * 2
    ana.use("d0", now=day(0))
    bees, kiln = ana.semantics()
    assert (bees.uses, bees.last_used) == (1, day(0))
    assert kiln.importance < bees.importance < 1


def test_the_audit_trail_holds_nothing_that_a_user_chose(ana):
    ana.add(said("I keep a quill.", 0, id="quill", session="quill"))
    ana.define_category("quill", "quill")
    ana.add_policy("close", session="quill")
    ana.fork("quill", "quill")
    ana.review(apply=True, now=day(1))
    ana.pin(ana.correct(ana.remember("A quill."), "Two quills."))
    ana.forget("quill")
    names = "add define_category add_policy fork review:close remember correct pin forget"
    assert [each.name for each in ana.audit()] == names.split()
    assert "quill" not in repr(ana.audit())
