"""run_test.py WARPCHECK FOLDER_OF_PROGRAMS [TEST...]"""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import tomllib

WARPCHECK, BUILT = sys.argv[1], Path(sys.argv[2])
SOURCES = Path(__file__).parent
SCENARIOS = BUILT / "scenarios"
TIMEOUT = 300  # Seconds. It only keeps a broken build from hanging the suite.


def line_of(name):
    """'faulty.cu:12' for the line that ends in the comment `name`."""
    (place,) = (
        f"{path.name}:{number}"
        for path in SOURCES.glob("*.cu*")
        for number, text in enumerate(path.read_text().splitlines(), 1)
        if text.endswith(f"// {name}")
    )
    return place


class RunTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)
        self.options = {
            "cwd": self.folder,
            "env": os.environ | {"TMPDIR": str(self.folder)},
            "text": True,
        }

    def execute(self, status, *words, **options):
        done = subprocess.run(
            words, capture_output=True, timeout=TIMEOUT, check=False, **self.options, **options
        )
        self.assertEqual(done.returncode, status, f"{words}: {done.stdout}{done.stderr}")
        return done

    def expect(self, status, *command, flags=(), **options):
        run = (WARPCHECK, "run", "--report", "out", *flags, "--")
        return self.execute(status, *run, *command, **options)

    def report(self, name="report.json"):
        return json.loads((self.folder / "out" / name).read_text())

    def results(self, status):
        return [result for result in self.report()["results"] if result["status"] == status]


class CorrectPrograms(RunTest):
    def test_each_passes_its_own_checks_in_silence(self):
        names = (
            "host_memory pools rows_and_planes symbols ordered_streams streams_that_share_safely "
            "host_function captured_graph grid_sync barrier_and_pipeline threads"
        )
        for name in names.split():
            for schedule in ("0", "7"):
                done = self.expect(0, SCENARIOS, name, flags=("--schedule", schedule))
                self.assertEqual(done.stdout + done.stderr, "", name)

    def test_calls_before_and_after_main(self):
        self.expect(0, "env", "LAUNCH_EARLY=1", SCENARIOS, "static_constructor")

    def test_thrust_and_cub(self):
        for schedule in ("0", "1", "2"):
            done = self.expect(0, BUILT / "algorithms", flags=("--schedule", schedule))
            self.assertEqual(done.stderr, "")
        kernels = {result["operator"] for result in self.results("pass")}
        self.assertLessEqual({"DeviceScanKernel", "DeviceRadixSortOnesweepKernel"}, kernels)

    def test_the_driver_alone(self):
        self.assertEqual(
            self.expect(0, BUILT / "driver_only", BUILT / "loaded.ptx").stdout, "8 8\n"
        )

    def test_each_target_has_its_limits(self):
        for device, said in (("emu", "sm_80 166912\n"), ("emu:sm_89", "sm_89 101376\n")):
            done = self.expect(0, SCENARIOS, "describes_the_device", flags=("--device", device))
            self.assertEqual(done.stdout, said)


class Findings(RunTest):
    def finding(self, scenario, kind, *lines):
        printed = self.expect(1, SCENARIOS, scenario).stderr
        (result,) = self.results("fail")
        self.assertEqual(result["counterexample"]["kind"], kind)
        for line in lines:
            self.assertIn(line_of(line) + "\n", printed)
        return result

    def test_an_overrun_is_folded(self):
        result = self.finding("overrun", "memory", "the store", "the launch", "the allocation")
        self.assertEqual(result["cases"], 5)

    def test_a_race_in_a_block(self):
        self.finding("shared_race", "race", "the early store", "the early load")

    def test_uninitialised_memory(self):
        self.finding("uninitialised", "uninitialised", "the branch")

    def test_use_after_free(self):
        self.finding("use_after_free", "memory", "the store", "the allocation", "the release")

    def test_races_between_streams(self):
        for scenario in ("unordered_kernels", "unordered_default_stream", "unordered_branches"):
            self.finding(scenario, "race", "the store", "the sum", "the allocation")
        self.finding("unordered_copy", "race", "the store", "the copy")
        self.finding("unordered_release", "race", "the store")

    def test_only_the_legacy_stream_waits_for_others(self):
        self.expect(0, BUILT / "legacy_stream")
        self.assertIn("two streams", self.expect(1, BUILT / "per_thread_stream").stderr)

    def test_the_run_goes_on(self):
        done = self.expect(1, SCENARIOS, "overrun", "shared_race", "prints")
        self.assertEqual(len(self.results("fail")), 2)
        self.assertIn("after", done.stdout)

    def test_a_trap_sticks(self):
        self.assertEqual(self.expect(1, SCENARIOS, "sticky_error").stdout, "it stuck\n")

    def test_children_are_checked_whatever_the_parent_makes_of_them(self):
        self.expect(1, "sh", "-c", '"$0" overrun; "$0" overrun; true', SCENARIOS)
        self.assertEqual([result["cases"] for result in self.results("fail")], [10])


class Refusals(RunTest):
    def refusal(self, pattern, *command):
        self.assertRegex(self.expect(3, *command).stderr, pattern)
        self.execute(1, WARPCHECK, "gate", "out/report.json")

    def test_a_call_that_is_not_served(self):
        self.refusal("cudaDestroyTextureObject", SCENARIOS, "ignores_a_refusal")

    def test_the_static_runtime(self):
        self.refusal("static CUDA runtime.*-cudart shared", BUILT / "static_runtime")

    def test_machine_code(self):
        self.refusal("no PTX.*code=compute_80", BUILT / "machine_code")
        self.refusal("cubin.*load PTX", BUILT / "driver_only", BUILT / "loaded.cubin")

    @unittest.skipUnless((BUILT / "uses_cublas").exists(), "the toolkit has no cuBLAS")
    def test_a_closed_library(self):
        self.refusal("cuBLAS.*on a card", BUILT / "uses_cublas")

    def test_no_kernel(self):
        self.refusal("launched no kernel", "true")

    def test_a_finding_after_a_refusal_is_in_doubt(self):
        self.refusal("UNSURE branch_on", SCENARIOS, "ignores_a_refusal", "uninitialised")

    def test_bad_commands(self):
        self.assertIn("cannot run no-such-file", self.expect(2, "no-such-file").stderr)
        self.assertIn("needs a command", self.execute(2, WARPCHECK, "run").stderr)
        self.assertIn("emulator", self.expect(2, "true", flags=("--device", "cuda")).stderr)


class Reports(RunTest):
    def test_a_waiver_covers_its_line_alone(self):
        (self.folder / "waivers.toml").write_text(
            '[[waiver]]\noperator = "*"\nproperty = "run"\nreason = "known"\n'
            f'expires = 2999-01-01\nkind = "race"\nline = "{line_of("the early load")}"\n'
        )
        flags = ("--waivers", "waivers.toml")
        self.assertIn(
            "1 problem waived", self.expect(0, SCENARIOS, "shared_race", flags=flags).stderr
        )
        (waived,) = self.report("report.sarif")["runs"][0]["results"]
        self.assertIn("known", waived["suppressions"][0]["justification"])
        self.expect(1, SCENARIOS, "shared_race", "unordered_kernels", flags=flags)
        self.assertEqual([result["operator"] for result in self.results("fail")], ["add_into"])

    def test_sarif_has_both_lines(self):
        self.expect(1, SCENARIOS, "unordered_kernels")
        (result,) = self.report("report.sarif")["runs"][0]["results"]
        places = [result[key][0]["physicalLocation"] for key in ("relatedLocations", "locations")]
        lines = [
            f"{Path(place['artifactLocation']['uri']).name}:{place['region']['startLine']}"
            for place in places
        ]
        self.assertEqual(
            (result["ruleId"], lines), ("race", [line_of("the store"), line_of("the sum")])
        )

    def test_every_format_names_the_finding(self):
        self.expect(1, SCENARIOS, "overrun")
        self.execute(1, WARPCHECK, "merge", "out/report.json", "--report", "again")
        for name in ("report.html", "summary.md", "junit.xml", "report.sarif"):
            for folder in ("out", "again"):
                self.assertIn(
                    "past the end of its 256 bytes", (self.folder / folder / name).read_text()
                )


class Endings(RunTest):
    def test_output_and_status_are_the_programs(self):
        done = self.expect(7, "sh", "-c", '"$0" prints; cat; exit 7', SCENARIOS, input="typed\n")
        self.assertEqual(done.stdout, "before\nfrom thread 0\nafter\ntyped\n")
        self.assertEqual(done.stderr, "aside\n")
        self.execute(1, WARPCHECK, "gate", "out/report.json")

    def test_a_crash_is_the_programs(self):
        self.expect(128 + signal.SIGSEGV, "sh", "-c", '"$0" prints; kill -SEGV $$', SCENARIOS)

    def test_an_interrupt_leaves_a_report_and_no_process(self):
        command = (WARPCHECK, "run", "--report", "out", "--", SCENARIOS, "prints", "waits_for_ever")
        for send in (os.killpg, os.kill):
            with subprocess.Popen(
                command, stdout=subprocess.PIPE, start_new_session=True, **self.options
            ) as run:
                numbers = (int(line) for line in run.stdout if line.strip().isdigit())
                processes = [next(numbers), next(numbers)]
                send(run.pid, signal.SIGINT)
                self.assertEqual(run.wait(TIMEOUT), 3)
            self.assertEqual([pid for pid in processes if Path(f"/proc/{pid}").exists()], [])
            self.assertIs(self.report()["complete"], False)
            self.assertEqual([path.name for path in self.folder.iterdir()], ["out"])
            self.execute(1, WARPCHECK, "gate", "out/report.json")


class Answers(RunTest):
    def test_they_are_those_of_a_card(self):
        listed = tomllib.loads((SOURCES / "card/differences.toml").read_text())
        recorded = (SOURCES / "card/answers.txt").read_text().splitlines()
        given = self.expect(1, BUILT / "probe").stdout.splitlines()
        pairs = zip(given, recorded, strict=True)
        self.assertEqual({a.rpartition(": ")[0] for a, b in pairs if a != b}, set(listed))


class KernelFiles(RunTest):
    def check(self, status, pattern, *words, impl=BUILT / "loaded.ptx"):
        flags = ("--impl", impl) if impl else ()
        done = self.execute(
            status, BUILT / "loaded_checks", "check", "--device", "emu", *words, *flags
        )
        self.assertRegex(done.stdout + done.stderr, pattern)

    def saved_as(self, name, contents):
        (self.folder / name).write_bytes(contents)
        return name

    def test_correct_kernels_conform(self):
        self.check(0, "Conforms", "scale", "staged")

    def test_a_fault_is_found_at_its_line(self):
        self.check(1, r"past the end.*\n.*loaded\.cu:\d+", "overruns")

    def test_a_size_is_never_cut_to_fit(self):
        self.check(1, "does not fit the 4 bytes of parameter 3", "too_wide")

    def test_arguments_that_do_not_suit(self):
        self.check(2, "takes 4 arguments, and is given 3", "too_few")
        self.check(2, "parameter 3 has 4 bytes", "swapped")

    def test_a_kernel_that_is_not_there(self):
        self.check(3, "no kernel scales", "misspelled", "scale")
        self.check(3, "--impl must name", "scale", impl=None)

    def test_ptx_as_an_editor_saves_it(self):
        text = b"\xef\xbb\xbf" + (BUILT / "loaded.ptx").read_bytes().replace(b"\n", b"\r\n")
        self.check(0, "Conforms", "scale", impl=self.saved_as("saved.ptx", text))

    def test_files_that_cannot_be_run(self):
        cubin = (BUILT / "loaded.cubin").read_bytes()
        self.check(3, "cubin.*load PTX", "scale", impl=self.saved_as("whole.cubin", cubin))
        self.check(2, "cut short", "scale", impl=self.saved_as("cut.cubin", cubin[:500]))
        self.check(2, "cannot load it", "scale", impl=self.saved_as("empty.ptx", b""))
        self.check(3, "PTX line 1", "scale", impl=self.saved_as("prose.ptx", b"not PTX\n"))


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], *sys.argv[3:]])
