import re

import pytest
from curated import opened, said, texts
from playwright.sync_api import expect

MARKUP = '<img src=x onerror="alert(1)"><b>bold</b>'
expect.set_options(timeout=20_000)


@pytest.fixture
def page(browser):
    """It must raise no error or dialog, break no rule of the CSP, and ask no other host."""
    page, trouble = browser.new_page(reduced_motion="reduce"), []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda line: "Failed to load" in line.text or trouble.append(line.text))
    page.on("request", lambda r: r.url.startswith("http://127.0.0.1:") or trouble.append(r.url))
    yield page
    page.close()
    assert not trouble


@pytest.fixture
def ana(vault):
    ana = vault.memory("ana")
    ana.add(
        [said("My home is Tartu.", 0), said("My job is baker.", 1), said("My home is Ghent.", 9)]
    )
    return ana


@pytest.fixture
def enter(page, api):
    def go(place=""):
        page.goto(f"{api.base_url}/#token={api.headers['Authorization'].split()[1]}&{place}")

    return go


@pytest.fixture(params=[1280, 390], ids=["desktop", "phone"])
def width(request, page):
    """At the end, nothing may stick out of the window."""
    page.set_viewport_size({"width": request.param, "height": 800})
    yield request.param
    boxes = "[...document.querySelectorAll('body, main, aside, dialog')]"
    assert page.evaluate(f"{boxes}.every((each) => each.scrollWidth <= each.clientWidth)")


@pytest.fixture
def cats(vault):
    ana = vault.memory("ana")
    ana.add([said(f"My cat{n} is named Tom{n} by the vet.", n) for n in range(14)])
    return ana


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def choose(page, name):
    page.get_by_role("radio", name=name, exact=True).click()


def submit(page, view, text):
    choose(page, view)
    page.locator(f"#{view.lower()} input").fill(text)
    page.keyboard.press("Enter")


def test_signing_in_and_the_empty_and_failed_states(page, api, vault):
    page.goto(str(api.base_url))
    for token in ("wrong", vault.tokens.create("app", "ana")):
        page.get_by_label("Token").fill(token)
        press(page, "Open")
        expect(
            page.get_by_text("unknown" if token == "wrong" else "no memory here")
        ).to_be_visible()
    for actor in ("ana", "ben"):
        vault.memory(actor).add(["Ok."] * 51)
    press(page, "Look again")
    expect(page.locator("#space option")).to_have_text(["ana"])
    expect(page.locator("#listing")).to_have_text("No themes.")

    held = []
    page.route("**/v1/messages", lambda route: held.append(route), times=1)
    with page.expect_request("**/v1/messages"):
        page.get_by_role("radio", name="Messages").check()
    expect(page.locator("#listing")).to_have_text("Loading…")
    held[0].abort()
    expect(page.get_by_role("alert")).to_have_text("The server can't be reached.")
    press(page, "Try again")
    press(page, "Next")
    expect(page.locator("#listing .pager")).to_contain_text("51–51 of 51 messages")

    vault.tokens.revoke("app")
    press(page, "Previous")
    expect(page.get_by_role("alert")).to_contain_text("revoked")
    expect(page.locator("#desk")).to_be_hidden()


def test_from_a_theme_down_to_a_message_by_keyboard(page, enter, ana, api):
    ana.forget("d0", "d1")
    enter()
    page.locator(".twist").focus()
    assert page.url == f"{api.base_url}/#actor=ana"
    for depth in range(3):
        page.keyboard.press("Enter")
        expect(page.locator("#listing .item")).to_have_count(depth + 2)
        page.keyboard.press("Tab")
        page.keyboard.press("Tab")
    expect(page.locator("#listing .level")).to_have_text(
        ["theme", "semantic", "episode", "message"]
    )
    page.keyboard.press("Enter")
    expect(page.locator(".whole")).to_have_text("My home is Ghent.")
    page.keyboard.press("Escape")
    expect(page.locator("#listing .item").last).to_be_focused()


def test_a_facts_history_and_pinning_correcting_and_forgetting_it(page, enter, ana):
    enter()
    submit(page, "Search", "home Ghent")
    page.locator("#found .item").first.click()
    expect(page.locator(".timeline .text")).to_contain_text(["Tartu", "Ghent"])
    expect(page.locator("#story section", has_text="Sources")).to_contain_text("My home is Ghent.")

    press(page, "Pin")
    expect(page.locator("#found .pinned")).to_be_visible()
    assert ana.get("semantic:3").pinned

    press(page, "Correct…")
    page.get_by_label("New text").fill(" ")
    press(page, "Correct")
    expect(page.locator("dialog .error")).to_contain_text("must be text")
    page.get_by_label("New text").fill("My home is Porto.")
    press(page, "Correct")
    expect(page.locator(".whole")).to_contain_text("Porto")
    expect(page.locator("body")).not_to_contain_text("Ghent")

    press(page, "Forget…")
    expect(page.locator("dialog")).to_contain_text("will go")
    page.keyboard.press("Enter")  # cancels
    expect(page.locator("dialog")).to_be_hidden()
    assert "Porto" in str(texts(ana.semantics()))
    press(page, "Forget…")
    press(page, "Forget for good")
    expect(page.locator("body")).not_to_contain_text("Porto")
    assert "Porto" not in str(texts(ana.messages()))


def test_the_chart_shows_each_probe_and_each_step_its_very_text(page, width, enter, cats, scripted):
    scripted.cues[""] = 2.0
    trace = cats.ask("What is named?").recall.trace
    first = next(step for step in trace if step.action == "refuse")
    scripted.cues.clear()
    scripted.cues.update({cats.get(first.ids[0]).text: 1.5, "": 2.0})
    recall = cats.ask("What is named?").recall
    trace = [step for step in recall.trace if step.action != "select"]
    probes = [step for step in trace if step.tokens and step.action != "check"]
    assert [step.action for step in probes][:3] == ["start", "admit", "refuse"]

    enter()
    submit(page, "Ask", "What is named?")
    expect(page.locator(".probe .dot")).to_have_text([f"{step.after:.2f}" for step in probes])
    expect(page.locator(".steps > li")).to_contain_text([step.reason for step in trace])
    expect(page.locator(".steps > li").last).to_contain_text("Checked")

    def lines(*given):
        return re.sub(r"[][]", "", "\n".join(given)).splitlines()

    offered = {
        action: lines(*(step.text for step in trace if step.action == action))
        for action in ("start", "admit", "refuse")
    }
    for action, own in offered.items():
        expect(page.locator(f".steps .{action} .said")).to_have_text(own)
    expect(page.locator(".evidence .said")).to_have_text(lines(recall.text))
    assert sorted(offered["start"] + offered["admit"]) == sorted(lines(recall.text))
    expect(page.locator("mark")).to_have_count(0)

    def middle(locator):
        box = locator.bounding_box()
        return box["y"] + box["height"] / 2

    for at, step in enumerate(probes[:2]):
        line = page.locator(".grid").filter(has=page.get_by_text(f"{step.after:g}", exact=True))
        assert middle(page.locator(".probe .dot").nth(at)) == pytest.approx(middle(line), abs=1.5)


def test_a_declined_question_shows_the_guess(page, enter, ana):
    answer = ana.ask("What is my blood type?")
    enter()
    submit(page, "Ask", "What is my blood type?")
    expect(page.locator(".answer [role=status]")).to_contain_text("No information available")
    expect(page.locator(".answer dl > div", has_text="Best guess")).to_contain_text(answer.guess)


def test_markup_stays_text_in_a_narrow_dark_window_with_no_token(page, serving):
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    with opened() as vault, serving(vault, needs_token=False) as api:
        memory = vault.memory(MARKUP)
        memory.define_category(MARKUP, "markup")
        memory.remember(f"{MARKUP} {'w' * 200}", speaker=MARKUP, session=MARKUP, category=MARKUP)
        page.goto(str(api.base_url))
        submit(page, "Ask", MARKUP)
        page.get_by_text("Selected before the gate").click()
        fits = (
            "(id) => [document.body, document.querySelector(id)].every(e => e.scrollWidth <= 360)"
        )
        assert page.evaluate(fits, "main")
        page.locator("#answer .item").last.click()
        expect(page.locator(".whole")).to_contain_text(MARKUP)
        expect(page.locator("main")).to_be_hidden()
        assert page.evaluate(fits, "aside")
        expect(page.locator("#space")).to_have_text(MARKUP)
        expect(page.locator("b, img[onerror]")).to_have_count(0)
        expect(page.locator("body")).to_have_css("background-color", "rgb(18, 21, 27)")
        press(page, "Close")
        expect(page.locator("main")).to_be_visible()
        for view, shown in (("Map", ".bubble"), ("Changes", ".change")):
            choose(page, view)
            expect(page.locator(shown)).to_be_visible()
            assert page.evaluate(fits, "main")
        page.locator(".change .item").click()
        press(page, "Forget…")
        expect(page.locator("dialog")).to_contain_text(MARKUP)
        expect(page.locator("b, img[onerror]")).to_have_count(0)


def test_refused_words_that_came_by_another_way_are_marked(page, enter, vault, scripted):
    scripted.cues[""] = 2.0
    told = "My boat is very green. Who knows where the heron by the boat went?"
    vault.memory("ana").add([said(told, 0, name=None)])
    enter()
    submit(page, "Ask", "Is my boat green?")
    expect(page.locator(".steps .refuse")).to_contain_text("heron")
    expect(page.locator(".steps .refuse mark")).to_have_text("User: My boat is very green.")
    expect(page.locator(".evidence")).not_to_contain_text("heron")


def test_a_sure_answer_shows_its_evidence_and_leads_to_the_message(
    page, width, enter, ana, scripted
):
    scripted.cues[""] = 0.1
    enter()
    submit(page, "Ask", "What is my job?")
    expect(page.locator(".steps")).to_contain_text("the reader is confident")
    day = page.locator(".evidence li", has_text="My job is baker.")
    expect(day).to_be_in_viewport()
    day.get_by_role("button").click()
    expect(page.locator(".head")).to_have_text("messaged1")


def test_forgetting_a_theme_lists_all_that_goes_even_if_more_comes(page, width, enter, ana):
    (theme,) = ana.themes()
    enter(f"item={theme.id}")
    press(page, "Forget…")
    going = page.locator("dialog section", has_text="semantics will go").locator("li")
    expect(going).to_contain_text(["baker", "Ghent"])
    expect(page.locator("dialog section", has_text="2 messages will lose words")).to_be_visible()
    expect(page.locator("dialog section", has_text="current again")).to_contain_text("Tartu")

    ana.add(said("My dog is Rex.", 10))
    press(page, "Forget for good")
    expect(page.locator("dialog .error")).to_contain_text("nothing was erased")
    expect(going).to_contain_text(["baker", "Ghent", "Rex"])
    assert len(ana.semantics()) == 3
    press(page, "Forget for good")
    expect(page.locator("#notice")).to_have_text(
        "Erased 1 theme and 3 semantics. 3 messages lost words."
    )
    assert texts(ana.semantics()) == ["Ana: My home is Tartu."]
    assert "item" not in page.url


def test_a_change_under_way_cannot_be_cancelled_or_reach_another_memory(
    page, width, enter, ana, vault
):
    ben = vault.memory("ben")
    ben.add([said("My home is Lyon.", 0), said("My job is pilot.", 1)])
    enter("actor=ben&item=semantic:2")
    page.locator("#space").select_option("ana")
    choose(page, "Semantics")
    page.locator("#listing .item", has_text="baker").click()
    press(page, "Forget…")
    expect(page.locator("dialog")).to_contain_text("will go")
    held = []
    page.route("**/v1/forget", lambda route: held.append(route), times=1)
    with page.expect_request("**/v1/forget"):
        press(page, "Forget for good")
    expect(page.get_by_role("button", name="Cancel")).to_be_disabled()
    for _ in range(3):  # Chromium lets a page refuse only the first request to close
        page.keyboard.press("Escape")
    page.evaluate("history.go(-3)")
    expect(page.locator("#space")).to_have_value("ben")
    expect(page.locator("dialog")).to_contain_text("can't be cancelled")
    held[0].continue_()
    expect(page.locator("#notice")).to_contain_text("Erased 1 semantic")
    expect(page.locator("dialog")).to_be_hidden()
    assert (len(ana.semantics()), len(ben.semantics())) == (1, 2)
    expect(page.locator(".whole")).to_contain_text("pilot")


def test_restore_shows_what_will_be_current_and_asks(page, width, enter, ana):
    ana.add(said("My home is Porto.", 12))
    enter("item=semantic:1")
    for answer, home in (("Cancel", "Porto"), ("Restore, and archive the other", "Tartu")):
        press(page, "Restore…")
        expect(page.locator("dialog li")).to_contain_text(["Tartu", "Porto"])
        press(page, answer)
        expect(page.locator("dialog")).to_be_hidden()
        assert [each for each in texts(ana.semantics()) if "home" in each] == [
            f"Ana: My home is {home}."
        ]
    expect(page.locator("#story > .meta .past")).to_have_count(0)


def test_a_chosen_view_shows_though_an_item_is_open(page, width, enter, ana):
    enter()
    for view in ("Browse", "Search", "Ask", "Map", "Changes"):
        page.evaluate("location.hash = 'actor=ana&item=d1'")
        expect(page.locator(".whole")).to_be_visible()
        choose(page, view)
        expect(page.locator(f"#{view.lower()}")).to_be_visible()
        expect(page.locator(".whole")).to_be_visible(visible=width > 390)


def test_the_address_holds_the_place_and_no_token_or_query(page, width, enter, ana, vault, api):
    vault.memory("b&n", agent="cook").add(said("My dish is soup.", 0))
    enter()
    page.locator("#space").select_option("b&n · agent cook")
    submit(page, "Search", "dish")
    page.locator("#found .item").click()
    place = "actor=b%26n&agent=cook&view=search&item=%40agent:cook%2Fsemantic:1"
    expect(page).to_have_url(f"{api.base_url}/#{place}")
    page.reload()
    expect(page.locator(".whole")).to_have_text("Ana: My dish is soup.")
    page.go_back()
    expect(page.locator("#found .item")).to_be_visible()
    expect(page.locator("#query")).to_have_value("dish")
    page.go_back()
    page.go_back()
    expect(page.locator("#space")).to_have_value("ana")
    expect(page).to_have_url(f"{api.base_url}/#actor=ana")

    page.evaluate("location.hash = 'actor=nobody&item=semantic:1'")
    expect(page.get_by_text("There is no memory of nobody")).to_be_visible()
    expect(page.locator("#desk")).to_be_hidden()
    press(page, "Open another")
    expect(page.locator("#listing .item")).to_be_visible()


def test_the_map_lights_a_path_and_opens_by_keyboard(page, width, enter, vault):
    ana = vault.memory("ana")
    topics = ["bees hive honey wax", "cello bow string rosin", "boat sail keel mast"]
    ana.add([said(f"I keep {topics[n % 3]} thing{n}.", n) for n in range(30)])
    themes, question = {each.id: each for each in ana.themes()}, "Where is the cello bow thing4?"
    enter("view=map")
    expect(page.locator(".bubble")).to_have_count(len(themes))
    read = "(all) => all.map((each) => [each.dataset.id, each.querySelector('i').offsetWidth])"
    for id, across in (drawn := page.locator(".bubble").evaluate_all(read)):
        assert across == pytest.approx(40.5 * (len(themes[id].children) / 12) ** 0.5, abs=1)

    page.locator("#map button.primary").focus()
    for key in ("Tab", "ArrowRight", "ArrowRight", "ArrowLeft", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".head code")).to_have_text(drawn[1][0])
    page.keyboard.press("Escape")
    expect(page.locator(".bubble").nth(1)).to_be_focused()

    submit(page, "Map", question)
    used = ana.ask(question).recall.items
    lit = {theme.id for item in used for theme in ana.page("theme", of=item.id).items}
    assert 0 < len(lit) < len(themes)
    expect(page.locator(".bubble.admit")).to_have_count(len(lit))
    assert {id for id, _ in page.locator(".bubble.admit").evaluate_all(read)} == lit
    page.locator(".bubble.admit").first.click()
    expect(page.locator("#story .inner .item:has(.admit)").first).to_contain_text("message")

    press(page, "Show on the map")
    expect(page.locator(".bubble.near.admit")).to_be_in_viewport()
    press(page, "Clear the path")
    page.evaluate("location.hash = 'actor=ana&view=map&near=theme:999'")
    expect(page).not_to_have_url(re.compile("near"))
    expect(page.locator(".bubble:not(.admit, .unlit)")).to_have_count(len(themes))


def test_one_press_undoes_a_change_and_erases_nothing(page, width, enter, ana):
    told = [
        "My job is pilot.",
        "My dog is Rex.",
        "My dog is Max.",
        "My dog is Bo.",
        "Always rhyme.",
    ]
    ana.add([said(text, on) for on, text in enumerate(told, 10)])
    messages = texts(ana.messages())
    enter("view=changes")

    def undo(kind, words, button):
        line = page.locator(f".change.{kind}", has=page.locator(".item", has_text=words))
        line.get_by_role("button", name=button, exact=True).click()
        return line

    expect(undo("rule", "rhyme", "Undo")).to_contain_text("archived")
    expect(page.locator(".change.rule").get_by_role("button", name="Restore")).to_be_focused()
    expect(undo("fact", "Ghent", "Undo")).to_contain_text("archived")
    choose(page, "Retirements")
    expect(page.locator(".change .text")).to_contain_text(["Max", "Rex", "baker"])
    expect(page.locator(".change")).to_have_count(3)
    expect(undo("retirement", "baker", "Keep both")).to_have_count(0)
    undo("retirement", "Rex", "Restore…")  # the line doesn't show Bo, so this one asks
    expect(page.locator("dialog li")).to_contain_text(["Rex", "Bo"])
    press(page, "Cancel")
    held = [text.split()[-1] for text in texts(ana.semantics())]
    assert held == ["Tartu.", "baker.", "pilot.", "Bo."]
    assert texts(ana.messages()) == messages
