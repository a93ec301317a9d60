"""Confinement by bubblewrap: private mounts, processes and network."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from stilts.safety.process import Launch, succeeds
from stilts.safety.view import Access, View

# Not the user's PATH: it often includes a folder of the workspace, which commands can write.
_SYSTEM_PATH = "/usr/bin:/bin:/usr/local/bin:/run/current-system/sw/bin"
_PRIVATE_MOUNTS = ("--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp")


@cache
def available() -> bool:
    """Being installed is not enough: containers and AppArmor often forbid namespaces."""
    if not shutil.which("bwrap", path=_SYSTEM_PATH):
        return False
    mounts = ["--ro-bind", "/", "/", *_PRIVATE_MOUNTS]
    return succeeds([*_isolated(network=False), *mounts, "/bin/sh", "-c", ":"])


@contextmanager
def confine(argv: Sequence[str], view: View) -> Iterator[Launch]:
    mounts = [*_PRIVATE_MOUNTS, *_mounts(view)]
    # By way of the shell's exec, a missing program gives the usual message and status.
    command = ["/bin/sh", "-c", 'exec "$@"', "sh", *argv]
    isolated = _isolated(network=view.reach.network)
    yield Launch([*isolated, *mounts, "--chdir", str(view.root), "--", *command])


def _isolated(*, network: bool) -> list[str]:
    argv = [shutil.which("bwrap", path=_SYSTEM_PATH) or "bwrap", "--die-with-parent"]
    argv += ["--unshare-pid", "--unshare-ipc", "--unshare-uts"]
    if not network:
        argv.append("--unshare-net")
    if os.geteuid() == 0:
        # Root keeps one privilege: in a container, the workspace often belongs to another user.
        argv += ["--cap-drop", "ALL", "--cap-add", "CAP_DAC_OVERRIDE"]
    return argv


def _mounts(view: View) -> Iterator[str]:
    masks = []
    for path, access in view.rules.items():
        if access is not Access.HIDDEN:
            yield from ("--bind" if access is Access.WRITE else "--ro-bind", str(path), str(path))
        elif view.access(path.parent) is Access.HIDDEN:
            continue
        elif path.is_dir():
            masks.append(str(path))
            yield from ("--tmpfs", str(path))
        else:
            yield from ("--ro-bind", os.devnull, str(path))
    for link, target in view.links.items():
        if view.access(link) is Access.HIDDEN and not _under_link(link, view):
            yield from ("--symlink", str(target), str(link))
    # Otherwise a write outside the workspace would seem to succeed, and then vanish.
    for path_name in masks if Path("/") in view.rules else [*masks, "/"]:
        yield from ("--remount-ro", path_name)


def _under_link(path: Path, view: View) -> bool:
    return any(parent in view.links for parent in path.parents)
