"""Recall of the index on questions about real packages, beside plain FTS5 BM25.

    uv run python bench/retrieval.py [--tuning] [--embedding local] [--packages FOLDER]

It fetches the packages with uv and npm, and runs none of their code.
"""

import argparse
import re
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from collections import defaultdict
from pathlib import Path

from stilts.knowledge.index import Index, Passage
from stilts.knowledge.outline import outlines, split_lines
from stilts.knowledge.passages import cut
from stilts.knowledge.settings import IndexSettings
from stilts.workspace.paths import Workspace
from stilts.workspace.text import read_text

DEPTHS = (1, 3, 5)


class PlainSearch:
    """The same passages in one stemmed FTS5 column, asked for any word of the question."""

    def __init__(self, root: Path, paths: list[str]) -> None:
        texts = {path: read_text(root / path, sys.maxsize).text for path in paths}
        self._passages = [
            Passage(path=path, start=c.start, end=c.end, text=c.text, symbol=c.symbol)
            for path, outline in outlines(texts).items()
            for c in cut(path, split_lines(texts[path]), outline)
        ]
        self._db = sqlite3.connect(":memory:")
        self._db.execute("CREATE VIRTUAL TABLE plain USING fts5(text, tokenize = porter)")
        rows = ((i, f"{p.path}\n{p.text}") for i, p in enumerate(self._passages))
        self._db.executemany("INSERT INTO plain (rowid, text) VALUES (?, ?)", rows)

    def search(self, question: str) -> list[Passage]:
        match = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", question))
        rows = self._db.execute("SELECT rowid FROM plain(?) ORDER BY rank LIMIT 8", (match,))
        return [self._passages[i] for (i,) in rows]


def fetch(package: str, folder: Path) -> Path:
    registry, _, name = package.partition(":")
    target = folder / name
    if not target.exists() and registry == "pypi":
        install = ["uv", "pip", "install", "-q", "--no-deps", "--no-build", "--target", target]
        subprocess.run([*install, name], check=True)
    elif not target.exists():
        packed = subprocess.check_output(["npm", "pack", "-s", name], cwd=folder, text=True)
        with tarfile.open(folder / packed.strip()) as archive:
            archive.extractall(target, filter="data")
    return target if registry == "pypi" else target / "package"


def is_answer(passage: Passage, answer: str) -> bool:
    file, mark, rest = re.fullmatch(r"([^#~]*)([#~]?)(.*)", answer).groups()
    if file and not f"/{passage.path}".endswith(f"/{file}"):
        return False
    return f".{rest}." in f".{passage.symbol}." if mark == "#" else rest in passage.text


def position(passages: list[Passage], answers: list[str]) -> float:
    right = (n for n, p in enumerate(passages, 1) if any(is_answer(p, a) for a in answers))
    return next(right, float("inf"))


def measure(folder: Path, tuning: bool, settings: IndexSettings) -> dict[str, list[float]]:
    positions = defaultdict(list)
    labelled = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    for package, questions in labelled["tuning" if tuning else "held_out"].items():
        root = fetch(package, folder)
        index = Index(Workspace(root), folder / f"index-{settings.embedding}", settings)
        index.refresh()
        index.embed()
        plain = PlainSearch(root, index.files())
        for question, answers in questions.items():
            results = {"plain FTS5 BM25": plain.search(question), "Stilts": index.search(question)}
            if settings.embedding == "hashed":
                results["Stilts, hashed vectors"] = index.search(question, vectors=True)
            for name, passages in results.items():
                positions[name].append(position(passages, answers))
        index.close()
    return positions


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--tuning", action="store_true", help="use the questions that were tuned on"
    )
    parser.add_argument("--embedding", choices=["hashed", "local"], default="hashed")
    parser.add_argument("--packages", type=Path, help="a folder that keeps them between runs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.packages or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        positions = measure(folder, options.tuning, IndexSettings(embedding=options.embedding))
    print(f"{len(positions['Stilts'])} {'tuning' if options.tuning else 'held-out'} questions")
    for name, found in positions.items():
        recalls = (f"recall@{k} {sum(p <= k for p in found) / len(found):.2f}" for k in DEPTHS)
        print(f"{name:24}", *recalls, sep="  ")


if __name__ == "__main__":
    main()
