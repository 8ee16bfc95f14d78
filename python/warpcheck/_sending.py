"""Sends a kernel to a worker: lambdas, closures, Triton functions and extensions included."""

import importlib
import importlib.abc
import importlib.util
import io
import linecache
import marshal
import os
import pickle
import sys
from collections.abc import Container, Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import BuiltinFunctionType, CodeType, ModuleType
from typing import Any

import cloudpickle
import torch
from torch._library.custom_ops import CustomOpDef

_JIT_OPTIONS = {
    "do_not_specialize": "do_not_specialize",
    "do_not_specialize_on_alignment": "do_not_specialize_on_alignment",
    "debug": "debug",
    "noinline": "noinline",
    "repr": "_repr",
    "launch_metadata": "launch_metadata",
}


def _member(module: str, name: str) -> Any:
    return getattr(importlib.import_module(module), name)


def _operator(namespace: str, name: str, overload: str | None) -> Any:
    packet = getattr(getattr(torch.ops, namespace), name)
    return packet if overload is None else getattr(packet, overload)


def _construct(kind: type, function: Any, options: dict[str, Any]) -> Any:
    return kind(function, **options)


def _reference_to(value: Any, function: Any) -> Any:
    """By its name, if it is what a decorator made of a function in a module."""
    home, name = function.__module__, function.__name__
    is_there = home != "__main__" and getattr(sys.modules.get(home), name, None) is value
    return (_member, (home, name)) if is_there else None


def _extensions() -> dict[str, str]:
    """The shared libraries of this process. `load_inline` keeps its own out of `sys.modules`."""
    lines = Path("/proc/self/maps").read_text(errors="surrogateescape").splitlines()
    paths = {line.split(maxsplit=5)[-1] for line in lines if line.endswith(".so")}
    return {os.path.basename(path).removesuffix(".so"): path for path in paths}


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, extensions: Container[str]) -> None:
        super().__init__(file)
        self._extensions = extensions

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):  # cloudpickle would drop the name of its file.
            return marshal.loads, (marshal.dumps(value),)
        jit = sys.modules.get("triton.runtime.jit")
        if jit and isinstance(value, jit.JITCallable):
            options = {k: getattr(value, v) for k, v in _JIT_OPTIONS.items() if hasattr(value, v)}
            return _reference_to(value, value.fn) or (_construct, (type(value), value.fn, options))
        if isinstance(value, ModuleType) and str(vars(value).get("__file__")).endswith(".so"):
            return importlib.import_module, (value.__name__,)
        if isinstance(value, BuiltinFunctionType) and value.__module__ in self._extensions:
            return _member, (value.__module__, value.__name__)
        if value is torch.ops:
            return _member, ("torch", "ops")
        if isinstance(value, torch._ops._OpNamespace):
            return getattr, (torch.ops, value.name)
        if isinstance(value, torch._ops.OpOverloadPacket):
            return _operator, (*value._qualified_op_name.split("::"), None)
        if isinstance(value, torch._ops.OpOverload):
            return _operator, (*value._schema.name.split("::"), value._overloadname)
        if isinstance(value, CustomOpDef):
            if reference := _reference_to(value, value._init_fn):
                return reference
            raise TypeError(f"define the custom operator {value._qualname} at the top of a module")
        return super().reducer_override(value)


class _ByFile(importlib.abc.MetaPathFinder):
    """The last resort, for modules that the caller's process has loaded by their paths."""

    def __init__(self, files: dict[str, str | None]) -> None:
        self._files = files

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self._files:
            return None
        if file := self._files[name]:
            return importlib.util.spec_from_file_location(name, file)
        return ModuleSpec(name, None, is_package=True)


def _registering_modules(kernel: Any) -> list[str]:
    """`torch.ops.x.y` names no module, so those beside the kernel are imported for it."""
    if "ops" not in getattr(getattr(kernel, "__code__", None), "co_names", ()):
        if not isinstance(kernel, (torch._ops.OpOverloadPacket, torch._ops.OpOverload)):
            return []
    names = [name for name, module in list(sys.modules.items()) if name.endswith("._C") and module]
    scope = getattr(kernel, "__globals__", {})
    names += [value.__name__ for value in scope.values() if isinstance(value, ModuleType)]
    return [name for name in [*names, scope.get("__name__")] if name and name != "__main__"]


def dump(path: Path, kernel: Any, *more: Any) -> None:
    stream, extensions = io.BytesIO(), _extensions()
    try:
        _Pickler(stream, extensions).dump((kernel, *more))
    except (TypeError, RuntimeError, pickle.PicklingError) as error:
        raise TypeError(
            f"the kernel cannot be sent to a worker process: {error}; "
            "call it from a function at the top of a module, which the worker imports"
        ) from error
    payload = stream.getvalue()
    files: dict[str, str | None] = {
        name: file for name, file in extensions.items() if name.encode() in payload
    }
    for name, module in list(sys.modules.items()):
        if isinstance(module, ModuleType):
            files[name] = vars(module).get("__file__")
    # Triton reads the source, which for a notebook's cells is in memory alone.
    cells = {
        name: entry
        for name, entry in list(linecache.cache.items())
        if len(entry) > 1 and not os.path.exists(name)
    }
    libraries = sorted(torch.ops.loaded_libraries)
    settings = (torch.get_default_dtype(), torch.backends.cuda.matmul.fp32_precision)
    context = (files, cells, libraries, _registering_modules(kernel), settings)
    path.write_bytes(pickle.dumps(context) + payload)


def load(path: Path) -> Any:
    with path.open("rb") as file:
        files, cells, libraries, modules, (dtype, products) = pickle.load(file)
        torch.set_default_dtype(dtype)
        torch.backends.cuda.matmul.fp32_precision = products
        sys.meta_path.append(_ByFile(files))
        linecache.cache.update(cells)
        for module in modules:
            importlib.import_module(module)
        for library in libraries:
            torch.ops.load_library(library)  # type: ignore[no-untyped-call]
        return pickle.load(file)
