"""Saves corrections. Imports nothing heavy until it runs."""

from __future__ import annotations

from kernelpair.model.corrections import Corrections
from kernelpair.reports.files import check_target, write_file


def save(corrections: Corrections) -> Corrections:
    """Adds the unsaved ones to their file, and gives what that then holds. Raises InputError."""
    from kernelpair.corrections.file import with_unsaved

    target = check_target(corrections.path, [], overwrite=True)
    text, saved = with_unsaved(corrections)
    write_file(corrections.path, target, [text], overwrite=True)
    return saved
