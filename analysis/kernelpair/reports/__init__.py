"""A Comparison as text, Markdown, HTML, JSON, CSV or a timeline. Imports nothing heavy."""

from kernelpair.reports.choices import FORMATS, TABLES, Format, Scope, format_of
from kernelpair.reports.files import FileExists, default_file_name, export
from kernelpair.reports.filtering import matches
from kernelpair.reports.rendering import render

__all__ = [
    "FORMATS",
    "TABLES",
    "FileExists",
    "Format",
    "Scope",
    "default_file_name",
    "export",
    "format_of",
    "matches",
    "render",
]
