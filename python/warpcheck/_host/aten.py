"""Runs ATen's operators on the host, in the emulator's memory: their kernels come without PTX."""

import functools
from collections.abc import Callable
from numbers import Number
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map

from warpcheck._host import cuda_only
from warpcheck._host.allocation import on_allocation, override
from warpcheck._host.emulator import Mirror, adopt, refuse

#: These launch nothing.
_NATIVE = {
    *("empty", "empty_strided", "resize_", "set_", "record_stream", "is_set_to", "is_pinned"),
    *("view", "as_strided", "unfold", "_reshape_alias", "view_as_real", "view_as_complex"),
    *("_local_scalar_dense", "_efficientzerotensor", "_nested_view_from_buffer"),
}
#: These have no CUDA kernel of their own, but go straight to one.
_ALSO = ("copy_", "convolution", "convolution_backward")
#: Like pointwise operators, these take no CPU tensor but a scalar.
_ON_ONE_DEVICE = {"mm", "bmm", "addmm", "baddbmm", "mv", "dot", "cat", "convolution", "gather"}
_FILLS = {"copy_", "fill_", "zero_"}


def _is_device_tensor(value: object) -> bool:
    return isinstance(value, torch.Tensor) and value.is_cuda


def _host_generator(generator: torch.Generator | None) -> torch.Generator:
    """Follows a CUDA generator's seed and offset, though not its numbers."""
    generator = generator or torch.cuda.default_generators[0]
    offset = generator.get_offset()
    generator.set_offset(offset + 4)
    return torch.Generator().manual_seed(hash((generator.initial_seed(), offset)) % 2**63)


class _HostCall:
    """One call of an operator. The arguments go by name."""

    def __init__(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._op = op
        parameters = op._schema.arguments
        self._count = len(args)
        self._given = dict(zip((one.name for one in parameters), args, strict=False)) | kwargs
        self._written = [one.name for one in parameters if one.is_write and one.name in self._given]
        self._outs = [one.name for one in parameters if one.is_out]
        self._mirrors = {
            id(leaf): Mirror(leaf) for leaf in tree_leaves(self._given) if _is_device_tensor(leaf)
        }
        name = op.overloadpacket.__name__
        # The 1 of `x & 1` comes as a number, which only another overload takes.
        if any(
            isinstance(one.type, torch.TensorType) and isinstance(self._given.get(one.name), Number)
            for one in parameters
        ):
            self._op = op.overloadpacket
        if torch.Tag.pointwise in op.tags or name in _ON_ONE_DEVICE:
            tensors = [one for one in tree_leaves(self._given) if isinstance(one, torch.Tensor)]
            if any(not one.is_cuda and one.dim() != 0 and one.numel() != 0 for one in tensors):
                raise RuntimeError(
                    f"aten::{name} expects all tensors on one device, and has cuda and cpu"
                )
        is_random = torch.Tag.nondeterministic_seeded in op.tags
        self._unread = self._outs + (
            ["self"] if name in _FILLS or (is_random and name[-1] == "_") else []
        )
        if any(one.name == "generator" for one in parameters):
            self._given["generator"] = _host_generator(self._given.get("generator"))

    def _call(self, values_of: Callable[[torch.Tensor], torch.Tensor]) -> tuple[Any, list[Any]]:
        """The result, and the tensors that were written."""

        def convert(name: str, value: Any) -> Any:
            if isinstance(value, torch.device):
                return "cpu"
            if not isinstance(value, torch.Tensor):
                return value
            if name in self._outs:  # It may be resized.
                return torch.empty(0, dtype=value.dtype, device="cpu")
            return values_of(value)

        given = {
            name: tree_map(functools.partial(convert, name), value)
            for name, value in self._given.items()
        }
        items = list(given.items())
        args, kwargs = [value for _, value in items[: self._count]], dict(items[self._count :])
        result = cuda_only.RULES.get(self._op, self._op)(*args, **kwargs)
        return result, tree_leaves([given[name] for name in self._written])

    def _values(self, tensor: torch.Tensor) -> torch.Tensor:
        return self._mirrors[id(tensor)].values() if tensor.is_cuda else tensor

    def _undefined_results(self, undefined: dict[int, torch.Tensor]) -> list[torch.Tensor | None]:
        """Those that change with what is uninitialised. The written tensors come first."""

        def trial(real: float, integer: int) -> list[Any]:
            def filled(tensor: torch.Tensor) -> torch.Tensor:
                values = self._values(tensor).clone()
                if id(tensor) not in undefined:
                    return values
                filling = torch.tensor(real if values.is_floating_point() else integer)
                return torch.where(undefined[id(tensor)], filling.to(values.dtype), values)

            generator = self._given.get("generator")
            state = generator and generator.get_state()
            with torch.random.fork_rng(devices=[]):
                result, written = self._call(filled)
            if generator:
                generator.set_state(state)
            return written + tree_leaves(result)

        def differences(a: Any, b: Any) -> torch.Tensor | None:
            if not isinstance(a, torch.Tensor) or a.shape != b.shape:
                return None
            return a.ne(b).logical_and(~(a.isnan() & b.isnan()))

        try:
            return list(map(differences, trial(float("nan"), 0), trial(1, 1)))
        except (IndexError, RuntimeError):
            return []  # The operator minds those values, so nothing is known.

    def run(self) -> Any:
        read = [self._given[name] for name in self._given if name not in self._unread]
        sources = [self._mirrors[id(leaf)] for leaf in tree_leaves(read) if _is_device_tensor(leaf)]
        undefined = {
            id(one.tensor): mask for one in sources if (mask := one.undefined()) is not None
        }
        masks = iter(self._undefined_results(undefined) if undefined else ())
        result, written = self._call(self._values)

        def settle(
            tensor: torch.Tensor, values: torch.Tensor | None, mask: torch.Tensor | None
        ) -> None:
            mirror = Mirror(tensor)
            if values is not None:
                mirror.values().copy_(values)
            mirror.set_undefined(mask)
            for source in undefined:
                mirror.derives_from(self._mirrors[source])

        outs = {id(leaf) for name in self._outs for leaf in tree_leaves(self._given[name])}
        originals = tree_leaves([self._given[name] for name in self._written])
        for tensor, values in zip(originals, written, strict=True):
            mask = next(masks, None)
            if _is_device_tensor(tensor) and id(tensor) in outs:
                settle(tensor.resize_(values.shape), values, mask)
            elif _is_device_tensor(tensor):
                settle(tensor, None, mask)
            elif tensor is not None:
                self._reach_host(undefined)
        own = {id(values): tensor for tensor, values in zip(originals, written, strict=True)}

        def to_device(values: Any) -> Any:
            mask = next(masks, None)
            if id(values) in own or not isinstance(values, torch.Tensor):
                return own.get(id(values), values)
            tensor = torch.empty_like(values, device="cuda")
            settle(tensor, values, mask)
            return tensor

        return tree_map(to_device, result)

    def _reach_host(self, undefined: dict[int, torch.Tensor]) -> None:
        for source in undefined:
            self._mirrors[source].show_to_host()
        torch.cuda.current_stream().synchronize()


@functools.cache
def _operator(name: str) -> Any:
    packet, _, overload = name.partition(".")
    return getattr(getattr(torch.ops.aten, packet), overload or "default")


def _run_on_host(name: str, /, *args: Any, **kwargs: Any) -> Any:
    if torch.cuda.is_current_stream_capturing():
        raise refuse(f"emu cannot capture aten::{name} in a graph, since it runs on the host")
    try:
        return _HostCall(_operator(name), args, kwargs).run()
    except NotImplementedError as error:
        raise refuse(
            f"emu cannot run aten::{name}, which PyTorch lacks on the host for these arguments"
        ) from error


def install() -> None:
    registered = torch._C._dispatch_get_registrations_for_dispatch_key("CUDA")
    names = [name.removeprefix("aten::") for name in registered if name.startswith("aten::")]
    for name in {*names, *_ALSO}:
        if name.partition(".")[0] not in _NATIVE:
            override(name, functools.partial(_run_on_host, name))
    on_allocation(adopt)
    # The composites that would pick a library's kernel fall back on plain operators.
    torch.backends.cudnn.enabled = False
    torch.backends.cuda.enable_flash_sdp(False)
    torch.backends.cuda.enable_mem_efficient_sdp(False)
    torch.backends.cuda.enable_cudnn_sdp(False)
