"""hopper_test.py WARPCHECK BUILT SUITE: whole programs under `warpcheck run` on emu:sm_90a."""

import json
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

WARPCHECK, BUILT = sys.argv[1], Path(sys.argv[2])
SOURCES = Path(__file__).parent
SCHEDULES = ("0", "1", "2", "3")

EARLY_READ = "it is read before the mbarrier of the copy that fills it has ended its phase"
REFILL = "it is overwritten while a wgmma may still read it"
EARLY_SUM = "accumulator is read before the wgmma has been waited for"
NO_FENCE = "no fence.proxy.async lies between a write and an asynchronous read"
NOT_STARTED = "which no barrier shows to have started"
TOO_MANY = "more threads arrive at an mbarrier than it expects"
DEADLOCK = "deadlock: the mbarrier at .* waits for"
# What some finding must say, under any schedule.
FAULTS = {
    "no_wait_for_full": f"{EARLY_READ}|{REFILL}",
    "stale_parity": f"{EARLY_READ}|{REFILL}",
    "load_before_phase": EARLY_READ,
    "no_wait_for_empty": f"{REFILL}|{TOO_MANY}|overwritten before the mbarrier",
    "release_before_wait": REFILL,
    "one_group_too_many": REFILL,
    "release_to_own_block": f"{REFILL}|overwritten before the mbarrier",
    "no_commit": REFILL,
    "no_last_wait": EARLY_SUM,
    "scale_in_flight": EARLY_SUM,
    "no_register_fence": "first wgmma has no wgmma.fence before it",
    "no_fence_before_wgmma": NO_FENCE,
    "no_fence_before_store": NO_FENCE,
    "map_not_acquired": "no fence.proxy.tensormap that acquires",
    "no_barrier_before_store": "nothing orders a write before an asynchronous read|may still read",
    "staging_reused_early": "overwritten while a bulk copy may still read it",
    "read_back_before_landing": "before the bulk copy to it has been waited for",
    "too_few_bytes": f"{EARLY_READ}|gets 2048 bytes more than it expects|gets 4096 bytes more",
    "too_many_bytes": f"{DEADLOCK} 2048 more bytes",
    "too_few_arrivals": f"{REFILL}|overwritten before the mbarrier",
    "too_many_arrivals": f"{DEADLOCK} 1 of 5 arrivals",
    "too_many_registers": "deadlock",
    "no_sync_after_init": f"{NOT_STARTED}|has not been initialised",
    "store_before_start": NOT_STARTED,
    "relaxed_arrival": "nothing orders a write and a read by two blocks",
    "no_sync_before_exit": "a block may exit while another uses",
    "exit_during_read": "a block may exit while another uses",
    "exit_during_store": "a block may exit while a copy uses",
    "read_ahead_of_wait": "a read comes ahead of griddepcontrol.wait",
    "write_ahead_of_wait": "a write comes ahead of griddepcontrol.wait",
}
# Where what is missing has no line.
ONE_LINE = {"no_register_fence", "no_sync_after_init", "store_before_start"}


def run(*command, device="emu:sm_90a", schedule="0"):
    """The process, and its findings."""
    with tempfile.TemporaryDirectory() as folder:
        flags = ("--device", device, "--schedule", schedule, "--report", folder)
        done = subprocess.run(
            (WARPCHECK, "run", *flags, "--", *command), capture_output=True, text=True, check=False
        )
        results = json.loads((Path(folder) / "report.json").read_text())["results"]
    return done, [result["counterexample"] for result in results if result["status"] == "fail"]


def programs():
    return subprocess.check_output([BUILT / "planted"], text=True).split()


class Correct(unittest.TestCase):
    def test_each_is_right_and_has_no_finding(self):
        names = [name for name in programs() if name.startswith("correct")]
        self.assertGreaterEqual(len(names), 9)
        for name in names:
            for schedule in SCHEDULES:
                done, _ = run(BUILT / "planted", name, "6", "2", schedule=schedule)
                self.assertEqual(done.stdout + done.stderr, "0 wrong\n", f"{name}, {schedule}")

    def test_another_target_names_the_one_that_is_needed(self):
        done, _ = run(BUILT / "planted", "correct_feed", "2", "1", device="emu")
        self.assertEqual(done.returncode, 3)
        self.assertIn("needs --device emu:sm_90a", done.stderr)


class Planted(unittest.TestCase):
    def test_each_is_found_on_its_first_run(self):
        self.assertEqual(set(FAULTS), {n for n in programs() if not n.startswith("correct")})
        for name, pattern in FAULTS.items():
            for schedule in SCHEDULES:
                with self.subTest(name, schedule=schedule):
                    done, findings = run(BUILT / "planted", name, "2", "1", schedule=schedule)
                    matching = [one for one in findings if re.search(pattern, one["summary"])]
                    self.assertTrue(matching, done.stderr)
                    lines = [site for site in matching[0]["sites"] if site["line"] > 0]
                    self.assertGreaterEqual(len(lines), 1 if name in ONE_LINE else 2, done.stderr)

    def test_the_work_really_is_late(self):
        for name in ("load_before_phase", "staging_reused_early", "read_back_before_landing"):
            self.assertEqual(run(BUILT / "planted", name, "2", "1")[0].stdout, "1 wrong\n", name)
        outcomes = {
            run(BUILT / "planted", "load_before_phase", "2", "1", schedule=str(seed))[0].stdout
            for seed in range(1, 30)
        }
        self.assertEqual(outcomes, {"0 wrong\n", "1 wrong\n"})

    def test_the_docs_give_what_the_card_showed(self):
        page = (SOURCES.parents[1] / "docs/hopper.md").read_text()
        for line in (SOURCES / "card/planted.txt").read_text().splitlines()[2:]:
            name, runs, tools = (part.strip() for part in line.split("|"))
            if name.startswith("correct"):
                self.assertEqual((runs, tools), ("0 wrong", ""), name)
                continue
            shown = runs.split()[0] if "wrong" in runs else "hangs" if "hangs" in runs else "error"
            said = ", ".join(tools.split()) or "–"
            self.assertRegex(page, rf"\| `{name}` \|[^|]*\| {int_with_commas(shown)} \| {said} \|")


def int_with_commas(word):
    return f"{int(word):,}" if word.isdigit() else word


class Answers(unittest.TestCase):
    def test_they_are_those_of_a_card(self):
        done, _ = run(BUILT / "probe")
        self.assertEqual(done.stdout, (SOURCES / "card/answers.txt").read_text())


unittest.main(argv=[sys.argv[0], *sys.argv[3:]])
