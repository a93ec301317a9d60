"""The bounds of the workspace, and the paths inside them."""

import os
import unicodedata
from collections.abc import Sequence
from pathlib import Path, PurePath

from stilts.core.errors import ToolError
from stilts.workspace.settings import WorkspaceSettings
from stilts.workspace.walk import walk

_MAX_NAME_BYTES = 255
_MAX_PATH_BYTES = 4_000
_MAX_SUGGESTIONS = 4


class Workspace:
    def __init__(self, root: Path, settings: WorkspaceSettings | None = None) -> None:
        self.root = root.resolve()
        self.settings = settings or WorkspaceSettings()
        # Path's own methods raise for an unknown ~user, and for a loop of symlinks.
        outside = map(os.path.expanduser, self.settings.outside_paths)
        self._bounds = [self.root, *(Path(os.path.realpath(self.root / each)) for each in outside)]

    def resolve(self, path: str, *, write: bool = False) -> Path:
        """Where `path` really leads, which need not exist but must be within the bounds."""
        real = self._real(self._join(path), path)
        if write:
            self._refuse_git(real, path)
        return real

    def existing(self, path: str) -> Path:
        real = self.resolve(path)
        if not os.path.lexists(real):
            raise self.missing(path)
        return real

    def entry(self, path: str) -> Path:
        """What moving or deleting `path` acts on: a symlink itself, not what it points to."""
        joined = self._join(path)
        if not os.path.islink(joined):  # noqa: PTH114 - Path.is_symlink raises if it may not look
            return self.resolve(path, write=True)
        link = self._real(joined.parent, path) / joined.name
        self._refuse_git(link, path)
        return link

    def name(self, path: Path) -> str:
        return name_of(path, self.root)

    def missing(self, path: str) -> ToolError:
        """The error for a path that is not there, with the file that was probably meant."""
        similar = _similar(path, [file.name for file in walk(self).files])
        if len(similar) == 1:
            advice = f"Did you mean {similar[0]}?"
        elif similar:
            advice = f"Similar files: {', '.join(similar[:_MAX_SUGGESTIONS])}."
        else:
            advice = "Use list_files to see what is there."
        return ToolError(f"{path} does not exist. {advice}")

    def _join(self, path: str) -> Path:
        if any(unicodedata.category(character) in ("Cc", "Cs") for character in set(path)):
            raise ToolError(f"{path[:80]!r} is not a valid path: it holds a control character.")
        joined = self.root / os.path.expanduser(path)  # noqa: PTH111 - leaves "~draft.txt" alone
        sizes = [len(os.fsencode(part)) for part in joined.parts]
        if max(sizes) > _MAX_NAME_BYTES or sum(sizes) + len(sizes) > _MAX_PATH_BYTES:
            raise ToolError(f"The path {path[:80]}... is too long. Use a shorter one.")
        return joined

    def _real(self, joined: Path, path: str) -> Path:
        real = Path(os.path.realpath(joined))
        # realpath gives up at a loop, and leaves the links after it unresolved.
        if any(map(os.path.islink, (real, *real.parents))):
            raise ToolError(f"{path} leads through a loop of symlinks.")
        if not any(map(real.is_relative_to, self._bounds)):
            raise ToolError(f"{path} leads outside the workspace. Use a path inside it.")
        return real

    def _refuse_git(self, real: Path, path: str) -> None:
        # Windows drops trailing dots and spaces from a name.
        if any(part.rstrip(". ").lower() == ".git" for part in self.name(real).split("/")):
            raise ToolError(f"{path} belongs to .git, which the edit tools never change.")


def name_of(path: Path, root: Path) -> str:
    """Relative inside the root and absolute outside it, so that `root / name` is always `path`."""
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()


def _similar(path: str, names: Sequence[str]) -> list[str]:
    """The names spelled the same but for spaces and case, else in another folder, else nearly."""
    from rapidfuzz import fuzz, process

    wanted = _plain(path)
    plain = {name: _plain(name) for name in names}
    for ending in (f"/{wanted}", f"/{PurePath(wanted).name}"):
        found = [name for name, spelling in plain.items() if f"/{spelling}".endswith(ending)]
        if found:
            return [name for name in found if plain[name] == wanted] or found
    near = process.extract(wanted, plain, scorer=fuzz.ratio, score_cutoff=80)
    return [name for _spelling, score, name in near if score == near[0][1]]


def _plain(name: str) -> str:
    spelling = unicodedata.normalize("NFKC", name).casefold().replace("\\", "/")
    return "".join(spelling.split()).removeprefix("./")
