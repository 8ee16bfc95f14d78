"""The command as its users meet it: command_test.py WARPCHECK FAULTY_LIBRARIES [TEST...]"""

import contextlib
import json
import os
import pty
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from collections.abc import Callable
from pathlib import Path
from typing import Any

WARPCHECK, FAULTY = (Path(argument).resolve() for argument in sys.argv[1:3])
DROPS_LAST = FAULTY / "libfaulty_drops_last_element.so"
TIMEOUT = 120  # Seconds. It only keeps a broken build from hanging the suite.

CHECK = ("check", "--device", "emu")
ONE_CHECK = (*CHECK, "row_sum", "--property", "reference")
LONG_CHECK = (*ONE_CHECK, "--cases", "1000000")


def results_in(folder: Path) -> list[dict[str, Any]]:
    """A report's results, less what depends on the clock or on the folder's name."""
    results: list[dict[str, Any]] = json.loads((folder / "report.json").read_text())["results"]
    for result in results:
        result.pop("seconds", None)
        result.get("counterexample", {}).pop("replay", None)
    return results


def files_in(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def live_processes() -> dict[int, tuple[str, int]]:
    """The state and the parent of each."""
    found = {}
    for entry in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            stat = Path("/proc", entry, "stat").read_text(errors="replace")
            state, parent = stat.rpartition(")")[2].split()[:2]
            if state not in "ZX":
                found[int(entry)] = (state, int(parent))
    return found


class CommandTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)
        self.environment = os.environ | {
            "TMPDIR": str(self.folder),
            "TERM": "xterm",
            "NO_COLOR": "",
            "CUDA_VISIBLE_DEVICES": "",
        }

    def start(self, *words: str | Path, **options: Any) -> "subprocess.Popen[str]":
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        process = subprocess.Popen(
            [WARPCHECK, *words], cwd=self.folder, env=self.environment, text=True, **options
        )
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def expect(self, status: int, *words: str | Path, **options: Any) -> tuple[str, str]:
        """Runs the command to its end, and returns its stdout and stderr."""
        process = self.start(*words, **options)
        out, error = process.communicate(timeout=TIMEOUT)
        self.assertEqual(process.returncode, status, out + error)
        return out, error

    def wait_until(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + TIMEOUT
        while not condition():
            self.assertLess(time.monotonic(), deadline, "it never happened")
            time.sleep(0.01)


class Repeatability(CommandTest):
    def test_jobs_change_nothing_and_the_seed_does(self) -> None:
        properties = ("--property", "reference", "--property", "stream", "--cases", "30")
        for name, jobs, seed in (("one", "1", "7"), ("three", "3", "7"), ("other", "3", "8")):
            flags = ("--jobs", jobs, "--seed", seed, "--report", name)
            self.expect(1, *CHECK, "--impl", DROPS_LAST, *properties, *flags)
        one, three, other = (self.folder / name for name in ("one", "three", "other"))
        self.assertEqual(results_in(one), results_in(three))
        self.assertEqual(files_in(one / "failures"), files_in(three / "failures"))
        self.assertNotEqual(results_in(one), results_in(other))

    def test_four_merged_shards_equal_one_run(self) -> None:
        run = (*CHECK, "row_sum*", "--property", "reference", "--property", "memory", "--cases=8")
        self.expect(0, *run, "--report", "whole")
        for shard in "1234":
            self.expect(0, *run, "--shard", f"{shard}/4", "--report", shard)
        shards = [f"{shard}/report.json" for shard in "1234"]
        self.expect(0, "merge", *shards, "--report", "merged")
        self.assertEqual(len(results_in(self.folder / "whole")), 6)
        self.assertEqual(results_in(self.folder / "merged"), results_in(self.folder / "whole"))
        self.expect(2, "merge", *shards[:3], "--report", "short")
        self.expect(2, "merge", *shards[:3], shards[0], "--report", "repeated")


class BadUsage(CommandTest):
    def test_one_line_names_the_cause(self) -> None:
        for status, cause, *words in (
            (2, "did you mean 'check'", "chekc"),
            (2, "did you mean 'row_sum'", *CHECK, "rowsum"),
            (2, "did you mean 'row_sum'", "list", "rowsum"),
            (2, "did you mean 'memory'", *CHECK, "--property", "memroy"),
            (2, "did you mean 'nightly'", *CHECK, "--profile", "nightyl"),
            (2, "unknown device 'gpu'", "check", "--device", "gpu"),
            (2, "missing.so", *CHECK, "--impl", "missing.so"),
            (2, "--impl", *CHECK, "--impl", ""),
            (2, "missing.safetensors", "replay", "missing.safetensors"),
            (2, "missing.json", "gate", "missing.json"),
            (2, "--shard", *CHECK, "--shard", "0/4"),
            (2, "--shard", *CHECK, "--shard", "5/4"),
            (2, "--shard", *CHECK, "--shard", "2"),
            (2, "--budget", *CHECK, "--budget", "soon"),
            (2, "--budget", *CHECK, "--budget", "0s"),
            (2, "--budget", *CHECK, "--budget", "nan"),
            (2, "--seed", *CHECK, "--seed", "1.5"),
            (2, "--seed", *CHECK, "--seed", "two\nlines"),
            (2, "--seed", *CHECK, "--seed", str(2**64)),
            (2, "--jobs", *CHECK, "--jobs", "0"),
            (2, "--colour", *CHECK, "--colour"),
            (3, "no CUDA GPU", "check", "--device", "cuda"),
            (3, "nothing selected", *CHECK, "row_sum", "--property", "gradient"),
            (3, "nothing selected", *CHECK, "axis_sum", "--impl", str(DROPS_LAST)),
        ):
            with self.subTest(words):
                _, error = self.expect(status, *words)
                self.assertRegex(error, r"\Awarpcheck: .+\n\Z")
                self.assertIn(cause, error)


class Endings(CommandTest):
    def busy_workers(self, process: "subprocess.Popen[str]") -> set[int]:
        """Waits until the run has begun and a worker is running, and returns them all."""
        assert process.stdout is not None
        self.assertIn("Checking on", process.stdout.readline())
        self.wait_until(lambda: ("R", process.pid) in live_processes().values())
        return {pid for pid, (_, parent) in live_processes().items() if parent == process.pid}

    def kill_while_busy(self, *flags: str | Path) -> None:
        process = self.start(*LONG_CHECK, "--jobs", "2", *flags)
        workers = self.busy_workers(process)
        process.kill()
        self.assertEqual(process.wait(TIMEOUT), -signal.SIGKILL)
        self.wait_until(lambda: workers.isdisjoint(live_processes()))

    def test_no_worker_outlives_sigkill(self) -> None:
        self.kill_while_busy()

    def test_no_worker_outlives_sigkill_in_an_endless_kernel(self) -> None:
        self.kill_while_busy("--impl", FAULTY / "libfaulty_endless_loop.so")

    def test_a_signal_leaves_an_incomplete_report_that_the_gate_refuses(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            with self.subTest(number.name):
                process = self.start(*LONG_CHECK, "--report", number.name)
                workers = self.busy_workers(process)
                process.send_signal(number)
                self.assertIn("interrupted", process.communicate(timeout=TIMEOUT)[1])
                self.assertEqual(process.returncode, 3)
                self.assertTrue(workers.isdisjoint(live_processes()))
                report = self.folder / number.name / "report.json"
                self.assertIs(json.loads(report.read_text())["complete"], False)
                self.assertIn("incomplete", self.expect(1, "gate", report)[0].lower())

    def test_a_failed_write_leaves_neither_the_old_verdict_nor_a_part(self) -> None:
        run = (*ONE_CHECK, "--cases", "3", "--report", "out")
        self.expect(0, *run)
        _, error = self.expect(
            2,
            *run,
            "--seed=2",
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300)),
        )
        self.assertRegex(error, r"\Awarpcheck: out/report.json: cannot write: .+\n\Z")
        self.assertEqual(files_in(self.folder / "out"), {})

    def test_a_budget_ends_the_run_and_says_what_was_left_out(self) -> None:
        process = self.start(*LONG_CHECK, "--budget", "0.5s", "--report", "out")
        out, _ = process.communicate(timeout=TIMEOUT)
        self.assertIn("the time budget ran out", out)
        (result,) = results_in(self.folder / "out")
        # On a starved machine no case may finish, and that is no pass.
        self.assertEqual(process.returncode, 0 if result["status"] == "pass" else 3)
        self.assertRegex(json.dumps(result), r"\d+ of \d+ cases: the time budget ran out")


class Failures(CommandTest):
    def test_a_corpus_keeps_a_failure_and_runs_it_first(self) -> None:
        run = (*ONE_CHECK, "--corpus", "corpus", "--report", "out")
        self.expect(1, *run, "--impl", DROPS_LAST)
        kept = files_in(self.folder / "corpus")
        self.assertEqual(len(kept), 1)

        self.expect(1, *run, "--impl", DROPS_LAST, "--seed", "2")
        (result,) = results_in(self.folder / "out")
        self.assertEqual(result["cases"], 1)
        self.assertEqual(result["counterexample"]["shrunk_from"], {"rows": 1, "cols": 33})
        self.expect(0, *run, "--cases", "2")
        self.assertEqual(files_in(self.folder / "corpus"), kept)

    def test_the_replay_command_survives_spaces_and_quotes(self) -> None:
        library = self.folder / """it's a "$library" `false`.so"""
        shutil.copy(DROPS_LAST, library)
        out, _ = self.expect(1, *ONE_CHECK, "--impl", library, "--report", "today's report")
        command = out.partition("  replay  ")[2].splitlines()[0]
        replayed = subprocess.run(
            ["sh", "-c", command], cwd=self.folder, capture_output=True, text=True, check=False
        )
        self.assertEqual(replayed.returncode, 1, replayed.stderr)
        self.assertIn("FAIL row_sum reference: rows=1,cols=33", replayed.stdout)


class Output(CommandTest):
    def on_terminal(self, *words: str) -> str:
        reader, writer = pty.openpty()
        self.addCleanup(os.close, reader)
        process = self.start(*words, stdout=writer)
        os.close(writer)
        shown = b""
        with contextlib.suppress(OSError):  # A terminal's end of file.
            while chunk := os.read(reader, 4096):
                shown += chunk
        process.wait(TIMEOUT)
        return shown.decode()

    def test_colour_and_progress_need_a_terminal(self) -> None:
        run = (*LONG_CHECK, "--budget", "0.3s")
        colour, progress = r"\x1b\[[\d;]+m", r"\d+%  \d+ of \d+ cases"
        shown = self.on_terminal(*run)
        self.assertRegex(shown, colour)
        self.assertRegex(shown, progress)

        piped, _ = self.start(*run).communicate(timeout=TIMEOUT)
        self.assertIn("Checking on", piped)
        self.assertNotRegex(piped, rf"\x1b|{progress}")

        self.environment["NO_COLOR"] = "1"
        shown = self.on_terminal(*run)
        self.assertNotRegex(shown, colour)
        self.assertRegex(shown, progress)

    def test_list_as_json(self) -> None:
        listing = json.loads(self.expect(0, "list", "--json")[0])
        self.assertEqual(listing["schema_version"], 1)
        operators = {operator["name"]: operator for operator in listing["operators"]}
        self.assertEqual(len(operators), 27)
        self.assertEqual(operators["row_sum"]["tensors"][0]["shape"], ["rows", "cols"])
        self.assertIn("gradient", operators["trunk_bwd"]["properties"])
        self.assertNotIn("gradient", operators["row_sum"]["properties"])

    def test_lint_finds_a_planted_identifier(self) -> None:
        (self.folder / "rules.toml").write_text(
            'version = 1\n[[rule]]\nname = "no-atomics"\nreason = "the order is fixed"\n'
            'files = ["sum.cu"]\nforbid.patterns = ["atomic*"]\n'
        )
        source = self.folder / "sum.cu"
        source.write_text("// No atomicAdd here.\nvoid add(float* y) { *y += 1; }\n")
        self.expect(0, "lint", "--rules", "rules.toml")
        source.write_text("// No atomicAdd here.\nvoid add(float* y) { atomicAdd(y, 1); }\n")
        self.assertRegex(self.expect(1, "lint", "--rules", "rules.toml")[0], "sum.cu:2.*atomicAdd")


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], *sys.argv[3:]])
