"""Files to Traces: one module a format, each ending in `assemble`."""
