"""Where a project's interpreter, compilers and packages are installed."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

# Each manager's variable, its folder under the home, and the parts that hold no credentials.
_MANAGERS = {
    "PYENV_ROOT": (".pyenv", "."),
    "UV_PYTHON_INSTALL_DIR": (".local/share/uv/python", "."),
    "UV_TOOL_DIR": (".local/share/uv/tools", "."),
    "PIPX_HOME": (".local/share/pipx", "venvs shared"),
    "PYTHONUSERBASE": (".local", "bin lib"),
    "CARGO_HOME": (".cargo", "bin registry git"),
    "RUSTUP_HOME": (".rustup", "toolchains settings.toml"),
    "GOPATH": ("go", "bin pkg/mod"),
    "NVM_DIR": (".nvm", "versions"),
    "VOLTA_HOME": (".volta", "bin tools"),
    "ASDF_DATA_DIR": (".asdf", "bin installs lib libexec plugins shims"),
    "MISE_DATA_DIR": (".local/share/mise", "installs shims"),
    "SDKMAN_DIR": (".sdkman", "candidates"),
    "RBENV_ROOT": (".rbenv", "."),
    "MAVEN_USER_HOME": (".m2", "repository"),
}
MANAGER_VARIABLES = tuple(_MANAGERS)

_PREFIX_PARTS = ("bin", "lib", "lib64", "libexec", "include", "pyvenv.cfg")
_MAX_LINKS = 16


def project_python(root: Path) -> str:
    active = (os.environ.get(name) for name in ("VIRTUAL_ENV", "CONDA_PREFIX"))
    for environment in (root / ".venv", root / "venv", *(Path(a) for a in active if a)):
        for program in ("bin/python", "Scripts/python.exe", "python.exe"):
            if found := shutil.which(environment / program):
                return os.fspath(found)
    # On Windows, python3 is usually a stub that opens the Store.
    return shutil.which("python" if sys.platform == "win32" else "python3") or sys.executable


def search_path() -> list[Path]:
    return [Path(entry) for entry in os.get_exec_path() if Path(entry).is_absolute()]


def managed_toolchains(home: Path) -> Iterator[Path]:
    for variable, (default, parts) in _MANAGERS.items():
        folder = Path(os.environ.get(variable) or home / default)
        yield from (folder / part for part in parts.split())
    yield home / ".tool-versions"


def programs_on_path(home: Path) -> Iterator[Path]:
    """The folders on PATH, and the libraries that are installed beside them."""
    for folder in search_path():
        yield folder
        if folder.name == "bin" and folder.parent != home:
            yield from _installed_under(folder.parent)


def python_installations(python: Path) -> Iterator[Path]:
    """What an interpreter needs in order to run.

    Its links and its pyvenv.cfg may come from an untrusted workspace, so they are believed
    only where they lead to a real Python installation, and only its code is given.
    """
    for folder in _program_folders(python):
        real = Path(os.path.realpath(folder.parent))
        if _is_python(real):
            yield from _installed_under(real)
            yield from _installed_under(folder.parent)


def _program_folders(python: Path) -> Iterator[Path]:
    config = python.parent.parent / "pyvenv.cfg"
    with suppress(OSError):
        if config.is_file():
            with config.open(encoding="utf-8", errors="replace") as file:
                yield from map(Path, re.findall(r"(?m)^home *= *(/[^\0\n]*)", file.read(10_000)))
    with suppress(OSError):  # Raised at the end of the chain of links.
        for _ in range(_MAX_LINKS):
            yield python.parent
            python = Path(os.path.normpath(python.parent.resolve() / python.readlink()))


def _is_python(prefix: Path) -> bool:
    with suppress(OSError):
        return (prefix / "pyvenv.cfg").is_file() or any(prefix.glob("lib/py*/os.py"))
    return False


def _installed_under(prefix: Path) -> list[Path]:
    # A conda environment and a Go distribution use every folder that they have.
    if any(os.access(prefix / marker, os.F_OK) for marker in ("conda-meta", "pkg/tool")):
        return [prefix]
    return [prefix / part for part in _PREFIX_PARTS]
