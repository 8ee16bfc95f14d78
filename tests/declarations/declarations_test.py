"""declarations_test.py DECLARED_CHECKS [TEST...]"""

import json
import os
import re
import shlex
import shutil
import struct
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

CHECKS = sys.argv[1]


class DeclarationTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)

    def expect(self, status, pattern, quirk, *words):
        done = subprocess.run(
            [CHECKS, *words],
            cwd=self.folder,
            env=os.environ | {"QUIRK": quirk, "TMPDIR": str(self.folder)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        self.assertEqual(done.returncode, status, done.stdout)
        self.assertRegex(done.stdout, pattern)
        return done.stdout

    def check(self, status, pattern, quirk, *words):
        return self.expect(status, pattern, quirk, "check", "--device", "emu", *words)

    def report(self):
        return json.loads((self.folder / "out/report.json").read_bytes())


class Excuses(DeclarationTest):
    def excused(self, op, prop, words, line):
        """Without the line it fails and names the line; with it, every property holds."""
        legal = f"legal +conforms {words}\n +declare {re.escape(line)}\n"
        self.check(1, legal + "(.*\n)*Does not conform", "", op, "--property", prop)
        self.check(0, "Conforms", "declared", op)

    def test_a_multiple(self):
        self.excused(
            "in_fours", "reference", "if count is a multiple of 4", "count.multiple_of(4);"
        )

    def test_an_alignment_and_a_multiple_together(self):
        printed = self.check(1, "legal", "", "in_fours", "--property", "alignment")
        [line] = re.findall("declare (.*)", printed)
        self.assertEqual(set(line.split()), {"x.aligned(16);", "count.multiple_of(4);"})

    def test_empty_sizes_and_the_limit_of_a_launch(self):
        printed = self.check(1, "no size is 0", "", "by_rows", "--property", "reference")
        self.assertRegex(
            printed, r"rows=1,cols=1025 .*\n.*\n +launch +<<<\(1,1,1\), \(1025,1,1\), 0>>>"
        )
        self.assertIn("declare cols.at_most(1024); rows.at_least(1); cols.at_least(1);", printed)
        self.check(0, "Conforms", "declared", "by_rows")

    def test_an_empty_launch_fails_but_hides_no_other_fault(self):
        reference = ("by_rows", "--property", "reference")
        self.check(1, r"cudaErrorInvalidValue(.*\n)*.*no size is 0", "narrow", *reference)
        self.check(1, r"worst +y\[5,0\]", "fault", *reference)

    def test_sizes_vary_above_a_large_least_value(self):
        self.check(1, "count=65537 ", "", "long_only", "--property", "memory")

    def test_finite_inputs(self):
        self.excused("finite_only", "special_values", "if x is finite", "x.finite();")

    def test_precisions(self):
        for op, words, name in (
            ("tf32", "TF32 products", "tf32_products"),
            ("half_sum", "an f16 accumulator", "f16_accumulator"),
            ("short_sum", "Hopper's fp8 accumulator", "fp8_accumulator"),
            ("half_total", "an f16 accumulator", "f16_accumulator"),
            ("one_pass", "a one-pass variance", "one_pass_variance"),
        ):
            self.excused(op, "reference", f"with {words}", f"op.precision(Precision::{name});")

    def test_conversions(self):
        self.excused("e4m3", "reference", "if y saturates", "y.saturates();")
        line = "y.rounds(Rounding::stochastic);"
        self.excused("by_chance", "reference", "if y may round either way", line)

    def test_an_unstable_sort(self):
        self.excused(
            "unstable", "ordering", "if order may give ties in any order", "order.unstable();"
        )

    def test_a_plain_bug_has_no_excuse(self):
        for op in ("reads_ahead", "nibbles"):
            self.assertNotIn("legal", self.check(1, "FAIL", "fault", op, "--property", "reference"))

    def test_a_launcher_that_allocates_and_waits_must_still_use_its_stream(self):
        stream = ("allocates_and_waits", "--property", "stream")
        self.check(1, "cudaMalloc allocates", "", *stream)
        self.assertNotIn("cudaMalloc", self.check(1, "waits for the device", "half", *stream))
        self.check(0, "not checked +stream: graph capture", "declared", "allocates_and_waits")
        self.check(1, "uses the default stream", "fault", *stream)

    def test_every_report_shows_a_tolerance(self):
        self.check(
            0, "not checked +errors in y of rough .* 0.001 relative", "", "rough", "--report", "out"
        )
        for path in (self.folder / "out").glob("*.*"):
            if not path.name.startswith("."):
                self.assertRegex(
                    path.read_text(encoding="utf-8"), "stated tolerance.*stands in", path
                )


class Arguments(DeclarationTest):
    def test_four_bit_tensors(self):
        self.check(0, "Conforms", "", "e2m1", "nibbles")
        self.check(2, r"its last axis needs \.multiple_of\(2\)", "mistake", "nibbles")
        printed = self.check(1, "rows=1,cols=2 ", "fault", "nibbles", "--property", "reference")
        replay = shlex.split(re.findall("replay  (.*)", printed)[0])[1:]
        self.expect(1, r"got \d+, expected exactly -", "fault", *replay)
        self.expect(0, "PASS", "", *replay)

    def test_judge_takes_four_bit_tensors_as_bytes(self):
        def judge(status, pattern, *values):
            header = {
                "y": {"dtype": "I16", "shape": [1, 2], "data_offsets": [0, 4]},
                "x": {"dtype": "U8", "shape": [1, 1], "data_offsets": [4, 5]},
            }
            text = json.dumps(header).encode()
            data = struct.pack("<Q", len(text)) + text + struct.pack("<hhB", *values, 0x7E)
            (self.folder / "pair.safetensors").write_bytes(data)
            self.expect(status, pattern, "", "judge", "pair.safetensors")

        judge(0, "PASS nibbles", -2, 7)
        judge(1, r"y\[0,0\]: got 7, expected exactly -2", 7, -2)

    def test_a_list_of_tensors_and_a_double_scalar(self):
        self.check(0, "Conforms", "", "list")
        printed = self.check(1, r"step=0\.\d{12}", "fault", "list", "--property", "reference")
        replay = shlex.split(re.findall("replay  (.*)", printed)[0])[1:]
        self.expect(0, "PASS", "", *replay)
        self.expect(1, "FAIL", "fault", *replay)


class Waivers(DeclarationTest):
    def waived(self, status, pattern, quirk, *keys, expires="2999-01-01"):
        lines = ["[[waiver]]", "operator = '*'", "property = '*'", "reason = 'padded'", *keys]
        text = "\n".join([*lines, f"expires = {expires}"])
        (self.folder / "w.toml").write_text(text, encoding="utf-8")
        flags = ("--property", "reference", "--waivers", "w.toml", "--report", "out")
        return self.check(status, pattern, quirk, "reads_ahead", *flags)

    def line(self, offset=0):
        lines = Path(__file__).with_name("kernels.cu").read_text(encoding="utf-8").splitlines()
        [number] = [k + 1 for k, text in enumerate(lines) if "Past the end" in text]
        return f"line = 'kernels.cu:{number + offset}'"

    def test_a_kind_and_a_line_must_both_fit(self):
        printed = self.waived(0, "Conforms, with waivers", "", "kind = 'memory'", self.line())
        self.assertRegex(
            printed, r"waived +reference: a read .* cases failed; until 2999-01-01: padded"
        )
        self.assertEqual(self.report()["results"][0]["status"], "waived")
        self.waived(1, "Does not conform", "", "kind = 'race'", self.line())
        self.waived(1, "Does not conform", "", "kind = 'memory'", self.line(1))
        self.waived(1, "expired .*w.toml", "", self.line(), expires="2020-01-01")

    def test_a_waived_finding_hides_no_other_fault(self):
        self.waived(1, r"worst +y\[20\]", "fault", "kind = 'memory'")
        self.waived(1, "past the end", "fault", "kind = 'value'")

    def test_a_waiver_with_sizes_is_about_the_shrunk_case(self):
        self.waived(0, "the cases after the one that is waived", "", "sizes = { count = 3 }")
        self.waived(1, "Does not conform", "", "sizes = { count = 4 }")

    def test_the_gate_reads_the_same_waivers(self):
        self.waived(1, "FAIL", "", "kind = 'memory'", self.line(), "architecture = 'sm_90'")
        self.expect(1, "refused", "", "gate", "out/report.json", "--waivers", "w.toml")
        path = self.folder / "w.toml"
        path.write_text(path.read_text(encoding="utf-8").replace("sm_90", "emu"), encoding="utf-8")
        self.expect(0, "gate: passed", "", "gate", "out/report.json", "--waivers", "w.toml")

    def test_slips(self):
        self.waived(2, "w.toml:5: unknown kind 'rase'; did you mean 'race'", "", "kind = 'rase'")
        self.waived(2, "must be FILE:LINE", "", "line = '42'")
        self.waived(2, "only a failure has", "", "kind = 'race'", "covers = 'error'")


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], *sys.argv[2:]])
