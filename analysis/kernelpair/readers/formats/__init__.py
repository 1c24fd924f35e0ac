"""Bytes to a Recording. `detect` lists the formats."""
