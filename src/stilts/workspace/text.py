"""Bytes to text, and edited text back to bytes in the file's own form."""

import math
import stat
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, repeat
from pathlib import Path

from stilts.core.errors import ToolError
from stilts.workspace.diff import line_opcodes, split_lines
from stilts.workspace.settings import WorkspaceSettings


@dataclass(frozen=True)
class TextFile:
    """The default is the form of a new file."""

    raw: str = ""
    """With its own line endings, without a byte order mark."""
    encoding: str = "utf_8"
    bom: bool = False

    @cached_property
    def text(self) -> str:
        """With every line ending as LF."""
        return self.raw.replace("\r" if self._newline == "\r" else "\r\n", "\n")

    @cached_property
    def _newline(self) -> str:
        """The commonest line ending. A lone CR ends lines only in a file with no LF."""
        if "\r" not in self.raw:
            return "\n"
        if "\n" not in self.raw:
            return "\r"
        return "\r\n" if 2 * self.raw.count("\r\n") > self.raw.count("\n") else "\n"

    def encode(self, text: str, name: str = "The file") -> bytes:
        """`text` in this file's encoding and line endings."""
        try:
            return ("\ufeff" * self.bom + self._with_endings(text)).encode(self.encoding)
        except UnicodeEncodeError as error:
            raise ToolError(
                f"{name} is saved as {self.encoding.replace('_', '-')}, which cannot hold "
                f"{error.object[error.start]!r}. Use another character or an escape."
            ) from None

    def _with_endings(self, text: str) -> str:
        if self.text.replace("\n", self._newline) == self.raw:
            return text.replace("\n", self._newline)
        # The endings are mixed, so each line keeps its own, or takes that of the one it replaces.
        raw, new = split_lines(self.raw), split_lines(text)
        lines = []
        for tag, start, end, new_start, new_end in line_opcodes(split_lines(self.text), new):
            if tag == "equal":
                lines += raw[start:end]
            else:
                endings = chain(map(self._ending, raw[start:end]), repeat(self._newline))
                lines += [line.replace("\n", next(endings)) for line in new[new_start:new_end]]
        return "".join(lines)

    def _ending(self, line: str) -> str:
        return next((end for end in ("\r\n", "\n") if line.endswith(end)), self._newline)


def decode(data: bytes, name: str = "The file", legacy: str = "cp1252") -> TextFile:
    """`legacy` is the encoding of a file that is not Unicode."""
    from charset_normalizer import from_bytes

    # In order of preference: almost any bytes fit the last.
    encodings = ["utf_8", "utf_16", legacy]
    # Its guesses by mess and language misread short or unusual UTF-8, so they are turned off
    # and every encoding that fits all the bytes comes back.
    matches = from_bytes(
        data,
        cp_isolation=encodings,
        threshold=math.inf,
        steps=1,
        chunk_size=8,
        preemptive_behaviour=False,
    )
    match = min(matches, key=lambda match: encodings.index(match.encoding), default=None)
    if match is None or "\0" in str(match):
        raise ToolError(
            f"{name} is binary, or in an encoding other than UTF-8, UTF-16 with a BOM or {legacy}."
        )
    byte_order = {b"\xff\xfe": "utf_16_le", b"\xfe\xff": "utf_16_be"}
    encoding = byte_order[data[:2]] if match.encoding == "utf_16" else match.encoding
    return TextFile(str(match), encoding, match.bom)


def read_bytes(path: Path, limit: int | WorkspaceSettings) -> bytes:
    """A number is a fixed limit. Given the settings, a refusal names the one to raise."""
    if isinstance(limit, int):
        most, rule = limit, "the limit is"
    else:
        most, rule = limit.max_file_bytes, "workspace.max_file_bytes allows"
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise ToolError(f"{path.name} is a folder. Name a file in it.")
        if not stat.S_ISREG(status.st_mode):
            raise ToolError(f"{path.name} is not a regular file.")
        if status.st_size > most:
            raise ToolError(
                f"{path.name} is too large: {status.st_size:,} bytes, and {rule} {most:,}."
            )
        return path.read_bytes()
    except OSError as error:
        raise ToolError(f"Cannot read {path.name}: {error.strerror}.") from None


def read_text(path: Path, limit: int | WorkspaceSettings) -> TextFile:
    return decode(read_bytes(path, limit), path.name)
