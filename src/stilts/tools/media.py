"""Tools for recordings."""

from pathlib import Path

from stilts.knowledge.media.settings import MediaSettings
from stilts.tools.tool import Tool


def media_tools(settings: MediaSettings, state: Path, home: Path) -> tuple[Tool, ...]:
    return ()
