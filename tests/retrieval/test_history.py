"""How reads treat history, importance, filters and scopes, with a judge that is exact."""

import pytest
from curated import day, opened, said, texts

import xmem

MARK = "In the past, until 19 March 2024: "


@pytest.fixture
def ana():
    return opened().memory("ana")


def context(memory, query, **options):
    return memory.recall(query, gate=False, **options).text


def unmarked(text, word):
    return [line for line in text.splitlines() if word in line.split("In the past, until")[0]]


@pytest.mark.parametrize("unit", ["part", "summary", "message"])
@pytest.mark.parametrize(
    "old",
    [
        ["My home is Tartu."],
        ["I keep bees. My home is Tartu. I paint boats."],
        ["so about the bees", "my home is Tartu", "plenty of clover here"],
        ["My home is Tartu.", "I keep bees there.", "So we settled on clover."],
    ],
)
def test_no_path_quotes_a_retired_statement_as_current(old, unit):
    ana = opened(settings={"steps": {"unit": unit}}).memory("ana")
    ana.add([{"name": "Ana", "content": text, "time": day(0)} for text in old])
    ana.add(said("My home is Ghent.", 10))
    assert any(fact.status == "superseded" for fact in ana.semantics(history=True))
    for query in ("Where is my home?", "bees and clover", "Tartu"):
        assert not unmarked(context(ana, query), "Tartu")
    assert MARK in context(ana, "Is my home in Tartu?")


def test_a_question_that_held_a_retired_statement_is_marked_too(ana):
    ana.add(said("My home is Tartu. Where do you swim?", 0))
    ana.add(said("At the quarry.", 0, id="reply", name="Ben"))
    ana.add(said("My home is Ghent.", 10))
    text = context(ana, "Where does Ben swim?")
    assert "quarry" in text
    assert not unmarked(text, "Tartu")


def test_the_query_picks_its_place_in_a_line_of_statements(ana):
    homes = {"Tartu": 0, "Riga": 100, "Ghent": 200}
    ana.add([said(f"My home is {home}.", on) for home, on in homes.items()])
    for query, home in {
        "Where is my home?": "Ghent",
        "Where was my home in April?": "Tartu",
        "Where was my home on 3 July 2024?": "Riga",
        "Where was my home before?": "Riga",
        "Where was my home before Riga?": "Tartu",
    }.items():
        assert home in ana.search(query, "semantic")[0].text, query
    assert [each.status for each in ana.search("Tartu", k=1)] == ["superseded"]


def test_what_was_wrongly_retired_is_still_found_by_its_words(ana):
    ana.add([said("My hobby is chairing the choir.", 0), said("My hobby is chess.", 10)])
    assert f"{MARK}Ana: My hobby is chairing" in context(ana, "Who chairs the choir?")
    assert "choir" in context(ana, "choir")


def test_what_is_archived_is_given_only_as_history(ana):
    ana.add([said("I keep a kiln in the orchard.", 0), said("I keep bees.", 1)])
    ana.archive(ana.semantics()[0])
    assert "kiln" not in context(ana, "kiln in the orchard")
    assert "Archived: Ana: I keep a kiln" in context(ana, "Where did I keep the kiln before?")


def test_as_of_shows_nothing_said_later_at_any_level(ana):
    ana.add(said("My home is Tartu.", 0))
    ana.add({"name": "Ana", "content": "I keep a later kiln.", "time": "2024-03-09T10:05"})
    ana.add([said("Truly my home is Tartu.", 5), said("My home is Ghent.", 10)])
    then = {"as_of": "2024-03-09T10:01"}
    assert context(ana, "my home, kiln", **then) == "[9 March 2024] Ana: My home is Tartu."
    for level in ("message", "episode", "semantic"):
        (found,) = ana.search("my home, kiln", level, **then)
        assert (found.sources, "kiln" in found.text) == (("d0",), False)
    assert (found.status, found.valid_to, found.support) == ("current", None, 1)
    assert ana.ask("Where is my home?", as_of="2020-01-01").confidence == 0


def test_a_later_wording_counts_for_its_head(ana):
    ana.add([said("My home is Tartu.", 0), said("My home is Tartu, by the river.", 40)])
    ana.add([said(f"I keep {n} bees.", 50 + n) for n in range(5)])
    head = ana.semantics()[0]
    found = ana.search("river", "semantic")[0]
    assert (found.id, found.time, found.support) == (head.id, day(40), 2)
    assert "river" in found.text
    assert ana.search("Tartu", "semantic")[0].text == head.text


def test_a_general_form_never_comes_without_its_exception(ana):
    ana.add([said("My drink is tea, strong.", 0), said("My drink is tea except in May.", 30)])
    given = [context(ana, "strong", budget=budget) for budget in range(4, 30, 2)]
    assert "strong" in given[-1]
    assert all("[8 April 2024] Ana" in text and "May" in text for text in given if "strong" in text)


@pytest.mark.parametrize(
    "favour",
    [
        lambda memory, fact: memory.pin(fact),
        lambda memory, fact: memory.weigh(fact, weight=2),
        lambda memory, fact: memory.use(fact, now=day(2)),
    ],
)
@pytest.mark.parametrize("level", ["message", "semantic"])
def test_importance_decides_between_like_matches_but_not_against_a_clear_one(ana, favour, level):
    ana.add([said("I keep a red kiln.", 0), said("I keep a tan kiln.", 1), said("I row.", 2)])
    second = ana.search("kiln", "semantic")[1]
    favour(ana, second)
    assert ana.search("kiln", level)[0].sources == second.sources
    assert ana.search("row", level)[0].sources == ("d2",)


def test_the_only_relevant_fact_is_returned_however_faded(ana):
    ana.add([said("I keep a kiln.", 0), said("I row.", 3000)])
    ana.weigh(ana.semantics()[0], weight=0)
    trail = ana.audit()
    first = ana.recall("kiln", now=day(3650)).items[0]
    assert (first.sources, first.age_days) == (("d0",), 3650)
    assert ana.audit() == trail


@pytest.mark.parametrize(("fading", "query"), [(10, "kiln"), (0, "latest kiln")])
def test_fading_favours_the_recent_unless_the_question_is_about_the_past(fading, query):
    ana = opened(settings={"ranking": {"fading": fading}}).memory("ana")
    ana.add([said("I keep a kiln.", 0), said("I keep a red kiln.", 300)])

    def lead(query, on):
        scores = {each.time: each.score for each in ana.search(query, "semantic", now=day(on))}
        return scores[day(300)] - scores[day(0)]

    assert lead(query, 300) > lead(query, 9000) + 1
    assert lead("Where was the kiln?", 300) == lead("Where was the kiln?", 9000)


@pytest.fixture(scope="module")
def crowded():
    """200 close matches for "kiln glaze", and later 4 weak ones in the category Boats."""
    ana = opened(settings={"selection": {"semantics": 5}}).memory("ana")
    ana.add([said(f"I fire kiln glaze batch {n}.", n) for n in range(200)])
    ana.add([said(f"I row boat {n}.", 300 + n) for n in range(4)])
    ana.define_category("Boats", "row boat")
    ana.categorise(ana.semantics()[:200], category=None)
    ana.categorise(ana.semantics()[200:], category="Boats")
    return ana


@pytest.mark.parametrize("inside", [{"category": "Boats"}, {"since": day(300)}])
def test_a_filter_comes_before_the_top_k_and_widens_only_on_request(crowded, inside):
    boats = {(f"d{300 + n}",) for n in range(4)}
    for level in ("message", "episode", "semantic"):
        for k in (4, 6):
            found = crowded.search("kiln glaze", level, k, **inside)
            assert {each.sources for each in found} == boats
    wide = crowded.search("kiln glaze", k=6, widen=True, **inside)
    assert [each.widened for each in wide] == [False] * 4 + [True] * 2
    assert "kiln" not in context(crowded, "kiln glaze", **inside)


def test_a_bare_date_ends_with_its_day_and_a_recall_says_when_it_widened(crowded):
    one_day = {"since": "2024-03-10", "until": "2024-03-10"}
    assert [each.id for each in crowded.search("kiln", **one_day)] == ["d1"]
    narrow, wide = (crowded.recall("kiln", gate=False, widen=w, **one_day) for w in (None, True))
    assert (narrow.widened, len(narrow.items), wide.widened) == (False, 1, True)
    assert wide.items[0] == narrow.items[0] != wide.items[1]


def test_a_guessed_category_widens_by_itself(crowded):
    found = crowded.search("row boat", k=5, category="auto")
    assert [each.widened for each in found] == [False] * 4 + [True]
    assert len(crowded.search("row boat", k=5, category="auto", widen=False)) == 4
    for widen in (None, False):  # four facts don't fill the first context
        recall = crowded.recall("row boat", gate=False, category="auto", widen=widen)
        assert (recall.category, recall.widened) == ("Boats", widen is None)


def test_a_guess_that_misses_the_best_match_is_given_up(ana):
    ana.add([*(said(f"I bake pie {n}.", n) for n in range(5)), said("I row a boat.", 9)])
    ana.define_category("Boats", "row boat")
    ana.categorise(ana.semantics(), category="Boats")
    ana.categorise(ana.semantics()[-1], category=None)
    (found,) = ana.search("row boat", k=1, category="auto")
    assert (found.id, found.widened) == ("d9", True)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"category": "Cars"}, "This memory has: Boats"),
        ({"since": day(2), "until": day(1)}, "later than until"),
        ({"as_of": "last week"}, "as_of"),
        ({"before": day(1)}, "takes no 'before'"),
    ],
)
def test_a_bad_filter_is_named(crowded, options, complaint):
    with pytest.raises(xmem.XmemError, match=complaint):
        crowded.recall("kiln", **options)


def test_recall_covers_the_scopes_of_its_handle_and_no_others():
    vault = opened()
    for word, memory in {
        "Tartu": vault.memory("ana"),
        "Quillfern": vault.memory("ana", agent="x"),
        "Scratchy": vault.memory("ana", agent="x", session="s"),
        "Rival": vault.memory("ana", agent="y"),
        "Stranger": vault.memory("ben"),
    }.items():
        memory.add(said(f"I keep a {word} kiln.", 0))
    vault.pool("team").add(said("I keep a Poolside kiln.", 0, name="Ben"))
    wide = vault.memory("ana", agent="x", session="s", pools="team")
    answer = wide.ask("Which kiln do I keep?")
    assert {each.text.split()[-2] for each in answer.recall.items} == {
        "Tartu", "Quillfern", "Scratchy", "Poolside"
    }  # fmt: skip
    assert texts(map(wide.get, answer.recall.items)) == texts(answer.recall.items)
    assert [each.speaker for each in answer.recall.items if "Poolside" in each.text] == ["Ben"]
    assert all(wide.get(each) for step in answer.recall.trace for each in step.ids)


def test_a_list_of_all_there_has_been_takes_in_history(ana):
    ana.add([said("My home is Tartu.", 0), said("My home is Ghent.", 10)])
    ever = ana.ask("Which homes have I had?", gate=False).recall.text
    assert "Ghent" in ever
    assert f"{MARK}Ana: My home is Tartu." in ever
    assert "Tartu" not in ana.ask("Which homes do I have?", gate=False).recall.text


def test_the_current_message_leads_the_one_that_it_retired(ana):
    ana.add([said("My home is Tartu.", 0), said("My home is Ghent, far up the old canal.", 10)])
    assert "Ghent" in ana.search("Where is my home?")[0].text
    assert "Tartu" in ana.search("Tartu")[0].text


def test_a_retired_statement_may_be_hit_by_a_later_wording_alone():
    ana = opened(settings={"ranking": {"pool": 1}}).memory("ana")
    first = said("Truly my home is Tartu, by the old river mill.", 0)
    ana.add([first, said("I keep bees.", 2), said("My home is Tartu.", 4)])
    ana.add([said(f"I own boat {n}.", 6 + n) for n in range(5)] + [said("My home is Ghent.", 20)])
    for query in ("Tartu", "home", "Where is my home?", "My home is Tartu."):
        assert not unmarked(context(ana, query), "Tartu")
