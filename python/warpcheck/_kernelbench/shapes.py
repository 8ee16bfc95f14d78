"""Which integers of a problem are sizes, how its shapes follow from them, and how to cut them."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch

from warpcheck._cost import ELEMENTS, PRODUCTS, Counting
from warpcheck._formula import parse, value_of
from warpcheck._kernelbench.problem import LEAST_SIZE, Draw, Problem, Sizes
from warpcheck._spec import Size
from warpcheck._trees import tensors_in

#: So many multiplications take the time of one element.
_PRODUCTS_PER_ELEMENT = 32
#: Where the weights are most of the cost, cutting would only leave a norm of two values.
_WORTH_A_CUT = 7 / 8
_WARP = 32
_BATCH = 2
#: The steps of cutting: how far, and whether the constructor's sizes too. Those are the ones that
#: an answer is the most likely to have built in.
_FLOORS = (
    *((64, False), (64, True), (32, False), (16, False), (32, True)),
    *((8, False), (16, True), (4, False), (8, True)),
)
_SMALL_SIZES = (1, 2, 3, 4, 5, 6, 8, 12, 16, 24, 32, 48, 64)


@dataclass(frozen=True)
class Shapes:
    draws: list[Draw]
    weights: dict[str, tuple[int, ...]]

    def numbers(self) -> dict[tuple[int | str, int], int]:
        """By tensor and axis. The end of a range of integers counts as axis -1."""
        shapes: dict[int | str, tuple[int, ...]] = {k: x.shape for k, x in enumerate(self.draws)}
        shapes.update(self.weights.items())
        numbers = {(key, k): n for key, shape in shapes.items() for k, n in enumerate(shape)}
        return numbers | {(k, -1): x.ends[1] for k, x in enumerate(self.draws) if x.ends}


def _formula(own: int, doubled: dict[str, int], sizes: Sizes) -> str | None:
    """From a number, and what it becomes as each size doubles: a product, or a * size + b."""
    if not doubled:
        return str(own)
    powers = {name: {2 * own: 1, 4 * own: 2}.get(then, 0) for name, then in doubled.items()}
    if all(powers.values()):
        factors = [name for name, power in powers.items() for _ in range(power)]
        product = math.prod(sizes[name] for name in factors)
        common = math.gcd(own, product)
        text = " * ".join([str(own // common)] * (own != common) + factors)
        return text if product == common else f"{text} // {product // common}"
    (name, then), *others = doubled.items()
    slope, rest = divmod(then - own, sizes[name])
    return None if others or rest else f"{slope} * {name} + {own - slope * sizes[name]}"


def _halved(size: int) -> int:
    """A size stays as far from a multiple of a warp as it was."""
    return size // 2 // _WARP * _WARP + size % _WARP if size >= 2 * _WARP else size // 2


class Family:
    """A problem at all the sizes at which it makes sense. Nothing here computes a value."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._models: dict[str, torch.nn.Module] = {}
        self.shapes = self._shapes({})
        numbers, settings = self.shapes.numbers(), repr(problem.init_inputs({}))
        self.own: dict[str, int] = {}
        self._of_the_model: set[str] = set()
        doubled = {}
        for name, value in problem.literals.items():
            try:
                if repr(problem.init_inputs({name: 2 * value})) != settings:
                    self._of_the_model.add(name)
                    if value < LEAST_SIZE:
                        continue
                then = self._shapes({name: 2 * value}).numbers()
            except Exception:  # The problem's own code refuses that value.
                continue
            changed = [key for key in numbers if then.get(key) != numbers[key]]
            if then.keys() == numbers.keys() and any(axis >= 0 for _, axis in changed):
                self.own[name], doubled[name] = value, then

        def changes(key: tuple[int | str, int]) -> dict[str, int]:
            return {one: doubled[one][key] for one in self.own if doubled[one][key] != numbers[key]}

        for key, number in numbers.items():
            if _formula(number, changes(key), self.own) is None:
                self.own = {one: n for one, n in self.own.items() if one not in changes(key)}
        self.formulas = {k: _formula(n, changes(k), self.own) or "" for k, n in numbers.items()}
        self._cost = functools.cache(self._count)

    def _model(self, sizes: Sizes) -> torch.nn.Module:
        arguments = self.problem.init_inputs(sizes)
        if repr(arguments) not in self._models:
            build = functools.partial(self.problem.member("Model", sizes), *arguments)
            try:
                with torch.device("meta"):
                    model = build()
            except (RuntimeError, NotImplementedError):  # It may read a value as it is built.
                model = build()
            self._models[repr(arguments)] = model.to("meta")
        return self._models[repr(arguments)]

    def _inputs(self, sizes: Sizes) -> tuple[list[Draw], list[object]]:
        draws = []

        def supply(draw: Draw) -> torch.Tensor:
            draws.append(draw)
            return torch.empty(draw.shape, dtype=draw.dtype, device="meta")

        with torch.device("meta"):
            return draws, self.problem.inputs(sizes, supply)

    def _shapes(self, sizes: Sizes) -> Shapes:
        weights = {name: tuple(one.shape) for name, one in self._model(sizes).named_parameters()}
        return Shapes(self._inputs(sizes)[0], weights)

    def _count(self, values: Sequence[int]) -> int:
        sizes = dict(zip(self.own, values, strict=True))
        shapes = self._shapes(sizes)
        expected = {key: value_of(parse(text), sizes) for key, text in self.formulas.items()}
        if shapes.numbers() != expected:
            raise ValueError("its shapes are not those of the formulas")
        inputs = self._inputs(sizes)[1]
        with torch.no_grad(), torch.device("meta"), Counting() as counting:
            results = tensors_in(self._model(sizes)(*inputs))
        if not all(one.numel() for one in results):
            raise ValueError("a result is empty")
        given = [*(one.shape for one in shapes.draws), *shapes.weights.values()]
        elements: int = sum(map(math.prod, given)) + counting.total(ELEMENTS)
        products: int = counting.total(PRODUCTS)
        return elements + products // _PRODUCTS_PER_ELEMENT

    def cost(self, sizes: Sizes) -> int:
        """About the elements that a case has to compute. It raises where the problem does."""
        return self._cost(tuple(sizes[name] for name in self.own))

    def _allows(self, sizes: Sizes) -> bool:
        try:
            return self.cost(sizes) > 0
        except Exception:
            return False

    def _steps(self) -> Iterator[tuple[int, list[str]]]:
        yield _BATCH, [name for name in self.own if "batch" in name.lower()]
        for floor, also_the_models in _FLOORS:
            yield floor, [n for n in self.own if also_the_models or n not in self._of_the_model]

    def scaled(self, budget: int) -> dict[str, int]:
        """The problem's own sizes, halved until they cost no more, or can be cut no further."""
        sizes = dict(self.own)
        for floor, names in self._steps():
            while names and self.cost(sizes) > budget:
                name = max(names, key=sizes.__getitem__)
                half = _halved(sizes[name])
                # The problem may need two sizes to be equal, and not say so.
                equals = [other for other in names if sizes[other] == sizes[name]]
                cuts = [
                    sizes | dict.fromkeys(cut, half) for cut in ([name], equals) if half >= floor
                ]
                smaller = next(filter(self._allows, cuts), sizes)
                if self.cost(smaller) <= _WORTH_A_CUT * self.cost(sizes):
                    sizes = smaller
                else:
                    names.remove(name)
        return sizes

    def ranges(self, near: Sizes) -> dict[str, Size]:
        """How far each size can go while the others stay."""
        ranges = {}
        for name, size in near.items():
            steps = [step for step in range(1, size + 1) if size % step == 0]
            step = next((n for n in steps if self._allows({**near, name: size + n})), size)
            small = [n * step for n in _SMALL_SIZES if n * step < size]
            least = next((n for n in small if self._allows({**near, name: n})), size)
            most = max(2 * self.own[name], 2 * _WARP)
            ranges[name] = Size(at_least=least, at_most=most, multiple_of=step)
        return ranges
