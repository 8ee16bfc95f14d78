"""The emulator's memory, as tensors on the host. interposer/preload/host_access.cpp serves this."""

import ctypes
from ctypes import c_bool, c_char_p, c_int, c_int64, c_size_t, c_uint64, c_void_p

import torch

from warpcheck._host.allocation import Poison, callers_line

_library = ctypes.CDLL("libcuda.so.1")
_library.warpcheck_storage_at.argtypes = [c_uint64, c_void_p]
_library.warpcheck_storage_at.restype = c_size_t
_library.warpcheck_is_defined.argtypes = [c_void_p, c_size_t]
_library.warpcheck_is_defined.restype = c_bool
_library.warpcheck_describe.argtypes = [c_uint64, c_char_p, c_size_t, c_size_t, c_void_p]
_library.warpcheck_pass_on_spoiled.argtypes = [c_uint64, c_uint64]
_library.warpcheck_refuse.argtypes = [c_char_p]
_library.cudaMemcpyAsync.argtypes = [c_void_p, c_void_p, c_size_t, c_int, c_void_p]

_CPU = torch.device("cpu")
_WORDS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64, 16: torch.complex128}
_DEVICE_TO_HOST = 2


class Mirror:
    """A CUDA tensor's own bytes, where the host can reach them."""

    def __init__(self, tensor: torch.Tensor) -> None:
        self.tensor = tensor
        storage = tensor.untyped_storage()
        self._address, self._bytes = storage.data_ptr(), storage.nbytes()
        pointers = (c_void_p * 2)()
        if self._bytes and _library.warpcheck_storage_at(self._address, pointers) < self._bytes:
            raise RuntimeError("a CUDA tensor reaches outside the memory that was allocated")
        self._data, self._defined = pointers[0] or 0, pointers[1] or 0

    def _view(self, start: int, dtype: torch.dtype) -> torch.Tensor:
        tensor = self.tensor
        if tensor.numel() == 0:
            return torch.empty(tensor.shape, dtype=dtype, device=_CPU)
        storage = torch._C._construct_storage_from_data_pointer(start, _CPU, self._bytes)
        view = torch.empty(0, dtype=dtype, device=_CPU)
        return view.set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())

    def values(self) -> torch.Tensor:
        values = self._view(self._data, self.tensor.dtype)
        values = values.conj() if self.tensor.is_conj() else values
        return torch._neg_view(values) if self.tensor.is_neg() else values

    def _shadow(self) -> torch.Tensor:
        """All ones for an element that has been initialised; an axis for its words comes last."""
        words = self._view(self._defined, _WORDS[self.tensor.element_size()])
        return (
            torch.view_as_real(words).view(torch.int64) if words.is_complex() else words[..., None]
        )

    def undefined(self) -> torch.Tensor | None:
        """Which elements are uninitialised, if any is."""
        if _library.warpcheck_is_defined(self._defined, self._bytes):
            return None
        mask = (self._shadow() != -1).any(-1)
        return mask if mask.any() else None

    def set_undefined(self, mask: torch.Tensor | None) -> None:
        shadow = self._shadow().fill_(-1)
        if mask is not None:
            shadow.masked_fill_(mask[..., None], 0)

    def poison(self) -> None:
        """Fills the whole storage, which then counts as uninitialised."""
        ctypes.memset(self._data, Poison.byte, self._bytes)
        ctypes.memset(self._defined, 0, self._bytes)

    def describe(self, name: str) -> None:
        """Names it in findings, by its own indices if it is dense."""
        tensor = self.tensor
        shape = tensor.shape if tensor.is_contiguous() else ()
        _library.warpcheck_describe(
            self._address,
            name.encode(errors="replace"),
            tensor.element_size(),
            len(shape),
            (c_int64 * len(shape))(*shape),
        )

    def derives_from(self, source: "Mirror") -> None:
        _library.warpcheck_pass_on_spoiled(self._address, source._address)

    def show_to_host(self) -> None:
        """A real copy, which finds what a kernel has computed from uninitialised memory."""
        dense = self.tensor.contiguous()
        scratch = ctypes.create_string_buffer(dense.nbytes)
        stream = torch.cuda.current_stream().cuda_stream
        _library.cudaMemcpyAsync(scratch, dense.data_ptr(), dense.nbytes, _DEVICE_TO_HOST, stream)


def adopt(tensor: torch.Tensor) -> None:
    """For a tensor that has just been allocated."""
    mirror = Mirror(tensor)
    mirror.poison()
    mirror.describe(f"(the tensor made at {callers_line()})")


def refuse(reason: str) -> RuntimeError:
    """The run then has no verdict, whatever the program does with the error."""
    _library.warpcheck_refuse(reason.encode(errors="replace"))
    return RuntimeError(reason)
