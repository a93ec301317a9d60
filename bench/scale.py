"""Time and peak memory at a usual size and at ten times it, in 2 GB and 60 s a command.

    uv run python bench/scale.py [workspace] [document] [session] [memories] [--share 1] [--cpu]

Each figure is of a whole `stilts` process, start-up included. The inputs are those of index.py,
documents.py, session.py and memory.py. A stub on a loopback port stands in for the model.
"""

import argparse
import asyncio
import os
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from http.server import ThreadingHTTPServer
from pathlib import Path

import documents
import index
import memory
import session
from capped import Job, Outcome, run, tool

from stilts.store.sessions import Store

SERVER = ThreadingHTTPServer(("127.0.0.1", 0), session.Stub)
URL = f"http://127.0.0.1:{SERVER.server_port}/v1"

Jobs = Iterator[tuple[str, Job]]


def workspace(folder: Path, files: int) -> Jobs:
    index.lay_out(folder, files)
    yield "search_code", tool("search_code", query="buffer size")
    yield "search_index, first", tool("search_index", query=index.QUESTIONS[0])
    yield "search_index, again", tool("search_index", query=index.QUESTIONS[1])
    yield "impact_map", tool("impact_map", target="__init__")
    yield "write_file", tool("write_file", path="new.py", content="rate = 1\n")
    yield "run_shell, first snapshot", tool("run_shell", command="echo 1 >> new.py")
    yield "run_shell, again", tool("run_shell", command="echo 2 >> new.py")
    yield "undo", Job(["undo"])


def document(folder: Path, pages: int) -> Jobs:
    documents.write_pdf(folder / "long.pdf", pages)
    yield "first question", tool("document_ingest", path="long.pdf", query="socket timeout")
    yield "second question", tool("document_ingest", path="long.pdf", query="parse the header")
    yield "ask --attach", Job(["ask", "--attach", "long.pdf", "What is the socket timeout?"])


def conversation(folder: Path, turns: int) -> Jobs:
    os.environ["STILTS_HOME"] = str(home := folder.with_name("home"))
    session.lay_out(folder)
    asyncio.run(session.converse(folder, URL, turns))
    with Store(home) as store:
        (only,) = store.recent()
    yield "one more turn", Job(["ask", "--resume", "--context-window", "8192", "And the last?"])
    yield "sessions export", Job(["sessions", "export", only.id])
    yield "sessions delete", Job(["sessions", "delete", only.id])


def memories(folder: Path, count: int) -> Jobs:
    (home := folder.with_name("home")).mkdir()
    (request, _), *_ = memory.lay_out(home, count, folder)
    yield "recall", tool("recall", query=request)
    yield "remember", tool("remember", content="The pumps are checked on Mondays.")
    yield "memory_review", tool("memory_review")
    yield "ask", Job(["ask", request])
    yield "memory export", Job(["memory", "export"])


def nothing(folder: Path, size: int) -> Jobs:
    yield "list_files in an empty folder", tool("list_files")


SUBJECTS = {
    "workspace": (workspace, 500, "files"),
    "document": (document, 100, "pages"),
    "session": (conversation, 100, "turns"),
    "memories": (memories, 10_000, "memories"),
}


def measure(jobs: Callable[[Path, int], Jobs], size: int, cpu: bool) -> dict[str, Outcome]:
    outcomes = {}
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "project").resolve()).mkdir()
        for name, job in jobs(folder, size):
            outcomes[name] = outcome = run(job, folder, URL, cpu)
            if outcome.status:
                sys.exit(
                    f"{name} failed at {size:,} with {outcome.status}: {outcome.output[-500:]}"
                )
    return outcomes


def figures(outcome: Outcome) -> str:
    return f"{outcome.seconds:7.1f} s {outcome.megabytes:4.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subjects", nargs="*", metavar="SUBJECT", default=list(SUBJECTS))
    parser.add_argument("--share", type=float, default=1, help="multiply every size by this")
    parser.add_argument("--cpu", action="store_true", help="count CPU time, on a busy machine")
    options = parser.parse_args()
    if unknown := set(options.subjects) - SUBJECTS.keys():
        parser.error(f"{unknown.pop()} is not one of {', '.join(SUBJECTS)}")
    threading.Thread(target=SERVER.serve_forever, daemon=True).start()
    for name, outcome in measure(nothing, 0, options.cpu).items():
        print(f"{f'Baseline: {name}':40}{figures(outcome)}")
    for subject in options.subjects:
        jobs, usual, unit = SUBJECTS[subject]
        sizes = [round(usual * options.share) * times for times in (1, 10)]
        small, large = (measure(jobs, size, options.cpu) for size in sizes)
        print(f"{f'{subject}, in {unit}':40}{sizes[0]:17,}{sizes[1]:17,}")
        for name in small:
            print(f"  {name:38}{figures(small[name])}{figures(large[name])}", flush=True)


if __name__ == "__main__":
    main()
