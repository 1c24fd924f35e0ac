"""The parts that layers are made of: the kernels that each runs, eager or fused."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from sample_traces.generator.builder import Pass

FUSIONS = frozenset({"norm", "rope", "activation", "projections"})
HEAD = 128
CONTEXT = 1024  # cached tokens for each decoding request
EXPERTS, ACTIVE_EXPERTS = 32, 4
MAMBA2_PREFILL = (
    "_chunk_cumsum_fwd_kernel",
    "_chunk_state_fwd_kernel",
    "_state_passing_fwd_kernel",
    "_bmm_chunk_fwd_kernel",
    "_chunk_scan_fwd_kernel",
)
DELTA_NET_PREFILL = (
    "chunk_local_cumsum_scalar_kernel",
    "chunk_scaled_dot_kkt_fwd_kernel",
    "solve_tril_16x16_kernel",
    "recompute_w_u_fwd_kernel",
    "chunk_gated_delta_rule_fwd_kernel_h_blockdim64",
    "chunk_fwd_kernel_o",
)


def rms_norm(p: Pass) -> None:
    weight, row = (p.hidden,), (p.tokens, 1)
    with p.module("RMSNorm"):
        if "norm" in p.unfused:
            p.run("norm", "to_float", p.x)
            p.run("norm", "pow", p.x, (), dtype="float")
            p.run("norm", "mean", p.x, dtype="float")
            p.run("norm", "add_scalar", row, (), dtype="float")
            p.run("norm", "rsqrt", row, dtype="float")
            p.run("norm", "broadcast_mul", p.x, row, dtype="float")
            p.run("norm", "to_bf16", p.x)
            p.run("norm", "broadcast_mul", weight, p.x)
        elif p.residual_pending:
            p.run("norm", "add_rms_norm", p.x, p.x, weight)
        else:
            p.run("norm", "rms_norm", p.x, p.x, weight)
    p.residual_pending = False


def layer_norm(p: Pass) -> None:
    with p.module("LayerNorm"):
        p.run("norm", "layer_norm", p.x, (), (p.hidden,), (p.hidden,))


def rope(p: Pass) -> None:
    if "rope" not in p.unfused:
        p.run("rope", "rope", (p.tokens,), p.x, p.x)
        return
    heads = (p.tokens, p.hidden // HEAD, HEAD)
    half, angles = (*heads[:2], HEAD // 2), (p.tokens, 1, HEAD)
    for _ in ("query", "key"):
        p.run("rope", "broadcast_mul", heads, angles)
        p.run("rope", "neg", half)
        p.run("rope", "cat", (), (), moved=4 * p.tokens * p.hidden)
        p.run("rope", "broadcast_mul", heads, angles)
        p.run("rope", "add", heads, heads)


def attend(p: Pass, method: str) -> None:
    queries = p.tokens // p.batch
    keys = CONTEXT if queries == 1 else queries
    groups = p.batch * p.hidden // HEAD
    q, k = ((p.batch, p.hidden // HEAD, length, HEAD) for length in (queries, keys))
    if method == "unfused":
        scores = (groups, queries, keys)
        p.gemm("core", "bmm", (groups, queries, HEAD), (groups, HEAD, keys))
        p.run("core", "mul_scalar", scores, ())
        p.run("core", "softmax", scores, ())
        p.gemm("core", "bmm", scores, (groups, keys, HEAD))
        return
    if method in ("prefill", "both"):
        p.run("core", "prefill_attention", q, k, k, flops=8 * p.tokens * keys * p.hidden)
    if method in ("decode", "both"):
        work = "decode_core" if method == "both" else "core"
        p.run(work, "decode_attention", q, k, k, moved=2 * p.batch * CONTEXT * p.hidden)
        if p.vendor == "amd":
            p.run(work, "attention_combine", q, helper=True)


def attention(p: Pass, *, decoder: bool = True, method: str = "") -> None:
    with p.module("Attention"):
        for width in (1, 1, 1) if "projections" in p.unfused else (3,):
            p.linear("qkv", p.hidden, width * p.hidden)
        if decoder:
            rope(p)
            p.run("kv_cache", "kv_cache", p.x, p.x)
        attend(p, method or ("decode" if decoder and p.phase == "decode" else "prefill"))
        p.linear("output", p.hidden, p.hidden)


def cross_attention(p: Pass) -> None:
    with p.module("CrossAttention"):
        p.linear("q", p.hidden, p.hidden)
        p.linear("kv", p.hidden, 2 * p.hidden, rows=77 * p.batch)
        attend(p, "prefill")
        p.linear("output", p.hidden, p.hidden)


def mlp(p: Pass) -> None:
    width = 3 * p.hidden
    wide, merged = (p.tokens, width), "projections" not in p.unfused
    with p.module("MLP"):
        p.linear("up", p.hidden, 2 * width if merged else width)
        if "activation" in p.unfused:
            p.run("activation", "silu", wide)
        if not merged:
            p.linear("up", p.hidden, width)
        if "activation" in p.unfused:
            p.run("activation", "mul", wide, wide)
        else:
            gated = (p.tokens, 2 * width)
            p.run("activation", "silu_and_mul", wide, gated, moved=6 * p.tokens * width)
        p.linear("down", width, p.hidden)


def gelu_mlp(p: Pass) -> None:
    with p.module("MLP"):
        p.linear("up", p.hidden, 4 * p.hidden)
        p.run("activation", "gelu", (p.tokens, 4 * p.hidden))
        p.linear("down", 4 * p.hidden, p.hidden)


def moe(p: Pass) -> None:
    rows, width = p.tokens * ACTIVE_EXPERTS, p.hidden // 2
    weights = 2 * min(rows, EXPERTS) * p.hidden * width
    in_gemm = p.vendor == "nvidia" and "activation" not in p.unfused
    with p.module("SparseMoe"):
        p.linear("router", p.hidden, EXPERTS)
        p.run("routing", "top_k", (p.tokens, EXPERTS))
        p.run("routing", "sort_experts", (p.tokens, ACTIVE_EXPERTS))
        key = "experts_swiglu" if in_gemm else "experts"
        p.gemm("up", key, (rows, p.hidden), (p.hidden, 2 * width), moved=2 * weights)
        if "activation" in p.unfused:
            p.run("up", "silu", (rows, width))
            p.run("up", "mul", (rows, width), (rows, width))
        elif not in_gemm:
            p.run("up", "silu_and_mul", (rows, width), (rows, 2 * width))
        p.gemm("down", "experts", (rows, width), (width, p.hidden), moved=weights)
        p.run("finalize", "combine_experts", (p.tokens, ACTIVE_EXPERTS, p.hidden))


def mamba(p: Pass, *, version: str) -> None:
    """Mamba-1, Mamba-2 or a gated delta net: they differ in what follows the convolution."""
    width, stage = 2 * p.hidden, "decode" if p.phase == "decode" else "prefill"
    wide, state = (p.tokens, width), (p.batch, width, 64)
    with p.module("GatedDeltaNet" if version == "delta_net" else "Mamba"):
        p.linear("in", p.hidden, 2 * width)
        p.run("conv", f"{stage}_conv", wide, (width, 4))
        if version == "mamba1":
            p.linear("x", width, 160)
            p.linear("dt", 128, width)
            p.run("scan", f"{stage}_scan", wide, wide, state)
        elif stage == "decode" and version == "mamba2":
            p.run("scan", "decode_scan", wide, wide, state)
        elif stage == "decode":
            p.run("scan", "ssm", wide, state, name="fused_recurrent_gated_delta_rule_fwd_kernel")
        else:
            for _ in range(2 if version == "delta_net" else 0):
                p.run("qk_norm", "l2_norm", p.x)
            for name in MAMBA2_PREFILL if version == "mamba2" else DELTA_NET_PREFILL:
                p.run("scan", "ssm", wide, state, name=name)
        if version != "mamba1":
            p.run("gate", "gated_norm", wide, wide)
        p.linear("out", width, p.hidden)


def bottleneck(p: Pass, *, shortcut: bool = False) -> None:
    """A ResNet's block, less its residual add."""
    image = (p.batch, p.hidden // 8, 56, 56)
    for number in range(3 + shortcut):
        with p.module("Conv2d"):
            p.run(f"conv{number}", "convolution", image, (image[1], image[1], 3, 3))
        p.run(f"norm{number}", "batch_norm", image)
        if number < 2:
            p.run(f"activation{number}", "gelu", image)


def token_mixing(p: Pass) -> None:
    """The first half of an MLP mixer's layer: an MLP over the transposed tokens."""
    with p.module("TokenMixing"):
        p.run("transpose", "contiguous", p.x, p.x)
        p.linear("up", 256, 512, rows=p.hidden // 16)
        p.run("activation", "gelu", (p.hidden, 512))
        p.linear("down", 512, 256, rows=p.hidden // 16)


def attention_with_look_up(p: Pass) -> None:
    """Some layers add a second embedding of the tokens to their values."""
    p.run("values", "embedding", p.x, (), (p.tokens,))
    attention(p)


def gated_skip(p: Pass) -> None:
    """An MLP, and then a skip connection from an earlier layer through a learned gate."""
    mlp(p)
    p.linear("gate", 16, 1)
    p.run("gate", "silu", (p.tokens, 1))
    p.run("skip", "broadcast_mul", p.x, (p.tokens, 1))


# The word after the last space, if any, is a variant of the part.
PARTS: dict[str, Callable[[Pass], None]] = {
    "attention": attention,
    "attention encoder": partial(attention, decoder=False),
    "attention unfused": partial(attention, decoder=False, method="unfused"),
    "attention twice": partial(attention, method="both"),
    "attention look_up": attention_with_look_up,
    "conv": bottleneck,
    "conv shortcut": partial(bottleneck, shortcut=True),
    "token_mixing": token_mixing,
    "mlp skip": gated_skip,
    "cross_attention": cross_attention,
    "mlp": mlp,
    "mlp gelu": gelu_mlp,
    "moe": moe,
    "ssm mamba1": partial(mamba, version="mamba1"),
    "ssm mamba2": partial(mamba, version="mamba2"),
    "ssm delta_net": partial(mamba, version="delta_net"),
}


def layer(p: Pass, parts: tuple[str, ...], norms: str) -> None:
    """One layer. `norms` is `rms`, `pre` or `post` (both LayerNorm), `modulated` or `none`."""
    if norms == "modulated":
        p.part = "modulation"
        p.run("activation", "silu", (p.batch, p.hidden))
        p.linear("projection", p.hidden, 6 * p.hidden, rows=p.batch)
    for part in parts:
        p.part = part.split()[0]
        if norms == "rms":
            rms_norm(p)
        elif norms == "modulated" and "norm" not in p.unfused:
            p.run("norm", "modulated_norm", p.x, (p.hidden,), (p.hidden,))
        elif norms not in ("post", "none"):
            layer_norm(p)
            if norms == "modulated":
                p.run("norm", "broadcast_mul", p.x, (1, p.hidden))
                p.run("norm", "add", p.x, (1, p.hidden))
        PARTS[part](p)
        if p.tensor_parallel:
            p.run("all_reduce", "all_reduce", p.x, moved=3e7 + 16 * p.tokens * p.hidden)
        if norms == "rms" and "norm" not in p.unfused:
            p.residual_pending = True
        elif norms == "modulated" and "norm" not in p.unfused:
            p.run("residual", "gated_residual", p.x, p.x, (p.hidden,))
        else:
            p.run("residual", "add", p.x, p.x)
        if norms == "post":
            layer_norm(p)
    p.part = ""
