"""Runs `warpcheck mutate` as a user does. Usage: mutate_test.py WARPCHECK FAULTY_ROW_SUM.so"""

import json
import math
import shutil
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any

SAMPLE = ("relu_squared", "row_sum_i32", "--profile", "quick", "--mutants", "40", "--seed", "7")


class MutateTest(unittest.TestCase):
    warpcheck: str
    faulty: str
    folder: Path
    sample: Any

    @classmethod
    def setUpClass(cls) -> None:
        cls.folder = Path(tempfile.mkdtemp())
        cls.addClassCleanup(shutil.rmtree, cls.folder, ignore_errors=True)
        cls.sample = cls.report_of("sample", "mutate", *SAMPLE, "--jobs", "1")["mutation"]

    @classmethod
    def report_of(cls, name: str, *arguments: str, status: int = 0) -> Any:
        command = [cls.warpcheck, *arguments, "--report", str(cls.folder / name)]
        run = subprocess.run(command, capture_output=True, check=False)
        assert run.returncode == status, run
        return json.loads((cls.folder / name / "report.json").read_text(encoding="utf-8"))

    def test_a_seeded_sample_has_its_counts(self) -> None:
        # They move with the kernels, the generators and nvcc. Read the survivors if they fall.
        keys = ("operator", "mutants", "killed", "baseline_killed")
        counts = [tuple(part[key] for key in keys) for part in self.sample["operators"]]
        self.assertEqual(counts, [("relu_squared", 40, 39, 21), ("row_sum_i32", 40, 37, 15)])

    def test_by_default_it_samples_and_says_how_long_is_left(self) -> None:
        command = [self.warpcheck, "mutate", "relu_squared", "row_sum_i32", "--profile", "quick"]
        printed = subprocess.check_output([*command, "--cap", "2"], text=True)
        self.assertRegex(printed, r"100 of 200 mutants tried, about \d+ (s|min) left")

    def test_every_mutant_is_accounted_for(self) -> None:
        survivors = [one for part in self.sample["operators"] for one in part["survivors"]]
        self.assertEqual(self.sample["killed"] + len(survivors), self.sample["mutants"])
        self.assertEqual(sum(kind["mutants"] for kind in self.sample["kinds"]), 80)
        kills = sum(entry["killed"] for entry in self.sample["properties"])
        self.assertEqual(kills, self.sample["killed"])
        for survivor in survivors:
            self.assertEqual(survivor["class"] == "never reached", survivor["reaching"] == 0)
            self.assertEqual(survivor["cases"], survivor["reaching"])

    def test_the_number_of_jobs_changes_nothing(self) -> None:
        report = self.report_of("jobs", "mutate", *SAMPLE, "--jobs", "3")
        self.assertEqual(report["mutation"], self.sample)

    def test_shards_merge_into_the_whole(self) -> None:
        for index in ("1", "2"):
            self.report_of(index, "mutate", *SAMPLE, "--shard", f"{index}/2")
        parts = [str(self.folder / index / "report.json") for index in ("2", "1")]
        self.assertEqual(self.report_of("merged", "merge", *parts)["mutation"], self.sample)

    def test_every_kind_of_fault_is_planted_and_changes_results(self) -> None:
        arguments = ("row_sum", "relu_squared", "--profile", "quick", "--cap", "12", "--all")
        mutation = self.report_of("all", "mutate", *arguments)["mutation"]
        self.assertEqual(mutation["mutants"], sum(op["possible"] for op in mutation["operators"]))
        survivors = [one for part in mutation["operators"] for one in part["survivors"]]
        seen = {kind["kind"] for kind in mutation["kinds"] if kind["killed"] > 0}
        seen |= {one["kind"] for one in survivors if one["class"].startswith("different bits")}
        self.assertEqual(
            " ".join(sorted(seen)),
            "arithmetic barrier comparison constant guard index min_max offset precision "
            "rounding shuffle store",
        )
        self.assertEqual(max(survivor["cases"] for survivor in survivors), 12)

    def test_a_shared_kernels_mutants_are_counted_once_and_meet_every_launchers_cases(self) -> None:
        # `axis_sum` launches the kernel of `row_sum` too, but only for some sizes.
        few = ("--profile", "quick", "--property", "reference", "--cases", "10", "--all")
        alone = self.report_of("row", "mutate", "row_sum", *few)["mutation"]
        both = self.report_of("both", "mutate", "row_sum", "axis_sum", *few)["mutation"]
        axis, row = both["operators"]
        shared = row["kernels"][0]
        self.assertIn(shared, axis["kernels"])
        self.assertLess(row["possible"], alone["mutants"])
        own = self.report_of("axis", "mutate", "axis_sum", *few)["mutation"]
        self.assertEqual(both["mutants"], own["mutants"])
        survivors = [one for part in both["operators"] for one in part["survivors"]]
        left = sum(survivor["kernel"] == shared["kernel"] for survivor in survivors)
        self.assertLessEqual(left, alone["mutants"] - alone["killed"])

    def test_a_longer_search_finds_what_too_few_cases_miss(self) -> None:
        few = ("--profile", "quick", "--property", "reference", "--cases", "3", "--seed", "5")
        report = self.report_of("few", "mutate", "row_sum", *few, "--longer", "30")
        survivors = report["mutation"]["operators"][0]["survivors"]
        self.assertEqual(len({survivor["class"] for survivor in survivors}), 3)
        drawn = [survivor for survivor in survivors if survivor["longer_seeds"] > 0]
        found = sum("longer_killer" in survivor for survivor in drawn)
        self.assertEqual(len(drawn), 30)
        self.assertTrue(0 < found < 30, found)
        killed = report["mutation"]["killed"]
        by_baseline = sum(survivor["baseline_killed"] for survivor in survivors)
        detectable = killed + by_baseline + (len(survivors) - by_baseline) * found / 30
        share = math.floor(1000 * killed / detectable) / 10
        summary = (self.folder / "few/summary.md").read_text(encoding="utf-8").replace("\\", "")
        self.assertIn(f"these cases kill about {share:.1f}%", summary)
        self.assertIn(f"20 further seeds kill {found} of 30 drawn", summary)
        for survivor in drawn:
            if "longer_killer" in survivor:
                self.assertRegex(survivor["longer_killer"], r"^row_sum reference, \w+ values, rows")
            else:
                self.assertEqual(survivor["longer_seeds"], 20)

    def test_an_interrupted_longer_search_keeps_the_seeds_that_it_finished(self) -> None:
        folder = self.folder / "interrupted"
        command = [self.warpcheck, "mutate", "relu_squared", "--mutants", "40", "--longer", "2"]
        command += ["--property", "reference", "--report", str(folder)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as run:
            assert run.stdout is not None
            next(line for line in run.stdout if line.startswith("longer search, seed 2 "))
            run.send_signal(signal.SIGINT)
            seeds = 2 + sum(line.startswith("longer search") for line in run.stdout)
        report = json.loads((folder / "report.json").read_text(encoding="utf-8"))
        self.assertFalse(report["complete"])
        survivors = report["mutation"]["operators"][0]["survivors"]
        self.assertEqual(max(survivor["longer_seeds"] for survivor in survivors), seeds)
        self.assertIn(f"{seeds} further seeds kill", (folder / "summary.md").read_text("utf-8"))

    def test_kernels_that_no_case_launches_are_named(self) -> None:
        few = ("--property", "reference", "--cases", "2", "--mutants", "1", "--cap", "1")
        mutation = self.report_of("unlaunched", "mutate", *few, "--profile", "quick")["mutation"]
        self.assertTrue(any("divide_rows" in name for name in mutation["unlaunched"]))
        self.assertFalse(any("step_increment" in name for name in mutation["unlaunched"]))
        self.assertEqual(self.sample["unlaunched"], [])
        summary = (self.folder / "unlaunched" / "summary.md").read_text("utf-8").replace("\\", "")
        self.assertIn("leaves out 1 kernel named divide_rows,", summary)
        self.assertIn("leaves out 2 kernels named multiply_chain,", summary)

    def test_lcov_has_the_reports_lines(self) -> None:
        lines = (self.folder / "sample/coverage.lcov").read_text(encoding="utf-8").splitlines()
        covered = [
            line
            for part in self.sample["operators"]
            for kernel in part["kernels"]
            for line in kernel["lines"]
            if line["file"]
        ]
        self.assertGreater(len(covered), 10)
        for line in covered:
            self.assertIn(f"SF:{line['file']}", lines)
            self.assertTrue(line["executed"] == 0 or f"DA:{line['line']},1" in lines)
        taken = sum(line.startswith("BRDA:") and line.endswith(",1") for line in lines)
        self.assertEqual(taken, sum(line["taken"] for line in covered))

    def test_a_failing_kernel_is_reported_and_not_scored(self) -> None:
        report = self.report_of("faulty", "mutate", "--impl", self.faulty, status=1)
        self.assertEqual(report["mutation"]["mutants"], 0)
        self.assertIn("do not pass", report["mutation"]["operators"][0]["not_scored"])
        self.assertIn("counterexample", report["results"][0])

    def test_a_spent_budget_is_no_pass(self) -> None:
        report = self.report_of("late", "mutate", *SAMPLE, "--budget", "0.000001s", status=3)
        self.assertEqual(report["mutation"]["mutants"], 0)


if __name__ == "__main__":
    MutateTest.warpcheck, MutateTest.faulty = sys.argv.pop(1), sys.argv.pop(1)
    unittest.main()
