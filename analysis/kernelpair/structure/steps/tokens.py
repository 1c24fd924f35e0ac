"""Tells how many tokens a step works on, from its operators' shapes or its kernels' grids."""

from __future__ import annotations

from collections import Counter
from math import prod

import numpy as np

from kernelpair.kernels import traits as t
from kernelpair.kernels.traits import Run
from kernelpair.model.profile import BACKWARD, Evidence, Site
from kernelpair.model.trace import Trace
from kernelpair.structure.steps.drafts import Draft
from kernelpair.support.arrays import Indices

# Their norms run one block for each row. Others put several rows in a block, or loop over them.
_BLOCK_A_ROW = ("ATen", "vLLM", "FlashInfer", "Liger")
_ROW_NORMS = {"rms_norm", "layer_norm"}
_AGREEMENT = 0.4  # of the GEMMs, or of the norms


class Tokens:
    def __init__(
        self, trace: Trace, sites: tuple[Site, ...], site: Indices, geometry: Indices, run: Run
    ) -> None:
        """`site`, `geometry` and `run` are in launch order."""
        self._run, self._site, self._sites = run, site, sites
        self._geometry, self._rows = geometry, np.array([_rows(x) for x in sites], np.int64)
        blocks = (min(x.grid[0], 2**31 - 1) if x.grid else 0 for x in trace.geometries)
        self._blocks = np.array([*blocks, -1], np.int32)

    def of(self, draft: Draft) -> tuple[int | None, Evidence]:
        if draft.label and draft.label.tokens is not None:
            return draft.label.tokens, "label"
        part = self._main_stack(draft)
        if part and (rows := self._from_shapes(part)):
            return rows, "shapes"
        if part and (blocks := self._from_grids(part)):
            return blocks, "grids"
        return None, ""

    def _main_stack(self, draft: Draft) -> slice | None:
        """The stack with most time: an image encoder and a text encoder see different tokens."""
        bounds: dict[int, slice] = {}
        for layer in draft.shape.layers if draft.phase != BACKWARD else ():
            start = (
                bounds[layer.stack].start if layer.stack in bounds else draft.start + layer.start
            )
            bounds[layer.stack] = slice(start, draft.start + layer.stop)
        times = self._run.durations
        assert times is not None
        mixing = [x for x in bounds.values() if self._run[x].count(t.MIXER | t.SOFTMAX)]
        return max(mixing, key=lambda x: int(times[x].sum()), default=None)

    def _from_shapes(self, part: slice) -> int:
        """A projection multiplies a row for each token."""
        if not self._rows.any():
            return 0
        rows = self._rows[self._site[part][self._run.traits[part] & (t.GEMM | t.MOE) == t.GEMM]]
        votes = Counter(rows[rows > 0].tolist())
        return next((x for x, n in votes.most_common(1) if n >= _AGREEMENT * votes.total()), 0)

    def _from_grids(self, part: slice) -> int:
        """The grid of most norms, if that kind of kernel is known to run a block for each token.

        A compiled norm may do so or not. A RoPE or a KV-cache write with the same grid settles it.
        """
        traits, site = self._run.traits[part], self._site[part]
        blocks = self._blocks[self._geometry[part]]
        is_norm = traits & t.NORM != 0
        votes = Counter(blocks[is_norm & (blocks > 0)].tolist())
        usual = min(votes, key=lambda x: (-votes[x], x), default=0)
        if not usual or votes[usual] < _AGREEMENT * is_norm.sum():
            return 0
        witnesses = site[(blocks == usual) & (traits & (t.NORM | t.POSITIONAL) != 0)]
        kernels = {self._sites[x].kernel for x in np.unique(witnesses).tolist()}
        known = any(x.library in _BLOCK_A_ROW and _ROW_NORMS & set(x.functions) for x in kernels)
        confirmed = len(kernels) > 1 and any(
            x.library != "Inductor" and {"rope", "kv_cache"} & set(x.primitives) for x in kernels
        )
        return int(usual) if known or confirmed else 0


def _rows(site: Site) -> int:
    """Of a GEMM's input. A batched GEMM's rows are those of one head."""
    if not site.inputs or site.inner_operator.endswith(("bmm", "_grouped_mm")):
        return 0
    matrices = [shape for shape in site.inputs.shapes if len(shape) > 1]
    return min(prod(matrices[0][:-1]), 1 << 62) if len(matrices) > 1 else 0
