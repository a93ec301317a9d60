"""Recall among many memories, beside a plain FTS5 search and a scan of the same texts.

    uv run python bench/memory.py [--memories 100000]

The memories are random sentences over the standard library's words, each as frequent as it is
there. All belong to one project, which is the slowest case. Each method runs in a new process,
so the first recall includes importing numpy.
"""

import argparse
import random
import re
import sqlite3
import statistics
import sysconfig
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from stilts.knowledge.memory.memory import Memory
from stilts.knowledge.memory.secrets import holds_secret
from stilts.knowledge.memory.store import Memories

REQUESTS = 40
Search = Callable[[str], list[str]]


def stilts(home: Path) -> Search:
    """As a turn recalls: it counts the accesses too."""
    store = Memories(home, home)

    def search(request: str) -> list[str]:
        found = store.search(request)
        store.count_access(found)
        return [memory.content for memory in found]

    return search


def plain_fts5(home: Path) -> Search:
    db = sqlite3.connect(home / "plain.db")

    def search(request: str) -> list[str]:
        match = " OR ".join(f'"{word}"' for word in request.split())
        rows = db.execute("SELECT text FROM plain(?) ORDER BY rank LIMIT 3", (match,))
        return [text for (text,) in rows]

    return search


def scan(home: Path) -> Search:
    db = sqlite3.connect(home / "plain.db")

    def search(request: str) -> list[str]:
        words = set(request.split())
        texts = (text for (text,) in db.execute("SELECT text FROM plain"))
        return sorted(texts, key=lambda text: -len(words.intersection(text.split())))[:3]

    return search


def lay_out(home: Path, count: int, project: Path) -> list[tuple[str, str]]:
    """Fill both stores. Each request has most of one memory's words, and some others."""
    sources = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    code = " ".join(path.read_text("utf-8", "replace") for path in sources)
    words, rng = re.findall(r"\b[a-z]{3,12}\b", code), random.Random(0)
    texts: list[str] = []
    while len(texts) < count:
        if not holds_secret(text := " ".join(rng.choices(words, k=rng.randint(10, 20))), []):
            texts.append(text)
    store = Memories(home, project)
    store.add_new(Memory(text, project=store.project) for text in texts)
    with sqlite3.connect(home / "plain.db") as db:
        db.execute("CREATE VIRTUAL TABLE plain USING fts5(text, tokenize = porter)")
        db.executemany("INSERT INTO plain VALUES (?)", zip(texts))
    return [
        (" ".join(rng.sample(text.split(), 8) + rng.choices(words, k=rng.randint(0, 20))), text)
        for text in rng.choices(texts, k=REQUESTS)
    ]


def measure(
    method: Callable[[Path], Search],
    home: Path,
    requests: list[tuple[str, str]],
    clock: Callable[[], float],
) -> str:
    search, times, hits = method(home), [], 0
    for request, wanted in requests:
        start = clock()
        hits += wanted in search(request)
        times.append(clock() - start)
    return (
        f"  {method.__name__:11} first {times[0]:.3f} s   then {statistics.median(times[1:]):.3f} s"
        f" (slowest {max(times[1:]):.3f})   found {hits} of {len(requests)}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memories", type=int, default=100_000)
    parser.add_argument("--cpu", action="store_true", help="count CPU time, on a busy machine")
    options = parser.parse_args()
    clock = time.process_time if options.cpu else time.perf_counter
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        requests = lay_out(home, options.memories, home)
        size = (home / "memory.db").stat().st_size
        print(f"{options.memories:,} memories, {size / 1e6:.0f} MB", flush=True)
        for method in (stilts, plain_fts5, scan):
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                print(process.submit(measure, method, home, requests, clock).result(), flush=True)


if __name__ == "__main__":
    main()
