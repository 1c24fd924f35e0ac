"""Widgets draw what they are given, and know nothing of traces."""
