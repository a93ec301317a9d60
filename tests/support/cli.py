"""Running the real `stilts` command in a child process."""

import json
import subprocess
import sys

COMMAND = (sys.executable, "-m", "stilts")


def stilts(*arguments, cwd, stdin=b""):
    """The finished process, with its output as text. No run may end in a traceback."""
    data = stdin.encode() if isinstance(stdin, str) else stdin
    done = subprocess.run([*COMMAND, *arguments], cwd=cwd, input=data, capture_output=True)
    done.stdout, done.stderr = (
        stream.decode().replace("\r\n", "\n") for stream in (done.stdout, done.stderr)
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def events_in(stdout):
    return [json.loads(line) for line in stdout.splitlines()]


def session_of(stderr):
    [line] = [line for line in stderr.splitlines() if line.startswith("session: ")]
    return line.removeprefix("session: ")


def error_of(done):
    """The one line that a failure gives. Nothing but the session's id may come with it."""
    [line] = [line for line in done.stderr.splitlines() if not line.startswith("session: ")]
    assert line.startswith("Error: ")
    return line
