"""A mistake in the call raises at once, and names itself."""

import threading

import pytest
import torch
import warpcheck
from subjects.small import double, scale, scale_kernel

X = {"x": "f32[n]"}


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"inputs": {"x": "f33[n]"}}, "inputs\\['x'\\]: the type 'f33'"),
        ({"inputs": {"x": "f32"}}, "is not like 'f32\\[rows, cols\\]'"),
        ({"inputs": {"x": "f32[n ** 2]"}}, "may hold only names"),
        ({"inputs": {"x": "f32[n] dense"}}, "'dense' is none of"),
        ({"inputs": {"x": torch.ones(3)}}, "give a type"),
        ({"inputs": {"x": "f32[x]"}}, "'x' is declared twice"),
        ({"inputs": {"x": warpcheck.Tensor("f32[n]", indexes="n")}}, "must hold integers"),
        ({"sizes": {"m": 3}}, "no input has the size 'm'"),
        ({"sizes": {"n": range(0)}}, "sizes\\['n'\\]"),
        ({"sizes": {"n": warpcheck.Size(at_most="m")}}, "no input has the size 'm'"),
        ({"sizes": {"n": warpcheck.Size(at_least=4, at_most=3)}}, "no sizes were found"),
        ({"grad": ["y"]}, "grad names 'y'"),
        ({"precision": "tf33"}, "the precision 'tf33'"),
        ({"properties": ["speed"]}, "the property 'speed'"),
        ({"properties": ["gradient"]}, "does not apply"),
        ({"profile": "fast"}, "profile 'fast'"),
        ({"device": "tpu"}, "tpu"),
        ({"seed": -1}, "seed must be"),
        ({"outputs": {"y": warpcheck.Output()}}, "outputs names 'y'"),
        ({"require": lambda m: m > 1}, "require takes 'm'"),
        ({"shapes": [{"m": 3}]}, "each of shapes"),
        ({"replay": __file__}, "is no case file"),
    ],
)
def test_a_wrong_value_is_named(keywords, words):
    with pytest.raises(ValueError, match=words):
        warpcheck.check(scale, double, **{"inputs": X} | keywords)


def test_a_function_that_cannot_take_the_inputs_is_named():
    with pytest.raises(TypeError, match="the reference cannot take \\['x', 'factor'\\]"):
        warpcheck.check(scale, double, X | {"factor": 2.0})
    with pytest.raises(TypeError, match="the function that launches"):
        warpcheck.check(scale_kernel, double, X)


def test_the_references_own_error_comes_through():
    with pytest.raises(IndexError, match="Dimension out of range"):
        warpcheck.check(scale, lambda x: x.sum(3), X)


def test_what_cannot_reach_a_worker_is_named():
    lock = threading.Lock()
    with pytest.raises(TypeError, match="cannot be sent to a worker.*lock"):
        warpcheck.check(lambda x: lock and scale(x), double, X)


def test_an_operator_with_no_rule_is_refused_before_the_kernel_runs(tmp_path):
    ran = tmp_path / "ran"
    with pytest.raises(warpcheck.CannotCheck, match="bessel_j0"):
        warpcheck.check(lambda x: ran.touch(), lambda x: torch.special.bessel_j0(x), X)
    assert not ran.exists()
