"""The SVG charts. Each has a white ground of its own, so it reads the same on a dark page."""

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, FuncFormatter, LogLocator, NullLocator

from .catalog import M, WORKLOADS, format_count
from .contenders import TICKWHEEL, family_of
from .tables import format_number, format_ratio

STYLE = {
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
}
COLOURS = {
    "timer": "#0b5cad", "ids": "#4fb0e8", "event_loop": "#0b5cad", "libev": "#e07b00",
    "libuv": "#2e9e5b", "libevent": "#c8372d", "asio": "#8e5bb5", "folly": "#d976b5",
    "priority_queue": "#8c6239", "textbook": "#a8a520", "floor": "#222222", "timerfd": "#222222",
}
NAMES = {"timer": "tickwheel Timer", "ids": "tickwheel ids", "event_loop": "tickwheel EventLoop",
         "floor": "memory floor", "textbook": "textbook wheel", "timerfd": "bare timerfd"}
PLAIN_NUMBERS = FuncFormatter(lambda value, _: f"{value:,.10g}")


def _label(contender):
    family, _, variant = contender.partition("/")
    return ", ".join(filter(None, (NAMES.get(family, family), variant)))


def _colour(contender):
    return COLOURS.get(family_of(contender), "#888888")


def _line_style(contender):
    return {"color": _colour(contender), "label": _label(contender),
            "linestyle": "--" if "/" in contender else ":" if contender == "floor" else "-",
            "linewidth": 2.4 if family_of(contender) in TICKWHEEL else 1.2}


def _panels(count, width, height, **sharing):
    figure = Figure(figsize=(width, height), layout="constrained")
    return figure, figure.subplots(1, count, squeeze=False, **sharing)[0]


def _legend_below(figure, columns):
    entries = {label: handle for axes in figure.axes
               for handle, label in zip(*axes.get_legend_handles_labels())}
    figure.legend(entries.values(), entries, loc="upper center", bbox_to_anchor=(0.5, 0),
                  ncol=columns)


def speed_ups(report, baseline):
    """Each workload at its largest size up to 1M, and add-cancel with no others waiting."""
    faces = ("timer", "ids")
    rows = {}
    for workload in ("add-cancel", "churn", "refresh", "burst", "periodic", "lifecycle"):
        largest = 0 if workload == "add-cancel" else M
        timers = max((size for size in report.sizes(workload) if size <= largest), default=None)
        ratios = [report.speed_up(workload, timers, face, baseline) for face in faces]
        if all(ratios):
            rows[f"{workload}\n{format_count(timers)} timers" if timers else workload] = ratios
    if not rows:
        return None
    figure, (axes,) = _panels(1, 7.5, 3.2)
    for index, face in enumerate(faces):
        ratios = [row[index] for row in rows.values()]
        bars = axes.bar([place + 0.38 * index - 0.19 for place in range(len(rows))], ratios, 0.36,
                        color=_colour(face), label=_label(face))
        axes.bar_label(bars, [format_ratio(ratio) for ratio in ratios], padding=2)
    axes.axhline(1, color=_colour(baseline), linewidth=1.5, label=f"{_label(baseline)} = 1×")
    axes.set_xticks(range(len(rows)), rows)
    axes.set(title=f"Speed-up over {_label(baseline)} (higher is better)", yticks=[])
    axes.margins(y=0.1)
    axes.spines.left.set_visible(False)
    _legend_below(figure, 3)
    return figure


def cost_against_n(report):
    workloads = [name for name in ("churn", "refresh", "lifecycle") if report.sizes(name)]
    if not workloads:
        return None
    figure, panels = _panels(len(workloads), 9, 3.8, sharey=True)
    for axes, workload in zip(panels, workloads):
        sizes = report.sizes(workload)
        for contender in report.contenders(workload):
            if "/" not in contender or contender == "libev/lazy":
                costs = [report.figure(workload, timers, contender) for timers in sizes]
                axes.loglog(sizes, costs, marker="o", markersize=3, **_line_style(contender))
        axes.set(title=workload, xlabel="live timers")
        axes.set_xticks(sizes, map(format_count, sizes))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.yaxis.set(major_locator=LogLocator(subs=(1, 3)), major_formatter=PLAIN_NUMBERS,
                       minor_locator=NullLocator())
        axes.grid(axis="y")
    panels[0].set_ylabel("ns per operation (lower is better)")
    _legend_below(figure, 4)
    return figure


def longest_tick(report):
    workloads = [each for each in WORKLOADS
                 if each.name.startswith("tick-") and report.sizes(each.name)]
    if not workloads:
        return None
    contenders = report.contenders(*(workload.name for workload in workloads))
    figure, panels = _panels(len(workloads), 9.5, 1.3 + 0.28 * len(contenders),
                             sharex=True, sharey=True)
    for axes, workload in zip(panels, workloads):
        timers = report.sizes(workload.name)[0]
        for place, contender in enumerate(contenders):
            if longest := report.figure(workload.name, timers, contender, workload.figures[0]):
                bars = axes.barh(place, longest, color=_colour(contender), log=True,
                                 alpha=0.55 if "/" in contender else 1)
                axes.bar_label(bars, [format_number(longest)], padding=2, fontsize=8)
        quiet = "\nbefore firing" if "quiet" in workload.figures[0] else ""
        axes.set_title(f"{workload.name.removeprefix('tick-')}, {format_count(timers)}{quiet}")
        axes.margins(x=0.1)
    shortest, longest = panels[0].get_xlim()
    panels[0].set_xlim(min(shortest, 1), longest * 30)  # room for the labels
    panels[0].xaxis.set(major_locator=FixedLocator((1, 100, 10_000)), major_formatter=PLAIN_NUMBERS,
                        minor_locator=NullLocator())
    panels[0].set_yticks(range(len(contenders)), map(_label, contenders))
    panels[0].invert_yaxis()
    figure.supxlabel("longest tick, µs (logarithmic; lower is better)", fontsize=9)
    return figure


def lateness(report):
    titles = {"lateness-idle-1ms": "idle", "lateness-io-1ms": "I/O every 330 µs",
              "lateness-work-1ms": "I/O, and 500 µs of work"}
    workloads = [name for name in titles if report.sizes(name)]
    if not workloads:
        return None
    figure, panels = _panels(len(workloads), 9, 3.4, sharex=True, sharey=True)
    for axes, workload in zip(panels, workloads):
        for contender in report.contenders(workload):
            percents, late = zip(*report.cell(workload, 1, contender)["percentiles_us"])
            axes.plot(late, percents, **_line_style(contender))
        axes.set_xscale("symlog", linthresh=10, linscale=0.5)
        axes.axvspan(-2_000, 0, color="#fbe9e7", zorder=0)
        axes.text(-2, 104, "early", color="#c8372d", ha="right", va="top")
        axes.set(title=titles[workload], xlim=(-2_000, 5_000), xticks=(-100, 0, 10, 100, 1_000))
        axes.xaxis.set_major_formatter(PLAIN_NUMBERS)
        axes.grid()
    panels[0].set_ylabel("% of waits at most this late")
    figure.supxlabel("lateness of a 1 ms wait, µs", fontsize=9)
    _legend_below(figure, 4)
    return figure


def draw_all(report, baseline, folder):
    """Writes each chart that the report has cells for, and removes an older one otherwise."""
    folder.mkdir(parents=True, exist_ok=True)
    with matplotlib.rc_context(STYLE):
        figures = {"speed-ups": speed_ups(report, baseline), "cost": cost_against_n(report),
                   "longest-tick": longest_tick(report), "lateness": lateness(report)}
        for name, figure in figures.items():
            path = folder / f"{name}.svg"
            path.unlink(missing_ok=True)
            if figure:
                figure.savefig(path, bbox_inches="tight", pad_inches=0.15, metadata={"Date": None})
