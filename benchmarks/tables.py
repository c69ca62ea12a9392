"""The speed targets, and all figures, as Markdown tables."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, product
from typing import Any, NamedTuple

Figures = dict[str, dict[str, dict[str, dict[str, Any]]]]
"""Summaries by size, side and name."""

XMEM, COMMAND, INTERFACES = "xmem", "xmem's command", "xmem's interfaces"
MEM0, MEM0_FAISS = "mem0, extraction off", "mem0 on FAISS, extraction off"
FLOOR, FLAT, FLAT_GENERATE = "floor", "flat", "flat on plain generate"
INT8 = ", in int8"
"""Ends the name of a peer's figure with xmem's embedder in place of its own."""
NOTES = [
    "mem0 has telemetry and extraction off, its history in memory, and its local Qdrant or FAISS "
    "store on disk. Without its extras it has no keyword search.",
    "The floor is a bare embedder, a flat FAISS index and bm25s, all in memory.",
    "The peers run xmem's embedding model in float32 on sentence-transformers, or, where a measure "
    "says `in int8`, on xmem's own encoder.",
    "The peers' stores are filled with the vectors in xmem's vault. Their bulk rate is that of one "
    "call with up to 200 more messages, and xmem's that of the whole build.",
    "Times leave out a warm-up and the loading of models, except for the command's and those that "
    "say so. `add, then recall` has no gate, and for mem0 it is an add and a search.",
]
_MEMORY_MB = 350
_SCALING = {
    "a turn of two processes, on SQLite": 3,
    "a turn of two processes, on PostgreSQL": 3,
    "end_session": 2,
    "drop": 2,
    "build": 13,
}
"""How many times as long each may take with ten times the messages."""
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

    def row(
        size: int, name: str, side: str, theirs: str, most: float | None, by: str = "median"
    ) -> Row:
        against = side + theirs.removeprefix(name) if theirs.startswith(name) else theirs
        return Row(
            name, size, get(size, XMEM, name, by), against, get(size, side, theirs, by), most
        )

    for size in sizes:
        yield row(size, "search", MEM0_FAISS, "search" + INT8, 1 if size == large else None)
        yield row(size, "search", MEM0_FAISS, "search", 1 / 2)
        yield row(size, "search", FLOOR, "search" + INT8, None)
        yield row(size, "the same with exact search, %", XMEM, "recall in the top 20, %", 1.01)
        for name in ("bulk add, per message", "single add", "add, then recall"):
            yield row(size, name, MEM0, name + INT8, None)
            yield row(size, name, MEM0, name, 1 / 3 if name.startswith("bulk") else None)
        yield row(size, "open and search", FLOOR, "read all rows", 2)
        yield row(size, "review", XMEM, "build", 1 / 10)
    for (fewer, more), (name, most) in product(pairwise(sizes), _SCALING.items()):
        bound = most if more == 10 * fewer else None
        yield Row(name, more, get(more, XMEM, name), f"at {fewer:,}", get(fewer, XMEM, name), bound)
    yield row(small, "ask", FLAT, "ask", 1 / 2, "mean")
    yield row(small, "ask", FLAT_GENERATE, "ask", 1 / 5, "mean")
    many, one = (get(small, INTERFACES, f"between answers, to {n} at once") for n in (16, 1))
    yield Row("between answers, to 16 at once", small, many, "to 1", one, 1 / 1.5)
    name = "resident beyond the models, MB"
    yield Row(name, large, get(large, XMEM, name), "the limit", _MEMORY_MB, 1)
    name, loading = "open and search, embedder's load included", "load the embedder"
    yield Row(name, large, get(large, XMEM, name), loading, get(small, XMEM, loading), 1.5)
    yield from (Row(name, small, get(small, COMMAND, name), "none", 0, 1) for name in _COUNTS)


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
    if name.endswith(", %"):
        return f"{value:.1f}"
    if name.endswith((", MB", ", count")):
        return f"{value:,.0f}"
    if abs(value) >= 100:
        return f"{value:,.0f} s"
    return f"{value:.3g} s" if abs(value) >= 0.9995 else f"{value * 1000:.3g} ms"


def _table(head: Sequence[str], body: Iterable[Sequence[object]]) -> str:
    lines = [head, ["---"] * len(head), *body]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
