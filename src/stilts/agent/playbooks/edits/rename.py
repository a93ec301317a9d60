"""Renaming a name or a file. The model says which; code does the rest."""

import re
from pathlib import PurePosixPath

from stilts.agent.executor import Outcome
from stilts.agent.narrow import Question, extract
from stilts.agent.playbooks.steps import literals, trees
from stilts.agent.playbooks.steps.source import CALLABLE, Edit, Source, apply
from stilts.agent.playbooks.steps.task import Task
from stilts.agent.run import Run
from stilts.core.errors import ToolError

_NAMES = Question(
    "Give the old name and the new name.",
    [
        ("Let's call it fetch_user from now on, not load_user", "Rename: load_user -> fetch_user"),
        ("in parse(), the variable t should be named token", "Rename: t -> token"),
    ],
    opening="Rename:",
)
_PAIR = re.compile(r"[`'\"]?(\w+)\W*-> ?[`'\"]?(\w+)\W*")


async def rename(run: Run, task: Task) -> Outcome | None:
    if len(task.paths) == len(task.missing_paths) == 1:
        old, new = PurePosixPath(task.paths[0]), task.missing_paths[0]
        to = new if "/" in new else old.with_name(new).as_posix()
        return await run.call("move_file", path=task.paths[0], to=to)
    index = run.executor.context.index

    def is_pair(text: str) -> bool:
        pair = _PAIR.fullmatch(text)
        said = pair and all(literals.has_word(task.text, name) for name in pair.groups())
        return bool(pair and said and pair[1] != pair[2] and index.mentions(pair[1]))

    pair = _PAIR.fullmatch(
        await extract(run, _NAMES.about(task.text), is_pair, max_tokens=40) or ""
    )
    if not pair:
        return None
    edits = _edits(run, task, pair[1], pair[2])
    return await apply(run, *edits) if edits else None


def _edits(run: Run, task: Task, old: str, new: str) -> list[Edit]:
    index = run.executor.context.index
    paths, first, last = index.mentions(old), 1, 10**9
    if not index.definitions(old):  # A local name, so the request may say whose.
        functions = [s for s in (*task.symbols, *task.homonyms) if s.kind in CALLABLE]
        if functions:
            paths, first, last = [functions[0].path], functions[0].start, functions[0].end
        paths = [path for path in paths if not task.paths or path in task.paths]
    edits = []
    for path in paths:
        source = Source.load(run, path)
        if _identifiers(source, old, first, last) and _identifiers(source, new, first, last):
            if any(symbol.name == new for symbol in source.symbols) or first > 1:
                raise ToolError(f"{path} already uses the name {new}. Choose another.")
        if (text := _renamed(source, old, new, first, last)) != source.text:
            edits.append(Edit(source, Source(path, text)))
    return edits


def _renamed(source: Source, old: str, new: str, first: int, last: int) -> str:
    """A name that is no English word is renamed in comments, strings and docs too."""
    if literals.code_names(old) and first == 1:
        return re.sub(rf"(?<!\w){re.escape(old)}(?!\w)", new, source.text)
    data = bytearray(source.text.encode())
    for start, end in reversed(_identifiers(source, old, first, last)):
        data[start:end] = new.encode()
    return data.decode()


def _identifiers(source: Source, name: str, first: int, last: int) -> list[tuple[int, int]]:
    return [
        (node.start_byte, node.end_byte)
        for node in trees.nodes(source, first, last)
        if "identifier" in node.type and not node.children and node.text == name.encode()
    ]
