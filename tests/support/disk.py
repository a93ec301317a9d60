"""A small disk of its own, which the real `stilts` command can fill."""

import json
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from tests.support.cli import COMMAND

_BYTES = 4 << 20
_RUNNER = """
import json, os, subprocess, sys
print(os.getpid(), flush=True)
for line in sys.stdin:
    done = subprocess.run(**json.loads(line), input="", capture_output=True, text=True)
    print(json.dumps([done.returncode, done.stdout, done.stderr]), flush=True)
"""


class Disk:
    """A tmpfs at `path`, in a mount namespace that lasts until the block ends."""

    def __init__(self, path):
        self.path = path
        path.mkdir()
        mount = ["bwrap", "--dev-bind", "/", "/", "--size", str(_BYTES), "--tmpfs", path]
        self._runner = subprocess.Popen(
            [*mount, sys.executable, "-c", _RUNNER],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self._root = Path("/proc", self._runner.stdout.readline().strip(), "root")
        self._filler = self.seen(path / "filler")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._runner.communicate()

    def seen(self, path):
        """The name by which the test reaches what a command calls `path`."""
        return self._root / path.relative_to("/")

    def fill(self, leaving=0):
        with self._filler.open("ab", buffering=0) as file:
            with suppress(OSError):
                while file.write(bytes(1 << 16)):
                    pass
            file.truncate(file.tell() - leaving)

    def make_room(self):
        self._filler.unlink()

    def stilts(self, *arguments, cwd, env):
        order = {"args": [*COMMAND, *arguments], "cwd": str(cwd), "env": env}
        print(json.dumps(order), file=self._runner.stdin, flush=True)
        done = subprocess.CompletedProcess(arguments, *json.loads(self._runner.stdout.readline()))
        assert "Traceback" not in done.stderr, done.stderr
        return done
