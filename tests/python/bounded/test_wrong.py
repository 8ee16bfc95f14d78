"""Each family of rules admits PyTorch's own result, and rejects a wrong one."""

import math

import pytest
import torch
import torch.nn.functional as F
from judging import BF16, F16, F32, TYPES, draw, gradients_outside, outside
from warpcheck._bounded import admits, evaluate

ROWS, WEIGHT, IMAGE = (6, 48), (48,), (2, 4, 7, 7)
HEADS = [(2, 12, 16)] * 3
INDEX = torch.tensor([0, 2, 2, 5, 0, 1])
CLASSES = torch.tensor([3, 0, -100, 7, 47, 1])


def attention(**options):
    return lambda q, k, v: F.scaled_dot_product_attention(q, k, v, **options)


def unbiased_norm(x):
    return (x - x.mean(-1, keepdim=True)) / x.std(-1, keepdim=True)


def rotate_half(x, sign):
    first, second = x.chunk(2, -1)
    return torch.cat([sign * second, first], -1)


# The reference, a plausible mistake, and the shapes. Both the result and its gradient go wrong.
MISTAKES = {
    "arithmetic": (lambda a, b: a * b + a, lambda a, b: a * b + b, [ROWS, ROWS]),
    "division": (lambda a: a / 48, lambda a: a / 47, [ROWS]),
    "power": (lambda a: a.abs() ** 1.5, lambda a: a.abs() ** 1.4, [ROWS]),
    "functions": (torch.log1p, lambda a: torch.log1p(a) * 1.03, [ROWS]),
    "inverse functions": (torch.atan, torch.tanh, [ROWS]),
    "silu": (F.silu, lambda a: a * torch.sigmoid(1.1 * a), [ROWS]),
    "gelu": (F.gelu, lambda a: a * torch.sigmoid(1.702 * a), [ROWS]),
    "leaky_relu": (F.leaky_relu, F.relu, [ROWS]),
    "clamp": (lambda a: a.clamp(-1, 1), lambda a: a.clamp(min=-1), [ROWS]),
    "where": (lambda a, b: a.where(a > b, b), lambda a, b: a.where(a > 0, b), [ROWS, ROWS]),
    "movement": (lambda a: rotate_half(a, -1), lambda a: rotate_half(a, 1), [ROWS]),
    "sum": (lambda a: a.sum(-1), lambda a: a[:, :-1].sum(-1), [ROWS]),
    "variance": (lambda a: a.var(0), lambda a: a.var(0, correction=0), [ROWS]),
    "vector norm": (lambda a: a.norm(dim=0), lambda a: a[1:].norm(dim=0), [ROWS]),
    "cumsum": (lambda a: a.cumsum(0), lambda a: a.cumsum(0) - a, [(2, 48)]),
    "prod": (lambda a: a.prod(0), lambda a: a[1:].prod(0), [(2, 48)]),
    "cumprod": (lambda a: a.cumprod(0), lambda a: a.flip(0).cumprod(0), [(2, 48)]),
    "amax": (lambda a: a.amax(0), lambda a: a[:-1].amax(0), [ROWS]),
    "topk": (lambda a: a.topk(3)[0], lambda a: a.topk(4)[0][:, 1:], [ROWS]),
    "matmul": (lambda a, b: a @ b.T, lambda a, b: a[:, :-1] @ b.T[:-1], [ROWS, ROWS]),
    "einsum": (
        lambda a, b: torch.einsum("bij,bjk->bik", a, b),
        lambda a, b: torch.einsum("bij,bkj->bik", a, b),
        [(2, 8, 8), (2, 8, 8)],
    ),
    "convolution": (F.conv2d, lambda x, w: F.conv2d(x, w.flip(-1)), [IMAGE, (3, 4, 3, 3)]),
    "transposed convolution": (
        lambda x, w: F.conv_transpose2d(x, w, stride=2),
        lambda x, w: F.conv_transpose2d(x, w.mT, stride=2),
        [(1, 4, 5, 5), (4, 3, 2, 2)],
    ),
    "average pool": (
        lambda x: F.avg_pool2d(x, 3, 3, 1),
        lambda x: F.avg_pool2d(x, 3, 3, 1, count_include_pad=False),
        [IMAGE],
    ),
    "max pool": (
        lambda x: F.max_pool2d(x, 2, 2, 1),
        lambda x: F.max_pool2d(F.pad(x, [1] * 4), 2, 2),
        [IMAGE],
    ),
    "interpolation": (
        lambda x: F.interpolate(x, 5, mode="bilinear"),
        lambda x: F.interpolate(x, 5, mode="bilinear", align_corners=True),
        [IMAGE],
    ),
    "padding": (
        lambda x: F.pad(x, [1, 1], "reflect"),
        lambda x: F.pad(x, [1, 1], "replicate"),
        [ROWS],
    ),
    "index_add": (
        lambda a: torch.zeros_like(a).index_add(0, INDEX, a),
        lambda a: torch.zeros_like(a).index_add(0, INDEX[1:], a[1:]),
        [ROWS],
    ),
    "embedding": (lambda w: F.embedding(INDEX, w), lambda w: F.embedding(INDEX % 5, w), [ROWS]),
    "softmax": (
        lambda a: a.softmax(0),
        lambda a: F.pad(a, [0, 0, 0, 1]).softmax(0)[:-1],
        [ROWS],
    ),
    "logsumexp": (lambda a: a.logsumexp(0), lambda a: a[1:].logsumexp(0), [ROWS]),
    "cross_entropy": (
        lambda a: F.cross_entropy(a, CLASSES),
        lambda a: F.cross_entropy(a, CLASSES, reduction="sum") / len(a),
        [ROWS],
    ),
    "kl_div": (
        lambda a, b: F.kl_div(a, b.detach().softmax(-1), reduction="batchmean"),
        lambda a, b: F.kl_div(a, b.detach().softmax(-1), reduction="sum") / 48,
        [ROWS, ROWS],
    ),
    "huber": (F.huber_loss, lambda a, b: F.mse_loss(a, b) / 2, [ROWS, ROWS]),
    "rms_norm": (
        lambda x, w: F.rms_norm(x * 2**-8, w.shape, w, 1e-6),
        lambda x, w: F.rms_norm(x * 2**-8, w.shape, w, 1e-5),
        [ROWS, WEIGHT],
    ),
    "layer_norm": (lambda x: F.layer_norm(x, [12]), unbiased_norm, [(24, 12)]),
    "group_norm": (lambda x: F.group_norm(x, 2), lambda x: F.group_norm(x, 4), [IMAGE]),
    "batch_norm": (lambda x: F.batch_norm(x, None, None, training=True), F.instance_norm, [IMAGE]),
    "attention's scale": (attention(), attention(scale=0.2), HEADS),
    "attention's mask": (
        attention(is_causal=True),
        attention(attn_mask=torch.ones(12, 12, dtype=torch.bool).tril(1)),
        HEADS,
    ),
}


@pytest.mark.parametrize("dtype", TYPES, ids=str)
@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_rejected_forward_and_backward(name, dtype):
    reference, mistake, shapes = MISTAKES[name]
    inputs = draw(shapes, dtype)
    assert outside(reference, reference, inputs) == 0
    assert outside(reference, mistake, inputs) > 0
    assert gradients_outside(reference, mistake, inputs) > 0
    if dtype == F32:
        assert gradients_outside(reference, reference, inputs) == 0


def truncated(x, digits):
    return (x.view(torch.int32) & -(1 << (24 - digits))).view(F32)


def serial_sum(x):
    total = x[..., 0]
    for k in range(1, x.shape[-1]):
        total = total + x[..., k]
    return total


def one_pass_norm(x):
    mean = x.mean(-1, keepdim=True)
    return (x - mean) * torch.rsqrt((x * x).mean(-1, keepdim=True) - mean * mean + 1e-5)


CHEAPER = {
    "tf32_products": (
        lambda a, b: a @ b.T,
        lambda a, b: truncated(a, 11) @ truncated(b, 11).T,
        lambda: draw([(16, 256)] * 2),
    ),
    "f16_accumulator": (
        lambda a, b: a @ b.T,
        lambda a, b: serial_sum(a[:, None] * b),
        lambda: draw([(16, 256)] * 2, F16),
    ),
    "bf16_accumulator": (lambda a: a.sum(-1), serial_sum, lambda: draw([(16, 100)], BF16)),
    "one_pass_variance": (
        lambda x: F.layer_norm(x, [16]),
        one_pass_norm,
        lambda: [draw([(64, 16)])[0] + 300],
    ),
}


@pytest.mark.parametrize("precision", CHEAPER)
def test_cheaper_arithmetic_is_legal_only_once_declared(precision):
    reference, cheaper, make = CHEAPER[precision]
    assert outside(reference, cheaper, make()) > 0
    assert outside(reference, cheaper, make(), [precision]) == 0


def test_truncating_an_output_is_rejected():
    def kernel(a, b):
        return truncated(a.float() * b.float(), 8).to(BF16)

    assert outside(torch.mul, kernel, draw([(200,)] * 2, BF16)) > 50


def test_rounding_where_the_reference_has_float32_is_rejected():
    inputs = draw([(200,)], BF16)
    assert outside(lambda x: x.float().exp(), lambda x: x.exp().float(), inputs) > 150


def test_a_float64_result_is_held_to_float64_unless_declared():
    inputs = draw([(100,)], torch.float64)
    assert outside(torch.exp, torch.exp, inputs) == 0
    assert outside(torch.exp, lambda x: x.float().exp().double(), inputs) > 90
    assert outside(torch.exp, lambda x: x.float().exp().double(), inputs, ["float32"]) == 0


def test_float32_steps_of_a_float64_result_are_held_to_float32():
    def reference(x):
        return (x * 0.1).sum(-1).double() / 3

    assert outside(reference, reference, draw([(20, 100)])) == 0


@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_attention_that_overflows_without_its_peak_is_rejected(dtype):
    def kernel(q, k, v):
        weights = (q.float() @ k.float().mT / 4).exp()
        return (weights @ v.float() / weights.sum(-1, keepdim=True)).to(dtype)

    q, k, v = draw(HEADS, dtype)
    assert outside(attention(), kernel, [q, k, v]) == 0
    assert outside(attention(), kernel, [q * 10, k * 10, v]) > 0


def quantise(rounding):
    def function(x):
        scale = x.abs().amax(-1, keepdim=True) / 127
        return rounding(x / scale).clamp(-127, 127).to(torch.int8), scale

    return function


def test_quantising_must_round_as_the_reference_does():
    inputs = draw([ROWS])
    assert outside(quantise(torch.round), quantise(torch.round), inputs) == 0
    assert outside(quantise(torch.round), quantise(torch.trunc), inputs) > 100


def test_a_cast_to_fp8_must_round():
    def reference(x):
        return x.to(torch.float8_e4m3fn).float()

    inputs = draw([(200,)])
    assert outside(reference, reference, inputs) == 0
    assert outside(reference, torch.clone, inputs) > 190


def test_a_scaled_fp8_product_applies_both_scales():
    def reference(a, b, scale):
        return torch._scaled_mm(a, b.T, scale, scale, out_dtype=BF16)

    def scaled(times):
        return lambda a, b, scale: (a.float() @ b.float().T * scale**times).to(BF16)

    inputs = [*draw([(16, 32)] * 2, torch.float8_e4m3fn), torch.tensor(0.9)]
    assert outside(reference, scaled(2), inputs) == 0
    assert outside(reference, scaled(1), inputs) > 200


def test_a_table_made_in_the_reference_is_checked():
    def reference(x):
        return x * torch.linspace(0, 1, 48)

    inputs = draw([ROWS])
    assert outside(reference, reference, inputs) == 0
    assert outside(reference, lambda x: x * (torch.arange(48) / 48), inputs) > 200


def test_argmax_gives_the_first_of_equal_keys():
    (bounds,) = evaluate(lambda x: x.argmax(), [torch.tensor([1.0, 3, 3, 2])]).outputs
    assert [bool(admits(bounds, torch.tensor(k))) for k in range(4)] == [False, True, False, False]


@pytest.mark.parametrize("dtype", [F32, torch.int32], ids=str)
def test_only_a_stable_sort_must_keep_equal_keys_in_order(dtype):
    inputs = [torch.tensor([2, 1, 2, 0], dtype=dtype)]
    for stable, wrong in (True, 2), (False, 0):
        order = torch.tensor([3, 1, 2, 0])
        assert (
            outside(lambda x, s=stable: x.argsort(stable=s), lambda _, o=order: o, inputs) == wrong
        )
    assert outside(torch.argsort, lambda _: torch.tensor([1, 3, 0, 2]), inputs) == 2


def test_a_nan_must_come_through_and_an_infinity_keep_its_sign():
    inputs = [torch.tensor([[1, math.nan], [1, math.inf]])]
    assert outside(lambda x: x.sum(-1), lambda x: x.sum(-1), inputs) == 0
    assert outside(lambda x: x.sum(-1), lambda x: -x.nansum(-1), inputs) == 2


@pytest.mark.parametrize("reference", [torch.relu, lambda x: x.clamp(0, 6)])
def test_a_clamp_must_not_drop_a_nan(reference):
    inputs = [torch.tensor([1, math.nan])]
    assert outside(reference, reference, inputs) == 0
    assert outside(reference, lambda x: x.fmax(torch.zeros(())), inputs) == 1


def test_integers_are_exact():
    inputs = [torch.tensor([2**62 + 1, -7, 5])]
    assert outside(lambda x: x // 2 ^ x, lambda x: x // 2 ^ x, inputs) == 0
    assert outside(lambda x: x // 2, lambda x: x.div(2, rounding_mode="trunc"), inputs) == 1
    assert outside(torch.clone, lambda x: x.double().long(), inputs) == 1
