"""Synthetic traces, and the generator that writes them."""
