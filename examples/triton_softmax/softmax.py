"""A row softmax in Triton, with one bug. docs/tutorial-python.md finds it."""

import torch
import triton
import triton.language as tl


@triton.jit  # type: ignore[untyped-decorator]
def softmax_kernel(x: tl.tensor, y: tl.tensor, cols: int, BLOCK: tl.constexpr) -> None:
    row = tl.program_id(0)
    col = tl.arange(0, BLOCK)
    logits = tl.load(x + row * cols + col, mask=col < cols, other=0.0)
    weights = tl.exp(logits - tl.max(logits))
    tl.store(y + row * cols + col, weights / tl.sum(weights), mask=col < cols)


def softmax(x: torch.Tensor) -> torch.Tensor:
    x = x.contiguous()
    y = torch.empty_like(x)
    rows, cols = x.shape
    softmax_kernel[(rows,)](x, y, cols, BLOCK=triton.next_power_of_2(cols))
    return y
