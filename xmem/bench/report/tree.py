"""A memory's tree, with one recall's path through it.

Themes and their semantics stand on the left, and episodes and their messages on the right. A line
across joins a semantic to the episodes that it was said in. The rest of the tree is only counted.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from textwrap import wrap
from typing import get_args

from matplotlib.axes import Axes
from matplotlib.patches import Patch, PathPatch, Rectangle
from matplotlib.path import Path
from rich.cells import cell_len

from xmem.bench.report.plots import Plot
from xmem.bench.report.table import printable
from xmem.memory import Memory
from xmem.nodes import Level
from xmem.results import Decision, Item, Recall

# Each action's word, fill and edge. A node with several takes the colours of the first.
_ACTIONS = {
    "select": ("selected", "#d3e8f5", "#0072b2"),
    "admit": ("admitted", "#cfeee4", "#009e73"),
    "refuse": ("refused", "#fbe0cc", "#d55e00"),
    "skip": ("skipped", "#eeeeee", "#999999"),
}
_LEGEND = ("Stage I selected", "Stage II admitted", "Stage II refused", "Skipped, with no probe")
_GREY = "#555555"
_SOURCES = 3
_MARGIN = 0.15
# Lengths are in inches. A column has its left edge, its width and its most lines of text.
_COLUMNS = {
    "theme": (_MARGIN, 1.9, 2),
    "semantic": (2.45, 3.5, 4),
    "episode": (6.75, 2.7, 3),
    "message": (9.85, 3.5, 3),
}
_WIDTH, _LINE, _PAD, _GAP, _CHAR, _POINTS = 13.5, 0.155, 0.06, 0.07, 0.068, 8.5


@dataclass
class _Box:
    """A node, or with no `item` the children that are not drawn."""

    level: Level
    lines: list[str]
    item: Item | None = None
    captions: list[str] = field(default_factory=list)
    fill: str = "white"
    edge: str = "#bbbbbb"
    is_cited: bool = False
    top: float = 0.0

    @property
    def height(self) -> float:
        return (len(self.captions) + len(self.lines)) * _LINE + 2 * _PAD

    @property
    def middle(self) -> float:
        return self.top + self.height / 2


_Family = tuple[_Box, list[_Box]]


def draw_recall(memory: Memory, recall: Recall, title: str = "") -> Plot:
    """The part of the tree that a recall went through, as a matplotlib figure.

    It shows the themes and semantics that Stage I selected, and the evidence that Stage II
    admitted or refused, each with the uncertainty before and after its probe.
    """
    sources = [source for item in recall.items for source in item.sources]
    return draw_trace(memory, recall.trace, sources, title)


def draw_trace(
    memory: Memory, trace: Sequence[Decision], sources: Collection[str], title: str = ""
) -> Plot:
    """As `draw_recall`, from a trace and the ids of the messages that the context stands on."""
    items = _on_path(memory, trace, sources)
    notes = _notes(trace)
    boxes = {id: _box(item, notes[id], id in sources) for id, item in items.items()}
    left = _families(memory, boxes, notes, "theme", "semantic")
    right = _families(memory, boxes, notes, "episode", "message")

    episode_of = {child.item.id: top for top, own in right for child in own if child.item}
    across = [
        (child, episode_of[source])
        for _, children in left
        for child in children
        for source in (child.item.sources if child.item else ())
        if source in episode_of
    ]
    heading, footer = _wrapped(title, _WIDTH * 0.7, 3), _footer(trace)
    start = 0.6 + 0.22 * len(heading)
    bottom = _stack(left, start)
    # Episodes follow the order of their semantics, so that few lines cross.
    places = {id(episode): semantic.middle for semantic, episode in reversed(across)}
    right.sort(key=lambda family: places.get(id(family[0]), bottom))
    bottom = max(bottom, _stack(right, start))
    height = bottom + len(footer) * _LINE + 0.5

    plot = Plot(figsize=(_WIDTH, height))
    axes = plot.add_axes((0, 0, 1, 1), xlim=(0, _WIDTH), ylim=(height, 0))
    axes.set_axis_off()
    _text(axes, _MARGIN, 0.12, "\n".join(heading), size=12)
    drawn = [box for top, children in left + right for box in (top, *children)]
    for level in get_args(Level):
        count = sum(box.level == level and box.item is not None for box in drawn)
        label = f"{level.title()}s: {count} of {memory.page(level, limit=0).total:,}"
        _text(axes, _COLUMNS[level][0], start - 0.27, label, size=10, weight="bold")
    for one, other in across + [(top, child) for top, own in left + right for child in own]:
        _join(axes, one, other)
    for box in drawn:
        _draw(axes, box)
    for at, line in enumerate(footer):
        _text(axes, _MARGIN, bottom + at * _LINE, line)
    _legend(axes)
    return plot


def _on_path(
    memory: Memory, trace: Sequence[Decision], sources: Collection[str]
) -> dict[str, Item]:
    """A semantic that was said many times is drawn with its first few messages only."""
    items = {id: memory.get(id) for step in trace if step.action != "skip" for id in step.ids}
    said = [item.sources for item in items.values() if item.level == "semantic"]
    repeats = {id for ids in said for id in ids[_SOURCES:]}
    messages = [id for ids in said for id in ids[:_SOURCES]]
    messages += [id for id in sources if id not in repeats]
    return items | {id: memory.get(id) for id in messages}


def _footer(trace: Sequence[Decision]) -> list[str]:
    """What the reader said to each probe, and why the gate stopped."""
    probes = [step for step in trace if step.tokens and step.action != "check"]
    lines = [
        f"Probe {number} ({step.action}: {step.reason}). Uncertainty {_change(step)}. "
        f'The reader said "{step.answer or ""}".'
        for number, step in enumerate(probes, 1)
    ]
    lines += [f"It stopped because {step.reason}." for step in trace if step.action == "stop"]
    lines += [f"The check found that {step.reason}." for step in trace if step.action == "check"]
    return [part for line in lines for part in _wrapped(line, _WIDTH - 2 * _MARGIN, 1)]


def _change(step: Decision) -> str:
    """An empty answer has no uncertainty to show."""
    ends = [step.after] if step.action == "start" else [step.before, step.after]
    return " → ".join("unknown" if each is None else f"{each:.2f}" for each in ends)


def _notes(trace: Sequence[Decision]) -> dict[str, list[tuple[str, str]]]:
    """By id, each action on a node and its caption. Probes are numbered in the order made."""
    notes: dict[str, list[tuple[str, str]]] = defaultdict(list)
    probes = 0
    for step in trace:
        probes += step.tokens > 0
        if step.action in _ACTIONS:
            caption = _ACTIONS[step.action][0]
            caption += f" by probe {probes}: {_change(step)}" if step.tokens else ""
            for id in step.ids:
                notes[id].append((step.action, caption))
    return notes


def _box(item: Item, notes: list[tuple[str, str]], is_cited: bool = False) -> _Box:
    _, width, most = _COLUMNS[item.level]
    name = item.id if item.level in ("theme", "semantic") else f"{item.id}, {item.time:%Y-%m-%d}"
    told = list(dict.fromkeys(text for _, text in notes))
    lines = [f"{name}, {told.pop(0)}" if told and " " not in told[0] else name, *told]
    captions = [part for line in lines for part in _wrapped(line, width, 2)]
    box = _Box(item.level, _wrapped(item.attributed, width, most), item, captions)
    if actions := [action for action in _ACTIONS if action in dict(notes)]:
        _, box.fill, box.edge = _ACTIONS[actions[0]]
    box.is_cited = is_cited
    return box


def _families(
    memory: Memory,
    boxes: dict[str, _Box],
    notes: dict[str, list[tuple[str, str]]],
    upper: Level,
    lower: Level,
) -> list[_Family]:
    """Each node of the upper level that is on the path or has a child there, with its children."""
    tops: dict[str, _Box] = {id: box for id, box in boxes.items() if box.level == upper}
    children = defaultdict(list)
    for id, box in boxes.items():
        if box.level == lower:
            parent = next(iter(memory.page(upper, of=id).items), None)
            if (key := parent.id if parent else "") not in tops:
                # History has no theme.
                tops[key] = _box(parent, notes[key]) if parent else _Box(upper, [f"no {upper}"])
            children[key].append(box)
    for key, top in tops.items():
        if not top.item:
            continue
        order = {id: at for at, id in enumerate(top.item.children)}
        children[key].sort(key=lambda box: order.get(box.item.id if box.item else "", 0))
        if others := [id for id in order if id not in boxes][: len(order) - len(children[key])]:
            texts = " | ".join(memory.get(id).attributed for id in others[:3])
            count = f"{len(others)} {'more' if children[key] else lower + 's' * (len(others) > 1)}"
            children[key].append(_Box(lower, _wrapped(f"{count}: {texts}", _COLUMNS[lower][1], 1)))
    return [(top, children[key]) for key, top in tops.items()]


def _stack(families: list[_Family], top: float) -> float:
    """Set each family under the last, with the parent beside its children. Returns the bottom."""
    for parent, children in families:
        needed = sum(child.height + _GAP for child in children) - _GAP
        height = max(needed, parent.height)
        parent.top, at = top + (height - parent.height) / 2, top + (height - needed) / 2
        for child in children:
            child.top, at = at, at + child.height + _GAP
        top += height + 2.5 * _GAP
    return top


def _wrapped(text: str, width: float, most: int) -> list[str]:
    text = printable(text[:2000])
    wide = max(cell_len(text), 1) / max(len(text), 1)  # as in Chinese
    return wrap(text, int((width - 2 * _PAD) / _CHAR / wide), max_lines=most, placeholder=" …")


def _draw(axes: Axes, box: _Box) -> None:
    left, width, _ = _COLUMNS[box.level]
    frame = Rectangle((left, box.top), width, box.height, facecolor=box.fill, edgecolor=box.edge)
    if not box.item:
        frame.set(linestyle=":")
    if box.is_cited:
        frame.set(edgecolor="black", linewidth=1.6)
    axes.add_patch(frame)
    for at, line in enumerate(box.captions + box.lines):
        is_faint = at < len(box.captions) or not box.item
        style = {"color": _GREY if is_faint else "black", "clip_path": frame, "clip_on": True}
        _text(axes, left + _PAD, box.top + _PAD + at * _LINE, line, **style)


def _join(axes: Axes, one: _Box, other: _Box) -> None:
    x0, x1 = sum(_COLUMNS[one.level][:2]), _COLUMNS[other.level][0]
    bend = (x0 + x1) / 2
    points = [(x0, one.middle), (bend, one.middle), (bend, other.middle), (x1, other.middle)]
    curve = Path(points, [Path.MOVETO, *[Path.CURVE4] * 3])
    colour = one.edge if one.level == "semantic" else other.edge
    axes.add_patch(PathPatch(curve, fill=False, color=colour, linestyle="-" if other.item else ":"))


def _legend(axes: Axes) -> None:
    handles = [
        Patch(facecolor=fill, edgecolor=edge, label=label)
        for (_, fill, edge), label in zip(_ACTIONS.values(), _LEGEND, strict=True)
    ]
    cited = Patch(facecolor="white", edgecolor="black", linewidth=1.6, label="The context cites it")
    axes.legend(handles=[*handles, cited], loc="lower left", ncols=5, frameon=False, fontsize=9)


def _text(axes: Axes, x: float, y: float, text: str, **style: object) -> None:
    """A user's `$` is no mathematics."""
    axes.text(x, y, text, {"size": _POINTS} | style, va="top", parse_math=False)
