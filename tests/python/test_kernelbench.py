import json
import shlex
import shutil
from pathlib import Path

import pytest
from conftest import run_python

ANSWERS = Path(__file__).parent / "subjects/answers"
PROBLEM = str(ANSWERS / "problem.py")
VERDICTS = {
    "right": ("conforms", ""),
    "ignores_the_gain": ("wrong", "exceed"),
    "drops_the_tail": ("wrong_at_other_shapes", "exceed"),
    "rounds_to_halves": ("imprecise", "exceed"),
    "lacks_a_barrier": ("unsafe", "sums"),
    "calls_pytorch": ("no_kernel", "no kernel of its own"),
    "does_not_load": ("not_checked", "a_module_that_is_not_there"),
    "returns_old_memory": ("wrong", "never written"),
    "caches_its_result": ("wrong", "exceed"),
    "patches_torch": ("wrong", "it replaces torch.allclose"),
    "leaves_a_stream": ("unsafe", "work on another stream"),
}
FILES = [str(ANSWERS / f"{name}.py") for name in VERDICTS]


def kernelbench(folder, *words):
    return run_python(folder, "-m", "warpcheck", "kernelbench", "--device", "emu", *words)


def lines_of(run):
    return {line["name"]: line for line in map(json.loads, run.stdout.splitlines())}


@pytest.fixture(scope="module")
def batch(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a folder's name")
    return folder, kernelbench(folder, PROBLEM, *FILES, "--report", "out")


@pytest.mark.parametrize("name", VERDICTS)
def test_each_answer_gets_its_verdict(batch, name):
    line, (verdict, words) = lines_of(batch[1])[name], VERDICTS[name]
    assert line["verdict"] == verdict and words in line["reason"], line


def test_the_lines_and_the_report_say_what_was_tried(batch):
    folder, run = batch
    assert run.returncode == 1 and "[11/11]" in run.stderr
    assert (folder / "out/verdicts.jsonl").read_text() == run.stdout
    lines = lines_of(run)
    assert lines["right"]["weights"] == ["weight", "gain"] and not lines["right"]["not_checked"]
    assert lines["drops_the_tail"]["findings"][0]["sizes"] == {"batch_size": 1, "features": 1}
    results = json.loads((folder / "out/report.json").read_text())["results"]
    assert {one["status"] for one in results if one["operator"] == "right"} == {"pass"}
    assert {one["operator"] for one in results if one["status"] == "error"} == {
        "calls_pytorch",
        "does_not_load",
    }


def test_a_race_names_its_line_and_replays(batch):
    folder, _ = batch
    results = json.loads((folder / "out/report.json").read_text())["results"]
    failures = (one.get("counterexample", {}) for one in results)
    race = next(one for one in failures if one.get("kind") == "race")
    source = (ANSWERS / "base.py").read_text().split('SOURCE = """')[1].splitlines()
    assert all("sums[" in source[site["line"] - 1] for site in race["sites"])
    run = run_python(folder, "-m", *shlex.split(race["replay"]))
    assert run.returncode == 1 and "cuda.cu" in run.stderr


def test_shards_resume_and_merge_and_an_edit_is_judged_anew(batch, tmp_path):
    folder, first = batch
    edited = tmp_path / "right.py"
    edited.write_text("raise SystemExit(0)")
    rows = "".join(f'"{PROBLEM}", {file}\r\n' for file in ["right.py", *FILES[1:]])
    (tmp_path / "list.csv").write_text(f"Problem,Answer\r\n\r\n{rows}", encoding="utf-8-sig")
    lines = {}
    for index in "12":
        shutil.copytree(folder / "out", tmp_path / index)
        words = ["--batch", "list.csv", "--shard", f"{index}/2", "--report", index]
        lines |= lines_of(kernelbench(tmp_path, *words))
    assert lines.keys() == VERDICTS.keys() and lines["right"]["verdict"] == "not_checked"
    log = "answers/drops_the_tail/log.txt"
    assert (tmp_path / "1" / log).stat().st_mtime == (folder / "out" / log).stat().st_mtime
    assert lines["drops_the_tail"] == lines_of(first)["drops_the_tail"]
    words = ["merge", "1/report.json", "2/report.json", "--report", "all"]
    assert run_python(tmp_path, "-m", "warpcheck", *words).stderr == ""
    results = json.loads((tmp_path / "all/report.json").read_text())["results"]
    assert {one["operator"] for one in results} == VERDICTS.keys()


def test_a_shard_with_no_answer_merges_with_the_others(batch, tmp_path):
    shutil.copytree(batch[0] / "out", tmp_path / "1")
    for index in "12":
        kernelbench(tmp_path, PROBLEM, FILES[0], "--shard", f"{index}/2", "--report", index)
    words = ["merge", "1/report.json", "2/report.json", "--report", "all"]
    assert run_python(tmp_path, "-m", "warpcheck", *words).returncode == 0


def test_an_answer_past_a_limit_is_ended_with_its_children(tmp_path):
    (tmp_path / "slow.py").write_text(
        "import subprocess\nchild = subprocess.Popen(['sleep', '600'])\n"
        "open('pid', 'w').write(str(child.pid))\nchild.wait()"
    )
    (tmp_path / "large.py").write_text("import time\ndata = b'x' * (3 << 30)\ntime.sleep(600)")
    limits = ["--timeout", "12", "--memory", "2", "--jobs", "2", "--report", "out"]
    run = kernelbench(tmp_path, PROBLEM, "slow.py", "large.py", *limits)
    lines = lines_of(run)
    assert run.returncode == 3
    assert "more than 12 s" in lines["slow"]["reason"]
    assert "more than 2 GiB" in lines["large"]["reason"]
    status = Path("/proc", (tmp_path / "pid").read_text(), "status")
    assert not status.exists() or "zombie" in status.read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([PROBLEM], "give a problem and its answers"),
        ([PROBLEM, FILES[0], "--shard", "3/2"], "counts from 1"),
        ([PROBLEM, "absent.py"], "absent.py: No such file"),
        ([FILES[0], PROBLEM], "it defines no Model, get_inputs, get_init_inputs"),
        (["--batch", PROBLEM], "must name the columns problem and answer"),
        ([PROBLEM, FILES[0], "--device", "gpu"], "gpu"),
    ],
)
def test_bad_input_is_named_before_anything_runs(tmp_path, words, message):
    run = kernelbench(tmp_path, *words, "--report", "out")
    assert run.returncode == 2 and message in run.stderr and not (tmp_path / "out").exists()


@pytest.mark.slow
def test_what_only_the_scaling_breaks_is_not_wrong(tmp_path):
    problem = Path(PROBLEM).read_text().replace("batch_size = 4", "batch_size = 4096")
    (tmp_path / "problem.py").write_text(problem)
    (tmp_path / "answer.py").write_text(
        "from subjects.answers import base\n"
        "class ModelNew(base.Base):\n"
        "    def forward(self, x):\n"
        "        return super().forward(x) * (len(x) / 4096)\n"
    )
    line = lines_of(kernelbench(tmp_path, "problem.py", "answer.py", "--report", "out"))["answer"]
    assert line["verdict"] == "wrong_at_other_shapes" and line["sizes"] == line["own_sizes"]
