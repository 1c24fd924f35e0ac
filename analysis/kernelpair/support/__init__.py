"""Helpers that know nothing of GPUs."""
