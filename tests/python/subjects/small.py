"""One small kernel, for tests that are about the call around it."""

import torch
import triton
import triton.language as tl

BLOCK = 128


@triton.jit(do_not_specialize=["count"], do_not_specialize_on_alignment=["x", "y"])
def scale_kernel(x, y, factor, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + at, tl.load(x + at, mask=at < count) * factor, mask=at < count)


def scale(x, factor=2.0, out=None):
    x = x.contiguous()
    out = torch.empty_like(x) if out is None else out
    scale_kernel[(triton.cdiv(x.numel(), BLOCK),)](x, out, factor, x.numel(), BLOCK)
    return out


def double(x):
    return x * 2
