import sys

import pytest

from stilts.safety.sandbox import Sandbox
from stilts.safety.settings import CommandSettings
from tests.support.context import tool_context
from tests.support.sandbox import SECRET, write


@pytest.fixture(params=["bubblewrap", "landlock", "none"])
def backend(request, tmp_path):
    if sys.platform == "win32":
        pytest.skip("uses a POSIX shell")
    if Sandbox(tmp_path, CommandSettings(sandbox=request.param)).name != request.param:
        pytest.skip(f"{request.param} does not work here")
    return request.param


@pytest.fixture
def user_home(tmp_path, monkeypatch):
    folder = tmp_path / "user"
    write(folder / ".ssh/key", SECRET)
    write(folder / "diary.txt", SECRET)
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)
    return folder


@pytest.fixture
def root(user_home):
    (user_home / "project").mkdir()
    return user_home / "project"


@pytest.fixture
def sandbox(backend, root):
    return Sandbox(root, CommandSettings(sandbox=backend))


@pytest.fixture
def context(backend, root):
    return tool_context(root, commands=CommandSettings(sandbox=backend))
