"""Runs cells, each time in a fresh process, and reduces their runs to figures."""

import json
import os
import platform
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy

from .contenders import TICKWHEEL
from .results import Cell, Results

# The results' names for the figures that contenders, which may be built elsewhere, call otherwise.
RENAMED = {"ns_per_op": "operation_ns", "bytes_fresh": "bytes"}
# The figures that each series counts towards, with its longest entry.
LONGEST = {"add": ["longest_add_ns"], "erase": ["longest_erase_ns"],
           "quiet_ticks": ["longest_quiet_ns", "longest_tick_ns"]}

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
            self.samples.setdefault(RENAMED.get(name, name), []).append(value)
        for name, nanoseconds in result["series"].items():
            best = self.series.get(name, nanoseconds)
            if len(best) != len(nanoseconds):
                self.failure = f"the number of {name} differs between runs"
                return
            # Entry k is the same work in each run, while an interrupt hits a different one.
            self.series[name] = numpy.minimum(best, nanoseconds)

    def summary(self):
        figures = {name: min(values) for name, values in self.samples.items()}
        details = {"arguments": self.cell.arguments, "shortened": self.cell.shortened,
                   "samples": self.samples}
        if self.failure:
            figures, details = {}, {"reason": self.failure}
        elif "lateness" in self.series:
            late = self.series["lateness"] / 1000
            figures.update(mean_us=late.mean(), p50_us=numpy.percentile(late, 50),
                           p99_us=numpy.percentile(late, 99), max_us=late.max(),
                           early=int((late < 0).sum()))
            details["percentiles_us"] = [[percent, round(numpy.percentile(late, percent), 1)]
                                         for percent in PERCENTILES]
        else:
            for name, series in self.series.items():
                for figure in LONGEST.get(name, ["longest_tick_ns"]):
                    figures[figure] = max(figures.get(figure, 0), int(series.max(initial=0)))
        return Cell(self.cell.workload.name, self.cell.contender.name, self.cell.timers,
                    "failed" if self.failure else "complete", round(self.seconds * 1e9), figures,
                    details)


def _describe_machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {
        "cpu": model[1] if model else platform.machine(),
        "cores": os.cpu_count(),
        "memory_gib": round(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30),
        "kernel": f"{platform.system()} {platform.release().split('-')[0]}",
        "libc": " ".join(platform.libc_ver()),
    }


def _repeats_of(workload, asked):
    return asked if asked and workload.repeats > 1 else workload.repeats


def _show_progress(done, total, started, cell):
    minutes, seconds = divmod(int(time.monotonic() - started), 60)
    line = f"[{done + 1}/{total} {minutes}:{seconds:02}] {cell}"
    if sys.stderr.isatty():
        print(f"\r\033[K{line}", end="\n" if done + 1 == total else "", file=sys.stderr, flush=True)
    elif done % 20 == 0:
        print(line, file=sys.stderr, flush=True)


def run(cells, repeats, huge_pages):
    """Goes through all cells once for each repeat, so that a slow spell spoils one run of each."""
    environment = dict(os.environ)
    if huge_pages:
        environment["GLIBC_TUNABLES"] = HUGE_PAGES
    all_runs = [Runs(cell) for cell in cells]
    turns = sorted(((repeat, runs) for runs in all_runs
                    for repeat in range(_repeats_of(runs.cell.workload, repeats))),
                   key=lambda turn: turn[0])

    started = time.monotonic()
    for done, (_, runs) in enumerate(turns):
        _show_progress(done, len(turns), started, runs.cell)
        if runs.failure is None:
            runs.run_once(environment)

    contenders = [cell.contender for cell in cells]
    return Results("bench", [runs.summary() for runs in all_runs], {
        "machine": _describe_machine(),
        "builds": sorted({contender.build for contender in contenders}),
        "versions": {"tickwheel" if each.family in TICKWHEEL else each.family: each.version
                     for each in contenders if each.version},
        "huge_pages": huge_pages,
    })
