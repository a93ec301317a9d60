"""With a model present, nothing reaches for the network, not even a native library."""

import re
import shutil
import subprocess
import sys

import pytest

from stilts.safety import bubblewrap
from tests.support.cli import COMMAND

pytestmark = pytest.mark.live

_ADDRESS = re.compile(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"')


@pytest.fixture
def addresses_tried(tmp_path_factory):
    """Runs a command where there is no network, and gives what it and its children dialled."""
    if not (shutil.which("strace") and bubblewrap.available()):
        pytest.skip("needs strace and bubblewrap")

    def run(*command, cwd):
        log = tmp_path_factory.mktemp("trace") / "log"
        cut_off = ["bwrap", "--dev-bind", "/", "/", "--unshare-net"]
        calls = "trace=connect,sendto,sendmsg,sendmmsg"
        traced = ["strace", "--follow-forks", "--seccomp-bpf", "-e", calls, "-o", log]
        done = subprocess.run(
            [*cut_off, *traced, *command], cwd=cwd, input=b"", capture_output=True
        )
        lines = log.read_text(errors="replace").split("\n")
        # A resolver may be on the loopback, and a look-up there still leaves the machine.
        lookups = {"DNS" for line in lines if "htons(53)" in line}
        found = {address for line in lines for address in _ADDRESS.findall(line)}
        return done, lookups | found - {"127.0.0.1", "::1"}

    return run


def test_the_trace_sees_a_connection(addresses_tried, tmp_path):
    dial = "import socket; socket.socket().connect_ex(('127.0.0.2', 9))"
    assert addresses_tried(sys.executable, "-c", dial, cwd=tmp_path)[1] == {"127.0.0.2"}


def test_a_question_is_answered_with_no_traffic(
    addresses_tried, live_home, live_model, tmp_path, monkeypatch
):
    monkeypatch.setenv("STILTS_RUNTIME_IDLE_SECONDS", "3")  # The trace lasts as long as the server.
    monkeypatch.setenv("STILTS_SAMPLING_MAX_TOKENS", "24")
    (tmp_path / "app.py").write_text("TIMEOUT = 5\n")
    asked = ("ask", "--json", "--model", live_model.name, "What is TIMEOUT in app.py?")
    done, addresses = addresses_tried(*COMMAND, *asked, cwd=tmp_path)
    assert re.search(rb'"outputTokens": [1-9]', done.stdout), done.stderr
    assert addresses == set()
