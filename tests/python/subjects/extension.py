import functools
from pathlib import Path

import torch

FAULTS = [
    "",
    "has no barrier in the last warp",
    "takes float4 at any address",
    "drops what follows the last float4",
    "launches on the default stream",
    "turns NaN into 0",
    "leaves spare lanes unset",
]


@functools.cache
def build():
    from torch.utils import cpp_extension

    cpp_extension.load(
        "warpcheck_subjects",
        [str(Path(__file__).with_suffix(".cu"))],
        extra_cuda_cflags=["-lineinfo", "-gencode=arch=compute_80,code=compute_80"],
        is_python_module=False,
    )


def positive_sums(x, fault=""):
    build()
    return torch.ops.subjects.positive_sums(x, FAULTS.index(fault))
