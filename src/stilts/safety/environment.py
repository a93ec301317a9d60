"""The variables, home and temporary folder that a command starts with."""

import os
import shutil
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from stilts.safety.toolchains import MANAGER_VARIABLES, managed_toolchains, search_path

_INHERITED = (
    *("LANG", "LC_ALL", "LC_CTYPE", "TZ", "USER", "LOGNAME", "LD_LIBRARY_PATH", "CC", "CXX"),
    *("PYTHONPATH", "CONDA_PREFIX", "PYENV_VERSION", "RUSTUP_TOOLCHAIN", "GOROOT", "JAVA_HOME"),
    *MANAGER_VARIABLES,
    # Windows programs do not start without these.
    *("SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT", "PROGRAMFILES"),
    *("USERPROFILE", "APPDATA", "LOCALAPPDATA"),
)
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
_FIXED = {
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONUNBUFFERED": "1",  # Keeps output and errors in order, and both after a timeout.
    "PYTHONIOENCODING": "utf-8",
    "NO_COLOR": "1",
    "TERM": "dumb",
    "CI": "1",  # Test runners that would watch for changes run once.
}


class Scratch(NamedTuple):
    folder: Path
    """Holds the private home."""
    temporary: Path


def furnish(scratch: Path, python: str, visible: Iterable[Path]) -> Scratch:
    """Make a private home, linked to toolchains and to what else is `visible` in the real one."""
    for name in ("home", "tmp", "bin"):
        (scratch / name).mkdir()
    home = Path.home()
    links = {
        scratch / "home" / path.relative_to(home): path
        for path in sorted({*managed_toolchains(home), *visible})
        if home in path.parents and os.access(path, os.F_OK)
    }
    if not shutil.which("python"):
        links[scratch / "bin/python"] = Path(python)
    for link, target in links.items():
        if links.keys().isdisjoint(link.parents):  # Or it would be made in the real home.
            with suppress(OSError):
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(target)
    return Scratch(scratch, scratch / "tmp")


def variables(scratch: Scratch, python: str) -> dict[str, str]:
    env = {name: os.environ[name] for name in _INHERITED if name in os.environ} | _FIXED
    programs = Path(python).parent
    path = [*search_path(), scratch.folder / "bin"]
    if os.access(programs.parent / "pyvenv.cfg", os.F_OK):
        env["VIRTUAL_ENV"] = str(programs.parent)
    if "VIRTUAL_ENV" in env or programs not in path:
        path.insert(0, programs)
    env["PATH"] = os.pathsep.join(map(str, path))
    env["HOME"] = str(scratch.folder / "home")
    for name in ("TEMP", "TMP") if sys.platform == "win32" else ("TMPDIR",):
        env[name] = str(scratch.temporary)
    return env


def network_variables() -> dict[str, str]:
    """How this machine reaches the network. A proxy's address with a password in it stays out."""
    names = (*_CERTIFICATES, *_PROXIES, *map(str.lower, _PROXIES))
    return {name: os.environ[name] for name in names if "@" not in os.environ.get(name, "@")}
