"""Our own parsers on odd text. XMEM_EXAMPLES sets how many examples each test draws."""

import json
import os
from contextlib import suppress
from datetime import date

import pytest
from conversations import assert_sound, everything
from curated import opened
from fixtures.make import make_vault
from hypothesis import given, settings
from hypothesis import strategies as st
from reliability.children import cap, finished, on_linux
from scripted_llm import ScriptedLLM, built

import xmem
from xmem import pasted, text
from xmem.curation.guards import Statement
from xmem.curation.relations import Pair, sift
from xmem.english import claims, dates, questions, wording
from xmem.hierarchy import mentions
from xmem.hierarchy.llm import replies
from xmem.inputs import MAX_QUERY_CHARS
from xmem.models.classifier import Utterance, built_in_classifier
from xmem.models.llm import Completion, without_thinking
from xmem.retrieval import prompt

EXAMPLES = int(os.environ.get("XMEM_EXAMPLES", 40))
fuzz = settings(max_examples=EXAMPLES)
PIECES = [
    *" \n\r\t\0.,!?:'’\"“”()[]-*İßſ²٣林\u0301\ue000\u2028",
    *(f"{word} " for word in "I i'm my me may last next week ago 999 0 31 so oh if not".split()),
    *("yesterday", "a few years ago", "9999-99-99", "February 0000", "keep bees", "What "),
    *("Episode 1-2: ", "Episode 0", "\n- ", "[1]", "[9-1]", "Ana: ", "<think>", "</think>", "1. "),
    *("```", "~~~", "\n> ", "[SEP]"),
]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=14).map("".join)
DAY = date(2024, 3, 9)
PARSERS = [
    text.passages,
    text.terms,
    lambda said: dates.resolve(said, DAY),
    lambda said: [period.days_from(DAY) for period in dates.meant_periods(said, DAY)],
    pasted.pasted,
    lambda said: pasted.without_recalled(f"{pasted.PREFERENCES_HEAD}\n- {said}"),
    wording.is_conclusion,
    lambda said: sift([Pair(Statement("A", said, DAY), Statement("A", f"{said} now", DAY), 1)]),
    claims.values,
    lambda said: replies.notes(Completion(f"Episode 1-2: x\n{said}\n- {said}", 1, 1)),
    lambda said: replies.labels(Completion(said, 1, 1)),
    lambda said: claims.invents(said, said, ["Ana"], [DAY]),
    without_thinking,
    lambda said: questions.asks(f"What {said}"),
    text.keywords,
    text.clauses,
    mentions.distinctive,
    prompt.trimmed,
]


@settings(max_examples=5 * EXAMPLES)
@given(texts)
def test_no_parser_crashes_and_passages_cover_the_text(said):
    for parse in PARSERS:
        parse(said)
    quoted = "".join(said[start:end] for start, end in text.passages(said))
    assert "".join(quoted.split()) == "".join(said.split())


@fuzz
@given(texts, texts)
def test_the_classifier_cuts_any_text_into_clauses_in_order(said, before):
    (clauses,) = built_in_classifier()([Utterance(said, question=before, earlier=before)])
    bounds = [0, *(at for each in clauses for at in (each.start, each.end)), len(said)]
    assert bounds == sorted(bounds)
    assert all(said[each.start : each.end].strip() for each in clauses)


@on_linux
@pytest.mark.parametrize(
    "unit", ["may ", " ", "a", "1,", " 'a'b", "oh, ", "i really ", "a-", "1 ", "~"]
)
def test_no_parser_is_quadratic_in_a_long_run(unit):
    """They take about a second together, and one that was quadratic took over a minute."""

    def child():
        cap(cpu_seconds=20, more_bytes=500 * 10**6)
        for parse in PARSERS:
            parse(f"I keep {unit * (MAX_QUERY_CHARS // len(unit))} x.")

    assert finished((child,)) == [0]


@fuzz
@given(st.lists(texts, min_size=1, max_size=4), texts)
def test_any_text_is_stored_read_and_forgotten(said, asked):
    memory = opened(judge=None).memory("ana")
    memory.add([{"content": each, "name": "AB"[at % 2]} for at, each in enumerate(said)])
    assert [message.text for message in memory.messages()] == said
    if asked.strip():
        memory.remember(asked)
        memory.ask(asked)
    memory.forget(memory.semantics()[:1])
    assert_sound(memory)


@fuzz
@given(texts, texts)
def test_any_reply_of_an_llm_leaves_a_sound_tree(notes, labels):
    llm = ScriptedLLM(f"Episode 1-2: bees {notes}\n- Ana keeps bees {notes} [1]", labels)
    assert_sound(built(llm, "Ana: I keep bees.", "Ben: I sold the van yesterday."))


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    make_vault(folder / "v.db")
    with opened(folder / "v.db") as vault:
        vault.memory("ana").export(folder / "export")
    return folder / "export"


ODD = [None, True, 0, -1, 1, 2, 2**63, 1e999, "", "\0", "\ud800", "0001-01-01", [], {}, [1, 1]]
ODD += [[[5, 2]], [1, 0, 0], {"uses": -9}, {"weight": -1}, {"summary": 1}, [{}], {"Theme": 2**70}]


@settings(max_examples=3 * EXAMPLES)
@given(st.randoms(use_true_random=True))
def test_an_altered_export_is_refused_or_gives_a_sound_memory(export, draw):
    records = [json.loads(line) for line in export.read_bytes().splitlines()]
    record = draw.choice(records)
    record[draw.choice(list(record))] = draw.choice(ODD)
    (path := export.with_name("altered")).write_text("\n".join(map(json.dumps, records)))
    memory = opened().memory("ana")
    try:
        memory.import_(path)
    except xmem.InputError:
        assert everything(memory) == []
    else:
        memory.add("My home is Oslo.")
        memory.review()
        memory.export(path, overwrite=True)
        assert_sound(memory)


def test_an_export_that_is_nested_too_deep_is_refused(tmp_path):
    (tmp_path / "export").write_text("[" * 100_000)
    with pytest.raises(xmem.InputError, match=r"line 1.*nested"):
        opened().memory("ana").import_(tmp_path / "export")


def uses(odd):
    said = {"content": "I keep bees."}
    for key in ("content", "name", "id", "session", "branch", "parent", "tool_call_id", "time"):
        yield lambda vault, key=key: vault.memory("ana").add(said | {key: odd})
    yield from (
        lambda vault: vault.memory("ana").add(said | {"metadata": {"note": odd}}),
        lambda vault: vault.memory("ana").add(said | {"metadata": {odd: 1}}),
        lambda vault: vault.memory("ana").add({"role": "assistant", "tool_calls": [{"id": odd}]}),
        lambda vault: vault.memory(odd).add(said),
        lambda vault: vault.memory("ana", agent=odd, session=odd, pools=[odd]).add(said),
        lambda vault: vault.memory("ana").remember(odd),
        lambda vault: vault.memory("ana").define_category(odd, odd),
        lambda vault: vault.memory("ana").ask(odd).recall.text.encode(),
        lambda vault: vault.memory("ana").forget(odd),
        lambda vault: vault.memory("ana").export(odd),
        lambda vault: vault.drop(odd),
        lambda vault: opened(odd),
    )


@pytest.mark.parametrize("odd", ["I keep \0 goats", "I keep \ud800 goats"])
def test_nul_and_half_a_surrogate_pair_are_kept_or_clearly_refused(tmp_path, odd):
    vault = opened()
    for use in uses(odd):
        with suppress(xmem.XmemError):
            use(vault)
    vault.memory("ana").export(tmp_path / "export")
    assert_sound(vault.memory("ana"))
    kept = "\0" in odd
    assert (odd in vault.memory("ana").categories()) == kept
    assert any(message.text == odd for message in vault.memory("ana").messages()) == kept
