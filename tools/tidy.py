"""Runs clang-tidy over every C++ and CUDA source that git knows.

Sources of a unity build are checked in their batches, so each header is parsed once a target.
The others (CUDA, examples, fuzzers) get flags of their own.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TIDY = ["clang-tidy-19", "--quiet", f"--config-file={ROOT / '.clang-tidy'}"]
PATTERNS = ["*.cpp", "*.cu"]
INCLUDE_FOLDERS = [ROOT, *ROOT.glob("*/include"), ROOT / "tools/gtest/include"]
# nvcc has these for every type, and clang for none.
CACHE_HINTS = "#pragma clang system_header\n" + "".join(
    f"template <class T> __device__ T __ld{hint}(const T*);\n"
    f"template <class T> __device__ void __st{hint}(T*, T);\n"
    for hint in ("cg", "cs")
)


def cached_path(build: Path, name: str) -> Path:
    match = re.search(rf"^{name}:\w+=(.*)$", (build / "CMakeCache.txt").read_text(), re.MULTILINE)
    if match is None:
        sys.exit(f"tidy: {name} is not in the cache of {build}")
    return Path(match[1])


def members(unit: Path) -> set[Path]:
    if "Unity" not in unit.parts:
        return {unit}
    return {Path(path) for path in re.findall(r'#include "(.*)"', unit.read_text())}


def commands(build: Path, stubs: Path) -> list[list[str]]:
    database = json.loads((build / "compile_commands.json").read_text())
    listed = subprocess.check_output(["git", "ls-files", *PATTERNS], cwd=ROOT, text=True)
    sources = {ROOT / name for name in listed.splitlines()}
    units = {Path(entry["file"]) for entry in database if entry["file"].endswith((".cpp", ".cxx"))}
    units = {unit for unit in units if members(unit) & sources}
    in_batches = [
        [*TIDY, f"-p={build}", "--extra-arg=-Wno-unknown-warning-option", str(unit)]
        for unit in sorted(units)
    ]

    toolkit = cached_path(build, "CUDA_CUDART").parents[1]
    eigen = cached_path(build, "Eigen3_DIR").parents[2] / "include/eigen3"
    flags = [
        "-std=c++20",
        *(f"-I{folder}" for folder in INCLUDE_FOLDERS),
    ]
    torch = ROOT.glob("build/venv/lib/*/site-packages/torch/include")
    libraries = (eigen, toolkit / "include", toolkit / "include/cccl", *torch)
    flags += [f"-isystem{folder}" for folder in libraries]
    # clang's CUDA wrapper includes headers that CUDA 13 or its wheels lack.
    for header in ("texture_fetch_functions.h", "curand_mtgp32_kernel.h"):
        (stubs / header).touch()
    (stubs / "cache_hints.h").write_text(CACHE_HINTS)
    cuda = [
        "-xcuda",
        "--cuda-host-only",
        "-nocudalib",
        f"--cuda-path={toolkit}",
        "-Wno-unknown-cuda-version",
        f"-isystem{stubs}",
        "-includecache_hints.h",
        "-D_CG_CLUSTER_INTRINSICS_AVAILABLE",
    ]
    alone = sources.difference(*map(members, units))
    return in_batches + [
        [*TIDY, str(source), "--", *(cuda if source.suffix == ".cu" else []), *flags]
        for source in sorted(alone)
    ]


def passes(command: list[str]) -> bool:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main(build: Path, only: str = "") -> int:
    with (
        tempfile.TemporaryDirectory() as stubs,
        ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool,
    ):
        chosen = [
            command
            for command in commands(build.resolve(), Path(stubs))
            if re.search(only, " ".join(command[3:6]))
        ]
        results = list(pool.map(passes, chosen))
    print(f"tidy: {results.count(False)} of {len(results)} units have findings")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), *sys.argv[2:]))
