"""Where the copies of attachments are. A log names each from the home, so that it can be moved."""

from pathlib import Path


def folder(state: Path) -> Path:
    return state / "attachments"


def name_of(state: Path, copy: Path) -> str:
    """For `Attachment.kept`. A file that was left where it is has its whole path."""
    return str(copy.relative_to(state) if copy.is_relative_to(folder(state)) else copy)


def path_of(state: Path, kept: str) -> Path:
    return state / kept
