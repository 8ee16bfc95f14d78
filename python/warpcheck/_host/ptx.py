"""Has Triton load each kernel's PTX, which names the Python lines, in the place of its cubin."""

from typing import Any

from triton.compiler.compiler import CompiledKernel


def install() -> None:
    construct = CompiledKernel.__init__

    def construct_with_ptx(kernel: Any, *args: Any, **kwargs: Any) -> None:
        construct(kernel, *args, **kwargs)
        kernel.kernel = kernel.asm["ptx"].encode()

    CompiledKernel.__init__ = construct_with_ptx
