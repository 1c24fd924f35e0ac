"""The .xplane.pb that JAX, TensorFlow and XLA write."""
