"""The project's performance targets, judged on the cells that a run has."""

from typing import NamedTuple

from .catalog import K, LARGE, M, WORKLOADS, format_count
from .tables import format_number, format_ratio, markdown

FACES = ("timer", "ids")

# Workload, N, and the speed-up over libev that is wanted of each face.
SPEED_UPS = (
    ("add-cancel", 0, 2, 1.5),
    ("add-cancel", 100 * K, 2, 1.5),
    ("churn", 100 * K, 3, 1.5),
    ("churn", M, 3, 1.5),
    ("refresh", M, 5, 3),
    ("burst", 100 * K, 6, 5),
    ("periodic", 10 * K, 6, 5),
    ("lifecycle", M, 10, 10),
)
# Each allows 2 bytes for the timer's share of the wheel.
BYTES_PER_TIMER = {"timer": 64 + 2, "ids": 56 + 2}
LATER_THAN_TIMERFD_US = 15
CROSS_THREAD_SPEED_UPS = {"libevent": 2, "asio": 10}


class Verdict(NamedTuple):
    subject: str
    contender: str
    wanted: str
    measured: str
    met: bool


def _speed_up(report, workload, timers, face, wanted, figure="ns_per_op", peer="libev"):
    if ratio := report.speed_up(workload, timers, face, peer, figure):
        yield Verdict(f"{workload} {format_count(timers)} against {peer}", face, f"≥ {wanted}×",
                      f"{ratio:.2f}×", ratio >= wanted)


def _throughput(report):
    for workload, timers, *wanted in SPEED_UPS:
        for face, ratio in zip(FACES, wanted):
            yield from _speed_up(report, workload, timers, face, ratio)


def _cross_thread(report):
    for workload in (each for each in WORKLOADS if each.name.startswith("cross-thread")):
        for producers in workload.sizes:
            for peer, ratio in CROSS_THREAD_SPEED_UPS.items():
                yield from _speed_up(report, workload.name, producers, "threads/remote", ratio,
                                     peer=peer)


def _longest_tick(report):
    for workload in (each for each in WORKLOADS if each.name.startswith("tick-")):
        for timers in workload.sizes:
            for face in FACES:
                yield from _speed_up(report, workload.name, timers, face, 1, "longest_us")


def _growth(report):
    def growth(workload, contender):
        small, large = (report.figure(workload, timers, contender) for timers in (M, LARGE))
        return small and large and large / small

    for workload in ("churn", "refresh", "lifecycle"):
        for face in FACES:
            own, floor = growth(workload, face), growth(workload, "floor")
            if own and floor:
                yield Verdict(f"{workload}, growth from 1M to 10M", face,
                              f"≤ {format_ratio(floor)} (floor)", format_ratio(own), own <= floor)


def _memory(report):
    for figure, state in (("bytes_fresh", "fresh"), ("bytes_churned", "after churn")):
        for face, limit in BYTES_PER_TIMER.items():
            if size := report.figure("memory", M, face, figure):
                yield Verdict(f"bytes per timer, {state}", face, f"≤ {limit}", format_number(size),
                              size <= limit)


def _lateness(report):
    for workload in (each.name for each in WORKLOADS if each.name.startswith("lateness-")):
        own, bare = (report.cell(workload, 1, name) for name in ("event_loop", "timerfd"))
        if own and bare:
            behind = own["figures"]["p50_us"] - bare["figures"]["p50_us"]
            early = own["figures"]["early"]
            yield Verdict(f"{workload}, p50 against timerfd", "event_loop",
                          f"≤ +{LATER_THAN_TIMERFD_US} µs, 0 early",
                          f"{behind:+.1f} µs, {early} early",
                          behind <= LATER_THAN_TIMERFD_US and early == 0)


def render(report):
    judges = (_throughput, _cross_thread, _longest_tick, _growth, _memory, _lateness)
    verdicts = [verdict for judge in judges for verdict in judge(report)]
    if not verdicts:
        return "This run has none of the cells that the targets name.\n"
    met = sum(verdict.met for verdict in verdicts)
    rows = [[*verdict[:-1], "met" if verdict.met else "MISSED"] for verdict in verdicts]
    header = ["target", "contender", "wanted", "measured", "verdict"]
    table = markdown(f"Targets: {met} met, of the {len(verdicts)} that this run measured", header, rows)
    if not any(cell["timers"] == LARGE for cell in report.cells):
        table += "\nThe targets at 10M timers, growth among them, need --large.\n"
    return table
