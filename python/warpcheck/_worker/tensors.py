"""A case's memory as PyTorch tensors, in any layout."""

import ctypes
import math
from collections.abc import Sequence

import torch

from warpcheck._host.allocation import Poison
from warpcheck._layouts import Layout
from warpcheck._worker.engine import Answer, Answered, Engine


def tensor_at(address: int, dtype: torch.dtype, shape: Sequence[int]) -> torch.Tensor:
    size = math.prod(shape) * dtype.itemsize
    tensor = torch.empty(0, dtype=dtype, device="cuda")
    if size == 0:
        return tensor.reshape(shape)
    storage = torch._C._construct_storage_from_data_pointer(address, tensor.device, size)
    return tensor.set_(storage).view(tuple(shape))


def host_tensor_at(address: int, dtype: torch.dtype, shape: Sequence[int]) -> torch.Tensor:
    tensor = torch.empty(shape, dtype=dtype)
    ctypes.memmove(tensor.data_ptr(), address, tensor.nbytes)
    return tensor


def bytes_of(tensor: torch.Tensor) -> torch.Tensor:
    """Of its whole storage."""
    return torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(tensor.untyped_storage())


def same_bytes(a: torch.Tensor, b: torch.Tensor) -> bool:
    return torch.equal(bytes_of(a), bytes_of(b))


def poison_on_card(tensor: torch.Tensor) -> None:
    bytes_of(tensor).fill_(Poison.byte)


class Copy:
    """An input in memory of its own, with poison in any gaps."""

    def __init__(
        self, engine: Engine, name: str, original: torch.Tensor, layout: Layout, alignment: int
    ) -> None:
        self._name, self._original, self._layout = name, original, layout
        shape = layout.storage(list(original.shape))
        address = engine.allocate(name, math.prod(shape) * original.itemsize, alignment)
        self.whole = tensor_at(address, original.dtype, shape)
        self.tensor = layout.view(self.whole, original.shape)

    def fill(self) -> None:
        if self._layout.repeats:
            self.whole.copy_(self._original.reshape(-1)[0])
        else:
            self.tensor.copy_(self._original)
        self._before = self.whole.clone()

    def settle(self, is_written: bool, may_change: bool) -> None:
        """After the call."""
        if is_written:
            self._original.copy_(self.tensor)
        if may_change:
            self._layout.view(self._before, self._original.shape).copy_(self.tensor)
        if not same_bytes(self._before, self.whole):
            where = "between the elements of" if may_change else "in or beside"
            role = "" if may_change else ", which is an input"
            raise Answered(Answer.WRONG_MEMORY, f"it wrote {where} '{self._name}'{role}")
