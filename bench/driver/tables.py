"""The figures and their ratios, as Markdown tables."""

from itertools import groupby

from .catalog import EAGER_AND_SLOW, WORKLOADS, format_count

LABELS = {
    "ns_per_op": "ns/op",
    "longest_us": "longest µs",
    "longest_quiet_us": "longest µs before firing",
    "bytes_fresh": "bytes/timer, fresh",
    "bytes_churned": "bytes/timer, after churn",
    "kib_after_peak": "KiB held after the peak",
    "mean_us": "mean µs",
    "p50_us": "p50 µs",
    "p99_us": "p99 µs",
    "max_us": "max µs",
}
WITH_RATIO = ("ns_per_op", "longest_us", "longest_quiet_us")


def format_number(value):
    if abs(value) >= 100 or value == int(value):
        return f"{value:,.0f}"
    return f"{value:.2f}" if abs(value) < 1 else f"{value:.1f}"


def format_ratio(ratio):
    return f"{ratio:.2g}×" if ratio < 1 else f"{format_number(ratio)}×"


def markdown(title, header, rows):
    """The first column is aligned left, and the others right."""
    widths = [max(3, *map(len, column)) for column in zip(header, *rows)]
    rule = ["-" * widths[0]] + ["-" * (width - 1) + ":" for width in widths[1:]]

    def line(first, *rest):
        return "| " + " | ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]) + " |"

    return "\n".join([f"## {title}", "", *(line(*row) for row in (header, rule, *rows)), ""])


def _shortened(name, timers, contender):
    return contender in EAGER_AND_SLOW and any(
        workload.name == name and timers in workload.shortened for workload in WORKLOADS)


def _entry(report, column, contender, baseline):
    workload, timers, figure = column
    value = report.figure(workload, timers, contender, figure)
    if value is None:
        return ""
    mark = "*" if _shortened(workload, timers, contender) else ""
    ratio = report.speed_up(workload, timers, contender, baseline, figure)
    if figure in WITH_RATIO and ratio and contender != baseline:
        return f"{format_number(value)}{mark} ({format_ratio(ratio)})"
    return format_number(value) + mark


def _table(report, title, workloads, baseline):
    columns = [(workload.name, timers, figure) for workload in workloads
               for timers in report.sizes(workload.name) for figure in workload.figures]
    if not columns:
        return None
    # What all columns have in common goes into the title.
    unit = workloads[0].figures[0] if len(workloads[0].figures) == 1 else None
    if unit:
        title += f" ({LABELS.get(unit, unit)})"
    header = [
        " ".join(filter(None, (
            len(workloads) > 1 and workload,
            workloads[0].sizes != (1,) and format_count(timers),
            figure != unit and LABELS.get(figure, figure))))
        for workload, timers, figure in columns
    ]
    rows = [[contender, *(_entry(report, column, contender, baseline) for column in columns)]
            for contender in report.contenders(*(workload.name for workload in workloads))]
    return markdown(title, ["", *header], rows)


def _preamble(report, baseline):
    machine = "{cpu}, {cores} cores, {memory_gib} GiB, {kernel}, {libc}".format(**report.machine)
    return "\n".join([
        f"Machine: {machine}; huge pages {'for all' if report.huge_pages else 'not asked for'}.",
        f"Build: {'; '.join(report.builds)}.",
        f"Versions: {', '.join(map(' '.join, report.versions.items()))}.",
        f"Best of {report.repeats}; memory, lateness and wakeups-real run once.",
        f"In brackets: the speed-up over {baseline}. *: from a shortened run.",
        "",
    ])


def render(report, baseline):
    tables = [_table(report, title, list(workloads), baseline)
              for title, workloads in groupby(WORKLOADS, lambda workload: workload.table)]
    return "\n".join([_preamble(report, baseline), *filter(None, tables)])
