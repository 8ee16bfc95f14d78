"""`load_inline`, in a fraction of the time, and with a cache that goes by content."""

import contextlib
import fcntl
import hashlib
import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import sysconfig
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch.utils import cpp_extension

from warpcheck._kernelbench.splitting import split

_load_inline: Any = cpp_extension.load_inline
_ARCHITECTURES = os.environ.get("TORCH_CUDA_ARCH_LIST", "")
_sources_by_name: dict[str, dict[tuple[str, str], int]] = {}
#: The keywords that a build in parts can follow.
_KNOWN = {"extra_cflags", "extra_cuda_cflags", "extra_ldflags", "functions", "with_cuda"}
#: torch/extension.h without torch::nn, whose templates each compilation would instantiate again.
_HEADER = """#include <cuda_runtime.h>
#include <torch/csrc/Exceptions.h>
#include <torch/csrc/utils/pybind.h>
#include <torch/types.h>
"""
_WHOLE_HEADER = re.compile(r"#\s*include\s*[<\"]torch/extension.h.")


def _listed(value: str | Sequence[str] | None) -> list[str]:
    return [value] if isinstance(value, str) else list(value or [])


@contextlib.contextmanager
def _folder_for(*content: object) -> Iterator[Path]:
    """It is locked, and unlike PyTorch's lock this one ends with a process that is killed."""
    root = os.environ.get("TORCH_EXTENSIONS_DIR") or cpp_extension.get_default_build_root()
    tools = (torch.__version__, torch.__file__, cpp_extension.CUDA_HOME, _compiler())
    digest = hashlib.sha256(repr((tools, content)).encode()).hexdigest()
    folder = Path(root, "warpcheck", digest[:24])
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "building").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield folder


def _compiler() -> str:
    return os.environ.get("CXX", "c++")


def _make(target: Path, *command: object) -> None:
    """A command that is killed leaves no half of a file."""
    partial = target.with_name("partial")
    words = [*map(str, command), "-o", str(partial)]
    subprocess.run(words, cwd=target.parent, check=True, capture_output=True)
    partial.replace(target)


def _host_command() -> list[str]:
    folders = [*cpp_extension.include_paths("cuda"), sysconfig.get_path("include")]
    flags = ["-std=c++20", "-fPIC", "-w", "-DTORCH_API_INCLUDE_EXTENSION_H"]
    return [_compiler(), *flags, *(f"-isystem{folder}" for folder in folders)]


def precompiled_header() -> Path:
    with _folder_for(_HEADER, _host_command()) as folder:
        if not (folder / "torch.h.gch").exists():
            (folder / "torch.h").write_text(_HEADER)
            _make(folder / "torch.h.gch", *_host_command(), "-xc++-header", "torch.h")
        return folder / "torch.h"


def _bindings(functions: Sequence[str]) -> str:
    lines = [f'm.def("{name}", torch::wrap_pybind_function({name}));' for name in functions]
    return f"PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {{ {' '.join(lines)} }}" if lines else ""


def _build_in_parts(library: Path, cpp: str, cuda: str, options: Mapping[str, Any]) -> bool:
    """Whether it could. Any error is left for the whole build to put into words."""
    flags = {key: shlex.split(" ".join(options.get(key) or [])) for key in _KNOWN if "flags" in key}
    parts = split(cuda)
    is_plain = not flags["extra_ldflags"] and all(
        flag.startswith(("-O", "-W")) for flag in flags["extra_cflags"]
    )
    if (
        parts is None
        or not is_plain
        or any(f[:2] in ("-D", "-U") for f in flags["extra_cuda_cflags"])
    ):
        return False
    folder, home = library.parent, Path(cpp_extension.CUDA_HOME or "")
    (folder / "cuda.cu").write_text(parts.device)
    (folder / "main.cpp").write_text(_WHOLE_HEADER.sub("", f"{parts.host}\n{cpp}"))
    nvcc = [home / "bin/nvcc", "-std=c++17", "-Xcompiler=-fPIC", *cpp_extension.COMMON_NVCC_FLAGS]
    architectures = cpp_extension._get_cuda_arch_flags(flags["extra_cuda_cflags"])
    libraries = [f"-L{one}" for one in cpp_extension.library_paths("cuda")]
    libraries += [
        "-lc10",
        "-lc10_cuda",
        "-ltorch_cpu",
        "-ltorch_cuda",
        "-ltorch_python",
        "-lcudart",
    ]
    try:
        device = [*nvcc, *architectures, *flags["extra_cuda_cflags"]]
        _make(folder / "cuda.o", *device, "-c", "cuda.cu")
        host = [*_host_command(), "-include", precompiled_header()]
        name = f"-DTORCH_EXTENSION_NAME={library.stem}"
        _make(library, *host, name, "-shared", "main.cpp", "cuda.o", *libraries)
        _module_at(library)
    except (OSError, ImportError, subprocess.CalledProcessError):
        library.unlink(missing_ok=True)
        return False
    return True


def _module_at(library: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(library.stem, library)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def load_inline(
    name: str,
    cpp_sources: str | Sequence[str],
    cuda_sources: str | Sequence[str] | None = None,
    *more: Any,
    **options: Any,
) -> Any:
    """Findings name lines of `cuda_sources`, as cuda.cu, counted from its first."""
    options = {key: value for key, value in options.items() if value or value is False}
    for unused in ("verbose", "build_directory"):
        options.pop(unused, None)
    options["extra_cuda_cflags"] = [*options.get("extra_cuda_cflags", []), "-lineinfo"]
    cpp, cuda = ("\n".join(_listed(sources)) for sources in (cpp_sources, cuda_sources))
    if _ARCHITECTURES.endswith("+PTX"):  # The emulator needs it, whatever the answer has set.
        os.environ["TORCH_CUDA_ARCH_LIST"] = _ARCHITECTURES
    architectures = os.environ.get("TORCH_CUDA_ARCH_LIST")
    versions = _sources_by_name.setdefault(name, {})
    if version := versions.setdefault((cpp, cuda), len(versions)):
        name += f"_v{version}"  # A process has one module of a name.
    with _folder_for(name, cpp, cuda, more, options, architectures) as folder:
        library = folder / f"{name}.so"
        is_module = options.get("is_python_module", True) and not more
        if is_module and library.exists():
            return _module_at(library)
        if is_module and cuda and options.keys() <= _KNOWN:
            bound = f"{cpp}\n{_bindings(_listed(options.get('functions')))}"
            if _build_in_parts(library, bound, cuda, options):
                return _module_at(library)
        whole = folder / "whole"
        whole.mkdir(exist_ok=True)
        (whole / "lock").unlink(missing_ok=True)
        numbered = cuda and f"#line 1\n{cuda}"
        module = _load_inline(name, cpp, numbered, *more, **options, build_directory=str(whole))
        # Only ninja sees whether headers of the answer's own have changed.
        if is_module and module.__name__ == name and "extra_include_paths" not in options:
            shutil.copy(module.__file__, folder / "partial")
            (folder / "partial").replace(library)
        return module
