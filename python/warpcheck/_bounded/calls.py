"""Sees each call that a reference makes, before PyTorch takes it apart."""

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from warpcheck._errors import CannotCheck

from .composites import COMPOSITES
from .state import Untraced
from .tensor import Traced, traced

_ASSIGNS_DATA = vars(torch._C.TensorBase)["data"].__set__
_READS_INDICES = {torch.tensor_split, torch.Tensor.tensor_split}
_NEEDS_MEMORY = {torch.Tensor.numpy, torch.Tensor.__array__, torch.Tensor.data_ptr}


def _reads_memory(function: Callable[..., Any]) -> CannotCheck:
    return CannotCheck(
        f"the reference calls {function.__name__}() on a tensor, which reads its memory; only "
        "PyTorch's operators have bounds"
    )


def _on_the_cpu(function: Callable[..., Any], args: list[Any], kwargs: dict[str, Any]) -> None:
    """Every traced tensor lies on the CPU, so that a reference needs no GPU."""
    if kwargs.get("device") is not None:
        kwargs["device"] = "cpu"
    if kwargs.get("pin_memory"):
        kwargs["pin_memory"] = False
    if function is torch.Tensor.to and len(args) > 1 and type(args[1]) in (str, int, torch.device):
        args[1] = "cpu"


class Calls(TorchFunctionMode):
    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if torch._C._are_functorch_transforms_active():
            raise CannotCheck("the reference uses torch.vmap or torch.func, which have no rules")
        args = [traced(value) for value in args]
        kwargs = {name: traced(value) for name, value in kwargs.items()} if kwargs else {}
        _on_the_cpu(func, args, kwargs)
        if func in COMPOSITES:
            return COMPOSITES[func](func, *args, **kwargs)
        if func is torch.Tensor.cuda:
            return args[0]
        if func is torch.Tensor.__deepcopy__:
            return args[0].detach().clone()
        if func is torch.Tensor.tolist:
            with Untraced():
                return args[0].array().decided().tolist()
        if func in _READS_INDICES and len(args) > 1 and isinstance(args[1], Traced):
            with Untraced():
                args[1] = args[1].array().decided().tolist()
        if func == _ASSIGNS_DATA:
            raise CannotCheck("the reference assigns to Tensor.data; use copy_")
        if func in _NEEDS_MEMORY:
            raise _reads_memory(func)
        if func is torch.tensor and kwargs.get("dtype") in (torch.float16, torch.bfloat16):
            # A kernel need not round its constants to 16 bits.
            return func(*args, **{**kwargs, "dtype": torch.float64}).to(kwargs["dtype"])
        try:
            return func(*args, **kwargs)
        except RuntimeError as error:
            # Some of PyTorch's functions read a tensor's memory without asking an operator.
            if "its data is not allocated" not in str(error):
                raise
            raise _reads_memory(func) from None
