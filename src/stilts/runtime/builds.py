"""Remembers which build of llama.cpp is the active one."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path


@dataclass(frozen=True)
class Build:
    source: str
    server: str


class Builds:
    def __init__(self, home: Path) -> None:
        self.folder = home.absolute() / "builds"
        self.record = self.folder / "active.json"

    def active(self) -> Build | None:
        try:
            fields = json.loads(self.record.read_bytes())
            return Build(str(fields["source"]), str(fields["server"]))
        except (OSError, ValueError, TypeError, KeyError):
            return None

    def activate(self, build: Build) -> None:
        draft = self.record.with_suffix(".tmp")
        draft.write_text(json.dumps(asdict(build)))
        draft.replace(self.record)
