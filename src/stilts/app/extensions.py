"""Adding the user's own tools to the built-in ones."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from stilts.app.settings import Config
from stilts.tools.catalog import Catalog
from stilts.tools.context import ToolContext
from stilts.tools.tool import Tool


@asynccontextmanager
async def open_catalog(
    built_in: Sequence[Tool], context: ToolContext, config: Config
) -> AsyncIterator[Catalog]:
    yield Catalog(built_in)
