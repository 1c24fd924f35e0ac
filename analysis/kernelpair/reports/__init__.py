"""A Comparison as text, Markdown, HTML, JSON, CSV or a timeline. Imports nothing heavy."""

from kernelpair.reports.choices import FORMATS, format_of
from kernelpair.reports.files import FileExists, default_file_name, export
from kernelpair.reports.rendering import render
from kernelpair.tables import TABLES
from kernelpair.tables.core.table import Scope

__all__ = [
    "FORMATS",
    "TABLES",
    "FileExists",
    "Scope",
    "default_file_name",
    "export",
    "format_of",
    "render",
]
