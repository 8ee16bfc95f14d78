"""The engine's session for one check, with the workers that it starts."""

import contextlib
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from warpcheck import _engine, _module_state, _sending
from warpcheck._declare import Declaration
from warpcheck._environment import PACKAGE, RUN_VARIABLE, emulator_variables
from warpcheck._errors import CannotCheck
from warpcheck._reference import Pass, Reference
from warpcheck._signature import Kernel, Signature

#: After an operator's name, that of its backward pass.
BACKWARD = ".backward"

_WORKER = """import json, sys
sys.path[:] = json.loads(sys.argv[1])
from warpcheck._worker.serve import serve
serve(*sys.argv[2:])"""


def device_for(wanted: str | torch.device) -> str:
    has_card = not os.environ.get(RUN_VARIABLE) and torch.cuda.is_available()
    device = str(wanted)
    if device == "auto":
        return "cuda" if has_card else "emu"
    if device.startswith("cuda") and not has_card:
        raise CannotCheck('PyTorch finds no CUDA GPU; device="emu" needs none')
    if device.startswith("emu") and not str(torch.version.cuda).startswith("13."):
        raise CannotCheck(f"emu needs a PyTorch for CUDA 13, and this is {torch.__version__}")
    return device


def _variables(device: str, scratch: Path) -> dict[str, str]:
    # Under `warpcheck run` the first is that run's stand-in.
    preloaded = os.environ.get("LD_PRELOAD", "")
    others = preloaded.partition(":")[2] if os.environ.get(RUN_VARIABLE) else preloaded
    variables = {
        "WARPCHECK_OTHER_PRELOAD": others,
        RUN_VARIABLE: "",
    }
    if not device.startswith("emu"):
        return variables
    # The loader's lists cannot hold a path with a space or a colon, which an installation may have.
    for name in ("libcuda.so", "libcuda.so.1"):
        (scratch / name).symlink_to(PACKAGE / "lib/warpcheck/worker/libcuda.so.1")
    if not os.environ.get("TORCH_CUDA_ARCH_LIST"):
        variables["TORCH_CUDA_ARCH_LIST"] = "8.0+PTX"
    preload = f"{scratch / 'libcuda.so.1'}:{others}".rstrip(":")
    return variables | emulator_variables(scratch) | {"LD_PRELOAD": preload}


def passes_of(name: str, signature: Signature) -> dict[str, bool]:
    """The operators of a check, each with whether it is the backward pass."""
    return {name: False} | ({name + BACKWARD: True} if signature.grad else {})


@contextlib.contextmanager
def open_session(
    name: str,
    kernel: Kernel,
    reference: Reference,
    declaration: Declaration,
    options: dict[str, Any],
) -> Iterator[tuple[_engine.Session, Path]]:
    """Also gives the folder that the workers share."""
    passes = passes_of(name, declaration.signature)
    contracts = {op: declaration.data(backward) for op, backward in passes.items()}
    with tempfile.TemporaryDirectory(prefix="warpcheck-") as folder:
        scratch, device = Path(folder), options["device"]
        path = json.dumps([*map(str, sys.path), str(PACKAGE.parent)])
        _sending.dump(scratch / "check", kernel, declaration.signature, json.dumps(contracts))
        _module_state.save(scratch / "state")
        worker = [sys.executable, "-c", _WORKER, path, folder, device]
        environment = [f"{key}={value}" for key, value in _variables(device, scratch).items()]
        session = _engine.Session(
            {op: (json.dumps(contracts[op]), Pass(reference, passes[op])) for op in passes},
            json.dumps(options | {"worker": worker, "environment": environment}),
        )
        try:
            yield session, scratch
        finally:
            session.close()
