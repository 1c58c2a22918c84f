"""What people type: the spellings that are taken, and the messages for those that are not."""

import json
import os
import subprocess
import unittest

from command import DAY, HOUR, MINUTE, MS, SECOND, US, report, run, text

TINY = ("compare", "--schemes", "heap", "--count", "10")


class Accepted(unittest.TestCase):
    def test_durations(self):
        for typed, meant in {
            "1.5s": 1_500 * MS, "50m45s": 50 * MINUTE + 45 * SECOND, "2h": 2 * HOUR, "1d": DAY,
            "250us": 250 * US, "250\u00b5s": 250 * US, "250\u03bcs": 250 * US, "7ns": 7, "0s": 0,
            ".3s": 300 * MS, "0.25h": 15 * MINUTE, "1.000000001s": SECOND + 1,
            "1h 30 min": 90 * MINUTE, "2 days": 2 * DAY, "1_000ms": SECOND,
            "1.50000000000000000000s": 1_500 * MS, "106751d": 106_751 * DAY,
            "1d1h1m1s1ms1us1ns": DAY + HOUR + MINUTE + SECOND + MS + US + 1,
        }.items():
            with self.subTest(typed):
                self.assertEqual(report("explain", typed)["delay_ns"], meant)

    def test_a_printed_duration_reads_back(self):
        for meant in (1, 1_050, 999 * MS, MINUTE + 1, DAY + 2 * SECOND + 30 * MS):
            printed = text("explain", f"{meant}ns").split()[3].rstrip(",")
            self.assertEqual(report("explain", printed)["delay_ns"], meant)

    def test_counts_are_sorted_and_unique(self):
        cells = report("compare", "--schemes", "heap", "--cap", "1ms",
                       "--count", "1M,100k, 2.5K,2_500,1e3,7")["cells"]
        self.assertEqual([cell["timers"] for cell in cells], [7, 1_000, 2_500, 100_000, 1_000_000])

    def test_shares(self):
        for typed, meant in {"0": 0, "1": 1, "0.9": 0.9, "90%": 0.9, "0.5%": 0.005, "100%": 1}.items():
            with self.subTest(typed):
                self.assertEqual(report(*TINY, "--cancel", typed)["load"]["cancelled"], meant)

    def test_ranges(self):
        for typed, meant in {"1ms..1.5s": (MS, 1_500 * MS), "1s-2m": (SECOND, 2 * MINUTE),
                             "30s": (30 * SECOND, 30 * SECOND)}.items():
            with self.subTest(typed):
                load = report(*TINY, "--delay", typed)["load"]
                self.assertEqual((load["shortest_delay_ns"], load["longest_delay_ns"]), meant)

    def test_json_goes_before_or_after_the_subcommand(self):
        self.assertEqual(json.loads(text("--json", "explain", "1s")), report("explain", "1s"))

    def test_version(self):
        self.assertEqual(text("--version"), f"tickwheel {os.environ['TICKWHEEL_VERSION']}\n")

    def test_help(self):
        for command in ("compare", "precision", "explain"):
            self.assertIn(command, text("--help"))
            self.assertIn(f"Example: tickwheel {command}", text(command, "--help"))


class Refused(unittest.TestCase):
    def check(self, command, cases):
        """Each case is a value, and the part of the message that gives the fix."""
        for typed, fix in cases.items():
            with self.subTest(typed):
                self.refuses((*command, typed), f"'{typed}'", fix)

    def refuses(self, arguments, *parts):
        result = run("--json", *arguments)
        self.assertEqual((result.returncode, result.stdout), (2, ""))
        for part in parts:
            self.assertIn(part, result.stderr)

    def test_durations(self):
        self.check(["explain"], {
            "50": "50ms or 50s", "0": "0s", "1m30": "30s", "-5s": "negative", "soon": "like 250us",
            "": "like 250us", "1.2.3s": "like 250us", "5w": "use ns, us", "1M": "use ns, us",
            "1e3s": "unit 'e'", "1,5s": "unit ','", "5s5s": "each unit once", "5s1m": "largest first",
            "0.5ns": "fewer decimals", "106752d": "106751d", "106751d24h": "106751d",
            "99999999999999999999ns": "106751d", "18446744073709551617s": "106751d",
        })

    def test_counts(self):
        self.check(["compare", "--count"], {
            "0": "1 or more", "-1": "negative", "1.5": "whole number", "1m": "100k or 1M",
            "many": "100k or 1M", "1,000": "1000 or 1k", "500G": "memory; use at most",
            "99999999999G": "smaller", "1e99": "100k or 1M",
        })
        self.check(["precision", "--count"], {"11M": "at most 10M"})

    def test_shares(self):
        for option in ("--cancel", "--refresh"):
            self.check(["compare", option], {
                "90": "0% to 100%", "1.01": "0 to 1", "101%": "0% to 100%", "-0.1": "negative",
                "nan": "0.9 or 90%", "5%%": "0.9 or 90%",
            })

    def test_delays(self):
        self.check(["compare", "--delay"], {
            "2s..1s": "write 1s..2s", "250us": "whole milliseconds", "0s..1s": "from 1ms",
            "1.5ms": "whole milliseconds", "50d": "to 49d",
        })

    def test_waits_and_caps(self):
        self.check(["precision", "--wait"], {"0s": "more than 0s", "2h": "at most 1h"})
        self.check(["compare", "--cap"], {"0s": "more than 0s", "5": "5s"})

    def test_names(self):
        self.check(["compare", "--schemes"], {"calendar": "lazy-heap"})
        self.check(["compare", "--workloads"], {"storm": "churn"})

    def test_geometries(self):
        self.check(["explain", "1s", "--geometry"], {
            "sundial": "classic, clock, tokio", "60x1s,60x1h": "level 1", "1x1s": "2 to",
            "60x0s": "positive", "1Gx1s": "2 to",
        })

    def test_the_message_names_the_option(self):
        self.refuses(["explain", "1s", "--start", "7"], "--start: '7'")

    def test_an_option_that_would_be_ignored(self):
        self.refuses(["compare", "--workloads", "churn", "--cancel", "1"], "--cancel", "add 'load'")

    def test_commands(self):
        self.refuses([], "compare")
        self.refuses(["compere"], "compere")
        self.refuses(["explain"], "delay")
        self.refuses(["precision", "--fast"], "--fast")
        self.refuses(["explain", "1s", "--start", "1s", "--start", "2s"], "--start")

    def test_a_full_disk_is_an_error(self):
        with open("/dev/full", "wb") as full:
            result = subprocess.run([os.environ["TICKWHEEL"], "explain", "1s"], stdout=full,
                                    stderr=subprocess.PIPE, check=False)
        self.assertEqual(result.returncode, 1)
        self.assertIn(b"cannot write", result.stderr)
