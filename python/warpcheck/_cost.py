"""Estimates what a case costs, as a formula over its sizes, by counting the reference's work."""

import functools
import math
from collections import Counter
from collections.abc import Container, Sequence
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from warpcheck._formula import Formula
from warpcheck._plain import run_plainly
from warpcheck._reference import Reference

ELEMENTS, PRODUCTS = "elements", "products"
#: An intermediate is neither generated nor judged, and a multiplication is cheaper still.
_DIVISORS = {ELEMENTS: 4, PRODUCTS: 16}


class Counting(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.counts: Counter[tuple[str, str]] = Counter()

    def total(self, kind: str) -> int:
        return sum(count for (of, _), count in self.counts.items() if of == kind)

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Importing it takes seconds.

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = op(*args, **(kwargs or {}))
        made = [leaf for leaf in tree_leaves(result) if isinstance(leaf, torch.Tensor)]
        name = op.overloadpacket.__name__
        if op.is_view or not made:
            return result
        self.counts[ELEMENTS, name] += made[0].numel()
        if name in ("mm", "bmm", "mv", "addmm", "baddbmm", "addmv"):
            self.counts[PRODUCTS, name] += made[0].numel() * args[-2].shape[-1]
        elif name == "convolution":
            self.counts[PRODUCTS, name] += made[0].numel() * args[1][0].numel()
        elif "attention" in name:
            weights = math.prod(args[0].shape[:-1]) * args[1].shape[-2]
            self.counts[ELEMENTS, "weights"] += 4 * weights
            self.counts[PRODUCTS, name] += 2 * weights * args[0].shape[-1]
        return result


def _count(reference: Reference, sizes: Sequence[int]) -> Counter[tuple[str, str]]:
    arguments = reference.plain_arguments(sizes)
    with Counting() as counting:
        run_plainly(reference.function, arguments)
    return counting.counts  # type: ignore[no-any-return]


def _fold(symbol: str, terms: Sequence[Formula], start: Formula) -> Formula:
    return functools.reduce(lambda left, right: (symbol, left, right), terms, start)


def cost_of(
    reference: Reference, sizes: Sequence[int], fixed: Container[str]
) -> tuple[Formula, Formula | None]:
    """The cost, and the multiplications if there are matrix products.

    Each operator's count is taken to be a product of powers of the sizes that are not `fixed`.
    """
    signature = reference.signature
    base = _count(reference, sizes)
    factors: dict[tuple[str, str], list[str]] = {key: [] for key, count in base.items() if count}
    for position, name in enumerate(signature.sizes):
        if name in fixed:
            continue
        doubled = [size * 2 if k == position else size for k, size in enumerate(sizes)]
        try:
            counts = _count(reference, doubled)
        except Exception:  # Sizes may constrain each other.
            counts = base + base if name in signature.axes else base
        for key, names in factors.items():
            names += [name] * round(math.log2(max(counts[key] / base[key], 1)))

    named = dict(zip(signature.sizes, sizes, strict=True))
    terms: dict[str, list[Formula]] = {ELEMENTS: [], PRODUCTS: []}
    for key, names in factors.items():
        divisor = max(math.prod(named[name] for name in names), 1)
        common = math.gcd(base[key], divisor)
        terms[key[0]].append(("/", _fold("*", names, base[key] // common), divisor // common))
    totals = {kind: _fold("+", parts, 0) for kind, parts in terms.items()}
    inputs = [
        _fold("*", [axis or 0 for axis in one.shape], 1) for one in signature.tensors.values()
    ]
    shares: list[Formula] = [("/", totals[kind], divisor) for kind, divisor in _DIVISORS.items()]
    return _fold("+", inputs + shares, 1), totals[PRODUCTS] if terms[PRODUCTS] else None
