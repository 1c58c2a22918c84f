"""Runs the `tickwheel` binary that the environment names."""

import json
import os
import subprocess
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]

US = 1_000
MS = 1_000 * US
SECOND = 1_000 * MS
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR


def run(*arguments, **options):
    return subprocess.run([os.environ["TICKWHEEL"], *arguments], capture_output=True,
                          encoding="utf-8", timeout=240, check=False, **options)


def text(*arguments):
    result = run(*arguments)
    assert result.returncode == 0, (arguments, result.stdout, result.stderr)
    return result.stdout


def report(*arguments):
    return json.loads(text(*arguments, "--json"))


def rows(output):
    """The lines, with one space between their words."""
    return [" ".join(line.split()) for line in output.splitlines()]
