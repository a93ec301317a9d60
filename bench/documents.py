"""Ingesting a long PDF, beside its parser alone, and asking a second question of it.

    uv run python bench/documents.py [--pages 500] [--pdf FILE]

The PDF has 50 lines a page, of the standard library's words. Each figure is of a whole process,
start-up included, and is the median of three. Stilts runs as `stilts tool document_ingest`, and
its memory is that of the larger of its two processes.
"""

import argparse
import json
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import textwrap
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

RUNS = 3
PARSER = """
import pypdfium2
for page in pypdfium2.PdfDocument("long.pdf"):
    page.get_textpage().get_text_range()
"""
STILTS = "from stilts.frontends.cli.main import main; main()"
NO_PARSER = "import sys; sys.modules['stilts.knowledge.documents.pdf'] = None; "
"""With this before it, a run that tried to parse the file would fail."""


def write_pdf(path: Path, pages: int) -> None:
    from reportlab.pdfgen.canvas import Canvas

    sources = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    code = " ".join(source.read_text("utf-8", "replace") for source in sources)
    words, rng, canvas = re.findall(r"\b[a-z]{2,12}\b", code), random.Random(0), Canvas(str(path))
    for number in range(1, pages + 1):
        canvas.setFont("Helvetica-Bold", 14)
        canvas.drawString(60, 790, f"Section {number}")
        text = canvas.beginText(60, 765)
        text.setFont("Helvetica", 10)
        for _ in range(10):
            text.textLines([*textwrap.wrap(" ".join(rng.choices(words, k=120)), 95)[:5], ""])
        canvas.drawText(text)
        canvas.showPage()
    canvas.save()


def measure(folder: Path, cpu: bool, code: str, *arguments: str) -> tuple[float, float]:
    """Seconds and peak megabytes."""
    command, start = [sys.executable, "-c", code, *arguments], time.perf_counter()
    environment = os.environ | {"STILTS_HOME": str(folder / "home")}
    process = subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"It failed: {command}")
    seconds = usage.ru_utime + usage.ru_stime if cpu else time.perf_counter() - start
    return seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def one_round(folder: Path, cpu: bool) -> dict[str, tuple[float, float]]:
    def ask(code: str, query: str) -> tuple[float, float]:
        arguments = json.dumps({"path": "long.pdf", "query": query})
        return measure(folder, cpu, code, "tool", "document_ingest", arguments)

    shutil.rmtree(folder / "home", ignore_errors=True)
    return {
        "PDFium alone": measure(folder, cpu, PARSER),
        "Stilts, first question": ask(STILTS, "socket timeout"),
        "Stilts, second question": ask(NO_PARSER + STILTS, "parse the header"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=500)
    parser.add_argument("--pdf", type=Path, help="use this file")
    parser.add_argument("--cpu", action="store_true", help="count CPU time, on a busy machine")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "long.pdf")
        if options.pdf:
            shutil.copyfile(options.pdf, path)
        else:
            # A child starts with its parent's peak memory, so this one must stay small.
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                process.submit(write_pdf, path, options.pages).result()
        rounds = [one_round(path.parent, options.cpu) for _ in range(RUNS)]
    times = {name: statistics.median(each[name][0] for each in rounds) for name in rounds[0]}
    for name, seconds in times.items():
        print(f"{name:24} {seconds:5.2f} s  {max(each[name][1] for each in rounds):4.0f} MB")
    print(f"The first question may take {1.5 * times['PDFium alone'] + 2:.2f} s and 500 MB.")


if __name__ == "__main__":
    main()
