"""What the word before the cursor could become: a command, a skill or a file."""

import heapq
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

_MOST = 50
_COMMAND = re.compile(r"/[\w-]*")
_MENTION = re.compile(r"(?<!\S)@(\S*)\Z")
_PATH_ARGUMENT = re.compile(r"/(?:attach|edit) +(.*)")


@dataclass(frozen=True)
class Completion:
    replaces: int
    """How many characters before the cursor."""
    text: str
    label: str
    about: str = ""


@dataclass
class Completer:
    commands: Mapping[str, str] = field(default_factory=dict)
    """Each one's usage and summary. Skills are among them."""
    files: Sequence[str] = ()
    root: Path = Path()

    def complete(self, before: str) -> list[Completion]:
        if _COMMAND.fullmatch(before):
            return self._commands(before.lower())
        if mention := _MENTION.search(before[-500:]):
            return self._files(mention[1].lower())
        if argument := _PATH_ARGUMENT.fullmatch(before):
            return self._paths(argument[1])
        return []

    def _commands(self, typed: str) -> list[Completion]:
        named = {usage.split()[0]: usage for usage in self.commands}
        found = [name for name in named if typed[1:] in name.lower()]
        found.sort(key=lambda name: (name != typed, not name.startswith(typed)))
        return [
            Completion(len(typed), f"{name} ", named[name], self.commands[named[name]])
            for name in found
        ]

    def _files(self, typed: str) -> list[Completion]:
        def rank(name: str) -> tuple[bool, bool, int]:
            last = name.lower().rpartition("/")[2]
            return not last.startswith(typed), typed not in last, len(name)

        found = heapq.nsmallest(_MOST, (n for n in self.files if typed in n.lower()), key=rank)
        # The @ goes, since a small model would take it for part of the path.
        return [
            Completion(len(typed) + 1, f"`{name}` " if " " in name else f"{name} ", name)
            for name in found
        ]

    def _paths(self, typed: str) -> list[Completion]:
        folder, start = os.path.split(typed)
        names = []
        with suppress(OSError, ValueError, RuntimeError):
            entries = (self.root / Path(folder).expanduser()).iterdir()
            names = [e.name + "/" * e.is_dir() for e in entries if e.name.startswith(start)]
        shown = sorted(name for name in names if start or not name.startswith("."))
        return [Completion(len(start), name, name) for name in shown[:_MOST]]
