import json
import subprocess
import sys
from dataclasses import replace

import pytest
from fakes import HashEmbedder, ScriptedReader
from llama import SMOL

import xmem
from xmem.cli import main
from xmem.models.named import as_embedder, as_reader
from xmem.models.reader import DEFAULT_READER, Seq2SeqReader
from xmem.models.torch_reader import TorchReader


def test_a_name_picks_its_adapter(faulty):
    assert type(as_reader(DEFAULT_READER).adapter()) is Seq2SeqReader
    assert type(as_reader(SMOL).adapter()) is TorchReader
    served = as_reader(f"qwen3:8b@{faulty.url}/#Qwen/Qwen3-8B")
    assert (served.model, served.base_url) == ("qwen3:8b", faulty.url)
    assert (served.tokenizer, served.logprobs) == ("Qwen/Qwen3-8B", True)
    assert not as_reader("openai:gpt-6-astra").logprobs
    assert as_reader("openai:gpt-6-luna").logprobs
    for name in ("openai:text-embedding-3-small", f"nomic@{faulty.url}"):
        assert as_embedder(name).name == name


@pytest.mark.parametrize("name", ["http://ana:SECRET@127.0.0.1", "m@http://ana:SECRET@127.0.0.1"])
def test_a_password_in_a_name_is_not_quoted(name):
    with pytest.raises(xmem.InputError) as caught:
        xmem.open(":memory:", reader=name)
    assert "SECRET" not in str(caught.value)


def test_naming_models_loads_no_library(faulty):
    script = f"""import sys, xmem, xmem.cli
xmem.open(":memory:", embedder="e@{faulty.url}", reader="m@{faulty.url}", prober="{SMOL}")
print({{"torch", "transformers", "openai", "tiktoken", "huggingface_hub"}} & set(sys.modules))"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_ungated_recall_asks_no_server(faulty):
    faulty.listing = b"a window is not needed either"
    with xmem.open(":memory:", embedder=HashEmbedder(), reader=f"{SMOL}@{faulty.url}") as vault:
        vault.memory("ana").add("I sold my cello.")
        assert "cello" in vault.memory("ana").recall("cello", gate=False).text
    assert faulty.seen == []


def test_the_prober_probes_within_its_window_and_the_reader_answers_once():
    class Answering(ScriptedReader):
        def generate(self, prompt):
            return replace(super().generate(prompt), text="mine", entropies=(), cut=True)

    reader, prober = Answering(), ScriptedReader(window=32)
    with xmem.open(":memory:", embedder=HashEmbedder(), reader=reader, prober=prober) as vault:
        ana = vault.memory("ana")
        ana.add([f"I sold my {n} cello to a dealer in town." for n in "old new red big".split()])
        answer = ana.ask("What did I sell?", decline=False)
    assert (answer.text, answer.cut) == ("mine", True)
    assert [answer.recall.text.partition("] ")[2] in each for each in reader.prompts] == [True]
    assert 0 < max(map(prober.count_tokens, prober.prompts)) <= 32


def test_the_command_line_reaches_a_server_that_only_answers(
    faulty, llama_server, embedder, tmp_path, capsys
):
    choice = {"message": {"content": "A cel"}, "finish_reason": "length"}
    usage = {"prompt_tokens": 50, "completion_tokens": 2}
    faulty.script.append({"choices": [choice], "usage": usage})
    with xmem.open(tmp_path / "v.db", embedder=embedder) as vault:
        vault.memory("default").add("I sold my cello.")
    ask = ["ask", "What did I sell?", f"--vault={tmp_path}/v.db", f"--reader=m@{faulty.url}#bytes"]

    assert main(ask) == 1
    assert "--prober" in capsys.readouterr().err
    assert main([*ask, "--no-gate"]) == 0
    out, err = capsys.readouterr()
    assert out == "A cel\n"
    assert "cut off" in err
    assert main([*ask, "--json", f"--prober={SMOL}@{llama_server}"]) == 0
    answer = json.loads(capsys.readouterr().out)
    assert (answer["text"], answer["cut"]) == ("A cel", True)
    assert answer["recall"]["probe_tokens"] > 0


def test_a_vault_cannot_send_text_to_a_server_that_nobody_named(tmp_path, capsys):
    name, path = "m@http://127.0.0.1:9/v1", str(tmp_path / "v.db")
    with xmem.open(path, embedder=HashEmbedder(name)) as vault:
        vault.memory("default").add("I keep bees.")
    assert main(["list", "--vault", path]) == 0
    assert main(["search", "bees", "--vault", path]) == 1
    assert f"give --embedder {name}" in capsys.readouterr().err
