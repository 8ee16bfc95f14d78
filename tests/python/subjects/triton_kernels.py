"""Kernels that are right, until FAULT names a mistake."""

import torch
import triton
import triton.language as tl


@triton.jit
def softmax_kernel(x, y, stride, cols, BLOCK: tl.constexpr, FAULT: tl.constexpr):
    row, col = tl.program_id(0), tl.arange(0, BLOCK)
    seen = col < cols + (1 if FAULT == "reads one too many" else 0)
    other = 0.0 if FAULT == "pads with zeros" else -float("inf")
    logits = tl.load(x + row * stride + col, mask=seen, other=other)
    if FAULT == "reads one too many":
        logits = tl.where(col < cols, logits, -float("inf"))
    weights = tl.exp(logits if FAULT == "subtracts no maximum" else logits - tl.max(logits))
    total = tl.sum(weights)
    if FAULT == "keeps the sum in float16":
        total = total.to(tl.float16).to(tl.float32)
    stored = col < (BLOCK if FAULT == "stores with no mask" else cols)
    tl.store(y + row * cols + col, weights / total, mask=stored)


def softmax(x, fault=""):
    if fault != "ignores the column stride":
        x = x.contiguous()
    rows, cols = x.shape
    y = torch.empty(rows, cols, device=x.device)
    block = triton.next_power_of_2(min(cols, 1024) if fault == "stops at 1,024 columns" else cols)
    softmax_kernel[(rows,)](x, y, x.stride(0), cols, block, fault)
    return y


@triton.jit
def norm_kernel(x, w, y, scales, cols, BLOCK: tl.constexpr, FAULT: tl.constexpr):
    row, col = tl.program_id(0), tl.arange(0, BLOCK)
    values = tl.load(x + row * cols + col, mask=col < cols, other=0).to(tl.float32)
    mean = tl.sum(values * values) / (BLOCK if FAULT == "divides by the block" else cols)
    scale = 1 / (tl.sqrt(mean) + 1e-6) if FAULT == "adds eps to the root" else tl.rsqrt(mean + 1e-6)
    tl.store(scales + row, scale)
    result = values * scale * tl.load(w + col, mask=col < cols).to(tl.float32)
    tl.store(y + row * cols + col, result, mask=col < cols)


@triton.jit
def norm_gradient_kernel(x, w, scales, dy, dx, dw, cols, BLOCK: tl.constexpr, FAULT: tl.constexpr):
    row, col = tl.program_id(0), tl.arange(0, BLOCK)
    scale = tl.load(scales + row)
    normal = tl.load(x + row * cols + col, mask=col < cols, other=0).to(tl.float32) * scale
    upstream = tl.load(dy + row * cols + col, mask=col < cols, other=0).to(tl.float32)
    weighted = upstream * tl.load(w + col, mask=col < cols, other=0).to(tl.float32)
    mean = tl.sum(weighted * normal) / (
        cols + (1 if FAULT == "miscounts the gradient's mean" else 0)
    )
    tl.store(dx + row * cols + col, scale * (weighted - normal * mean), mask=col < cols)
    if FAULT == "adds to d_w with no atomic":
        tl.store(dw + col, tl.load(dw + col, mask=col < cols) + upstream * normal, mask=col < cols)
    elif FAULT == "adds to an empty d_w":
        tl.atomic_add(dw + col, upstream * normal, mask=col < cols)
    else:
        tl.store(dw + row * cols + col, upstream * normal, mask=col < cols)


class RmsNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, w, fault):
        x, w = x.contiguous(), w.contiguous()
        rows, cols = x.shape
        y, scales = torch.empty_like(x), torch.empty(rows, device=x.device)
        norm_kernel[(rows,)](x, w, y, scales, cols, triton.next_power_of_2(cols), fault)
        ctx.save_for_backward(x, w, scales)
        ctx.fault = fault
        return y

    @staticmethod
    def backward(ctx, dy):
        x, w, scales = ctx.saved_tensors
        (rows, cols), fault = x.shape, ctx.fault
        dy = dy if fault == "takes d_out for contiguous" else dy.contiguous()
        dx = dy if fault == "overwrites d_out" else torch.empty_like(x)
        make = torch.empty if fault == "adds to an empty d_w" else torch.zeros
        dw = make(1 if fault.startswith("adds to") else rows, cols, device=x.device)
        block = triton.next_power_of_2(cols)
        norm_gradient_kernel[(rows,)](x, w, scales, dy, dx, dw, cols, block, fault)
        return dx, dw.sum(0).to(w.dtype), None


def rms_norm(x, w, fault=""):
    return RmsNorm.apply(x, w, fault)


@triton.jit
def matmul_kernel(a, b, c, m, n, k, TILE: tl.constexpr, FAULT: tl.constexpr):
    i = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    j = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    sums = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, k // TILE * TILE if FAULT == "drops the last part of k" else k, TILE):
        at = start + tl.arange(0, TILE)
        stride = n if FAULT == "strides a by n" else k
        left = tl.load(a + i * stride + at[None, :], mask=(i < m) & (at[None, :] < k), other=0)
        right = tl.load(b + at[:, None] * n + j, mask=(at[:, None] < k) & (j < n), other=0)
        sums = tl.dot(left, right, sums, "tf32" if FAULT == "leaves TF32 on" else "ieee")
        if FAULT == "accumulates in float16":
            sums = sums.to(tl.float16).to(tl.float32)
    if FAULT == "truncates the result":
        sums = sums.to(tl.float16, fp_downcast_rounding="rtz")
    tl.store(c + i * n + j, sums, mask=(i < m) & (j < n))


def matmul(a, b, fault=""):
    (m, k), n = a.shape, b.shape[1]
    c = a.new_empty(m, n)
    across = max(n // 32, 1) if fault == "rounds the grid down" else triton.cdiv(n, 32)
    matmul_kernel[triton.cdiv(m, 32), across](a.contiguous(), b.contiguous(), c, m, n, k, 32, fault)
    return c


@triton.jit
def attention_kernel(
    q, k, v, out, tokens, DIM: tl.constexpr, TILE: tl.constexpr, FAULT: tl.constexpr
):
    first = tl.program_id(1) * tokens * DIM + tl.arange(0, DIM)[None, :]
    i = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    queries = tl.load(q + first + i * DIM, mask=i < tokens, other=0)
    peak, total = tl.full((TILE,), -float("inf"), tl.float32), tl.zeros((TILE,), tl.float32)
    sums = tl.zeros((TILE, DIM), tl.float32)
    for start in range(0, (tl.program_id(0) + 1) * TILE, TILE):
        j = start + tl.arange(0, TILE)
        keys = tl.load(k + first + j[:, None] * DIM, mask=j[:, None] < tokens, other=0)
        seen = j[:, None] < (tokens + TILE if FAULT == "loads values with no mask" else tokens)
        values = tl.load(v + first + j[:, None] * DIM, mask=seen, other=0)
        logits = tl.dot(queries, tl.trans(keys)) * DIM**-0.5
        last = i + (1 if FAULT == "sees one key ahead" else 0)
        logits = tl.where(j[None, :] <= last, logits, -float("inf"))
        raised = tl.maximum(peak, tl.max(logits, 1))
        weights, rescale = tl.exp(logits - raised[:, None]), tl.exp(peak - raised)
        total = total * rescale + tl.sum(weights, 1)
        if FAULT != "does not rescale its sums":
            sums *= rescale[:, None]
        if FAULT == "narrows weights to bfloat16":
            weights = weights.to(tl.bfloat16).to(tl.float32)
        sums = tl.dot(weights.to(tl.float16), values, sums)
        if FAULT == "keeps its sums in float16":
            sums = sums.to(tl.float16).to(tl.float32)
        peak = raised
    tl.store(out + first + i * DIM, sums / total[:, None], mask=i < tokens)


def attention(q, k, v, fault=""):
    q, k, v = q.contiguous(), k.contiguous(), v.contiguous()
    heads, tokens, dim = q.shape
    out = torch.empty_like(q)
    attention_kernel[triton.cdiv(tokens, 32), heads](q, k, v, out, tokens, dim, 32, fault)
    return out
