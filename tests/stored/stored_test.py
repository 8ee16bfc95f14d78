"""Files that release 0.1 wrote still open whole. Usage: stored_test.py BUILD_DIR"""

import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

BUILD = Path(sys.argv[1])
STORED = Path(__file__).resolve().parent / "v1"
# A folder for each planted fault, with its report and its case.
FAILED = sorted((STORED / "failed").iterdir())


def read(path):
    return json.loads(path.read_text(encoding="utf-8"))


class StoredTest(unittest.TestCase):
    def expect(self, status, *words):
        done = subprocess.run(
            [BUILD / "bin/warpcheck", *words], capture_output=True, text=True, check=False
        )
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done.stdout

    def test_a_report_is_written_again_with_nothing_lost(self):
        self.assertGreater(len(FAILED), 3)
        for status, folder in [(0, STORED / "mutated"), *((1, folder) for folder in FAILED)]:
            with self.subTest(folder.name), tempfile.TemporaryDirectory() as out:
                self.expect(status, "merge", folder / "report.json", "--report", out)
                old, new = read(folder / "report.json"), read(Path(out, "report.json"))
                summary = Path(out, "summary.md").read_text(encoding="utf-8")
                for was, now in zip(old["results"], new["results"], strict=True):
                    for line in was.get("counterexample", {}).get("details", []):
                        self.assertIn(line, summary)
                    # A merge points the replay command at its own copy of the case.
                    for result in (was, now):
                        result.get("counterexample", {}).pop("replay", None)
                self.assertIn(old["environment"].pop("command"), new["environment"].pop("command"))
                self.assertEqual(new, old)

    def test_a_case_convicts_its_fault_and_no_other(self):
        for folder in FAILED:
            with self.subTest(folder.name):
                [case] = folder.glob("failures/*.safetensors")
                faulty = BUILD / f"lib/faulty/libfaulty_{folder.name}.so"
                self.expect(1, "replay", case, "--device", "emu", "--impl", faulty)
                self.expect(0, "replay", case, "--device", "emu")

    def test_fixtures_and_their_recorded_bits_hold(self):
        printed = self.expect(0, "golden", "verify", STORED / "golden", "--device", "emu")
        self.assertIn("1 passed", printed)
        self.assertNotIn("not checked  golden", printed)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
