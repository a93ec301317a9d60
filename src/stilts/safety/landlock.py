"""Confinement by Landlock, which needs no namespaces and so works in most containers."""

import platform
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from stilts.safety import seccomp
from stilts.safety.process import Launch
from stilts.safety.view import Access, View

_FIRST_ABI_WITH_TCP = 4
_DEVICES = ("null", "zero", "full", "random", "urandom")
_SHARED_MEMORY = Path("/dev/shm")  # Python's multiprocessing keeps its semaphores there.


def available() -> bool:
    if sys.platform != "linux" or platform.machine() not in seccomp.MACHINES:
        return False
    import landlockpy

    with suppress(OSError):
        return landlockpy.abi_version() >= _FIRST_ABI_WITH_TCP
    return False


@contextmanager
def confine(argv: Sequence[str], view: View) -> Iterator[Launch]:
    """Build the ruleset here. The supervisor puts it on the command alone."""
    from landlockpy import AccessFS, AccessNet, Ruleset, Scope

    read = AccessFS.EXECUTE | AccessFS.READ_FILE | AccessFS.READ_DIR
    write = ~(AccessFS.MAKE_CHAR | AccessFS.MAKE_BLOCK)
    on_files = AccessFS.EXECUTE | AccessFS.READ_FILE | AccessFS.WRITE_FILE | AccessFS.TRUNCATE
    hidden = [path for path, access in view.rules.items() if access is Access.HIDDEN]
    grants = [(Path("/proc"), read), (view.root, AccessFS.READ_DIR)]
    grants += [(Path("/dev", device), write) for device in _DEVICES]
    if not view.reach.read_only:
        grants.append((_SHARED_MEMORY, write))
    grants += [
        (part, write if access is Access.WRITE else read)
        for path, access in view.rules.items()
        for part in _around(path, hidden)
    ]
    stopped = AccessNet.NONE if view.reach.network else None  # None stands for every kind.
    calls = seccomp.program(seccomp.MACHINES[platform.machine()], view.reach)
    with Ruleset(handled_net=stopped, scoped=Scope.ABSTRACT_UNIX_SOCKET | Scope.SIGNAL) as ruleset:
        for path, rights in grants:
            with suppress(FileNotFoundError, PermissionError):
                ruleset.allow_path(path, rights if path.is_dir() else rights & on_files)
        yield Launch(argv, ruleset.fileno(), calls)


def _around(path: Path, hidden: Sequence[Path]) -> Iterator[Path]:
    """Landlock can only grant, so a folder with a hidden part is granted piece by piece."""
    inside = [secret for secret in hidden if secret.is_relative_to(path)]
    if not inside:
        yield path
    elif path not in inside:
        with suppress(PermissionError):
            for child in path.iterdir():
                if not child.is_symlink():
                    yield from _around(child, inside)
