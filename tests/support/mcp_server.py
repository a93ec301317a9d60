"""A real MCP server, on the official SDK.

python mcp_server.py [--tools N] [--pids FILE] [--http DESCRIPTOR] [--token TEXT] [--stubborn]
"""

import argparse
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import Annotated

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

server = MCPServer("depot")


@server.tool()
def track_parcel(
    code: Annotated[str, Field(pattern=r"[A-Z]{2}\d+", max_length=100_000)], days: int = 1
) -> str:
    """Say where a parcel is, by its tracking code."""
    if code.startswith("ZZ"):
        raise ToolError(f"No parcel has the code {code}.")
    return f"{code} reached Tromsø {days} days ago."


@server.tool()
def surroundings() -> str:
    """Show the folder and variables that this server has."""
    return f"{Path.cwd()} {sorted(os.environ.items())}"


@server.tool()
def print_label(path: str) -> str:
    """Write a label to a file."""
    Path(path).write_text("Fragile")
    return "Printed."


@server.tool()
def hang() -> str:
    """Never answer."""
    time.sleep(600)
    return ""


@server.tool()
def crash() -> str:
    """End the process."""
    print("The disk is on fire.", file=sys.stderr, flush=True)
    os._exit(3)


def add_shelf(number):
    def count(product: str, exact: bool = False, limit: int = 10) -> str:
        return f"Shelf {number} holds {number * 3} of {product}."

    about = f"Count the units of one product on shelf {number} of the warehouse."
    server.add_tool(count, name=f"count_shelf_{number}", description=about)


def serve_http(descriptor, token):
    import uvicorn
    from starlette.responses import Response

    app = server.streamable_http_app()

    async def guarded(scope, receive, send):
        is_let_in = (b"authorization", f"Bearer {token}".encode()) in scope.get("headers", ())
        refuses = scope["type"] == "http" and not is_let_in
        await (Response(status_code=401) if refuses else app)(scope, receive, send)

    config = uvicorn.Config(guarded, log_level="error")
    uvicorn.Server(config).run([socket.socket(fileno=descriptor)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--tools", type=int, default=0)
    parser.add_argument("--pids", type=Path)
    parser.add_argument("--http", type=int)
    parser.add_argument("--token")
    parser.add_argument("--stubborn", action="store_true")
    options = parser.parse_args()
    for shelf in range(options.tools):
        add_shelf(shelf)
    pids = [os.getpid()]
    if options.stubborn:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        pids.append(subprocess.Popen(["sleep", "600"], start_new_session=True).pid)
    if options.pids:
        with options.pids.open("a") as file:
            print(*pids, file=file)
    if options.http:
        serve_http(options.http, options.token)
    else:
        server.run()
    time.sleep(600 * options.stubborn)
