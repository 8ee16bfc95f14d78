"""Fits the emulator's approximate instructions to a card's: approximations.py > FILE.inc

A card evaluates each from a table of quadratics. This runs it on every input of its base interval,
and fits a quadratic to each of the card's segments. It needs a GPU, nvcc and numpy.
"""

import ctypes
import subprocess
import tempfile
from pathlib import Path

import numpy as np

INSTRUCTIONS = ("rcp", "rsqrt", "sqrt", "ex2", "lg2", "sin", "tanh")
ONE = 2**23  # The fractions that a card works on have 23 bits.


def floats(low, high, step=1):
    ends = np.array([low, high], np.float32).view(np.int32)
    return np.arange(*ends, step, dtype=np.int32).view(np.float32)


def sine_places(x):
    """Where each angle lies in the first quarter of a turn, and the sign of its sine."""
    exact = x.astype(float) * float(np.float32(0.5 / np.pi))
    turns = exact.astype(np.float32)
    turns = np.where(turns > exact, np.nextafter(turns, np.float32(0)), turns)
    quarter, place = np.divmod((turns.astype(float) * 4 * ONE).astype(np.int64), ONE)
    return np.where(quarter % 2 == 1, ONE - 1 - place, place) / ONE, 1 - (quarter & 2)


def table(name, segments, results, places=None):
    """`places` lie in [0, 1), and are evenly spaced by default."""
    places = np.arange(len(results)) / len(results) if places is None else places
    order = np.argsort(places)
    whole, within = np.divmod(places[order] * segments, 1)
    starts = np.searchsorted(whole, np.arange(segments + 1))
    print(f"constexpr Quadratic {name}[] = {{")
    for part in map(slice, starts, starts[1:]):
        fitted = np.polynomial.polynomial.polyfit(within[part], results[order[part]], 2)
        print("    {{{:.11g}, {:.9g}, {:.7g}}},".format(*fitted))
    print("};")


def print_tables(card):
    print("// Written by tests/emu/card/approximations.py, from the results of an NVIDIA H100.")
    print("// NOLINTBEGIN(modernize-use-std-numbers)")
    table("kReciprocal", 128, card("rcp", floats(1, 2)))
    table("kReciprocalRoot", 128, card("rsqrt", floats(1, 4)))
    table("kRoot", 128, card("sqrt", floats(1, 4)))
    table("kExponential", 64, card("ex2", floats(1, 2)) / 2)
    table("kLogarithm", 64, card("lg2", floats(1, 2)))
    places, signs = sine_places(floats(8, 16))
    table("kSine", 64, signs * card("sin", floats(8, 16)), places)
    table("kHyperbolicTangent", 176, card("tanh", floats(2**-8, 8, 16)))
    print("// NOLINTEND(modernize-use-std-numbers)")


def main():
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "approximations.so")
        flags = ["-shared", "-Xcompiler", "-fPIC", "-arch=compute_80", "-o", library]
        subprocess.run(["nvcc", Path(__file__).with_suffix(".cu"), *flags], check=True)
        approximate = ctypes.CDLL(str(library)).approximate

    def card(instruction, x):
        values = x.copy()
        pointer = ctypes.c_void_p(values.ctypes.data)
        if error := approximate(INSTRUCTIONS.index(instruction), pointer, len(values)):
            raise SystemExit(f"CUDA error {error}")
        return values.astype(float)

    print_tables(card)


if __name__ == "__main__":
    main()
