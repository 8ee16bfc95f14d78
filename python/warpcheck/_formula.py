"""Formulas over sizes, such as "heads * dim + 2"."""

import ast
import operator
from collections.abc import Callable, Mapping

#: A number, the name of a size, or (operator, left, right).
Formula = int | str | tuple[str, "Formula", "Formula"]

_SYMBOLS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.FloorDiv: "/"}
_OPERATIONS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda a, b: int(a / b) if b else 0,  # As the engine divides.
}


def parse(text: int | str) -> Formula:
    axes = parse_shape(str(text))
    if len(axes) != 1:
        raise ValueError(f"{text!r} must be one formula")
    return axes[0]


def parse_shape(text: str) -> list[Formula]:
    """Of formulas with commas between them."""

    def convert(node: ast.expr) -> Formula:
        match node:
            case ast.Name(name):
                return name
            case ast.Constant(int(number)):
                return number
            case ast.UnaryOp(ast.USub(), operand):
                return ("-", 0, convert(operand))
            case ast.BinOp(left, op, right) if type(op) in _SYMBOLS:
                return (_SYMBOLS[type(op)], convert(left), convert(right))
        raise SyntaxError

    try:
        match ast.parse(f"[{text}]", mode="eval").body:
            case ast.List(axes):
                return [convert(axis) for axis in axes]
        raise SyntaxError
    except SyntaxError:
        raise ValueError(f"{text!r} may hold only names, integers, +, -, * and //") from None


def names_in(formula: Formula) -> list[str]:
    if isinstance(formula, tuple):
        return names_in(formula[1]) + names_in(formula[2])
    return [formula] if isinstance(formula, str) else []


def value_of(formula: Formula, sizes: Mapping[str, int]) -> int:
    if isinstance(formula, tuple):
        symbol, left, right = formula
        return _OPERATIONS[symbol](value_of(left, sizes), value_of(right, sizes))
    return sizes[formula] if isinstance(formula, str) else formula
