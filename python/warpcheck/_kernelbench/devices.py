"""Finds the device without starting CUDA in this process, which could then not fork."""

import concurrent.futures
import multiprocessing
import os
import re
from typing import NamedTuple

import torch

from warpcheck import _engine
from warpcheck._errors import CannotCheck
from warpcheck._session import device_for


class Device(NamedTuple):
    name: str
    gpu: str
    architecture: str  #: As a report has it.
    to_build_for: str  #: As TORCH_CUDA_ARCH_LIST has it.


def _describe(wanted: str) -> Device:
    _engine.require_device(wanted)
    name = device_for(wanted)
    if name.startswith("emu"):
        major, minor = re.findall(r"sm_(\d+)(\d\w?)$", name + ":sm_80" * (name == "emu"))[0]
        return Device(name, "", "emu", f"{major}.{minor}+PTX")
    if (torch.device(name).index or 0) >= torch.cuda.device_count():
        raise CannotCheck(f"there is no {name}")
    card = torch.cuda.get_device_properties(name)
    built_for = os.environ.get("TORCH_CUDA_ARCH_LIST") or f"{card.major}.{card.minor}"
    return Device(name, card.name, f"sm_{card.major}{card.minor}", built_for)


def choose_device(wanted: str) -> Device:
    """Extensions are built for it from now on."""
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        device = pool.submit(_describe, wanted).result()
    os.environ["TORCH_CUDA_ARCH_LIST"] = device.to_build_for
    return device
