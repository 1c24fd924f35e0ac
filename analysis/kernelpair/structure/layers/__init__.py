"""Finds the stacks of layers in a run of kernels. Knows nothing of steps."""
