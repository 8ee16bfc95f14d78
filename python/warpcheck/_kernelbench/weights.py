"""Finds which tensors of an answer are the problem's weights, whatever it calls them."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import torch


class Fingerprint(NamedTuple):
    digest: str
    is_uniform: bool  #: Ones or zeros say little about what a tensor is.


def tensors_of(model: torch.nn.Module) -> Iterator[tuple[str, torch.Tensor]]:
    """Its parameters, its buffers, and the tensors that it holds as plain attributes."""
    for path, module in model.named_modules():
        for name, value in (vars(module) | module._parameters | module._buffers).items():
            if isinstance(value, torch.Tensor) and value.is_floating_point():
                yield f"{path}.{name}".lstrip("."), value


def fingerprints(model: torch.nn.Module) -> dict[str, Fingerprint]:
    def of(tensor: torch.Tensor) -> Fingerprint:
        values = tensor.detach().cpu().flatten().contiguous()
        digest = hashlib.sha256(values.view(torch.uint8).numpy().data).hexdigest()
        return Fingerprint(digest, bool((values == values[:1]).all()))

    return {name: of(tensor) for name, tensor in tensors_of(model)}


def counterparts(
    weights: Sequence[str], problem: Mapping[str, Fingerprint], answer: Mapping[str, Fingerprint]
) -> dict[str, list[str]]:
    """For each weight that can be varied, the answer's tensors that start with its values."""
    sources = {name: name for name, one in answer.items() if problem.get(name) == one}
    for name, one in answer.items():
        alike = [other for other in problem if problem[other] == one]
        if one.is_uniform:
            alike = [other for other in alike if other not in sources.values()]
            rivals = [other for other in answer if answer[other] == one and other not in sources]
            alike = alike if rivals == [name] else []
        if name not in sources and len(alike) == 1:
            sources[name] = alike[0]
    found = {one: [name for name in sources if sources[name] == one] for one in weights}
    found = {weight: names for weight, names in found.items() if names}
    constants = [one for name, one in problem.items() if name not in found]
    # Any other tensor may have been computed from the weights, and would not follow them.
    return found if all(name in sources or answer[name] in constants for name in answer) else {}
