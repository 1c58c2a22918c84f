"""The results of one run, as saved in results.json."""

import json
import os
import platform
import re
from dataclasses import asdict, dataclass
from pathlib import Path

from .contenders import display_order


def describe_machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {
        "cpu": model[1] if model else platform.machine(),
        "cores": os.cpu_count(),
        "memory_gib": round(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30),
        "kernel": f"{platform.system()} {platform.release()}",
        "libc": " ".join(platform.libc_ver()),
    }


@dataclass
class Report:
    machine: dict
    builds: list
    versions: dict
    repeats: int
    huge_pages: bool
    cells: list
    failures: list

    @classmethod
    def load(cls, path):
        try:
            return cls(**json.loads(path.read_text()))
        except (TypeError, ValueError) as error:
            raise ValueError(f"{path} is not a result of this benchmark: {error}") from error

    def save(self, path):
        path.write_text(json.dumps(asdict(self), indent=1) + "\n")

    def cell(self, workload, timers, contender):
        key = (workload, timers, contender)
        return next((cell for cell in self.cells
                     if (cell["workload"], cell["timers"], cell["contender"]) == key), None)

    def figure(self, workload, timers, contender, name="ns_per_op"):
        """None if that cell did not run."""
        cell = self.cell(workload, timers, contender)
        return cell and cell["figures"][name]

    def speed_up(self, workload, timers, contender, baseline, name="ns_per_op"):
        """How many times smaller the contender's figure is; None unless both ran."""
        own, other = (self.figure(workload, timers, each, name) for each in (contender, baseline))
        return other / own if own and other else None

    def sizes(self, workload):
        return sorted({cell["timers"] for cell in self.cells if cell["workload"] == workload})

    def contenders(self, *workloads):
        names = {cell["contender"] for cell in self.cells if cell["workload"] in workloads}
        return sorted(names, key=display_order)
