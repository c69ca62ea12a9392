"""Plots of scores, from runs' summaries. A system without the metric is left out."""

import math
import re
from collections.abc import Sequence

from matplotlib.axes import Axes

from xmem.bench.folder import Row
from xmem.bench.report.canvas import COLOURS, Plot, log_across, look, new_plot, points
from xmem.bench.report.escape import for_plot
from xmem.bench.report.measures import DIFFERENCE, MEASURES, categories, cost_metric, measured
from xmem.bench.report.table import Number

_SIZED = re.compile(r"(.+)_([0-9]+)")
_VERDICTS = {"better": COLOURS[2], "worse": COLOURS[1], "inconclusive": "#777777"}
_PANELS_ABREAST = 4


def against_tokens(summary: Row) -> Plot:
    """Score against cost. Systems such as `xmem_125` and `xmem_250` make one curve."""
    metric, cost = summary["metric"], cost_metric(summary)
    placed = {
        name: (x, y)
        for name, system in summary["systems"].items()
        if (x := measured(system, cost)) and (y := measured(system, metric))
    }
    plot = new_plot(4.8)
    (axes,) = plot.panels()
    curves = _curves(list(placed))
    families = list(dict.fromkeys(family for family, _ in curves))
    faint = 0.45 if len(placed) < 12 else 0.2
    for family, names in curves:
        xs, ys = zip(*(placed[name] for name in names), strict=True)
        style = look(families.index(family))
        if len(names) == 1:
            # One that has its name from a curve shares the curve's colour, and is hollow.
            fill = "white" if [f for f, _ in curves].count(family) > 1 else style["color"]
            points(axes, xs, ys, faint, label=for_plot(names[0]), linestyle="", mfc=fill, **style)
            continue
        points(axes, xs, ys, faint, label=for_plot(f"{family}_N"), **style)
        for name, x, y in zip(names, xs, ys, strict=True):
            size, at = name.rpartition("_")[2], (x.value, y.value)
            axes.annotate(size, at, (4, 5), textcoords="offset points", size=8, c=style["color"])
    _token_axis(axes, [x.value for x, _ in placed.values()])
    axes.set(xlabel=f"{MEASURES[cost].heading} per question", ylabel=MEASURES[metric].heading)
    plot.legend_of(axes)
    return plot


def differences(summary: Row) -> Plot:
    """Each system's paired difference from each baseline, coloured by the verdict."""
    pairs = summary["comparisons"]
    several = len({pair["baseline"] for pair in pairs}) > 1
    plot = new_plot(1.1 + 0.26 * len(pairs))
    (axes,) = plot.panels()
    for verdict, colour in _VERDICTS.items():
        own = {at: pair for at, pair in enumerate(pairs) if pair["verdict"] == verdict}
        _dots(
            axes, {at: DIFFERENCE.number(p["difference"]) for at, p in own.items()}, colour, verdict
        )
    axes.axvline(0, color="black", linewidth=0.8)
    names = [for_plot(pair["system"]) for pair in pairs]
    baselines = [for_plot(pair["baseline"]) for pair in pairs]
    _name_rows(
        axes, [f"{a} − {b}" for a, b in zip(names, baselines, strict=True)] if several else names
    )
    against = "" if several or not pairs else f" from {baselines[0]}"
    axes.set_xlabel(f"{MEASURES[summary['metric']].heading}: difference{against}")
    plot.legend_of(axes)
    return plot


def by_category(summary: Row) -> Plot:
    """The main metric, in a panel for each category."""
    systems, names, metric = summary["systems"], categories(summary), summary["metric"]
    rows = math.ceil(len(names) / _PANELS_ABREAST) or 1
    plot = new_plot(0.3 + rows * (0.8 + 0.22 * len(systems)))
    panels = plot.panels(rows, math.ceil(len(names) / rows) or 1, sharex=True, sharey=True)
    for axes, (key, title) in zip(panels, names.items(), strict=False):
        found = (measured(system["categories"].get(key), metric) for system in systems.values())
        _dots(axes, dict(enumerate(found)), COLOURS[0])
        axes.set_title(for_plot(title, 26), size=10)
        axes.tick_params(labelbottom=True)
    for axes in panels[len(names) :]:
        axes.set_visible(False)
    _name_rows(panels[0], [for_plot(name) for name in systems])
    plot.supxlabel(MEASURES[metric].heading, size=10)
    return plot


def against_history(summaries: Sequence[Row], metric: str = "recall_at_20") -> Plot:
    """A metric as the memory grows, from runs that differ in `history`."""
    curves: dict[str, list[tuple[Number, Number]]] = {}
    for summary in sorted(summaries, key=lambda each: each["config"]["history"]):
        for name, system in summary["systems"].items():
            if y := measured(system, metric):
                curves.setdefault(name, []).append((Number(100 * summary["config"]["history"]), y))
    plot = new_plot(4)
    (axes,) = plot.panels()
    for number, (name, curve) in enumerate(curves.items()):
        xs, ys = zip(*curve, strict=True)
        points(axes, xs, ys, label=for_plot(name), **look(number))
    axes.set(xlabel="Share of each conversation in memory (%)", ylabel=MEASURES[metric].heading)
    plot.legend_of(axes)
    return plot


def _curves(names: list[str]) -> list[tuple[str, list[str]]]:
    """Each curve's prefix with its systems by size. Any other system stands alone."""
    sized = [match for name in names if (match := _SIZED.fullmatch(name))]
    curves = []
    for name in names:
        prefix = next((match[1] for match in sized if match[0] == name), None)
        members = [m[0] for m in sorted(sized, key=lambda m: int(m[2])) if m[1] == prefix]
        curve = (str(prefix), members) if len(members) > 1 else (name, [name])
        if curve not in curves:
            curves.append(curve)
    return curves


def _token_axis(axes: Axes, tokens: list[float]) -> None:
    if tokens and 0 < 8 * min(tokens) < max(tokens):
        log_across(axes)
        axes.set_xlim(min(tokens) / 1.3, max(tokens) * 1.3)
    else:
        axes.set_xlim(0, max(axes.get_xlim()[1] * 1.03, 10))
        axes.xaxis.set_major_formatter("{x:,g}")


def _dots(axes: Axes, by_row: dict[int, Number | None], colour: str, label: str = "") -> None:
    if known := {Number(row): number for row, number in by_row.items() if number}:
        xs, ys = list(known.values()), list(known)
        points(axes, xs, ys, color=colour, marker="o", linestyle="", label=label, faint=0.7)


def _name_rows(axes: Axes, names: list[str]) -> None:
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(max(len(names), 1) - 0.4, -0.6)
