"""Reading a unified diff as models write it: the counts in hunk headers are never trusted."""

import re
from dataclasses import dataclass, field

from stilts.core.errors import ToolError

NO_FILE = "/dev/null"

_HUNK_HEADER = re.compile(r"@@ *-(\d{1,9})(?:,(\d+))?")
_GIT_HEADER = re.compile(r'diff --git ("?a/.+?) ("?b/.+)|diff --git (\S+) (\S+)')
_FENCE = re.compile(r"`{3,}")
_TIMESTAMP = re.compile(r"\t.*| \d{4}-\d\d-\d\d \d\d:.*")
_UNSUPPORTED = ("GIT binary patch", "Binary files ", "copy from ", "new mode ")
_MARKS = (" ", "+", "-", "\\")


@dataclass
class Hunk:
    header: str
    lines: list[str] = field(default_factory=list)

    @property
    def start(self) -> int | None:
        """The index of its first line, as the header states it."""
        numbers = _HUNK_HEADER.match(self.header)
        if numbers is None:
            return None
        return int(numbers[1]) if self.inserts else max(0, int(numbers[1]) - 1)

    @property
    def inserts(self) -> bool:
        """The header says that it quotes no lines, as `diff -U0` does."""
        numbers = _HUNK_HEADER.match(self.header)
        return numbers is not None and numbers[2] == "0"

    @property
    def body(self) -> list[str]:
        """Unmarked lines are context that lost its space, or, at the end, talk about the patch."""
        marked = [index for index, line in enumerate(self.lines) if line.startswith(_MARKS)]
        lines = self.lines[: marked[-1] + 1] if marked else []
        return [line if line.startswith(_MARKS) else f" {line}" for line in lines]

    def side(self, mark: str) -> list[str]:
        """The old lines for "-", the new ones for "+"."""
        return [line[1:] for line in self.body if line[0] in (" ", mark)]

    def lacks_final_newline(self, mark: str) -> bool:
        marks = "".join(line[0] for line in self.body)
        return " \\" in marks or f"{mark}\\" in marks


@dataclass
class FilePatch:
    source: str
    target: str
    hunks: list[Hunk] = field(default_factory=list)

    @property
    def names(self) -> set[str]:
        return {self.source.removeprefix("a/"), self.target.removeprefix("b/")} - {NO_FILE}


def read_patch(patch: str) -> list[FilePatch]:
    lines = patch.removeprefix("\ufeff").replace("\r\n", "\n").split("\n")
    reader = _Reader()
    index = 0
    while index < len(lines):
        if reader.is_file_header(lines[index : index + 3]):
            reader.start_file(lines[index], lines[index + 1])
            index += 2
        else:
            reader.read(lines[index])
            index += 1
    if not reader.files:
        raise _no_header()
    for file in reader.files:
        file.hunks = [hunk for hunk in file.hunks if hunk.body]
    return reader.files


class _Reader:
    def __init__(self) -> None:
        self.files: list[FilePatch] = []
        self._hunk: Hunk | None = None
        self._in_git_header = False
        self._fence = ""

    def is_file_header(self, lines: list[str]) -> bool:
        first, second, third = [*lines, "", ""][:3]
        if not (first.startswith("--- ") and second.startswith("+++ ")):
            return False
        # Inside a hunk, the pair may be a removed "-- comment" and an added "++ count".
        return (
            self._hunk is None
            or third.startswith("@@")
            or first.startswith(("--- a/", f"--- {NO_FILE}"))
            or second.startswith(f"+++ {NO_FILE}")
        )

    def start_file(self, old: str, new: str) -> None:
        file = FilePatch(_file_name(old[4:]), _file_name(new[4:]))
        if self._in_git_header and self.files[-1].names <= file.names:
            self.files.pop()
        self.files.append(file)
        self._start_hunk("")  # For a patch with no @@ line at all.

    def read(self, line: str) -> None:
        if names := _GIT_HEADER.fullmatch(line):
            source, target = (_file_name(name) for name in names.groups() if name)
            self.files.append(FilePatch(source, target))
            self._hunk, self._in_git_header = None, True
        elif line.startswith("@@"):
            self._start_hunk(line)
        elif line.startswith(_UNSUPPORTED):
            raise ToolError(f"A patch can change only text, not this: {line[:80]}")
        elif self._fence and line.rstrip() == self._fence:
            self._hunk, self._fence = None, ""
        elif (fence := _FENCE.match(line)) and not (self._hunk and self._hunk.lines):
            self._fence = fence[0]
        elif self._hunk is None:
            self._read_git_header(line)
        else:
            self._hunk.lines.append(line)

    def _start_hunk(self, header: str) -> None:
        if not self.files:
            raise _no_header()
        self._hunk, self._in_git_header = Hunk(header), False
        self.files[-1].hunks.append(self._hunk)

    def _read_git_header(self, line: str) -> None:
        if self._in_git_header and line.startswith("new file mode"):
            self.files[-1].source = NO_FILE
        elif self._in_git_header and line.startswith("deleted file mode"):
            self.files[-1].target = NO_FILE


def _file_name(header: str) -> str:
    name = _TIMESTAMP.sub("", header).strip()
    if len(name) > 1 and name[0] == name[-1] == '"':
        # Git quotes a name that is not plain ASCII, and writes its bytes in octal.
        quoted = name[1:-1].encode(errors="replace").decode("unicode_escape", errors="replace")
        return quoted.encode("latin_1", errors="replace").decode(errors="replace")
    return name


def _no_header() -> ToolError:
    return ToolError(
        "This is not a unified diff. Start with the lines `--- a/PATH` and `+++ b/PATH`, "
        "then `@@` and the lines marked with a space, - or +."
    )
