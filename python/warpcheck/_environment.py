"""What a process needs in its environment to run PyTorch and Triton on the emulator."""

import os
from pathlib import Path

PACKAGE = Path(__file__).parent
#: Set in the processes of `warpcheck run`.
RUN_VARIABLE = "WARPCHECK_PYTHON_RUN"


def emulator_variables(stand_in: Path) -> dict[str, str]:
    """`stand_in` is the folder with libcuda.so.1."""
    home = Path(os.environ.get("TRITON_HOME", "~")).expanduser()
    cache = Path(os.environ.get("TRITON_CACHE_DIR") or home / ".triton/cache")
    return {
        # Each tensor is then a region of its own, with exact ends.
        "PYTORCH_NO_CUDA_MEMORY_CACHING": "1",
        "TRITON_LIBCUDA_PATH": str(stand_in),
        # Launchers that were linked to the stand-in must not meet a real driver.
        "TRITON_CACHE_DIR": str(cache if cache.name == "emu" else cache / "emu"),
    }
