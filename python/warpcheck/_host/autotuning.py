"""Has Triton's autotuner pick a configuration by its number, and time none."""

import copy
from dataclasses import dataclass
from typing import Any


@dataclass
class _Picks:
    number: int = 0
    most: int = 1  #: The configurations of the autotuner that has had the most to pick from.


picks = _Picks()


def install() -> None:
    from triton.compiler.errors import CompileTimeAssertionFailure
    from triton.runtime.autotuner import Autotuner
    from triton.runtime.errors import OutOfResources, PTXASError

    run = Autotuner.run

    def run_picked(tuner: Any, *args: Any, **kwargs: Any) -> Any:
        tuner.nargs = dict(zip(tuner.arg_names, args, strict=False))
        configs = list(tuner.prune_configs(kwargs) if len(tuner.configs) > 1 else tuner.configs)
        tuner.nargs = None
        picks.most = max(picks.most, len(configs))
        single = copy.copy(tuner)
        for turn in range(len(configs)):
            tuner.best_config = configs[(picks.number + turn) % len(configs)]
            single.configs = [tuner.best_config]
            try:
                return run(single, *args, **kwargs)
            except (OutOfResources, CompileTimeAssertionFailure, PTXASError):
                # The real autotuner passes over these too.
                if turn == len(configs) - 1:
                    raise

    Autotuner.run = run_picked
