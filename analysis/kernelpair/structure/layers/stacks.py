"""A stack of layers as found in a run of kernels, whatever the evidence."""

from __future__ import annotations

from dataclasses import dataclass, replace

from kernelpair.model.profile import Block

REPETITION = "repetition"
_WEAK = 0.7  # a confidence below this is warned of
Extent = tuple[int, int]  # start and stop
Design = tuple[str, ...]  # the kind of each layer of a stack


@dataclass(frozen=True)
class FoundStack:
    layers: tuple[Extent, ...]  # in running order
    source: str
    confidence: float = 1
    weakness: str = ""  # what lowered the confidence most
    open_start: bool = False  # the run begins inside the stack
    open_end: bool = False
    first_is_cut: bool = False  # ... and even inside its first layer
    last_is_cut: bool = False

    @property
    def doubt(self) -> str:
        """Why it is a weak guess, if it is."""
        return self.weakness if self.confidence < _WEAK else ""

    def lowered(self, factor: float, why: str) -> FoundStack:
        weakness = why if factor < self.confidence else self.weakness
        return replace(self, confidence=self.confidence * factor, weakness=weakness)

    @property
    def start(self) -> int:
        return self.layers[0][0]

    @property
    def stop(self) -> int:
        return self.layers[-1][1]

    def moved(self, offset: int) -> FoundStack:
        if not offset:
            return self
        return replace(self, layers=tuple((a + offset, b + offset) for a, b in self.layers))

    def mirrored(self, length: int) -> FoundStack:
        """The same stack in the reversed run."""
        return replace(
            self,
            layers=tuple((length - b, length - a) for a, b in reversed(self.layers)),
            open_start=self.open_end,
            open_end=self.open_start,
            first_is_cut=self.last_is_cut,
            last_is_cut=self.first_is_cut,
        )


def blocks_of(
    length: int, stacks: list[FoundStack], designs: list[Design], *, backward: bool
) -> tuple[Block, ...]:
    blocks = []
    reached = 0
    for number, (stack, design) in enumerate(zip(stacks, designs, strict=True)):
        last = len(design) - 1
        for index, ((start, stop), kind) in enumerate(zip(stack.layers, design, strict=True)):
            if start > reached:  # work between two layers is listed after their stack
                blocks.append(Block(reached, start, number + (index > 0)))
            cut = (index == 0 and stack.first_is_cut) or (index == last and stack.last_is_cut)
            layer = last - index if backward else index
            blocks.append(Block(start, stop, number, layer, kind, whole=not cut))
            reached = stop
    if reached < length:
        blocks.append(Block(reached, length, len(stacks)))
    return tuple(blocks)
