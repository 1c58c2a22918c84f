import json
import time
import unittest

from command import US, report, rows, run, text

METHODS = ["sleep_for", "timerfd", "loop", "loop-spin", "thread"]


def bucket_of(method, lateness):
    return next(bucket for bucket in method["histogram"]
                if bucket["below_us"] is None or lateness < bucket["below_us"])


class Precision(unittest.TestCase):
    def test_every_wait_is_counted_and_none_is_early(self):
        result = report("precision", "--count", "20", "--wait", "250us")
        self.assertEqual((result["count"], result["wait_ns"]), (20, 250 * US))
        self.assertEqual([method["method"] for method in result["methods"]], METHODS)
        for method in result["methods"]:
            self.assertEqual(method["early"], 0)
            ranks = [0, *(method[f"{rank}_us"] for rank in ("min", "p50", "p90", "p99", "max"))]
            self.assertEqual(ranks, sorted(ranks))
            used = [bucket for bucket in method["histogram"] if bucket["waits"]]
            self.assertEqual(sum(bucket["waits"] for bucket in used), 20)
            self.assertEqual(used[0], bucket_of(method, method["min_us"]))
            self.assertEqual(used[-1], bucket_of(method, method["max_us"]))

    def test_the_statistics_of_two_waits(self):
        for method in report("precision", "--count", "2", "--wait", "1ns")["methods"]:
            low, high = method["min_us"], method["max_us"]
            self.assertAlmostEqual(method["mean_us"], (low + high) / 2)
            self.assertAlmostEqual(method["jitter_us"], (high - low) / 2)
            self.assertEqual((method["p50_us"], method["p90_us"]), (low, high))

    def test_a_long_run_really_waits_and_shows_progress_on_stderr(self):
        began = time.monotonic()
        result = run("precision", "--count", "1", "--wait", "300ms", "--json")
        took = time.monotonic() - began
        late = sum(method["max_us"] for method in json.loads(result.stdout)["methods"]) / 1e6
        self.assertGreaterEqual(took, 5 * 0.3 + late)
        self.assertRegex(result.stderr, r"\[\d/5\] waits of 300ms\n")

    def test_the_text_has_a_summary_and_a_histogram(self):
        output = text("precision", "--count", "1", "--wait", "100us")
        self.assertIn("method mean jitter min p50 p90 p99 max early", rows(output))
        self.assertIn("late, us " + " ".join(METHODS), rows(output))
        self.assertEqual(output.count("########## 1"), len(METHODS))
