"""`bench` times a callable only once it conforms."""

import pytest
import torch
import warpcheck
from subjects.small import double, scale

on_a_card = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


def test_a_wrong_kernel_gets_no_time():
    with pytest.raises(warpcheck.DoesNotConform, match="out of bounds") as raised:
        warpcheck.bench(lambda x: x * 2.001, double, torch.randn(100))
    assert raised.value.report.benchmarks == []


def test_a_right_kernel_is_not_timed_without_a_card():
    with pytest.raises(warpcheck.CannotCheck, match="needs tensors on a CUDA GPU"):
        warpcheck.bench(lambda x: x + x, double, torch.randn(100))


def test_the_arguments_are_asked_for():
    with pytest.raises(TypeError, match="their arguments"):
        warpcheck.bench(double, double)


@on_a_card
def test_the_time_is_in_the_report(tmp_path):
    x = torch.randn(1000, device="cuda")
    report = warpcheck.bench(lambda x: scale(x, 2.0), double, x, name="twice")
    (timed,) = report.benchmarks
    assert timed["operator"] == "twice"
    assert timed["microseconds"] > 0
    assert "µs" in str(report)
    report.write(tmp_path)
    assert "Benchmarks" in (tmp_path / "summary.md").read_text()


@on_a_card
def test_a_kernel_that_keeps_its_result_is_not_timed_for_doing_nothing():
    x = torch.randn(1000, device="cuda")
    kept = x * 2
    with pytest.raises(warpcheck.DoesNotConform, match="when a graph replays the call"):
        warpcheck.bench(lambda x: kept, double, x)
    assert torch.equal(kept, x * 2)
