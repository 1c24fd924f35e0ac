"""The wall clock of one trace: what time each step has, and why the GPU waited in it."""
