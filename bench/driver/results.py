"""The result format that the benchmark and `tickwheel compare --json` share."""

import json
from dataclasses import dataclass, field
from typing import Any, TextIO

COMMANDS = ("bench", "compare")


@dataclass(frozen=True)
class Cell:
    """One scheme or contender on one workload with one number of timers."""

    workload: str
    scheme: str
    timers: int
    status: str
    took_ns: int
    figures: dict[str, float]
    details: dict[str, Any] = field(default_factory=dict)  # whatever else its command notes

    @classmethod
    def from_json(cls, entry: dict[str, Any]) -> "Cell":
        rest = dict(entry)
        return cls(rest.pop("workload"), rest.pop("scheme"), rest.pop("timers"), rest.pop("status"),
                   rest.pop("took_ns"), dict(rest.pop("figures")), rest)

    def to_json(self) -> dict[str, Any]:
        entry = dict(vars(self))
        del entry["details"]
        return entry | self.details


@dataclass(frozen=True)
class Results:
    command: str
    cells: list[Cell]
    details: dict[str, Any]  # the settings and the machine

    @classmethod
    def load(cls, file: TextIO) -> "Results":
        try:
            rest = dict(json.load(file))
            if (command := rest.pop("command")) not in COMMANDS:
                raise ValueError(f"it is from '{command}'")
            return cls(command, [Cell.from_json(entry) for entry in rest.pop("cells")], rest)
        except (KeyError, TypeError, ValueError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise ValueError(f"{file.name} is neither the benchmark's results.json nor the output "
                             f"of `tickwheel compare --json`: {cause}") from error

    def save(self, file: TextIO) -> None:
        cells = [cell.to_json() for cell in self.cells]
        print(json.dumps({"command": self.command, **self.details, "cells": cells}, indent=1),
              file=file)

    def cell(self, workload: str, timers: int, scheme: str) -> Cell | None:
        key = (workload, timers, scheme)
        return next((cell for cell in self.cells
                     if (cell.workload, cell.timers, cell.scheme) == key), None)

    def figure(self, workload: str, timers: int, scheme: str,
               name: str = "operation_ns") -> float | None:
        """None if that cell did not run, or did not give that figure."""
        cell = self.cell(workload, timers, scheme)
        return cell.figures.get(name) if cell else None

    def speed_up(self, workload: str, timers: int, scheme: str, baseline: str,
                 name: str = "operation_ns") -> float | None:
        """How many times smaller the scheme's figure is; None unless both have it."""
        own, other = (self.figure(workload, timers, each, name) for each in (scheme, baseline))
        return other / own if own and other else None

    def sizes(self, workload: str) -> list[int]:
        return sorted({cell.timers for cell in self.cells
                       if cell.workload == workload and cell.figures})

    def schemes(self, *workloads: str) -> set[str]:
        return {cell.scheme for cell in self.cells if cell.workload in workloads and cell.figures}
