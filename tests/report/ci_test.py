"""Runs the scripts of ci/ on the emulator. Usage: ci_test.py WARPCHECK"""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

CI = Path(__file__).resolve().parents[2] / "ci"


class ScriptTest(unittest.TestCase):
    warpcheck: str

    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory(prefix="it's a test ")
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def script(self, name: str, *arguments: str, **settings: str) -> tuple[int, str]:
        run = subprocess.run(
            [str(CI / name), *arguments],
            cwd=self.folder,
            env={"PATH": f"{self.folder}:{os.environ['PATH']}", **settings},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        return run.returncode, run.stdout

    def nightly(self, *arguments: str) -> tuple[int, str]:
        return self.script(
            "nightly",
            *arguments,
            "--property=reference",
            "--cases=3",
            WARPCHECK=self.warpcheck,
            WARPCHECK_DEVICE="emu",
            WARPCHECK_SEED="1",
        )

    def test_a_night_is_held_to_the_last_that_passed(self) -> None:
        status, output = self.nightly("first", "row_sum", "relu_squared")
        self.assertEqual(status, 0, output)
        for night in ("second", "third"):
            status, output = self.nightly(night, "row_sum")
            self.assertEqual(status, 1, output)
            self.assertIn("LOST       relu_squared reference", output)

    def test_an_old_report_or_none_never_passes(self) -> None:
        self.assertNotEqual(self.nightly("out", "no_such_operator")[0], 0)
        (self.folder / "out/report.json").write_text("{}")
        self.assertEqual(
            self.nightly("out", "row_sum"),
            (2, "nightly: out is not empty; name a new folder for each run\n"),
        )

    def test_the_example_waivers_are_valid(self) -> None:
        report = Path(__file__).parent / "v1/report.json"
        command = [self.warpcheck, "gate", str(report), "--waivers", f"{CI}/waivers.example.toml"]
        run = subprocess.run(command, capture_output=True, text=True, check=False)
        self.assertIn("waiver for row_sum reference", run.stdout)

    def test_gpu_resources_lists_what_cuda_can_see(self) -> None:
        stand_in = self.folder / "nvidia-smi"
        stand_in.write_text("#!/bin/sh\nseq 0 2\n")
        stand_in.chmod(0o755)
        for visible, ids in ((None, "012"), ("2,0", "01"), ("1,7,2", "0"), ("GPU-ab", "0")):
            settings = {"CUDA_VISIBLE_DEVICES": visible} if visible else {}
            cards = json.loads(self.script("gpu-resources", **settings)[1])["local"][0]["gpus"]
            self.assertEqual([card["id"] for card in cards], list(ids))
        self.assertEqual(self.script("gpu-resources", CUDA_VISIBLE_DEVICES="")[0], 3)


if __name__ == "__main__":
    ScriptTest.warpcheck = str(Path(sys.argv.pop(1)).resolve())
    unittest.main()
