"""Holds a candidate, written in PyTorch, to the bounds of a reference."""

import torch
from warpcheck._bounded import Kind, admits, evaluate

F32, F16, BF16 = torch.float32, torch.float16, torch.bfloat16
TYPES = [F32, F16, BF16]

VALUES = {
    "normal": lambda x: x,
    "whole": lambda x: (2 * x).round(),
    "sparse": lambda x: x * (torch.rand_like(x) < 0.1),
    "offset": lambda x: x + 20,
    "large": lambda x: x * 30,
    "small": lambda x: x * 1e-3,
    "wide": lambda x: x * torch.exp2(2 * torch.randn_like(x)),
}


def draw(shapes, dtype=F32, values="normal", seed=0):
    torch.manual_seed(seed)
    return [VALUES[values](torch.randn(shape)).to(dtype) for shape in shapes]


def count_outside(all_bounds, results):
    """For each result, how many of its elements are illegal."""
    pairs = list(zip(all_bounds, results, strict=True))
    assert [bounds.dtype for bounds, _ in pairs] == [got.dtype for _, got in pairs]
    return [int((~admits(bounds, got)).sum()) for bounds, got in pairs]


def outside(reference, candidate, inputs, precision=()):
    """How many elements of the candidate's results are illegal."""
    evaluation = evaluate(reference, inputs, precision=precision)
    assert evaluation.decidable
    results = candidate(*(x.clone() for x in inputs))
    return sum(
        count_outside(evaluation.outputs, results if isinstance(results, tuple) else [results])
    )


def gradients_outside(reference, candidate, inputs):
    """The same for the gradients of every real input, by autograd through the candidate."""
    wrt = [k for k, x in enumerate(inputs) if x.is_floating_point()]
    leaves = [x.clone().requires_grad_(k in wrt) for k, x in enumerate(inputs)]
    result = candidate(*leaves)
    upstream = torch.randn_like(result)
    got = torch.autograd.grad(
        result, [leaves[k] for k in wrt], upstream, allow_unused=True, materialize_grads=True
    )
    evaluation = evaluate(reference, inputs, wrt=wrt, upstream=[upstream])
    assert evaluation.decidable
    return sum(count_outside(evaluation.gradients, got))


def is_open(bounds):
    return bounds.kind == Kind.UNDECIDABLE
