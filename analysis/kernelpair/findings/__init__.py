"""Explains a comparison: the verdict, warnings, fusion differences and opportunities."""
