"""Rewrites the committed sample pairs."""

from sample_traces.generator.pairs import write_pairs

for path in write_pairs():
    print(path)
