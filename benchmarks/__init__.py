"""Measures speed and memory on synthetic traces: `python -m benchmarks --help`."""
