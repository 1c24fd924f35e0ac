"""The many Traces of a file or a folder to the one that is compared."""
