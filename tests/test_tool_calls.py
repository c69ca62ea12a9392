import json

import pytest
from curated import opened
from databases import stored
from fakes import HashEmbedder, ScriptedReader
from qdrant_client import QdrantClient
from reliability.test_formats import restore

import xmem
from xmem import calls

FLIGHT = '{"to": "Lisbon", "date": "2024-05-03"}'
QUOTED = "book_flight(to: Lisbon, date: 2024-05-03)"
OTHERS = [{"content": f"I keep {each}."} for each in ("bees", "goats", "hens", "geese")]


def calling(arguments, id="call", **fields):
    function = {"name": "book_flight", "arguments": arguments}
    return {
        "id": id,
        "role": "assistant",
        "tool_calls": [{"id": id, "function": function}],
    } | fields


def vault_at(location, **options):
    return xmem.open(location, **{"embedder": HashEmbedder(), "reader": ScriptedReader()} | options)


def recalled(memory, query="Lisbon"):
    return memory.recall(query, gate=False).text


@pytest.fixture
def path(tmp_path):
    return tmp_path / "v.db"


@pytest.fixture
def ana(path):
    with vault_at(path) as vault:
        yield vault.memory("ana")
    assert xmem.check(path) == []


@pytest.mark.parametrize("content", [None, "One moment."])
def test_a_call_is_found_and_stays_as_given(ana, content):
    ana.add([*OTHERS, given := calling(FLIGHT, content=content)])
    found = ana.search("Lisbon", level="message")[0]
    assert (found.text, found.chat["tool_calls"]) == (content or "", given["tool_calls"])
    assert QUOTED in recalled(ana)
    assert "Lisbon" not in repr(ana.semantics())


@pytest.mark.parametrize(
    ("arguments", "quoted"),
    [
        (r'{"to":"S\u00e3o \"Paulo\"","fare":12.50}', 'to: São "Paulo", fare: 12.50'),
        ({"legs": [{"to": "Oslo"}, None], "paid": True}, "legs: [{to: Oslo}, null], paid: true"),
        (json.dumps({"body": json.dumps({"to": "Malmö"})}), "body: {to: Malmö}"),
        ('{"to": "Lis', '{"to": "Lis'),
        (r'{"to": "Oslo \ud83d"}', "to: Oslo ?"),
        ("[" * 30 + '"Oslo"' + "]" * 30, "[" * 30 + '"Oslo"' + "]" * 30),
        (None, ""),
    ],
)
def test_arguments_are_quoted_readably(ana, arguments, quoted):
    ana.add(calling(arguments))
    assert recalled(ana, "book flight").endswith(f"Assistant: book_flight({quoted})")


def test_long_arguments_are_written_out_once_and_quoted_in_part(ana, monkeypatch):
    lines = [f"Row {number} is free." for number in range(3000)]
    lines[1500] = "The stop is Lisbon."
    parses, real = [], calls.parsed
    monkeypatch.setattr(calls, "parsed", lambda text: parses.append(1) or real(text))
    ana.add(calling(json.dumps({"notes": "\n".join(lines)})))
    assert "The stop is Lisbon." in ana.recall("Lisbon", budget=300, gate=False).text
    assert len(parses) == 2  # the arguments, and the text in them


@pytest.mark.parametrize("target", ["told", "call"])
def test_forgotten_words_leave_the_indexes(path, target):
    client, code = QdrantClient(":memory:"), "7741-KESTREL"

    def vectors():
        (collection,) = client.get_collections().collections
        points, _ = client.scroll(collection.name, limit=99, with_vectors=True)
        return {tuple(point.vector) for point in points}

    with vault_at(path, index=client) as vault:
        ana = vault.memory("ana")
        ana.add(OTHERS)
        ana.add([{"id": "told", "content": f"My code is {code}."}] * (target == "told"))
        ana.search("bees")
        before = vectors()
        ana.add(calling(json.dumps({"code": code, "to": "Lisbon"})))
        (of_call,) = vectors() - before
        assert ana.forget(target).remaining == []
        assert of_call not in vectors()
        assert "KESTREL" not in recalled(ana, code)
        assert ("book_flight(code: […], to: Lisbon)" in recalled(ana)) == (target == "told")
        with ana._spaces.own.reading() as tree:
            assert tree.log.keywords.count("kestrel") == 0
    assert b"kestrel" not in stored(path).lower()
    assert xmem.check(path) == []


def test_a_name_leaves_every_call_however_many_there_are(ana):
    booked = [calling('{"with": "Okafor"}', f"c{number}") for number in range(120)]
    ana.add([{"id": "told", "content": "My dentist is Okafor in Tartu."}, *booked])
    ana.forget("told")
    assert "Okafor" not in repr(ana.messages())


def test_calls_are_searchable_after_an_import_and_a_new_embedder(ana, tmp_path):
    ana.add([*OTHERS, calling(FLIGHT)])
    ana.export(export := tmp_path / "ana.jsonl")
    assert QUOTED not in export.read_text()
    with vault_at(copy := tmp_path / "copy.db") as vault:
        vault.memory("ana").import_(export)
    xmem.reembed(copy, other := HashEmbedder("other", 32))
    assert f"Assistant: {QUOTED}" in other.seen
    with vault_at(copy, embedder=other) as vault:
        assert QUOTED in recalled(vault.memory("ana"))


def test_a_prompt_recalls_a_call_only_if_it_is_not_among_the_turns(ana):
    result = {"role": "tool", "tool_call_id": "call", "content": "Done."}
    asked = {"content": "When is my flight to Lisbon?"}
    ana.add([calling(FLIGHT), result, asked], session="monday")
    assert QUOTED not in ana.prompt(session="monday").recall.text
    ana.add(asked, session="friday")
    assert QUOTED in ana.prompt(session="friday").recall.text


def test_the_calls_of_format_1_are_searchable_after_a_rebuild(path):
    restore(path)
    with opened(path) as vault:
        ana = vault.memory("ana")
        name = ana.get("call").tool_calls[0]["function"]["name"]
        assert f"{name}(" not in recalled(ana, name)
        ana.rebuild()
        assert f"{name}(" in recalled(ana, name)
    assert xmem.check(path) == []
