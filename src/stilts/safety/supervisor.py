"""Run one command, and leave none of its processes behind.

    python -I -S supervisor.py LIFELINE RULESET PROGRAM [ARGUMENT...]

LIFELINE is a pipe that Stilts holds open. When it closes, on purpose or because Stilts died,
the command is killed. RULESET is a Landlock ruleset to put on the command, or -1.

This runs before every command, so it imports little, and not landlockpy, which takes 70 ms.
"""

import _thread
import ctypes
import os
import signal
import struct
import sys
from contextlib import suppress

PR_SET_SECCOMP = 22
PR_SET_CHILD_SUBREAPER = 36
PR_SET_NO_NEW_PRIVS = 38
SECCOMP_MODE_FILTER = 2
SYS_IO_URING_SETUP = 425
SYS_LANDLOCK_RESTRICT_SELF = 446
FIRST_X32_CALL = 0x40000000
AF_UNIX, AF_NETLINK = 1, 16
CAPABILITY_VERSION_3 = 0x20080522
CAP_DAC_OVERRIDE = 1

MACHINES = {"x86_64": (0xC000003E, 41), "aarch64": (0xC00000B7, 198)}
"""Each processor's number in seccomp, and its number for the socket call."""


def main(lifeline: int, ruleset: int, argv: list[str]) -> int:
    os.set_inheritable(lifeline, False)
    if sys.platform == "linux":
        # Orphans become our children, so even one that left the process group is found.
        call("prctl", PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    command = os.fork()
    if command == 0:
        become(argv, ruleset)
    _thread.start_new_thread(kill_when_closed, (lifeline, command))
    while (ended := os.wait())[0] != command:
        pass
    kill_survivors(command)
    code = os.waitstatus_to_exitcode(ended[1])
    return code if code >= 0 else 128 - code


def become(argv: list[str], ruleset: int) -> None:
    try:
        os.setpgid(0, 0)
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        if ruleset >= 0:
            restrict(ruleset)
        os.execvp(argv[0], argv)
    except OSError as error:
        print(f"{argv[0]}: {error.strerror}", file=sys.stderr, flush=True)
    finally:
        os._exit(127)


def restrict(ruleset: int) -> None:
    call("prctl", PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    call("syscall", SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
    forbid_network_sockets()
    # Root keeps one privilege: in a container, the workspace often belongs to another user.
    header = (ctypes.c_uint32 * 2)(CAPABILITY_VERSION_3, 0)
    held = (ctypes.c_uint32 * 6)()
    call("capget", header, held)
    kept = held[0] & (1 << CAP_DAC_OVERRIDE)
    call("capset", header, (ctypes.c_uint32 * 6)(kept, kept))


def forbid_network_sockets() -> None:
    """Landlock stops plain TCP, but lets UDP through before ABI 10, and other protocols always."""
    machine, socket_call = MACHINES[os.uname().machine]
    load, if_equal, if_at_least, answer = 0x20, 0x15, 0x35, 0x06
    call_number, processor, first_argument = 0, 4, 16
    permission_denied, allowed = 0x0005000D, 0x7FFF0000
    # Classic BPF: an operation, the steps to skip if true and if false, and its operand.
    steps = [
        (load, 0, 0, processor),
        (if_equal, 0, 7, machine),
        (load, 0, 0, call_number),
        (if_at_least, 5, 0, FIRST_X32_CALL),
        (if_equal, 4, 0, SYS_IO_URING_SETUP),  # A ring can open sockets too.
        (if_equal, 0, 4, socket_call),
        (load, 0, 0, first_argument),
        (if_equal, 2, 0, AF_UNIX),
        (if_equal, 1, 0, AF_NETLINK),
        (answer, 0, 0, permission_denied),
        (answer, 0, 0, allowed),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    call("prctl", PR_SET_SECCOMP, SECCOMP_MODE_FILTER, program, 0, 0)


def call(function: str, *arguments: object) -> None:
    words = (ctypes.c_long(a) if isinstance(a, int) else a for a in arguments)
    if ctypes.CDLL(None, use_errno=True)[function](*words) != 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{function} failed: {os.strerror(number)}")


def kill_when_closed(lifeline: int, command: int) -> None:
    os.read(lifeline, 1)
    with suppress(OSError):
        os.kill(command, signal.SIGKILL)


def kill_survivors(group: int) -> None:
    with suppress(OSError):
        os.killpg(group, signal.SIGKILL)
    with suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                for child in children():
                    with suppress(OSError):
                        os.kill(child, signal.SIGKILL)
                os.wait()


def children() -> list[int]:
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
        with suppress(OSError), open(f"/proc/{pid}/stat", "rb") as stat:  # noqa: PTH123
            _state, parent, *_ = stat.read().rpartition(b")")[2].split()
            if int(parent) == os.getpid():
                found.append(int(pid))
    return found


if __name__ == "__main__":
    os._exit(main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:]))
