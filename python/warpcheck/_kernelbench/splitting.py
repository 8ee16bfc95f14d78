"""Parts CUDA source into its kernels and the host code that launches them.

nvcc reads PyTorch's headers three times, and has no precompiled ones. The kernels seldom need them.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

_NOT_CODE = re.compile(r"""//(?:\\\n|[^\n])*|/\*.*?\*/|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'""", re.S)
_DIRECTIVE = re.compile(r"^[ \t]*#(?:\\\n|[^\n])*", re.M)
_TORCH_HEADER = re.compile(r"#\s*include\s*[<\"](torch|ATen|c10|pybind11)/")
_ON_DEVICE = re.compile(r"\b__(global|device)__\b")
_LAUNCH = re.compile(r"\b(\w+)(\s*)<<<(.*?)>>>", re.S)
#: With any of these, the two parts might compile, and yet mean something else than the whole.
_OF_ONE_PIECE = re.compile(
    r"""\b(template|namespace|__constant__|__managed__|__host__|__CUDA\w+|__NVCC__)\b|\bR\""""
)
#: What either part may have its own copy of.
_STATELESS = re.compile(
    r"\s*((static\s+)?(const|constexpr)\b[^*&]*|(using|typedef|struct|enum)\b[^{]*(\{.*\})?\s*);",
    re.S,
)
_ONLY_IN_NVCC = """#include <math.h>
#include <stdlib.h>
#include <cuda_runtime.h>
extern "C" unsigned __cudaPushCallConfiguration(dim3, dim3, size_t = 0, CUstream_st* = 0);
template <class A, class B> std::common_type_t<A, B> min(A a, B b) requires
    std::is_integral_v<A> && std::is_integral_v<B> { return b < a ? b : a; }
template <class A, class B> std::common_type_t<A, B> max(A a, B b) requires
    std::is_integral_v<A> && std::is_integral_v<B> { return a < b ? b : a; }
#line 1 "cuda.cu"
"""


class Parts(NamedTuple):
    device: str  #: For nvcc. Each line keeps its number.
    host: str  #: Plain C++, to follow PyTorch's headers.


def _blank(text: str) -> str:
    return re.sub(r"[^\n]", " ", text)


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda match: _blank(match[0]), text)


def _declarations(code: str) -> Iterator[tuple[int, int | None, int]]:
    """Of each at the top level: its start, that of its body if it is a function, and its end."""
    start, depth, body = 0, 0, None
    for mark in re.finditer(r"[{};]", code):
        if mark[0] == "{" and depth == 0 and code[start : mark.start()].rstrip().endswith(")"):
            body = mark.start()
        depth += {"{": 1, "}": -1, ";": 0}[mark[0]]
        if depth == 0 and (mark[0] == ";" or body is not None):
            yield start, body, mark.end()
            start, body = mark.end(), None


def split(source: str) -> Parts | None:
    """None unless it has only functions, types and constants."""
    bare = _blanked(_NOT_CODE, source)
    code = _blanked(_DIRECTIVE, bare)
    if _OF_ONE_PIECE.search(bare):
        return None
    device, host = list(code), list(code)
    for match in _NOT_CODE.finditer(source):
        if match[0][0] != "/":
            device[match.start() : match.end()] = host[match.start() : match.end()] = match[0]
    for start, body, end in _declarations(code):
        head = code[start : body or end]
        if body is None and not head.rstrip("; \t\n").endswith(")"):
            if head.strip() != ";" and (_ON_DEVICE.search(head) or not _STATELESS.fullmatch(head)):
                return None
        elif body is None and "=" in head:
            return None
        elif "__global__" in head:
            if body is not None:
                host[body:end] = ";" + _blank(code[body + 1 : end])
        else:
            other = host if _ON_DEVICE.search(head) else device
            other[start:end] = _blank(code[start:end])
    for match in _DIRECTIVE.finditer(bare):
        line = source[match.start() : match.end()]
        if "/*" in line:  # It may end on a later line.
            line = match[0]
        host[match.start() : match.end()] = line
        device[match.start() : match.end()] = _blank(line) if _TORCH_HEADER.search(line) else line
    # As nvcc itself spells a launch.
    launches = _LAUNCH.sub(r"__cudaPushCallConfiguration(\3) ? (void)0 : \1\2", "".join(host))
    return Parts("".join(device), _ONLY_IN_NVCC + launches)
