"""Holds real reports to docs/report.schema.json. Usage: schema_test.py WARPCHECK"""

import importlib
import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any

SKIPPED = 77
HERE = Path(__file__).parent
SCHEMA = json.loads((HERE / "../../docs/report.schema.json").read_text(encoding="utf-8"))


def closed(schema: Any) -> Any:
    """The schema with unknown keys refused, so that a key cannot go undocumented."""
    if not isinstance(schema, dict):
        return schema
    inner = {key: closed(value) for key, value in schema.items()}
    return {**inner, "additionalProperties": False} if "properties" in schema else inner


class SchemaTest(unittest.TestCase):
    warpcheck: str
    validator: Any

    def report_of(self, *arguments: str) -> Any:
        with tempfile.TemporaryDirectory() as folder:
            command = [self.warpcheck, *arguments, "--report", folder]
            run = subprocess.run(command, capture_output=True, check=False)
            self.assertIn(run.returncode, (0, 1), run)
            return json.loads(Path(folder, "report.json").read_text(encoding="utf-8"))

    def mistakes(self, report: Any) -> list[str]:
        return [error.message for error in self.validator(closed(SCHEMA)).iter_errors(report)]

    def test_the_schema_is_one(self) -> None:
        self.validator.check_schema(SCHEMA)

    def test_a_real_run_fits(self) -> None:
        report = self.report_of("check", "row_sum", "--device", "emu", "--cases", "3")
        self.assertGreater(len(report["results"]), 5)
        self.assertEqual(self.mistakes(report), [])

    def test_a_failure_of_each_kind_fits(self) -> None:
        faulty = Path(self.warpcheck).parent.parent / "lib/faulty"
        for fault, op, prop, kind, key in [
            ("bf16_truncation", "gated_rms_norm", "reference", "value", "worst"),
            ("ties_to_higher_id", "moe_route", "ordering", "order", "first"),
            ("float_atomics", "axis_sum", "determinism", "claim", "first"),
            ("reads_past_end", "row_sum", "memory", "memory", "sites"),
            ("shared_memory_race", "row_sum", "memory", "race", "sites"),
            ("scratch_never_cleared", "grad_norm", "memory", "uninitialised", "sites"),
            ("barrier_in_branch", "row_sum", "memory", "barrier", "sites"),
            ("empty_grid", "relu_squared", "limits", "status", "returned"),
            ("clears_on_default_stream", "grad_norm", "stream", "stream", "notes"),
            ("launcher_aborts", "row_sum", "reference", "crash", "summary"),
            ("endless_loop", "row_sum", "reference", "hang", "sites"),
        ]:
            with self.subTest(fault):
                flags = ("--impl", str(faulty / f"libfaulty_{fault}.so"), "--device", "emu")
                report = self.report_of("check", op, "--property", prop, *flags)
                self.assertEqual(self.mistakes(report), [])
                self.assertEqual(report["results"][0]["counterexample"]["kind"], kind)
                self.assertIn(key, report["results"][0]["counterexample"])

    def test_a_mutation_run_fits(self) -> None:
        report = self.report_of("mutate", "row_sum", "--cases", "2", "--mutants", "30")
        self.assertNotEqual(report["mutation"]["operators"][0]["survivors"], [])
        self.assertEqual(self.mistakes(report), [])

    def test_a_report_with_every_key_fits_until_it_is_damaged(self) -> None:
        report = self.report_of("merge", str(HERE / "v1/report.json"))
        self.assertEqual(self.mistakes(report), [])
        report["results"][0]["status"] = "fine"
        report["results"][1]["undocumented"] = 1
        del report["environment"]["device"]
        self.assertEqual(len(self.mistakes(report)), 3)


if __name__ == "__main__":
    try:
        SchemaTest.validator = importlib.import_module("jsonschema").Draft202012Validator
    except ImportError:
        print(f"skipped: {sys.executable} has no jsonschema (Debian: python3-jsonschema)")
        sys.exit(SKIPPED)
    SchemaTest.warpcheck = sys.argv.pop(1)
    unittest.main()
