"""Under `warpcheck run`, every Python imports this first. It may be one that lacks the package."""

import importlib.machinery
import importlib.util
import os
import sys


def _run(spec: importlib.machinery.ModuleSpec | None) -> None:
    if spec is not None and spec.loader is not None:
        sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


def _start() -> None:
    here = os.path.dirname(__file__)
    sys.path[:] = [folder for folder in sys.path if folder != here]
    _run(importlib.machinery.PathFinder.find_spec("sitecustomize"))  # The one that this hides.
    package = os.environ.get("WARPCHECK_PYTHON_RUN")
    if package and sys.version_info[:2] >= (3, 10):
        _run(importlib.machinery.PathFinder.find_spec("warpcheck", [os.path.dirname(package)]))
        importlib.import_module("warpcheck._host").install()


_start()
