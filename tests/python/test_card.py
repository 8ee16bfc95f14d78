"""What only a card shows."""

import pytest
import torch
import warpcheck
from subjects import triton_kernels
from subjects.small import double, scale
from test_kernelbench import ANSWERS, VERDICTS, lines_of

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


def test_a_guard_page_stops_a_stray_read_and_the_caller_goes_on_using_cuda():
    factor = torch.full((1,), 2.0, device="cuda")
    with pytest.raises(warpcheck.DoesNotConform, match="illegal memory access"):
        warpcheck.check(
            lambda x: triton_kernels.softmax(x, "reads one too many"),
            lambda x: x.softmax(-1),
            {"x": "f32[1, 3]"},
            device="cuda",
            properties=["memory"],
        )
    warpcheck.check(
        lambda x: scale(x, 1.0) * factor, lambda x: x * factor, {"x": "f32[n]"}, device="cuda"
    )


def test_empty_holds_poison():
    with pytest.raises(warpcheck.DoesNotConform, match="got nan"):
        warpcheck.check(torch.empty_like, torch.zeros_like, {"x": "f32[4]"}, device="cuda")


def test_kernelbench_gives_the_verdicts_of_the_emulator(python):
    # A race is for the emulator to find.
    expected = {name: one[0] for name, one in VERDICTS.items() if name != "lacks_a_barrier"}
    files = [ANSWERS / f"{name}.py" for name in expected]
    flags = ["--device", "cuda", "--jobs", "10", "--report", "out"]
    run = python("-m", "warpcheck", "kernelbench", ANSWERS / "problem.py", *files, *flags)
    assert {name: line["verdict"] for name, line in lines_of(run).items()} == expected


def test_cupy_works_through_dlpack():
    cupy = pytest.importorskip("cupy")
    warpcheck.check(lambda x: cupy.from_dlpack(x) * 2, double, {"x": "f32[n]"}, device="cuda")
    with pytest.raises(warpcheck.DoesNotConform):
        warpcheck.check(lambda x: cupy.from_dlpack(x) * 3, double, {"x": "f32[n]"}, device="cuda")
