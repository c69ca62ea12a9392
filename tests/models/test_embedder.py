import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from fakes import HashEmbedder
from sentence_transformers import SentenceTransformer

from xmem import ModelError
from xmem.models import int8
from xmem.models.embedder import DEFAULT_EMBEDDER, INT8_WINDOWS, SentenceEmbedder, unit_vectors


@pytest.fixture(scope="module")
def minilm():
    return SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")


TEXTS = [
    "I sold my cello yesterday.",
    "I sold my piano yesterday.",
    " Ich wohne jetzt in München, 東京 😀 ",
    "a [SEP] b </s> c <mask>",
    "",
    "The weather was mild that day. " * 20,
]


@pytest.mark.parametrize("model", INT8_WINDOWS)
def test_int8_is_close_to_float32(model):
    fast, exact = SentenceEmbedder(model), SentenceEmbedder(model, "float32")
    for kind, texts in (("query", TEXTS[:2]), ("passage", TEXTS)):
        cosines = (fast.embed(texts, kind) * exact.embed(texts, kind)).sum(1)
        assert cosines.min() > 0.998
    assert exact._runtime()._model().max_seq_length == INT8_WINDOWS[model]


def test_a_vector_does_not_depend_on_its_batch(embedder, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    texts = TEXTS + [f"I have {count} cellos." for count in range(30)]
    alone = [embedder.embed([text], "passage")[0] for text in texts]
    assert embedder.embed(texts, "passage") == pytest.approx(np.array(alone), abs=1e-6)


def test_unsigned_weights_give_the_same_vectors(embedder, monkeypatch):
    expected = embedder.embed(TEXTS[:2], "query")
    monkeypatch.setattr("xmem.models.int8._signed_sums_overflow", lambda: True)
    assert SentenceEmbedder().embed(TEXTS[:2], "query") == pytest.approx(expected, abs=1e-6)


def test_a_cached_model_loads_without_torch_or_telemetry(embedder):
    embedder.embed(["a cello"], "query")
    program = (
        "import os, sys; os.environ.pop('ORT_DISABLE_TELEMETRY', None);"
        "from xmem.models.embedder import SentenceEmbedder;"
        "SentenceEmbedder().embed(['a cello'], 'query');"
        "assert not {'torch', 'transformers'} & {*sys.modules};"
        "assert os.environ['ORT_DISABLE_TELEMETRY'] == '1'"
    )
    hidden = {"CUDA_VISIBLE_DEVICES": ""}
    subprocess.run([sys.executable, "-c", program], env=os.environ | hidden, check=True)


def test_cached_files_cost_no_request(embedder, monkeypatch):
    expected = embedder.count_tokens("a cello")
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_: pytest.fail("a request"))
    assert SentenceEmbedder().count_tokens("a cello") == expected


def test_a_card_is_left_to_torch(monkeypatch):
    monkeypatch.setattr("ctranslate2.get_cuda_device_count", lambda: 1)
    for torch_sees_it in (True, False):
        monkeypatch.setattr("torch.cuda.is_available", lambda seen=torch_sees_it: seen)
        assert int8.is_wanted("auto") != torch_sees_it


def test_an_unknown_precision_is_refused():
    with pytest.raises(ValueError, match="'auto' or 'float32'"):
        SentenceEmbedder(precision="int4")


def test_e5_gets_its_prefixes():
    embedder, plain = SentenceEmbedder(precision="float32"), SentenceTransformer(DEFAULT_EMBEDDER)
    for kind in ("query", "passage"):
        expected = plain.encode(f"{kind}: a cello", normalize_embeddings=True)
        assert embedder.embed(["a cello"], kind)[0] == pytest.approx(expected, abs=1e-5)


def test_the_end_of_a_long_text_counts(embedder):
    start = "The weather was mild that day. " * 90
    cello, kiln = embedder.embed(
        [start + "cello music " * 150, start + "pottery kiln " * 150], "passage"
    )
    query = embedder.embed(["cello music"], "query")[0]
    assert query @ cello > query @ kiln + 0.01


def test_threads_get_the_same_vectors(embedder):
    texts = ["a cello", "The weather was mild that day. " * 20]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda _: embedder.embed(texts, "passage"), range(12)))
    assert np.ptp(found, axis=0).max() < 1e-5


def test_a_repeated_text_is_embedded_once():
    fake = HashEmbedder()
    vectors = unit_vectors(fake, ["a", "b", "a"], "passage")
    assert fake.seen == ["a", "b"]
    assert (vectors[0] == vectors[2]).all()
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1)


def test_a_broken_reply_is_an_error():
    fake = HashEmbedder()
    fake.embed = lambda texts, kind: np.full((len(texts), 4), np.nan)
    with pytest.raises(ModelError, match="finite"):
        unit_vectors(fake, ["a"], "query")


@pytest.mark.parametrize(
    ("prompts", "default", "query", "passage"),
    [
        ({"query": "find ", "passage": "keep "}, None, "find ", "keep "),
        ({"query": "find "}, "query", "find ", ""),
        ({"match": "match "}, "match", "match ", "match "),
    ],
)
def test_a_models_own_prompts_are_used(minilm, tmp_path, prompts, default, query, passage):
    minilm.prompts, minilm.default_prompt_name = prompts, default
    minilm.save(str(tmp_path), create_model_card=False)
    embedder = SentenceEmbedder(str(tmp_path))
    for kind, prompt in (("query", query), ("passage", passage)):
        expected = minilm.encode("a cello", prompt=prompt)
        assert embedder.embed(["a cello"], kind)[0] == pytest.approx(expected, abs=1e-5)


def test_many_texts_are_embedded_in_parts_and_each_once(monkeypatch):
    texts = [f"word{number % 7}" for number in range(20)]
    whole, embedder = unit_vectors(HashEmbedder(), texts, "passage"), HashEmbedder()
    monkeypatch.setattr("xmem.models.embedder._PER_CALL", 3)
    assert np.array_equal(unit_vectors(embedder, texts, "passage"), whole)
    assert embedder.seen == texts[:7]
