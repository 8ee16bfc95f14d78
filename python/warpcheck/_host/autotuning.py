"""Has Triton's autotuner pick a configuration by its number, and time none."""

import copy
from dataclasses import dataclass
from typing import Any

#: The first, after a trial run such as the real autotuner makes.
TUNING = -1


@dataclass
class _Picks:
    number: int = 0  #: Or else TUNING.
    most: int = 1  #: The configurations of the autotuner that has had the most to pick from.


picks = _Picks()


def install() -> None:
    from triton.compiler.errors import CompileTimeAssertionFailure
    from triton.runtime.autotuner import Autotuner
    from triton.runtime.errors import OutOfResources, PTXASError

    run = Autotuner.run

    def try_out(tuner: Any, args: Any, kwargs: Any) -> None:
        (config,) = tuner.configs
        named = dict(zip(tuner.arg_names, args, strict=False)) | kwargs | config.all_kwargs()
        tuner.pre_hook(named)
        run(tuner, *args, **kwargs)
        tuner.post_hook(named, exception=None)
        tuner.pre_hook(named, reset_only=True)

    def run_picked(tuner: Any, *args: Any, **kwargs: Any) -> Any:
        tuner.nargs = dict(zip(tuner.arg_names, args, strict=False))
        configs = list(tuner.prune_configs(kwargs) if len(tuner.configs) > 1 else tuner.configs)
        tuner.nargs = None
        picks.most = max(picks.most, len(configs))
        single = copy.copy(tuner)
        for turn in range(len(configs)):
            tuner.best_config = configs[(max(picks.number, 0) + turn) % len(configs)]
            single.configs = [tuner.best_config]
            try:
                if picks.number == TUNING and len(tuner.configs) > 1:
                    try_out(single, args, kwargs)
                return run(single, *args, **kwargs)
            except (OutOfResources, CompileTimeAssertionFailure, PTXASError):
                # The real autotuner passes over these too.
                if turn == len(configs) - 1:
                    raise

    Autotuner.run = run_picked
