"""File names as callers give them."""

from os import PathLike

FilePath = str | PathLike[str]
