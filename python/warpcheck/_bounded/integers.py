"""Tensors of integers and bools, of which a near tie leaves only a range known."""

from __future__ import annotations

from typing import NamedTuple

import torch

from warpcheck._numbers import RANGE

from .state import INT64_MAX, INT64_MIN, current

ANY_INTEGER = RANGE
_LIKELY_FALSE = RANGE + 1


def broadcast(*tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
    return tuple(torch.broadcast_tensors(*tensors))  # type: ignore[no-untyped-call]


class Ends(NamedTuple):
    low: torch.Tensor
    nominal: torch.Tensor
    high: torch.Tensor


class Whole:
    """`handles` holds each value as an int64, or else `RANGE` plus a row of the table of ranges."""

    __slots__ = ("dtype", "handles")

    def __init__(self, handles: torch.Tensor, dtype: torch.dtype) -> None:
        self.handles = handles
        self.dtype = dtype

    @staticmethod
    def of(values: torch.Tensor) -> Whole:
        return Whole(values.to(torch.int64), values.dtype)

    @staticmethod
    def between(
        low: torch.Tensor, nominal: torch.Tensor, high: torch.Tensor, dtype: torch.dtype
    ) -> Whole:
        """A range that passes the ends of `dtype` may wrap, and so becomes anything."""
        low, nominal, high = (x.long() for x in broadcast(low, nominal, high))
        is_range = low != high
        if not is_range.any():
            return Whole.of(low.to(dtype).contiguous())
        state = current()
        state.has_ranges = True
        if dtype == torch.bool:
            return Whole(torch.where(is_range, _LIKELY_FALSE + nominal, low), dtype)
        rows = torch.stack([low[is_range], nominal[is_range], high[is_range]], 1)
        wraps = (rows[:, 0] < torch.iinfo(dtype).min) | (
            rows[:, 2] > min(torch.iinfo(dtype).max, INT64_MAX)
        )
        rows[wraps, 0], rows[wraps, 2] = INT64_MIN, INT64_MAX
        handles = low.to(dtype).long().clone(memory_format=torch.contiguous_format)
        handles[is_range] = RANGE + len(state.ranges) + torch.arange(len(rows))
        state.ranges = torch.cat([state.ranges, rows])
        return Whole(handles, dtype)

    @property
    def shape(self) -> torch.Size:
        return self.handles.shape

    def _is_range(self) -> torch.Tensor:
        return (self.handles >= RANGE) & (self.handles < RANGE + len(current().ranges))

    def is_exact(self) -> bool:
        return not current().has_ranges or not self._is_range().any()

    def ends(self) -> Ends:
        if self.is_exact():
            return Ends(self.handles, self.handles, self.handles)
        is_range = self._is_range()
        rows = current().ranges[torch.where(is_range, self.handles - RANGE, 0)]
        low, nominal, high = (torch.where(is_range, end, self.handles) for end in rows.unbind(-1))
        if self.dtype == torch.bool:
            low, high = low.clamp(0, 1), high.clamp(0, 1)
        return Ends(low, nominal, high)

    def nominal(self) -> torch.Tensor:
        """The values in exact arithmetic, in their own type."""
        return self.ends().nominal.to(self.dtype)

    def decided(self) -> torch.Tensor:
        """The same, to branch or index on. After a near tie the evaluation decides nothing."""
        if not self.is_exact():
            current().decidable = False
        return self.nominal()

    def to(self, dtype: torch.dtype) -> Whole:
        if dtype == self.dtype:
            return self
        if self.is_exact():
            return Whole.of(self.handles.to(dtype))
        low, nominal, high = self.ends()
        if dtype == torch.bool:
            return Whole.between((low > 0) | (high < 0), nominal != 0, (low | high) != 0, dtype)
        return Whole.between(low, nominal, high, dtype)

    def __invert__(self) -> Whole:
        low, nominal, high = self.ends()
        return Whole.between(1 - high, 1 - nominal, 1 - low, torch.bool)

    def __and__(self, other: Whole) -> Whole:
        low, nominal, high = (a & b for a, b in zip(self.ends(), other.ends(), strict=True))
        return Whole.between(low, nominal, high, torch.bool)

    def __or__(self, other: Whole) -> Whole:
        low, nominal, high = (a | b for a, b in zip(self.ends(), other.ends(), strict=True))
        return Whole.between(low, nominal, high, torch.bool)
