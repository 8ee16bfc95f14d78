"""A worker imports modules anew, and so misses what the caller has since set in them."""

import json
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import FunctionType, ModuleType

from warpcheck._environment import PACKAGE

_LONGEST = 60


def _state() -> dict[str, str]:
    """The flags, numbers and functions of the user's own modules, in words."""
    not_own = (sysconfig.get_path("stdlib"), str(PACKAGE))
    state = {}
    for name, module in list(sys.modules.items()):
        file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
        if name == "__main__" or not file or file.startswith(not_own) or "-packages/" in file:
            continue
        for key, value in list(vars(module).items()):
            if isinstance(value, FunctionType):
                state[f"{name}.{key}"] = value.__qualname__
            elif isinstance(value, bool | int | float | str | None) and not key.startswith("__"):
                state[f"{name}.{key}"] = repr(value)[:_LONGEST]
    return state


def save(path: Path) -> None:
    path.write_text(json.dumps(_state()))


def differences(saved: Path) -> Iterator[str]:
    theirs = json.loads(saved.read_text())
    for name, own in _state().items():
        if theirs.get(name, own) != own:
            yield f"{name} = {theirs[name]}: a worker imports its module anew, and has {own}"
