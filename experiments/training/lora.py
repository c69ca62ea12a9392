"""Fits low-rank adapters (LoRA, Hu et al. 2021) to a DeBERTa-v3 encoder, on a CPU.

The forward pass is our own, since that of transformers scores all 512 relative positions for every
token, and takes about twice as long on short texts.
"""

import random
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save_file
from torch.nn import functional

RANK = 8
REHEARSED = 4000
"""How many old examples go with new ones, so that an adapter which learns on forgets nothing."""
_PARTS = (
    *(f"attention.self.{part}_proj" for part in ("query", "key", "value")),
    *("attention.output.dense", "intermediate.dense", "output.dense"),
)
_HEAD_SIZE, _BUCKETS, _POSITIONS = 64, 256, 512
_DROPOUT = 0.1
_BATCH_TOKENS = 768


class Encoder:
    """The first `depth` layers, with an adapter on each from `first` on."""

    def __init__(self, model: str, depth: int, first: int = 0) -> None:
        torch.manual_seed(0)
        stored = load_file(hf_hub_download(model, "model.safetensors"))
        self.frozen = {name: value.bfloat16() for name, value in stored.items()}
        self.depth, self.learned, self.is_training = depth, {}, False
        for layer in range(first, depth):
            for name in (f"deberta.encoder.layer.{layer}.{part}.weight" for part in _PARTS):
                out, into = self.frozen[name].shape
                self.learn(f"{name}.A", torch.randn(RANK, into) * into**-0.5)
                self.learn(f"{name}.B", torch.zeros(out, RANK))

    def learn(self, name: str, start: torch.Tensor) -> None:
        self.learned[name] = start.float().clone().requires_grad_()

    def resume(self, path: Path) -> None:
        for name, value in load_file(path).items():
            if name in self.learned:
                self.learn(name, value)

    def linear(self, x: torch.Tensor, name: str) -> torch.Tensor:
        out = functional.linear(x, self.frozen[f"{name}.weight"], self.frozen[f"{name}.bias"])
        if f"{name}.weight.A" not in self.learned:
            return out
        a, b = (self.learned[f"{name}.weight.{part}"].bfloat16() for part in "AB")
        return out + x @ a.T @ b.T

    def head(self, x: torch.Tensor, name: str) -> torch.Tensor:
        weight, bias = (self.learned[f"{name}.{part}"] for part in ("weight", "bias"))
        return functional.linear(x.float(), weight, bias)

    def __call__(self, texts: Sequence[list[int]]) -> torch.Tensor:
        """The last states of each text's tokens, padded to the longest."""
        length = max(map(len, texts))
        ids = torch.tensor([text + [0] * (length - len(text)) for text in texts])
        padding = torch.arange(length) >= torch.tensor([len(text) for text in texts])[:, None]
        x = self._norm(self.frozen["deberta.embeddings.word_embeddings.weight"][ids], "embeddings")
        buckets = _buckets(torch.arange(length)[:, None] - torch.arange(length))
        far = int(buckets.max())
        table = self.frozen["deberta.encoder.rel_embeddings.weight"]
        table = self._norm(table[None, _BUCKETS - far : _BUCKETS + far + 1], "encoder")
        for number in range(self.depth):
            layer = f"encoder.layer.{number}"
            attended = self._attention(x, table, buckets, padding, layer)
            x = self._added(x, attended, f"{layer}.attention.output")
            inner = functional.gelu(self.linear(x, f"deberta.{layer}.intermediate.dense"))
            x = self._added(x, inner, f"{layer}.output")
        return x

    def save(self, path: Path) -> None:
        tensors = {name: value.detach().half() for name, value in self.learned.items()}
        draft = path.with_suffix(".part")  # so that a model which loads meanwhile is whole
        save_file(tensors | {"depth": torch.tensor(self.depth)}, draft)
        draft.replace(path)

    def _attention(self, x, table, buckets, padding, layer: str) -> torch.Tensor:
        def heads(x: torch.Tensor, part: str) -> torch.Tensor:
            projected = self.linear(x, f"deberta.{layer}.attention.self.{part}_proj")
            return projected.unflatten(-1, (-1, _HEAD_SIZE)).transpose(1, 2)

        q, k, v = (heads(x, part) for part in ("query", "key", "value"))
        scores, far = q @ k.mT, table.shape[1] // 2
        to_places = torch.einsum("bhld,hpd->bhlp", q, heads(table, "key")[0])
        from_places = torch.einsum("bhld,hpd->bhlp", k, heads(table, "query")[0])
        scores = scores + to_places.gather(-1, (far + buckets).expand_as(scores))
        scores = scores + from_places.gather(-1, (far - buckets).expand_as(scores)).mT
        scores = (scores * (3 * _HEAD_SIZE) ** -0.5).masked_fill(padding[:, None, None], -1e4)
        return (scores.softmax(-1) @ v).transpose(1, 2).flatten(2)

    def _added(self, x: torch.Tensor, inner: torch.Tensor, block: str) -> torch.Tensor:
        out = self.linear(inner, f"deberta.{block}.dense")
        if self.is_training and out.requires_grad:  # one mask for all of a text's tokens is quicker
            out = out * functional.dropout(torch.ones_like(out[:, :1]), _DROPOUT)
        return self._norm(x + out, block)

    def _norm(self, x: torch.Tensor, block: str) -> torch.Tensor:
        affine = (self.frozen[f"deberta.{block}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return functional.layer_norm(x, x.shape[-1:], *affine, eps=1e-7)


def fit(encoder: Encoder, epochs: Sequence[list], loss: Callable, rate: float, path: Path) -> None:
    """Each example starts with its token ids. The rate rises briefly, and then falls to 0."""
    batches = [batch for examples in epochs for batch in _batches(examples)]
    optimiser = torch.optim.AdamW(encoder.learned.values(), rate, weight_decay=0.01, fused=True)
    encoder.is_training, start, losses = True, time.monotonic(), []
    for step, batch in enumerate(batches, 1):
        done = step / len(batches)
        optimiser.param_groups[0]["lr"] = rate * min(done / 0.04, (1 - done) / 0.96)
        (cost := loss(batch, encoder([example[0] for example in batch]))).backward()
        torch.nn.utils.clip_grad_norm_(encoder.learned.values(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
        losses.append(cost.item())
        if step % 100 == 0:
            mean, spent = sum(losses[-100:]) / 100, time.monotonic() - start
            print(f"step {step} of {len(batches)}: loss {mean:.3f}, {spent:.0f} s", flush=True)
        if step % 200 == 0 or step == len(batches):
            encoder.save(path)


def _batches(examples: list) -> Iterator[list]:
    """Of like length, in a random order."""
    batches: list[list] = [[]]
    for example in sorted(random.sample(examples, len(examples)), key=lambda e: len(e[0])):
        if (len(batches[-1]) + 1) * len(example[0]) > _BATCH_TOKENS:
            batches.append([])
        batches[-1].append(example)
    yield from random.sample(batches, len(batches))


def _buckets(distances: torch.Tensor) -> torch.Tensor:
    exact, size = _BUCKETS // 2, distances.abs()
    share = (size.clamp(min=exact) / exact).log() / torch.tensor((_POSITIONS - 1) / exact).log()
    return distances.sign() * torch.minimum(size, (share * (exact - 1)).ceil().long() + exact)
