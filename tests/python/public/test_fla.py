"""fla-core from PyPI, unchanged. docs/field-results.md has the verdicts."""

import pytest
import torch
import torch.nn.functional as F
import warpcheck
from fla.modules import activations, causal_conv1d, token_shift
from fla.modules.norm import l2norm, layernorm
from fla.ops.attn import parallel_attn
from fla.ops.hgrn import fused_recurrent_hgrn
from warpcheck import Tensor

X, W = "bf16[rows, cols] finite", "bf16[cols] finite"


@pytest.mark.parametrize(
    "sizes",
    [
        pytest.param({"b": 1, "h": 2, "g": 2, "d": 32}, id="one_model"),
        pytest.param(
            {"b": [1, 3], "h": [1, 2], "g": [1, 4], "d": [32, 64]},
            id="many",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_parallel_attn(sizes):
    def reference(*tensors):
        qkv = (x.transpose(1, 2) for x in tensors)
        return F.scaled_dot_product_attention(*qkv, is_causal=True, enable_gqa=True).transpose(1, 2)

    kv = "f16[b, t, h, d] finite contiguous"
    inputs = {"q": "f16[b, t, h * g, d] finite contiguous", "k": kv, "v": kv}
    warpcheck.check(parallel_attn, reference, inputs, sizes=sizes, grad=["q", "k", "v"])


@pytest.mark.slow
def test_rms_norm():
    warpcheck.check(
        lambda x, w: layernorm.rms_norm(x, w, None, eps=1e-5),
        lambda x, w: F.rms_norm(x, w.shape, w, 1e-5),
        inputs={"x": X, "w": W},
        grad=["x", "w"],
    )


@pytest.mark.slow
def test_l2norm():
    warpcheck.check(
        l2norm.l2norm,
        lambda x: x * (x.square().sum(-1, keepdim=True) + 1e-6).rsqrt(),
        inputs={"x": X},
        grad=["x"],
    )


@pytest.mark.slow
def test_swiglu():
    warpcheck.check(
        activations.swiglu, lambda x, y: F.silu(x) * y, inputs={"x": X, "y": X}, grad=["x", "y"]
    )


@pytest.mark.slow
def test_logsigmoid():
    warpcheck.check(activations.logsigmoid, F.logsigmoid, inputs={"x": X}, grad=["x"])


@pytest.mark.slow
def test_token_shift():
    warpcheck.check(
        token_shift.token_shift,
        lambda x: F.pad(x, (0, 0, 1, -1)) - x,
        inputs={"x": "bf16[b, t, d] finite"},
        grad=["x"],
    )


@pytest.mark.slow
def test_causal_conv1d():
    def reference(x, w):
        return F.conv1d(F.pad(x.mT, (3, 0)), w[:, None], groups=len(w)).mT

    warpcheck.check(
        lambda x, w: causal_conv1d.causal_conv1d(x, w)[0],
        reference,
        inputs={"x": "f32[b, t, d] finite", "w": "f32[d, 4] finite"},
        grad=["x", "w"],
    )


@pytest.mark.slow
def test_fused_recurrent_hgrn():
    def reference(x, g):
        states = [0]
        for now, gate in zip(x.unbind(1), g.exp().unbind(1), strict=True):
            states.append(gate * states[-1] + now)
        return torch.stack(states[1:], 1)

    inputs = {
        "x": "f32[b, t, d] finite",
        "g": Tensor("f32[b, t, d]", values=(-3, 0), within=(-20, 0)),
    }
    warpcheck.check(
        lambda x, g: fused_recurrent_hgrn(x, g)[0],
        reference,
        inputs,
        sizes={"t": range(1, 65)},
        grad=["x", "g"],
    )
