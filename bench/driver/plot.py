"""The look of all charts, and the one that any results can give: cost against the number of timers.

Each chart has a white ground of its own, so it reads the same on a dark page.
"""

import math
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from .formats import MEASURES, format_count
from .results import Cell

matplotlib.rcParams.update({
    "svg.fonttype": "none",  # text stays text, which keeps the files small
    "svg.hashsalt": "tickwheel",  # the same results give the same bytes
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.titlesize": 10,
    "grid.color": "#e4e4e4",
    "legend.frameon": False,
})
PLAIN_NUMBERS = FuncFormatter(lambda value, _: f"{value:,.10g}")


class Look(NamedTuple):
    colour: str = "#888888"
    line: str = "-"
    marker: str = "o"
    name: str = ""
    ours: bool = False


# The benchmark's contenders, and then the schemes, of which related ones share a colour.
LOOKS = {
    "timer": Look("#0b5cad", name="tickwheel Timer", ours=True),
    "ids": Look("#4fb0e8", name="tickwheel ids", ours=True),
    "event_loop": Look("#0b5cad", name="tickwheel EventLoop", ours=True),
    "libev": Look("#e07b00"), "libuv": Look("#2e9e5b"), "libevent": Look("#c8372d"),
    "asio": Look("#8e5bb5"), "folly": Look("#d976b5"), "priority_queue": Look("#8c6239"),
    "textbook": Look("#a8a520", name="textbook wheel"),
    "timerfd": Look("#222222", name="bare timerfd"),
    "maps/ExpiringMap": Look("#0b5cad", ours=True), "maps/KeyedTimers": Look("#4fb0e8", ours=True),

    "unordered-list": Look("#8c6239", "--", "s"), "sorted-list": Look("#8c6239"),
    "heap": Look("#e07b00"), "lazy-heap": Look("#e07b00", "--", "s"),
    "tree": Look("#c8372d", "-", "^"), "skip-list": Look("#c8372d", "--", "v"),
    "basic-wheel": Look("#222222", ":", "D"), "hashed-sorted": Look("#2e9e5b", "--", "s"),
    "hashed": Look("#2e9e5b"), "hierarchical": Look("#8e5bb5", "-", "^"),
    "linux": Look("#4fb0e8", "-", "v"), "tickwheel": Look("#0b5cad", ours=True),
}


def look_of(scheme: str) -> Look:
    """A variant, such as libev/lazy, has a broken line in the colour of its family."""
    family, _, variant = scheme.partition("/")
    look = LOOKS.get(family, Look())
    if variant and scheme not in LOOKS:
        return look._replace(line=":" if variant == "lazy" else "--",
                             name=f"{look.name or family}, {variant}")
    look = LOOKS.get(scheme, look)
    return look._replace(name=look.name or scheme)


def line_style(scheme: str) -> dict[str, Any]:
    look = look_of(scheme)
    return {"color": look.colour, "linestyle": look.line, "label": look.name,
            "linewidth": 2.5 if look.ours else 1.2, "zorder": 3 if look.ours else 2}


def save(figure: Figure, path: Path) -> None:
    figure.savefig(path, bbox_inches="tight", pad_inches=0.15, metadata={"Date": None})


class Point(NamedTuple):
    timers: int
    value: float
    capped: bool


Lines = dict[str, list[Point]]


def _panels(cells: list[Cell]) -> dict[str, Lines]:
    panels: dict[str, Lines] = defaultdict(lambda: defaultdict(list))
    for workload in dict.fromkeys(cell.workload for cell in cells):
        for key, measure in MEASURES.items():
            title = measure.title if workload == "load" else f"{workload}: {measure.title}"
            for cell in cells:
                if cell.workload == workload and cell.timers > 0 and cell.figures.get(key, 0) > 0:
                    panels[title][cell.scheme].append(Point(
                        cell.timers, cell.figures[key] / measure.stored_per_unit,
                        cell.status == "capped"))
    return panels


def _marked_line(scheme: str) -> dict[str, Any]:
    return {**line_style(scheme), "marker": look_of(scheme).marker, "markersize": 3.5}


def _draw_panel(axes: Axes, title: str, lines: Lines) -> None:
    for scheme, points in lines.items():
        style = _marked_line(scheme)
        axes.loglog(*zip(*(point[:2] for point in points)), **style)
        if capped := [point[:2] for point in points if point.capped]:
            axes.loglog(*zip(*capped), **{**style, "linestyle": "none", "markersize": 6,
                                          "markerfacecolor": "white"})
    low, high = axes.get_ylim()
    steps = (1,) if high > 1000 * low else (1, 3) if high > 30 * low else (1, 1.5, 2, 3, 5, 7)
    axes.yaxis.set(major_locator=LogLocator(subs=steps, numticks=20),
                   major_formatter=PLAIN_NUMBERS, minor_locator=NullLocator())
    counts = sorted({point.timers for points in lines.values() for point in points})
    axes.set_xticks(counts, map(format_count, counts))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_title(title)
    axes.grid(axis="y")


def _legend_entry(scheme: str, cells: list[Cell]) -> Line2D:
    """Says where a scheme's lines stop short, and why."""
    style = _marked_line(scheme)
    for cell in cells:
        if cell.scheme == scheme and cell.status != "complete":
            style["label"] += f" ({cell.status} at {format_count(cell.timers)})"
            break
    return Line2D([], [], **style)


def cost_against_n(cells: list[Cell]) -> Figure | None:
    """A panel for each figure of each workload; None if the cells have no figure."""
    panels = _panels(cells)
    if not panels:
        return None
    columns = min(3, len(panels))
    rows = math.ceil(len(panels) / columns)
    figure = Figure(figsize=(3.3 * columns, 3.3 * rows), layout="constrained")
    figure.get_layout_engine().set(hspace=0.06)
    for place, (title, lines) in enumerate(panels.items(), start=1):
        _draw_panel(figure.add_subplot(rows, columns, place), title, lines)
    hollow = "; a hollow marker is from a run that the time cap cut short"
    capped = any(cell.status == "capped" for cell in cells)
    figure.supxlabel(f"timers (lower is better{hollow if capped else ''})", fontsize=9)
    schemes = dict.fromkeys(cell.scheme for cell in cells)
    figure.legend(handles=[_legend_entry(scheme, cells) for scheme in schemes], loc="upper center",
                  bbox_to_anchor=(0.5, 0), ncol=columns + 1, handlelength=3)
    return figure
