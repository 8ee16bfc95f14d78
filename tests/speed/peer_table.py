"""What a PyTorch user would write for each shipped operator, and the operator's production call.

A peer takes the call's inputs and updated tensors, and returns its outputs in the struct's order.
"""

import dataclasses
from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

Peer = Callable[..., Sequence[Tensor]]


@dataclasses.dataclass(frozen=True)
class Row:
    name: str
    tensors: Callable[[], list[Tensor]]
    sizes: Sequence[int]
    peer: Peer
    scalars: Sequence[float] = ()
    libraries: Mapping[str, Peer] = dataclasses.field(default_factory=dict)
    cold: bool = False
    #: Of the outputs, those that are one of the inputs: the output's place, and the input's.
    in_place: Mapping[int, int] = dataclasses.field(default_factory=dict)

    def inputs(self) -> list[Tensor]:
        with torch.device("cuda"):
            return self.tensors()


def normal(*shapes: tuple[int, ...], dtype: torch.dtype = torch.float32) -> list[Tensor]:
    return [(torch.randn(shape) / 8).to(dtype) for shape in shapes]


def integers(below: int, *shape: int) -> Tensor:
    return torch.randint(below, shape, dtype=torch.int32)


def one(value: float) -> Tensor:
    return torch.tensor([value], dtype=torch.int32 if isinstance(value, int) else torch.float32)


def prefix_scan(gates: Tensor, values: Tensor) -> Tensor:
    """By doubling. A loop over the steps takes minutes to compile."""
    reach = 1
    while reach < values.shape[1]:
        values = values + gates * F.pad(values[:, :-reach], (0, 0, reach, 0))
        gates = gates * F.pad(gates[:, :-reach], (0, 0, reach, 0))
        reach *= 2
    return values


def scan_fwd(a: Tensor, b: Tensor, w: Tensor, residual: Tensor) -> list[Tensor]:
    return [torch.addmm(residual, prefix_scan(a.sigmoid(), b)[:, -1], w.T)]


def scan_seq_fwd(a: Tensor, b: Tensor, w: Tensor, residual: Tensor) -> list[Tensor]:
    return [residual[:, None] + prefix_scan(a.sigmoid(), b) @ w.T]


def scan_adjoints(gates: Tensor, x: Tensor, u: Tensor) -> list[Tensor]:
    adjoint = prefix_scan(F.pad(gates[:, 1:], (0, 0, 0, 1)).flip(1), u.flip(1)).flip(1)
    return [adjoint * F.pad(x[:, :-1], (0, 0, 1, 0)) * gates * (1 - gates), adjoint]


def scan_bwd(a: Tensor, b: Tensor, w: Tensor, d_y: Tensor) -> list[Tensor]:
    x = prefix_scan(a.sigmoid(), b)
    u = F.pad((d_y @ w)[:, None], (0, 0, a.shape[1] - 1, 0))
    return [*scan_adjoints(a.sigmoid(), x, u), d_y.T @ x[:, -1], d_y.clone()]


def scan_seq_bwd(a: Tensor, b: Tensor, w: Tensor, d_y: Tensor) -> list[Tensor]:
    x = prefix_scan(a.sigmoid(), b)
    d_w = d_y.flatten(0, 1).T @ x.flatten(0, 1)
    return [*scan_adjoints(a.sigmoid(), x, d_y @ w), d_w, d_y.sum(1)]


def scan_step(a: Tensor, b: Tensor, w: Tensor, residual: Tensor, x: Tensor) -> list[Tensor]:
    x.copy_(a.sigmoid()[:, None] * x + b[:, None])
    return [residual + (w * x).sum(-1)]


def backtest_pnl(probs: Tensor, start: Tensor, end: Tensor, thresholds: Tensor) -> list[Tensor]:
    traded = (probs - 0.5).abs() > thresholds[:, None]
    gain = torch.where(probs > 0.5, end - start, start - end) - 0.25
    return [torch.where(traded, gain, 0), traded.int()]


def sign_label(bars: Tensor, at: Tensor, signals: Tensor) -> list[Tensor]:
    ahead = at + signals[450].clamp(1, 240).round().int()
    rises = bars[ahead.clamp(0, len(bars) - 1), 2] > bars[at.clamp(0, len(bars) - 1), 2]
    return [torch.where((at >= 0) & (ahead < len(bars)), rises.int(), -1)]


def horizon_update(signals: Tensor) -> list[Tensor]:
    old, target = signals[450], signals[451]
    goal = target.clamp(1, 240)
    new = torch.where(old == 60, goal, old.lerp(goal, 0.01).clamp(1, 240))
    signals[450] = torch.where(target > 0, new, old)
    return []


def rms_ema(x: Tensor, signals: Tensor) -> list[Tensor]:
    rms = x.square().mean().sqrt()
    signals[449] = torch.where(signals[449] == 0, rms, signals[449].lerp(rms, 0.05))
    return []


LR, BETA1, BETA2, EPSILON, DECAY = ADAMW = (1e-3, 0.9, 0.999, 1e-8, 0.01)
STEP, L1_COUNT, L1, PARAM_MAX = 1000, 1 << 20, 0.01, 0.4


def moments(g: Tensor, m: Tensor, v: Tensor, step: Tensor | int) -> list[Tensor]:
    """The new moments, and the step that they give."""
    m, v = m.lerp(g, 1 - BETA1), v.lerp(g * g, 1 - BETA2)
    return [m, v, m / (1 - BETA1**step) / ((v / (1 - BETA2**step)).sqrt() + EPSILON)]


def adamw(
    grad: Tensor, scale: Tensor | float, step: Tensor | int, param: Tensor, m: Tensor, v: Tensor
) -> list[Tensor]:
    new_m, new_v, update = moments(grad * scale, m, v, step)
    m.copy_(new_m)
    v.copy_(new_v)
    param.copy_(param * (1 - LR * DECAY) - LR * update)
    return []


def fused_adamw(grad: Tensor, *rest: Tensor) -> list[Tensor]:
    """What `torch.optim.AdamW(fused=True)` calls."""
    param, m, v = rest[-3:]
    step = grad.new_full((), STEP)
    settings = {"lr": LR, "beta1": BETA1, "beta2": BETA2, "weight_decay": DECAY, "eps": EPSILON}
    torch.ops.aten._fused_adamw_(
        [param], [grad], [m], [v], [], [step], **settings, amsgrad=False, maximize=False
    )
    return []


def clipped_adam_step(*tensors: Tensor) -> list[Tensor]:
    grad, norm, lr, clip, step, decay_mask, param, m, v, nonfinite, clamped = tensors
    scale = torch.where((clip > 0) & (norm > clip), clip / norm, 1)
    new_m, new_v, update = moments(grad * scale, m, v, step)
    new = param * (1 - lr * DECAY * decay_mask) - lr * update
    shrunk = new.sign() * (new.abs() - lr * L1).clamp(min=0)
    new = torch.where(torch.arange(len(new), device=new.device) < L1_COUNT, shrunk, new)
    moves = grad.isfinite() & norm.isfinite()
    clamped += (moves & (new.abs() > PARAM_MAX)).sum()
    nonfinite.copy_(torch.where(moves.all(), nonfinite, 1))
    for old, value in ((param, new.clamp(-PARAM_MAX, PARAM_MAX)), (m, new_m), (v, new_v)):
        old.copy_(torch.where(moves, value, old))
    return []


def step_increment(step: Tensor) -> list[Tensor]:
    step += 1
    return []


def through_elu(gradient: Tensor, output: Tensor) -> Tensor:
    return gradient * torch.where(output > 0, 1, output + 1)


def trunk_fwd(*tensors: Tensor) -> list[Tensor]:
    x, w1, b1, w2, b2, w3, b3 = tensors
    h1 = F.elu(torch.addmm(b1, x, w1))
    h2 = F.elu(torch.addmm(b2, h1, w2))
    return [h1, h2, torch.addmm(b3, h2, w3)]


def trunk_bwd(*tensors: Tensor) -> list[Tensor]:
    x, w2, w3, h1, h2, d_y = tensors
    d_z2 = through_elu(d_y @ w3.T, h2)
    d_z1 = through_elu(d_z2 @ w2.T, h1)
    return [x.T @ d_z1, d_z1.sum(0), h1.T @ d_z2, d_z2.sum(0), h2.T @ d_y, d_y.sum(0)]


def head_fwd(h: Tensor, w1: Tensor, b1: Tensor, w2: Tensor, b2: Tensor) -> list[Tensor]:
    act = F.elu(F.linear(h, w1, b1))
    logits = F.linear(act, w2, b2)
    return [act, logits, logits.softmax(-1)]


def head_loss(probs: Tensor, labels: Tensor) -> list[Tensor]:
    onehot = labels[:, None] == torch.arange(probs.shape[1], device=probs.device)
    count = onehot.sum().float().reshape(1)
    total = torch.where(onehot, probs.clamp(min=2.0**-126).log(), 0).sum()
    return [-total / count.clamp(min=1), count]


def head_bwd(*tensors: Tensor) -> list[Tensor]:
    """Spared the work of keeping a masked row's NaN out of the sums."""
    h, w1, w2, act, probs, labels, count = tensors
    onehot = labels[:, None] == torch.arange(probs.shape[1], device=probs.device)
    d_logits = (probs - onehot.float()) * onehot.any(1, keepdim=True) / count.clamp(min=1)
    d_z = through_elu(d_logits @ w2, act)
    return [d_z.T @ h, d_z.sum(0), d_logits.T @ act, d_logits.sum(0), d_z @ w1]


HEADS, GROUPS, HEAD_DIM, STATE, SLOTS, NORM_EPSILON, DT_MIN = 128, 8, 64, 128, 8, 1e-5, 0.001
INNER = HEADS * HEAD_DIM
CHANNELS = INNER + 2 * GROUPS * STATE


def gated_rms_norm(gate: Tensor, x: Tensor, weight: Tensor) -> list[Tensor]:
    z = (x * F.silu(gate[:, :INNER].float())).unflatten(1, (GROUPS, -1))
    return [(F.rms_norm(z, z.shape[-1:], eps=NORM_EPSILON).flatten(1) * weight).bfloat16()]


def mamba2_verify(*tensors: Tensor) -> list[Tensor]:
    proj, conv_state, ssm_state, taps, bias, dt_bias, a, skip, norm_weight, selector = tensors
    rows = len(proj)
    inputs = torch.cat([conv_state[selector][0], proj[:, INNER : INNER + CHANNELS].T], 1)
    windows = inputs.unfold(1, 4, 1).transpose(0, 1)
    xbc = F.silu((windows.float() * taps.float()).sum(-1) + bias).bfloat16()
    x = xbc[:, :INNER].float().unflatten(1, (HEADS, HEAD_DIM))
    grouped = xbc[:, INNER:].float().unflatten(1, (2, GROUPS, STATE))
    b, c = grouped.repeat_interleave(HEADS // GROUPS, 2).unbind(1)
    dt = F.softplus(proj[:, -HEADS:] + dt_bias).clamp(min=DT_MIN)[..., None, None]
    states = [ssm_state[selector][0]]
    for r in range(rows):
        update = dt[r] * b[r, :, :, None] * x[r, :, None]
        states.append((a[:, None, None] * dt[r]).exp() * states[-1] + update)
    new = torch.stack(states[1:])
    readout = (skip[:, None] * x + (c[..., None] * new).sum(2)).flatten(1)
    conv_state[:rows], ssm_state[:rows] = windows[..., 1:], new
    return [*gated_rms_norm(proj, readout, norm_weight), conv_state, ssm_state, xbc, readout]


def moe_route(x: Tensor, w: Tensor, bias: Tensor) -> list[Tensor]:
    """Spared the order of ties, and with bfloat16 logits."""
    scores = F.linear(x, w).float().sigmoid()
    indices = (scores + bias).topk(22).indices
    chosen = scores.gather(1, indices)
    return [indices.int(), 2.5 * chosen / (chosen.sum(1, keepdim=True) + 1e-20), scores]


def trunk_rows(batch: int) -> list[Row]:
    sizes = (batch, 256, 256, 128, 256)
    w1, w2, w3, wide, narrow = (256, 256), (256, 128), (128, 256), (batch, 256), (batch, 128)
    return [
        Row(
            "trunk_fwd", lambda: normal(wide, w1, (256,), w2, (128,), w3, (256,)), sizes, trunk_fwd
        ),
        Row("trunk_bwd", lambda: normal(wide, w2, w3, wide, narrow, wide), sizes, trunk_bwd),
    ]


def decoder_rows(rows: int) -> list[Row]:
    def layer() -> list[Tensor]:
        shapes = (rows, INNER + CHANNELS + HEADS), (SLOTS, CHANNELS, 3), (CHANNELS, 4), (CHANNELS,)
        proj, conv_state, taps, bias = normal(*shapes, dtype=torch.bfloat16)
        state, dt_bias, skip, weight = normal(
            (SLOTS, HEADS, STATE, HEAD_DIM), (HEADS,), (HEADS,), (INNER,)
        )
        return [
            proj,
            conv_state,
            state,
            taps,
            bias,
            dt_bias,
            -torch.rand(HEADS),
            skip,
            weight,
            one(0),
        ]

    def router() -> list[Tensor]:
        return normal((rows, 4096), (512, 4096), dtype=torch.bfloat16) + normal((512,))

    sizes, scalars = (rows, SLOTS, HEADS, GROUPS, HEAD_DIM, STATE), (NORM_EPSILON, DT_MIN)
    return [
        Row(
            "mamba2_verify", layer, sizes, mamba2_verify, scalars, cold=True, in_place={1: 1, 2: 2}
        ),
        Row("moe_route", router, (rows, 4096, 512, 22), moe_route, [2.5], cold=True),
    ]


def optimiser(*between: Callable[[], Tensor]) -> list[Tensor]:
    grad, param, m = normal(*[(PARAMETERS,)] * 3)
    return [grad, *(make() for make in between), param, m, torch.rand(PARAMETERS)]


def clipped_optimiser() -> list[Tensor]:
    grad, *state = optimiser()
    settings = [one(20.0), one(LR), one(10.0), one(STEP), torch.rand(PARAMETERS)]
    return [grad, *settings, *state, one(0), one(0)]


PARAMETERS, LONG = 1 << 26, 1 << 21
SCAN, SERIES, READOUT, LAST = (256, 96, 256, 32), (256, 96, 32), (256, 32), (256, 256)
HEAD, H, W1, W2 = (4096, 256, 32, 2), (4096, 256), (32, 256), (2, 32)
FUSED = {"fused AdamW": fused_adamw}

ROWS = [
    Row("scan_fwd", lambda: normal(SERIES, SERIES, READOUT, LAST), SCAN, scan_fwd),
    Row("scan_seq_fwd", lambda: normal(SERIES, SERIES, READOUT, LAST), SCAN, scan_seq_fwd),
    Row("scan_bwd", lambda: normal(SERIES, SERIES, READOUT, LAST), SCAN, scan_bwd),
    Row("scan_seq_bwd", lambda: normal(SERIES, SERIES, READOUT, SCAN[:3]), SCAN, scan_seq_bwd),
    Row("scan_step", lambda: normal(*[READOUT] * 3, LAST, (*LAST, 32)), (*LAST, 32), scan_step),
    Row("axis_sum", lambda: normal((256, 1024, 256)), (256, 1024, 256), lambda x: [x.sum(1)]),
    Row("row_sum", lambda: normal((32, LONG)), (32, LONG), lambda x: [x.sum(1)]),
    Row("row_sum_squares", lambda: normal((32, LONG)), (32, LONG), lambda x: [x.square().sum(1)]),
    Row(
        "row_sum_i32",
        lambda: [integers(99, 32, LONG)],
        (32, LONG),
        lambda x: [x.sum(1, dtype=torch.int32)],
    ),
    Row(
        "backtest_pnl",
        lambda: [*torch.rand(3, LONG), torch.rand(32) / 2],
        (LONG, 32),
        backtest_pnl,
        [0.25],
    ),
    Row(
        "sign_label",
        lambda: [
            torch.rand(LONG, 6),
            integers(LONG, 37)[torch.arange(LONG) % 37],
            torch.rand(460) * 12,
        ],
        (LONG, LONG, 460, 450),
        sign_label,
    ),
    Row(
        "horizon_update",
        lambda: [torch.rand(460) * 50],
        (460, 450, 451, -1),
        horizon_update,
        (1, 240, 60),
    ),
    Row(
        "rms_ema", lambda: normal((1 << 18, 256), (460,)), (1 << 18, 256, 460, 449), rms_ema, [0.05]
    ),
    Row(
        "adamw_step",
        optimiser,
        (PARAMETERS, STEP),
        lambda grad, *state: adamw(grad, 1.0, STEP, *state),
        (*ADAMW, 1.0),
        FUSED,
    ),
    Row(
        "adamw_step_device",
        lambda: optimiser(lambda: one(1.0), lambda: one(STEP)),
        [PARAMETERS],
        adamw,
        ADAMW,
        FUSED,
    ),
    Row("step_increment", lambda: [one(1)], (), step_increment),
    Row(
        "grad_norm",
        lambda: normal((PARAMETERS,)),
        [PARAMETERS],
        lambda x: [torch.linalg.vector_norm(x, keepdim=True)],
    ),
    Row(
        "clipped_adam_step",
        clipped_optimiser,
        (PARAMETERS, L1_COUNT),
        clipped_adam_step,
        (*ADAMW[1:], L1, PARAM_MAX),
    ),
    *trunk_rows(256),
    *trunk_rows(4096),
    Row("head_fwd", lambda: normal(H, W1, (32,), W2, (2,)), HEAD, head_fwd),
    Row("head_loss", lambda: [torch.rand(4096, 2), integers(2, 4096)], (4096, 2), head_loss),
    Row(
        "head_bwd",
        lambda: [
            *normal(H, W1, W2, (4096, 32)),
            torch.rand(4096, 2),
            integers(2, 4096),
            one(4096.0),
        ],
        HEAD,
        head_bwd,
    ),
    *decoder_rows(1),
    *decoder_rows(8),
    Row(
        "gated_rms_norm",
        lambda: normal((8, 18560), dtype=torch.bfloat16) + normal((8, INNER), (INNER,)),
        (8, INNER, GROUPS, 18560),
        gated_rms_norm,
        [NORM_EPSILON],
    ),
    Row(
        "relu_squared",
        lambda: normal((1 << 27,), dtype=torch.bfloat16),
        [1 << 27],
        lambda x: [x.relu().square()],
    ),
]
