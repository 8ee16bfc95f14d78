"""liger-kernel from PyPI, unchanged. docs/field-results.md has the verdicts."""

import pytest
import torch
import torch.nn.functional as F
import warpcheck
from liger_kernel import ops
from warpcheck import Tensor

X, W = "bf16[rows, cols] finite", "bf16[cols] finite"
SPOILT = X + " overwritten"


def test_rms_norm():
    warpcheck.check(
        lambda x, w: ops.LigerRMSNormFunction.apply(x, w, 1e-6, 0.0, "llama", False),
        lambda x, w: F.rms_norm(x, w.shape, w, 1e-6),
        inputs={"x": X, "w": W},
        grad=["x", "w"],
    )


@pytest.mark.slow
def test_fused_add_rms_norm():
    warpcheck.check(
        lambda x, r, w: ops.LigerFusedAddRMSNormFunction.apply(x, r, w, 1e-6, 0.0, "llama", False),
        lambda x, r, w: (F.rms_norm(x + r, w.shape, w, 1e-6), x + r),
        inputs={"x": X, "r": X, "w": W},
        grad=["x", "r", "w"],
    )


@pytest.mark.slow
def test_layer_norm():
    warpcheck.check(
        lambda x, w, b: ops.LigerLayerNormFunction.apply(x, w, b, 1e-5),
        lambda x, w, b: F.layer_norm(x, w.shape, w, b),
        inputs={"x": X, "w": W, "b": W},
        grad=["x", "w", "b"],
    )


@pytest.mark.slow
def test_group_norm():
    each = "f32[g * c] finite"
    warpcheck.check(
        lambda x, w, b, groups: ops.LigerGroupNormFunction.apply(x, w, b, len(w), groups, 1e-5),
        lambda x, w, b, groups: F.group_norm(x, groups, w, b),
        inputs={"x": "f32[n, g * c, length] finite", "w": each, "b": each, "g": warpcheck.Int("g")},
        precision="one_pass_variance",
        deterministic=False,
        grad=["x", "w", "b"],
    )


@pytest.mark.slow
def test_poly_norm():
    def reference(x, w, b):
        return sum(w[3 - k] * F.rms_norm(x**k, x.shape[-1:], eps=1e-6) for k in (1, 2, 3)) + b

    warpcheck.check(
        lambda x, w, b: ops.LigerPolyNormFunction.apply(x, w, b, 1e-6, False),
        reference,
        inputs={"x": "f32[rows, cols] finite", "w": "f32[3] finite", "b": "f32[] finite"},
        grad=["x", "w", "b"],
    )


@pytest.mark.slow
def test_dyt():
    warpcheck.check(
        ops.LigerDyTFunction.apply,
        lambda x, alpha, gamma, beta: gamma * torch.tanh(alpha * x) + beta,
        inputs={"x": X, "alpha": "bf16[1] finite", "gamma": W, "beta": W},
        grad=["x", "alpha", "gamma", "beta"],
    )


@pytest.mark.slow
def test_swiglu():
    warpcheck.check(
        ops.LigerSiLUMulFunction.apply,
        lambda a, b: F.silu(a) * b,
        inputs={"a": SPOILT, "b": SPOILT},
        grad=["a", "b"],
    )


def test_geglu():
    warpcheck.check(
        ops.LigerGELUMulFunction.apply,
        lambda a, b: F.gelu(a, approximate="tanh") * b,
        inputs={"a": SPOILT, "b": SPOILT},
        grad=["a", "b"],
    )


@pytest.mark.slow
def test_relu_squared():
    warpcheck.check(
        ops.LigerReLUSquaredFunction.apply, lambda x: F.relu(x) ** 2, inputs={"x": X}, grad=["x"]
    )


@pytest.mark.slow
def test_softmax():
    warpcheck.check(
        ops.LigerSoftmaxFunction.apply, lambda x: x.softmax(-1), inputs={"x": X}, grad=["x"]
    )


@pytest.mark.slow
def test_sparsemax():
    def reference(x):
        x = x - x.amax(-1, True).detach()
        counts = torch.arange(1, x.shape[-1] + 1)
        threshold = ((x.sort(descending=True).values.cumsum(-1) - 1) / counts).amax(-1, True)
        return F.relu(x - threshold)

    inputs = {"x": "f32[rows, cols] finite"}
    warpcheck.check(lambda x: ops.LigerSparsemaxFunction.apply(x, -1), reference, inputs, grad="x")


def check_cross_entropy(x, **keywords):
    warpcheck.check(
        lambda x, target: ops.LigerCrossEntropyFunction.apply(x, target, None)[0],
        lambda x, target: F.cross_entropy(x, target),
        inputs={"x": x, "target": Tensor("i64[rows]", indexes="cols", padding=-100)},
        grad=["x"],
        **keywords,
    )


@pytest.mark.slow
def test_cross_entropy():
    check_cross_entropy(SPOILT + " contiguous")


@pytest.mark.slow
def test_cross_entropy_gives_strided_logits_as_their_own_gradient():
    with pytest.raises(warpcheck.DoesNotConform, match="backward layout"):
        check_cross_entropy(SPOILT, properties=["layout"])


@pytest.mark.slow
def test_fused_linear_cross_entropy():
    warpcheck.check(
        lambda x, w, target: ops.LigerFusedLinearCrossEntropyFunction.apply(x, w, target)[0],
        lambda x, w, target: F.cross_entropy(F.linear(x, w).float(), target),
        inputs={
            "x": "f32[rows, cols] finite",
            "w": "f32[classes, cols] finite",
            "target": Tensor("i64[rows]", indexes="classes"),
        },
        grad=["x", "w"],
    )


CHANCES = Tensor("f32[rows, cols]", values=(0.01, 1), within=(1e-6, 1))
LOGS = Tensor("f32[rows, cols]", values=(-8, 0), within=(-20, 0))


@pytest.mark.slow
def test_kl_div():
    warpcheck.check(
        lambda x, target: ops.LigerKLDivLossFunction.apply(x, target, "batchmean"),
        lambda x, target: F.kl_div(x, target, reduction="batchmean"),
        inputs={"x": LOGS, "target": CHANCES},
        grad=["x"],
    )


@pytest.mark.slow
def test_jsd():
    def reference(log_q, log_p):
        p, q = log_p.exp(), log_q.exp()
        return (p * log_p + q * log_q - (p + q) * ((p + q) / 2).log()).sum() / (2 * len(p))

    warpcheck.check(ops.LigerJSDFunction.apply, reference, {"q": LOGS, "p": LOGS}, grad=["q"])


@pytest.mark.slow
def test_tvd():
    warpcheck.check(
        lambda p, q: ops.LigerTVDLossFunction.apply(p, q, None, "batchmean"),
        lambda p, q: (p - q).abs().sum() / (2 * len(p)),
        inputs={"p": CHANCES, "q": CHANCES},
        grad=["p"],
    )


@pytest.mark.slow
def test_rope():
    def turn(x, cos, sin):
        low, high = x.chunk(2, -1)
        return torch.cat([low * cos - high * sin, high * cos + low * sin], -1)

    warpcheck.check(
        lambda q, k, cos, sin: ops.LigerRopeFunction.apply(q, k, cos.tile(2), sin.tile(2)),
        lambda q, k, cos, sin: (turn(q, cos, sin), turn(k, cos, sin)),
        inputs={
            "q": "bf16[b, h, t, 2 * d] finite overwritten",
            "k": "bf16[b, g, t, 2 * d] finite overwritten",
            "cos": "bf16[1, t, d] finite",
            "sin": "bf16[1, t, d] finite",
        },
        grad=["q", "k"],
        upstream="overwritten",
    )
