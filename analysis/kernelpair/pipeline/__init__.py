"""Runs the stages in order, and says how far they have got."""
