"""Published packages as material for tasks: their code, and manuals made of their descriptions."""

import shutil
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

from stilts.app.home import home
from stilts.core.errors import StiltsError

_PDF_COLUMNS, _PDF_LINES = 100, 55


def cached(package: str) -> Path:
    return home() / "eval-packages" / package


def fetch(package: str) -> None:
    """Unpack a package into the cache, where it appears whole or not at all."""
    folder = cached(package)
    folder.parent.mkdir(parents=True, exist_ok=True)
    if uv := shutil.which("uv"):
        install = [uv, "pip", "install", "--python", sys.executable]
    else:
        install = [sys.executable, "-m", "pip", "install"]
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        target = Path(scratch, "package")
        command = [*install, "--quiet", "--no-deps", "--target", str(target), package]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise StiltsError(f"uv or pip could not fetch {package}: {done.stderr.strip()[-400:]}")
        if not folder.exists():
            target.rename(folder)


def copy_code(package: str, root: Path) -> None:
    from_installer = shutil.ignore_patterns("*.dist-info", "__pycache__", "bin", ".lock")
    shutil.copytree(cached(package), root, ignore=from_installer, dirs_exist_ok=True)


def write_manual(package: str, path: Path) -> None:
    """Save the package's long description in the format that the path's suffix names."""
    metadata = next(cached(package).glob("*.dist-info/METADATA")).read_text(encoding="utf-8")
    _, _, description = metadata.partition("\n\n")
    match path.suffix.lower():
        case ".pdf":
            _write_pdf(description, path)
        case ".docx":
            _write_docx(description, path)
        case _:
            path.write_bytes(description.encode())


def _write_docx(text: str, path: Path) -> None:
    from docx import Document

    manual = Document()
    for paragraph in text.split("\n\n"):
        manual.add_paragraph(paragraph)
    manual.save(str(path))


def _write_pdf(text: str, path: Path) -> None:
    from reportlab.pdfgen.canvas import Canvas  # type: ignore[import-untyped]

    rows = [row for line in text.splitlines() for row in textwrap.wrap(line, _PDF_COLUMNS) or [""]]
    canvas = Canvas(str(path))
    while rows:
        block = canvas.beginText(40, 800)
        block.setFont("Helvetica", 10)
        for row in rows[:_PDF_LINES]:
            block.textLine(row)
        canvas.drawText(block)
        canvas.showPage()
        del rows[:_PDF_LINES]
    canvas.save()
