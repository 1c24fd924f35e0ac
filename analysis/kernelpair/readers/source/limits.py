"""Bounds on what a file may ask of us, far above any real trace."""

EVENT_BYTES = 64 << 20  # one event, or the metadata before or after the events
EVENT_OBJECTS = 500_000  # objects inside one event
NESTING = 200  # arrays and objects inside one event
DECOMPRESSED_BYTES = 256 << 30
EXPANSION = 1000  # decompressed bytes for each byte of the file,
EXPANSION_FROM_BYTES = 64 << 20  # once there are this many
COMPRESSION_LAYERS = 4
FILES = 10_000  # in an archive, or in one level of a folder
