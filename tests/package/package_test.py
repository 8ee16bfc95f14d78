"""Uses the CPack archive as a newcomer would. Usage: package_test.py BUILD_DIR CMAKE"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

HERE = Path(__file__).resolve().parent
BUILD, CMAKE = Path(sys.argv[1]).resolve(), Path(sys.argv[2])
CPACK, CTEST = CMAKE.with_name("cpack"), CMAKE.with_name("ctest")
# No GPU is visible, and the caller's settings for its own tests do not apply.
ENVIRONMENT = {name: value for name, value in os.environ.items() if "WARPCHECK_" not in name}
ENVIRONMENT["CUDA_VISIBLE_DEVICES"] = ""


class PackageTest(unittest.TestCase):
    work: Path
    prefix: Path

    @classmethod
    def call(cls, *command: str | Path, status: int = 0, **environment: str) -> str:
        done = subprocess.run(
            command,
            cwd=cls.work,
            env={**ENVIRONMENT, "TMPDIR": str(cls.work), **environment},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        if done.returncode != status:
            raise AssertionError(f"{command} gave {done.returncode}, not {status}:\n{done.stdout}")
        return done.stdout

    @classmethod
    def setUpClass(cls) -> None:
        cls.work = Path(tempfile.mkdtemp(prefix="warpcheck package "))
        cls.addClassCleanup(shutil.rmtree, cls.work)
        cls.call(CPACK, "--config", BUILD / "CPackConfig.cmake", "-B", cls.work / "archive")
        [archive] = (cls.work / "archive").glob("*.tar.gz")
        cls.call(CMAKE, "-E", "tar", "xf", archive)
        cls.prefix = (cls.work / archive.name.removesuffix(".tar.gz")).rename(cls.work / "moved")
        shutil.rmtree(cls.work / "archive")

        shutil.copytree(cls.prefix / "share/warpcheck/examples", cls.work / "examples")
        shutil.copytree(HERE / "consumer", cls.work / "consumer")
        cls.call(CMAKE, "-S", "consumer", "-B", "build", f"-DCMAKE_PREFIX_PATH={cls.prefix}")
        cls.call(CMAKE, "--build", "build")

    def ctest(self, folder: str, *flags: str, status: int, **environment: str) -> dict[str, str]:
        """Each test's status: run, fail or notrun."""
        junit = self.work / "ctest.xml"
        flags = ("--test-dir", folder, "--output-on-failure", "--output-junit", str(junit), *flags)
        self.call(CTEST, *flags, status=status, **environment)
        cases = ElementTree.parse(junit).iter("testcase")
        return {case.attrib["name"]: case.attrib["status"] for case in cases}

    def check_example(self, name: str, caught_by: str) -> None:
        passed = self.ctest(f"build/{name}", "-L", "emu", status=0)
        self.assertEqual(set(passed.values()), {"run"})
        self.assertIn(f"emu.{caught_by}", passed)

        self.call("patch", "-d", f"examples/{name}", "-i", "fault.patch")
        self.call(CMAKE, "--build", "build", "--target", f"{name}_checks")
        op, prop = caught_by.split(".")
        checker = self.work / f"build/{name}/{name}_checks"
        self.call(checker, "check", op, "--property", prop, "--report", name, status=1)
        [result] = json.loads((self.work / name / "report.json").read_bytes())["results"]
        self.assertEqual(result["status"], "fail")
        replayed = self.call(*shlex.split(result["counterexample"]["replay"]), status=1)
        self.assertIn(f"FAIL {op} {prop}", replayed)
        failed = self.ctest(f"build/{name}", "-R", f"emu.{caught_by}", status=8)
        self.assertEqual(failed, {f"emu.{caught_by}": "fail"})

    def test_softmax(self) -> None:
        self.check_example("softmax", caught_by="masked_softmax.reference")

    def test_layer_norm(self) -> None:
        self.check_example("layer_norm", caught_by="layer_norm_bwd.gradient")

    def test_gemm(self) -> None:
        self.check_example("gemm", caught_by="gemm_f16.memory")

    def test_softmax_is_short(self) -> None:
        for name, most in (("softmax_contract.cpp", 40), ("CMakeLists.txt", 10)):
            lines = (self.work / "examples/softmax" / name).read_bytes().splitlines()
            self.assertLessEqual(len(lines), most, name)

    def test_contracts_run_inside_googletest(self) -> None:
        self.assertRegex(self.call("build/consumer_tests"), r"\[  PASSED  \] [1-9]")

    def test_a_project_of_the_first_release_builds_and_passes(self) -> None:
        self.call(CMAKE, "-S", HERE / "released", "-B", "old", f"-DCMAKE_PREFIX_PATH={self.prefix}")
        self.call(CMAKE, "--build", "old")
        self.assertEqual(self.ctest("old", status=0), {"headers": "run", "runner": "run"})

    def test_missing_gpu_is_a_skip_unless_required(self) -> None:
        skipped = self.ctest("build/gemm", "-L", "gpu", status=0)
        self.assertEqual(set(skipped.values()), {"notrun"})
        failed = self.ctest("build/gemm", "-L", "gpu", status=8, WARPCHECK_REQUIRE_GPU="1")
        self.assertEqual(set(failed.values()), {"fail"})

    def test_profile_comes_from_the_environment(self) -> None:
        listing = self.call(
            CTEST, "--test-dir", "build/gemm", "-N", "-V", WARPCHECK_PROFILE="nightly"
        )
        self.assertEqual(set(re.findall(r'"--profile" "(\w+)"', listing)), {"nightly"})

    def test_rules_skips_and_broken_contracts(self) -> None:
        tests = self.ctest("build", "-R", r"^small\.emu", status=8)
        self.assertEqual(tests["small.emu.clear.reference"], "run")
        self.assertEqual(tests["small.emu.clear.stream"], "notrun")
        self.assertEqual(tests["small.emu.clear.source"], "fail")
        broken = self.ctest("build", "-R", r"^small\.", status=8, FORGET_REFERENCE="1")
        self.assertEqual(broken, {"small.small_checks.list": "fail"})

    def test_command_finds_its_files(self) -> None:
        command = self.prefix / "bin/warpcheck"
        self.call(command, "check", "row_sum", "--report", "shipped")
        report = json.loads((self.work / "shipped/report.json").read_bytes())
        self.assertTrue(Path(report["environment"]["library"]).is_relative_to(self.prefix))
        self.assertRegex(self.call(command, "lint"), r"0 findings in [1-9]")
        self.call(command, "check", "row_sum", "--property", "golden")
        for binary in (command, *self.prefix.glob("lib/*.so")):
            self.assertRegex(
                self.call("ldd", binary, LD_LIBRARY_PATH=""), r"libcudart.* => .*/moved/"
            )

    def test_building_the_command_builds_all_that_is_installed(self) -> None:
        script = (BUILD / "cmake_install.cmake").read_text(encoding="utf-8")
        installed = set(re.findall(rf'FILES "{re.escape(str(BUILD))}/([^"]+\.(?:a|so))"', script))
        built = self.call("ninja", "-C", BUILD, "-t", "inputs", "warpcheck").splitlines()
        self.assertIn("lib/libwarpcheck_kernels.so", installed)
        self.assertEqual(installed - set(built), set())

    def test_nothing_points_back(self) -> None:
        for path in self.prefix.rglob("*"):
            self.assertFalse(path.is_symlink(), path)
        for path in self.prefix.rglob("*.cmake"):
            for tree in (BUILD, HERE.parent.parent):
                self.assertNotIn(f"{tree}/", path.read_text(encoding="utf-8"), path)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1], verbosity=2)
