import ast
import pickle

import pytest
import torch
from warpcheck._bounded import admits
from warpcheck._errors import CannotCheck
from warpcheck._kernelbench.problem import Problem
from warpcheck._kernelbench.reference import measure
from warpcheck._kernelbench.shapes import Family
from warpcheck._kernelbench.splitting import split
from warpcheck._kernelbench.subject import Subject
from warpcheck._kernelbench.weights import counterparts, fingerprints

PROBLEM = """
import torch
from torch import nn

class Model(nn.Module):
    def __init__(self, channels, window):
        super().__init__()
        self.layers = nn.Sequential({layers})

    def forward(self, x):
        return {result}

batch_size, channels = 128, 64
length = (8205,)
window = 5

def get_inputs():
    return [{draw}]

def get_init_inputs():
    return [channels, window]
"""
USUAL = {
    "layers": "nn.Conv1d(channels, 2 * channels, window), nn.GroupNorm(8, 2 * channels)",
    "result": "self.layers(x)",
    "draw": "torch.rand(batch_size, channels, *length)",
}


def problem_with(**parts):
    return Problem(ast.parse(PROBLEM.format(**USUAL | parts)), "problem.py")


def subject_with(folder, **parts):
    (folder / "answer.py").write_text(PROBLEM.format(**USUAL | parts) + "ModelNew = Model")
    return Subject(problem_with(**parts), str(folder / "answer.py"), False, folder)


def test_sizes_are_told_from_settings_and_cut_in_order():
    family = Family(problem_with())
    assert family.own == {"batch_size": 128, "channels": 64, "length": 8205}
    assert family.formulas["layers.0.weight", 0] == "2 * channels"
    sizes = family.scaled(1 << 20)
    assert sizes["batch_size"] == 2 and sizes["channels"] == 64
    assert sizes["length"] < 1000 and sizes["length"] % 32 == 8205 % 32
    ranges = family.ranges(sizes)
    assert (ranges["channels"].multiple_of, ranges["length"].at_least) == (4, 5)


def test_sizes_that_must_be_equal_are_cut_together():
    parts = {"result": "x + x.T", "draw": "torch.rand(a, c)", "layers": ""}
    source = PROBLEM.format(**parts) + "a = b = 8192\nc = 8192"
    sizes = Family(Problem(ast.parse(source), "problem.py")).scaled(1 << 20)
    assert sizes["a"] == sizes["c"] == 512


def test_a_small_number_with_no_name_is_no_size():
    problem = problem_with(result="x", draw="torch.rand(length[0], 224, 1)")
    assert Family(problem).own == {"channels": 64, "length": 8205, "axis": 224}


def test_one_long_product_keeps_its_derived_bounds(tmp_path):
    assert not subject_with(tmp_path, layers="", result="x.cumprod(-1)").is_measured


def test_a_worker_gets_the_inputs_with_their_structure_and_not_the_model():
    sent = pickle.loads(pickle.dumps(problem_with(draw="torch.randn(channels, channels).tril()")))
    (x,) = sent.inputs_from({"channels": 2}, [torch.ones(2, 2)])
    assert x.tolist() == [[1, 0], [1, 1]]
    with pytest.raises(KeyError):
        sent.member("Model", {})


def test_positive_draws_turn_signed_unless_the_problem_needs_them_so(tmp_path):
    assert subject_with(tmp_path).inputs()["input0"].within is None
    assert subject_with(tmp_path, result="x.log()").inputs()["input0"].within[0] > 0


def test_running_statistics_do_not_keep_the_weights_from_varying(tmp_path):
    assert (
        "self_layers_0_bias" in subject_with(tmp_path, layers="nn.BatchNorm1d(channels)").inputs()
    )


def test_a_problem_with_dropout_is_not_checked(tmp_path):
    with pytest.raises(CannotCheck, match="random numbers"):
        subject_with(tmp_path, layers="nn.Dropout(0.5)")


def test_a_deep_model_gets_measured_bounds_which_still_reject(tmp_path):
    layers = "*[nn.Conv1d(channels, channels, 1) for _ in range(20)]"
    subject = subject_with(tmp_path, layers=layers)
    assert subject.is_measured and "measured" in subject.left_out[0]
    sizes = subject.sizes.values()
    arguments = [*sizes, torch.randn(*sizes)]
    (bounds,) = measure(subject.reference, arguments).outputs
    result = subject.reference(*arguments)
    assert admits(bounds, result).all() and not admits(bounds, result.half().float()).all()


def test_weights_stay_as_they_are_if_the_answer_holds_one_derived_from_them():
    problem, answer = torch.nn.Linear(3, 3), torch.nn.Module()
    answer.w = problem.weight.detach().clone()
    found = counterparts(["weight", "bias"], fingerprints(problem), fingerprints(answer))
    assert found == {"weight": ["w"]}
    answer.transposed = answer.w.t().contiguous()
    assert not counterparts(["weight", "bias"], fingerprints(problem), fingerprints(answer))


SOURCE = """#include <torch/extension.h>
#define TILE 4 // }
const int kRows = 2;
__device__ float twice(float x) { return 2 * x; /* } */ }
__global__ void kernel(float* x) { x[0] = twice(x[0]); }
void launch(torch::Tensor x) {
  TORCH_CHECK(x.is_cuda(), "}; not on the card");
  kernel<<<kRows, TILE>>>(x.data_ptr<float>());
}
"""


def test_each_part_of_a_source_keeps_its_own_functions_and_lines():
    device, host = split(SOURCE)
    assert "torch" not in device and "twice" not in host and "<<<" not in host
    assert device.splitlines()[4] == SOURCE.splitlines()[4]
    assert all("#define TILE 4" in part and "kRows = 2" in part for part in (device, host))
    assert '"}; not on the card"' in host


@pytest.mark.parametrize(
    "line",
    [
        "__constant__ float table[4];",
        "__device__ int counter;",
        "static int calls = 0;",
        "template <int N> __global__ void other() {}",
        "#ifdef __CUDA_ARCH__\n#endif",
    ],
)
def test_a_source_whose_parts_could_disagree_stays_whole(line):
    assert split(f"{line}\n{SOURCE}") is None
