"""A problem file, with its integers open to change and its random draws open to replacement."""

import ast
import contextlib
import functools
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy
import torch
from torch.overrides import TorchFunctionMode

from warpcheck._bounded.state import Untraced

Sizes = Mapping[str, int]

#: Below this, a constructor's argument or a number with no name is a setting: a window, a stride,
#: the three colours, or the one column of a vector.
LEAST_SIZE = 16

_SIZES = "__sizes__"
_SEED = 42
_DRAWS = {
    *(torch.randn, torch.rand, torch.randint),
    *(torch.randn_like, torch.rand_like, torch.randint_like),
}


@dataclass(frozen=True)
class Draw:
    """One call of `torch.randn` or its kin in `get_inputs`."""

    function: str
    dtype: torch.dtype
    shape: tuple[int, ...]
    ends: tuple[int, int] | None  #: Of integers. The upper one is not drawn.


@contextlib.contextmanager
def seeded() -> Iterator[None]:
    """As in KernelBench, two models get the same weights by being built under one seed."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(_SEED)
        for generator in torch.cuda.default_generators:
            generator.manual_seed(_SEED)
        random.seed(_SEED)
        numpy.random.seed(_SEED)
        yield


class _Opening(ast.NodeTransformer):
    """Replaces the integers that may be sizes: at the top of the file, and in `get_inputs`."""

    def __init__(self) -> None:
        self.literals: dict[str, int] = {}
        self._name, self._least = "", 1

    def open(self, statement: ast.stmt) -> None:
        self._least = 1
        match statement:
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
                values[:] = map(self._named, targets, values)
            case ast.Assign([target, *_], value) | ast.AnnAssign(target, value=ast.expr() as value):
                statement.value = self._named(target, value)
            case ast.FunctionDef(name="get_inputs"):
                self._name, self._least = "axis", LEAST_SIZE
                self.generic_visit(statement)

    def _named(self, target: ast.expr, value: ast.expr) -> Any:
        is_plain = isinstance(target, ast.Name) and target.id.isascii()
        self._name = ast.unparse(target).strip("_") if is_plain else "axis"
        # A list holds the depths of a network's stages, and the like.
        return value if isinstance(value, ast.List | ast.Dict | ast.Call) else self.visit(value)

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        if type(node.value) is not int or node.value < self._least:
            return node
        names = (f"{self._name}_{k}" if k > 1 else self._name for k in range(1, 1 << 30))
        name = next(name for name in names if name not in self.literals)
        self.literals[name] = node.value
        opened = ast.Subscript(ast.Name(_SIZES, ast.Load()), ast.Constant(name), ast.Load())
        return ast.fix_missing_locations(ast.copy_location(opened, node))


class _Drawing(TorchFunctionMode):
    def __init__(self, supply: Callable[[Draw], torch.Tensor]) -> None:
        super().__init__()
        self._supply = supply

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is torch.Tensor.cuda:  # Each side's draws are where it needs them.
            return args[0]
        if func not in _DRAWS:
            return func(*args, **kwargs)
        with Untraced():
            likes = [
                torch.empty(x.shape, dtype=x.dtype, device="meta") if torch.is_tensor(x) else x
                for x in args
            ]
            drawn = func(*likes, **kwargs | {"device": "meta"})
            dtype, shape = drawn.dtype, tuple(drawn.shape)
        numbers = [x for x in args if isinstance(x, int)]
        ends = [0, *numbers, *(kwargs[end] for end in ("low", "high") if end in kwargs)]
        name = func.__name__.removesuffix("_like")
        span = (ends[-2], ends[-1]) if name == "randint" else None
        return self._supply(Draw(name, dtype, shape, span))


class Problem:
    def __init__(self, tree: ast.Module, file: str) -> None:
        self._source, self.file = ast.unparse(tree), file
        opening = _Opening()
        for statement in tree.body:
            opening.open(statement)
        self.literals = opening.literals
        self._code = compile(tree, file, "exec")
        self._namespace = functools.lru_cache(64)(self._run)

    def __reduce__(self) -> tuple[Any, ...]:
        """An answer's process is sent the inputs, and not the model."""
        tree = ast.parse(self._source)
        tree.body = [one for one in tree.body if getattr(one, "name", "") != "Model"]
        return Problem, (tree, self.file)

    def _run(self, sizes: tuple[tuple[str, int], ...]) -> dict[str, Any]:
        namespace = {"__name__": "problem", _SIZES: self.literals | dict(sizes)}
        with Untraced(), seeded():
            exec(self._code, namespace)
        return namespace

    def member(self, name: str, sizes: Sizes) -> Any:
        return self._namespace(tuple(sizes.items()))[name]

    def init_inputs(self, sizes: Sizes) -> list[Any]:
        with Untraced(), seeded():
            return list(self.member("get_init_inputs", sizes)())

    def inputs(self, sizes: Sizes, supply: Callable[[Draw], torch.Tensor]) -> list[Any]:
        """What `get_inputs` does to its draws still holds: a triangular matrix stays one."""
        get_inputs = self.member("get_inputs", sizes)
        with _Drawing(supply):
            return list(get_inputs())

    def inputs_from(self, sizes: Sizes, drawn: Sequence[torch.Tensor]) -> list[Any]:
        tensors = iter(drawn)

        def supply(draw: Draw) -> torch.Tensor:
            tensor = next(tensors)
            if tuple(tensor.shape) != draw.shape:
                raise ValueError("get_inputs draws other shapes at these sizes")
            return tensor

        return self.inputs(sizes, supply)
