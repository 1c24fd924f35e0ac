"""A small file that stands in for a trace. docs/snapshots.md defines it."""
