"""A piece of text and its place on a page, as a PDF's text layer or OCR gives it."""

from typing import NamedTuple

GUTTER = 0.8
"""The narrowest gap between columns, in the size of the type."""
SOFT_HYPHEN = "\xad"
LEADER = " … "
"""Stands for the row of dots that leads to a page number."""


class Fragment(NamedTuple):
    """Text on one line with no wide gap in it. `y` grows upwards."""

    text: str
    left: float
    right: float
    y: float
    size: float


class StoredPage(NamedTuple):
    fragments: list[Fragment]
    reads_across: bool
    """Whether its lines run from left to right, as `layout` takes them to."""
    may_be_a_scan: bool
