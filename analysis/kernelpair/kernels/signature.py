"""A kernel's name, demangled and taken apart, whichever profiler spelled it."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from typing import NamedTuple

# Real mangled names reach about 5,000 characters, and what tells comes first.
_LONGEST_MANGLED = 16_000
_LONGEST_READ = 12_000
_LONGEST_CLASS_PATH = 500

_DESCRIPTOR = re.compile(r"(?: \[clone \.kd\]|\.kd| \(\.kd\))$")
_UNNAMED_SCOPE = re.compile(
    r"\(anonymous namespace\)::|<unnamed>::|\b(?:ROCPRIM_|THRUST_|CUB_|_V_|_GLOBAL__N_)\w{1,90}::"
)
# CuTe DSL runs everything together: kernel_cutlass_<function>_<module><Class>_object_at_<layouts>.
_CUTE_DSL = "kernel_cutlass_"
_LAYOUTS = re.compile(r"_object_at|_tensor(?:ptr|\d)|_Tiled(?:MMA|Copy)|_CopyAtom|_{4,}|$")
_METHOD = re.compile(
    r"(\w*?kernel\w*?|\w*?)_((?:flashinfer|flash_attn|sglang|vllm|quack|liger|cudnn|__main__)[a-z0-9_]*)"
    r"([A-Z]\w*)|(\w*?kernel|[a-z0-9]*)_([a-z0-9_]*)([A-Z]\w*)"
)
# Triton and Gluon kernels may list their constants: `_gemm_a8w8_BLOCK_SIZE_M_32_ADD_BIAS_0`.
_CONSTANTS = re.compile(
    r"(_*[a-z][a-z0-9_]*?)_((?:[A-Z][A-Z0-9]+_(?:[A-Z]+_)*(?:\d+|True|False|None)_){2}\w*)"
)
_ANGLE = re.compile(r"[<>]")
_LENGTH = re.compile(r"[1-9]\d{0,2}")
_ENUM = re.compile(r"\([\w: ]{1,200}\)(?=-?\d)")
_QUALIFIED = re.compile(r"\b[A-Za-z_][\w:]*")
_KEYWORDS = frozenset(
    "bool char const double false float int long short signed true unsigned void".split()  # noqa: SIM905
)
_TYPE_SCOPES = ("c10::", "std::", "__")


class Signature(NamedTuple):
    demangled: str
    scopes: tuple[str, ...]  # namespaces, and the generic launchers around the function
    function: str
    arguments: str  # template arguments, without the outer brackets
    launcher: str = ""  # the outermost generic launcher, if any


def parse(name: str, is_launcher: Callable[[Signature], bool]) -> Signature:
    """Where `name` is a generic launcher, the function is the one that it is instantiated with."""
    demangled = demangle(name)
    text = _without_return_type(_UNNAMED_SCOPE.sub("", demangled[:_LONGEST_READ]))
    end = len(text.partition("<")[0].partition("(")[0])
    *scopes, function = text[:end].strip().split("::")
    arguments = text[end + 1 : _closing(text, end)] if text[end : end + 1] == "<" else ""
    if _CUTE_DSL in function:
        return _cute_dsl(demangled, function.partition(_CUTE_DSL)[2])
    if not arguments and (listed := _CONSTANTS.match(function[:_LONGEST_CLASS_PATH] + "_")):
        function, arguments = listed[1], function[listed.start(2) :]
    if arguments and is_launcher(Signature("", tuple(scopes), function, "")):
        launchers = [function]
        for found in _QUALIFIED.finditer(_ENUM.sub("", arguments)):
            *inner_scopes, inner = found[0].split("::")
            if not inner or inner in _KEYWORDS or found[0].startswith(_TYPE_SCOPES):
                continue
            if not is_launcher(Signature("", tuple(inner_scopes), inner, "")):
                scopes += [*launchers, *inner_scopes]
                return Signature(demangled, tuple(scopes), inner, arguments, function)
            launchers.append(inner)
    return Signature(demangled, tuple(scopes), function, arguments)


def _cute_dsl(demangled: str, name: str) -> Signature:
    """The function says as much as its class: MLA's `reduction_kernel` is a helper."""
    path = _LAYOUTS.split(name[:_LONGEST_CLASS_PATH], maxsplit=1)[0]
    layouts = name[len(path) :]
    method = _METHOD.fullmatch(path) if layouts.startswith("_object_at") else None
    if not method:
        return Signature(demangled, ("cutlass",), path, layouts)
    function, module, class_name = (x for x in method.groups() if x is not None)
    own = "" if function.strip("_") in ("kernel", "device_kernel") else function
    return Signature(demangled, ("cutlass", module), f"{class_name}_{own}".rstrip("_"), layouts)


def demangle(name: str) -> str:
    name = _DESCRIPTOR.sub("", name.strip())
    if not name.startswith("_Z"):
        return name
    if len(name) <= _LONGEST_MANGLED:
        if sys.version_info >= (3, 11):
            from pycxxfilt import demangle as library_demangle
        else:
            from cpp_demangle import demangle as library_demangle

        try:
            return library_demangle(name) or name
        except ValueError:
            pass
    return _salvage(name[:_LONGEST_MANGLED])


def _salvage(mangled: str) -> str:
    """The identifiers of a name that was cut short, or that the demangler does not know."""
    path: list[str] = []
    rest: list[str] = []
    at = 2
    while found := _LENGTH.search(mangled, at):
        in_path = not rest and (not path or found.start() == at)
        if not mangled[found.end() : found.end() + 1].isidentifier():
            at = found.end()
        elif mangled[found.start() - 2 : found.start()] in ("Li", "Lb", "Lj", "Lm", "Ll", "DF"):
            at = found.end()  # a literal, not a length
        elif mangled[found.end()] == "_" and not in_path and int(found[0]) < 10:
            at = found.end()  # a back-reference
        else:
            at = found.end() + int(found[0])
            (path if in_path else rest).append(mangled[found.end() : at])
    if not path:
        return mangled
    return "::".join(path) + (f"<{', '.join(rest)}>" if rest else "")


def _without_return_type(text: str) -> str:
    if text.startswith(("std::enable_if<", "typename ", "cuda::std::")):
        return text.partition("::type ")[2] or text
    return text.removeprefix("__global__ ").removeprefix("void ")


def _closing(text: str, opening: int) -> int:
    depth = 0
    for angle in _ANGLE.finditer(text, opening):
        depth += 1 if angle[0] == "<" else -1
        if not depth:
            return angle.start()
    return len(text)
