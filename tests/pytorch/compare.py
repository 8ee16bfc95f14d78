#!/usr/bin/env python3
"""Compares warpcheck's references with operators.py, on freshly generated golden fixtures.

Needs torch, numpy and safetensors. Exits 1 if any output differs by more than 1e-12 of its size.
"""

import argparse
import json
import math
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import torch
from operators import OPERATORS
from safetensors import safe_open
from safetensors.torch import load_file

TOLERANCE = 1e-12


def difference(got: torch.Tensor, expected: torch.Tensor) -> float:
    """The largest error over the largest expected magnitude. NaN and infinities must match."""
    if got.shape != expected.shape:
        return math.inf
    same = (got == expected) | (got.isnan() & expected.isnan())
    if same.all():
        return 0
    if not expected.is_floating_point():
        return math.inf
    size = expected.nan_to_num(0, 0, 0).abs().max()
    return float(((got - expected)[~same].abs().max() / size).nan_to_num(math.inf, math.inf))


def compare(path: Path) -> tuple[str, dict[str, float]]:
    with safe_open(path, "pt") as file:
        call = json.loads(file.metadata()["warpcheck.case"])["steps"][0]["calls"][0]
    tensors = load_file(path)
    inputs = {
        name: tensor.double() if tensor.is_floating_point() else tensor.long()
        for name, tensor in tensors.items()
        if "." not in name
    }
    outputs = OPERATORS[call["operator"]](
        SimpleNamespace(**inputs, **call["sizes"], **call["scalars"])
    )
    stored = {name.removesuffix(".expected") for name in tensors if name.endswith(".expected")}
    if stored != set(outputs):
        sys.exit(f"{path.name} has the outputs {sorted(stored)}, and PyTorch {sorted(outputs)}")
    return call["operator"], {
        name: difference(got.detach(), tensors[f"{name}.expected"]) for name, got in outputs.items()
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("warpcheck", nargs="?", default="build/bin/warpcheck")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--cases", type=int, default=18, help="for each operator and seed")
    flags = parser.parse_args()
    torch.set_default_dtype(torch.float64)
    torch.set_num_threads(1)

    errors: dict[str, list[float]] = defaultdict(list)
    for seed in range(1, flags.seeds + 1):
        with tempfile.TemporaryDirectory() as folder:
            options = ["--seed", str(seed), "--cases", str(flags.cases)]
            subprocess.run([flags.warpcheck, "golden", "generate", folder, *options], check=True)
            for path in sorted(Path(folder).iterdir()):
                name, by_output = compare(path)
                errors[name].append(max(by_output.values()))
                for output, error in by_output.items():
                    if error > TOLERANCE:
                        print(f"DIFFERS seed {seed}, {path.stem}: {output} by {error:.1e}")

    worst = {name: max(errors[name], default=math.inf) for name in OPERATORS}
    for name, error in sorted(worst.items()):
        print(f"{name:20}{len(errors[name]):5} cases  {error:.1e}")
    cases, largest = sum(map(len, errors.values())), max(worst.values())
    print(f"{len(worst)} operators, {cases} cases, PyTorch {torch.__version__}: {largest:.1e}")
    return int(largest > TOLERANCE)


if __name__ == "__main__":
    sys.exit(main())
