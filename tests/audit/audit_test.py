"""Runs `warpcheck audit` as a user would. Usage: audit_test.py BUILD DEVICE TEST"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

SKIP = 77
BUILD, DEVICE, TEST = Path(sys.argv[1]), sys.argv[2], sys.argv[3]
FAST_FUNCTIONS = ["expf", "powf", "logf", "sinf", "cosf", "tanhf"]
FAULT_FOR_TOOL = {
    "memcheck": "faulty/libfaulty_reads_past_end.so",
    "racecheck": "faulty/libfaulty_shared_memory_race.so",
    "initcheck": "faulty/libfaulty_scratch_never_cleared.so",
    "synccheck": "audit/libaudited_divergent.so",
}


class Audit:
    """One run, which must end with `status`."""

    def __init__(self, status: int | None, *words: str | Path) -> None:
        with tempfile.TemporaryDirectory() as folder:
            command = [BUILD / "bin/warpcheck", "audit", *words, "--device", DEVICE]
            done = subprocess.run(
                [*command, "--report", folder], capture_output=True, text=True, check=False
            )
            self.status, self.output = done.returncode, done.stdout + done.stderr
            print(self.output, flush=True)
            if "no CUDA GPU" in self.output:
                sys.exit(1 if os.environ.get("WARPCHECK_REQUIRE_GPU") == "1" else SKIP)
            assert status in (None, self.status), self.status
            report = json.loads((Path(folder) / "report.json").read_text())
        self.results: list[dict[str, Any]] = report["results"]
        self.loaded_code: str = report["audit"]["loaded_code"]
        self.probes: dict[str, Any] = {probe["name"]: probe for probe in report["audit"]["probes"]}

    def probes_with(self, status: str) -> set[str]:
        return {name for name, probe in self.probes.items() if probe["status"] == status}

    def variants_with(self, status: str) -> set[str]:
        return {result.get("variant", "") for result in self.results if result["status"] == status}


def clean() -> None:
    audit = Audit(0, "step_increment")
    expf = audit.probes["expf"]
    assert 0.5 < expf["max_ulp"] <= 2.5
    assert 0.49 < audit.probes["fmaf"]["max_ulp"] <= 0.5
    assert audit.probes["subnormals"]["measured"] == "kept"
    assert all(name in audit.output for name in audit.probes)
    assert {result["operator"] for result in audit.results} == {"step_increment"}
    if DEVICE == "emu":
        assert expf["sampled"]
        assert audit.probes_with("skipped") == {
            "driver's PTX compiler",
            *(f"compute-sanitizer {tool}" for tool in FAULT_FOR_TOOL),
        }
        assert audit.variants_with("pass") == {""}
    else:
        assert (expf["inputs"], expf["sampled"]) == (2**32, False)
        assert audit.variants_with("pass") >= {"", "ptx"}


def fast_math() -> None:
    audit = Audit(1, "--impl", BUILD / "lib/audit/libaudited_fast_math.so")
    assert audit.probes_with("fail") >= {"build flags", *FAST_FUNCTIONS}
    assert audit.probes_with("pass") >= {"sqrtf", "fmaf", "bf16 rounding"}
    seen, out_of_bounds = audit.probes["build flags"]["note"].split(";")
    assert seen.endswith("division, expf, logf, powf, sqrtf, tanhf")
    assert all(name in out_of_bounds for name in FAST_FUNCTIONS)
    assert audit.probes["subnormals"]["measured"] == "flushed to zero"
    assert not audit.variants_with("fail")


def flushing() -> None:
    audit = Audit(0, "--impl", BUILD / "lib/audit/libaudited_flushing.so")
    assert "build flags" in audit.probes_with("pass")
    assert audit.loaded_code.startswith("PTX")


def missing_probes() -> None:
    audit = Audit(3, "step_increment", "--probes", BUILD / "bin")
    assert audit.probes_with("error") == {"arithmetic"}
    assert "libwarpcheck_probes.so is missing" in audit.output


def convicts(tool: str) -> None:
    """The tool fails the audit of a library whose fault is of its kind."""
    library = BUILD / "lib" / FAULT_FOR_TOOL[tool]
    audit = Audit(None, "--impl", library, "--property", "memory")
    if f"compute-sanitizer {tool}" in audit.probes_with("skipped"):
        sys.exit(SKIP)
    assert audit.status == 1
    assert tool in audit.variants_with("fail")


if TEST in FAULT_FOR_TOOL:
    convicts(TEST)
else:
    {test.__name__: test for test in (clean, fast_math, flushing, missing_probes)}[TEST]()
