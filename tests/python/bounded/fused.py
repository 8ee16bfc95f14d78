"""Operators as fused kernels compute them, step by step, with their 16-bit intermediates.

Each takes the inputs and then the upstream gradient, and gives the output and then the gradients.
"""

import math

import torch

LOG2_E = math.log2(math.e)
EPS = 1e-6


def rms_norm(x, w, dy):
    narrow, wide = x.dtype, x.float()
    rstd = torch.rsqrt((wide * wide).sum(-1, keepdim=True) / x.shape[-1] + EPS)
    normalised = (wide * rstd).to(narrow)
    m = (dy * w).float()
    pull = -(1 / x.shape[-1]) * rstd * rstd * (m * wide).sum(-1, keepdim=True) * wide
    dw = (dy * normalised).float().sum(0)
    return normalised * w, (rstd * m + rstd * pull).to(narrow), dw.to(narrow)


def layer_norm(x, w, b, dy):
    """With the mean folded into the bias, and statistics that are stored in x's type."""
    narrow, wide = x.dtype, x.float()
    mean = wide.mean(-1, keepdim=True)
    rstd = 1 / torch.sqrt(((wide - mean) ** 2).mean(-1, keepdim=True) + EPS)
    y = wide * (rstd * w.float()) + (b.float() - mean * rstd * w.float())
    mean, rstd = mean.to(narrow).float(), rstd.to(narrow).float()
    normalised, m = (wide - mean) * rstd, (w * dy).float()
    c1, c2 = (normalised * m).mean(-1, keepdim=True), m.mean(-1, keepdim=True)
    dx = (m - (normalised * c1 + c2)) * rstd
    results = y, dx, (dy.float() * normalised).sum(0), dy.float().sum(0)
    return tuple(result.to(narrow) for result in results)


def _online(logits, tile=16):
    """For each tile, the factor for what came before it and its weights. Logits are in base 2."""
    peak = torch.full_like(logits[..., :1], -math.inf)
    for part in logits.split(tile, -1):
        raised = torch.maximum(peak, part.amax(-1, keepdim=True))
        yield torch.exp2(peak - raised), torch.exp2(part - raised), raised
        peak = raised


def _peak_and_total(logits):
    total = 0
    for rescale, weights, peak in _online(logits):  # noqa: B007
        total = total * rescale + weights.sum(-1, keepdim=True)
    return peak, total


def softmax(x, dy):
    """Online in base 2, and backward from the stored output."""
    logits = x.float() * LOG2_E
    peak, total = _peak_and_total(logits)
    y = (torch.exp2(logits - peak) * (1 / total)).to(x.dtype)
    return y, y * (dy - (dy * y).sum(-1, keepdim=True))


def targets_of(x):
    return torch.arange(len(x)) * 7 % x.shape[-1]


def cross_entropy(x, dy):
    """It stores the gradient during the forward pass, and scales it afterwards."""
    wide, hot = x.float(), torch.nn.functional.one_hot(targets_of(x), x.shape[-1])
    peak, total = _peak_and_total(wide * LOG2_E)
    losses = (peak + torch.log2(total)) / LOG2_E - (wide * hot).sum(-1, keepdim=True)
    stored = ((torch.exp2(wide * LOG2_E - peak) / total - hot) / len(x)).to(x.dtype)
    return (losses / len(x)).to(x.dtype).sum(), stored * dy


def swiglu(a, b, dy):
    wide = a.float()
    gate = torch.sigmoid(wide)
    silu = wide * gate
    da = dy.float() * (silu * (1 - gate) + gate) * b.float()
    return silu.to(a.dtype) * b, da.to(a.dtype), (dy.float() * silu).to(a.dtype)


def geglu(a, b, dy):
    wide, slope = a.float(), math.sqrt(2 / math.pi)
    odd = 2 * torch.sigmoid(2 * slope * (wide + 0.044715 * wide * wide * wide)) - 1
    gelu = (0.5 * wide * (1 + odd)).to(a.dtype)
    bend = 0.5 * wide * (1 - odd * odd) * (slope * (1 + 3 * 0.044715 * wide * wide))
    return gelu * b, ((dy * b).float() * (0.5 * (1 + odd) + bend)).to(a.dtype), dy * gelu


def flash_attention(q, k, v, do, scales_first=False):
    """Causal, with heads of k and v that are shared. The weights and dS are narrowed, and the mean
    of dP comes from the stored output."""
    narrow, scale, group = q.dtype, q.shape[-1] ** -0.5, q.shape[-3] // k.shape[-3]
    k, v = (x.repeat_interleave(group, -3).float() for x in (k, v))
    if scales_first:
        logits = (q.float() * (scale * LOG2_E)).to(narrow).float() @ k.mT
    else:
        logits = q.float() @ k.mT * scale * LOG2_E
    logits = logits.masked_fill(torch.ones(logits.shape[-2:]).tril() == 0, -math.inf)
    out = 0
    for (rescale, weights, _), values in zip(_online(logits), v.split(16, -2), strict=True):
        out = out * rescale + weights.to(narrow).float() @ values
    peak, total = _peak_and_total(logits)
    out = (out / total).to(narrow)

    do = do.float()
    weights = torch.exp2(logits - (peak + torch.log2(total)))
    ds = (weights * (do @ v.mT - (do * out.float()).sum(-1, keepdim=True))).to(narrow).float()
    dk, dv = (
        x.to(narrow).unflatten(-3, (-1, group)).sum(-3)
        for x in (ds.mT @ q.float() * scale, weights.to(narrow).float().mT @ do)
    )
    return out, (ds @ k * scale).to(narrow), dk, dv
