"""Cuts the kernels of a trace into steps, and tells which steps are fit to compare."""
