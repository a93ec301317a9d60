"""What a sandboxed command sees of the file system, whichever backend enforces it."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from stilts.safety.toolchains import managed_toolchains, programs_on_path, python_installations

_SYSTEM = "/usr /bin /sbin /lib /lib32 /lib64 /etc /opt /sys /snap /nix/store /home/linuxbrew"


class Access(Enum):
    HIDDEN = auto()
    READ = auto()
    WRITE = auto()


@dataclass(frozen=True)
class View:
    root: Path
    rules: dict[Path, Access]
    """By real path, outermost first. The innermost rule wins; what none covers is hidden."""
    links: dict[Path, Path]
    """Other names by which readable paths are known, such as /bin for /usr/bin."""

    def access(self, path: Path) -> Access:
        return next(
            (self.rules[p] for p in (path, *path.parents) if p in self.rules), Access.HIDDEN
        )


def build_view(
    root: Path, *, scratch: Path, python: Path, readable: Sequence[str], private: Iterable[Path]
) -> View:
    home = Path.home()
    hidden = {_real(path) for path in (*private, *_private_in_home(_real(home), root))}
    wanted = [
        *map(Path, _SYSTEM.split()),
        *managed_toolchains(home),
        *programs_on_path(home),
        *python_installations(python),
        *_main_repository(root),
        *(root / Path(path).expanduser() for path in readable),
    ]
    # The folders above a hidden one get a rule too, which keeps them from being renamed.
    above = {
        parent
        for path in hidden
        for parent in path.parents
        if parent.is_relative_to(root) and hidden.isdisjoint(_up_to(root, parent))
    }
    rules = dict.fromkeys(hidden, Access.HIDDEN)
    rules |= dict.fromkeys((root, scratch, *above), Access.WRITE)
    view = View(root, {p: rule for p, rule in rules.items() if os.access(p, os.F_OK)}, {})
    names = {Path(os.path.normpath(path)) for path in wanted if os.access(path, os.F_OK)}
    for real, path in sorted((_real(path), path) for path in names):
        if real in hidden or (real != path and _passes_through(root, path)):
            continue
        if view.access(real) is Access.HIDDEN:
            view.rules[real] = Access.READ
        if real != path:
            view.links[path] = real
    git = root / ".git"
    if git.exists() and not git.is_symlink():
        view.rules[git] = Access.READ
    return View(root, dict(sorted(view.rules.items())), dict(sorted(view.links.items())))


def holds_home(root: Path) -> bool:
    return _real(Path.home()).is_relative_to(root)


def _private_in_home(home: Path, root: Path) -> list[Path]:
    """All of it, unless the user works in it. Then its dot files, where keys and settings live."""
    return list(home.glob(".*")) if home.is_relative_to(root) else [home]


def _up_to(root: Path, path: Path) -> list[Path]:
    return [part for part in (path, *path.parents) if part.is_relative_to(root)]


def _passes_through(root: Path, path: Path) -> bool:
    """Whether the workspace, which is untrusted, has a say in where this path leads."""
    return any(_real(parent).is_relative_to(root) for parent in path.parents)


def _main_repository(root: Path) -> Iterator[Path]:
    """The repository of a linked git worktree, provided that it names the worktree in return."""
    pointer = root / ".git"
    with suppress(OSError, ValueError):
        if pointer.is_file():
            with pointer.open() as file:
                folder = _real(root / file.readline(4096).removeprefix("gitdir:").strip())
            if folder.parent.name == "worktrees" and not folder.is_relative_to(root):
                worktree = folder / (folder / "gitdir").read_text().strip()
                if _real(worktree) == pointer:
                    yield folder.parent.parent


def _real(path: Path) -> Path:
    # Path.resolve raises on a loop of links before Python 3.13.
    return Path(os.path.realpath(path))
