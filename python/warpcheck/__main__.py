"""The `warpcheck` command, which the wheel carries."""

import os
import signal
import sys

from warpcheck._environment import PACKAGE, RUN_VARIABLE, emulator_variables


def main() -> None:
    if sys.argv[1:2] == ["kernelbench"]:
        from warpcheck._kernelbench.command import run

        sys.exit(run(sys.argv[2:]))
    environment = dict(os.environ)
    if sys.argv[1:2] == ["run"]:
        paths = [str(PACKAGE / "_host/site"), environment.get("PYTHONPATH")]
        environment |= emulator_variables(PACKAGE / "lib/warpcheck/emu")
        environment |= {
            RUN_VARIABLE: str(PACKAGE),
            "PYTHONPATH": os.pathsep.join(filter(None, paths)),
        }
        # With no card to ask, an extension would be built for none.
        environment.setdefault("TORCH_CUDA_ARCH_LIST", "8.0+PTX")
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execve(PACKAGE / "bin/warpcheck", ["warpcheck", *sys.argv[1:]], environment)


if __name__ == "__main__":
    main()
