import json
import resource
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

from command import MS, SOURCE, report, rows, run, text

SCHEMES = ["unordered-list", "sorted-list", "heap", "lazy-heap", "tree", "skip-list", "basic-wheel",
           "hashed-sorted", "hashed", "hierarchical", "linux", "tickwheel"]
COSTS = {"start_ns", "refresh_ns", "stop_ns", "tick_ns", "expiry_ns", "total_ns"}
# So that a busy machine cannot cap a small cell.
PATIENT = ("compare", "--cap", "1h")


def cells(*arguments):
    return report(*PATIENT, *arguments)["cells"]


class Load(unittest.TestCase):
    def test_every_scheme_runs_those_that_are_not_cancelled(self):
        found = cells("--count", "50,200", "--cancel", "90%", "--refresh", "0.5")
        self.assertEqual([(cell["scheme"], cell["status"], cell["fired"]) for cell in found],
                         [(scheme, "complete", fired) for fired in (5, 20) for scheme in SCHEMES])
        for cell in found:
            self.assertEqual(set(cell["figures"]), COSTS)
            self.assertGreater(min(cell["figures"].values()), 0)

    def test_what_did_not_happen_has_no_figure(self):
        for arguments, missing, fired in (
                (("--cancel", "1"), {"expiry_ns"}, 0),
                (("--cancel", "0", "--refresh", "0"), {"stop_ns", "refresh_ns"}, 40),
                (("--delay", "1ms"), set(), 20),
                (("--delay", "1ms..10ms"), set(), 20)):
            for cell in cells("--count", "40", *arguments):
                self.assertEqual((set(cell["figures"]), cell["fired"]), (COSTS - missing, fired))

    def test_only_the_basic_wheel_refuses_long_delays(self):
        arguments = ("--count", "20", "--delay", "1h..49d")
        for cell in cells(*arguments):
            if cell["scheme"] == "basic-wheel":
                self.assertEqual((cell["status"], cell["figures"]), ("refused", {}))
                self.assertIn("span", cell["reason"])
            else:
                self.assertEqual((cell["status"], cell["fired"]), ("complete", 10))
        self.assertRegex(text(*PATIENT, *arguments), r"refused \(basic-wheel\): .*span")

    def test_the_cap_ends_a_cell_in_its_set_up(self):
        # Sorting a million timers into a list would outlast this test's timeout.
        arguments = ("compare", "--schemes", "sorted-list", "--count", "1M,2M", "--cap", "200ms")
        capped, skipped = report(*arguments)["cells"]
        self.assertEqual((capped["status"], capped["figures"]), ("capped", {}))
        self.assertGreaterEqual(capped["took_ns"], 200 * MS)
        self.assertEqual((skipped["status"], skipped["took_ns"]), ("skipped", 0))
        table = rows(text(*arguments))
        self.assertIn("sorted-list 1M capped", table)
        self.assertIn("sorted-list 2M skipped", table)
        self.assertTrue(any(row.startswith("capped: stopped after 200ms") for row in table))

    def test_a_cell_that_dies_fails_the_run_and_the_others_go_on(self):
        def limit():
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_CPU, (2, 3))

        result = run(*PATIENT, "--schemes", "sorted-list,basic-wheel", "--count", "300k",
                     "--delay", "1h..2h", "--json", preexec_fn=limit)
        died, after = json.loads(result.stdout)["cells"]
        self.assertEqual((result.returncode, died["status"], after["status"]),
                         (1, "failed", "refused"))
        self.assertIn(f"signal {signal.SIGXCPU.value}", died["reason"])

    def test_bytes_are_measured_from_a_thousand_timers(self):
        few, many = cells("--schemes", "heap", "--count", "10,5k")
        self.assertNotIn("bytes", few["figures"])
        self.assertGreater(many["figures"]["bytes"], 16)  # A callback and a deadline at the least.


class BenchmarkWorkloads(unittest.TestCase):
    def test_each_passes_its_own_count_on_an_exact_and_a_late_scheme(self):
        found = cells("--workloads", "all", "--schemes", "tickwheel,linux", "--count", "20")
        self.assertEqual({cell["status"] for cell in found}, {"complete"})
        operation = {"operation_ns"}
        self.assertEqual({cell["workload"]: set(cell["figures"]) for cell in found}, {
            "load": COSTS, "add-cancel": operation, "churn": operation, "refresh": operation,
            "burst": operation, "lifecycle": operation, "periodic": operation,
            "longest-tick": {"longest_tick_ns"}, "memory": set()})

    def test_memory(self):
        (cell,) = cells("--workloads", "memory", "--schemes", "tickwheel", "--count", "5k")
        self.assertEqual(set(cell["figures"]), {"bytes", "bytes_churned"})


class Chart(unittest.TestCase):
    def plot(self, results):
        with tempfile.TemporaryDirectory() as folder:
            chart = Path(folder, "chart.svg")
            result = subprocess.run([sys.executable, SOURCE / "tools/plot_compare.py", "-", chart],
                                    input=results, capture_output=True, text=True, check=False)
            return result, chart.read_bytes() if chart.exists() else None

    def test_it_names_every_scheme_and_cost(self):
        result, chart = self.plot(text(*PATIENT, "--count", "10,100", "--delay", "2m", "--json"))
        self.assertEqual(result.returncode, 0, result.stderr)
        labels = set(ElementTree.fromstring(chart).itertext())
        self.assertLessEqual({*SCHEMES, "start, ns", "expiry, ns", "basic-wheel (refused at 10)"}
                             - {"basic-wheel"}, labels)

    def test_it_draws_what_the_benchmark_saves(self):
        script = """
import sys
from driver.results import Cell, Results
cells = [Cell("churn-real", "libev/lazy", timers, "complete", 1, {"operation_ns": 30.0})
         for timers in (1_000, 100_000)]
Results("bench", cells, {}).save(sys.stdout)
"""
        saved = subprocess.check_output([sys.executable, "-c", script], cwd=SOURCE / "bench", text=True)
        result, chart = self.plot(saved)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertLessEqual({"libev, lazy", "churn-real: ns per operation", "100k"},
                             set(ElementTree.fromstring(chart).itertext()))

    def test_other_json_is_refused(self):
        result, chart = self.plot(text("explain", "1s", "--json"))
        self.assertEqual((result.returncode, chart), (2, None))
        self.assertIn("tickwheel compare --json", result.stderr)
