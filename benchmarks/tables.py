"""The speed targets, and all figures, as Markdown tables."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from math import log10
from typing import Any, NamedTuple

Figures = dict[str, dict[str, dict[str, dict[str, Any]]]]
"""Summaries by size, side and name."""

XMEM, COMMAND, INTERFACES = "xmem", "xmem's command", "xmem's servers"
MEM0, MEM0_FAISS = "mem0, extraction off", "mem0 on FAISS, extraction off"
FLOOR, FLAT, FLAT_GENERATE = "floor", "flat", "flat on plain generate"
NOTES = [
    "mem0 has telemetry and extraction off, its own embedder with xmem's model, its history in "
    "memory, and its local Qdrant or FAISS store on disk. Without its extras it has no keyword "
    "search. Its FAISS store is set against a target only where it is the quicker.",
    "The floor is bare sentence-transformers, a flat FAISS index and bm25s, all in memory.",
    "The peers' stores are filled with the vectors in xmem's vault. mem0's bulk rate is that of "
    "one call with up to 300 more messages, and xmem's that of the whole build. The floor's "
    "embedding rates are those of a sample of 300.",
    "Times leave out a warm-up and the loading of models, except for the command's and those that "
    "say so. `add, then recall` has no gate, and for mem0 it is an add and a search.",
]
_SEARCH_GAINS = {1000: 2, 100_000: 10}
_MEMORY_MB = 1000
_COUNTS = (
    "model libraries of import, --help and listing, count",
    "readers that search loads, count",
)


class Row(NamedTuple):
    """A target: `ours` may be at `most` this multiple of `theirs`."""

    name: str
    size: int
    ours: float | None
    against: str
    theirs: float | None
    most: float | None

    def cells(self) -> list[str]:
        ratio, verdict = "", "not measured"
        if self.ours is not None and self.theirs is not None:
            ratio = f"{self.ours / self.theirs:.3g}" if self.theirs else ""
            if self.most is None:
                verdict = ""
            else:
                verdict = "met" if self.ours <= self.most * self.theirs else "**missed**"
        ours, theirs = (_shown(self.name, value) for value in (self.ours, self.theirs))
        bound = "" if self.most is None or not self.theirs else f"{self.most:.3g}"
        return [self.name, f"{self.size:,}", ours, self.against, theirs, ratio, bound, verdict]


def rows(figures: Figures) -> Iterator[Row]:
    sizes = sorted(map(int, figures))
    small, large = sizes[0], sizes[-1]

    def get(size: int, side: str, name: str, statistic: str = "median") -> float | None:
        return figures[str(size)].get(side, {}).get(name, {}).get(statistic)

    def beside(size: int, side: str, name: str, most: float | None, by: str = "median") -> Row:
        title = name if by == "median" else f"{name}, {by}"
        return Row(title, size, get(size, XMEM, name, by), side, get(size, side, name, by), most)

    def beside_mem0(name: str, most: dict[int, float], by: str = "median") -> Iterator[Row]:
        for size in sizes:
            usual, other = (beside(size, s, name, most.get(size), by) for s in (MEM0, MEM0_FAISS))
            yield usual
            if other.theirs and (not usual.theirs or other.theirs < usual.theirs):
                yield other

    yield from beside_mem0("bulk add, per message", dict.fromkeys(sizes, 1 / 2))
    for statistic in ("median", "mean"):
        yield from beside_mem0("single add", dict.fromkeys(sizes, 1.5), statistic)
    yield from beside_mem0("search", {size: 1 / gain for size, gain in _SEARCH_GAINS.items()})
    yield from (beside(size, FLOOR, "search", 2) for size in sizes)
    for statistic in ("median", "p95"):
        yield from beside_mem0("add, then recall", {}, statistic)
    yield beside(small, FLAT, "ask", 1 / 2, "mean")
    yield beside(small, FLAT_GENERATE, "ask", 1 / 5, "mean")
    for size in sizes:
        rate, count = get(size, FLOOR, "embed, per semantic"), get(size, XMEM, "semantics, count")
        ours, plain = get(size, XMEM, "theme upkeep"), rate and count and rate * count
        yield Row("theme upkeep", size, ours, "plain embedding of the semantics", plain, 0.1)
    for fewer, more in pairwise(sizes):
        ours, before = get(more, XMEM, "build"), get(fewer, XMEM, "build")
        yield Row("build", more, ours, f"xmem at {fewer:,}", before, 13 ** log10(more / fewer))
    for name in ("single add", "forget") if large > small else ():
        yield Row(
            name, large, get(large, XMEM, name), f"xmem at {small:,}", get(small, XMEM, name), 3
        )
    for name in ("resident beyond the models, MB", "peak beyond the models, MB"):
        yield Row(name, large, get(large, XMEM, name), "the limit", _MEMORY_MB, 1)
    name = "open and search, embedder's load included"
    for side, against in ((FLOOR, "sentence-transformers' load"), (XMEM, "its embedder's load")):
        theirs = get(small, side, "load the embedder")
        yield Row(name, large, get(large, XMEM, name), against, theirs, 2)
    yield from (Row(name, small, get(small, COMMAND, name), "none", 0, 1) for name in _COUNTS)
    yield Row("models on a GPU, in batches", small, None, "", None, None)


def targets(figures: Figures) -> str:
    head = ["Target", "Messages", "xmem", "Against", "Theirs", "Ratio", "At most", "Result"]
    return _table(head, (row.cells() for row in rows(figures)))


def everything(figures: Figures) -> str:
    found = [
        [name, side, int(size), *(_shown(name, of[s]) for s in ("median", "mean", "p95")), of["n"]]
        for size, sides in figures.items()
        for side, names in sides.items()
        for name, of in names.items()
    ]
    found.sort(key=lambda row: (row[0], row[2], row[1]))
    head = ["Measure", "Side", "Messages", "Median", "Mean", "p95", "Runs"]
    return _table(head, ([*row[:2], f"{row[2]:,}", *row[3:]] for row in found))


def page(results: dict[str, Any]) -> str:
    machine = "{processor}, {cores} cores, {memory_gb} GiB, {system}".format(**results["hardware"])
    versions = ", ".join(f"{name} {version}" for name, version in results["versions"].items())
    parts = [
        "# Speed",
        f"Written by `python benchmarks/speed.py` on {machine}, with {versions}.",
        "\n".join(f"- {note}" for note in NOTES),
        "[The results](../../docs/results.md#speed) explain the method and the peers.",
        everything(results["figures"]),
    ]
    return "\n\n".join(parts) + "\n"


def _shown(name: str, value: float | None) -> str:
    if value is None:
        return ""
    if name.endswith((", MB", ", count")):
        return f"{value:,.0f}"
    if abs(value) >= 100:
        return f"{value:,.0f} s"
    return f"{value:.3g} s" if abs(value) >= 0.9995 else f"{value * 1000:.3g} ms"


def _table(head: Sequence[str], body: Iterable[Sequence[object]]) -> str:
    lines = [head, ["---"] * len(head), *body]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
