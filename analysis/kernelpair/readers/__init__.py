"""Files to Traces. The data passes through `source`, `formats`, `assembly` and `ranks`."""
