import os
import re
import shlex
import unittest
from datetime import datetime, timedelta, timezone

from command import SOURCE, report, rows, run, text

BERLIN = ("--zone", "Europe/Berlin")


def marked(expression: str, start: str, count: int) -> list[tuple[str, str | None]]:
    """Each run in Berlin, without its year, and its mark."""
    runs = report("next", expression, *BERLIN, "--from", start, "--count", str(count))["runs"]
    return [(each["local"][5:], each["clock_change"]) for each in runs]


class Next(unittest.TestCase):
    def refuses(self, arguments: list[str], cause: str) -> None:
        result = run("next", *arguments)
        self.assertEqual((result.returncode, result.stdout), (2, ""), arguments)
        self.assertIn(cause, result.stderr)

    def test_runs_in_local_time_and_utc(self) -> None:
        result = report("next", " 0  9 * * mon-fri", "--zone", "europe/berlin",
                        "--from", "2025-03-28", "--count", "2")
        self.assertEqual((result["expression"], result["zone"], result["from"]),
                         ("0 9 * * mon-fri", "Europe/Berlin", "2025-03-27T23:00:00Z"))
        self.assertEqual(result["runs"], [
            {"local": "2025-03-28T09:00:00+01:00", "utc": "2025-03-28T08:00:00Z",
             "unix": 1743148800, "clock_change": None},
            {"local": "2025-03-31T09:00:00+02:00", "utc": "2025-03-31T07:00:00Z",
             "unix": 1743404400, "clock_change": "new_offset"}])

    def test_a_gap_is_marked(self) -> None:
        self.assertEqual(marked("30 2 * * *", "2025-03-30", 2),
                         [("03-30T03:00:00+02:00", "moved"), ("03-31T02:30:00+02:00", None)])
        self.assertEqual(marked("30 * * * *", "2025-03-30 01:00", 2),
                         [("03-30T01:30:00+01:00", None), ("03-30T03:30:00+02:00", "after_gap")])

    def test_a_repeated_hour_is_marked(self) -> None:
        first = ("10-26T02:30:00+02:00", "first_pass")
        self.assertEqual(marked("30 2 * * *", "2025-10-26", 2),
                         [first, ("10-27T02:30:00+01:00", "new_offset")])
        self.assertEqual(marked("30 * * * *", "2025-10-26 01:45", 3),
                         [first, ("10-26T02:30:00+01:00", "second_pass"),
                          ("10-26T03:30:00+01:00", None)])
        self.assertEqual(marked("30 2 * * *", "2025-10-26 02:10+01:00", 1),
                         [("10-27T02:30:00+01:00", None)])

    def test_by_default_it_gives_ten_runs_from_now_in_the_local_zone(self) -> None:
        result = report("next", "@daily")
        self.assertEqual((result["zone"], len(result["runs"])), ("local", 10))
        start = datetime.fromisoformat(result["from"])
        self.assertLess(abs(start - datetime.now(timezone.utc)), timedelta(minutes=5))
        output = run("next", "@daily", "--from", "2025-01-01",
                     env={**os.environ, "TZ": "America/St_Johns"}).stdout
        self.assertIn("Thu 2025-01-02 00:00:00 -03:30 2025-01-02 03:30:00", rows(output))

    def test_ways_to_write_the_start(self) -> None:
        for typed in ("2025-07-01 09:00", " 2025-7-1  9:00:00 ", "2025-07-01T07:00Z",
                      "2025-07-01T07:00:00.999Z", "2025-07-01 07:00 UTC",
                      "2025-07-01T12:30:00+05:30", "2025-07-01 03:00 -0400"):
            self.assertEqual(report("next", "@daily", *BERLIN, "--from", typed)["from"],
                             "2025-07-01T07:00:00Z", typed)

    def test_a_schedule_that_ends_says_so(self) -> None:
        output = text("next", "CRON_TZ=America/New_York * 2 * 3 sun#2", "--from", "2025-01-01")
        self.assertEqual(rows(output)[2:], ["There are no more, up to the year 9999."])

    def test_mistakes_are_refused_with_their_cause(self) -> None:
        self.refuses([], "expression")
        self.refuses(["0 25 * * *"], "tickwheel: the cron field 'hour' is '25'")
        self.refuses(["0", "9", "1", "1", "1"], "in quotes")
        self.refuses(["@daily", "--zone", "Berlin"], "'Berlin' is unknown")
        self.refuses(["CRON_TZ=UTC @daily", *BERLIN], "--zone would have no effect")
        self.refuses(["@daily", "--count", "1M"], "--count: '1M' is too many")
        for typed in ("01/02/2025", "01-02-03", "2025-02-30", "2025-01-01 9pm", "2025-01-01 24:00",
                      "2025-01-01 09:00 CET", "2025-01-01-09:00", "2025-01-01 09:00+99", ""):
            self.refuses(["@daily", "--from", typed], f"--from: '{typed}' is not a time")
        self.refuses(["@daily", *BERLIN, "--from", "2025-03-30 02:30"], "is skipped")
        self.refuses(["@daily", *BERLIN, "--from", "2025-10-26 02:30"], "add +02:00 or +01:00")

    def test_the_manual_shows_what_it_prints(self) -> None:
        manual = (SOURCE / "docs/tool.md").read_text(encoding="utf-8")
        examples = re.findall(r"```console\n\$ tickwheel (next .*?)\n(.*?)```", manual, re.DOTALL)
        self.assertTrue(examples)
        for command, output in examples:
            self.assertEqual(text(*shlex.split(command)), output)
