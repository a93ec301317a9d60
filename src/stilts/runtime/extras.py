"""The optional parts of Stilts: which are missing, and the command that adds them here."""

import json
import re
import shlex
import subprocess
import sys
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from stilts.core.errors import ToolError

_OF_AN_EXTRA = re.compile(r"""([\w.-]+).*\bextra == ['"]([\w-]+)['"]""")


def require_extra(extra: str, need: str) -> None:
    """`need` begins the refusal, as in "Reading a scan"."""
    if not extras()[extra]:
        raise ToolError(f"{need} needs the {extra} extra. Run: {install_command(extra)}")


def extras() -> dict[str, bool]:
    """Whether each is installed. None is imported."""
    found: dict[str, bool] = {}
    for requirement in metadata.requires("stilts") or ():
        if optional := _OF_AN_EXTRA.match(requirement):
            package, extra = optional.groups()
            found[extra] = found.get(extra, True) and any(metadata.distributions(name=package))
    return found


def install_command(*wanted: str) -> str:
    """For the installer that put Stilts here, and from the same source."""
    stilts, environment = metadata.distribution("stilts"), Path(sys.prefix)
    if (environment / "uv-receipt.toml").exists():
        command = ["uv", "tool", "install"]
        # It removes whatever is not asked for again.
        wanted += tuple(extra for extra, installed in extras().items() if installed)
    elif (environment / "pipx_metadata.json").exists():
        command = ["pipx", "install", "--force"]
    elif (stilts.read_text("INSTALLER") or "").strip() == "uv":
        command = ["uv", "pip", "install", "--python", sys.executable]
    else:
        command = [sys.executable, "-m", "pip", "install"]
    command += _requirement(stilts, f"[{','.join(sorted(set(wanted)))}]")
    return subprocess.list2cmdline(command) if sys.platform == "win32" else shlex.join(command)


def _requirement(stilts: metadata.Distribution, selection: str) -> list[str]:
    match json.loads(stilts.read_text("direct_url.json") or "{}"):
        case {"url": url, "dir_info": folder}:
            source = url2pathname(urlsplit(url).path) + selection
            return ["--editable", source] if folder.get("editable") else [source]
        case {"url": url, "vcs_info": {"vcs": system, "commit_id": commit}}:
            return [f"stilts{selection} @ {system}+{url}@{commit}"]
        case {"url": url}:
            return [f"stilts{selection} @ {url}"]
    return [f"stilts{selection}=={stilts.version}"]
