import re
import unittest

from command import DAY, HOUR, MINUTE, MS, SECOND, SOURCE, report, rows, run, text


def path(*arguments):
    """Each (time, level, slot), and then the time of the run."""
    result = report("explain", *arguments)
    stays = [(stay["at_ns"], stay["level"], stay["slot"]) for stay in result["path"]]
    return [*stays, result["runs_at_ns"]]


class Explain(unittest.TestCase):
    def test_the_clock(self):
        self.assertEqual(path("50m45s", "--geometry", "clock"),
                         [(0, 1, 50), (50 * MINUTE, 0, 45), 50 * MINUTE + 45 * SECOND])

    def test_a_start_time_carries_into_the_hours(self):
        day = 11 * DAY
        self.assertEqual(
            path("50m45s", "--geometry", "clock", "--start", "11d10h24m30s"),
            [(day + 10 * HOUR + 24 * MINUTE + 30 * SECOND, 2, 11), (day + 11 * HOUR, 1, 15),
             (day + 11 * HOUR + 15 * MINUTE, 0, 15), day + 11 * HOUR + 15 * MINUTE + 15 * SECOND])

    def test_the_other_presets(self):
        # 20,000 = 16,384 + 14 * 256 + 32 = 4 * 4,096 + 56 * 64 + 32
        self.assertEqual(path("20s"),
                         [(0, 2, 1), (16_384 * MS, 1, 14), (19_968 * MS, 0, 32), 20 * SECOND])
        self.assertEqual(path("20s", "--geometry", "tokio"),
                         [(0, 2, 4), (16_384 * MS, 1, 56), (19_968 * MS, 0, 32), 20 * SECOND])

    def test_a_delay_beyond_the_top_level(self):
        arguments = ("2h30m10s", "--geometry", "60x1s,60\u00d71m")
        self.assertEqual(path(*arguments), [(0, None, None), (91 * MINUTE, 1, 30),
                                            (150 * MINUTE, 0, 10), 150 * MINUTE + 10 * SECOND])
        self.assertIn("overflow list", text("explain", *arguments))

    def test_a_deadline_between_ticks_rounds_up(self):
        self.assertEqual(path("1.2s", "--geometry", "clock"), [(0, 0, 2), 2 * SECOND])
        self.assertEqual(path("0s", "--geometry", "clock"), [(0, 0, 1), SECOND])
        self.assertIn("2s 0s runs at the next tick, 800ms after its deadline",
                      rows(text("explain", "1.2s", "--geometry", "clock")))

    def test_centuries_of_nanosecond_ticks_end(self):
        end = 100_000 * DAY
        self.assertEqual(path("100000d", "--geometry", "2x1ns"),
                         [(0, None, None), (end - 1, 0, 0), end])

    def test_a_turn_longer_than_the_clock(self):
        self.assertIn("all of time", text("explain", "1d", "--geometry", "1Mx1d"))

    def test_a_tick_beyond_the_end_of_the_clock_is_refused(self):
        for arguments in (("100000d", "--start", "100000d"), ("60000d", "--geometry", "2x59000d"),
                          ("9223372036854775807ns", "--geometry", "2x1ns")):
            result = run("explain", *arguments)
            self.assertEqual((result.returncode, result.stdout), (2, ""))
            self.assertIn("would never run", result.stderr)

    def test_the_manual_shows_the_real_output(self):
        manual = (SOURCE / "docs/tool.md").read_text(encoding="utf-8")
        examples = re.findall(r"^\$ tickwheel (explain .*?)\n(.*?)```", manual, re.M | re.S)
        self.assertTrue(examples)
        for command, output in examples:
            self.assertEqual(text(*command.split()), output)
