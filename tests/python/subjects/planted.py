"""Each subject with its contract, its faults, and the one shape that an author might test.

Run as a module, it lists the faults that `assert_close` catches on that shape:

    python -m subjects.planted cuda
    TRITON_INTERPRET=1 python -m subjects.planted cpu    # Triton 3.6 needs NumPy before 2.4
"""

import sys
from dataclasses import dataclass, field

import torch
import torch.nn.functional as F

from subjects import extension, triton_kernels


@dataclass
class Subject:
    kernel: object
    reference: object
    inputs: dict
    faults: list
    shapes: list
    dtype: torch.dtype = torch.float32
    keywords: dict = field(default_factory=dict)


HEADS = "f16[heads, tokens, 32] finite"
SUBJECTS = {
    "softmax": Subject(
        triton_kernels.softmax,
        lambda x: x.softmax(-1),
        {"x": "f32[rows, cols]"},
        [
            "pads with zeros",
            "subtracts no maximum",
            "reads one too many",
            "stores with no mask",
            "ignores the column stride",
            "keeps the sum in float16",
            "stops at 1,024 columns",
        ],
        [(64, 256)],
    ),
    "rms_norm": Subject(
        triton_kernels.rms_norm,
        lambda x, w: F.rms_norm(x, w.shape, w, 1e-6),
        {"x": "bf16[rows, cols]", "w": "bf16[cols]"},
        [
            "divides by the block",
            "adds eps to the root",
            "miscounts the gradient's mean",
            "takes d_out for contiguous",
            "overwrites d_out",
            "adds to d_w with no atomic",
            "adds to an empty d_w",
        ],
        [(64, 256), (256,)],
        torch.bfloat16,
        {"grad": ["x", "w"]},
    ),
    "matmul_f16": Subject(
        triton_kernels.matmul,
        torch.matmul,
        {"a": "f16[m, k]", "b": "f16[k, n]"},
        [
            "drops the last part of k",
            "strides a by n",
            "rounds the grid down",
            "accumulates in float16",
            "truncates the result",
        ],
        [(128, 128)] * 2,
        torch.float16,
    ),
    "matmul_f32": Subject(
        triton_kernels.matmul,
        torch.matmul,
        {"a": "f32[m, k]", "b": "f32[k, n]"},
        ["leaves TF32 on"],
        [(128, 128)] * 2,
    ),
    "attention": Subject(
        triton_kernels.attention,
        lambda q, k, v: F.scaled_dot_product_attention(q, k, v, is_causal=True),
        {"q": HEADS, "k": HEADS, "v": HEADS},
        [
            "sees one key ahead",
            "does not rescale its sums",
            "loads values with no mask",
            "narrows weights to bfloat16",
            "keeps its sums in float16",
        ],
        [(2, 128, 32)] * 3,
        torch.float16,
    ),
    "extension": Subject(
        extension.positive_sums,
        lambda x: x.relu().sum(-1),
        {"x": "f32[rows, cols]"},
        extension.FAULTS[1:],
        [(64, 256)],
    ),
}


def is_close(subject, fault, device):
    """At the usual tolerances, against float64."""
    torch.manual_seed(0)
    inputs = [torch.randn(shape).to(device, subject.dtype) for shape in subject.shapes]
    upstream = torch.randn(subject.shapes[0]).to(device, subject.dtype)

    def results(function, dtype):
        leaves = [x.to(dtype, copy=True).requires_grad_("grad" in subject.keywords) for x in inputs]
        y = function(*leaves)
        return [
            y,
            *(
                torch.autograd.grad(y, leaves, upstream.to(dtype, copy=True))
                if y.requires_grad
                else ()
            ),
        ]

    got = results(lambda *args: subject.kernel(*args, fault), subject.dtype)
    due = results(subject.reference, torch.float64)
    tolerance = 1e-4 if subject.dtype == torch.float32 else 1e-2
    return all(
        torch.allclose(a.double(), b, tolerance, tolerance) for a, b in zip(got, due, strict=True)
    )


if __name__ == "__main__":
    for name, subject in SUBJECTS.items():
        for fault in ["", *subject.faults] if name != "extension" or sys.argv[1] == "cuda" else []:
            verdict = "passes" if is_close(subject, fault, sys.argv[1]) else "FAILS"
            print(f"{verdict:7}{name}: {fault or 'correct'}", flush=True)
