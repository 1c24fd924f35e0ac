"""Chrome trace JSON: the PyTorch profiler, JAX and XLA, and the legacy autograd profiler."""
