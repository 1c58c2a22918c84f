"""How numbers and figures are written in tables and charts."""

from typing import NamedTuple

K, M = 1_000, 1_000_000


class Measure(NamedTuple):
    """What one key of a cell's `figures` holds. Less is better."""

    name: str
    unit: str
    stored_per_unit: int = 1

    @property
    def title(self) -> str:
        return f"{self.name}, {self.unit}" if self.name else self.unit


# Charts draw these, in this order. The `total_ns` of `tickwheel compare` is a sum of others.
MEASURES = {
    "operation_ns": Measure("", "ns per operation"),
    "start_ns": Measure("start", "ns"),
    "refresh_ns": Measure("refresh", "ns"),
    "stop_ns": Measure("stop", "ns"),
    "tick_ns": Measure("tick with nothing due", "ns"),
    "expiry_ns": Measure("expiry", "ns"),
    "add_ns": Measure("add", "ns"),
    "get_ns": Measure("get", "ns"),
    "touch_ns": Measure("touch", "ns"),
    "set_ns": Measure("set", "ns"),
    "consecutive_ns": Measure("consecutive", "ns"),
    "bucket_multiples_ns": Measure("multiples of the bucket count", "ns"),
    "power_multiples_ns": Measure("multiples of 2³²", "ns"),
    "longest_add_ns": Measure("add", "µs", K),
    "longest_erase_ns": Measure("erase", "µs", K),
    "longest_quiet_ns": Measure("tick before firing", "µs", K),
    "longest_tick_ns": Measure("tick", "µs", K),
    "bytes": Measure("", "bytes per timer"),
    "bytes_churned": Measure("after churn", "bytes per timer"),
    "kib_after_peak": Measure("after the peak", "KiB"),
    "bytes_in_all": Measure("", "bytes"),
    "wakeups": Measure("", "wake-ups"),
}


def parse_count(text: str) -> int:
    factor = {"k": K, "M": M}.get(text[-1:])
    return int(text[:-1]) * factor if factor else int(text)


def format_count(count: int) -> str:
    for suffix, factor in (("M", M), ("k", K)):
        if count >= factor and count % factor == 0:
            return f"{count // factor}{suffix}"
    return str(count)


def format_number(value: float) -> str:
    if abs(value) >= 100 or value == int(value):
        return f"{value:,.0f}"
    return f"{value:.2f}" if abs(value) < 1 else f"{value:.1f}"


def format_ratio(ratio: float) -> str:
    return f"{ratio:.2g}×" if ratio < 1 else f"{format_number(ratio)}×"
