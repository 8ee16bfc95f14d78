"""What a call gives and leaves, beside the values of the tensors that it returns."""

import pytest
import torch
import warpcheck
from subjects.small import double, scale

X = {"x": "f32[4]"}
FEW = {"cases": 4, "jobs": 1, "properties": ["reference"]}


def fails_with(words, *arguments, **keywords):
    with pytest.raises(warpcheck.DoesNotConform, match=words):
        warpcheck.check(*arguments, X, **FEW | keywords)


def test_an_output_buffer_must_not_be_used_again():
    kept = {}

    def kernel(x):
        return scale(x, out=kept.setdefault(x.shape, torch.empty_like(x)))

    fails_with("it wrote over the out of an earlier call", kernel, double)


def test_a_number_in_the_result_is_judged():
    fails_with(
        r"out2\[0\]: got 3, expected exactly 4",
        lambda x: (scale(x), 1 / len(x), len(x) - 1),
        lambda x: (2 * x, 0.25, len(x)),
    )


def test_an_output_must_be_on_the_device_unless_declared():
    fails_with(
        "out1 is on cpu",
        lambda x: (scale(x).cpu(), scale(x).cpu()),
        lambda x: (2 * x, 2 * x),
        outputs={"out0": warpcheck.Output(on_host=True)},
    )


def test_the_update_of_a_buffer_is_judged():
    class Summing(torch.nn.Module):
        def __init__(self, function, share):
            super().__init__()
            self.function, self.share = function, share
            for name in ("calls", "constant", "total"):
                self.register_buffer(name, torch.ones(4))

        def forward(self, x):
            self.calls += 1
            self.total = self.total + self.share * x
            return self.function(x)

    warpcheck.check(Summing(scale, 0.5), Summing(double, 0.5), X, **FEW)
    fails_with(r"worst +self_total\[", Summing(scale, 0.25), Summing(double, 0.5))


def test_work_on_another_stream_must_be_waited_for():
    def kernel(x, waits):
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            y = scale(scale(x, 1.0))  # Freeing a tensor is no waiting.
        if waits:
            torch.cuda.current_stream().wait_stream(side)
        return y

    warpcheck.check(lambda x: kernel(x, True), double, X, **FEW)
    fails_with("work on another stream", lambda x: kernel(x, False), double)
