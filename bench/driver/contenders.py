"""Finds the contenders' executables and asks each what it can run."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

TICKWHEEL = ("timer", "ids", "hosted", "maps", "event_loop", "threads")


@dataclass(frozen=True)
class Contender:
    """One idiom of one executable: a row of the tables."""

    family: str
    variant: str
    path: Path
    version: str
    build: str
    workloads: frozenset

    @property
    def name(self):
        return f"{self.family}/{self.variant}" if self.variant else self.family


def family_of(name):
    return name.split("/")[0]


def display_order(name):
    """tickwheel first, the bare timerfd last, and the peers between them by name."""
    family = family_of(name)
    rank = TICKWHEEL.index(family) if family in TICKWHEEL else len(TICKWHEEL)
    return family == "timerfd", rank, family, name


def _ask(family, path):
    listing = subprocess.run([path, "--list"], capture_output=True, text=True, check=False)
    if listing.returncode != 0 or not listing.stdout.startswith("{"):
        raise ValueError(f"{path} does not answer --list as a contender. {listing.stderr.strip()}")
    menu = json.loads(listing.stdout)
    return [
        Contender(family, variant, path, menu["version"], menu["build"], frozenset(workloads))
        for variant, workloads in menu["variants"].items()
    ]


def discover(build, extras):
    paths = {path.name: path for path in (build / "bench" / "contenders").glob("*")}
    if not paths:
        raise ValueError(f"no contenders in {build}: build the target 'benchmarks' first")
    for name, path in extras:
        if name in paths:
            raise ValueError(f"there is already a contender named {name}")
        paths[name] = path
    found = [contender for name, path in paths.items() for contender in _ask(name, path)]
    return sorted(found, key=lambda contender: display_order(contender.name))
