"""example_test.py BIN_DIR DEVICE EXAMPLE: it conforms, and each of its faults is caught."""

import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

SKIP = 77
MOST_CONTRACT_LINES = 30
BIN, DEVICE, EXAMPLE = Path(sys.argv[1]), sys.argv[2], sys.argv[3]
FORWARD = "flash_fwd --property reference"
# For each fault, the check that must fail and what it must say.
FAULTS = {
    "attention": {
        "fault": (FORWARD, r"keys=17,.*\n.*\n +worst +out"),
        "stale_rescale": (FORWARD, r"keys=961,.*\n.*\n +worst +out"),
        "mask_off_by_one": (FORWARD, r"queries=2,keys=961,"),
        "last_key_dropped": (FORWARD, r"keys=961,"),
        # Under this seed only constant values show it.
        "f16_accumulator": (FORWARD + " --seed 5", r"worst +out"),
    },
    "paged_decode": {"fault": ("--property reference", r"slots=2,")},
    "mxfp8": {"fault": ("--property reference", r"scales\[0,0\]")},
    "q4_matvec": {"fault": ("--property reference", r"rows=1,blocks=1 ")},
    "dropout": {"fault": ("--property scenario", r"element k - 16384 of the other")},
    # A card hides this one.
    "hopper_gemm": {"fault": ("--property memory", r"k=200 .*\n.*while a wgmma may still read it")}
    if DEVICE != "cuda"
    else {},
}


def run(command, status, pattern):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode == SKIP:
        sys.exit(SKIP)
    if done.returncode != status or not re.search(pattern, done.stdout):
        sys.exit(f"{command} gave {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


for path in (Path(__file__).parents[2] / "examples" / EXAMPLE).glob("*_contract.cpp"):
    text = path.read_text(encoding="utf-8")
    if text[text.index("WARPCHECK_CONTRACT") :].count("\n") > MOST_CONTRACT_LINES:
        sys.exit(f"the contract in {path} has over {MOST_CONTRACT_LINES} lines")

with tempfile.TemporaryDirectory() as folder:
    check = ["check", "--device", DEVICE, "--skip-status", str(SKIP), "--report", folder]
    run([BIN / f"{EXAMPLE}_example", *check], 0, "Conforms")
    for fault, (selection, pattern) in FAULTS[EXAMPLE].items():
        printed = run([BIN / f"{EXAMPLE}_{fault}", *check, *selection.split()], 1, pattern)
        if fault != "f16_accumulator" and "conforms with" in printed:
            sys.exit(f"a precision excuses the fault '{fault}':\n{printed}")
        [replay] = re.findall(r"replay  (.*)", printed)
        run(shlex.split(replay), 1, "FAIL")
