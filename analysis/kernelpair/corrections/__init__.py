"""Reads, applies and saves the corrections of kernelpair.toml."""
