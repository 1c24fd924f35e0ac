"""A path to plain bytes: pipes, compression and encodings."""
