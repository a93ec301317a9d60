"""Finding the file that a reading tool is asked for, which may be an attachment."""

import os
from pathlib import Path

from stilts.store import copies
from stilts.store.log import Attachment
from stilts.tools.context import ToolContext


def locate(context: ToolContext, path: str) -> tuple[Path, str]:
    """The file and its name. One in the workspace comes before an attachment of the same name."""
    for attachment in context.attachments().values():
        is_shadowed = path == attachment.name and os.path.lexists(context.workspace.root / path)
        if path in (attachment.name, attachment.origin) and not is_shadowed:
            return current(context, attachment), attachment.name
    real = context.workspace.existing(path)
    return real, context.workspace.name(real)


def current(context: ToolContext, attachment: Attachment) -> Path:
    """A file of the workspace is read as it is now, and any other as it was attached."""
    origin = Path(attachment.origin)
    is_live = origin.is_relative_to(context.workspace.root) and origin.is_file()
    kept = copies.path_of(context.state, attachment.kept)
    return context.workspace.resolve(attachment.origin) if is_live else kept
