#!/usr/bin/env python3
"""Prints how tight the bounds of each family of PyTorch operators are, as a Markdown table.

A cell is the median of error/|value| over the elements that are not zero, on normal inputs: of the
output, and then of the first input's gradient. The final rounding to the type comes on top.
"""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from warpcheck._bounded import Bounds, evaluate

ROWS, WEIGHT, IMAGE = (32, 1024), (1024,), (2, 16, 16, 16)


def attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    return F.scaled_dot_product_attention(q, k, v, is_causal=True)


FAMILIES: dict[str, tuple[Callable[..., Any], list[tuple[int, ...]]]] = {
    "`a * b`": (torch.mul, [ROWS, ROWS]),
    "`a * b + c`": (lambda a, b, c: a * b + c, [ROWS, ROWS, ROWS]),
    "`exp`": (torch.exp, [ROWS]),
    "`gelu`": (F.gelu, [ROWS]),
    "`silu(a) * b`": (lambda a, b: F.silu(a) * b, [ROWS, ROWS]),
    "`sum` of 1,024": (lambda x: x.sum(-1), [ROWS]),
    "`cumsum` of 1,024": (lambda x: x.cumsum(-1), [ROWS]),
    "`var` of 1,024": (lambda x: x.var(-1), [ROWS]),
    "`topk`, 8 of 1,024": (lambda x: x.topk(8).values, [ROWS]),
    "`index_add`, 8 to a place": (
        lambda x: x.new_zeros(4, 1024).index_add(0, torch.arange(32) % 4, x),
        [ROWS],
    ),
    "`matmul`, depth 1,024": (lambda a, b: a @ b.T, [ROWS, ROWS]),
    "`conv2d`, 16 × 3 × 3, with bias": (F.conv2d, [IMAGE, (16, 16, 3, 3), (16,)]),
    "`avg_pool2d`, 3 × 3": (lambda x: F.avg_pool2d(x, 3), [IMAGE]),
    "`max_pool2d`, 3 × 3": (lambda x: F.max_pool2d(x, 3), [IMAGE]),
    "`interpolate`, bilinear": (lambda x: F.interpolate(x, 24, mode="bilinear"), [IMAGE]),
    "`softmax` of 1,024": (lambda x: x.softmax(-1), [ROWS]),
    "`cross_entropy`, 1,024 classes": (lambda x: F.cross_entropy(x, torch.arange(32)), [ROWS]),
    "`rms_norm` of 1,024": (lambda x, w: F.rms_norm(x, WEIGHT, w, 1e-6), [ROWS, WEIGHT]),
    "`layer_norm` of 1,024": (lambda x, *p: F.layer_norm(x, WEIGHT, *p), [ROWS, WEIGHT, WEIGHT]),
    "`group_norm` of 1,024": (lambda x, *p: F.group_norm(x, 4, *p), [IMAGE, (16,), (16,)]),
    "causal attention, 16 tokens × 16": (attention, [(4, 16, 16)] * 3),
    "causal attention, 128 tokens × 64": (attention, [(4, 128, 64)] * 3),
}


def tightness(bounds: Bounds) -> str:
    median = float((bounds.error / bounds.value.abs())[bounds.value != 0].median())
    return "0" if median < 1e-30 else f"{median:.0e}".replace("e-0", "e-").replace("e+00", "")


def main() -> None:
    print("| Reference | float32 | float16 | bfloat16 |\n|---|---|---|---|")
    for name, (reference, shapes) in FAMILIES.items():
        cells = []
        for dtype in (torch.float32, torch.float16, torch.bfloat16):
            torch.manual_seed(0)
            inputs = [torch.randn(shape).to(dtype) for shape in shapes]
            upstream = torch.randn_like(reference(*inputs))
            result = evaluate(reference, inputs, wrt=[0], upstream=[upstream])
            cells.append(f"{tightness(result.outputs[0])}, {tightness(result.gradients[0])}")
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
