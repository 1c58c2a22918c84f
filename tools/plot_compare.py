#!/usr/bin/python3
"""Draws cost against N, from `tickwheel compare --json` or the benchmark's results.json."""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "bench"))
from driver import plot
from driver.results import Results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=argparse.FileType(), help="the JSON file, or - for stdin")
    parser.add_argument("chart", type=Path, help="the file to write: .svg or .png")
    arguments = parser.parse_args()
    try:
        figure = plot.cost_against_n(Results.load(arguments.results).cells)
    except (TypeError, ValueError) as error:
        parser.error(str(error))
    if figure is None:
        parser.error(f"{arguments.results.name} has no figures to draw")
    try:
        plot.save(figure, arguments.chart)
    except (OSError, ValueError) as error:
        parser.error(f"cannot write {arguments.chart}: {error}")


if __name__ == "__main__":
    main()
