"""The `mcpServers` JSON that most MCP clients share."""

import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import AliasChoices, BaseModel, Field, ValidationError, model_validator

from stilts.core.errors import ToolError
from stilts.tools.extensions.text import first_problem, one_line
from stilts.tools.extensions.trust import digest
from stilts.workspace.text import read_text

PROJECT_FILES = (Path(".mcp.json"), Path(".stilts", "mcp.json"))
_MAX_BYTES = 1 << 20
_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")


class Entry(BaseModel, frozen=True, defer_build=True, coerce_numbers_to_str=True):
    """Keys that only other clients know are ignored."""

    type: str = ""
    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = Field(default_factory=dict)
    cwd: str = ""
    url: str = Field(default="", validation_alias=AliasChoices("url", "httpUrl", "serverUrl"))
    headers: dict[str, str] = Field(default_factory=dict)
    disabled: bool = False

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if self.disabled:
            return self
        if bool(self.command) == bool(self.url):
            raise ValueError('give either a "command" or a "url"')
        if self.type.lower() == "sse":
            raise ValueError("the old SSE transport is not supported; give its streamable HTTP URL")
        return self

    def expanded(self, workspace: Path) -> "Entry":
        """With each `${NAME}` and `${NAME:-default}` replaced."""
        values = {**os.environ, "workspaceFolder": str(workspace)}

        def value_of(found: re.Match[str]) -> str:
            if (value := values.get(found[1]) or found[2]) is None and found[1] not in values:
                raise ToolError(f"It needs the variable {found[1]}, which is not set.")
            return value or ""

        def expand(text: str) -> str:
            return _VARIABLE.sub(value_of, text)

        def path(text: str) -> str:
            return os.path.expanduser(expand(text))  # noqa: PTH111  A Path would drop "./".

        changed = {
            "command": path(self.command),
            "args": tuple(map(path, self.args)),
            "cwd": path(self.cwd),
            "url": expand(self.url).strip(),
            "env": {name: expand(value) for name, value in self.env.items()},
            "headers": {name: expand(value) for name, value in self.headers.items()},
        }
        return self.model_copy(update=changed)


@dataclass(frozen=True)
class ServersFile:
    path: Path
    text: str
    entries: dict[str, Entry]

    @classmethod
    def read(cls, path: Path, warn: Callable[[str], None]) -> "ServersFile":
        """An entry that is wrong is left out, with a warning."""
        text, entries = read_text(path, _MAX_BYTES).text, {}
        for name, written in _servers_in(text).items():
            try:
                entries[name] = Entry.model_validate_json(json.dumps(written))
            except ValidationError as error:
                warn(f"Ignoring the server {one_line(name, 60)} in {path}: {first_problem(error)}.")
        return cls(path, text, entries)

    def named_files(self, workspace: Path) -> list[Path]:
        """The project's own files that its commands name, such as a server's script."""
        found = set()
        for written in self.entries.values():
            try:
                entry = written.expanded(workspace)
            except ToolError:
                continue
            for word in (entry.command, *entry.args):
                path = Path(os.path.normpath(workspace / entry.cwd / word))
                # isfile, unlike Path.is_file, takes a word of any length.
                if path.is_relative_to(workspace) and os.path.isfile(path):  # noqa: PTH113
                    found.add(path)
        return sorted(path for path in found if _is_code(path))

    def fingerprint(self, workspace: Path) -> bytes:
        """What the user trusts: this text, and the code that it names."""
        return b"\0".join([self.text.encode(), *map(digest, self.named_files(workspace))])


def _is_code(path: Path) -> bool:
    """A database that a server is given changes all the time, and runs nothing."""
    data = (".db", ".sqlite", ".sqlite3", ".duckdb", ".csv", ".jsonl", ".log", ".md", ".txt")
    return path.suffix.lower() not in data or os.access(path, os.X_OK)


def _servers_in(text: str) -> dict[str, Any]:
    try:
        whole = json.loads(text.strip() or "{}")
    except (ValueError, RecursionError) as error:
        raise ToolError(f"It is not valid JSON: {error}.") from None
    if whole == {}:
        return {}
    servers = whole.get("mcpServers", whole.get("servers")) if isinstance(whole, dict) else None
    if not isinstance(servers, dict):
        raise ToolError('It must hold {"mcpServers": {"NAME": {"command": ...}}}.')
    return servers
