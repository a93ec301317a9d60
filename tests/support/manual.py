"""The manual's pages, and the parts of them that are generated."""

import os
from pathlib import Path

ROOT = Path(__file__).parents[2]


def page(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def check_generated(name, after, generated):
    """The page must end in `generated`, from the first `after` on. UPDATE_DOCS=1 makes it so."""
    prose, mark, rest = page(name).partition(after)
    assert mark, f"{name} has lost {after!r}."
    if os.environ.get("UPDATE_DOCS"):
        (ROOT / "docs" / name).write_text(prose + mark + (rest := generated), "utf-8")
    assert rest == generated, f"docs/{name} is out of date. Run this test with UPDATE_DOCS=1."


def table(heads, rows):
    lines = [" | ".join(cell.replace("|", "\\|") for cell in row) for row in (heads, *rows)]
    head, *body = (f"| {line} |\n" for line in lines)
    return "".join([head, "|---" * len(heads), "|\n", *body])
