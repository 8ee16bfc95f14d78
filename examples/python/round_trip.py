#!/usr/bin/env python3
"""Has warpcheck judge an AdamW step that NumPy computed.

Usage: round_trip.py [WARPCHECK [FLAG...]]
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

warpcheck = sys.argv[1] if len(sys.argv) > 1 else "warpcheck"
grad, param, m, v = np.random.default_rng(0).random((4, 1000), dtype=np.float32)
lr, beta1, beta2, epsilon, decay = np.array([1e-3, 0.9, 0.999, 1e-8, 0.01], dtype=np.float32)
step = 10

# Your kernel goes here.
new_m = beta1 * m + (1 - beta1) * grad
new_v = beta2 * v + (1 - beta2) * grad * grad
update = (new_m / (1 - beta1**step)) / (np.sqrt(new_v / (1 - beta2**step)) + epsilon)
new_param = param * (1 - lr * decay) - lr * update

# Tensors are named as in the contract. One that is updated in place has its result in NAME.after.
tensors = {"grad": grad, "param": param, "m": m, "v": v}
tensors |= {"param.after": new_param, "m.after": new_m, "v.after": new_v}
# Sizes come from the shapes. The rest goes in the metadata, or in flags such as --step 10.
arguments = {"lr": lr, "beta1": beta1, "beta2": beta2, "epsilon": epsilon, "weight_decay": decay}
metadata = {name: str(value) for name, value in arguments.items()}

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder) / "adamw.safetensors"
    save_file(tensors, path, metadata)
    flags = ["--step", str(step), "--grad_scale", "1", *sys.argv[2:]]
    sys.exit(subprocess.run([warpcheck, "judge", path, *flags], check=False).returncode)
