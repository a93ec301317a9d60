"""Renaming a name or a file. The model says which; code does the rest."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from stilts.agent.executor import Outcome
from stilts.agent.narrow import Question, extract
from stilts.agent.playbooks.steps import literals, trees
from stilts.agent.playbooks.steps.source import CALLABLE, Edit, Source, apply
from stilts.agent.playbooks.steps.task import Task
from stilts.agent.run import Run
from stilts.core.errors import ToolError
from stilts.knowledge.standing import is_changelog
from stilts.knowledge.terms import terms

if TYPE_CHECKING:
    from tree_sitter import Node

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


async def make_private(run: Run, task: Task) -> Outcome | None:
    """In Python, that is a rename whose new name nobody would spell out."""
    named = {symbol.name for symbol in task.symbols if symbol.path.endswith(".py")}
    if len(named) != 1 or (old := named.pop()).startswith("_"):
        return None
    rest = set(terms(task.text)) - set(terms(" ".join([task.symbols[0].qualified, *task.paths])))
    if rest - set(terms("make mark function method class constant")) != set(terms("private")):
        return None
    return await apply(run, *_edits(run, task, old, f"_{old}"))


def _edits(run: Run, task: Task, old: str, new: str) -> list[Edit]:
    index = run.executor.context.index
    # A changelog tells of the name as it was.
    paths, function = [path for path in index.mentions(old) if not is_changelog(path)], None
    if not index.definitions(old):  # A local name, so the request may say whose.
        function = next((s for s in (*task.symbols, *task.homonyms) if s.kind in CALLABLE), None)
        paths = (
            [function.path] if function else [p for p in paths if not task.paths or p in task.paths]
        )
    edits = []
    for path in paths:
        source = Source.load(run, path)
        first, last = (function.start, function.end) if function else (1, len(source.lines))
        uses = [
            n for n in trees.identifiers(source, old, first, last) if _is_ours(run, task, source, n)
        ]
        is_taken = function or any(symbol.name == new for symbol in source.symbols)
        if uses and is_taken and trees.identifiers(source, new, first, last):
            raise ToolError(f"{path} already uses the name {new}. Choose another.")
        # A name that is no English word is renamed in comments, strings and docs too.
        if literals.code_names(old) and not function:
            text = re.sub(rf"(?<!\w){re.escape(old)}(?!\w)", new, source.text)
        else:
            text = _replaced(source, uses, new)
        if text != source.text:
            edits.append(Edit(source, Source(path, text)))
    return edits


def _is_ours(run: Run, task: Task, source: Source, name: "Node") -> bool:
    """Not so a member of another library, as in `json.load` or `Math.max`."""
    dot = name.prev_sibling
    if not (dot and dot.type in (".", "::") and dot.prev_sibling):
        return True
    owner = trees.text_of(dot.prev_sibling)
    is_library = owner.isidentifier() and (owner[0].isupper() or f"import {owner}\n" in source.text)
    is_here = any(owner in PurePosixPath(path).with_suffix("").parts for path in task.files)
    return not is_library or is_here or bool(run.executor.context.index.definitions(owner))


def _replaced(source: Source, uses: Sequence["Node"], new: str) -> str:
    data = bytearray(source.text.encode())
    for node in reversed(uses):
        data[node.start_byte : node.end_byte] = new.encode()
    return data.decode()
