"""Runs cells, each time in a fresh process, and reduces their runs to figures."""

import json
import os
import subprocess
import sys
import time

import numpy

from .report import Report, describe_machine

# The lateness chart needs the distribution; these points of it are saved.
PERCENTILES = (0, 0.5, *range(1, 100), 99.5, 100)

# malloc asks for huge pages only for large regions. The last two make it carve small blocks from
# such regions too, or a pool of small segments would get none.
HUGE_PAGES = ":".join(f"glibc.malloc.{setting}" for setting in
                      ("hugetlb=1", f"mmap_threshold={32 << 20}", f"top_pad={32 << 20}"))


class Runs:
    """What the runs of one cell have given so far."""

    def __init__(self, cell):
        self.cell = cell
        self.samples = {}
        self.series = {}
        self.seconds = 0.0
        self.failure = None

    def run_once(self, environment):
        cell = self.cell
        command = [cell.contender.path, cell.workload.name, "--variant", cell.contender.variant,
                   "--timers", str(cell.timers), *cell.arguments]
        if self.seconds:
            command.append("--no-drain")  # the first run has checked what is left at the end
        started = time.monotonic()
        process = subprocess.run(command, env=environment, capture_output=True, text=True,
                                 check=False)
        if process.returncode == 0:
            self._add(json.loads(process.stdout))
        else:
            self.failure = f"exit status {process.returncode}: {process.stderr.strip()}"
        self.seconds += time.monotonic() - started

    def _add(self, result):
        for name, value in result["figures"].items():
            self.samples.setdefault(name, []).append(value)
        for name, nanoseconds in result["series"].items():
            microseconds = numpy.array(nanoseconds) / 1000
            best = self.series.get(name, microseconds)
            if len(best) != len(microseconds):
                self.failure = f"the number of {name} differs between runs"
                return
            # Entry k is the same work in each run, while an interrupt hits a different one.
            self.series[name] = numpy.minimum(best, microseconds)

    def summary(self):
        figures = {name: min(values) for name, values in self.samples.items()}
        entry = {"workload": self.cell.workload.name, "timers": self.cell.timers,
                 "contender": self.cell.contender.name, "arguments": self.cell.arguments,
                 "seconds": round(self.seconds, 2), "figures": figures, "samples": self.samples}
        if "lateness" in self.series:
            late = self.series["lateness"]
            figures.update(mean_us=late.mean(), p50_us=numpy.percentile(late, 50),
                           p99_us=numpy.percentile(late, 99), max_us=late.max(),
                           early=int((late < 0).sum()))
            entry["percentiles_us"] = [[percent, round(numpy.percentile(late, percent), 1)]
                                       for percent in PERCENTILES]
        elif self.series:
            figures["longest_us"] = max(series.max(initial=0) for series in self.series.values())
        if "quiet_ticks" in self.series:
            figures["longest_quiet_us"] = self.series["quiet_ticks"].max(initial=0)
        return entry


def _show_progress(done, total, started, cell):
    minutes, seconds = divmod(int(time.monotonic() - started), 60)
    line = f"[{done + 1}/{total} {minutes}:{seconds:02}] {cell}"
    if sys.stderr.isatty():
        print(f"\r\033[K{line}", end="\n" if done + 1 == total else "", file=sys.stderr, flush=True)
    elif done % 20 == 0:
        print(line, file=sys.stderr, flush=True)


def run(cells, repeats, huge_pages):
    """Goes through all cells `repeats` times, so that a slow spell spoils one run of each."""
    environment = dict(os.environ)
    if huge_pages:
        environment["GLIBC_TUNABLES"] = HUGE_PAGES
    all_runs = [Runs(cell) for cell in cells]
    turns = [runs for repeat in range(repeats) for runs in all_runs
             if repeat == 0 or not runs.cell.workload.once]

    started = time.monotonic()
    for done, runs in enumerate(turns):
        _show_progress(done, len(turns), started, runs.cell)
        if runs.failure is None:
            runs.run_once(environment)

    contenders = [cell.contender for cell in cells]
    return Report(
        machine=describe_machine(),
        builds=sorted({contender.build for contender in contenders}),
        versions={each.family: each.version for each in contenders if each.version},
        repeats=repeats,
        huge_pages=huge_pages,
        cells=[runs.summary() for runs in all_runs if runs.failure is None],
        failures=[f"{runs.cell}: {runs.failure}" for runs in all_runs if runs.failure])
