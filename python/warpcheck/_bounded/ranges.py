"""PyTorch's operators on integers and bools, of which some may be known only by a range."""

import itertools
from typing import Any

import torch

from .integers import Whole
from .state import INT64_MAX, INT64_MIN

# Elementwise, and monotone in each operand while the others stay. Their extremes lie at corners.
_MONOTONE = frozenset(
    "add sub rsub mul neg minimum maximum clamp clamp_min clamp_max lt le gt ge sign relu".split()
)
_LOGICAL = frozenset("logical_and logical_or logical_xor logical_not".split())
# They never fall when an element rises.
_RISING = frozenset("sum cumsum amax amin".split())
# Below it, no product of two ends and no sum of many leaves int64.
_SAFE = 2**31


def _called(operator: Any, args: list[Any], kwargs: dict[str, Any], tensors: Any) -> Any:
    """The operator, with `tensors` in place of the `Whole`s among its arguments."""
    supply = iter(tensors)
    return operator(*(next(supply) if isinstance(x, Whole) else x for x in args), **kwargs)


def _elementwise(operator: Any, args: list[Any], kwargs: dict[str, Any], nominal: Any) -> Whole:
    name = operator.overloadpacket.__name__
    if name in _LOGICAL:
        args = [x.to(torch.bool) if isinstance(x, Whole) else x for x in args]
    wholes = [x for x in args if isinstance(x, Whole)]
    ends = [x.ends() for x in wholes]
    is_open = unbounded = torch.zeros(nominal.shape, dtype=torch.bool)
    for low, _, high in ends:
        is_open = is_open | (low != high)
        unbounded = unbounded | (low < -_SAFE) | (high > _SAFE)
    are_bools = all(x.dtype == torch.bool for x in wholes)
    if are_bools or name in _MONOTONE:
        dtype = torch.bool if are_bools else torch.int64
        corners = itertools.product(*((x.low.to(dtype), x.high.to(dtype)) for x in ends))
        reached = torch.stack([_called(operator, args, kwargs, x).long() for x in corners])
        low, high = reached.amin(0), reached.amax(0)
    elif name in ("eq", "ne"):
        a, b = ends[0], ends[-1]
        lowest, highest = (b.low, b.high) if len(ends) == 2 else (args[1], args[1])
        is_open = is_open & (a.low <= highest) & (a.high >= lowest)
        low = high = nominal.long()
        unbounded = is_open
    else:
        low = high = nominal.long()
        unbounded = is_open
    least, most = (0, 1) if nominal.dtype == torch.bool else (INT64_MIN, INT64_MAX)
    low = torch.where(is_open, low.masked_fill(unbounded, least), nominal.long())
    high = torch.where(is_open, high.masked_fill(unbounded, most), nominal.long())
    return Whole.between(low, nominal, high, nominal.dtype)


def on_integers(operator: Any, args: list[Any], kwargs: dict[str, Any], nominal: Any) -> Any:
    """`nominal` is what the operator gives for the nominal values."""
    lists = [x for arg in args if isinstance(arg, list) for x in arg]
    wholes = [x for x in (*args, *kwargs.values(), *lists) if isinstance(x, Whole)]
    if not all(x.is_exact() for x in wholes):
        name = operator.overloadpacket.__name__
        if torch.Tag.pointwise in operator.tags:
            return _elementwise(operator, args, kwargs, nominal)
        is_logical = name in ("any", "all")
        low, _, high = (args[0].to(torch.bool) if is_logical else wholes[0]).ends()
        if is_logical or (name in _RISING and low.min() >= -_SAFE and high.max() <= _SAFE):
            least, most = (_called(operator, args, kwargs, [end]) for end in (low, high))
            return Whole.between(least, nominal, most, nominal.dtype)
        for whole in wholes:
            whole.decided()
    if isinstance(nominal, torch.Tensor):
        return Whole.of(nominal.clone())
    return tuple(None if x is None else Whole.of(x.clone()) for x in nominal)
