"""The buffers that a module updates, such as a batch norm's statistics, are results too."""

from collections.abc import Sequence
from typing import Any

import torch

from warpcheck._bounded import evaluate


class WithBuffers(torch.nn.Module):
    """Returns a module's result, and then those buffers as the call has left them."""

    def __init__(self, module: torch.nn.Module, names: Sequence[str]) -> None:
        super().__init__()
        self.module, self.names = module, list(names)

    def forward(self, *arguments: Any) -> Any:
        result = self.module(*arguments)
        return result, [self.module.get_buffer(name).detach().clone() for name in self.names]


class FromTheStart(WithBuffers):
    """Each call finds the buffers as they were at first, as each of the reference does."""

    def __init__(self, module: torch.nn.Module, names: Sequence[str]) -> None:
        super().__init__(module, names)
        self.first = [module.get_buffer(name).detach().cpu().clone() for name in names]

    def forward(self, *arguments: Any) -> Any:
        for name, first in zip(self.names, self.first, strict=True):
            self.module.get_buffer(name).detach().copy_(first)
        return super().forward(*arguments)


def buffers_of(function: object) -> dict[str, torch.Tensor]:
    return dict(function.named_buffers()) if isinstance(function, torch.nn.Module) else {}


def updated_buffers(reference: object, arguments: Sequence[object]) -> list[str]:
    before = buffers_of(reference)
    if not before or not isinstance(reference, torch.nn.Module):
        return []
    after = evaluate(WithBuffers(reference, list(before)), arguments).outputs[-len(before) :]
    return [
        name
        for (name, old), new in zip(before.items(), after, strict=True)
        if old.shape != new.value.shape
        or not old.detach().cpu().double().isclose(new.value, 0, 0, equal_nan=True).all()
    ]
