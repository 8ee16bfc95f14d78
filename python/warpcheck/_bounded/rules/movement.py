"""Views, copies and casts. PyTorch does them itself, on the handles."""

import functools
from typing import Any

import torch

from ..casts import Array, convert, load
from ..integers import Whole
from ..reals import Real
from ..registry import arrays_in, each, handler
from ..state import current

_VIEWS = """
    _reshape_alias _unsafe_view alias as_strided detach diagonal expand lift_fresh permute select
    slice split split_with_sizes squeeze t transpose unbind unfold unsafe_split
    unsafe_split_with_sizes unsqueeze view
""".split()
# They only move elements, and fill with zeros or with a given value.
_COPIES = """
    _unsafe_index alias_copy as_strided_copy as_strided_scatter block_diag cat channel_shuffle clone
    constant_pad_nd diag_embed diagonal_backward diagonal_copy diagonal_scatter embedding
    expand_copy fill flip index index_fill index_select lift_fresh_copy masked_scatter
    masked_scatter_backward masked_select narrow_copy permute_copy pixel_shuffle pixel_unshuffle
    repeat repeat_interleave roll rot90 select_backward select_scatter slice_backward slice_scatter
    split_with_sizes_copy squeeze_copy stack t_copy take transpose_copy tril triu unbind_copy
    unfold_copy unsqueeze_copy view_copy zero
""".split()
RESHAPED_IN_PLACE = frozenset("as_strided_ squeeze_ t_ transpose_ unsqueeze_".split())
# The names of the arguments that hold elements. Any other tensor holds indices or a mask.
_DATA = frozenset("self tensors src source value values weight grad_output".split())


@functools.cache
def _holds_data(operator: Any) -> list[bool]:
    return [x.name in _DATA for x in operator._schema.arguments if not x.kwarg_only]


def _wrapped(results: Any, dtype: torch.dtype) -> Any:
    kind = Real if dtype.is_floating_point else Whole
    if isinstance(results, torch.Tensor):
        return kind(results, dtype)
    return [kind(x, dtype) for x in results]


@handler(*_VIEWS, *RESHAPED_IN_PLACE)
def _view(operator: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    x = args[0]
    return _wrapped(operator(x.handles, *args[1:], **kwargs), x.dtype)


@handler(*_COPIES)
def move(operator: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    holds_data = _holds_data(operator)
    if not any(holds_data):
        return load(operator(*each(args, lambda x: x.decided()), **kwargs))
    data = [x for x, holds in zip(args, holds_data, strict=True) if holds]
    dtype = functools.reduce(torch.promote_types, (x.dtype for x in arrays_in(data[:1])))
    current().work_in(dtype)

    def plain(value: Any, holds: bool) -> Any:
        if not holds:
            return each(value, lambda x: x.decided())
        if isinstance(value, int | float):
            return convert(value, dtype).handles.item()
        return each(value, lambda x: convert(x, dtype).handles)

    return _wrapped(operator(*map(plain, args, holds_data), **kwargs), dtype)


@handler("copy")
def _copy(operator: Any, args: list[Any], kwargs: dict[str, Any]) -> Array:
    target, source = args[:2]
    current().work_in(target.dtype)
    result = convert(source, target.dtype)
    return type(result)(result.handles.expand(target.shape).clone(), target.dtype)


@handler("_to_copy")
def _to_copy(operator: Any, args: list[Any], kwargs: dict[str, Any]) -> Array:
    dtype = kwargs.get("dtype") or args[0].dtype
    current().work_in(dtype)
    result = convert(args[0], dtype)
    layout = kwargs.get("memory_format") or torch.preserve_format
    handles = torch.empty_like(args[0].handles, memory_format=layout).copy_(result.handles)
    return type(result)(handles, dtype)
