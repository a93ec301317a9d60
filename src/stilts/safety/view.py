"""What a sandboxed command sees of the file system, whichever backend enforces it."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from stilts.safety.environment import Scratch
from stilts.safety.toolchains import managed_toolchains, programs_on_path, python_installations

_SYSTEM = "/usr /bin /sbin /lib /lib32 /lib64 /etc /opt /sys /snap /nix/store /home/linuxbrew"
_RESOLVER = Path("/etc/resolv.conf")  # Often a link into /run.


class Access(Enum):
    HIDDEN = auto()
    READ = auto()
    WRITE = auto()


@dataclass(frozen=True)
class Grant:
    path: Path
    """Real, as it was approved."""
    alias: Path
    """The name by which it was asked for."""
    access: Access


@dataclass(frozen=True)
class Reach:
    """How one command's bounds differ from the usual ones."""

    read_only: bool = False
    network: bool = False
    grant: Grant | None = None


USUAL = Reach()


@dataclass(frozen=True)
class View:
    root: Path
    rules: dict[Path, Access]
    """By real path, outermost first. The innermost rule wins; what none covers is hidden."""
    links: dict[Path, Path]
    """Other names by which readable paths are known, such as /bin for /usr/bin."""
    reach: Reach

    def access(self, path: Path) -> Access:
        return next(
            (self.rules[p] for p in (path, *path.parents) if p in self.rules), Access.HIDDEN
        )


def build_view(
    root: Path,
    reach: Reach,
    *,
    scratch: Scratch,
    python: Path,
    readable: Iterable[Path],
    private: Iterable[Path],
) -> View:
    home = Path.home()
    hidden = {real(path) for path in (*private, *_private_in_home(real(home), root))}
    wanted = [
        *map(Path, _SYSTEM.split()),
        *managed_toolchains(home),
        *programs_on_path(home),
        *python_installations(python),
        *_main_repository(root),
        *readable,
        *([_RESOLVER] if reach.network else []),
    ]
    # The folders above a hidden one get a rule too, which keeps them from being renamed.
    above = {
        parent
        for path in hidden
        for parent in path.parents
        if parent.is_relative_to(root) and hidden.isdisjoint(_up_to(root, parent))
    }
    rules = dict.fromkeys(hidden, Access.HIDDEN)
    own = Access.READ if reach.read_only else Access.WRITE
    rules |= dict.fromkeys((root, scratch.folder, *above), own)
    if reach.read_only:
        rules[scratch.temporary] = Access.WRITE
    git = root / ".git"
    if not git.is_symlink():
        rules[git] = Access.READ
    links = {}
    # It may have been swapped for a link since it was approved.
    if (grant := reach.grant) and real(grant.path) == grant.path:
        rules[grant.path] = grant.access
        links = {grant.alias: grant.path} if grant.alias != grant.path else {}
    present = {path: rule for path, rule in rules.items() if os.access(path, os.F_OK)}
    view = View(root, present, links, reach)
    names = {Path(os.path.normpath(path)) for path in wanted if os.access(path, os.F_OK)}
    for target, path in sorted((real(path), path) for path in names):
        if target in hidden or (target != path and _passes_through(root, path)):
            continue
        if view.access(target) is Access.HIDDEN:
            view.rules[target] = Access.READ
        if target != path:
            view.links[path] = target
    return View(root, dict(sorted(view.rules.items())), dict(sorted(view.links.items())), reach)


def holds_home(root: Path) -> bool:
    return real(Path.home()).is_relative_to(root)


def _private_in_home(home: Path, root: Path) -> list[Path]:
    """All of it, unless the user works in it. Then its dot files, where keys and settings live."""
    return list(home.glob(".*")) if home.is_relative_to(root) else [home]


def _up_to(root: Path, path: Path) -> list[Path]:
    return [part for part in (path, *path.parents) if part.is_relative_to(root)]


def _passes_through(root: Path, path: Path) -> bool:
    """Whether the workspace, which is untrusted, has a say in where this path leads."""
    return any(real(parent).is_relative_to(root) for parent in path.parents)


def _main_repository(root: Path) -> Iterator[Path]:
    """The repository of a linked git worktree, provided that it names the worktree in return."""
    pointer = root / ".git"
    with suppress(OSError, ValueError):
        if pointer.is_file():
            with pointer.open() as file:
                folder = real(root / file.readline(4096).removeprefix("gitdir:").strip())
            if folder.parent.name == "worktrees" and not folder.is_relative_to(root):
                worktree = folder / (folder / "gitdir").read_text().strip()
                if real(worktree) == pointer:
                    yield folder.parent.parent


def real(path: Path) -> Path:
    # Path.resolve raises on a loop of links before Python 3.13.
    return Path(os.path.realpath(path))
