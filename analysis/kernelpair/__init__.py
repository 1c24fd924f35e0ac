"""Compare two GPU profiler traces. What this module exports is the public API."""

from kernelpair.model.options import Options, TraceInput
from kernelpair.model.problems import InputError
from kernelpair.pipeline.run import compare, stream

__all__ = ["InputError", "Options", "TraceInput", "compare", "stream"]
