#!/usr/bin/python3
"""Draws the output of `tickwheel compare --json` as one chart of cost against N."""

import argparse
import json
import math
import sys
from collections import defaultdict
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullLocator

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "bench"))
from driver.catalog import format_count
from driver.charts import COLOURS, PLAIN_NUMBERS, STYLE

# Related schemes share a colour, and differ in line and marker.
LOOKS = {
    "unordered-list": ("#8c6239", "--", "s"), "sorted-list": ("#8c6239", "-", "o"),
    "heap": ("#e07b00", "-", "o"), "lazy-heap": ("#e07b00", "--", "s"),
    "tree": ("#c8372d", "-", "^"), "skip-list": ("#c8372d", "--", "v"),
    "basic-wheel": ("#222222", ":", "D"), "hashed-sorted": ("#2e9e5b", "--", "s"),
    "hashed": ("#2e9e5b", "-", "o"), "hierarchical": ("#8e5bb5", "-", "^"),
    "linux": ("#4fb0e8", "-", "v"), "tickwheel": (COLOURS["timer"], "-", "o"),
}
# `total_ns` is left out: it is a sum of the others.
TITLES = {
    "start_ns": "start, ns", "refresh_ns": "refresh, ns", "stop_ns": "stop, ns",
    "tick_ns": "tick with nothing due, ns", "expiry_ns": "expiry, ns", "bytes": "bytes per timer",
    "operation_ns": "ns per operation", "longest_tick_ns": "ns",
    "bytes_churned": "bytes per timer after churn",
}


def panels_of(cells):
    """{title: {scheme: [(timers, value, was capped)]}}"""
    panels = defaultdict(lambda: defaultdict(list))
    for workload in dict.fromkeys(cell["workload"] for cell in cells):
        for figure, title in TITLES.items():
            for cell in cells:
                if cell["workload"] == workload and cell["figures"].get(figure, 0) > 0:
                    panel = panels[title if workload == "load" else f"{workload}: {title}"]
                    panel[cell["scheme"]].append(
                        (cell["timers"], cell["figures"][figure], cell["status"] == "capped"))
    return panels


def line_style(scheme):
    colour, line, marker = LOOKS.get(scheme, ("#888888", "-", "o"))
    ours = scheme == "tickwheel"
    return {"color": colour, "linestyle": line, "marker": marker, "markersize": 3.5,
            "linewidth": 2.6 if ours else 1.2, "zorder": 3 if ours else 2}


def draw_panel(axes, title, lines, counts):
    for scheme, points in lines.items():
        style = line_style(scheme)
        timers, values, _ = zip(*points)
        axes.loglog(timers, values, **style)
        if capped := [point[:2] for point in points if point[2]]:
            axes.loglog(*zip(*capped), **{**style, "linestyle": "none", "markersize": 6,
                                          "markerfacecolor": "white"})
    low, high = axes.get_ylim()
    steps = (1,) if high > 1000 * low else (1, 3) if high > 30 * low else (1, 1.5, 2, 3, 5, 7)
    axes.yaxis.set(major_locator=LogLocator(subs=steps, numticks=20),
                   major_formatter=PLAIN_NUMBERS, minor_locator=NullLocator())
    axes.set_xticks(counts, map(format_count, counts))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_title(title)
    axes.grid(axis="y")


def legend_label(scheme, cells):
    """Says where a scheme's lines stop short, and why."""
    for cell in cells:
        if cell["scheme"] == scheme and cell["status"] != "complete":
            return f"{scheme} ({cell['status']} at {format_count(cell['timers'])})"
    return scheme


def draw(report):
    cells = report["cells"]
    panels = panels_of(cells)
    if not panels:
        raise ValueError("it has no figures")
    columns = min(3, len(panels))
    rows = math.ceil(len(panels) / columns)
    figure = Figure(figsize=(3.3 * columns, 3.3 * rows), layout="constrained")
    figure.get_layout_engine().set(hspace=0.06)
    counts = sorted({cell["timers"] for cell in cells})
    for place, (title, lines) in enumerate(panels.items(), start=1):
        draw_panel(figure.add_subplot(rows, columns, place), title, lines, counts)
    figure.supxlabel("timers (lower is better; a hollow marker is from a run that the time cap "
                     "cut short)", fontsize=9)
    handles = [Line2D([], [], label=legend_label(scheme, cells), **line_style(scheme))
               for scheme in dict.fromkeys(cell["scheme"] for cell in cells)]
    figure.legend(handles=handles, loc="upper center", bbox_to_anchor=(0.5, 0), ncol=columns + 1,
                  handlelength=3)
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=argparse.FileType(), help="the JSON file, or - for stdin")
    parser.add_argument("chart", type=Path, help="the file to write: .svg or .png")
    arguments = parser.parse_args()
    with matplotlib.rc_context(STYLE):
        try:
            figure = draw(json.load(arguments.results))
        except (KeyError, TypeError, ValueError) as error:
            parser.error(f"cannot draw {arguments.results.name} ({error}); "
                         "give it the output of `tickwheel compare --json`")
        try:
            figure.savefig(arguments.chart, bbox_inches="tight", pad_inches=0.15,
                           metadata={"Date": None})
        except (OSError, ValueError) as error:
            parser.error(f"cannot write {arguments.chart}: {error}")


if __name__ == "__main__":
    main()
