"""Synthetic models: an architecture becomes the list of kernels of one step."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace

from sample_traces.generator import parts
from sample_traces.generator.builder import Pass
from sample_traces.generator.kernels import Kernel

VOCABULARY = 32_000
Layer = tuple[str, ...]  # keys of parts.PARTS


@dataclass(frozen=True)
class Stack:
    cycle: tuple[Layer, ...]  # repeated until the stack is full
    norms: str = "rms"
    leading: tuple[Layer, ...] = ()
    layer_class: str = "DecoderLayer"
    narrowing: int = 1  # divides the model's width and depth

    def layers(self, count: int) -> list[Layer]:
        count = max(2, count // self.narrowing)
        return [*self.leading[: count - 1], *self.cycle * count][:count]


DENSE, MOE = ("attention", "mlp"), ("attention", "moe")
ENCODER = ("attention encoder", "mlp gelu")
_JAMBA = (("ssm mamba1", "mlp"), ("ssm mamba1", "moe"))
_NEMOTRON = {"M": ("ssm mamba2",), "-": ("mlp gelu",), "*": ("attention",)}

ARCHITECTURES: dict[str, tuple[Stack, ...]] = {
    "dense": (Stack((DENSE,)),),
    "post_norm": (Stack((ENCODER,), "post", layer_class="EncoderLayer"),),
    "unfused_attention": (Stack((("attention unfused", "mlp gelu"),), "pre"),),
    "two_attention_kernels": (Stack((("attention twice", "mlp"),)),),
    "cross_attention": (Stack((("attention", "cross_attention", "mlp gelu"),), "pre"),),
    "moe": (Stack((MOE,)),),
    "moe_leading_dense": (Stack((MOE,), leading=(DENSE,) * 3),),
    "mamba1": (Stack((("ssm mamba1",),), layer_class="Block"),),
    "mamba2": (Stack((("ssm mamba2",),), layer_class="Block"),),
    "jamba": (Stack((*_JAMBA, *_JAMBA, DENSE, _JAMBA[1], *_JAMBA)),),
    "nemotron_h": (Stack(tuple(_NEMOTRON[letter] for letter in "M-M-M-M*-M-")),),
    "qwen3_5": (Stack((*[("ssm delta_net", "mlp")] * 3, DENSE)),),
    "several_stacks": (
        Stack((ENCODER,), "pre", layer_class="VisionBlock", narrowing=2),
        Stack((DENSE,)),
    ),
    "twin_stacks": (
        Stack((ENCODER,), "pre", layer_class="EncoderLayer"),
        Stack((ENCODER,), "pre", layer_class="EncoderLayer", narrowing=2),
    ),
    "diffusion": (Stack((ENCODER,), "modulated", layer_class="DiTBlock"),),
    "tensor_parallel": (Stack((DENSE,)),),
    "training": (Stack((ENCODER,), "pre", layer_class="Block"),),
    "layer_free": (),
}
# Models whose layers do not all centre on attention or a scan.
UNUSUAL: dict[str, tuple[Stack, ...]] = {
    "convolutional": tuple(
        Stack((("conv",),), "none", (("conv shortcut",),), "Bottleneck", narrowing)
        for narrowing in (4, 2, 1)
    ),
    "mlp_mixer": (Stack((("token_mixing", "mlp gelu"),), "pre", layer_class="MixerBlock"),),
    "block_without_attention": (Stack((DENSE,), leading=(*[DENSE] * 5, ("mlp",))),),
    "look_ups": (Stack((DENSE, ("attention look_up", "mlp"), DENSE, DENSE, DENSE)),),
    "skip_connection": (Stack((DENSE,), leading=(*[DENSE] * 6, ("attention", "mlp skip"))),),
}


@dataclass(frozen=True)
class Model:
    architecture: str = "dense"
    layers: int = 4
    vendor: str = "nvidia"  # or `amd`
    fused: bool = True
    unfused: Collection[str] = ()  # parts.FUSIONS that even a fused model does without
    hidden: int = 2048

    @property
    def stack_sizes(self) -> tuple[int, ...]:
        return tuple(len(s.layers(self.layers)) for s in self._stacks)

    @property
    def _stacks(self) -> tuple[Stack, ...]:
        return (ARCHITECTURES | UNUSUAL)[self.architecture]

    def step(self, phase: str = "decode", *, batch: int = 8, tokens: int = 0) -> list[Kernel]:
        """The kernels of one `prefill` or `decode` step. Training has phases of its own."""
        training = self.architecture == "training"
        phase = "forward" if training else phase
        p = Pass(
            self.vendor,
            phase,
            batch,
            tokens or (batch if phase == "decode" else 256 * batch),
            self.hidden,
            frozenset(self.unfused) if self.fused else parts.FUSIONS,
            tensor_parallel=self.architecture == "tensor_parallel",
        )
        with p.module("Model"):
            with p.module("Embedding"):
                p.run("embedding", "embedding", p.x, (), (p.tokens,))
            for number, stack in enumerate(self._stacks):
                self._run_stack(p, number, stack)
            if not self.stack_sizes:
                _run_without_layers(p)
            p.linear("head", p.hidden, VOCABULARY, rows=p.tokens if training else batch)
        logits = (p.tokens if training else batch, VOCABULARY)
        p.run("logits", "to_float", logits)
        if training:
            p.run("loss", "loss", logits, (p.tokens,), dtype="float")
            _run_backward_and_optimizer(p)
        else:
            p.run("sampling", "softmax", logits, (), dtype="float")
            p.run("sampling", "argmax", logits, dtype="float")
        return p.kernels

    def _run_stack(self, p: Pass, number: int, stack: Stack) -> None:
        width, p.hidden = p.hidden, self.hidden // stack.narrowing
        if number and stack.norms != "none":
            p.linear(f"stack{number}.projection", width, p.hidden)
        with p.module("Stack"):
            for index, layer in enumerate(stack.layers(self.layers)):
                p.stack, p.layer = number, index
                p.layer_kind = "+".join(part.split()[0] for part in layer)
                with p.module(stack.layer_class):
                    parts.layer(p, layer, stack.norms)
            p.stack, p.layer, p.layer_kind, p.part = None, None, "", f"stack{number}"
            if stack.norms not in ("post", "none"):
                (parts.rms_norm if stack.norms == "rms" else parts.layer_norm)(p)
            p.part = ""


def _run_without_layers(p: Pass) -> None:
    p.run("convolution", "convolution", (p.batch, 64, 56, 56), (64, 64, 3, 3))
    p.run("activation", "gelu", p.x)
    p.run("pool", "mean", p.x)
    p.run("sort", "sort", p.x)
    p.run("concatenate", "cat", p.x)
    p.linear("projection", p.hidden, p.hidden)
    p.run("copy", "contiguous", p.x, p.x)


def _run_backward_and_optimizer(p: Pass) -> None:
    forward = p.kernels[::-1]
    p.phase = "backward"
    for k in forward:
        p.stack, p.layer, p.layer_kind = k.stack, k.layer, k.layer_kind
        start = len(p.kernels)
        if k.op == "gemm":
            (rows, inputs), (_, outputs) = k.shapes
            p.gemm(k.work, "gradient_gemm", (rows, outputs), (outputs, inputs))
            p.gemm(k.work, "gradient_gemm", (outputs, rows), (rows, inputs))
        elif k.op in ("attention", "norm", "activation"):
            p.run(k.work, f"{k.op}_backward", k.shapes[0], *k.shapes)
            if k.op == "norm":  # the gradient of the residual joins here
                p.run(k.work, "add", p.x, p.x)
        call = f"autograd::engine::evaluate_function: {k.op.title()}Backward0"
        p.kernels[start:] = [replace(g, operator=(call, *g.operator)) for g in p.kernels[start:]]
    p.phase, p.stack, p.layer, p.layer_kind = "optimizer", None, None, ""
    for _ in range(3):
        p.run("optimizer", "adam", (), moved=40 * p.hidden**2, dtype="float")


def slowed(step: list[Kernel], factor: float, **where: object) -> list[Kernel]:
    """`step`, with the kernels whose fields equal `where` taking `factor` times as long."""
    return [
        replace(k, duration_us=k.duration_us * factor)
        if all(getattr(k, name) == value for name, value in where.items())
        else k
        for k in step
    ]
