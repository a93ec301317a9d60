"""Run an MCP server for no longer than Stilts lives, and leave none of its processes behind.

    python -m stilts.tools.extensions.mcp.tether PARENT PROGRAM [ARGUMENT...]

The SDK passes a server no descriptors, so Stilts cannot hold the supervisor's lifeline itself.
This holds it instead, and lets go when it is told to end or the process PARENT has gone.
"""

import os
import signal
import sys

from stilts.safety import supervisor

_LOOK_SECONDS = 0.25
_GRACE_SECONDS = 1


def main(parent: int, argv: list[str]) -> int:
    watched, held = os.pipe()
    lifeline = os.fdopen(held, "wb")

    def let_go(*_: object) -> None:
        lifeline.close()

    def look(*_: object) -> None:
        if os.getppid() != parent:
            # The server's stdin has just ended. A good one needs a moment to tidy up.
            signal.signal(signal.SIGALRM, let_go)
            signal.setitimer(signal.ITIMER_REAL, _GRACE_SECONDS)

    signal.signal(signal.SIGTERM, let_go)
    signal.signal(signal.SIGALRM, look)
    signal.setitimer(signal.ITIMER_REAL, _LOOK_SECONDS, _LOOK_SECONDS)
    return supervisor.main(watched, -1, b"", argv)


if __name__ == "__main__":
    os._exit(main(int(sys.argv[1]), sys.argv[2:]))
