"""A few OpInfo samples of every operator. tools/opinfo_bounds.py runs them all."""

import collections
import json
import subprocess
import sys
from pathlib import Path

SWEEP = Path(__file__).parents[3] / "tools" / "opinfo_bounds.py"


def test_pytorchs_own_results_and_gradients_are_inside(tmp_path):
    # In a process of its own: importing OpInfo changes PyTorch's global settings.
    report = tmp_path / "rows.json"
    run = subprocess.run(
        [sys.executable, SWEEP, "--samples", "3", "--json", report], capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout + run.stderr

    # A refusal or an undecidable element is not outside either, so count what was checked.
    rows = [row for row in json.loads(report.read_text()) if row["outcome"] == "inside"]
    operators = collections.defaultdict(set)
    for row in rows:
        if row["elements"] > row["undecidable"]:
            operators[row["backward"]].add(row["op"])
    assert len(operators[False]) >= 440 and len(operators[True]) >= 330
    # `empty` gives anything, and the gradient of a sort is open where its keys tie.
    rows = [row for row in rows if "empty" not in row["op"] and "sort" not in row["op"]]
    assert sum(row["undecidable"] for row in rows) < 0.01 * sum(row["elements"] for row in rows)
