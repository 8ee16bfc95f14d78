"""Triton on emu:sm_90a, where `tl.dot` is `wgmma` and a tensor descriptor is TMA."""

import pytest
import torch
import triton
import triton.language as tl
import warpcheck
from triton.tools.tensor_descriptor import TensorDescriptor

TILE = 64


@triton.jit
def matmul_kernel(a, b, c_start, m, n, k, TILE: tl.constexpr):
    c = tl.make_tensor_descriptor(c_start, [m, n], [tl.cdiv(n, 8) * 8, 1], [TILE, TILE])
    top, left = tl.program_id(0) * TILE, tl.program_id(1) * TILE
    sums = tl.zeros((TILE, TILE), tl.float32)
    for depth in range(0, k, TILE):
        sums = tl.dot(a.load([top, depth]), b.load([left, depth]).T, sums)
    c.store([top, left], sums.to(tl.float16))


def matmul(a, b, short_by):
    (m, k), n = a.shape, b.shape[0]
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device=a.device))
    c = torch.empty(m, triton.cdiv(n, 8) * 8, dtype=a.dtype, device=a.device)
    tiled_a = TensorDescriptor(a, [m, k - short_by], [k, 1], [TILE, TILE])
    tiled_b = TensorDescriptor.from_tensor(b, [TILE, TILE])
    grid = (triton.cdiv(m, TILE), triton.cdiv(n, TILE))
    matmul_kernel[grid](tiled_a, tiled_b, c, m, n, k, TILE)
    return c[:, :n]


def check(short_by):
    return warpcheck.check(
        matmul,
        lambda a, b, _: a @ b.T,
        inputs={"a": "f16[m, k] contiguous", "b": "f16[n, k] contiguous", "short_by": short_by},
        sizes={"m": [2, 70], "n": [3, 66], "k": [8, 264]},
        device="emu:sm_90a",
        properties=["reference", "memory"],
    )


def test_a_pipelined_matmul_with_descriptors_conforms():
    assert "emu:sm_90a" in str(check(0))


def test_a_descriptor_that_is_too_short_is_caught():
    with pytest.raises(warpcheck.DoesNotConform, match="emu:sm_90a"):
        check(1)
