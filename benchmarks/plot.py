"""Time against size, a panel for each thing that xmem and a peer both do."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from tables import FLOOR, INT8, MEM0, MEM0_FAISS, XMEM, Figures

_PANELS = (
    *("bulk add, per message", "single add", "search"),
    *("add, then recall", "forget", "open and search"),
)
_STYLES = {
    XMEM: ("#0072b2", "o-"),
    MEM0: ("#d55e00", "s-"),
    MEM0_FAISS: ("#e69f00", "^--"),
    FLOOR: ("#777777", "x:"),
}


def draw(figures: Figures, path: Path) -> None:
    figure = Figure(figsize=(10, 6), layout="constrained")
    sizes, lines = sorted(map(int, figures)), {}
    for axes, name in zip(figure.subplots(2, 3).flat, _PANELS, strict=True):
        axes.set(title=name.capitalize(), xscale="log", yscale="log")
        for side, (colour, style) in _STYLES.items():
            own = {size: figures[str(size)].get(side, {}) for size in sizes}
            found = {size: of.get(name + INT8) or of.get(name) for size, of in own.items()}
            if points := {size: each["median"] * 1000 for size, each in found.items() if each}:
                (lines[side],) = axes.plot(list(points), list(points.values()), style, c=colour)
        low, high = axes.get_ylim()
        axes.set_ylim(low / 2, high * 2)  # so that a small gap looks small
        axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_minor_formatter(NullFormatter())
        axes.grid(alpha=0.3)
    figure.supxlabel("Messages stored. All add and search with the same int8 embedder.")
    figure.supylabel("Median milliseconds; lower is better")
    figure.legend(lines.values(), lines, loc="outside upper center", ncols=4, frameon=False)
    figure.savefig(path, dpi=110)
