"""The 27 operators in PyTorch float64, written from docs/operators.md and not from reference/.

Each takes a call's tensors, sizes and scalars as attributes, and returns its outputs by name.
Backward passes come from autograd. A bf16 output is returned before its last rounding.
"""

import math
from collections.abc import Callable
from types import SimpleNamespace as Call

import torch
from torch import Tensor
from torch.nn import functional

Outputs = dict[str, Tensor]
OPERATORS: dict[str, Callable[[Call], Outputs]] = {}


def operator(function: Callable[[Call], Outputs]) -> Callable[[Call], Outputs]:
    OPERATORS[function.__name__] = function
    return function


def gradients(c: Call, names: str, forward: Callable[[], Tensor], d_out: Tensor) -> Outputs:
    leaves = [getattr(c, name).requires_grad_() for name in names.split()]
    found = torch.autograd.grad(forward(), leaves, d_out)
    return {f"d_{name}": gradient for name, gradient in zip(names.split(), found, strict=True)}


def to_bf16(x: Tensor) -> Tensor:
    """Rounds once; PyTorch's own conversion goes through float32."""
    _, exponent = torch.frexp(x)
    step = torch.exp2(exponent.clamp(min=-125).double() - 8)
    return torch.round(x / step) * step


# ---- scan ----


def states(c: Call) -> Tensor:
    x, history = torch.zeros(c.n, c.state), []
    for t in range(c.steps):
        x = torch.sigmoid(c.a[:, t]) * x + c.b[:, t]
        history.append(x)
    return torch.stack(history, dim=1)


@operator
def scan_fwd(c: Call) -> Outputs:
    return {"y": c.residual + states(c)[:, -1] @ c.w.T}


@operator
def scan_seq_fwd(c: Call) -> Outputs:
    return {"y": c.residual[:, None] + states(c) @ c.w.T}


@operator
def scan_bwd(c: Call) -> Outputs:
    c.residual = torch.zeros(c.n, c.hidden)
    return gradients(c, "a b w residual", lambda: scan_fwd(c)["y"], c.d_y)


@operator
def scan_seq_bwd(c: Call) -> Outputs:
    c.residual = torch.zeros(c.n, c.hidden)
    return gradients(c, "a b w residual", lambda: scan_seq_fwd(c)["y"], c.d_y)


@operator
def scan_step(c: Call) -> Outputs:
    x = torch.sigmoid(c.a)[:, None] * c.x + c.b[:, None]
    return {"x": x, "y": c.residual + (c.w * x).sum(-1)}


# ---- reduce ----


def wrapped(x: Tensor) -> Tensor:
    return (x + 2**31).remainder(2**32).sub(2**31)


@operator
def axis_sum(c: Call) -> Outputs:
    return {"y": c.x.sum(1)}


@operator
def row_sum(c: Call) -> Outputs:
    return {"y": c.x.sum(1)}


@operator
def row_sum_squares(c: Call) -> Outputs:
    return {"y": c.x.square().sum(1)}


@operator
def row_sum_i32(c: Call) -> Outputs:
    return {"y": wrapped(c.x.sum(1))}


# ---- market ----


@operator
def backtest_pnl(c: Call) -> Outputs:
    d = (c.probs - 0.5).float().double()
    traded = d.abs() > c.thresholds[:, None]
    gain = torch.where(d > 0, 1, -1) * (c.price_end - c.price_start) - c.cost
    return {"pnl": torch.where(traded, gain, 0), "traded": traded.long()}


@operator
def sign_label(c: Call) -> Outputs:
    horizon, close = c.signals[c.horizon_slot].clamp(1, 240).round(), c.bars[:, 2]

    def label(t: int) -> int:
        if horizon.isnan() or t < 0 or t + int(horizon) >= c.bar_count:
            return -1
        return int(close[t + int(horizon)] > close[t])

    return {"labels": torch.tensor([label(t) for t in c.bar_index.tolist()])}


@operator
def horizon_update(c: Call) -> Outputs:
    signals, h, target = c.signals.clone(), c.signals[c.horizon_slot], c.signals[c.target_slot]
    if target > 0:
        goal, alpha = target.clamp(c.low, c.high), torch.tensor(0.01)
        if c.variance_slot != -1:
            gap, variance = (goal - h).square(), signals[c.variance_slot].clamp(min=0)
            alpha = (gap / (gap + variance + 1e-8)).clamp(0.01, 0.5)
        blend = ((1 - alpha) * h + alpha * goal).clamp(c.low, c.high)
        signals[c.horizon_slot] = goal if h == c.sentinel else blend
    return {"signals": signals}


@operator
def rms_ema(c: Call) -> Outputs:
    signals, old, rms = c.signals.clone(), c.signals[c.slot], c.x.square().mean().sqrt()
    signals[c.slot] = rms if old == 0 else (1 - c.alpha) * old + c.alpha * rms
    return {"signals": signals}


# ---- optim ----


@operator
def adamw_step(c: Call) -> Outputs:
    g, step = c.grad * c.grad_scale, int(c.step)
    m = c.beta1 * c.m + (1 - c.beta1) * g
    v = c.beta2 * c.v + (1 - c.beta2) * g.square()
    u = (m / (1 - c.beta1**step)) / ((v / (1 - c.beta2**step)).sqrt() + c.epsilon)
    return {"param": c.param * (1 - c.lr * c.weight_decay) - c.lr * u, "m": m, "v": v}


@operator
def adamw_step_device(c: Call) -> Outputs:
    return adamw_step(c)


@operator
def step_increment(c: Call) -> Outputs:
    return {"step": wrapped(c.step + 1)}


@operator
def grad_norm(c: Call) -> Outputs:
    return {"norm": torch.linalg.vector_norm(c.grad, dim=0, keepdim=True)}


@operator
def clipped_adam_step(c: Call) -> Outputs:
    c.grad_scale = c.clip / c.norm if 0 < c.clip < c.norm else 1
    c.weight_decay = c.weight_decay * getattr(c, "decay_mask", 1)
    stepped = adamw_step(c)
    param, head = stepped["param"], stepped["param"][: c.l1_count]
    param[: c.l1_count] = head.sign() * (head.abs() - c.lr * c.l1).clamp(min=0)
    limit = c.param_max if c.param_max > 0 else math.inf
    stepped["param"] = param.clamp(-limit, limit)
    moves = c.grad.isfinite() & c.norm.isfinite()
    outputs = {name: torch.where(moves, new, getattr(c, name)) for name, new in stepped.items()}
    if hasattr(c, "nonfinite"):
        outputs["nonfinite"] = torch.where(moves.all(), c.nonfinite, 1)
    if hasattr(c, "clamped"):
        outputs["clamped"] = wrapped(c.clamped + (moves & (param.abs() > limit)).sum())
    return outputs


# ---- aux ----


def with_value(x: Tensor, value: Tensor) -> Tensor:
    """That value, with the derivative of x."""
    result = x.clone()
    result.data.copy_(value)
    return result


def resumed_elu(z: Tensor, saved: Tensor) -> Tensor:
    """elu around the point where it gave `saved`, which need not come from this call's weights.

    A step d from there gives saved + d above zero, and (saved + 1) e^d - 1 below.
    """
    step = with_value(z, torch.zeros_like(z))
    below = (saved.clamp(max=0) + 1) * step.exp() - 1
    return with_value(torch.where(saved > 0, saved + step, below), saved)


@operator
def trunk_fwd(c: Call) -> Outputs:
    h1 = functional.elu(c.x @ c.w1 + c.b1)
    h2 = functional.elu(h1 @ c.w2 + c.b2)
    return {"h1": h1, "h2": h2, "y": h2 @ c.w3 + c.b3}


@operator
def trunk_bwd(c: Call) -> Outputs:
    c.w1 = torch.zeros(c.in_dim, c.dim1)
    c.b1, c.b2, c.b3 = torch.zeros(c.dim1), torch.zeros(c.dim2), torch.zeros(c.out_dim)

    def forward() -> Tensor:
        h1 = resumed_elu(c.x @ c.w1 + c.b1, c.h1)
        y: Tensor = resumed_elu(h1 @ c.w2 + c.b2, c.h2) @ c.w3 + c.b3
        return y

    return gradients(c, "w1 b1 w2 b2 w3 b3", forward, c.d_y)


@operator
def head_fwd(c: Call) -> Outputs:
    act = functional.elu(functional.linear(c.h, c.w1, c.b1))
    logits = functional.linear(act, c.w2, c.b2)
    return {"act": act, "logits": logits, "probs": logits.softmax(-1)}


def labelled_rows(c: Call) -> Tensor:
    return torch.logical_and(c.labels >= 0, c.labels < c.classes)


@operator
def head_loss(c: Call) -> Outputs:
    rows = labelled_rows(c)
    logs = c.probs[rows].clamp(min=2.0**-126).log()
    loss = functional.nll_loss(logs, c.labels[rows]) if rows.any() else torch.tensor(0.0)
    return {"loss": loss.reshape(1), "valid_count": rows.sum().double().reshape(1)}


@operator
def head_bwd(c: Call) -> Outputs:
    rows = labelled_rows(c)
    c.b1, c.b2 = torch.zeros(c.hidden), torch.zeros(c.classes)

    def forward() -> Tensor:
        act = resumed_elu(functional.linear(c.h[rows], c.w1, c.b1), c.act[rows])
        return functional.linear(act, c.w2, c.b2)

    onehot = torch.eye(c.classes)[c.labels[rows]]
    d_logits = (c.probs[rows] - onehot) / c.valid_count.clamp(min=1)
    return gradients(c, "w1 b1 w2 b2 h", forward, d_logits)


# ---- inference ----


def gated_norm(x: Tensor, gate: Tensor, weight: Tensor, groups: int, epsilon: float) -> Tensor:
    z = (x * functional.silu(gate)).reshape(len(x), groups, -1)
    return functional.rms_norm(z, z.shape[-1:], eps=epsilon).flatten(1) * weight


@operator
def gated_rms_norm(c: Call) -> Outputs:
    return {"y": gated_norm(c.x, c.gate[:, : c.width], c.weight, c.groups, c.epsilon)}


@operator
def mamba2_verify(c: Call) -> Outputs:
    inner, grouped = c.heads * c.head_dim, c.groups * c.state
    gate, fresh, raw_dt = c.proj.split([inner, inner + 2 * grouped, c.heads], dim=1)
    conv_out, ssm_out = c.conv_state.clone(), c.ssm_state.clone()
    inputs = torch.cat([c.conv_state[int(c.selector)], fresh.T], dim=1)
    taps = functional.conv1d(inputs, c.conv_weight[:, None], c.conv_bias, groups=len(inputs))
    xbc = functional.silu(taps.T)
    x, b, out = torch.split(to_bf16(xbc), [inner, grouped, grouped], dim=1)
    x = x.reshape(c.rows, c.heads, c.head_dim)
    group_of = torch.arange(c.heads) // (c.heads // c.groups)
    b, out = (part.reshape(c.rows, c.groups, c.state)[:, group_of] for part in (b, out))
    dt = torch.logaddexp(raw_dt + c.dt_bias, torch.tensor(0.0)).clamp(min=c.dt_min)
    state = c.ssm_state[int(c.selector)]
    for r in range(c.rows):
        update = torch.einsum("h,hp,hn->hnp", dt[r], x[r], b[r])
        state = (c.a * dt[r]).exp()[:, None, None] * state + update
        conv_out[r], ssm_out[r] = inputs[:, r + 1 : r + 4], state
    readout = (c.skip[:, None] * x + torch.einsum("rhn,rhnp->rhp", out, ssm_out[: c.rows])).flatten(
        1
    )
    y = gated_norm(readout, gate, c.norm_weight, c.groups, c.epsilon)
    return {"y": y, "conv_out": conv_out, "ssm_out": ssm_out, "xbc": xbc, "readout": readout}


@operator
def moe_route(c: Call) -> Outputs:
    scores = torch.sigmoid(c.x @ c.w.T)
    keys = scores.float() + c.bias.float()
    # An ascending stable sort puts NaN last and keeps equal keys in the order of their ids.
    indices = (0 - keys).argsort(dim=1, stable=True)[:, : c.topk]
    chosen = scores.gather(1, indices)
    weights = c.scale * chosen / (chosen.sum(1, keepdim=True) + 1e-20)
    return {"indices": indices, "weights": weights, "scores": scores}


@operator
def relu_squared(c: Call) -> Outputs:
    return {"y": torch.where(c.x > 0, c.x.square(), 0).float().double()}
