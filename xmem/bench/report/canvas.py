"""What all plots share: a figure that shows itself, colours, and points with intervals."""

import base64
import io
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from xmem.bench.report.table import Number

# Okabe and Ito's colours, which colour-blind readers can tell apart, with purple for their yellow.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#444444", "#6a3d9a")
_MARKERS = "osD^vPX"


class Plot(Figure):
    """It needs no pyplot, in a page or in a notebook."""

    def panels(self, rows: int = 1, columns: int = 1, **shared: Any) -> list[Axes]:
        panels = list(self.subplots(rows, columns, squeeze=False, **shared).flat)
        for axes in panels:
            axes.spines[["top", "right"]].set_visible(False)
            axes.grid(color="#e8e8e8")
            axes.set_axisbelow(True)
        return panels

    def legend_of(self, axes: Axes) -> None:
        """Beside the panels, where thirty entries hide nothing."""
        handles, labels = axes.get_legend_handles_labels()
        if handles:
            self.set_figheight(max(self.get_figheight(), 0.3 + 0.22 * len(handles)))
            self.legend(handles, labels, loc="outside right upper", frameon=False)

    def data_uri(self) -> str:
        # Text stays text, which is smaller and has every script. The salt makes the ids repeat.
        with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "xmem"}):
            svg = self._saved("svg", metadata={"Date": None})
        return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"

    def _repr_png_(self) -> bytes:
        return self._saved("png", dpi=100)

    def _saved(self, kind: str, **options: Any) -> bytes:
        file = io.BytesIO()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            self.savefig(file, format=kind, **options)
        return file.getvalue()


def new_plot(height: float, width: float = 10) -> Plot:
    return Plot(figsize=(width, height), layout="constrained")


def look(number: int) -> dict[str, Any]:
    """A colour and a marker. No pair comes twice in the first 56."""
    return {"color": COLOURS[number % len(COLOURS)], "marker": _MARKERS[number % len(_MARKERS)]}


def log_across(axes: Axes) -> None:
    """A logarithmic x axis, with plain numbers."""
    axes.set_xscale("log")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:,g}")
    axes.xaxis.set_minor_formatter(NullFormatter())


def points(
    axes: Axes, xs: Sequence[Number], ys: Sequence[Number], faint: float = 0.45, **style: Any
) -> None:
    """The intervals are faint, so that many of them still leave the points readable."""
    values = [x.value for x in xs], [y.value for y in ys]
    axes.errorbar(*values, _reach(ys), _reach(xs), "none", ecolor=style["color"], alpha=faint)
    axes.plot(*values, zorder=3, **style)


def _reach(numbers: Sequence[Number]) -> list[list[float]]:
    return [
        [0 if n.low is None else max(n.value - n.low, 0) for n in numbers],
        [0 if n.high is None else max(n.high - n.value, 0) for n in numbers],
    ]
