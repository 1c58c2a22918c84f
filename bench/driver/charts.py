"""The benchmark's SVG charts."""

from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, NullLocator

from .catalog import WORKLOADS
from .contenders import display_order
from .formats import MEASURES, format_count, format_number, format_ratio
from .plot import PLAIN_NUMBERS, cost_against_n, line_style, look_of, save

HEADLINE = ("churn-real", "refresh-real")


def _contenders(results, *workloads):
    return sorted(results.schemes(*workloads), key=display_order)


def _panels(count, width, height, **sharing):
    figure = Figure(figsize=(width, height), layout="constrained")
    return figure, figure.subplots(1, count, squeeze=False, **sharing)[0]


def _legend_below(figure, columns):
    entries = {label: handle for axes in figure.axes
               for handle, label in zip(*axes.get_legend_handles_labels())}
    figure.legend(entries.values(), entries, loc="upper center", bbox_to_anchor=(0.5, 0),
                  ncol=columns)


def speed_ups(results, baseline):
    """Churn and refresh on the real clock."""
    cases = [(workload, timers) for workload in HEADLINE for timers in results.sizes(workload)]
    ratios = {contender: [results.speed_up(*case, contender, baseline) for case in cases]
              for contender in ("timer", "ids", "libev/fresh-now") if contender != baseline}
    ratios = {contender: row for contender, row in ratios.items() if row and all(row)}
    if not ratios:
        return None
    figure, (axes,) = _panels(1, 8.5, 3.2)
    width = 0.84 / len(ratios)
    for index, (contender, row) in enumerate(ratios.items()):
        look = look_of(contender)
        shift = width * (index + 0.5) - 0.42
        bars = axes.bar([place + shift for place in range(len(cases))], row, width * 0.94,
                        color=look.colour, alpha=1 if look.ours else 0.45, label=look.name)
        axes.bar_label(bars, map(format_ratio, row), padding=2, fontsize=8)
    look = look_of(baseline)
    axes.axhline(1, color=look.colour, linewidth=1.5, label=f"{look.name} = 1×", zorder=0)
    axes.set_xticks(range(len(cases)), [f"{workload.removesuffix('-real')}\n"
                                        f"{format_count(timers)} timers" for workload, timers in cases])
    axes.set(title=f"Speed-up over {look.name} on the real clock (higher is better)", yticks=[])
    axes.margins(y=0.1)
    axes.spines.left.set_visible(False)
    _legend_below(figure, 4)
    return figure


def cost(results):
    return cost_against_n([cell for cell in results.cells if cell.workload in HEADLINE
                           and ("/" not in cell.scheme or cell.scheme.startswith("libev/"))])


def longest_tick(results):
    workloads = [each for each in WORKLOADS
                 if each.name.startswith("tick-") and results.sizes(each.name)]
    if not workloads:
        return None
    contenders = _contenders(results, *(workload.name for workload in workloads))
    figure, panels = _panels(len(workloads), 9.5, 1.3 + 0.28 * len(contenders),
                             sharex=True, sharey=True)
    for axes, workload in zip(panels, workloads):
        timers = results.sizes(workload.name)[0]
        for place, contender in enumerate(contenders):
            if longest := results.figure(workload.name, timers, contender, workload.figures[0]):
                longest /= MEASURES[workload.figures[0]].stored_per_unit
                bars = axes.barh(place, longest, color=look_of(contender).colour, log=True,
                                 alpha=0.55 if "/" in contender else 1)
                axes.bar_label(bars, [format_number(longest)], padding=2, fontsize=8)
        quiet = "\nbefore firing" if "quiet" in workload.figures[0] else ""
        axes.set_title(f"{workload.name.removeprefix('tick-')}, {format_count(timers)}{quiet}")
        axes.margins(x=0.1)
    shortest, longest = panels[0].get_xlim()
    panels[0].set_xlim(min(shortest, 1), longest * 30)  # room for the labels
    panels[0].xaxis.set(major_locator=FixedLocator((1, 100, 10_000)), major_formatter=PLAIN_NUMBERS,
                        minor_locator=NullLocator())
    panels[0].set_yticks(range(len(contenders)), [look_of(each).name for each in contenders])
    panels[0].invert_yaxis()
    figure.supxlabel("longest tick, µs (logarithmic; lower is better)", fontsize=9)
    return figure


def lateness(results):
    titles = {"lateness-idle-1ms": "idle", "lateness-io-1ms": "I/O every 330 µs",
              "lateness-work-1ms": "I/O, and 500 µs of work"}
    workloads = [name for name in titles if results.sizes(name)]
    if not workloads:
        return None
    figure, panels = _panels(len(workloads), 9, 3.4, sharex=True, sharey=True)
    for axes, workload in zip(panels, workloads):
        for contender in _contenders(results, workload):
            percents, late = zip(*results.cell(workload, 1, contender).details["percentiles_us"])
            axes.plot(late, percents, **line_style(contender))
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


def draw_all(results, baseline, folder):
    """Writes each chart that the results have cells for, and removes an older one otherwise."""
    folder.mkdir(parents=True, exist_ok=True)
    figures = {"speed-ups": speed_ups(results, baseline), "cost": cost(results),
               "longest-tick": longest_tick(results), "lateness": lateness(results)}
    for name, figure in figures.items():
        path = folder / f"{name}.svg"
        path.unlink(missing_ok=True)
        if figure:
            save(figure, path)
