"""A kernel's short name, its identity across vendors, and the type in its template arguments."""

from __future__ import annotations

import re

from kernelpair.kernels.signature import Signature
from kernelpair.support.text import shorten

_WIDTH = 40

_TYPES = {
    spelling: dtype
    for dtype, spellings in {
        "bf16": "BFloat16 __nv_bfloat16 __hip_bfloat16 hip_bfloat16 bfloat16_t nv_bfloat16 __bf16"
        " bhalf_t bf16_t __nv_bfloat162 __hip_bfloat162",
        "fp16": "Half __half half _Float16 half_t fp16_t __half2 half2",
        "fp8": "Float8_e4m3fn Float8_e4m3fnuz Float8_e5m2 Float8_e5m2fnuz __nv_fp8_e4m3 f8_t fp8_t"
        " __nv_fp8_e5m2 __hip_fp8_e4m3 __hip_fp8_e4m3_fnuz __hip_fp8_e5m2 __hip_fp8_e5m2_fnuz"
        " float_e4m3_t float_e5m2_t f8_fnuz_t f8_ocp_t bf8_t _BitInt8",
        "fp4": "float_e2m1_t __nv_fp4_e2m1 Float4_e2m1fn_x2 f4x2_pk_t pk_fp4_t",
        "fp32": "float tfloat32_t",
        "fp64": "double",
    }.items()
    for spelling in spellings.split()
}
_INTEGERS = {"long": "int64", "int": "int32", "short": "int16", "char": "int8", "bool": "bool"}
# ATen's loops carry their tensors' addresses and offsets in these types, whatever the elements are.
_ADDRESSING = re.compile(r"char ?\*|OffsetCalculator<[^<>]{0,80}>")
# vLLM's `ScalarType::id`, from the low end: a byte each for the widths of exponent and mantissa,
# then a bit for the sign.
_TYPE_ID = re.compile(r"\b\d{15,16}(?!\d)")
_FLOATS = {(5, 10): "fp16", (8, 7): "bf16", (4, 3): "fp8", (5, 2): "fp8", (2, 1): "fp4"}
_SPELLING = frozenset({"const", "lambda", "instance", "operator", "signed", "void"})

# Nsight writes `(bool)1` and `(unsigned int)4` where other profilers write `true` and `4u`.
_TOKEN = re.compile(r"\(([\w: ]{1,200})\)(-?\d+)|\b(\d+)[ul]*\b|\b([A-Za-z_]\w*)\b(?!::)")
_TILE = re.compile(r"(?<!\d)\d{1,4}x\d{1,4}(?:x\d{1,4})?")
_TILE_LABEL = re.compile(r"_(?:t|bt|tilesize|MT)?$")
_VARIANT = re.compile(r"(?i)(?<=_)(?:[nt]{2,3}|bias|swiglu|gelu|splitk)(?![a-z0-9])")
_CUTE_TILE = re.compile(r"tuple<{0}(\d\d+)>, {0}(\d+)>, {0}(\d+)>".format(r"cute::C<(?:\(int\))?"))
_INDUCTOR = re.compile(
    r"(triton_(?:poi|per|red|tem|for|spl|unk|mix))_fused(.*?)(?:_(\d+)(?:_[\dde]+)?)?"
)
_ANONYMOUS = re.compile(
    r"triton_(?:[a-z]{3}_fused)?[_\dde]*"
)  # `triton__0d1d2d`, `triton_poi_fused_0`
_FILLER = re.compile(r"^_*(?:kernel_+)?|_?[Kk]ernel(?![a-z])|_(?=_)|_+$")


def argument_dtype(signature: Signature, *, integers: bool) -> str:
    """The first floating-point type; other kernels than ATen's use integers only as indices."""
    text = _ADDRESSING.sub("", signature.arguments.replace("_BitInt(8)", "_BitInt8"))
    names = [token[3] for token in _TOKEN.findall(text) if token[3]]
    found = next((_TYPES[name] for name in names if name in _TYPES), "")
    if found or not integers:
        return found
    # The loop's own index comes last, or first where the functor is handed it.
    names = names[signature.launcher.endswith("with_index") :]
    return next((_INTEGERS[name] for name in names if name in _INTEGERS), "")


def numbered_dtypes(signature: Signature) -> list[str]:
    """The types that template arguments give as numbers, as Marlin's do."""
    types = []
    for number in map(int, _TYPE_ID.findall(signature.arguments)):
        exponent, mantissa, sign = number & 0xFF, number >> 8 & 0xFF, number >> 16 & 1
        if (exponent, mantissa) in _FLOATS:
            types.append(_FLOATS[exponent, mantissa])
        elif not exponent and 1 < mantissa + sign <= 8:
            types.append(f"int{mantissa + sign}")
    return types


def is_aten_loop(signature: Signature) -> bool:
    """Whether it is one of ATen's loops over a functor, which differ by vendor and version."""
    return "elementwise_kernel" in signature.launcher or signature.launcher == "reduce_kernel"


def is_inductor(signature: Signature) -> bool:
    return bool(_INDUCTOR.fullmatch(signature.function))


def is_anonymous(signature: Signature) -> bool:
    """Whether Inductor named it by a count or by its arguments, and not by what it does."""
    return bool(_ANONYMOUS.fullmatch(signature.function))


def identity(signature: Signature, dtype: str, *, sizes_matter: bool) -> str:
    """Numbers among the template arguments are tiles in a heavy kernel, else vector widths."""
    if inductor := _INDUCTOR.fullmatch(signature.function):
        return f"{inductor[1]}_fused{inductor[2]}"
    if is_aten_loop(signature):
        casts = "cast" if _casts(signature) else ""
        return " ".join(
            filter(None, ("aten", signature.function, *operands(signature), casts, dtype))
        )
    names: dict[str, None] = {}
    values = []
    for cast, value, number, name in _TOKEN.findall(signature.arguments):
        if name in ("true", "false"):
            values.append(str(int(name == "true")))
        elif name:
            if name not in _SPELLING:
                names[_TYPES.get(name, name)] = None
        elif sizes_matter or cast == "bool" or (cast and cast.split()[-1] not in _INTEGERS):
            values.append(value or number)
    path = "::".join((*signature.scopes, signature.function))
    return f"{path}<{','.join((*names, *values))}>" if names or values else path


def short_name(
    signature: Signature, stated: str, functions: tuple[str, ...], dtype: str, *, sizes_matter: bool
) -> str:
    function = signature.function
    if stated:
        tile = _tile(signature)
        return shorten(f"{stated} {tile}".strip(), _WIDTH)
    if inductor := _INDUCTOR.fullmatch(function):
        number = f" {inductor[3]}" if inductor[3] else ""
        body = "_".join(functions) or inductor[2].strip("_") or "fused"
        return shorten(f"{inductor[1]} {body}", _WIDTH - len(number)) + number
    plain = _FILLER.sub("", function)
    if is_aten_loop(signature):
        words = ("_".join(functions) or plain, *operands(signature), dtype)
        return shorten(" ".join(filter(None, words)), _WIDTH)
    if len(plain) < 3:  # `gemvx::kernel`
        plain = "::".join((*signature.scopes[-1:], function))
    if sizes_matter and (tile := _tile(signature)):
        # A GEMM's family comes before its tile. Of the tuning after it, layout and epilogue matter.
        family, _, tuning = plain.partition(tile)
        tail = " ".join((tile, *_VARIANT.findall(tuning)[-3:]))
        return f"{_head(_TILE_LABEL.sub('', family), _WIDTH - len(tail) - 1)} {tail}"
    return shorten(plain or signature.demangled, _WIDTH) or "(unnamed)"


def operands(signature: Signature) -> list[str]:
    text = signature.arguments
    scalar = "UnaryFunctor" in text or "FunctorOn" in text or "ScalarFunctor" in text
    strided = "gpu_kernel_impl" in text or " OffsetCalculator" in text
    return ["scalar"] * scalar + ["strided"] * strided


def narrows_to(signature: Signature) -> str:
    name = signature.function
    return "bf16" if "bfloat16_copy" in name else "fp16" if "float16_copy" in name else ""


def _casts(signature: Signature) -> bool:
    return "WithCast" in signature.arguments or "gpu_kernel_impl<" in signature.arguments


def _tile(signature: Signature) -> str:
    if found := _TILE.search(signature.function):
        return found[0]
    found = _CUTE_TILE.search(signature.arguments)
    return "x".join(found.groups()) if found else ""


def _head(text: str, width: int) -> str:
    """As many whole words from the start as fit."""
    return text if len(text) <= width else text[: width + 1].rpartition("_")[0] or text[:width]
