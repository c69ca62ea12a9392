import math
import os
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import ctranslate2
import numpy as np
import pytest
import torch
from ctranslate2.converters import TransformersConverter
from fakes import ScriptedReader
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import softmax
from scipy.stats import entropy
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from xmem import InputError, ModelError
from xmem.models.named import LocalReader
from xmem.models.reader import Seq2SeqReader, sample, token_entropies, token_scores

SMALL = "google/flan-t5-small"
QUESTION = "\n\nQuestion: What did Ana sell?\nShort answer:"


def test_worked_entropies():
    logits = np.log([[1, 1, 1, 1], [4, 2, 1, 1]])
    assert token_entropies(logits) == pytest.approx([math.log(4), 1.75 * math.log(2)])


@pytest.mark.parametrize("mask", [-np.inf, np.finfo(np.float32).min])
def test_masked_tokens_add_nothing(mask):
    assert token_entropies(np.array([[3, 3, mask]], np.float32)) == pytest.approx([math.log(2)])


@given(arrays(float, (3, 20), elements=st.floats(-500, 500)))
def test_the_entropy_agrees_with_scipy(logits):
    assert token_entropies(logits) == pytest.approx(entropy(softmax(logits, 1), axis=1), abs=1e-9)


def test_entropies_are_those_of_the_logits_in_transformers():
    prompt = f"Ana sold a cello and kept the bow.{QUESTION}"
    reply = Seq2SeqReader(SMALL, precision="float32").generate(prompt)

    tokenizer = AutoTokenizer.from_pretrained(SMALL)
    given = tokenizer(prompt, return_tensors="pt")
    made = AutoModelForSeq2SeqLM.from_pretrained(SMALL).generate(
        **given, max_new_tokens=32, output_logits=True, return_dict_in_generate=True
    )
    steps = torch.distributions.Categorical(logits=torch.cat(made.logits))
    assert reply.text == tokenizer.decode(made.sequences[0], skip_special_tokens=True)
    assert reply.entropies == pytest.approx(steps.entropy().tolist(), abs=0.02)
    assert reply.logprobs == pytest.approx(steps.log_prob(made.sequences[0, 1:]).tolist(), abs=0.02)
    assert reply.tokens == given.input_ids.shape[1] + len(made.logits)
    for listed, top in zip(reply.alternatives, steps.logits.topk(5).values, strict=True):
        assert [value for _, value in listed] == pytest.approx(top.tolist(), abs=0.05)
    assert "".join(listed[0][0] for listed in reply.alternatives) == f" {reply.text}</s>"


def test_alternatives_are_ranked_and_leave_out_masked_tokens():
    logits = np.array([[0, -np.inf, math.log(3)]])
    scores = token_scores(logits, [0], lambda ids: "".join("abc"[each] for each in ids))
    ((best, second),) = scores["alternatives"]
    assert (best, second[0]) == (("c", pytest.approx(math.log(0.75))), "a")
    assert scores["logprobs"] == (second[1],) == pytest.approx([math.log(0.25)])


def test_samples_follow_the_seed_also_from_several_threads():
    reader = LocalReader(SMALL)
    with ThreadPoolExecutor(3) as pool:
        drawn = pool.map(lambda seed: sample(reader, "Name a colour.", 4, seed=seed), [0, 1, 0])
    first, other, again = drawn
    assert first == again != other
    length = reader.generate("Name a colour.").prompt_tokens
    assert [reply.tokens - len(reply.logprobs) for reply in first] == [length] * 4
    assert [reply.cached_tokens for reply in first] == [0, length, length, length]


@pytest.mark.parametrize("temperature", [1.0, 0.01])
def test_samples_come_from_the_whole_distribution_in_no_order(temperature):
    reader = Seq2SeqReader(SMALL, max_answer_tokens=1)
    greedy = reader.generate("Name a colour.")
    drawn = reader.sample("Name a colour.", 200, temperature)
    logs = [reply.logprobs[0] for reply in drawn]
    assert drawn[0].entropies == pytest.approx(greedy.entropies, abs=0.01)
    if temperature == 1:
        assert -np.mean(logs) == pytest.approx(greedy.entropies[0], abs=0.6)
        assert logs != sorted(logs, reverse=True)
    else:
        assert {reply.text for reply in drawn} == {greedy.text}


def test_a_reader_that_cannot_sample_is_named():
    with pytest.raises(ModelError, match="plain can't sample"):
        sample(SimpleNamespace(name="plain"), "Hi", 2)


@pytest.mark.parametrize(
    "bad",
    [{"count": 0}, {"count": 1.5}, {"temperature": 0}, {"temperature": math.nan}, {"seed": -1}],
)
def test_bad_sampling_arguments_are_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        sample(ScriptedReader(), "Hi", **{"count": 2} | bad)


def test_the_scripted_readers_margin_and_samples_follow_its_entropy():
    prompt = "a b c cello\n\n?"
    sure, unsure = ScriptedReader({"cello": 0.01}), ScriptedReader({"cello": 3})
    assert {reply.text for reply in sample(sure, prompt, 8)} == {"cello"}
    assert len({reply.text for reply in sample(unsure, prompt, 8)}) > 1
    tops = (reader.generate(prompt).alternatives[0] for reader in (sure, unsure))
    wide, narrow = (best[1] - second[1] for best, second in tops)
    assert wide > narrow > 0


def test_an_easy_answer_has_low_entropy(memory):
    """A wrongly scaled conversion still answers right, but at 10.4 nats, which blinds the gate."""
    memory.add({"name": "Ana", "content": "I sold my cello."})
    answer = memory.ask("What did Ana sell?", decline=False)
    assert "cello" in answer.text
    assert answer.recall.trace[-1].after < 1.5


def test_an_upgrade_of_either_converting_library_converts_again(tmp_path, monkeypatch):
    def convert(_, folder, *__):
        made.append(folder)
        os.mkdir(folder)
        return folder

    made = []
    monkeypatch.setattr(TransformersConverter, "convert", convert)
    monkeypatch.setattr("huggingface_hub.cached_assets_path", lambda *_: tmp_path)
    reader = Seq2SeqReader(SMALL)
    folders = [reader._converted(), reader._converted()]
    monkeypatch.setattr(ctranslate2, "__version__", "99")
    folders.append(reader._converted())
    monkeypatch.setattr("xmem.models.reader.version", lambda _: "99")
    folders.append(reader._converted())
    assert len(made) == len(set(folders)) == 3


@pytest.fixture(params=["at loading", "at first use"])
def broken_gpu(request, monkeypatch):
    """The devices that are asked for, on a machine that has a card and lacks its libraries."""

    def fail(*_, **__):
        raise RuntimeError("Library libcublas.so.12 is not found or cannot be loaded")

    def translator(folder, device, device_index, **options):
        asked.append((device, device_index))
        if device == "cpu":
            return real(folder, **options)
        card = SimpleNamespace(device="cuda", translate_batch=fail)
        return fail() if request.param == "at loading" else card

    asked, real = [], ctranslate2.Translator
    monkeypatch.setattr(ctranslate2, "Translator", translator)
    return asked


def test_a_gpu_that_fails_gives_way_to_the_cpu_with_one_warning(broken_gpu, caplog):
    reader = Seq2SeqReader()
    replies = reader.generate_all([f"Ana sold a cello.{QUESTION}"] * 2)
    assert ["cello" in reply.text for reply in replies] == [True, True]
    (warning,) = (each.message for each in caplog.records if each.name.startswith("xmem"))
    assert "runs on the CPU" in warning
    assert "libcublas" in warning


def test_a_chosen_device_is_the_only_one_tried(broken_gpu):
    with pytest.raises(ModelError, match="libcublas"):
        Seq2SeqReader(device="cuda:1").generate("Hi")
    assert not Seq2SeqReader(device="cpu").on_gpu
    assert broken_gpu == [("cuda", 1), ("cpu", 0)]


def test_evidence_lowers_the_entropy(reader):
    blind, told = (reader.generate(c + QUESTION) for c in ("It rained.", "Ana sold a cello."))
    assert "cello" in told.text
    assert told.entropies[0] < blind.entropies[0]


def test_the_end_of_a_long_prompt_is_read(reader):
    reply = reader.generate("It rained all day. " * 230 + f"Ana sold a cello.{QUESTION}")
    assert reply.prompt_tokens > 1024
    assert "cello" in reply.text


def test_a_prompt_past_the_window_is_refused_not_cut():
    with pytest.raises(InputError, match="takes 10"):
        Seq2SeqReader(SMALL, window=10).generate("word " * 20)


def test_a_folder_without_a_model_is_named(tmp_path):
    with pytest.raises(ModelError, match=tmp_path.name):
        Seq2SeqReader(str(tmp_path)).generate("Hello")


def test_a_cut_answer_is_reported(reader):
    prompt = f"Ana sold a cello.{QUESTION}"
    assert Seq2SeqReader(max_answer_tokens=1).generate(prompt).cut
    assert not reader.generate(prompt).cut
