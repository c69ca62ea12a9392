"""Erasure takes what was named, all of it, and nothing else. XMEM_EXAMPLES draws more chats."""

import json
import os
import random
import string
from datetime import timedelta

import pytest
from conversations import START, WORDS, assert_sound, everything, turns
from curated import day, on_disk, opened, texts
from fakes import HashEmbedder

import xmem
from xmem import Mention
from xmem.models.classifier import built_in_classifier


@pytest.fixture
def vault(tmp_path):
    with opened(tmp_path / "v.db", classifier=built_in_classifier()) as made:
        yield made


@pytest.fixture
def ana(vault):
    return vault.memory("ana")


def user(text, **fields):
    return {"name": "Ana", "content": text, **fields}


def assistant(text, **fields):
    return {"role": "assistant", "content": text, **fields}


def call(id, arguments, result):
    function = {"name": "card", "arguments": json.dumps(arguments)}
    return [
        assistant("", tool_calls=[{"id": id, "type": "function", "function": function}]),
        {"role": "tool", "tool_call_id": id, "content": result},
    ]


def add(memory, *messages):
    timed = (
        {"id": f"m{at}", "time": START + timedelta(minutes=at)} | each
        for at, each in enumerate(messages)
    )
    memory.add(chat := list(timed))
    return chat


def fact(memory, words):
    return next(each for each in memory.semantics() if words in each.text)


@pytest.mark.parametrize(
    ("told", "asked", "reply"),
    [
        ("I have diabetes", ", do you have any allergies?", "Walnuts."),
        ("I have diabetes", " but do you have any allergies?", "Walnuts."),
        ("Tengo diabetes", ", ¿tienes alergias?", "Solo a las nueces."),
    ],
)
def test_a_reply_takes_its_question_but_not_the_fact_that_was_told_with_it(ana, told, asked, reply):
    ana.add(turns(f"Bob: {told}{asked}", f"Ana: {reply}"))
    diabetes, walnuts = ana.semantics()
    assert ana.forget(walnuts).erased == [walnuts.id]
    assert ana.semantics() == [diabetes]
    assert [text.replace(",", "") for text in texts(ana.messages())] == [f"{told}[…]", "[…]"]
    ana.rebuild()
    assert ana.semantics() == [diabetes]


@pytest.mark.parametrize(
    ("asked", "left"),
    [
        ("I have diabetes but do you have any allergies?", "I have diabetes but […]"),
        ("Tengo diabetes, ¿tienes alergias?", "Tengo diabetes, […]"),
        ("i have diabetes btw do u have any allergies?", None),
    ],
)
def test_what_was_told_with_a_question_stays_though_it_made_no_fact(fake_memory, asked, left):
    ana = fake_memory  # whose classifier takes the whole sentence for a question
    ana.add(turns(f"Bob: {asked}", "Ana: Walnuts."))
    assert ana.forget(ana.semantics()).remaining == [Mention("m0", "text")]
    assert texts(ana.messages()) == [left or asked, "[…]"]


def test_a_reply_keeps_its_question_when_the_fact_told_with_it_goes(ana, tmp_path):
    ana.add(turns("Bob: I have diabetes, do you have any allergies?", "Ana: Walnuts."))
    diabetes, walnuts = ana.semantics()
    ana.forget(diabetes)
    expected = [(walnuts.id, "Bob: do you have any allergies? Ana: Walnuts.")]
    assert [(each.id, each.text) for each in ana.semantics()] == expected
    assert b"diabetes" not in on_disk(tmp_path)
    ana.rebuild()
    assert [(each.id, each.text) for each in ana.semantics()] == expected


@pytest.mark.parametrize("words", ["Edda", "diesel", "blue Skoda"])
def test_a_theme_takes_its_own_facts_and_a_dry_run_shows_them(memory, words):
    chat = """I play the cello.|I practise the cello every evening.|My cello teacher is Edda.
    |My car is a Skoda.|My car needs new tyres.|My car runs on diesel.|My car is blue.
    |My cello is old.""".split("|")
    asked = "Bob: My cello was stolen, what car do you drive?", "Ana: A blue Skoda."
    memory.add(turns(*(f"Ana: {each.strip()}" for each in chat), *asked))
    before = everything(memory)
    (theme,) = (each for each in memory.themes() if fact(memory, words).id in each.children)
    plan = memory.forget(theme, dry_run=True)
    assert [item.id for item in plan] == [*sorted(theme.children, key=len), theme.id]
    assert everything(memory) == before
    done = memory.forget(theme)
    assert (done, f"{done}", done.erased) == (1, "1", [item.id for item in plan])
    assert (done.blanked, done.remaining) == (plan.blanked, plan.remaining)
    others = [item.id for item in before if item.level == "semantic" and item not in plan]
    assert [item.id for item in memory.semantics()] == others
    assert_sound(memory)


@pytest.mark.parametrize("level", ["semantic", "message"])
@pytest.mark.parametrize(
    ("statement", "echo", "left"),
    [
        ("My door code is 7741-KESTREL.", "Got it, your door code is 7741-KESTREL.", "Got it, […]"),
        ("My safe word is marmoset.", "I've saved your safe word as marmoset for later.", "[…]"),
        ("I have lupus.", "Thanks. I'm sorry about your lupus diagnosis.", "Thanks. […]"),
        ("I am gay.", "Noted: you are gay, and you swim.", "Noted: […], and you swim."),
        ("My card is 4000 1234 5678.", "Charged 400012345678 for tea.", "Charged […] for tea."),
        ("Mein Kennwort ist 88-ZAUNKÖNIG.", "Gut, 88-zaunkönig gilt.", "Gut, […] gilt."),
        ("我的门锁密码是774199。", "好的，你的门锁密码是774199。", "好的，[…]"),
        ("My word is blue horse table window.", "Saved: blue horse table window.", "Saved: […]"),
        ("My phone is (415) 555-0132.", "Texting +14155550132 at noon.", "Texting +[…] at noon."),
    ],
)
def test_an_echo_goes_with_its_statement(ana, level, statement, echo, left):
    add(ana, user(statement), assistant(echo), user("I keep bees."))
    done = ana.forget(getattr(ana, f"{level}s")()[0])
    assert (ana.get("m1").text, done.remaining) == (left, [])
    assert "m1" in done.blanked
    assert fact(ana, "bees")
    assert_sound(ana)


def test_what_only_shares_words_stays_and_is_pointed_out(ana):
    add(
        ana,
        user("My sister plays the cello."),
        user("I play the cello in Ghent.", metadata={"city": "Ghent"}),
        assistant("The cello has four strings. Your sister plays the cello."),
        user("Which towns lie near Brussels?", metadata={"city": "Ghent"}),
        assistant("Leuven, Ghent, Mechelen."),
        user("My door is red."),
    )
    before = ana.messages()
    done = ana.forget(fact(ana, "in Ghent"))
    assert [a.id for a, b in zip(before, ana.messages(), strict=True) if a != b] == ["m1"]
    places = [("m0", "text"), ("m2", "text"), ("m3", "metadata"), ("m4", "text")]
    assert done.remaining == [Mention(*each) for each in places]
    assert "Ghent" not in repr(done)


def test_a_word_that_fills_the_memory_is_pointed_out_everywhere(ana):
    asked = [user(f"Is warfarin safe with food {number}?") for number in range(150)]
    add(ana, user("I take warfarin."), assistant("You take warfarin."), *asked)
    done = ana.forget(ana.semantics()[0])
    assert (done.blanked, len(done.remaining)) == (["m0", "m1"], 150)


def test_a_code_leaves_every_call_however_many_there_are(ana):
    calls = (each for n in range(120) for each in call(f"c{n}", {"k": "QUILLFERN"}, "QUILLFERN ok"))
    add(ana, user("My key is QUILLFERN."), *calls)
    assert ana.forget("m0").remaining == []


def test_arguments_and_results_lose_the_words_and_stay_a_tool_call(ana, tmp_path):
    arguments = {"card": "4000-1234-OSPREY", "tail": 1234, "sum": 12}
    result = json.dumps({"note": "charged\n4000-1234-OSPREY", "receipt": "R-9"})
    chat = add(ana, user("My card number is 4000-1234-OSPREY."), *call("c1", arguments, result))
    assert ana.forget(ana.semantics()).remaining == []
    _, asked, answered = (item.chat for item in ana.working())
    function = asked["tool_calls"][0]["function"]
    assert json.loads(function["arguments"]) == {"card": "[…]", "tail": "[…]", "sum": 12}
    assert function["name"] == "card"
    assert json.loads(answered["content"]) == {"note": "charged\n[…]", "receipt": "R-9"}
    ana.add(chat)
    assert b"osprey" not in on_disk(tmp_path)


@pytest.mark.parametrize(
    ("statement", "arguments"),
    [
        ("My email is ana@mail.example.", {"to": "bob@mail.example", "url": "https://example.com"}),
        ("Mein Passwort ist Sonnenblume77.", {"text": "Wie ist das Wetter, mein Freund?"}),
        ("I use Python with pandas.", {"code": "import pandas as pd"}),
        ("My surgery is on 2026-03-01.", {"rate": "EUR 1.1 on 2026-03-01"}),
    ],
)
def test_later_calls_that_only_share_words_are_left_alone(ana, statement, arguments):
    later = call("c1", arguments, json.dumps(arguments))
    add(ana, user(statement), user("Do it.", metadata={"day": "2026-03-01"}), *later)
    assert ana.forget(ana.semantics()[0]).blanked == ["m0"]


def test_a_common_word_leaves_the_call_that_it_led_to(ana):
    told = user("I have cancer and I see my oncologist on Mondays.")
    add(ana, told, *call("c1", {"q": "cancer support groups"}, "ok"))
    ana.forget(ana.semantics())
    assert "cancer" not in repr(ana.messages())


def test_a_code_in_a_forgotten_messages_metadata_leaves_its_replies(ana, tmp_path):
    labels = {"thread": "7f3a-11e9"}
    asked = user("File my form.", metadata={"ssn": "078-05-1120", **labels})
    add(ana, asked, *call("c1", {"ssn": "078-05-1120"}, "ok"), user("Hi.", metadata=labels))
    assert (ana.forget("m0").remaining, ana.get("m3").metadata) == ([], labels)
    assert b"078-05" not in on_disk(tmp_path)


def test_odd_json_keeps_its_text_around_what_is_erased(ana):
    odd = '{"code":  "7741-KESTREL \\ud83d", "size": 1e999}'
    deep = "[" * 600 + '"7741-KESTREL"' + "]" * 600
    calls = [{"id": "c1", "function": {"name": "open", "arguments": odd}}]
    add(
        ana, user("My code is 7741-KESTREL."), assistant("", tool_calls=calls, metadata={"d": deep})
    )
    assert ana.forget("m0").remaining == []
    left = ana.get("m1").tool_calls[0]["function"]["arguments"]
    assert (left[:13], left[-16:]) == ('{"code":  "[…', ', "size": 1e999}')
    assert "KESTREL" not in repr(ana.messages())


def test_a_correction_leaves_its_own_words_and_what_tools_did(ana):
    booked = call("c1", {"who": "Dr Okafor", "city": "Tartu"}, "Booked with Dr Okafor in Tartu")
    add(
        ana,
        user("My dentist is Dr Okafor in Tartu."),
        *booked,
        assistant("Your dentist, Dr Okafor."),
    )
    before = ana.messages()[1:]
    ana.correct("semantic:1", "My dentist is Dr Okafor in Ghent.")
    assert ana.messages()[1:4] == before


def test_a_chat_without_ids_that_is_added_again_brings_no_arguments_back(ana, tmp_path):
    chat = [
        user("My word is QUILLFERN."),
        *call("c1", {"word": "QUILLFERN"}, "ok"),
        user("I sail."),
    ]
    ana.add_conversations([chat])
    ana.forget(ana.semantics()[0])
    assert ana.add_conversations([chat]).new == 0
    assert b"quillfern" not in on_disk(tmp_path)


def test_a_persons_other_words_stay_and_the_caller_is_told_in_every_scope(vault):
    coach = vault.memory("ana", agent="coach", pools=["team"])
    add(vault.memory("ana"), user("My door code is 7741-KESTREL."), user("Is 7741-KESTREL weak?"))
    add(coach, user("I wrote kestrel on my hand."))
    add(vault.pool("team"), user("Hi.", metadata={"7741-KESTREL": True}))
    vault.memory("ana").define_category("Doors", "such as 7741-KESTREL")
    assert coach.forget(coach.semantics()[0]).remaining == [
        Mention("m1", "text"),
        Mention("category:Doors", "description"),
        Mention("@agent:coach/m0", "text"),
        Mention("@pool:team/m0", "metadata"),
    ]


def test_metadata_loses_the_forgotten_words_only(ana):
    text = "My door code is 9902-HERON. I keep bees."
    pieces = ["My door", " code is ", {"bold": "9902-HERON"}]
    add(ana, user(text, metadata={"raw": text, "pieces": pieces, "via": "phone", "n": 3}))
    ana.forget(ana.semantics()[0])
    assert ana.get("m0").metadata == {
        "raw": "[…] I keep bees.",
        "pieces": ["[…]", " […]", {"bold": "[…]"}],
        "via": "phone",
        "n": 3,
    }


def test_a_message_takes_its_corrections_also_after_an_export(ana, vault, tmp_path):
    add(ana, user("My door code is 7741 for the shed."), user("I keep bees."))
    for place in ("garage", "barn"):
        ana.correct("semantic:1", f"My door code is 7741 for the {place}.")
    ana.export(tmp_path / "export")
    (copy := vault.memory("copy")).import_(tmp_path / "export")
    for memory in (ana, copy):
        assert "semantic:1" in memory.forget("m0").erased
        assert texts(memory.semantics()) == ["Ana: I keep bees."]
    assert b"barn" not in on_disk(tmp_path)


def test_a_correction_takes_the_echo_of_the_old_words(ana):
    add(ana, user("My vet is in Harlow."), assistant("Noted, your vet is in Harlow."))
    ana.correct("semantic:1", "My vet is in Epping.")
    assert texts(ana.semantics()) == ["Ana: My vet is in Epping."]
    assert ana.get("m1").text == "Noted, […]"


def test_a_summary_cannot_be_corrected_and_so_follows_its_details(ana, tmp_path):
    ana.add(["The launch code is 8830-GANNET.", "The launch venue is Hall B."], session="launch")
    code, venue = ana.semantics()
    ana.add_policy("close", session="launch")
    ana.review(apply=True)
    (summary,) = ana.semantics()
    with pytest.raises(xmem.InputError, match=venue.id):
        ana.correct(summary, summary.text.replace("Hall B", "Hall C"))
    ana.correct(venue, "The launch venue is Hall C.")
    ana.forget(code)
    assert "Hall C" in ana.get(summary).text
    assert b"gannet" not in on_disk(tmp_path)


def planted(draw, noun, secret):
    """A statement, and then each place that may repeat it. Only the question is not erased."""
    statement = f"My {noun} is {secret}."
    places = [
        [assistant(draw.choice([f"Got it, your {noun} is {secret}.", f"I'll remember {secret}."]))],
        call(f"c-{noun}", {"value": [secret]}, json.dumps({"log": f"saved\n{secret}"})),
        [assistant("Done.", metadata={"prompt": statement})],
    ]
    repeats = [message for each in draw.sample(places, draw.randint(0, 3)) for message in each]
    return [user(statement, id=noun, metadata={"raw": [statement]}), *repeats]


@pytest.mark.parametrize("seed", range(int(os.environ.get("XMEM_EXAMPLES", 25))))
def test_planted_secrets_go_or_are_told_of_and_nothing_else_changes(ana, tmp_path, seed):
    draw, secrets, forms, blocks = random.Random(seed), {}, {}, []
    for noun in draw.sample(["password", "code", "alias", "key", "token"], 3):
        word = "zq" + "".join(draw.choices(string.ascii_lowercase, k=7))
        form = draw.choice([word, word.upper(), f"{draw.randint(1000, 9999)}-{word}", f"{word}7!x"])
        secrets[noun], forms[noun] = word, form
        blocks.append(planted(draw, noun, form))
    for number, word in enumerate(draw.sample(WORDS, 8)):
        reply = [assistant(f"You keep a {word} by the door.")] * draw.randint(0, 1)
        blocks.append([user(f"I keep a {word} by the door.", metadata={"n": number}), *reply])
    draw.shuffle(blocks)
    asked = [user(f"Is {form} easy to guess?") for form in forms.values() if draw.random() < 0.3]
    add(ana, *(each | {"session": "s"} for block in [*blocks, asked] for each in block))
    if draw.random() < 0.5:
        ana.add_policy("close", session="s")
        ana.review(apply=True, now=day(9))

    def others():
        facts = (f for f in ana.semantics(history=True) if "zq" not in f.text.lower())
        return [(f.id, f.text, f.status, f.sources) for f in facts if f.kind != "summary"]

    for noun, word in secrets.items():
        (target,) = ana.page("semantic", of=noun, history=True).items
        if draw.random() < 0.3:
            ana.correct(target, f"My {noun} is {forms[noun]} at work.")
            target = noun
        before = others()
        plan = ana.forget(target := draw.choice([target, noun]), dry_run=True)
        done = ana.forget(target)
        assert (others(), len(done.erased)) == (before, len(plan))
        told = [
            mention.id for mention in done.remaining if word in repr(ana.get(mention.id)).lower()
        ]
        assert all(ana.get(id).text.endswith("easy to guess?") for id in told)
        ana.forget(told)
        ana.export(tmp_path / "export.db", overwrite=True)
        assert word.encode() not in on_disk(tmp_path)
        assert_sound(ana)


def test_without_echoes_no_other_message_changes(ana):
    told = "My door code is 7741-KESTREL."
    add(ana, user(told), assistant(f"Got it. {told}"), user("Fine.", metadata={"note": told}))
    others = ana.messages()[1:]
    assert ana.forget("m0", dry_run=True).blanked == ["m1", "m2"]
    done = ana.forget("m0", echoes=False)
    assert (done.erased[0], done.blanked, done.remaining) == ("m0", [], [])
    assert ana.messages() == others
    assert all("m0" not in each.sources for each in ana.semantics())


def test_only_the_passages_that_lost_words_are_embedded_again(tmp_path, ana):
    told = "My door code is 7741-KESTREL."
    advice = " ".join(f"Oil hinge number {n} before the winter comes." for n in range(60))
    add(ana, user(told), assistant(f"{advice} Then try 7741-KESTREL on the lock."), user("Thanks."))
    seen = (embedder := HashEmbedder()).seen
    with opened(tmp_path / "v.db", embedder=embedder) as again:
        assert again.memory("ana").forget("m0").blanked == ["m1"]
    embedded = " ".join(seen)
    assert [part in embedded for part in ("lock", "KESTREL", "number 20")] == [True, False, False]
    assert_sound(ana)


@pytest.mark.parametrize("said", [assistant, user])
def test_capitals_in_code_are_no_secret_but_a_key_there_is(ana, said):
    page = "```html\n<!DOCTYPE html>\n<a data-key='{}'>\n```"
    add(
        ana, said(page.format("tk_90417733")), user("Again?"), assistant(page.format("tk_90417733"))
    )
    ana.forget("m0")
    assert ana.get("m2").text == page.format("[…]")


def test_a_later_heading_keeps_the_words_that_the_chat_had_before(ana):
    add(
        ana,
        user("What is a sourdough starter?"),
        assistant("A sourdough starter is a culture of wild yeast."),
        user("I feed my sourdough starter with rye flour from Tallgrove Mill every Sunday."),
        assistant("Good."),
        user("Give me a shopping list."),
        assistant("Sourdough starter\nTallgrove Mill\nSalt"),
    )
    ana.forget("m2")
    assert ana.get("m5").text.split() == ["Sourdough", "starter", "[…]", "Salt"]
