"""The document tools, with their cache and the model that looks at images."""

from pathlib import Path

from stilts.app.settings import Config
from stilts.store.log import Log
from stilts.tools.documents import document_ingest
from stilts.tools.tool import Tool


def document_tools(config: Config, state: Path, log: Log | None) -> tuple[Tool, ...]:
    return (document_ingest,)
