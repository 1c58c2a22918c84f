import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path


class Install(unittest.TestCase):
    def test_the_installed_command_runs(self):
        with tempfile.TemporaryDirectory() as prefix:
            subprocess.run([os.environ["CMAKE"], "--install", os.environ["TICKWHEEL_BUILD"],
                            "--prefix", prefix], check=True, stdout=subprocess.DEVNULL)
            output = subprocess.check_output(
                [Path(prefix, "bin/tickwheel"), "explain", "45s", "--geometry", "clock", "--json"])
        self.assertEqual(json.loads(output)["path"], [{"at_ns": 0, "level": 0, "slot": 45}])
