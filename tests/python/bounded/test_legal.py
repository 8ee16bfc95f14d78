"""What fused kernels compute lies inside the bounds of a plain reference."""

import functools
import math

import fused
import pytest
import torch
import torch.nn.functional as F
from judging import BF16, F16, F32, TYPES, VALUES, count_outside, draw, is_open, outside
from warpcheck._bounded import evaluate


def rms_norm_by_hand(x, w):
    wide = x.float()
    return w * (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + fused.EPS)).to(x.dtype)


def attention(q, k, v):
    return F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)


def attention_by_hand(q, k, v):
    k, v = (x.repeat_interleave(q.shape[-3] // x.shape[-3], -3) for x in (k, v))
    logits = q @ k.mT / math.sqrt(q.shape[-1])
    hidden = torch.ones(logits.shape[-2:], dtype=torch.bool, device="cuda").triu(1)
    return logits.masked_fill(hidden, -math.inf).softmax(-1, dtype=F32).to(q.dtype) @ v


ROWS, WEIGHT = (9, 70), (70,)
HEADS = [(4, 40, 24), (2, 40, 24), (2, 40, 24)]
CASES = {
    "rms_norm": (lambda x, w: F.rms_norm(x, w.shape, w, fused.EPS), fused.rms_norm, [ROWS, WEIGHT]),
    "rms_norm by hand": (rms_norm_by_hand, fused.rms_norm, [ROWS, WEIGHT]),
    "layer_norm": (
        lambda x, w, b: F.layer_norm(x, w.shape, w, b, fused.EPS),
        fused.layer_norm,
        [ROWS, WEIGHT, WEIGHT],
    ),
    "softmax": (lambda x: x.softmax(-1), fused.softmax, [ROWS]),
    "cross_entropy": (
        lambda x: F.cross_entropy(x, fused.targets_of(x)),
        fused.cross_entropy,
        [ROWS],
    ),
    "swiglu": (lambda a, b: F.silu(a) * b, fused.swiglu, [ROWS, ROWS]),
    "geglu": (lambda a, b: F.gelu(a, approximate="tanh") * b, fused.geglu, [ROWS, ROWS]),
    "attention": (attention, fused.flash_attention, HEADS),
    "attention, scaled first": (
        attention,
        functools.partial(fused.flash_attention, scales_first=True),
        HEADS,
    ),
    "attention by hand": (attention_by_hand, fused.flash_attention, HEADS),
}


@pytest.mark.parametrize("dtype", TYPES, ids=str)
@pytest.mark.parametrize("name", CASES)
def test_a_fused_kernel_is_legal_forward_and_backward(name, dtype):
    reference, kernel, shapes = CASES[name]
    for values in VALUES:
        *inputs, upstream = draw(
            [*shapes, () if name == "cross_entropy" else shapes[0]], dtype, values
        )
        evaluation = evaluate(reference, inputs, wrt=range(len(inputs)), upstream=[upstream])
        bounds = evaluation.outputs + evaluation.gradients
        assert not any(count_outside(bounds, kernel(*inputs, upstream))), values
        if values == "normal":
            assert evaluation.decidable and not any(is_open(x).any() for x in bounds)


@pytest.mark.parametrize("dtype", [F16, BF16], ids=str)
def test_a_kernel_may_round_an_intermediate_or_carry_it(dtype):
    def reference(a, b, c):
        return (a * b + c) * 0.3

    def carried(a, b, c):
        return reference(a.float(), b.float(), c.float()).to(dtype)

    inputs = draw([(2000,)] * 3, dtype)
    assert not torch.equal(reference(*inputs), carried(*inputs))
    assert outside(reference, reference, inputs) == outside(reference, carried, inputs) == 0


def test_a_bias_may_start_the_accumulator():
    def serial(x, w, b):
        total = b.expand(len(x), -1)
        for k in range(x.shape[1]):
            total = total + x[:, k, None] * w[:, k]
        return total

    x, w, b = draw([(8, 300), (8, 300), (8,)])
    assert outside(F.linear, serial, [x * 1e-3, w, b * 100]) == 0


def test_a_rotary_table_may_be_made_with_exp():
    def rotate(x, frequencies):
        angles = torch.arange(len(x))[:, None] * frequencies
        first, second = x.chunk(2, -1)
        cos, sin = angles.cos(), angles.sin()
        return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)

    def reference(x):
        return rotate(x, 1 / 10000 ** (torch.arange(0, 32, 2).float() / 32))

    def kernel(x):
        return rotate(x, torch.exp(torch.arange(16) * (-math.log(10000) / 16)))

    assert outside(reference, kernel, draw([(200, 32)])) == 0


def test_both_slopes_are_legal_at_a_kink_and_only_there():
    x, upstream = torch.tensor([-1.0, 0.0, 1.0]), torch.full((3,), 2.0)
    for reference in (torch.relu, lambda x: x.clamp(min=0), lambda x: x.maximum(x.new_zeros(()))):
        (bounds,) = evaluate(reference, [x], wrt=[0], upstream=[upstream]).gradients
        assert (bounds.value - bounds.error).tolist() == pytest.approx([0, 0, 2], abs=1e-30)
        assert (bounds.value + bounds.error).tolist() == pytest.approx([0, 2, 2], abs=1e-30)


def test_a_backward_kernel_may_start_from_its_stored_output():
    x = torch.tensor([[3, 5]], dtype=torch.bfloat16)
    upstream, scale = torch.tensor([[5, -3]], dtype=x.dtype), torch.tensor([0.37], dtype=x.dtype)
    (bounds,) = evaluate(torch.mul, [x, scale], wrt=[1], upstream=[upstream]).gradients
    from_output = (upstream.float() * (x * scale).float()).sum() / scale.float()
    assert 0 < from_output.abs() <= bounds.error < 0.2
    (bounds,) = evaluate(torch.add, [x, scale], wrt=[1], upstream=[upstream]).gradients
    assert bounds.error == 0


def test_any_of_several_writes_to_one_place_may_win():
    def reference(x, values):
        return x.index_put((torch.tensor([0, 0, 1]),), values)

    inputs = [torch.zeros(3), torch.tensor([1.0, 2.0, 3.0])]
    for result, wrong in ([1.0, 3, 0], 0), ([2.0, 3, 0], 0), ([3.0, 2, 1], 3):
        assert outside(reference, lambda *_, r=result: torch.tensor(r), inputs) == wrong
