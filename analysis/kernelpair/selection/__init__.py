"""Chooses which steps count."""
