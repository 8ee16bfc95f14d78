import os
import re
import runpy
from pathlib import Path

import pytest
import torch
import triton
import triton.language as tl
import warpcheck
from subjects import small, triton_kernels
from subjects.small import double, scale

ROOT = Path(__file__).parents[2]
X = {"x": "f32[n]"}
FEW = {"cases": 8, "jobs": 1}


def result_of(report, name):
    return next(one for one in report.results if one["property"] == name)


def failure_of(*arguments, **keywords):
    with pytest.raises(warpcheck.DoesNotConform) as raised:
        warpcheck.check(*arguments, **FEW | keywords)
    return str(raised.value)


def test_the_tutorial_shrinks_its_bug_and_prints_python_that_replays_it(tmp_path):
    softmax = runpy.run_path(str(ROOT / "examples/triton_softmax/softmax.py"))["softmax"]

    def reference(x):
        return x.softmax(-1)

    with pytest.raises(warpcheck.DoesNotConform) as raised:
        warpcheck.check(softmax, reference, {"x": "f32[rows, cols]"}, report=tmp_path, **FEW)
    text = str(raised.value)
    assert "at rows=1,cols=3\n" in text
    assert str(tmp_path / "failures") in text and (tmp_path / "report.html").exists()
    with pytest.raises(warpcheck.DoesNotConform, match="at rows=1,cols=3\n"):
        eval(re.search(r"replay +(.*)", text)[1])


def test_every_kind_of_argument_reaches_both_sides(tmp_path):
    seen = tmp_path / "seen"

    def rest(y, index, bias, mode, shift, width, unused):
        y = y[index].abs() if mode == "abs" else y[index]
        return {"y": y + shift if bias is None else y + bias, "width": index + width}

    def kernel(x, factor, *more):
        with seen.open("a") as file:
            print(more[1] is None, more[2], file=file)
        return rest(scale(x, factor), *more)

    report = warpcheck.check(
        kernel,
        lambda x, factor, *more: rest(x * factor, *more),
        inputs={
            "x": "f32[rows, 2 * half]",
            "factor": warpcheck.Scalar(-2, 2),
            "index": warpcheck.Tensor("i64[picks]", indexes="rows"),
            "bias": "f32[2 * half] optional",
            "mode": ["abs", "plain"],
            "shift": range(3),
            "width": warpcheck.Int("2 * half"),
            "unused": None,
        },
        sizes={"rows": range(1, 50), "half": [1, 3, 64]},
        require=lambda rows, picks: picks != rows,
        properties=["reference"],
        jobs=1,
    )
    coverage = {one["name"]: one["values"] for one in result_of(report, "reference")["coverage"]}
    assert coverage["half"] == [1, 3, 64] and not report.warnings()
    assert len(set(seen.read_text().splitlines())) == 4


def test_a_size_with_no_limit_stops_at_the_largest_shape_and_says_so():
    report = warpcheck.check(
        scale, double, X, shapes=[{"n": 9000}], properties=["reference"], jobs=1
    )
    assert result_of(report, "reference")["coverage"][0]["largest"] == 9000
    assert "n past 9000, unless `sizes` gives it a range" in str(report)


def test_an_input_that_the_reference_changes_is_judged():
    text = failure_of(lambda x: scale(x, 3.0, out=x), lambda x: x.mul_(2), X)
    assert re.search(r"worst +x\[0\]", text)


def test_a_dictionary_is_matched_by_its_keys():
    def reference(x):
        return {"b": x * 3, "a": x * 2}

    x = torch.ones(2)
    warpcheck.assert_conforms({"a": x * 2, "b": x * 3}, reference, x)
    with pytest.raises(warpcheck.DoesNotConform):
        warpcheck.assert_conforms({"a": x * 3, "b": x * 2}, reference, x)


def test_the_forward_pass_is_judged_while_it_trains():
    class Moody(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return scale(x, 3.0 if ctx.needs_input_grad[0] else 2.0)

        @staticmethod
        def backward(ctx, upstream):
            return scale(upstream)

    text = failure_of(Moody.apply, double, {"x": "f32[2]"}, grad=["x"], properties=["gradient"])
    assert re.search(r"worst +out\[", text)


def test_a_flag_that_a_worker_lacks_is_a_warning(monkeypatch):
    monkeypatch.setattr(small, "BLOCK", 64)
    report = warpcheck.check(scale, double, {"x": "f32[2]"}, properties=["reference"], **FEW)
    (warning,) = report.warnings()
    assert "subjects.small.BLOCK = 64: a worker imports its module anew, and has 128" in warning


def test_an_autotuned_kernel_in_place_needs_restore_value():
    @triton.jit
    def add_one(x, UNUSED: tl.constexpr):
        tl.store(x, tl.load(x) + 1)

    def call(**more):
        configs = [triton.Config({"UNUSED": k}) for k in range(2)]
        tuned = triton.autotune(configs, key=[], **more)(add_one)
        return lambda x: tuned[(1,)](x), lambda x: x.add_(1), {"x": "f32[1]"}

    warpcheck.check(*call(restore_value=["x"]), properties=["reference"], **FEW)
    text = failure_of(*call(), properties=["reference"])
    assert "reference [tuning]" in text and "lack restore_value" in text


def test_a_gradient_that_must_not_flow():
    class Leaky(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, y):
            return scale(x) + y

        @staticmethod
        def backward(ctx, upstream):
            return scale(upstream), upstream

    inputs = {"x": "f32[n]", "y": "f32[n]"}
    text = failure_of(
        Leaky.apply,
        lambda x, y: 2 * x + y.detach(),
        inputs,
        grad=["x", "y"],
        properties=["gradient"],
    )
    assert re.search(r"worst +d_y\[0\]: got \S+, expected exactly 0", text)


def test_an_upstream_gradient_need_not_be_contiguous():
    def kernel(x, w):
        return triton_kernels.rms_norm(x, w, "takes d_out for contiguous")

    text = failure_of(
        kernel,
        lambda x, w: torch.nn.functional.rms_norm(x, w.shape, w, 1e-6),
        {"x": "f32[rows, 4] contiguous", "w": "f32[4] contiguous"},
        grad=["x", "w"],
        properties=["layout"],
    )
    assert "d_out is a transposed view" in text and 'upstream="contiguous"' in text


def test_a_stray_read_names_the_argument_and_the_python_line():
    text = failure_of(
        lambda x: triton_kernels.softmax(x, "reads one too many"),
        lambda x: x.softmax(-1),
        {"x": "f32[1, 3]"},
        device="emu",
    )
    assert "at x[3], past the end of its 3 elements" in text
    file, line = re.search(r"(\S+\.py):(\d+)", text).groups()
    assert "tl.load" in Path(file).read_text().splitlines()[int(line) - 1]


def test_empty_stays_uninitialised_across_host_operators():
    def kernel(x):
        halves = torch.empty(2, 4, device="cuda")
        scale(x, out=halves[0])
        return halves.t().clone().nan_to_num(0).t().flatten()[1:5]

    text = failure_of(kernel, double, {"x": "f32[4]"}, device="emu")
    assert "1 of 4 elements of out were never written" in text and "first out[3]" in text


def test_a_wrong_type_is_a_failure():
    text = failure_of(lambda x: scale(x).double(), double, {"x": "f32[4]"})
    assert "out is float64[4], where the reference gives float32[4]" in text


def test_undeclared_tf32_fails_with_the_keyword_that_allows_it():
    def kernel(a, b):
        return triton_kernels.matmul(a, b, "leaves TF32 on")

    inputs = {"a": "f32[3, 5]", "b": "f32[5, 2]"}
    text = failure_of(kernel, torch.matmul, inputs, properties=["reference"])
    assert "conforms with TF32 products" in text and "precision=['tf32_products']" in text


def test_declined_inputs_are_counted_and_shown():
    def kernel(x):
        assert x.is_contiguous(), "no strides"
        return scale(x)

    report = warpcheck.check(kernel, double, {"x": "f32[4]"}, **FEW)
    layout = result_of(report, "layout")
    assert layout["status"] == "skipped" and layout["declined"] == layout["cases"]
    assert re.search(r"AssertionError: no strides.* \(test_check.py:\d+\)", str(report))


def test_a_callable_with_no_kernel_of_its_own_is_not_checked():
    with pytest.raises(warpcheck.CannotCheck, match="it launched no kernel of its own"):
        warpcheck.check(double, double, X, device="emu", **FEW)


def test_bounds_that_would_pass_anything_give_no_verdict():
    inputs = {"x": warpcheck.Tensor("bf16[64]", within=(0.25, 1))}
    with pytest.raises(warpcheck.CannotCheck, match="an error of a tenth or more"):
        warpcheck.check(scale, lambda x: (x + 1000) - 1000, inputs, **FEW)


def test_a_crash_costs_a_worker_and_not_the_caller():
    assert "crashed with SIGABRT" in failure_of(
        lambda x: os.abort(), double, {"x": "f32[1]"}, cases=1, properties=["reference"]
    )


def test_an_endless_kernel_is_a_hang():
    @triton.jit
    def spin(x):
        while tl.load(x, volatile=True) != 12345:
            pass

    text = failure_of(lambda x: (spin[(1,)](x), x)[1], double, {"x": "f32[1]"}, device="emu")
    assert "endless" in text


def test_standard_checks_each_configuration_that_an_autotuner_could_pick():
    @triton.autotune([triton.Config({"BLOCK": block}) for block in (8, 16, 4)], key=[])
    @triton.jit
    def copy(x, y, BLOCK: tl.constexpr):
        at = tl.arange(0, BLOCK)
        tl.store(y + at, 2 * tl.load(x + at, mask=at < 8), mask=at < 8)

    def kernel(x):
        y = torch.zeros_like(x)
        copy[(1,)](x, y)
        return y

    call = (kernel, double, {"x": "f32[8] contiguous"})
    assert "2 of the autotuner's 3 configurations" in str(warpcheck.check(*call, **FEW))
    assert "reference [configuration-2]" in failure_of(*call, profile="standard")


def test_mutate_scores_a_check():
    report = warpcheck.mutate(scale, double, X, mutants=10, properties=["reference"], jobs=1)
    (score,) = report.data["mutation"]["operators"]
    assert score["mutants"] == 10 and score["killed"] >= 7
