"""Run one command, and leave none of its processes behind.

    python -I -S supervisor.py LIFELINE RULESET FILTER PROGRAM [ARGUMENT...]

LIFELINE is a pipe that Stilts holds open. When it closes, on purpose or because Stilts died,
the command is killed. RULESET is a Landlock ruleset to put on the command, or -1, and FILTER
is the seccomp program that goes with it, in hex.

This runs before every command, so it imports little. landlockpy would take 70 ms, and signal and
contextlib 5 ms each.
"""

import _signal as signal  # type: ignore[import-not-found]
import _thread
import ctypes
import os
import struct
import sys
import warnings  # noqa: F401 - execvp imports it, and by then our library may be out of reach

PR_SET_SECCOMP = 22
PR_SET_CHILD_SUBREAPER = 36
PR_SET_NO_NEW_PRIVS = 38
SECCOMP_MODE_FILTER = 2
SYS_LANDLOCK_RESTRICT_SELF = 446
BYTES_PER_FILTER_STEP = 8
CAPABILITY_VERSION_3 = 0x20080522
CAP_DAC_OVERRIDE = 1


def main(lifeline: int, ruleset: int, calls: bytes, argv: list[str]) -> int:
    os.set_inheritable(lifeline, False)
    if sys.platform == "linux":
        # Orphans become our children, so even one that left the process group is found.
        call("prctl", PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    command = os.fork()
    if command == 0:
        become(argv, ruleset, calls)
    _thread.start_new_thread(kill_when_closed, (lifeline, command))
    while (ended := os.wait())[0] != command:
        pass
    kill_survivors(command)
    code = os.waitstatus_to_exitcode(ended[1])
    return code if code >= 0 else 128 - code


def become(argv: list[str], ruleset: int, calls: bytes) -> None:
    try:
        os.setpgid(0, 0)
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        if ruleset >= 0:
            restrict(ruleset, calls)
        os.execvp(argv[0], argv)
    except OSError as error:
        print(f"{argv[0]}: {error.strerror}", file=sys.stderr, flush=True)
    finally:
        os._exit(127)


def restrict(ruleset: int, calls: bytes) -> None:
    call("prctl", PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    call("syscall", SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
    code = ctypes.create_string_buffer(calls)
    program = struct.pack("HP", len(calls) // BYTES_PER_FILTER_STEP, ctypes.addressof(code))
    call("prctl", PR_SET_SECCOMP, SECCOMP_MODE_FILTER, program, 0, 0)
    # Root keeps one privilege: in a container, the workspace often belongs to another user.
    header = (ctypes.c_uint32 * 2)(CAPABILITY_VERSION_3, 0)
    held = (ctypes.c_uint32 * 6)()
    call("capget", header, held)
    kept = held[0] & (1 << CAP_DAC_OVERRIDE)
    call("capset", header, (ctypes.c_uint32 * 6)(kept, kept))


def call(function: str, *arguments: object) -> None:
    words = (ctypes.c_long(a) if isinstance(a, int) else a for a in arguments)
    if ctypes.CDLL(None, use_errno=True)[function](*words) != 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{function} failed: {os.strerror(number)}")


def kill_when_closed(lifeline: int, command: int) -> None:
    os.read(lifeline, 1)
    kill(command)


def kill_survivors(group: int) -> None:
    kill(-group)
    try:
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                for pid in filter(is_our_child, os.listdir("/proc")):  # noqa: PTH208
                    kill(int(pid))
                os.wait()
    except ChildProcessError:
        return


def kill(pid: int) -> None:
    try:
        os.kill(pid, signal.SIGKILL)
    except OSError:
        return


def is_our_child(pid: str) -> bool:
    try:
        with open(f"/proc/{int(pid)}/stat", "rb") as stat:  # noqa: PTH123
            _state, parent, *_ = stat.read().rpartition(b")")[2].split()
    except (OSError, ValueError):
        return False
    return int(parent) == os.getpid()


if __name__ == "__main__":
    os._exit(main(int(sys.argv[1]), int(sys.argv[2]), bytes.fromhex(sys.argv[3]), sys.argv[4:]))
