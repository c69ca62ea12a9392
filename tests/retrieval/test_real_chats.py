"""Chats as people type them, and what a query says of speakers and time."""

from datetime import date, timedelta

import pytest
from conversations import START, demo_messages, turns
from fakes import HashEmbedder

import xmem
from xmem.data.own import demo
from xmem.data.rough import roughened
from xmem.english.dates import Period, meant_periods
from xmem.retrieval.speakers import named_speakers
from xmem.text import words


@pytest.fixture(scope="module")
def busy(embedder, reader):
    memory = xmem.open(":memory:", embedder=embedder, reader=reader).memory("ana")
    memory.add(demo_messages())
    return memory


def test_a_late_reply_in_scraps_is_found_and_given_whole(busy):
    said = ["zed: where did u end up getting the tattoo done", "moth: omg so", "moth: this place"]
    burst = turns(*said, "moth: inkwell studio", minutes=0)
    late = [each | {"time": START + timedelta(hours=3)} for each in burst[1:]]
    busy.add([each | {"id": f"t{each['id']}"} for each in [burst[0], *late]], "tattoo")
    assert "tm3" in [item.id for item in busy.search("Where was the tattoo done?", k=4)]
    recalled = busy.recall("Where was the tattoo done?").text
    assert "moth: omg so; this place; inkwell studio" in recalled


def test_a_word_finds_its_own_message_first(busy):
    said = ["Ana: The code is QUILLFERN.", "Ben: I finally moved my old piano up to the attic."]
    busy.add([each | {"id": f"q{each['id']}"} for each in turns(*said)], "code")
    assert busy.search("quillfern")[0].id == "qm0"


@pytest.mark.parametrize(
    "naming",
    [
        ["zed: i'm Kate."],
        ["moth: hey kate", "zed: hi", "moth: thanks, Kate!"],
        ["moth: KATE", "zed: what", "moth: kate you have to see this"],
    ],
)
def test_a_speaker_is_found_by_what_the_chat_calls_them(memory, naming):
    memory.add(turns(*naming), "first")
    for name in ("zed", "moth"):
        memory.add({"name": name, "content": "I work as a glazier."}, name)
    assert memory.search("Where does Kate work?")[0].speaker == "zed"


def test_a_name_is_found_in_a_handle_but_not_in_talk_of_a_third_person(fake_memory):
    said = ["zed: Owen lost a tooth", "zed: i took owen to the pool", "kaan26: respect to owen"]
    fake_memory.add(turns(*said))
    with fake_memory._spaces.own.reading() as tree:
        assert named_speakers(tree, "Did Kaan meet Owen?") == {"kaan": "kaan26"}


def test_the_word_user_is_no_name():
    embedder = HashEmbedder()
    memory = xmem.open(":memory:", embedder=embedder).memory("ana")
    memory.add("I wrote the login page.")
    memory.search("What is left of user registration?")
    assert embedder.seen[-1] == "What is left of user registration?"


def test_a_speakers_name_does_not_drown_out_the_topic(memory):
    chat = ["Ben: Ingrid! How are you, Ingrid?", "Ingrid: Good!", "Ben: Tell me more, Ingrid."]
    chat += ["Ingrid: I've been well.", "Ingrid: I throw pots on Sundays, and I crochet."]
    memory.add(turns(*chat, minutes=2000))
    assert memory.search("What are Ingrid's hobbies?")[0].id == "m4"


def test_what_the_assistant_said_is_found_in_a_long_reply(memory):
    filler = "Keep your tools clean and store them in a dry place after each use. " * 30
    reply = f"{filler}For the varnish, thin it with 15% white spirit. {filler}"
    asked = "I bought varnish for my canoe, how do I apply it?"
    memory.add([asked, {"role": "assistant", "content": reply}])
    assert [item.text for item in memory.semantics()] == ["User: I bought varnish for my canoe"]
    assert "15%" in memory.ask("How much did you tell me to thin the varnish by?", 300).text


@pytest.mark.parametrize(
    ("query", "day"),
    [("two weeks ago", 1), ("last Friday", 8), ("last Tuesday", 12), ("3 days ago", 12)],
)
def test_a_query_counts_back_from_when_it_is_asked(query, day):
    assert meant_periods(f"What did I buy {query}?", date(2024, 3, 15)) == [Period(2024, 3, day)]


def test_a_roughened_copy_keeps_its_labels_and_hides_the_names():
    source = demo()
    rough = roughened(source=source, seed=0)
    (conversation,) = source.questions
    before, after = source.messages(conversation), rough.messages(conversation)
    assert after == roughened(source=source, seed=0).messages(conversation)
    assert len(after) > 1.5 * len(before)
    assert not {each["name"] for each in before} & {each["name"] for each in after}
    assert all(each["content"] == each["content"].lower() for each in after)
    assert sum(len(words(each["content"])) for each in after) < 9 * len(after)
    for old, new in zip(source.questions[conversation], rough.questions[conversation], strict=True):
        assert [each.rpartition("/")[0] for each in new.evidence] == list(old.evidence)
