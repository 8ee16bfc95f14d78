#!/usr/bin/env python3
"""Holds PyTorch's own results and gradients to the bounds, over its OpInfo samples.

    tools/opinfo_bounds.py [--device cuda] [--samples N] [--part K/N] [--json FILE] [NAME...]

It exits with 1 if a result lies outside its bounds for a reason that is not listed below.
"""

import argparse
import collections
import itertools
import json
import math
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree as pytree
from warpcheck._bounded import Bounds, Evaluation, Kind, admits, evaluate
from warpcheck._errors import CannotCheck

DTYPES = {
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f64": torch.float64,
    "i32": torch.int32,
    "bool": torch.bool,
}

# OpInfo's entries that are not a function of their inputs' values, or that compile CUDA source.
LEFT_OUT = ("as_strided.partial_views", "jiterator_")

# Where PyTorch itself adds or multiplies in 16 bits, which must be declared. A * marks a gradient.
_ON_BOTH = """
    adaptive_avg_pool2d* addbmm as_strided* as_strided_copy* conv3d* conv_transpose2d
    conv_transpose2d* conv_transpose3d conv_transpose3d* index_reduce.mean interpolate.area*
    max_pool3d* nll_loss pad.reflect* pad.replicate* pad.replicate_negative* unfold* unfold_copy*
"""
_ON_THE_CPU = """
    adaptive_avg_pool3d avg_pool2d* conv1d* conv2d conv2d* conv3d conv_transpose1d conv_transpose1d*
    embedding* interpolate.area masked.prod max_pool2d* nanmean nansum nll_loss* prod
"""
_ON_A_GPU = """
    _native_batch_norm_legit* batch_norm* cummax* cummin* cumprod cumsum cumsum*
    cumulative_trapezoid instance_norm* masked.cumprod masked.cumsum masked.cumsum*
    native_batch_norm* repeat_interleave* take_along_dim*
"""
ACCUMULATES = {"cpu": (_ON_BOTH + _ON_THE_CPU).split(), "cuda": (_ON_BOTH + _ON_A_GPU).split()}

# Where PyTorch is wrong, and the bounds rightly reject it: the operator, types and class of values.
FAULTS: dict[str, list[tuple[str, set[str], set[str | None]]]] = {
    "cpu": [
        # In 16 bits it uses a polynomial whose error does not shrink with the result.
        ("erf", {"f16", "bf16"}, {"small", "wide"}),
        # oneDNN spreads NaN beyond the windows that hold one.
        ("nn.functional.conv3d", {"bf16"}, {"special"}),
        # The gradient has 1/6 as a float32.
        ("nn.functional.hardsigmoid", {"f64"}, {None}),
    ],
    "cuda": [],
}

# They also return statistics, whose type and shape depend on the device. Bounds follow the CPU.
WITH_STATISTICS = ("native_layer_norm", "native_batch_norm", "_native_batch_norm_legit")


def _specials(x: torch.Tensor) -> torch.Tensor:
    choices = torch.tensor([math.inf, -math.inf, math.nan, 0.0, -0.0, 1.0, -1.0], device=x.device)
    return torch.where(torch.rand_like(x) < 0.1, choices[torch.randint_like(x, 7).long()], x)


# OpInfo draws mild values. Each of these takes normal ones to something harder.
VALUES: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "whole": lambda x: (2 * x).round(),  # Ties, kinks and exact sums.
    "sparse": lambda x: x * (torch.rand_like(x) < 0.2),
    "offset": lambda x: x + 100,
    "small": lambda x: x * 1e-4,  # Products are subnormal in float16.
    "wide": lambda x: x * torch.exp2(4 * torch.randn_like(x)),
    "special": _specials,
}


def name_of(op: Any) -> str:
    return f"{op.name}.{op.variant_test_name}" if op.variant_test_name else str(op.name)


def as_function(op: Any, sample: Any) -> tuple[Callable[..., Any], list[torch.Tensor]]:
    """The sample as a function of its tensors."""
    leaves, structure = pytree.tree_flatten(
        (sample.input, sample.args, sample.kwargs), is_leaf=lambda x: isinstance(x, torch.Size)
    )

    def function(*tensors: torch.Tensor) -> Any:
        supply = iter(tensors)
        filled = [next(supply) if isinstance(x, torch.Tensor) else x for x in leaves]
        first, args, kwargs = pytree.tree_unflatten(filled, structure)
        return op(first, *args, **kwargs)

    return function, [x for x in leaves if isinstance(x, torch.Tensor)]


def redrawn(x: torch.Tensor, values: str) -> torch.Tensor:
    drawn = VALUES[values](torch.randn(x.shape, device=x.device))
    return drawn.to(x.dtype).requires_grad_(x.requires_grad)


class Run:
    """What PyTorch gives for one sample, forward and backward."""

    def __init__(self, op: Any, sample: Any, values: str | None) -> None:
        self.function, tensors = as_function(op, sample)
        if values is not None:
            tensors = [redrawn(x, values) if x.is_floating_point() else x for x in tensors]
        self.inputs = [x.detach().clone() for x in tensors]
        results = pytree.tree_leaves(self.function(*tensors))
        self.outputs = [x for x in results if isinstance(x, torch.Tensor)]
        self.after = tensors
        self.has_statistics = op.name in WITH_STATISTICS
        self.upstream = [torch.randn_like(x) if x.requires_grad else None for x in self.outputs]
        roots = [(x, g) for x, g in zip(self.outputs, self.upstream, strict=True) if g is not None]
        self.wrt = [k for k, x in enumerate(tensors) if x.requires_grad and roots]
        if len({id(tensors[k]) for k in self.wrt}) < len(self.wrt):
            self.wrt = []  # One tensor in two places has a single gradient.
        self.gradients: tuple[torch.Tensor, ...] = ()
        if self.wrt:
            outputs, upstream = zip(*roots, strict=True)
            leaves = [tensors[k] for k in self.wrt]
            try:
                self.gradients = torch.autograd.grad(
                    outputs, leaves, upstream, allow_unused=True, materialize_grads=True
                )
            except RuntimeError:
                self.wrt = []

    def bounds(self, backward: bool, precision: list[str]) -> Evaluation:
        wrt = self.wrt if backward else []
        return evaluate(
            self.function, self.inputs, precision=precision, wrt=wrt, upstream=self.upstream
        )

    def pairs(self, bounds: Evaluation, backward: bool) -> list[tuple[Bounds, torch.Tensor]]:
        if backward:
            return list(zip(bounds.gradients, self.gradients, strict=True))
        changed = [(x, self.after[k]) for k, x in bounds.changed.items()]
        outputs = list(zip(bounds.outputs, self.outputs, strict=True))
        if self.has_statistics:
            outputs[1:] = [(x, got.to(x.dtype)) for x, got in outputs[1:] if x.value.numel()]
        return outputs + changed


def first_outside(pairs: list[tuple[Bounds, torch.Tensor]]) -> str | None:
    for number, (bounds, got) in enumerate(pairs):
        if bounds.dtype != got.dtype or bounds.value.shape != got.shape:
            return f"result {number} is {got.dtype} {list(got.shape)}, not as its bounds"
        wrong = ~admits(bounds, got.to_dense()).flatten()
        if wrong.any():
            k = int(wrong.nonzero()[0])
            value, error, kind = (x.flatten()[k] for x in (bounds.value, bounds.error, bounds.kind))
            return (
                f"{int(wrong.sum())} of {len(wrong)} in result {number}: [{k}] is "
                f"{got.flatten()[k].item():.9g}, not {value:.9g} ± {error:.2g} "
                f"({Kind(int(kind)).name})"
            )
    return None


def judge(run: Run, backward: bool, type_name: str) -> tuple[str, str, int, int]:
    """The outcome, a detail, and how many elements there are and how many are undecidable."""
    try:
        bounds = run.bounds(backward, [])
    except CannotCheck as refusal:
        return "refused", str(refusal), 0, 0
    if not bounds.decidable:
        return "undecidable", "", 0, 0
    pairs = run.pairs(bounds, backward)
    elements = sum(x.kind.numel() for x, _ in pairs)
    undecidable = sum(int((x.kind == Kind.UNDECIDABLE).sum()) for x, _ in pairs)
    detail = first_outside(pairs)
    if detail is None:
        return "inside", "", elements, undecidable
    if type_name in ("f16", "bf16"):
        declared = run.bounds(backward, [f"{type_name}_accumulator"])
        if first_outside(run.pairs(declared, backward)) is None:
            return "accumulator", detail, elements, undecidable
    return "outside", detail, elements, undecidable


def is_refused(op: Any, sample: Any) -> bool:
    try:
        evaluate(*as_function(op, sample))
    except CannotCheck:
        return True
    except RuntimeError:
        pass  # A sample that PyTorch rejects too is counted when it runs.
    return False


def sweep(
    op: Any, type_name: str, device: str, most: int | None, values: str | None = None
) -> Iterator[dict[str, Any]]:
    """A row for each sample and direction."""
    dtype = DTYPES[type_name]
    if dtype not in op.supported_dtypes(device):
        return
    differentiates = op.supports_autograd and dtype in op.supported_backward_dtypes(device)
    differentiates &= dtype.is_floating_point
    torch.manual_seed(0)
    samples = op.sample_inputs(device, dtype, requires_grad=differentiates)
    for number, sample in enumerate(itertools.islice(samples, most)):
        row = {"op": name_of(op), "type": type_name, "sample": number}
        # PyTorch's own linear algebra can crash on a NaN.
        if values == "special" and is_refused(op, sample):
            continue
        try:
            run = Run(op, sample, values)
        except (RuntimeError, ValueError, IndexError, AssertionError) as error:
            yield {**row, "backward": False, "outcome": "torch fails", "detail": str(error)[:200]}
            continue
        for backward in (False, True) if run.wrt else (False,):
            try:
                outcome, detail, elements, undecidable = judge(run, backward, type_name)
            except Exception as error:
                outcome, detail, elements, undecidable = "error", repr(error)[:300], 0, 0
            counts = {"elements": elements, "undecidable": undecidable}
            yield {**row, "backward": backward, "outcome": outcome, "detail": detail, **counts}
            if outcome in ("refused", "error"):
                break


def is_failure(row: dict[str, Any], device: str, values: str | None = None) -> bool:
    if row["outcome"] == "accumulator":
        name = row["op"].removeprefix("nn.functional.") + "*" * row["backward"]
        return name not in ACCUMULATES[device]
    if row["outcome"] == "outside":
        return not any(
            row["op"] == name and row["type"] in types and values in classes
            for name, types, classes in FAULTS[device]
        )
    return bool(row["outcome"] == "error")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="operators, as OpInfo names them; default: all")
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--types", default="f32,f16,bf16", help=f"of {', '.join(DTYPES)}")
    parser.add_argument("--values", choices=VALUES, help="draws the real inputs anew")
    parser.add_argument("--samples", type=int, help="at most so many for each operator and type")
    parser.add_argument("--part", default="0/1", help="K/N takes every Nth operator from the Kth")
    parser.add_argument("--json", help="writes a row for each sample and direction")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    # Each of these would have to be declared.
    torch._C._set_cudnn_allow_tf32(False)
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
    torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False

    first, step = map(int, options.part.split("/"))
    chosen = [op for op in op_db if not options.names or name_of(op) in options.names]
    rows: list[dict[str, Any]] = []
    for op in chosen[first::step]:
        if name_of(op).startswith(LEFT_OUT):
            continue
        shown = set()
        for type_name in options.types.split(","):
            for row in sweep(op, type_name, options.device, options.samples, options.values):
                rows.append(row)
                kind = (row["outcome"], row["backward"], type_name == "f32")
                if is_failure(row, options.device, options.values) and kind not in shown:
                    shown.add(kind)
                    direction = "backward" if row["backward"] else "forward"
                    print(
                        f"{row['outcome']} {row['op']} {type_name} #{row['sample']} {direction}: "
                        f"{row['detail']}",
                        flush=True,
                    )
    if options.json:
        with open(options.json, "w") as file:
            json.dump(rows, file)
    print(dict(collections.Counter(row["outcome"] for row in rows)))
    return int(any(is_failure(row, options.device, options.values) for row in rows))


if __name__ == "__main__":
    sys.exit(main())
