"""A request, with what code can observe about it."""

import asyncio
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath

from stilts.agent.attachments.showing import fresh
from stilts.agent.playbooks.steps import literals
from stilts.agent.run import Run
from stilts.core.errors import ToolError
from stilts.knowledge.index import Index, Symbol
from stilts.knowledge.standing import is_test
from stilts.workspace.paths import Workspace
from stilts.workspace.walk import walk

_FEW_FILES = 10
_MOST_NAMES = 60
_MOST_NAMESAKES = 3
_FILE_SUFFIX = re.compile(
    r"\.(py|[cm]?js|[jt]sx?|go|rs|[ch]|cpp|java|kt|rb|php|cs|swift|sh|sql|html|css|md|rst|txt"
    r"|jsonl?|toml|ya?ml|ini|cfg|conf|xml|[ct]sv|log|pdf|docx|xlsx|pptx|epub)$",
    re.IGNORECASE,
)
_ARGUMENTS = re.compile(r"""(?<=\w)\([^()]*["'][^()]*""")
_LIBRARY = re.compile(r"[A-Z][a-z]+\.js|(?:node|console|math)\.(?:js|log)")


@dataclass(frozen=True)
class Task:
    text: str
    files: Sequence[str]
    """All of the workspace's."""
    paths: Sequence[str] = ()
    """The files that the request names, or else those that came attached to it."""
    missing_paths: Sequence[str] = ()
    symbols: Sequence[Symbol] = ()
    """The definitions of the names that it writes as code."""
    homonyms: Sequence[Symbol] = ()
    """Definitions that are called what one of its plain words is. It may mean the word."""
    unknown_names: Sequence[str] = ()
    """Names written as code that no file holds."""
    size: int = 0
    """Of all the files, in bytes."""

    @property
    def is_small(self) -> bool:
        """A small project lacks most of any request's words, so a search proves little there."""
        return len(self.files) <= _FEW_FILES


async def observe(run: Run, text: str) -> Task:
    context, attached = run.executor.context, fresh(run.log)

    def look() -> Task:
        entries = walk(context.workspace).files
        files, size = [e.name for e in entries], sum(e.stat.st_size for e in entries)
        spelled = literals.path_like(text)
        files += [
            path for path in spelled if path not in files and _is_file(context.workspace, path)
        ]
        named, outside_calls = named_files(text, files), _ARGUMENTS.sub("(", text)
        # A file that is passed to a call is its input, and not what the request is about.
        paths = named if outside_calls == text else named_files(outside_calls, files)
        paths = paths or [name for name in attached if name in files]
        present = [*named, *paths, *run.log.attachments]
        known = {part.lower() for path in present for part in (path, PurePosixPath(path).name)}
        missing = [
            path
            for path in spelled
            if is_file_name(path)
            and not any(name.endswith(path.lower().removeprefix("./")) for name in known)
        ]
        rest = text
        for path in sorted([*known, *missing], key=len, reverse=True):
            rest = (
                re.sub(_whole_path(path), " ", rest, flags=re.IGNORECASE) if "." in path else rest
            )
        context.index.refresh(context.emit)
        return Task(text, files, paths, missing, *_names(context.index, rest, paths), size)

    return await asyncio.to_thread(look)


def named_files(text: str, files: Sequence[str]) -> list[str]:
    """In the order of their mention, by whole path or else by name."""
    lowered = text.lower().replace("\\", "/")
    by_name: dict[str, list[tuple[int, int, str]]] = {}
    for file in files:
        name = file.rpartition("/")[2]
        # LICENSE and Makefile are names too, but only as they are spelled.
        stem = name.partition(".")[0]
        is_bare = "/" not in file and (stem.isupper() or (stem == name and stem.istitle()))
        case = re.IGNORECASE if stem in ("README", "CHANGELOG") else re.NOFLAG
        if is_bare and len(stem) > 3 and (found := re.search(_whole_path(stem), text, case)):
            by_name.setdefault(name, []).append((0, found.start(), file))
        if "." in name and name.lower() in lowered:
            parts = file.lower().split("/")
            for skipped in range(len(parts)):
                if found := re.search(_whole_path("/".join(parts[skipped:])), lowered):
                    by_name.setdefault(name, []).append((skipped, found.start(), file))
                    break
    closest = [
        (position, file)
        for found in by_name.values()
        for skipped, position, file in sorted(found)[:_MOST_NAMESAKES]
        if skipped == min(found)[0]
    ]
    return list(dict.fromkeys(file for _, file in sorted(closest)))


def is_file_name(text: str) -> bool:
    """Not so a dotted name, such as `Cart.total` or Node.js."""
    return bool(_FILE_SUFFIX.search(text)) and not _LIBRARY.fullmatch(text)


def shadows(path: str, other: str) -> bool:
    """Python imports a package in place of a module of the same name."""
    return path == f"{other.removesuffix('.py')}/__init__.py"


def _is_file(workspace: Workspace, path: str) -> bool:
    """One that .gitignore hides from a listing is there all the same."""
    with suppress(ToolError, OSError):
        return workspace.name(file := workspace.resolve(path)) == path and file.is_file()
    return False


def _whole_path(path: str) -> str:
    return rf"(?<![\w/.-])(?:\./|/\S*/)?{re.escape(path)}(?![\w/-]|\.\w)"


def _names(
    index: Index, text: str, paths: Sequence[str]
) -> tuple[list[Symbol], list[Symbol], list[str]]:
    code = literals.code_names(text)[:_MOST_NAMES]
    outside_calls = _ARGUMENTS.sub("(", text)
    symbols, unknown = [], []
    for name in code:
        bare = re.split(r"\.|::", name)[-1]
        found = index.definitions(name) or index.definitions(bare)
        symbols += _nearest(found, paths)
        if not found and not index.mentions(bare) and name in outside_calls:
            unknown.append(name)
    plain = [word for word in literals.names(text)[:_MOST_NAMES] if word not in code]
    homonyms = [
        symbol
        for word in plain
        for symbol in _nearest([s for s in index.definitions(word) if s.name == word], paths)
        if len(word) > 2
    ]
    # Within a sentence, a capital marks a name.
    proper = [s for s in homonyms if re.search(rf"[\w'] {s.name}\b", text) and s.name.istitle()]
    symbols += [symbol for symbol in proper if symbol.kind == "class"]
    return symbols, [symbol for symbol in homonyms if symbol not in symbols], unknown


def _nearest(symbols: list[Symbol], paths: Sequence[str]) -> list[Symbol]:
    live = [s for s in symbols if not any(shadows(other.path, s.path) for other in symbols)]
    live = [s for s in live if s.kind in ("function", "class") and not is_test(s.path)] or live
    return ([symbol for symbol in symbols if symbol.path in paths] or live)[:_MOST_NAMESAKES]
