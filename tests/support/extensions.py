"""Installing extensions for a test."""

import json
import sys
from pathlib import Path

SERVER = Path(__file__).with_name("mcp_server.py")


def depot(*options):
    """The entry that starts the tests' MCP server."""
    return {"command": sys.executable, "args": [str(SERVER), *map(str, options)]}


def name_servers(path, **entries):
    path.write_text(json.dumps({"mcpServers": entries}))


def skill_text(name, description="Write a haiku.", body="Use three lines."):
    return f"---\nname: {name}\ndescription: {description}\n---\n{body}\n"


def add_program(path, body, described=None):
    """A shell script that describes itself, and otherwise runs `body`."""
    text = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
    described = described or json.dumps({"description": "Shout a text.", "parameters": text})
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n[ \"$1\" = --describe ] && echo '{described}' && exit\n{body}\n")
    path.chmod(0o755)


def install_package(folder, monkeypatch, module, source, entry_points):
    """As an installer would leave it."""
    (record := folder / f"{module}-1.0.dist-info").mkdir(parents=True)
    (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text(entry_points)
    (folder / f"{module}.py").write_text(source)
    monkeypatch.syspath_prepend(folder)
