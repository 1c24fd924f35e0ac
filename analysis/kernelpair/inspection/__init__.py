"""A closer look at one part of a finished comparison: a pair, a layer or a step."""
