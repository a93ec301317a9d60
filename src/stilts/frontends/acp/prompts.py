"""From the blocks of an editor's prompt to a command."""

import base64
import mimetypes
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from acp import schema

from stilts.app.slash import is_command
from stilts.core.commands import Prompt, SlashCommand
from stilts.core.errors import UsageError
from stilts.frontends.acp.updates import new_id

Block = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)


def command_for(blocks: Sequence[Block], root: Path, scratch: Path) -> Prompt | SlashCommand:
    """What has to be a file before it can be attached is written to `scratch`."""
    parts = _Parts(root, scratch)
    for block in blocks:
        parts.add(block)
    text, material = parts.text.strip(), "\n\n".join(parts.material)
    if not text:
        raise UsageError("The prompt has no text. Say what is to be done.")
    if is_command(text) and not (material or parts.attachments):
        return SlashCommand(text=text)
    return Prompt(text=text, material=material, attachments=tuple(parts.attachments))


@dataclass
class _Parts:
    root: Path
    scratch: Path
    text: str = ""
    material: list[str] = field(default_factory=list)
    attachments: list[str] = field(default_factory=list)

    def add(self, block: Block) -> None:
        match block:
            case schema.TextContentBlock():
                self._say(block.text)
            case schema.ResourceContentBlock():
                self._mention(block.uri)
            case schema.ImageContentBlock() | schema.AudioContentBlock():
                self._attach(block.data, block.mime_type)
            case schema.EmbeddedResourceContentBlock(resource=held):
                if isinstance(held, schema.BlobResourceContents):
                    self._attach(held.blob, held.mime_type or "")
                else:
                    self._embed(held.uri, held.text)

    def _say(self, text: str) -> None:
        would_join = self.text[-1:].strip() and text[:1].strip() and text[0] not in ".,:;?!"
        self.text += " " * bool(would_join) + text

    def _mention(self, uri: str) -> None:
        """The project's files are named, for the tools to read. Others are attached."""
        path = _path_of(uri)
        if path and not path.is_relative_to(self.root) and path.is_file():
            self.attachments.append(str(path))
            self._say(path.name)
        else:
            self._say(self._name(uri))

    def _embed(self, uri: str, text: str) -> None:
        """A selection, or a buffer that is not saved, is material. A saved file is only named."""
        path, data = _path_of(uri), text.encode(errors="replace")
        if (
            path
            and path.is_file()
            and path.stat().st_size == len(data)
            and path.read_bytes() == data
        ):
            self._mention(uri)
        else:
            self._say(self._name(uri))
            self.material.append(f"{self._name(uri)}:\n{text}")

    def _attach(self, encoded: str, mime_type: str) -> None:
        path = self.scratch / f"pasted-{new_id()}{mimetypes.guess_extension(mime_type) or ''}"
        try:
            path.write_bytes(base64.b64decode(encoded))
        except ValueError:
            raise UsageError("An attached file is not valid base64.") from None
        self.attachments.append(str(path))

    def _name(self, uri: str) -> str:
        if (path := _path_of(uri)) and path.is_relative_to(self.root):
            return path.relative_to(self.root).as_posix()
        return str(path or uri)


def _path_of(uri: str) -> Path | None:
    try:
        parts = urlsplit(uri)
        return Path(url2pathname(parts.path)).resolve() if parts.scheme == "file" else None
    except ValueError:
        raise UsageError(f"{uri[:80]!r} is not a valid URI.") from None
