"""Edits gathered in memory and checked, before anything is written."""

import os
from dataclasses import dataclass
from pathlib import Path

from stilts.core.errors import ToolError
from stilts.workspace.changes import Changeset, Delete, Move, Seen, Step, Write, stamp
from stilts.workspace.diff import unified_diff
from stilts.workspace.matching import replace_once
from stilts.workspace.paths import Workspace
from stilts.workspace.placeholders import new_placeholder
from stilts.workspace.syntax import syntax_error
from stilts.workspace.text import TextFile, decode, read_bytes, read_text


@dataclass
class _File:
    origin: Path | None
    """Where it is on disk now. None for a new file."""
    saved: TextFile | None = None
    """How it is encoded, and what it held at first. Read only once its text is needed."""
    text: str = ""


class Draft:
    """Each change sees the ones before it. Only the final state is checked, by `finish`."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._files: dict[Path, _File] = {}
        self._deleted: list[Path] = []
        self._seen: dict[Path, Seen] = {}

    def exists(self, path: str) -> bool:
        return self._find(self._workspace.resolve(path, write=True)) is not None

    def read(self, path: str) -> str:
        return self._open(path).text

    def create(self, path: str, content: str) -> None:
        real = self._workspace.resolve(path, write=True)
        self._require_free(real, path)
        # Some models put spaces between CJK and Latin characters, and would make a second file.
        if not path.isascii() and " " in path and self.exists(path.replace(" ", "")):
            raise self._workspace.missing(path)
        form = TextFile(content)
        self._files[real] = _File(None, form, form.text)

    def write(self, path: str, content: str) -> None:
        if self.exists(path):
            self._open(path).text = _plain(content)
        else:
            self.create(path, content)

    def replace(self, path: str, old: str, new: str) -> None:
        file = self._open(path)
        old, new = _plain(old), _plain(new)
        if not old and file.text:
            raise ToolError(f"`old` is empty. Give the text in {path} that `new` replaces.")
        if old == new:
            raise ToolError("Nothing changed: `old` and `new` are the same.")
        file.text = _keep_final_newline(file.text, replace_once(path, file.text, old, new))

    def append(self, path: str, new: str) -> None:
        file = self._open(path)
        file.text = _keep_final_newline(file.text, _join_lines(file.text, _plain(new)))

    def prepend(self, path: str, new: str) -> None:
        file = self._open(path)
        new = _plain(new)
        file.text = new + "\n" * bool(new and not new.endswith("\n")) + file.text

    def move(self, path: str, to: str) -> None:
        source, file = self._take(path)
        target = self._workspace.entry(to)
        if to.endswith("/") or os.path.isdir(target):  # noqa: PTH112 - never raises
            to = f"{to or '.'}/{source.name}"
            target = self._workspace.entry(to)
        if target == source:
            raise ToolError(f"Nothing changed: {path} is there already.")
        self._require_free(target, to)
        if self._seen[target] and target not in self._deleted:
            raise ToolError(f"{to} is itself being moved. Make the two moves in separate calls.")
        self._files[target] = file

    def delete(self, path: str) -> None:
        _source, file = self._take(path)
        if file.origin:
            self._deleted.append(file.origin)

    def finish(self) -> Changeset:
        steps: list[Step] = [Delete(path) for path in self._deleted]
        diffs = [self._deletion_diff(path) for path in self._deleted]
        touched = list(self._deleted)
        for path, file in self._files.items():
            if file_steps := self._steps(path, file):
                steps += file_steps
                diffs.append(self._diff(path, file))
                touched += [file.origin or path, path]
        if not steps:
            raise ToolError("Nothing changed: the result is the same as what is there already.")
        seen = {path: self._seen[path] for path in touched}
        return Changeset(self._workspace.root, tuple(steps), seen, "".join(diffs))

    def _find(self, real: Path) -> _File | None:
        if real not in self._seen:
            self._seen[real] = stamp(real)
            if self._seen[real]:
                self._files[real] = _File(origin=real)
        return self._files.get(real)

    def _open(self, path: str) -> _File:
        file = self._find(self._workspace.resolve(path, write=True))
        if file is None:
            raise self._workspace.missing(path)
        if file.origin and file.saved is None:
            if file.origin.is_symlink():
                raise ToolError(f"{path} is a symlink. Move it and edit it in separate calls.")
            data = read_bytes(file.origin, self._workspace.settings)
            if not os.access(file.origin, os.W_OK):
                raise ToolError(f"{path} is read-only. Make it writable first.")
            self._seen[file.origin] = data
            file.saved = decode(data, path)
            file.text = file.saved.text
        return file

    def _take(self, path: str) -> tuple[Path, _File]:
        entry = self._workspace.entry(path)
        if self._find(entry) is None:
            raise self._workspace.missing(path)
        if not entry.is_symlink() and entry.is_dir():
            raise ToolError(f"{path} is a folder. Name one file at a time.")
        return entry, self._files.pop(entry)

    def _require_free(self, real: Path, path: str) -> None:
        if self._find(real):
            raise ToolError(f"{path} already exists. Edit it, or choose another name.")
        if path.endswith("/"):
            raise ToolError(f"{path} names a folder. Name a file in it.")

    def _steps(self, path: Path, file: _File) -> list[Step]:
        steps: list[Step] = []
        if file.origin and file.origin != path:
            steps.append(Move(file.origin, path))
        if file.saved and (file.origin is None or file.text != file.saved.text):
            name = self._workspace.name(path)
            data = file.saved.encode(file.text, name)
            limit = self._workspace.settings.max_file_bytes
            if len(data) > limit:
                raise ToolError(f"{name} would pass workspace.max_file_bytes ({limit:,} bytes).")
            _check(name, file.saved.text if file.origin else None, file.text)
            steps.append(Write(path, data))
        return steps

    def _diff(self, path: Path, file: _File) -> str:
        name = self._workspace.name(path)
        if file.origin is None:
            return unified_diff(None, name, "", file.text)
        old_name = self._workspace.name(file.origin)
        return unified_diff(old_name, name, file.saved.text if file.saved else "", file.text)

    def _deletion_diff(self, path: Path) -> str:
        try:
            text = "" if path.is_symlink() else read_text(path, self._workspace.settings).text
        except ToolError:
            text = ""  # A binary or huge file is shown by its name alone.
        return unified_diff(self._workspace.name(path), None, text, "")


def _check(name: str, before: str | None, after: str) -> None:
    if "\0" in after:
        raise ToolError(f"The new text of {name} holds a NUL character. Write it as an escape.")
    if placeholder := new_placeholder(before or "", after):
        raise ToolError(
            f"The new text of {name} has a placeholder: {placeholder!r}. "
            "Write the real text, or replace only the lines that change."
        )
    error = before is not None and syntax_error(name, after)
    if error and not syntax_error(name, before or ""):
        raise ToolError(
            f"This change would break the syntax of {name} ({error}), so nothing was written. "
            "Correct it and try again."
        )


def _plain(text: str) -> str:
    """The file's own line endings and BOM are put back when it is encoded."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n")


def _join_lines(above: str, below: str) -> str:
    apart = not above or not below or above.endswith("\n") or below.startswith("\n")
    return above + below if apart else f"{above}\n{below}"


def _keep_final_newline(before: str, after: str) -> str:
    """Put back a final newline that was lost, unless removing it was the whole edit."""
    lost = before.endswith("\n") and after and not after.endswith("\n")
    return after + "\n" if lost and after + "\n" != before else after
