"""Shapes, rooflines, source lines, and the ranked list of what to fix."""
