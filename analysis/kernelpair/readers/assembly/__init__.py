"""A Recording to one Trace for each rank and device."""
