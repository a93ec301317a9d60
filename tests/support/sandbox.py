"""Looking at what a sandboxed command did."""

import asyncio

import psutil
import pytest

SECRET = "a made-up secret"
confining = pytest.mark.parametrize("backend", ["bubblewrap", "landlock"], indirect=True)


def write(path, text, mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)
    return path


def stamps(folder):
    """Any change to a file's content, mode, owner or times changes its stamp."""
    found = ((path, path.lstat()) for path in (folder, *folder.rglob("*")))
    return {path: (s.st_mode, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in found}


def working_in(root):
    return [p for p in psutil.process_iter(["cwd"]) if p.info["cwd"] == str(root)]


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)
