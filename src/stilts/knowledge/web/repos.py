"""A shallow clone of a public repository. Nothing in it is ever run."""

import asyncio
import os
import re
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from stilts.core.errors import ToolError
from stilts.knowledge.web.cache import Cache
from stilts.knowledge.web.client import Client, host_of, parse_url, port_of
from stilts.knowledge.web.markup import spaced
from stilts.models.addresses import proxy_for

_ADVERTISEMENT = "/info/refs?service=git-upload-pack"
_REF = re.compile(r"(\w[\w./+@-]{0,200})?")
_TIMES_A_PAGE = 10
_POLL_SECONDS = 0.25
_INHERITED = re.compile(r"PATH|SYSTEMROOT|(HTTPS?|ALL|NO)_PROXY|(GIT_)?SSL_C\w+", re.IGNORECASE)
_SAFE = (
    "protocol.allow=never",
    "protocol.https.allow=always",
    "protocol.http.allow=always",
    "http.followRedirects=false",
    "core.symlinks=false",
    f"core.hooksPath={os.devnull}",
)


@dataclass(frozen=True)
class Clone:
    root: Path
    commit: str
    index: Path
    """A folder for its index. A file made beside the clone would renew its time in the cache."""


async def clone(client: Client, cache: Cache, address: str, ref: str, max_bytes: int) -> Clone:
    url = str(parse_url(address).copy_with(query=None)).rstrip("/")
    if not _REF.fullmatch(ref):
        raise ToolError(f"{ref[:40]!r} is not the name of a branch or a tag.")
    if not shutil.which("git"):
        raise ToolError("Cloning needs git, which is not on the PATH. Install it.")
    key = repr((url, ref, sorted(client.guard.listed)))
    if not (entry := cache.current(key)):
        url = await _located(client, url)
        draft = cache.draft()
        try:
            await _clone(client, url, ref, draft, max_bytes)
            entry = cache.keep(key, draft)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    return Clone(entry / "files", (entry / "commit").read_text()[:12], entry / "index")


async def _located(client: Client, url: str) -> str:
    """Redirects are followed here, under the guard, so that git need follow none."""
    response = await client.request(url + _ADVERTISEMENT, headers={"Git-Protocol": "version=2"})
    if response.kind != "application/x-git-upload-pack-advertisement":
        raise ToolError(
            f"{url} is not a public git repository (status {response.status}). "
            "Give the address that git would clone, and any file or branch as `path` and `ref`."
        )
    return response.url.removesuffix(_ADVERTISEMENT)


async def _clone(client: Client, url: str, ref: str, folder: Path, max_bytes: int) -> None:
    host, port = host_of(parse_url(url)), port_of(parse_url(url))
    settings = list(_SAFE)
    if not proxy_for(url):
        addresses = await client.guard.addresses(host, port)
        pinned = ",".join(f"[{each}]" if ":" in each else each for each in addresses)
        settings += [
            "http.proxy=",
            *[f"http.curloptResolve={host}:{port}:{pinned}"] * (":" not in host),
        ]
    options = [word for setting in settings for word in ("-c", setting)]
    wanted = ["--depth=1", "--no-tags", "--template=", "--quiet", *[f"--branch={ref}"] * bool(ref)]
    try:
        async with asyncio.timeout(seconds := client.seconds * _TIMES_A_PAGE):
            await _git(folder, max_bytes, *options, "clone", *wanted, "--", url, "files")
            commit = await _git(folder, max_bytes, "-C", "files", "rev-list", "--all", "-n1")
    except TimeoutError:
        raise ToolError(f"Cloning {url} took over {seconds:g} s (web.seconds).") from None
    if not commit:
        raise ToolError(f"{url} is empty: it has no commits.")
    (folder / "index").mkdir()
    (folder / "commit").write_text(commit)


async def _git(folder: Path, max_bytes: int, *arguments: str) -> str:
    """With none of the user's settings, so with no credentials, filters or rewritten URLs."""
    variables = {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)}
    variables |= {"GIT_CONFIG_NOSYSTEM": "1", "GIT_TERMINAL_PROMPT": "0", "HOME": str(folder)}
    process = await asyncio.create_subprocess_exec(
        "git",
        *arguments,
        cwd=folder,
        env=variables,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    ending = asyncio.ensure_future(process.communicate())
    try:
        while not ending.done():
            await asyncio.wait([ending], timeout=_POLL_SECONDS)
            if await asyncio.to_thread(_size, folder) > max_bytes:
                raise ToolError(f"It is larger than {max_bytes:,} bytes (web.max_repo_bytes).")
    finally:
        if process.returncode is None:
            _kill_with_helpers(process.pid)
        output = (await ending)[0].decode(errors="replace")
    if process.returncode:
        raise ToolError(f"The clone failed: {spaced(output)[-300:]}")
    return output


def _kill_with_helpers(pid: int) -> None:
    with suppress(psutil.Error):
        git = psutil.Process(pid)
        for process in (*git.children(recursive=True), git):
            with suppress(psutil.Error):
                process.kill()


def _size(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):  # Git renames files as it goes.
                total += Path(parent, name).lstat().st_size
    return total
