"""An answer's code. All of this runs in processes that hold no verdict."""

import functools
import importlib.machinery
import importlib.util
import os
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from types import BuiltinFunctionType, ModuleType
from typing import Any

import torch

from warpcheck._kernelbench.problem import Problem, Sizes, seeded
from warpcheck._kernelbench.reference import Call
from warpcheck._kernelbench.weights import tensors_of
from warpcheck._worker.engine import Answer, Answered

NO_KERNEL = "it launched no kernel of its own"

#: What a benchmark's reference, its comparison and its clock rest on.
_WATCHED: tuple[Any, ...] = (
    *(torch, torch.Tensor, torch.nn, torch.nn.functional, torch.nn.Module, torch.testing),
    *(torch.cuda, torch.cuda.Event, torch.cuda.Stream, time),
    *(one for one in vars(torch.nn).values() if isinstance(one, type)),
)
#: `torch.compile` and what it imports replace some of those themselves.
_COMPILER = os.path.join(os.path.dirname(torch.__file__), "_")


class Patches:
    """Notices the functions of PyTorch that have been replaced since it was made."""

    def __init__(self) -> None:
        self._before = [(owner, dict(vars(owner))) for owner in _WATCHED]

    def first(self) -> str | None:
        for owner, before in self._before:
            for name, now in list(vars(owner).items()):
                if name in before and now is before[name]:
                    continue
                inherited = [vars(base).get(name) for base in getattr(owner, "__mro__", ())[1:]]
                code = getattr(now, "__code__", None)
                is_compilers = code is not None and code.co_filename.startswith(_COMPILER)
                if any(map(callable, [before.get(name), *inherited])) and not is_compilers:
                    return f"{owner.__name__}.{name}"
        return None


class _Launches:
    """A card does not say whose kernels it runs, so calls into the answer's own code count."""

    def __init__(self) -> None:
        self.has_any = False

    def noted(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            self.has_any = True
            return function(*args, **kwargs)

        return call

    def _built(self, load_inline: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        module = load_inline(*args, **kwargs)
        if "__global__" in repr((args, kwargs)):
            self.has_any |= not isinstance(module, ModuleType)  # Its operators cannot be followed.
            for name, value in list(getattr(module, "__dict__", {}).items()):
                if isinstance(value, BuiltinFunctionType):
                    setattr(module, name, self.noted(value))
        return module

    def watch(self, source: str) -> None:
        # Importing it starts CUDA, after which the command's own process could not fork.
        from torch.utils import cpp_extension

        from warpcheck._kernelbench.extensions import load_inline

        cpp_extension.load_inline = functools.partial(self._built, load_inline)
        cpp_extension.load = self.noted(cpp_extension.load)
        if "triton" in source:
            jit = importlib.import_module("triton.runtime.jit").JITFunction
            jit.run = self.noted(jit.run)
        self.has_any |= any(other in source for other in ("cupy", "numba", "cutlass", "tilelang"))


class Loaded:
    """An answer's file, imported."""

    def __init__(self, file: str, problem: Problem) -> None:
        loader = importlib.machinery.SourceFileLoader("answer", file)
        source = loader.get_source("answer") or ""
        self._problem, self.launches = problem, _Launches()
        self.launches.watch(source)
        # Its TF32 and Winograd convolutions are PyTorch's choice, and not the answer's.
        torch.backends.cudnn.enabled = False
        self.patches = Patches()
        self._module = sys.modules["answer"] = ModuleType("answer")
        self._module.__file__ = file
        exec(compile(source, file, "exec"), vars(self._module))
        if not hasattr(self._module, "ModelNew"):
            raise ImportError("it defines no ModelNew")

    def build(self, sizes: Sizes) -> torch.nn.Module:
        arguments = self._problem.init_inputs(sizes)
        with seeded():
            model: torch.nn.Module = self._module.ModelNew(*arguments)
        return model


class AnswerModel:
    """What `check` takes for the kernel. A worker imports the answer as it receives this."""

    def __init__(self, file: str, call: Call, places: Mapping[str, Sequence[str]], on_card: bool):
        self._state = file, call, places, on_card

    def __reduce__(self) -> tuple[Any, ...]:
        return _Running, self._state

    def __call__(self, *arguments: Any) -> Any:
        raise RuntimeError("an answer runs in a worker alone")


class _Running:
    def __init__(self, file: str, call: Call, places: Mapping[str, Sequence[str]], on_card: bool):
        self._call, self._places, self._on_card = call, places, on_card
        self._loaded = Loaded(file, call.problem)
        # One model meets many inputs, as in the benchmark, so that what it keeps shows.
        self._settings: str | None = None
        self._model = torch.nn.Module()

    def __call__(self, *arguments: Any) -> Any:
        with torch.device("cuda"):
            sizes, inputs, weights = self._call.unpack(arguments)
        if (settings := repr(self._call.problem.init_inputs(sizes))) != self._settings:
            self._model = self._loaded.build(sizes).cuda()
            self._settings = settings
        own = dict(tensors_of(self._model)) if weights else {}
        for name, weight in weights.items():
            for place in self._places[name]:
                own[place].data = weight.view(own[place].shape)
        with torch.no_grad():
            result = self._model(*inputs)
        if patched := self._loaded.patches.first():
            raise Answered(Answer.WRONG_RESULT, f"it replaces {patched}")
        if self._on_card and not self._loaded.launches.has_any:
            raise Answered(Answer.DECLINED, NO_KERNEL)
        return result
