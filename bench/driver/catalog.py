"""The workloads with their sizes, and the choice of which cells to run."""

import re
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from .contenders import Contender
from .formats import K, M, format_count

LARGE = 10 * M

# These take up to ten times as long as libev with 1M timers. Where they would add minutes and no
# insight, they run only if --contender names them.
SLOW = ("libuv*", "libevent*", "asio*", "folly*")

# These are stopped early where the whole would take seconds. They put no work off, but their
# structure has less time to become shuffled, which if anything flatters them.
EAGER_AND_SLOW = ("libuv", "libevent", "asio", "folly")


@dataclass(frozen=True)
class Workload:
    name: str
    table: str
    sizes: tuple
    figures: tuple = ("operation_ns",)
    baseline: str = "libev"
    repeats: int = 3  # 1: it gives the same result each time, or takes long. --repeats leaves that.
    by_default: bool = True  # or only if --workload names it
    on_request: dict = field(default_factory=dict)  # from this many timers on: these contenders
    arguments: tuple = ()
    shortened: dict = field(default_factory=dict)  # by size: the arguments for EAGER_AND_SLOW
    tiny_arguments: tuple = ("--horizon", "1200")

    @property
    def label(self):
        """Its name, less what the title of its table says."""
        return re.sub("^(tick|lateness|cross-thread)-?|-scattered|-real$", "", self.name)


def _stop_after(operations):
    return ("--operations", str(operations))


def _operations(name, table, sizes, **options):
    tiny = ("--horizon", "1200", *_stop_after(5 * K))
    return Workload(name, table, sizes, tiny_arguments=tiny, **options)


def _real_clock(name):
    return _operations(f"{name}-real", "Real clock, ns", (K, 100 * K, M), repeats=5,
                       arguments=_stop_after(M),
                       shortened=dict.fromkeys((100 * K, M), _stop_after(300 * K)),
                       on_request={0: ("libuv/lazy", "asio/lazy")})


def _real_clock_in_owners(name):
    return _operations(f"{name}-scattered-real", "Real clock, 1M timers in 256-byte owners, ns",
                       (M,), arguments=_stop_after(M), on_request={0: SLOW})


def _in_owners(name, kind):
    return kind(f"{name}-scattered", "Virtual time, 1M timers in 256-byte owners, ns", (M,),
                by_default=False, on_request={0: (*SLOW, "priority_queue")})


def _longest_tick(scenario, figures=("longest_tick_ns",)):
    return Workload(f"tick-{scenario}", "Longest tick, µs", (M, LARGE), figures,
                    on_request={0: (*SLOW, "priority_queue")})


def _lateness(scenario, **options):
    return Workload(f"lateness-{scenario}", "Lateness, p50 / p99 in µs", (1,), ("p50_us",),
                    repeats=1, tiny_arguments=_stop_after(3), **options)


def _cross_thread(name):
    producers = (1, 2, 4)
    return _operations(name, "Across threads, by producers, ns", producers, baseline="libevent",
                       on_request={2: ("libevent/precise",)},
                       shortened=dict.fromkeys(producers, _stop_after(200 * K)))


_MAPS = "maps/std"
_STRUCTURES = "Virtual time, churn and refresh, ns"
_EXPIRY = "Virtual time, expiry (burst with 100k timers, periodic with 10k), ns"
_WAKEUPS = ("operation_ns", "wakeups", "longest_tick_ns")

WORKLOADS = (
    _real_clock("churn"),
    _real_clock("refresh"),
    _real_clock_in_owners("churn"),
    _real_clock_in_owners("refresh"),
    _operations("add-cancel-real", "Real clock, add and cancel, by timers waiting, ns",
                (0, 100 * K), arguments=_stop_after(300 * K)),
    _operations("map-real", "Maps, real clock, 1M entries, ns", (M,), baseline=_MAPS,
                figures=("add_ns", "get_ns", "touch_ns", "set_ns"), arguments=_stop_after(500 * K)),
    Workload("map-longest", "Maps, longest call, µs", (M, LARGE),
             ("longest_add_ns", "longest_erase_ns", "longest_tick_ns"), _MAPS),
    Workload("map-collide", "Maps, adding 80k integer keys, ns for each", (80 * K,),
             ("consecutive_ns", "bucket_multiples_ns", "power_multiples_ns"), _MAPS, repeats=1),
    _operations("churn", _STRUCTURES, (K, 100 * K, M, LARGE), on_request={0: SLOW},
                shortened=dict.fromkeys((100 * K, M), _stop_after(300 * K))),
    Workload("refresh", _STRUCTURES, (K, 100 * K, M, LARGE),
             shortened={M: _stop_after(M), LARGE: _stop_after(LARGE)},
             on_request={0: SLOW, M: ("priority_queue",)}),
    Workload("lifecycle", _EXPIRY, (100 * K, M, LARGE), on_request={M: SLOW}),
    Workload("burst", _EXPIRY, (100 * K,)),
    Workload("periodic", _EXPIRY, (10 * K,), shortened={10 * K: ("--horizon", "6000")}),
    _longest_tick("spread"),
    _longest_tick("one-duration"),
    _longest_tick("one-deadline", ("longest_quiet_ns", "longest_tick_ns")),
    _longest_tick("one-slot"),
    _longest_tick("all-touched"),
    _lateness("idle-100us"),
    _lateness("idle-1ms"),
    _lateness("idle-10ms", by_default=False),
    _lateness("io-1ms"),
    _lateness("work-1ms"),
    _cross_thread("cross-thread"),
    _cross_thread("cross-thread-window"),
    _operations("memory", "Memory with 1M timers", (M,), repeats=1,
                figures=("bytes", "bytes_churned", "kib_after_peak")),
    Workload("footprint", "Bytes of one wheel or loop, by timers", (0, 1), ("bytes_in_all",),
             repeats=1),

    _operations("add-cancel", "Virtual time, add and cancel, by timers waiting, ns", (0, 100 * K),
                by_default=False),
    _in_owners("churn", _operations),
    _in_owners("refresh", Workload),
    _in_owners("lifecycle", Workload),
    Workload("wakeups", "Woken by next_wakeup(), 10 µs ticks, manual time", (K, 100 * K), _WAKEUPS,
             by_default=False),
    Workload("wakeups-real", "Woken by next_wakeup(), 10 µs ticks, real clock", (K, M), _WAKEUPS,
             by_default=False, repeats=1, arguments=("--horizon", "2000"),
             tiny_arguments=("--horizon", "120")),
)


@dataclass(frozen=True)
class Selection:
    """What the command line asks for. A filter of None lets everything through."""

    workloads: list | None
    contenders: list | None
    sizes: list | None
    large: bool
    tiny: bool


@dataclass(frozen=True)
class Cell:
    workload: Workload
    timers: int
    contender: Contender
    arguments: tuple

    @property
    def shortened(self):
        return self.arguments == self.workload.shortened.get(self.timers)

    def __str__(self):
        return f"{self.workload.name} {format_count(self.timers)} {self.contender.name}"


def _matches(name, patterns):
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _filtered(kind, items, patterns):
    for pattern in patterns or ():
        if not any(fnmatchcase(item.name, pattern) for item in items):
            known = ", ".join(item.name for item in items)
            raise ValueError(f"no {kind} matches '{pattern}'. There are: {known}")
    return [item for item in items if patterns is None or _matches(item.name, patterns)]


def _sizes(workload, selection):
    if selection.tiny:
        return sorted({min(size, K) for size in workload.sizes})
    if selection.sizes:
        return [size for size in workload.sizes if size in selection.sizes]
    return [size for size in workload.sizes if size < LARGE or selection.large]


def _takes_part(contender, workload, timers, selection):
    if workload.name not in contender.workloads:
        return False
    return selection.tiny or selection.contenders is not None or not any(
        timers >= size and _matches(contender.name, patterns)
        for size, patterns in workload.on_request.items())


def _arguments(contender, workload, timers, selection):
    if selection.tiny:
        return workload.tiny_arguments
    if contender.name in EAGER_AND_SLOW:
        return workload.shortened.get(timers, workload.arguments)
    return workload.arguments


def choose(selection, contenders):
    """The cells in running order: all contenders of one workload and size follow each other."""
    contenders = _filtered("contender", contenders, selection.contenders)
    cells = [
        Cell(workload, timers, contender, _arguments(contender, workload, timers, selection))
        for workload in _filtered("workload", WORKLOADS, selection.workloads)
        if workload.by_default or selection.workloads or selection.tiny
        for timers in _sizes(workload, selection)
        for contender in contenders
        if _takes_part(contender, workload, timers, selection)
    ]
    if not cells:
        raise ValueError("the filters leave no cell; --list --large shows what there is")
    return cells
