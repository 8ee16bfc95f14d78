"""Writes a contract as the data that python/native/engine/declaration.cpp reads."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, get_args

from warpcheck._formula import Formula, names_in, parse
from warpcheck._layouts import LAYOUTS, code_of
from warpcheck._numbers import PRECISIONS
from warpcheck._signature import DTYPES, HIDDEN_SCALARS, Choice, Signature, TensorArgument
from warpcheck._spec import Output, Rounding, Scalar, Size

Data = dict[str, Any]
SizeSpec = int | range | Sequence[int] | Size

#: Unless `sizes` says more. A kernel that holds a whole row may take minutes to compile beyond it.
LONGEST_ROW = 8192

_INPUT, _INOUT, _OUTPUT = range(3)
_FRESH_ALIGNMENT = 256
_MOST_LISTED = 1 << 16
_DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}


def precisions_of(precision: str | Sequence[str]) -> list[str]:
    """A product's type may stand alone, as "tf32"."""
    names = []
    for word in [precision] if isinstance(precision, str) else precision:
        names.append(word if word in PRECISIONS else f"{word}_products")
        if names[-1] not in PRECISIONS:
            raise ValueError(f"the precision {word!r} is none of {', '.join(PRECISIONS)}")
    return names


def _constraints(spec: SizeSpec) -> Data:
    if isinstance(spec, Size):
        limits = {key: getattr(spec, key) for key in ("at_least", "at_most", "multiple_of", "tile")}
        return {key: parse(limit) for key, limit in limits.items() if limit is not None}
    values = [spec] if isinstance(spec, int) else spec
    if isinstance(values, range) and values and values.step > 0 and values[0] % values.step == 0:
        return {"at_least": values[0], "at_most": values[-1], "multiple_of": values.step}
    if not isinstance(values, (range, list, tuple)) or not 0 < len(values) <= _MOST_LISTED:
        raise ValueError(f"give an integer, a warpcheck.Size, or 1 to {_MOST_LISTED} integers")
    if not all(isinstance(value, int) for value in values):
        raise ValueError("its values must be integers")
    return {"one_of": list(values)}


def sizes_data(
    signature: Signature, sizes: Mapping[str, SizeSpec], caps: Mapping[str, int]
) -> list[Data]:
    """`caps` are for the sizes that have no limit of their own."""

    def insist_on(name: str) -> None:
        if name not in signature.sizes:
            raise ValueError(f"no input has the size {name!r}; they have {signature.sizes}")

    declared = {
        name: {"name": name, "is_parameter": name not in signature.axes} for name in signature.sizes
    }
    for name, argument in signature.inputs.items():
        if isinstance(argument, Choice):
            declared[name]["one_of"] = list(argument.numbers)
    for name, spec in sizes.items():
        try:
            insist_on(name)
            constraints = _constraints(spec)
            for limit in constraints.values() if isinstance(spec, Size) else ():
                for other in names_in(limit):
                    insist_on(other)
        except ValueError as error:
            raise ValueError(f"sizes[{name!r}]: {error}") from None
        declared[name] |= constraints
    for name, most in caps.items():
        least = declared[name].get("at_least", 0)
        is_open = not {"at_most", "one_of"} & declared[name].keys()
        if is_open and (not isinstance(least, int) or least < most // 2):
            declared[name] |= {"at_most": most, "is_capped": True}
    return list(declared.values())


def _reals(values: Sequence[float]) -> list[str]:
    return [repr(float(value)) for value in values]


def _input_data(argument: TensorArgument) -> Data:
    data: Data = {}
    for key, value in dataclasses.asdict(argument.spec).items():
        if value is None or value is False:
            continue
        if key in ("values", "magnitudes", "within", "favour"):
            value = _reals(value)
        elif key in ("fan_in", "indexes", "lengths", "offsets", "parts_of"):
            value = parse(value)
        data[key] = value
    return {"aligned": _FRESH_ALIGNMENT} | data if argument.spec.contiguous else data


def _output_data(output: Output, argument: TensorArgument) -> Data:
    if output.rounding not in get_args(Rounding):
        raise ValueError(f"the rounding {output.rounding!r} is none of {get_args(Rounding)}")
    data: Data = {"nondeterministic": not output.deterministic}
    if not argument.dtype.is_floating_point:
        return data
    if allowed := output.tolerance:
        data["tolerance"] = [allowed.relative, allowed.absolute, allowed.reason]
    rounding = get_args(Rounding).index(output.rounding)
    return data | {"rounding": rounding, "saturates": output.saturates}


@dataclass
class Declaration:
    signature: Signature
    sizes: list[Data]
    precisions: Sequence[str]
    outputs: Output | Mapping[str, Output]
    deterministic: bool
    shapes: Sequence[Mapping[str, int]]
    requires: bool
    cost: Formula = 1
    work: Formula | None = None

    def data(self, backward: bool) -> Data:
        signature = self.signature
        scalars = [
            {"name": name, "values": _reals([one.low, one.high]), "favour": _reals(one.favour)}
            for name, one in signature.inputs.items()
            if isinstance(one, Scalar)
        ]
        data = {
            "is_backward": backward,
            "sizes": self.sizes,
            "scalars": scalars + [{"name": name, "favour": ["0"]} for name in HIDDEN_SCALARS],
            "tensors": list(self._tensors(backward)),
            "precisions": [PRECISIONS[name] for name in self.precisions],
            "shapes": [self._shape(shape) for shape in self.shapes],
            "layouts": list(self._layouts(backward)),
            "requires": self.requires,
            "cost": self.cost,
        }
        return data if self.work is None else data | {"work": self.work}

    def _shape(self, shape: Mapping[str, int]) -> list[int]:
        if set(shape) != set(self.signature.sizes):
            raise ValueError(f"each of shapes must give just the sizes {self.signature.sizes}")
        return [shape[name] for name in self.signature.sizes]

    def output(self, name: str) -> Output:
        outputs = self.outputs
        return outputs if isinstance(outputs, Output) else outputs.get(name, Output())

    def _written(self, name: str, argument: TensorArgument) -> Data:
        output = self.output(name)
        if not self.deterministic:
            output = dataclasses.replace(output, deterministic=False)
        return _output_data(output, argument)

    def _tensors(self, backward: bool) -> Iterator[Data]:
        def common(name: str, argument: TensorArgument, role: int) -> Data:
            if argument.dtype not in _DTYPE_NAMES:
                raise ValueError(f"the reference gives {argument.dtype}, which cannot be judged")
            dtype = _DTYPE_NAMES[argument.dtype]
            return {"name": name, "dtype": dtype, "shape": argument.shape, "role": role}

        for name, argument in self.signature.given(backward).items():
            data = common(name, argument, _INPUT) | _input_data(argument)
            if name in self.signature.changed and not backward:
                data |= {"role": _INOUT} | self._written(name, argument)
            yield data
        for name, argument in self.signature.results(backward).items():
            yield common(name, argument, _OUTPUT) | self._written(name, argument)

    def _layouts(self, backward: bool) -> Iterator[Data]:
        for position, (name, argument) in enumerate(self.signature.given(backward).items()):
            if argument.spec.contiguous or argument.spec.on_host:
                continue
            may_repeat = name not in self.signature.inputs and not argument.spec.overwritten
            for layout in LAYOUTS[1:]:
                if len(argument.shape) >= layout.least_rank and (may_repeat or not layout.repeats):
                    yield {
                        "title": layout.words.format(name),
                        "code": code_of(position, layout),
                        "constant": name if layout.repeats else "",
                    }
