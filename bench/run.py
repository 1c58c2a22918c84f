"""Measures tickwheel against other timer structures. README.md defines the workloads."""

import argparse
import sys
from pathlib import Path

from driver import catalog, charts, contenders, measure, tables
from driver.formats import format_count, parse_count
from driver.results import Results


def names(text):
    return text.split(",")


def counts(text):
    return [parse_count(word) for word in text.split(",")]


def positive(text):
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def name_and_path(text):
    name, path = text.split("=", 1)
    return name, Path(path).resolve()


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--build", type=Path, metavar="DIR", help="measure this CMake build")
    source.add_argument("--redraw", type=Path, metavar="JSON", help="show an earlier run again")
    add = parser.add_argument
    add("-w", "--workload", type=names, metavar="NAMES", help="such as churn,'tick-*'")
    add("-c", "--contender", type=names, metavar="NAMES", help="such as libev,'timer*'")
    add("-n", "--timers", type=counts, metavar="COUNTS", help="such as 100k,1M")
    add("--large", action="store_true", help="add the runs with 10M timers")
    add("--repeats", type=positive, help="runs of each cell (default: 5 or 3, by workload)")
    add("--huge-pages", action="store_true", help="give every contender transparent huge pages")
    add("--tiny", action="store_true", help="shrink every workload, to check correctness only")
    add("--extra", type=name_and_path, action="append", default=[], metavar="NAME=PATH",
        help="add a contender that was built elsewhere")
    add("--list", action="store_true", help="list the chosen cells and run nothing")
    add("--baseline", metavar="NAME", help="of the ratios (default: libev, where it takes part)")
    add("--output", type=Path, metavar="DIR",
        help="for results.json and the charts (default: DIR/bench/results, or beside the JSON)")
    add("--no-charts", action="store_true", help="print the tables only")
    return parser.parse_args()


def choose_cells(arguments):
    found = contenders.discover(arguments.build, arguments.extra)
    selection = catalog.Selection(arguments.workload, arguments.contender, arguments.timers,
                                  arguments.large, arguments.tiny)
    return catalog.choose(selection, found)


def load(path):
    with path.open() as file:
        results = Results.load(file)
    if results.command != "bench":
        raise ValueError(f"{path} is from `tickwheel compare`; tools/plot_compare.py draws it")
    return results


def main(arguments):
    if arguments.redraw:
        output = arguments.output or arguments.redraw.parent
        results = load(arguments.redraw)
    elif arguments.list:
        print(*choose_cells(arguments), sep="\n")
        return 0
    else:
        output = arguments.output or arguments.build / "bench" / "results"
        output.mkdir(parents=True, exist_ok=True)
        results = measure.run(choose_cells(arguments), arguments.repeats, arguments.huge_pages)
        with (output / "results.json").open("w") as file:
            results.save(file)

    print(tables.render(results, arguments.baseline))
    if arguments.baseline and all(cell.scheme != arguments.baseline for cell in results.cells):
        print(f"The tables have no ratios: the baseline {arguments.baseline} is not in this run",
              file=sys.stderr)
    if not arguments.no_charts:
        charts.draw_all(results, arguments.baseline or "libev", output)
    print(f"The results are in {output}", file=sys.stderr)
    failures = [cell for cell in results.cells if cell.status == "failed"]
    for cell in failures:
        print(f"FAILED {cell.workload} {format_count(cell.timers)} {cell.scheme}: "
              f"{cell.details['reason']}", file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    try:
        sys.exit(main(parse_arguments()))
    except (OSError, ValueError) as error:
        sys.exit(f"bench: {error}")
