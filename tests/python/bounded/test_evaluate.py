"""What a reference may do, and what its evaluation leaves alone."""

import functools
import math
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F
from judging import BF16, F16, draw, is_open, outside
from warpcheck._bounded import Bounds, Kind, admits, bounds, evaluate, interval
from warpcheck._errors import CannotCheck

# 0.1·3 is within a rounding of 0.3.
NEAR_TIE = torch.tensor([0.1, 0.2])


def test_bounds_have_the_structure_of_the_result():
    x = torch.tensor([1.0, 2.0])
    lower, upper = bounds(torch.exp, x)
    assert (lower < x.double().exp()).all() and (x.double().exp() < upper).all()
    assert ((upper - lower) / upper).max() < 2e-6
    result = bounds(lambda x: {"sum": x.sum(), "rest": [None, x.argmax(), 3]}, x)
    assert result["sum"].lower == result["sum"].upper == 3
    assert result["rest"][0] is None and result["rest"][1].upper == 1 and result["rest"][2] == 3


def test_bounds_show_what_is_due_and_what_is_open():
    lower, upper = bounds(lambda x: x * x, torch.tensor([math.nan, math.inf, 1e30]))
    assert lower[0].isnan() and upper[0].isnan()
    assert lower[1:].tolist() == [math.inf, -math.inf] and upper[1:].tolist() == [math.inf] * 2


def test_the_ends_of_a_narrow_output_are_rounded_once():
    def ends(value, dtype):
        values = torch.tensor([value], dtype=torch.float64)
        exact = Bounds(dtype, values, 0 * values, torch.zeros(1, dtype=torch.uint8))
        return [end.item() for end in interval(exact)]

    # By way of float32 this would fall on the tie, and round down.
    assert ends(1 + 2**-8 + 2**-30, BF16) == [1 + 2**-7] * 2
    assert ends(65519, F16) == [65504] * 2 and ends(65520, F16) == [math.inf] * 2
    assert ends(0.75 * 2**-24, F16) == [2**-24] * 2


def test_admits_follows_each_kind():
    (result,) = evaluate(lambda x: 1 / x, [torch.tensor([0.0, math.nan, 2.0])]).outputs
    assert result.kind.tolist() == [Kind.NON_FINITE, Kind.NAN, Kind.FINITE]
    assert admits(result, torch.tensor([math.inf, math.nan, 0.5])).all()
    assert not admits(result, torch.tensor([1e38, math.inf, math.nan])).any()
    with pytest.raises(ValueError, match="shape"):
        admits(result, torch.tensor(0.5))


def test_arguments_may_be_strided_scalars_or_none():
    x = torch.arange(12.0).view(3, 4).T[::2]
    (result,) = evaluate(lambda x, scale, bias: x * scale, [x, 2, None]).outputs
    assert torch.equal(result.value, 2 * x.double()) and result.value.is_contiguous()


def test_writes_in_place_are_reported_and_leave_the_arguments_alone():
    def reference(x, y, z):
        x[1:] += y[1:]
        torch.mul(y, 2, out=z)

    x, y, z = torch.ones(3), torch.arange(3.0), torch.zeros(3)
    evaluation = evaluate(reference, [x, y, z])
    assert evaluation.outputs == [] and evaluation.changed.keys() == {0, 2}
    assert evaluation.changed[0].value.tolist() == [1, 2, 3]
    assert evaluation.changed[2].value.tolist() == [0, 2, 4]
    assert x.tolist() == [1, 1, 1] and not z.any()


def test_a_write_past_autograd_is_reported():
    assert evaluate(lambda x: x.data.add_(1), [torch.ones(2)]).changed.keys() == {0}


def test_gradients_flow_through_views_and_writes_but_not_past_detach():
    def reference(x, y):
        x[0] *= y.detach()[0]
        return x.unsqueeze(0).t_() * 3, y + 1

    inputs, upstream = [torch.ones(2), torch.full((2,), 5.0)], [torch.ones(2, 1), None]
    of_x, of_y = evaluate(reference, inputs, wrt=[0, 1], upstream=upstream).gradients
    assert of_x.value.tolist() == [15, 3]
    assert not of_y.value.any() and not of_y.error.any()


def test_a_reference_may_define_or_take_gradients_itself():
    class StraightThrough(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x.round()

        @staticmethod
        def backward(ctx, gradient):
            return gradient

    def derivative(x):
        return torch.autograd.grad(StraightThrough.apply(x.requires_grad_()).square().sum(), x)

    assert evaluate(derivative, [torch.tensor([1.2, 2.7])]).outputs[0].value.tolist() == [2, 6]


def test_a_module_is_left_as_it_was():
    class Caching(torch.nn.Sequential):
        def forward(self, x):
            self.last = super().forward(x)
            return self.last

    module = Caching(torch.nn.Linear(8, 4), torch.nn.BatchNorm1d(4))
    state = {name: x.clone() for name, x in module.state_dict().items()}
    (x,) = draw([(5, 8)])
    evaluation = evaluate(module, [x], wrt=[0], upstream=[torch.ones(5, 4)])
    assert all(torch.equal(x, state[name]) for name, x in module.state_dict().items())
    assert not hasattr(module, "last") and all(x.grad is None for x in module.parameters())
    assert admits(evaluation.outputs[0], module(x)).all()


@pytest.mark.parametrize("training", [True, False])
def test_a_transformer_layer_gets_bounds(training):
    layer = torch.nn.TransformerEncoderLayer(8, 2, 16, dropout=0, batch_first=True).train(training)
    inputs = draw([(2, 5, 8)])
    assert outside(layer, layer, inputs) == 0
    assert outside(layer, lambda x: layer(x) * 1.05, inputs) > 0


def test_a_reference_may_name_a_gpu_that_is_not_there():
    captured = torch.ones(2)

    def reference(x):
        made = torch.ones(2, device="cuda") + torch.tensor([1, 1], device=x.device)
        return x.cuda() + made.to("cuda:0") + captured.to(device="cuda", dtype=F16)

    assert evaluate(reference, [torch.zeros(2)]).outputs[0].value.tolist() == [3, 3]


def test_the_callers_modes_change_nothing():
    inputs, upstream = draw([(3, 3)]), [torch.ones(3, 3)]
    plain = evaluate(lambda x: x @ x, inputs, wrt=[0], upstream=upstream)
    for mode in (
        torch.no_grad(),
        torch.inference_mode(),
        torch.autocast("cpu"),
        torch.device("meta"),
    ):
        with mode:
            evaluation = evaluate(lambda x: x @ x, inputs, wrt=[0], upstream=upstream)
        assert torch.equal(evaluation.gradients[0].error, plain.gradients[0].error)


@pytest.mark.parametrize(
    ("reference", "cause"),
    [
        (torch.lgamma, "aten.lgamma"),
        (lambda x: x.lgamma_(), "aten.lgamma"),
        (lambda x: x + torch.rand(2), "random numbers with aten.rand"),
        (lambda x: F.dropout(x, 0.5), "random numbers"),
        (lambda x: F.scaled_dot_product_attention(*[x[None]] * 3, dropout_p=1.0), "random numbers"),
        (lambda x: x.to(torch.complex64), "complex64"),
        (lambda x: x.numpy(), "calls numpy"),
        (lambda x: torch.tensor([x[0], x[1]]), "calls tensor"),
        (lambda x: x.resize_(3), "aten.resize_"),
        (torch.vmap(torch.exp), "vmap"),
    ],
)
def test_what_has_no_rule_is_refused_by_name(reference, cause):
    generator = torch.get_rng_state()
    with pytest.raises(CannotCheck, match=cause):
        evaluate(reference, [torch.ones(2)])
    assert torch.equal(generator, torch.get_rng_state())


def test_a_tensor_kept_from_an_earlier_call_is_refused():
    table = functools.cache(lambda size: torch.arange(size) / 2)
    evaluate(lambda x: x * table(2), [torch.ones(2)])
    with pytest.raises(CannotCheck, match="keeps a tensor"):
        evaluate(lambda x: x * table(2), [torch.ones(2)])


def test_mistakes_are_raised_as_pytorch_raises_them():
    with pytest.raises(RuntimeError, match="cannot be multiplied"):
        evaluate(lambda x: x @ x, [torch.ones(2, 3)])
    with pytest.raises(RuntimeError, match="same dtype"):
        evaluate(lambda x: x @ x.half(), [torch.ones(2, 2)])
    with pytest.raises(ValueError, match="tf33"):
        evaluate(torch.exp, [torch.ones(2)], precision=["tf33"])


def test_where_covers_both_sides_of_a_near_tie():
    lower, upper = bounds(lambda x: torch.where(x * 3 > 0.3, 5.0, 7.0), NEAR_TIE)
    assert lower.tolist() == [5, 5] and upper.tolist() == [7, 5]
    lower, upper = bounds(lambda x: (x * 3 > 0.3).sum() * 2 - 1, NEAR_TIE)
    assert (lower, upper) == (1, 3)


def test_what_cannot_cover_a_near_tie_decides_nothing():
    assert evaluate(lambda x: x if x[1] * 3 > 0.3 else -x, [NEAR_TIE]).decidable
    assert not evaluate(lambda x: x if x[0] * 3 > 0.3 else -x, [NEAR_TIE]).decidable
    assert not evaluate(lambda x: x[x * 3 > 0.3], [NEAR_TIE]).decidable
    assert not evaluate(lambda x: x / x.exp().sum().item(), [NEAR_TIE]).decidable
    assert bounds(lambda x: x[x * 3 > 0.3], NEAR_TIE).upper.isinf().all()
    (packed,) = evaluate(lambda x: (x * 3 > 0.3).int() ^ 6, [NEAR_TIE]).outputs
    assert is_open(packed).tolist() == [True, False]


def test_unwritten_memory_is_never_counted_as_checked():
    def reference(x):
        results = torch.empty(2), torch.empty(2, dtype=torch.int32)
        for result in results:
            result[0] = x[0]
        return results

    for result in evaluate(reference, [torch.ones(1)]).outputs:
        assert is_open(result).tolist() == [False, True]


def test_a_sum_that_feeds_itself_keeps_its_error():
    def reference(x):
        for _ in range(40):
            x = (x + x) / 2
        return x

    (result,) = evaluate(reference, [torch.tensor([0.1])]).outputs
    assert result.error > 0.01


@pytest.mark.parametrize("shape", [(0, 8), (3, 0)], ids=str)
def test_empty_tensors_get_bounds(shape):
    def reference(x, w):
        y = F.rms_norm(x, w.shape, w).softmax(-1) + F.layer_norm(x, w.shape, w)
        return F.scaled_dot_product_attention(y[None], y[None], y[None])[0] @ y.T @ y

    x, w = draw([shape, shape[1:]])
    evaluation = evaluate(reference, [x, w], wrt=[0, 1], upstream=[x])
    assert [x.value.shape for x in evaluation.gradients] == [x.shape, w.shape]
    assert not evaluation.gradients[1].value.any()


def test_threads_keep_their_own_arithmetic():
    inputs = draw([(64, 64)])

    def errors(precision):
        upstream = [torch.ones(64, 64)]
        evaluation = evaluate(
            lambda x: (x @ x).softmax(-1), inputs, precision=precision, wrt=[0], upstream=upstream
        )
        return evaluation.gradients[0].error

    precisions = [[], ["tf32_products"]] * 8
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(errors, precisions))
    assert all(torch.equal(a, errors(p)) for a, p in zip(together, precisions, strict=True))
    assert not torch.equal(together[0], together[1])


def test_neither_the_compiler_nor_sympy_is_imported():
    program = """
import sys, torch, torch.nn.functional as F
from warpcheck._bounded import evaluate
def reference(x):
    y = F.layer_norm(F.gelu(F.linear(x, x[0])), [4]) + F.rms_norm(x, [4])
    return F.scaled_dot_product_attention(y, y, y).log_softmax(-1)
evaluate(reference, [torch.ones(1, 4, 4)], wrt=[0], upstream=[torch.ones(1, 4, 4)])
print([name for name in ("sympy", "torch._dynamo") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"
