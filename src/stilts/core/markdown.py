"""Putting other text into Markdown."""

import re


def fenced(text: str, language: str = "") -> str:
    """A code block that no run of backticks in the text can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"
