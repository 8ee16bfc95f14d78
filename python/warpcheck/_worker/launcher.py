"""Calls the kernel on the tensors of a case, and puts its results where the judge reads them."""

import contextlib
import json
import os
import re
import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch

from warpcheck import _module_state, _sending
from warpcheck._environment import PACKAGE
from warpcheck._errors import summary_of
from warpcheck._host.allocation import Poison, on_allocation
from warpcheck._host.autotuning import picks
from warpcheck._layouts import LAYOUTS, layout_of
from warpcheck._signature import Signature, TensorArgument
from warpcheck._trees import tensors_in, with_numbers_as_tensors
from warpcheck._worker.engine import Answer, Answered, Engine
from warpcheck._worker.leftovers import EarlierResults, SlowedStreams
from warpcheck._worker.tensors import Copy, host_tensor_at, poison_on_card, same_bytes, tensor_at

Tensors = dict[str, torch.Tensor | None]

_LIBRARY = re.compile(
    rf"-packages/(torch|triton)/|/lib/python[\d.]+/\w+\.py|^{re.escape(str(PACKAGE))}/"
)


@contextlib.contextmanager
def _may_decline() -> Iterator[None]:
    try:
        yield
    except Answered:
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [one for one in frames if not _LIBRARY.search(one.filename)]
        line = f" ({os.path.basename(own[-1].filename)}:{own[-1].lineno})" if own else ""
        raise Answered(Answer.DECLINED, summary_of(error) + line) from None


def _describe(dtype: torch.dtype, shape: Sequence[int]) -> str:
    return f"{str(dtype).removeprefix('torch.')}{list(shape)}"


class Launcher:
    def __init__(self, engine: Engine, folder: Path, device: str) -> None:
        self._engine, self._folder = engine, folder
        self._mirror: Any = None
        self._streams: Engine | SlowedStreams = engine
        self._earlier = EarlierResults()
        if device.startswith("emu"):
            from warpcheck._host.emulator import Mirror

            self._mirror = Mirror
        else:
            torch.cuda.set_device(torch.device(device).index or 0)
            on_allocation(poison_on_card)
            self._streams = SlowedStreams()
        torch.set_num_threads(1)  # The other cores have workers of their own.
        torch.autograd.set_multithreading_enabled(False)
        torch.cuda.init()  # type: ignore[no-untyped-call]
        self._signature: Signature
        self.contracts: str
        self._kernel, self._signature, self.contracts = _sending.load(folder / "check")
        # In one step, since the caller may be reading what another worker wrote.
        differences = folder / f"differences.{os.getpid()}"
        differences.write_text("\n".join(_module_state.differences(folder / "state")))
        differences.replace(folder / "differences")
        if isinstance(self._kernel, torch.nn.Module):
            self._kernel.cuda()
        self._is_backward = {
            name: data["is_backward"] for name, data in json.loads(self.contracts).items()
        }

    def call(self, text: bytes) -> None:
        request = json.loads(text)
        Poison.byte = request["poison"]
        picks.number, configurations = int(request["scalars"][-1]), picks.most
        stream = (
            torch.cuda.get_stream_from_external(request["stream"]) if request["stream"] else None
        )
        try:
            with torch.cuda.stream(stream):
                self._run(request, self._is_backward[request["op"]])
        finally:
            if picks.most > configurations:
                (self._folder / f"{picks.most}.configurations").touch()

    def _run(self, request: dict[str, Any], backward: bool) -> None:
        signature = self._signature
        given, results = signature.given(backward), signature.results(backward)
        placed = dict(zip([*given, *results], request["tensors"], strict=True))
        tensors: Tensors = {name: self._tensor(given[name], placed[name]) for name in given}
        copies = self._copy_some(tensors, given, int(request["scalars"][-2]), backward)
        instructions = self._mirror and signature.always_launches and self._engine.instructions()

        with self._earlier.kept():
            got = self._results(request, tensors, backward)
        # A case that gives a stream is held to stricter rules.
        if not request["stream"] and self._streams.has_work_beside():
            raise Answered(
                Answer.WRONG_STREAM,
                "it returned with work on another stream that the current one does not wait for",
            )
        is_empty = any(place and 0 in place[1] for place in placed.values())
        if self._mirror and self._engine.instructions() == instructions and not is_empty:
            raise Answered(Answer.DECLINED, "it launched no kernel of its own")

        for name, argument in given.items():
            if not argument.spec.on_host or argument.spec.overwritten:
                continue
            tensor, original = tensors[name], self._tensor(argument, placed[name])
            if tensor is not None and original is not None and not same_bytes(tensor, original):
                raise Answered(Answer.WRONG_MEMORY, f"it wrote in '{name}', which is an input")
        for name, copy in copies.items():
            is_changed = name in signature.changed
            copy.settle(is_changed and not backward, is_changed or given[name].spec.overwritten)
        for (name, argument), tensor in zip(results.items(), got, strict=True):
            shape = placed[name][1] if argument.shape else []
            target = tensor_at(placed[name][0], argument.dtype, shape)
            if tensor is None:
                target.zero_()
            else:
                self._hold_to(name, tensor, target)
                self._require_device(name, tensor)
                self._require_written(name, tensor)
                self._earlier.remember(name, tensor)
                target.copy_(tensor.detach())

    def _tensor(self, argument: TensorArgument, place: list[Any] | None) -> torch.Tensor | None:
        if place is None:
            return None
        at = host_tensor_at if argument.spec.on_host else tensor_at
        return at(place[0], argument.dtype, place[1] if argument.shape else [])

    def _copy_some(
        self, tensors: Tensors, given: dict[str, TensorArgument], code: int, backward: bool
    ) -> dict[str, Copy]:
        """Replaces the tensors that have another layout, or that the case must keep as they are."""
        copies = {}
        for position, (name, argument) in enumerate(given.items()):
            tensor, layout = tensors[name], layout_of(code, position)
            is_spoilt = argument.spec.overwritten or (backward and name in self._signature.changed)
            if tensor is None or tensor.numel() == 0 or argument.spec.on_host:
                continue
            if layout is LAYOUTS[0] and not is_spoilt:
                continue
            address = tensor.data_ptr()
            copy = Copy(self._engine, name, tensor, layout, min(address & -address, 256))
            if self._mirror:
                self._mirror(copy.whole).poison()
                self._mirror(copy.whole).describe(name)
            else:
                poison_on_card(copy.whole)
            copy.fill()
            copies[name], tensors[name] = copy, copy.tensor
        return copies

    def _results(
        self, request: dict[str, Any], tensors: Tensors, backward: bool
    ) -> Sequence[torch.Tensor | None]:
        signature = self._signature
        leaves = {}
        for name in signature.grad if backward else ():
            if (tensor := tensors[name]) is not None:
                leaves[name] = tensor.detach().requires_grad_()
                # Autograd lets no leaf be changed in place.
                tensors[name] = leaves[name].clone() if name in signature.changed else leaves[name]
        arguments = signature.arguments(request["sizes"], request["scalars"], tensors)
        with _may_decline():
            outputs = tensors_in(with_numbers_as_tensors(self._kernel(*arguments)))
        if not signature.outputs:
            return []  # An operator that works in place may well return its input.
        if not outputs:  # And so may a reference, as `x.add_(1)` does.
            outputs = tensors_in([tensors[name] for name in signature.changed])
        if len(outputs) != len(signature.outputs):
            raise Answered(
                Answer.WRONG_RESULT,
                f"it returns {len(outputs)} results, and the reference {len(signature.outputs)}",
            )
        if not backward:
            return outputs

        roots, upstream = [], []
        for name, output in zip(signature.outputs, outputs, strict=True):
            if (gradient := tensors.get(f"d_{name}")) is not None and output.requires_grad:
                self._hold_to(name, output, gradient)
                roots.append(output)
                upstream.append(gradient)
        if not roots and leaves:
            raise Answered(
                Answer.WRONG_RESULT, "no output requires grad: it has no autograd function"
            )
        found: Tensors = {}
        if leaves:
            with _may_decline():
                wrt = list(leaves.values())
                gradients = torch.autograd.grad(roots, wrt, upstream, allow_unused=True)
            found.update(zip(leaves, gradients, strict=True))
        return [*outputs, *(found.get(name) for name in signature.grad)]

    def _hold_to(self, name: str, tensor: torch.Tensor, due: torch.Tensor) -> None:
        if (tensor.dtype, tensor.shape) != (due.dtype, due.shape):
            raise Answered(
                Answer.WRONG_RESULT,
                f"{name} is {_describe(tensor.dtype, tensor.shape)}, "
                f"where the reference gives {_describe(due.dtype, due.shape)}",
            )

    def _require_device(self, name: str, tensor: torch.Tensor) -> None:
        signature = self._signature
        gradient_of = signature.tensors.get(name.removeprefix("d_"))
        is_free = name in signature.on_host or (gradient_of and gradient_of.spec.on_host)
        device = torch.device("cuda", torch.cuda.current_device())
        if tensor.device != device and not is_free and not hasattr(tensor, "is_number"):
            raise Answered(
                Answer.WRONG_RESULT,
                f"{name} is on {tensor.device}, and not on {device}; "
                "if it may be, say outputs=warpcheck.Output(on_host=True)",
            )

    def _require_written(self, name: str, tensor: torch.Tensor) -> None:
        undefined = self._mirror(tensor).undefined() if self._mirror and tensor.is_cuda else None
        if undefined is not None:
            storage = tensor.untyped_storage()
            self._engine.trace(storage.data_ptr(), storage.nbytes())
            index = ",".join(map(str, undefined.nonzero()[0].tolist()))
            raise Answered(
                Answer.UNINITIALISED,
                f"{int(undefined.sum())} of {tensor.numel()} elements of {name} were never "
                f"written, or come from memory that was not: first {name}[{index}]",
            )
