"""BERT-like encoders in int8, on ONNX Runtime. They load without torch or transformers.

The graph is built from a model's safetensors at each load, so nothing is converted and kept.
The runtime's own quantiser scales a whole batch by one number, so a text's result would depend on
its neighbours. Here each token has its own scale and nothing is padded, so it doesn't.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, reduce
from itertools import chain, count
from pathlib import Path
from typing import Any, Literal

import numpy as np

from xmem.cores import on_cores

Precision = Literal["auto", "float32"]

_BATCH_TOKENS = 256
"""More are no faster, as their states leave the processor's cache."""
_MIX = reduce(np.kron, [np.array([[1, 1], [1, -1]], np.float32) * 0.5**0.5] * 5)
"""A Hadamard rotation. Turning both inputs and weights by it keeps their product, and spreads each
huge value over 32 places. Else one such value rounds the rest of its token to almost nothing."""
_RUNTIME = "com.microsoft"
_RUNTIME_OPS = {"BiasGelu", "FusedMatMul", "Gelu", "MatMulIntegerToFloat", "MultiHeadAttention"}


def is_wanted(precision: Precision) -> bool:
    """Whether to run in int8 on the CPU, and not by torch, which uses a CUDA card."""
    if precision != "auto":
        return False
    import ctranslate2  # far quicker to import than torch

    if not ctranslate2.get_cuda_device_count():
        return True
    import torch

    return not torch.cuda.is_available()


def by_length(
    run: Callable[[np.ndarray], np.ndarray], texts: Sequence[list[int]]
) -> list[np.ndarray]:
    """A row from `run` for each text's token ids. Batches of one length run on a core each."""
    rows = defaultdict(list)
    for row, ids in enumerate(texts):
        rows[len(ids)].append(row)
    batches = [
        alike[at : at + size]
        for length, alike in rows.items()
        for size in [max(_BATCH_TOKENS // length, 1)]
        for at in range(0, len(alike), size)
    ]

    def run_batch(batch: list[int]) -> np.ndarray:
        return run(np.array([texts[row] for row in batch]))

    found = dict(zip(chain(*batches), chain(*on_cores(run_batch, batches)), strict=True))
    return [found[row] for row in range(len(texts))]


def read_adapter(path: Path) -> dict[str, np.ndarray]:
    from safetensors.numpy import load_file

    return {name: value.astype(np.float32) for name, value in load_file(path).items()}


def adapted(name: str, weight: np.ndarray, adapter: dict[str, np.ndarray]) -> np.ndarray:
    """W + BA, if the adapter has an update for this weight."""
    if f"{name}.A" not in adapter:
        return weight
    return weight + adapter[f"{name}.B"] @ adapter[f"{name}.A"]


class Graph:
    """An ONNX graph in the making. A value is its name, and a constant may be an array.

    An `adapter` holds the weights of new heads, and low-rank updates (LoRA) to the model's own.
    """

    def __init__(self, weights: Path, config: dict[str, Any], adapter: Path | None = None) -> None:
        from safetensors import safe_open

        self.stored, self.config = safe_open(weights, "numpy"), config
        self._adapter = read_adapter(adapter) if adapter else {}
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._names = map("v{}".format, count())

    def weight(self, name: str) -> np.ndarray:
        stored = self.stored.get_tensor(name).astype(np.float32, copy=False)
        return adapted(name, stored, self._adapter)

    @property
    def depth(self) -> int:
        """An adapter may have been fitted to the first few layers alone."""
        return int(self._adapter.get("depth", self.config["num_hidden_layers"]))

    def head(self, x: str, name: str) -> str:
        """A linear layer of the adapter's, in float32."""
        weight, bias = (self._adapter[f"{name}.{part}"] for part in ("weight", "bias"))
        return self.op("Add", self.op("MatMul", x, weight.T), bias)

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        from onnx.helper import make_node

        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        domain, output = _RUNTIME if kind in _RUNTIME_OPS else "", next(self._names)
        self._nodes.append(make_node(kind, names, [output], domain=domain, **attributes))
        return output

    def norm(self, x: str, name: str) -> str:
        affine = self.weight(f"{name}.weight"), self.weight(f"{name}.bias")
        return self.op("LayerNormalization", x, *affine, epsilon=self.config["layer_norm_eps"])

    def products(self, x: str, *names: str) -> list[str]:
        """x times each of the named linear layers' weights, in int8 and without the bias."""
        step, zero = np.float32(1 / 127), np.uint8(128)
        blocks = self.op("Reshape", x, [-1, len(_MIX)])
        x = self.op("Reshape", self.op("MatMul", blocks, _MIX), self.op("Shape", x))
        peak = self.op("ReduceMax", self.op("Abs", x), [-1])
        scaled = self.op("Mul", x, self.op("Reciprocal", peak))
        rounded = self.op("QuantizeLinear", scaled, step, zero)
        found = []
        for name in names:
            weight = self.weight(f"{name}.weight")
            weight = (weight.reshape(-1, len(_MIX)) @ _MIX).reshape(weight.shape)
            steps = np.abs(weight).max(1) * step
            middle = zero if _signed_sums_overflow() else np.int8(0)
            whole = (np.rint(weight / steps[:, None]) + middle).astype(middle.dtype).T
            product = self.op("MatMulIntegerToFloat", rounded, whole, step, steps, zero, middle)
            found.append(self.op("Mul", product, peak))
        return found

    def linear(self, x: str, *names: str) -> list[str]:
        return [
            self.op("Add", product, self.weight(f"{name}.bias"))
            for name, product in zip(names, self.products(x, *names), strict=True)
        ]

    def attention(self, qkv: list[str], bias: str = "", **attributes: Any) -> str:
        heads = self.config["num_attention_heads"]
        return self.op("MultiHeadAttention", *qkv, "", "", bias, num_heads=heads, **attributes)

    def after_attention(self, x: str, attended: str, layer: str) -> str:
        """The rest of the layer whose input is x."""
        x = self._added(x, attended, f"{layer}.attention.output")
        (inner,) = self.products(x, f"{layer}.intermediate.dense")
        inner = self.op("BiasGelu", inner, self.weight(f"{layer}.intermediate.dense.bias"))
        return self._added(x, inner, f"{layer}.output")

    def session(self, inputs: dict[str, type], outputs: list[str]) -> Any:
        return _session(self._nodes, self._constants, inputs, outputs)

    def _added(self, x: str, inner: str, block: str) -> str:
        total = self.op("Add", x, *self.linear(inner, f"{block}.dense"))
        return self.norm(total, f"{block}.LayerNorm")

    def _constant(self, value: Any) -> str:
        from onnx.numpy_helper import from_array

        self._constants.append(from_array(np.asarray(value), name := next(self._names)))
        return name


class Bert:
    """A BERT encoder. For rows of token ids of one length, it gives the last layer's states.

    The names of its weights start with `prefix`.
    """

    def __init__(self, graph: Graph, prefix: str = "") -> None:
        self._words, self._positions, self._types = (
            graph.weight(f"{prefix}embeddings.{kind}_embeddings.weight")
            for kind in ("word", "position", "token_type")
        )
        x = graph.norm("embedded", f"{prefix}embeddings.LayerNorm")
        for number in range(graph.config["num_hidden_layers"]):
            layer = f"{prefix}encoder.layer.{number}"
            names = (f"{layer}.attention.self.{part}" for part in ("query", "key", "value"))
            x = graph.after_attention(x, graph.attention(graph.linear(x, *names)), layer)
        self._session = graph.session({"embedded": np.float32}, [x])

    def __call__(self, ids: np.ndarray, types: np.ndarray | int = 0) -> np.ndarray:
        """`types` is 1 for the tokens of a pair's second text."""
        embedded = self._words[ids] + (self._positions[: ids.shape[1]] + self._types[types])
        return self._session.run(None, {"embedded": embedded})[0]


class Deberta:
    """A DeBERTa-v3 encoder, which is called with rows of token ids of one length.

    `head` makes the output from the states before the first layer and after each.
    """

    def __init__(self, graph: Graph, head: Callable[[list[str]], str]) -> None:
        self._words = graph.stored.get_tensor("deberta.embeddings.word_embeddings.weight")
        self._config = config = graph.config
        heads = config["num_attention_heads"]
        scale = (3 * config["hidden_size"] / heads) ** -0.5
        distances = graph.weight("deberta.encoder.rel_embeddings.weight")
        distances = distances - distances.mean(1, keepdims=True)
        distances /= np.sqrt(distances.var(1, keepdims=True) + config["layer_norm_eps"])
        distances *= graph.weight("deberta.encoder.LayerNorm.weight")
        distances += graph.weight("deberta.encoder.LayerNorm.bias")

        def by_distance(x: str, projection: str, columns: str) -> str:
            """Each token's score for its distance to each other. The table is made only once."""
            table = distances @ graph.weight(f"{projection}.weight").T
            table = scale * (table + graph.weight(f"{projection}.bias"))
            table = table.reshape(len(table), heads, -1).transpose(1, 0, 2)
            x = graph.op("Transpose", graph.op("Reshape", x, [0, 0, heads, -1]), perm=[0, 2, 1, 3])
            scores = graph.op("FusedMatMul", x, graph.op("Gather", table, "rows", axis=1), transB=1)
            return graph.op("GatherElements", scores, columns, axis=3)

        states = [graph.norm("embedded", "deberta.embeddings.LayerNorm")]
        for number in range(graph.depth):
            layer = f"deberta.encoder.layer.{number}"
            names = [f"{layer}.attention.self.{part}_proj" for part in ("query", "key", "value")]
            qkv = graph.linear(states[-1], *names)
            of_keys = graph.op("Transpose", by_distance(qkv[1], names[0], "to"), perm=[0, 1, 3, 2])
            bias = graph.op("Add", by_distance(qkv[0], names[1], "from"), of_keys)
            attended = graph.attention(qkv, bias, scale=scale)
            states.append(graph.after_attention(states[-1], attended, layer))
        inputs: dict[str, type] = dict.fromkeys(("rows", "from", "to"), np.int64)
        inputs["embedded"] = np.float32
        self._session = graph.session(inputs, [head(states)])

    def __call__(self, ids: np.ndarray) -> np.ndarray:
        places = np.arange(ids.shape[1])
        buckets = self._buckets(places[:, None] - places)
        far = buckets.max()
        shape = len(ids), self._config["num_attention_heads"], *buckets.shape
        inputs = {
            "embedded": self._words[ids].astype(np.float32),
            "rows": np.arange(-far, far + 1) + self._config["position_buckets"],
            "from": np.broadcast_to(far + buckets, shape).copy(),
            "to": np.broadcast_to(far - buckets, shape).copy(),
        }
        return self._session.run(None, inputs)[0]

    def _buckets(self, distances: np.ndarray) -> np.ndarray:
        """Short distances are exact, and long ones are on a logarithmic scale."""
        exact = self._config["position_buckets"] // 2
        most = self._config["max_position_embeddings"] - 1
        share = np.log(np.maximum(abs(distances), exact) / exact) / np.log(most / exact)
        coarse = np.ceil(share * (exact - 1)).astype(np.int64) + exact
        return np.sign(distances) * np.minimum(abs(distances), coarse)


def _session(
    nodes: list[Any], constants: list[Any], inputs: dict[str, type], outputs: list[str]
) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # else it reports to its makers
    import onnxruntime
    from onnx import helper

    typed = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(kind)), None)
        for name, kind in inputs.items()
    ]
    untyped = list(map(helper.make_empty_tensor_value_info, outputs))
    model = helper.make_model(
        helper.make_graph(nodes, "encoder", typed, untyped, constants),
        opset_imports=[helper.make_opsetid("", 18), helper.make_opsetid(_RUNTIME, 1)],
        ir_version=9,
    )
    options = onnxruntime.SessionOptions()
    # A pool would spin while numpy or the reader works, and can crash a process that forks.
    options.intra_op_num_threads = 1
    # Its fused layer norm is several times slower than the parts.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.enable_mem_pattern = False  # it would keep a plan for every shape
    serialised = model.SerializeToString()
    return onnxruntime.InferenceSession(serialised, options, ["CPUExecutionProvider"])


@cache
def _signed_sums_overflow() -> bool:
    """They do on x86 processors without VNNI. Unsigned weights are exact there, and slower."""
    from onnx import helper, numpy_helper

    weights = numpy_helper.from_array(np.full((16, 16), 127, np.int8), "weights")
    product = helper.make_node("MatMulInteger", ["x", "weights"], ["sums"])
    session = _session([product], [weights], {"x": np.uint8}, ["sums"])
    (sums,) = session.run(None, {"x": np.full((16, 16), 255, np.uint8)})
    return bool((sums != 16 * 127 * 255).any())
