"""The web tools, with their client and cache."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from stilts.app.settings import Config
from stilts.tools.tool import Tool


@asynccontextmanager
async def open_web_tools(config: Config, state: Path) -> AsyncIterator[tuple[Tool, ...]]:
    yield ()
