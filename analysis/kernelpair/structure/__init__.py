"""Finds the steps, phases, stacks and layers of one trace."""
