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
    def go():
        page.goto(f"{api.base_url}/#token={api.headers['Authorization'].split()[1]}")

    return go


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def submit(page, view, text):
    page.get_by_role("radio", name=view, exact=True).check()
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
    assert page.url == f"{api.base_url}/"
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
    expect(page.locator("dialog")).to_be_visible()
    page.keyboard.press("Enter")  # cancels
    expect(page.locator("dialog")).to_be_hidden()
    assert "Porto" in str(texts(ana.semantics()))
    press(page, "Forget…")
    press(page, "Forget for good")
    expect(page.locator("body")).not_to_contain_text("Porto")
    assert "Porto" not in str(texts(ana.messages()))


def test_the_chart_shows_each_probe_of_the_trace(page, enter, vault, scripted):
    ana = vault.memory("ana")
    ana.add([said(f"My cat{n} is named Tom{n} by the vet.", n) for n in range(14)])
    scripted.cues[""] = 2.0
    first = next(step for step in ana.ask("What is named?").recall.trace if step.action == "refuse")
    scripted.cues.clear()
    scripted.cues.update({ana.get(first.ids[0]).text: 1.5, "": 2.0})
    trace = [step for step in ana.ask("What is named?").recall.trace if step.action != "select"]
    probes = [step for step in trace if step.tokens and step.action != "check"]
    assert [step.action for step in probes][:3] == ["start", "admit", "refuse"]

    enter()
    submit(page, "Ask", "What is named?")
    expect(page.locator(".probe .dot")).to_have_text([f"{step.after:.2f}" for step in probes])
    expect(page.locator(".steps > li")).to_contain_text([step.reason for step in trace])
    expect(page.locator(".steps > li").last).to_contain_text("Checked")
    expect(page.locator(".steps .admit .text")).to_have_text(texts(map(ana.get, probes[1].ids)))
    episodes = [step for step in trace if (step.action, step.level) == ("refuse", "episode")]
    assert episodes
    expect(page.get_by_text("not this summary")).to_have_count(len(episodes))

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
