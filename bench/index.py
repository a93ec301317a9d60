"""First index, search time and peak memory on 500 and 5,000 files, beside two baselines.

    uv run python bench/index.py [--files 500 5000]

The files are the standard library's smaller modules, copied as often as it takes. Each
measurement runs in a process of its own. It needs Linux or macOS.
"""

import argparse
import random
import re
import resource
import shutil
import sqlite3
import statistics
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice
from multiprocessing import get_context
from pathlib import Path

from stilts.knowledge.index import Index
from stilts.workspace.paths import Workspace

LARGEST_FILE = 30_000
QUESTIONS = (
    "Which function splits a URL into its parts?",
    "What is the default buffer size?",
    "Where is a temporary folder removed?",
    "Which class reads a configuration file?",
    "How does the test check that an error is raised for a value of the wrong type?",
)

Search = Callable[[str], object]


def stilts(root: Path) -> Search:
    """As a tool searches: it looks for changed files first."""
    index = Index(Workspace(root), root.with_name("index"))
    index.refresh()
    return lambda question: (index.refresh(), index.search(question))


def plain_fts5(root: Path) -> Search:
    """Whole files, with no parsing and no look for changes."""
    db = sqlite3.connect(root.with_name("plain.db"))
    with db:
        db.execute("CREATE VIRTUAL TABLE plain USING fts5(text, tokenize = porter)")
        texts = ((path.read_text("utf-8", "replace"),) for path in root.rglob("*.py"))
        db.executemany("INSERT INTO plain VALUES (?)", texts)

    def search(question: str) -> object:
        match = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", question))
        return db.execute("SELECT text FROM plain(?) ORDER BY rank LIMIT 8", (match,)).fetchall()

    return search


def no_index(root: Path) -> Search:
    """Read every file and count the question's words in it."""

    def search(question: str) -> object:
        words = question.lower().encode().split()
        return max(root.rglob("*.py"), key=lambda path: sum(map(path.read_bytes().count, words)))

    return search


def lay_out(root: Path, count: int) -> int:
    """Copy `count` files, and return their size."""
    library = Path(sysconfig.get_path("stdlib"))
    sources = [
        path
        for path in sorted(library.rglob("*.py"))
        if "site-packages" not in path.parts and path.stat().st_size <= LARGEST_FILE
    ]
    random.Random(0).shuffle(sources)
    for number, source in enumerate(islice(cycle(sources), count)):
        target = root / f"copy{number // len(sources)}" / source.relative_to(library)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
    # A file that has only just been written is read again by every refresh.
    time.sleep(2.1)
    return sum(path.stat().st_size for path in root.rglob("*.py"))


def measure(method: Callable[[Path], Search], root: Path, clock: Callable[[], float]) -> str:
    start = clock()
    search = method(root)
    indexing = clock() - start
    searches = []
    for question in QUESTIONS:
        start = clock()
        search(question)
        searches.append(clock() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (1e6 if sys.platform == "darwin" else 1e3)
    return (
        f"  {method.__name__:11} first index {indexing:5.1f} s   "
        f"search {statistics.median(searches):.3f} s (slowest {max(searches):.3f})   "
        f"peak {megabytes:.0f} MB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, nargs="+", default=[500, 5_000])
    parser.add_argument("--cpu", action="store_true", help="count CPU time, on a busy machine")
    options = parser.parse_args()
    clock = time.process_time if options.cpu else time.perf_counter
    for count in options.files:
        with tempfile.TemporaryDirectory() as scratch:
            root = Path(scratch, "workspace")
            print(f"{count:,} files, {lay_out(root, count) / 1e6:.0f} MB")
            for method in (stilts, plain_fts5, no_index):
                with ProcessPoolExecutor(1, get_context("spawn")) as process:
                    print(process.submit(measure, method, root, clock).result(), flush=True)


if __name__ == "__main__":
    main()
