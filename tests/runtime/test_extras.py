import json
import sys

import pytest

from stilts.app.doctor import examine
from stilts.core.errors import ToolError
from stilts.runtime.extras import extras, install_command, require_extra
from tests.support.files import lay_out
from tests.support.runtime import ignore

METADATA = """Name: stilts
Version: 1.2
Requires-Dist: click>=8
Requires-Dist: pytest>=8; extra == 'web'
Requires-Dist: not-installed[x]>=1; sys_platform != 'aix' and extra == "media"
Requires-Dist: pytest; extra == 'media'
"""
FOLDER = {"url": "file:///src/my%20stilts", "dir_info": {}}


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    """An environment in which Stilts has its web extra, and half of its media extra."""
    lay_out(tmp_path, {"stilts-1.2.dist-info/METADATA": METADATA})
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    monkeypatch.setattr(sys, "executable", "/env/python")
    return tmp_path


def test_an_extra_needs_all_of_its_packages():
    assert extras() == {"web": True, "media": False}
    require_extra("web", "Searching")
    with pytest.raises(ToolError, match=r"^Hearing needs the media extra\. Run: .*\[media\]"):
        require_extra("media", "Hearing")


@pytest.mark.skipif(sys.platform == "win32", reason="the commands are quoted for a POSIX shell")
@pytest.mark.parametrize(
    ("sign", "origin", "command"),
    [
        ("uv-receipt.toml", FOLDER, "uv tool install '/src/my stilts[media,web]'"),
        ("pipx_metadata.json", {}, "pipx install --force 'stilts[media]==1.2'"),
        (
            "stilts-1.2.dist-info/INSTALLER",
            FOLDER | {"dir_info": {"editable": True}},
            "uv pip install --python /env/python --editable '/src/my stilts[media]'",
        ),
        (
            "pyvenv.cfg",
            {"url": "https://git.example/s", "vcs_info": {"vcs": "git", "commit_id": "ab"}},
            "/env/python -m pip install 'stilts[media] @ git+https://git.example/s@ab'",
        ),
    ],
)
def test_the_command_suits_the_way_that_stilts_was_installed(site, sign, origin, command):
    lay_out(site, {sign: "uv", "stilts-1.2.dist-info/direct_url.json": json.dumps(origin)})
    assert install_command("media") == command


async def test_doctor_names_what_is_missing_and_the_command(site):
    findings = examine(site, {"commands.sandbox": "none"}, ignore)
    [found] = [finding async for finding in findings if finding.subject == "extras"]
    assert found.level == "warn"
    assert "media (recordings" in found.detail
    assert found.detail.endswith(install_command("media"))
