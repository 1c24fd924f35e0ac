"""Pairs the kernels of two traces that do the same work."""
