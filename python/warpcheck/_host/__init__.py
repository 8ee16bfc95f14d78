"""Lets PyTorch and Triton run on the emulator, in a process that has its stand-in for CUDA."""

import importlib
import importlib.abc
import importlib.util
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType


class _AfterImport(importlib.abc.MetaPathFinder):
    def __init__(self, package: str, modules: Sequence[str]) -> None:
        self._package = package
        self._modules = modules

    def install(self) -> None:
        for module in self._modules:
            importlib.import_module(f"warpcheck.{module}").install()

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != self._package:
            return None
        others = (finder for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is None or spec.loader is None:
            return spec
        execute = spec.loader.exec_module

        def execute_and_install(module: ModuleType) -> None:
            execute(module)
            self.install()

        spec.loader.exec_module = execute_and_install  # type: ignore[method-assign]
        return spec


def after_import(package: str, *modules: str) -> None:
    """Calls `install` of each of our modules, once a package has been imported."""
    hook = _AfterImport(package, modules)
    if package in sys.modules:
        hook.install()
    else:
        sys.meta_path.insert(0, hook)


def install() -> None:
    after_import("torch", "_host.aten")
    after_import("triton", "_host.ptx", "_host.autotuning")
