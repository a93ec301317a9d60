"""Tools that live outside this process, and are known only once their source has been asked."""

import asyncio
import hashlib
import os
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, BaseModel, Field, TypeAdapter

from stilts.core.errors import ToolError
from stilts.core.tool import ToolSpec
from stilts.tools.arguments import Arguments
from stilts.tools.extensions.schemas import SchemaArguments
from stilts.tools.extensions.text import one_line
from stilts.tools.tool import Tool

_DESCRIPTION_CHARS = 400
_FRESH_SECONDS = 24 * 3600
_LONGEST_NAME = 64


class Description(BaseModel, defer_build=True):
    """What a source says of one tool."""

    name: str = ""
    description: str = ""
    parameters: dict[str, Any] = Field(
        default_factory=dict,
        validation_alias=AliasChoices("parameters", "inputSchema", "input_schema"),
    )


@dataclass(frozen=True, kw_only=True)
class DescribedTool(Tool):
    """Its name and schema come from a description, and not from its function."""

    called: str
    described: Description = field(compare=False)
    nicknames: tuple[str, ...] = ()
    """Accepted in a call. They are not aliases, or a source could claim another tool's rule."""

    @property
    def name(self) -> str:
        return self.called

    @cached_property
    def arguments(self) -> Arguments:
        return SchemaArguments(self.name, self.described.parameters)

    @cached_property
    def spec(self) -> ToolSpec:
        description = one_line(self.described.description, _DESCRIPTION_CHARS)
        return ToolSpec(self.name, description, self.arguments.schema)


class Source(ABC):
    """Its list is kept on disk for a day, so that most sessions need not start it to search it."""

    def __init__(self, name: str, identity: bytes, cache: Path) -> None:
        self.name = name
        self.problem = ""
        """Why it could not be listed."""
        self._file = cache / f"{hashlib.sha256(identity).hexdigest()}.json"
        self._listing = asyncio.Lock()
        remembered = self._recall()
        self.is_listed = remembered is not None
        self.tools = self.remembered = self._tools_of(remembered or ())

    @abstractmethod
    def owns(self, name: str) -> bool:
        """Whether a tool of this name could only be its own."""

    @abstractmethod
    async def _describe(self) -> Sequence[Description]: ...

    @abstractmethod
    def _tools_of(self, descriptions: Sequence[Description]) -> Sequence[DescribedTool]: ...

    async def discover(self, *, again: bool = False) -> str:
        """Gives the problem if it is news. One that has failed is left alone, unless `again`."""
        async with self._listing:
            if again or not (self.is_listed or self.problem):
                try:
                    self._keep(await self._describe())
                except ToolError as error:
                    self.problem = str(error)
                    return self.problem
            return ""

    def _keep(self, descriptions: Sequence[Description]) -> None:
        self.tools, self.is_listed, self.problem = self._tools_of(descriptions), True, ""
        with suppress(OSError, ValueError):  # It only saves time.
            self._file.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._file.parent.mkdir(exist_ok=True)
            draft = self._file.with_suffix(f".{os.getpid()}")
            draft.write_bytes(TypeAdapter(list[Description]).dump_json(list(descriptions)))
            draft.replace(self._file)

    def _recall(self) -> list[Description] | None:
        with suppress(OSError, ValueError):
            if time.time() - self._file.stat().st_mtime < _FRESH_SECONDS:
                return TypeAdapter(list[Description]).validate_json(self._file.read_bytes())
        return None


def tool_name(written: str) -> str:
    """One that every server's API accepts."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", written)[:_LONGEST_NAME]
