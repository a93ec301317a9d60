"""What a model is told about a tool, and what a call gives back."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from pydantic import BaseModel


class Effect(StrEnum):
    """The most that a tool can do. Policy and snapshots go by this, never by its name."""

    READ = "read"
    WRITE = "write"
    EXECUTE = "execute"
    NETWORK = "network"


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: Mapping[str, Any]
    """A JSON schema without references."""
    aliases: tuple[str, ...] = ()
    """Other names that are accepted in a call and never shown to the model."""


@dataclass(frozen=True)
class ToolResult:
    text: str
    """Short, for the model."""
    details: BaseModel | None = None
    """Structured, for front ends and playbooks."""
    ok: bool = True
    whole: str = ""
    """What `text` was cut from, if it was. It is kept as evidence."""
