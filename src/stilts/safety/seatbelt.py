"""Confinement by macOS's sandbox-exec. It has never been run on a Mac."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from stilts.safety.process import Launch, succeeds
from stilts.safety.view import Access, Reach, View

_PROGRAM = "/usr/bin/sandbox-exec"
_BASE = """(version 1)
(deny default)
(allow process-fork process-exec file-map-executable file-read-metadata sysctl-read)
(allow signal process-info* (target same-sandbox))
(allow ipc-posix-sem ipc-posix-shm)
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read-data file-read-xattr
  (literal "/") (subpath "/System") (subpath "/Library") (subpath "/Applications")
  (subpath "/private/var/db") (subpath "/private/var/select") (subpath "/dev/fd")
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-write-data (literal "/dev/null") (subpath "/dev/fd"))"""
_NETWORK = """(allow system-socket)
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow network-bind network-inbound (local ip))
(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.networkd")
  (global-name-prefix "com.apple.SystemConfiguration."))"""
_READ, _WRITE = "file-read-data file-read-xattr", "file-write*"
_VERDICTS = {
    Access.HIDDEN: ("deny", "deny"),
    Access.READ: ("allow", "deny"),
    Access.WRITE: ("allow", "allow"),
}


@cache
def available() -> bool:
    """A profile that this system rejects means no sandbox, and so a question for each command."""
    everything = View(Path("/"), {Path("/"): Access.READ}, {}, Reach(network=True))
    return sys.platform == "darwin" and succeeds(_wrapped(["/bin/sh", "-c", ":"], everything))


@contextmanager
def confine(argv: Sequence[str], view: View) -> Iterator[Launch]:
    yield Launch(_wrapped(argv, view))


def _wrapped(argv: Sequence[str], view: View) -> list[str]:
    """The last rule that matches wins. Paths go in as parameters, so none is read as code."""
    profile = [_BASE, _NETWORK] if view.reach.network else [_BASE]
    parameters: list[str] = []
    for number, (path, access) in enumerate(view.rules.items()):
        parameters += ("-D", f"PATH{number}={path}")
        for verdict, operations in zip(_VERDICTS[access], (_READ, _WRITE), strict=True):
            profile.append(f'({verdict} {operations} (subpath (param "PATH{number}")))')
        # Renamed, it would take what is hidden in it out from under the rules.
        profile.append(f'(deny file-write-unlink (literal (param "PATH{number}")))')
    return [_PROGRAM, "-p", "\n".join(profile), *parameters, "--", *argv]
