"""Starts the engine's worker in this process."""

import importlib
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from warpcheck import _host
from warpcheck._worker.engine import Engine


def _pause_in(engine: Engine, owner: Any, name: str) -> None:
    setattr(owner, name, engine.paused()(getattr(owner, name)))


def serve(folder: str, device: str) -> None:
    is_emulated = device.startswith("emu")
    # Compilers and other children have no use for the stand-in.
    os.environ["LD_PRELOAD"] = os.environ.pop("WARPCHECK_OTHER_PRELOAD")
    if is_emulated:
        engine = Engine("libcuda.so.1")
        _host.install()
    else:
        importlib.import_module("torch")  # First, so that its own CUDA runtime serves both.
        engine = Engine(str(importlib.import_module("warpcheck._engine").__file__))
        _host.after_import("triton", "_host.autotuning")
    launchers: list[Callable[[bytes], None]] = []

    def load() -> str:
        from warpcheck._worker.launcher import Launcher

        launcher = Launcher(engine, Path(folder), device)
        launchers.append(launcher.call)
        # Compiling is no hang, be it by Triton or by another program.
        for name in ("wait", "communicate"):
            _pause_in(engine, subprocess.Popen, name)
        if "triton" in sys.modules:
            _pause_in(engine, importlib.import_module("triton.compiler"), "compile")
        return launcher.contracts

    engine.serve(load, lambda request: launchers[0](request))
