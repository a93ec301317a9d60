"""The document tools, with the models that look at pictures and listen to recordings."""

from pathlib import Path

from stilts.app.home import home
from stilts.app.settings import Config
from stilts.core.events import Emit
from stilts.knowledge.documents.document import Document
from stilts.store.log import Log
from stilts.tools.documents import DocumentTools
from stilts.tools.tool import Tool


def document_tools(config: Config, state: Path, log: Log | None) -> tuple[Tool, ...]:
    async def look(emit: Emit, picture: bytes, question: str) -> str:
        from stilts.app.vision import looker

        return await looker(config, emit, log)(picture, question)

    async def listen(path: Path, name: str, emit: Emit) -> Document:
        from stilts.knowledge.media.reading import MediaReader

        reader = MediaReader(config.media, config.runtime, home(), state)
        return await reader.document(path, name, emit)

    def vision_model() -> str:
        name = config.routing.vision or " ".join(log.model if log else [config.model]).strip()
        return "" if name == "auto" else name

    return DocumentTools(
        config.documents, look, listen, vision_model, bool(config.routing.vision)
    ).tools
