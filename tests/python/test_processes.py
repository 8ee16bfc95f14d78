"""Checks from a script, a notebook, pytest and `warpcheck run`, and of an extension."""

import json
import re

import pytest
import warpcheck
from subjects.planted import SUBJECTS

CELL = """
import torch, triton, triton.language as tl, warpcheck

@triton.jit
def helper(x):
    return x + 1

@triton.jit
def add_one(x, y):
    tl.store(y, helper(tl.load(x)))

def make(steps):
    def kernel(x):
        for _ in range(steps):
            x, before = torch.empty_like(x), x
            add_one[(1,)](before, x)
        return x
    return kernel

print(warpcheck.check(make(2), lambda x: x + 2, {"x": "i32[1]"}, cases=2, jobs=1).headline())
"""


def test_a_closure_in_a_script_that_already_uses_cuda(python):
    script = f"import torch\nheld = torch.ones(3, device='cuda')\n{CELL}"
    done = python("-m", "warpcheck", "run", "--", "python", "script.py", script=script)
    assert done.stdout.startswith("Conforms."), done.stderr


def test_a_closure_in_a_notebook_whose_source_is_in_memory_alone(python):
    notebook = f"""
        import linecache
        source = {CELL!r}
        linecache.cache["<cell 1>"] = (len(source), None, source.splitlines(True), "<cell 1>")
        exec(compile(source, "<cell 1>", "exec"))
    """
    done = python("notebook.py", notebook=notebook)
    assert done.stdout.startswith("Conforms."), done.stderr


def test_an_extension_runs_unchanged_and_its_race_names_the_line():
    subject = SUBJECTS["extension"]
    with pytest.raises(warpcheck.DoesNotConform, match=r"a race on .*\n.*extension\.cu:\d+"):
        warpcheck.check(
            lambda x: subject.kernel(x, "has no barrier in the last warp"),
            subject.reference,
            {"x": "f32[2, 64]"},
            device="emu",
            cases=4,
            jobs=1,
        )


SUITE = """
    import pytest, torch, warpcheck

    def test_right():
        warpcheck.assert_conforms(torch.ones(2), torch.abs, -torch.ones(2))

    def test_wrong():
        from subjects.small import scale
        warpcheck.check(scale, lambda x: 3 * x, {"x": "f32[1]"}, properties=["reference"], cases=1)

    def test_unchecked():
        warpcheck.assert_conforms(torch.ones(2), torch.special.bessel_j0, torch.ones(2))
"""
PYTEST = ("-m", "pytest", "-p", "warpcheck.pytest_plugin", "-p", "no:cacheprovider")


def test_xdist_gives_one_report_which_a_gate_reads(python, tmp_path):
    options = ("--warpcheck-report", "out", "--warpcheck-seed", "7", "--warpcheck-device", "emu")
    done = python(*PYTEST, "-n", "2", *options, test_suite=SUITE)
    assert "2 failed, 1 passed" in done.stdout
    report = json.loads((tmp_path / "out/report.json").read_text())
    assert {one["operator"]: one["status"] for one in report["results"]} == {
        "test_suite.test_right": "pass",
        "test_suite.test_unchecked": "error",
        "test_suite.test_wrong": "fail",
    }
    assert int(report["environment"]["seed"]) == 7
    assert (tmp_path / "out" / report["results"][2]["counterexample"]["file"]).exists()
    gate = python("-m", "warpcheck", "gate", "out/report.json")
    assert gate.returncode == 1 and "test_suite.test_wrong" in gate.stdout


def test_what_could_not_be_checked_may_be_allowed_as_a_skip(python):
    done = python(*PYTEST, "-k", "unchecked", "--warpcheck-allow-unchecked", test_suite=SUITE)
    assert done.returncode == 0 and "1 skipped" in done.stdout


UNCHANGED = """
    import pytest, torch
    from subjects.small import scale
    from subjects.triton_kernels import softmax

    def test_aten_agrees_with_the_host():
        torch.manual_seed(0)
        nn = torch.nn
        layers = nn.Conv1d(4, 4, 3, groups=4), nn.BatchNorm1d(4), nn.RMSNorm(6), nn.Linear(6, 6)
        model = nn.Sequential(*layers)
        x = torch.randn(2, 4, 8)
        gradients = []
        for device in ("cpu", "cuda"):
            y = model.to(device)(x.to(device))
            y = nn.functional.scaled_dot_product_attention(y, y, y, is_causal=True)
            loss = y.sort().values[..., torch.arange(3, device=device)][y[..., :3] > 0].sum()
            found = torch.autograd.grad(loss, list(model.parameters()))
            gradients.append([one.cpu() for one in found])
        torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)
        codes = torch.arange(4, dtype=torch.uint8, device="cuda")
        codes = (((codes & 1) | 2) << 2) % 5 + 1
        assert codes.dtype == torch.uint8 and codes.tolist() == [4, 3, 4, 3]

    def test_seeds_repeat():
        draws = [torch.cuda.manual_seed(seed) or torch.rand(4, device="cuda") for seed in (1, 1, 2)]
        assert torch.equal(draws[0], draws[1]) and not torch.equal(draws[0], draws[2])

    def test_devices_do_not_mix():
        with pytest.raises(RuntimeError, match="one device"):
            torch.ones(2, device="cuda") + torch.ones(2)

    def test_stray_read():
        x = torch.randn(2, 3, device="cuda")
        torch.testing.assert_close(softmax(x, "reads one too many"), x.softmax(-1))

    def test_uninitialised():
        x = torch.cat([torch.empty(2, device="cuda"), torch.ones(2, device="cuda")]) + 1
        y = scale(x) + 1
        assert y[2:].cpu().tolist() == [5, 5]
        assert y.cpu().shape == (4,)
"""


def test_run_finds_faults_in_a_suite_that_passes(python):
    done = python("-m", "warpcheck", "run", "--", "python", *PYTEST, test_unchanged=UNCHANGED)
    assert "5 passed" in done.stdout, done.stdout
    assert done.returncode == 1 and "2 findings" in done.stderr, done.stderr
    assert re.search(r"made at test_unchanged.py:\d+\)\[6\], past the end", done.stderr)
    assert "the uninitialised" in done.stderr
