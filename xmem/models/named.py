"""Models by name: a hub name or folder, `openai:MODEL`, or `MODEL@URL[#TOKENIZER]`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from xmem.errors import InputError
from xmem.models.embedder import Embedder, Kind, SentenceEmbedder
from xmem.models.llm import LanguageModel
from xmem.models.loading import HubModel, once
from xmem.models.reader import Reader, Reply, Seq2SeqReader, for_question, generate_all, sample
from xmem.models.server_embedder import ServerEmbedder
from xmem.models.server_reader import ServerReader
from xmem.models.torch_reader import TorchReader

_AT_OPENAI = re.compile(r"openai:(?P<model>[^@#/]+)(#(?P<tokenizer>.+))?")
_AT_URL = re.compile(r"(?P<model>((?!://).)+?)@(?P<base_url>https?://[^#]+)(#(?P<tokenizer>.+))?")


def as_embedder(given: str | Embedder) -> Embedder:
    if not isinstance(given, str):
        return given
    server = _server(given)
    return ServerEmbedder(**server) if server else SentenceEmbedder(given)


def as_stored(name: str) -> str | Embedder:
    """The embedder that a vault names. A file must not decide where text and keys are sent."""
    return _Unnamed(name) if _server(name) else name


@dataclass(frozen=True)
class _Unnamed:
    name: str

    def embed(self, texts: Sequence[str], kind: Kind) -> NoReturn:
        raise InputError(
            f"The vault is embedded by a server. To send text there, give --embedder {self.name}"
        )


def as_reader(given: str | Reader, probes: bool = True) -> Reader:
    """A server is asked for log-probabilities only if its model `probes`, and can give them."""
    if not isinstance(given, str):
        return given
    if server := _server(given):
        return ServerReader(**server, logprobs=probes)
    return LocalReader(given)


def as_llm(name: str) -> LanguageModel:
    """A model that writes free text, as the LLM builder needs."""
    server = _server(name)
    return ServerReader(**server, logprobs=False) if server else TorchReader(name)


def _server(name: str) -> dict[str, Any] | None:
    if found := _AT_URL.fullmatch(name) or _AT_OPENAI.fullmatch(name):
        return found.groupdict()
    if "://" in name or name.startswith("openai:"):
        # Not quoted, as a URL may hold a password.
        raise InputError("Name a server's model as MODEL@http://HOST:PORT/v1 or openai:MODEL.")
    return None


class LocalReader(HubModel):
    """The reader that a hub name or folder stands for, chosen from its config at first use.

    T5 models get a `Seq2SeqReader` and all others a `TorchReader`, with the default arguments.

    Args:
        model: A name on the Hugging Face hub, or a folder.
    """

    @once
    def adapter(self) -> Reader:
        is_t5 = self._config().get("model_type") == "t5"
        return Seq2SeqReader(self.name) if is_t5 else TorchReader(self.name)

    @property
    def window(self) -> int:
        return self.adapter().window

    def count_tokens(self, text: str) -> int:
        return self.adapter().count_tokens(text)

    def generate(self, prompt: str) -> Reply:
        return self.adapter().generate(prompt)

    def generate_all(self, prompts: Sequence[str]) -> list[Reply]:
        return generate_all(self.adapter(), prompts)

    def sample(
        self, prompt: str, count: int, temperature: float = 1.0, seed: int = 0
    ) -> list[Reply]:
        return sample(self.adapter(), prompt, count, temperature, seed)

    def for_question(self) -> Reader:
        return for_question(self.adapter())
