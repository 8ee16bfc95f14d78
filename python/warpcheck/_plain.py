"""Runs a reference as plain PyTorch on the CPU, for its shapes and its cost."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map

from warpcheck._bounded.evaluation import apart_from_its_module
from warpcheck._signature import Kernel


class OnHost(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        def moved(value: Any) -> Any:
            if isinstance(value, torch.device) or (isinstance(value, str) and value[:4] == "cuda"):
                return "cpu"
            return value.cpu() if isinstance(value, torch.Tensor) else value

        if func is torch.Tensor.cuda:
            return args[0]
        return func(*tree_map(moved, args), **tree_map(moved, kwargs or {}))


def run_plainly(function: Kernel, arguments: Sequence[object]) -> Any:
    """It leaves a module and the random numbers as they were."""
    function = apart_from_its_module(function)
    owner = getattr(function, "__self__", function)
    for module in owner.modules() if isinstance(owner, torch.nn.Module) else ():
        for name, buffer in module._buffers.items():
            module._buffers[name] = None if buffer is None else buffer.detach().to("cpu", copy=True)
    with torch.no_grad(), torch.random.fork_rng(devices=[]), OnHost():
        return function(*arguments)
