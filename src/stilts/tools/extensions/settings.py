"""Settings for skills, tool folders and MCP servers."""

from typing import Annotated

from pydantic import Field

from stilts.core.settings import NEEDS_TRUST, Settings


class ExtensionSettings(Settings):
    enabled: Annotated[bool, NEEDS_TRUST] = Field(
        default=True, description="Use skills, tool programs, plug-ins and MCP servers."
    )
    skill_folders: Annotated[tuple[str, ...], NEEDS_TRUST] = Field(
        default=("~/.agents/skills",),
        description="Folders of skills, besides those of the Stilts home and the project.",
    )
    mcp_files: Annotated[tuple[str, ...], NEEDS_TRUST] = Field(
        default=(), description="More mcpServers files of your own, such as another program's."
    )
    pinned: Annotated[tuple[str, ...], NEEDS_TRUST] = Field(
        default=(), description="Tools that every request declares, so that none needs finding."
    )
    pinned_tokens: int = Field(
        default=600, ge=0, description="The most that the pinned tools may add to a request."
    )
    start_seconds: float = Field(
        default=30, gt=0, description="How long a server or a program may take to list its tools."
    )
    call_seconds: float = Field(
        default=60, gt=0, description="How long a call to an MCP server may take."
    )
