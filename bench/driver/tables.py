"""The figures and their ratios, as the Markdown tables of docs/performance.md."""

from itertools import groupby

from .catalog import WORKLOADS
from .contenders import display_order
from .formats import MEASURES, format_count, format_number, format_ratio


def _markdown(header, rows, rule="--:"):
    """The first column is aligned left, and the others as `rule` says."""
    widths = [max(3, *map(len, column)) for column in zip(header, *rows)]
    rules = ["-" * widths[0]] + [rule.rjust(width, "-") for width in widths[1:]]
    pad = str.rjust if rule.endswith(":") else str.ljust

    def line(first, *rest):
        return "| " + " | ".join([first.ljust(widths[0]), *map(pad, rest, widths[1:])]) + " |"

    return "\n".join(line(*row) for row in (header, rules, *rows))


def _lateness(figures):
    early = f", **{figures['early']} early**" if figures["early"] else ""
    return f"{format_number(figures['p50_us'])} / {format_number(figures['p99_us'])}{early}"


def _entry(results, column, contender, baseline):
    workload, timers, figure = column
    cell = results.cell(workload.name, timers, contender)
    if cell is None or not cell.figures:
        return ""
    if figure == "p50_us":
        return _lateness(cell.figures)
    text = format_number(cell.figures[figure] / MEASURES[figure].stored_per_unit)
    text += "*" if cell.details["shortened"] else ""
    baseline = baseline or workload.baseline
    ratio = results.speed_up(workload.name, timers, contender, baseline, figure)
    if figure.endswith("_ns") and ratio and contender != baseline:
        text += f" ({format_ratio(ratio)})"
    return text


def _heading(column, workloads):
    """Names what may differ between the columns of a table."""
    workload, timers, figure = column
    words = [workload.label if len(workloads) > 1 else "",
             format_count(timers) if len(workload.sizes) > 1 else ""]
    if len(workload.figures) > 1:
        one_unit = len({MEASURES[each].unit for each in workload.figures}) == 1
        words.append(MEASURES[figure].name if one_unit else MEASURES[figure].title)
    return " ".join(filter(None, words))


def _table(results, title, workloads, baseline):
    columns = [(workload, timers, figure) for workload in workloads
               for timers in results.sizes(workload.name) for figure in workload.figures]
    if not columns:
        return None
    contenders = results.schemes(*(workload.name for workload in workloads))
    rows = [[f"`{contender}`", *(_entry(results, column, contender, baseline) for column in columns)]
            for contender in sorted(contenders, key=display_order)]
    header = ["", *(_heading(column, workloads) for column in columns)]
    return f"**{title}**\n\n{_markdown(header, rows)}\n"


def _setting(details):
    machine = "{cpu}, {cores} cores, {memory_gib} GiB, {kernel}, {libc}".format(**details["machine"])
    pages = ", huge pages for all" if details["huge_pages"] else ""
    return _markdown(["", ""], [
        ["Machine", machine + pages],
        ["Build", "; ".join(details["builds"])],
        ["Versions", ", ".join(map(" ".join, details["versions"].items()))],
    ], rule="---") + "\n"


def render(results, baseline):
    """Without a baseline, each workload's ratios refer to its own."""
    tables = [_table(results, title, list(workloads), baseline)
              for title, workloads in groupby(WORKLOADS, lambda workload: workload.table)]
    key = (f"In brackets: the speed-up over {baseline or 'the row that has none'}. "
           "*: from a shortened run.\n")
    return "\n".join([_setting(results.details), key, *filter(None, tables)])
