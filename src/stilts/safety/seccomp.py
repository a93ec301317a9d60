"""A filter on system calls, for what Landlock lets through."""

import struct
from typing import NamedTuple

from stilts.safety.view import Reach


class Machine(NamedTuple):
    number: int
    socket: int
    set_attributes: tuple[int, ...]
    """Every form of chmod, chown, utime, setxattr and removexattr that is its own."""


MACHINES = {
    "x86_64": Machine(
        0xC000003E,
        41,
        (90, 91, 268, 92, 93, 94, 260, 132, 235, 261, 280, 188, 189, 190, 197, 198, 199),
    ),
    "aarch64": Machine(0xC00000B7, 198, (52, 53, 54, 55, 88, 5, 6, 7, 14, 15, 16)),
}
# Newer calls have one number everywhere: fchmodat2, setxattrat, removexattrat and file_setattr.
_SET_ATTRIBUTES = (452, 463, 466, 469)
_IO_URING_SETUP = 425  # A ring makes calls that the filter does not see.
_FIRST_X32_CALL = 0x40000000
_AF_UNIX, _AF_NETLINK, _AF_INET, _AF_INET6 = 1, 16, 2, 10

# Classic BPF: an operation, the steps to skip if true and if false, and its operand.
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _ANSWER = 0x20, 0x15, 0x35, 0x06
_CALL_NUMBER, _PROCESSOR, _FIRST_ARGUMENT = 0, 4, 16
_DENY, _ALLOW = (_ANSWER, 0, 0, 0x0005000D), (_ANSWER, 0, 0, 0x7FFF0000)


def program(machine: Machine, reach: Reach) -> bytes:
    """Landlock stops plain TCP, but lets UDP through before ABI 10, and other protocols always.

    Nor does it stop a change to a file's mode, owner or times.
    """
    calls = [_IO_URING_SETUP]
    families = [_AF_NETLINK]
    if reach.read_only:
        calls += (*machine.set_attributes, *_SET_ATTRIBUTES)
    else:
        families.append(_AF_UNIX)
    if reach.network:
        families += (_AF_INET, _AF_INET6)
    steps = [(_LOAD, 0, 0, _PROCESSOR), (_IF_EQUAL, 1, 0, machine.number), _DENY]
    steps += [(_LOAD, 0, 0, _CALL_NUMBER), (_IF_AT_LEAST, 0, 1, _FIRST_X32_CALL), _DENY]
    for call in calls:
        steps += [(_IF_EQUAL, 0, 1, call), _DENY]
    steps += [(_IF_EQUAL, 1, 0, machine.socket), _ALLOW, (_LOAD, 0, 0, _FIRST_ARGUMENT)]
    for family in families:
        steps += [(_IF_EQUAL, 0, 1, family), _ALLOW]
    return b"".join(struct.pack("HBBI", *step) for step in (*steps, _DENY))
