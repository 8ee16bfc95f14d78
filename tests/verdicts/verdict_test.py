"""verdict_test.py WARPCHECK QUIRKY_ROW_SUM QUIRKY_CHECKS [TEST...]"""

import contextlib
import itertools
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

WARPCHECK, LIBRARY, CHECKS = sys.argv[1:4]
TIMEOUT = 300  # Seconds. It only keeps a broken build from hanging the suite.
REFERENCE = ("--property", "reference")
HUGE = ("--profile", "standard", "--property", "limits")
ROW_SUM = (WARPCHECK, "check", "row_sum", "--device", "emu", "--impl", LIBRARY)


class VerdictTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)

    def expect(self, status, pattern, quirk, *command, variables=None, **options):
        """Runs a command, and returns all that it printed."""
        environment = os.environ | {"QUIRK": quirk, "TMPDIR": str(self.folder)} | (variables or {})
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT} | options
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=environment,
            text=True,
            timeout=TIMEOUT,
            check=False,
            **options,
        )
        printed = (done.stdout or "") + (done.stderr or "")
        self.assertEqual(done.returncode, status, f"{quirk}: {printed}")
        self.assertRegex(printed, pattern)
        return printed

    def row_sum(self, status, pattern, quirk, *flags, **options):
        return self.expect(status, pattern, quirk, *ROW_SUM, *flags, **options)

    def own(self, status, pattern, quirk, *words):
        return self.expect(status, pattern, quirk, CHECKS, "check", "--device", "emu", *words)


class CorrectCode(VerdictTest):
    def test_host_state_stays_out_of_the_emulator(self):
        for quirk in ("", "rounds_upward", "allocates_at_load"):
            self.row_sum(0, "Conforms", quirk)

    def test_a_limit_that_is_raised_once_holds_for_every_call(self):
        self.row_sum(0, "Conforms", "raises_the_limit_once", *REFERENCE, "--property", "limits")

    def test_a_grid_that_the_device_holds_may_wait_for_itself(self):
        self.row_sum(0, "Conforms", "resident_grid", "--property", "determinism")

    def test_a_call_that_emu_lacks_is_no_fault_of_a_launcher_that_exits_over_it(self):
        self.own(3, "does not implement .* cudaDestroyTextureObject", "", "checked_texture")

    def test_only_stream_objects_to_an_allocation(self):
        self.own(1, r"checked_allocation .* pass; fail: stream\n", "", "checked_allocation")

    def test_the_kernels_with_faults_conform_without_them(self):
        self.own(0, "Conforms", "", "copy*", "add_logarithms", "sines", "gather_rows")
        self.own(0, "Conforms", "declared", "sines")


class Unchecked(VerdictTest):
    def test_quick_cases_that_cannot_run(self):
        self.row_sum(3, "quick cases did not run: too little device memory", "vast_workspace")

    def test_a_budget_that_ends_among_the_quick_cases(self):
        flags = ("--budget", "1s", "--report", "out")
        self.row_sum(3, "quick cases did not run: the time budget ran out", "dawdles", *flags)
        self.expect(1, "ERROR", "", WARPCHECK, "gate", "out/report.json")

    def test_a_budget_is_spent_on_the_cases_of_quick_first(self):
        counts = []
        for flags in ((), ("--profile", "nightly", "--budget", "60s")):
            self.row_sum(1, "cols=768", "wrong_at_768", *REFERENCE, "--report", "out", *flags)
            counts.append(
                json.loads((self.folder / "out/report.json").read_text())["results"][0]["cases"]
            )
        self.assertEqual(counts[0], counts[1])

    def test_an_operator_that_the_library_lacks(self):
        self.row_sum(3, 'no extern "C" wc_row_sum_squares', "", "row_sum_squares", *REFERENCE)
        self.row_sum(
            0, "not checked .* lacks: row_sum_i32, row_sum_squares", "", "row_*", *REFERENCE
        )

    def test_a_rule_about_no_operator(self):
        (self.folder / "sum.cu").write_text("")
        (self.folder / "rules.toml").write_text(
            'version = 1\n[[rule]]\nname = "a"\nreason = "b"\noperators = ["rowsum"]\n'
            'files = ["sum.cu"]\nforbid.patterns = ["atomic*"]\n'
        )
        self.row_sum(3, "rules.toml:2.*did you mean 'row_sum'", "", "--rules", "rules.toml")

    def test_code_for_another_architecture(self):
        self.row_sum(0, r"not checked  the code for sm_\d+", "", *REFERENCE)

    def test_a_production_shape_is_run_or_listed(self):
        flags = (*REFERENCE, "--profile", "standard")
        self.row_sum(1, "cols=1048576", "wrong_in_production", *flags)
        self.row_sum(0, "not checked .* the production shape rows=32,cols=2097152", "", *flags)

    def test_a_run_that_dies_leaves_no_old_verdict(self):
        self.row_sum(0, "Conforms", "", *REFERENCE, "--report", "out")
        self.row_sum(3, "no settings", "throws_at_load", "--report", "out")
        self.expect(2, "report.json", "", WARPCHECK, "gate", "out/report.json")


class QuietFaults(VerdictTest):
    def test_quick_tries_the_commonest_sizes(self):
        for quirk, sizes in (
            ("wrong_at_1024", "rows=1,cols=1024"),
            ("wrong_at_768", "rows=1,cols=768"),
            ("wrong_when_both_are_large", "rows=128,cols=128"),
            ("wrong_past_65536_columns", "rows=1,cols=65537"),
            ("wrong_past_65535_rows", "rows=65536,cols=1"),
        ):
            self.row_sum(1, f"FAIL row_sum reference: {sizes} ", quirk, *REFERENCE)

    def test_sizes_aim_at_the_limit_of_shared_memory(self):
        self.row_sum(1, "rows=1,cols=12033 ", "forgets_static_shared", "--property", "limits")

    def test_a_variable_does_not_outlive_its_case(self):
        self.row_sum(1, "cols=64 ", "relies_on_a_variable", *REFERENCE, "--jobs", "1")

    def test_a_launcher_meets_more_than_one_stream(self):
        self.row_sum(1, "uses another stream", "keeps_its_first_stream", "--property", "stream")

    def test_special_values_coincide(self):
        self.own(1, r"a = -inf\n.*b = -inf", "fault", "add_logarithms")

    def test_a_fast_sine_is_as_rough_as_on_a_card(self):
        self.own(1, "FAIL sines", "fault", "sines")


class CardLimits(VerdictTest):
    def test_what_a_card_refuses_or_leaves_undefined(self):
        for quirk, pattern in (
            ("too_many_registers", "cudaErrorLaunchOutOfResources"),
            ("too_much_shared", "cudaErrorInvalidValue"),
            ("width_past_pitch", "cudaErrorInvalidPitchValue"),
            ("overlapping_copy", "overlap"),
            ("uses_after_free", "has been freed"),
            ("frees_twice", "cudaErrorInvalidValue"),
            ("grid_past_residency", "only 16 of the 17 blocks fit"),
        ):
            self.row_sum(1, pattern, quirk, *REFERENCE, "--cases", "2")


class Huge(VerdictTest):
    def test_a_sample_of_the_blocks_shows_a_wrapped_offset(self):
        self.assertNotIn("along rows", self.row_sum(0, "Conforms", "one_row_each", *HUGE))
        printed = self.row_sum(1, "a huge tensor", "offset_wraps", *HUGE)
        replay = shlex.split(printed.partition("  replay  ")[2].splitlines()[0])
        self.expect(1, "FAIL", "offset_wraps", *replay)

    def test_a_huge_table_needs_no_sample(self):
        self.assertNotIn("past 2^31", self.own(0, "Conforms", "", "gather_rows", *HUGE))
        self.own(1, "a huge tensor", "fault", "gather_rows", *HUGE)

    def test_a_grid_that_cannot_be_sampled_is_named(self):
        self.row_sum(
            0, "not checked .* cannot sample a grid whose blocks each do so much", "", *HUGE
        )


class SavedCases(VerdictTest):
    def test_a_case_keeps_the_earlier_calls_that_it_needs(self):
        for quirk in ("keeps_its_first_size", "tires"):
            printed = self.row_sum(1, r"after +\d+ earlier call", quirk, *REFERENCE, "--jobs", "1")
            replay = shlex.split(printed.partition("  replay  ")[2].splitlines()[0])
            self.expect(1, "FAIL", quirk, *replay)
            self.expect(0, "PASS", "", *replay)

    def test_one_fault_prints_once_with_its_callers(self):
        printed = self.own(1, "fails alike under .*limits", "fault", "copy", "--report", "out")
        self.assertEqual(printed.count("FAIL"), 1)
        self.assertEqual((self.folder / "out/summary.md").read_text().count("### fail"), 1)
        source = Path(__file__).with_name("kernels.cu").read_text().splitlines()
        helper, caller = (source[int(n) - 1] for n in re.findall(r"kernels.cu:(\d+)", printed))
        self.assertIn("The helper", helper)
        self.assertIn("Its caller", caller)

    def test_junit_has_the_cause_in_its_body(self):
        self.row_sum(1, "FAIL", "wrong", *REFERENCE, "--report", "out")
        self.assertIn('">1 of 1 output exceeds', (self.folder / "out/junit.xml").read_text())

    def test_a_pass_removes_the_old_failures(self):
        self.row_sum(1, "FAIL", "wrong", *REFERENCE, "--report", "out")
        self.row_sum(0, "Conforms", "", *REFERENCE, "--report", "out")
        self.assertEqual(list((self.folder / "out/failures").iterdir()), [])


class BadEndings(VerdictTest):
    def test_runs_that_could_go_on_for_ever(self):
        self.row_sum(3, "hung for 2 s while it loaded", "hangs_at_load", "--budget", "1s")
        self.row_sum(1, "crashed with SIGABRT", "crashes_beside_a_child", "--property", "stream")
        self.row_sum(3, "too long .* 2147483647 blocks", "vast_grid", *REFERENCE)

    def test_endless_output_is_not_kept(self):
        flags = (*REFERENCE, "--budget", "4s", "--jobs", "1")
        process = subprocess.Popen(
            [*ROW_SUM, *flags],
            env=os.environ | {"QUIRK": "prints_without_end"},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        sizes = [0]
        while process.poll() is None:
            with contextlib.suppress(OSError, subprocess.TimeoutExpired):
                files = Path("/proc", str(process.pid), "fd").iterdir()
                sizes += [file.stat().st_size for file in files if "memfd" in str(file.readlink())]
                process.wait(0.01)
        self.assertTrue(any(later < earlier for earlier, later in itertools.pairwise(sizes)), sizes)

    def test_a_shard_without_checks_merges_with_the_others(self):
        for shard in "12":
            self.row_sum(
                0, "No failure", "", *REFERENCE, "--shard", f"{shard}/2", "--report", shard
            )
        merge = (WARPCHECK, "merge", "1/report.json", "2/report.json", "--report", "whole")
        self.expect(0, "1 passed", "", *merge)

    def test_a_folder_takes_one_run_at_a_time(self):
        command = [*ROW_SUM, "--report", str(self.folder / "out")]
        environment = os.environ | {"QUIRK": "dawdles"}
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as first:
            first.stdout.readline()
            try:
                self.row_sum(2, "another run is writing", "", "--report", "out")
            finally:
                first.kill()

    def test_streams_and_folders_that_are_not_there(self):
        self.row_sum(2, "TMPDIR names no folder", "", variables={"TMPDIR": "/nonexistent"})
        self.row_sum(0, "^$", "", *REFERENCE, preexec_fn=lambda: os.closerange(0, 3))
        with Path("/dev/full").open("w") as full:
            self.row_sum(3, "cannot write", "", *REFERENCE, stdout=full, stderr=subprocess.PIPE)

    def test_a_mistake_in_one_contract_leaves_the_others_their_verdicts(self):
        self.own(0, "Conforms", "mistake", "copy")
        printed = self.own(2, r"copy +\d+.* pass\n", "mistake", "copy*")
        self.assertIn("'copy_with_a_slip': 'count' is declared twice", printed)
        self.assertIn("it reads y[0] before it sets or allows it", printed)

    def test_slips_on_the_command_line(self):
        image = bytearray(Path(LIBRARY).read_bytes())
        image[18] = 190  # The machine of a cubin.
        (self.folder / "k.cubin").write_bytes(image)
        self.expect(2, "a cubin, not a shared library", "", WARPCHECK, "check", "--impl", "k.cubin")
        self.row_sum(0, r"row_sum +10 ", "", *REFERENCE, "--cases", "010")


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], *sys.argv[4:]])
